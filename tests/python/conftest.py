"""Every test must leave no handle behind, and give no warning that it does not expect."""

import gc
import warnings

import pytest
import wick


@pytest.fixture(autouse=True, scope="session")
def _quick_collections():
    gc.freeze()  # the collector need not walk all of PyTorch twice for each test
    yield
    gc.unfreeze()


@pytest.fixture(autouse=True)
def _no_leaks_or_warnings():
    gc.collect()
    before = wick.live_handles()
    with warnings.catch_warnings():
        warnings.simplefilter("error", wick.WickWarning)
        yield
    gc.collect()
    assert wick.live_handles() <= before
