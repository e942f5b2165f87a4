"""Runs the same code on wick and on PyTorch, and compares what it gives."""

import torch
import wick

DTYPES = [dtype.name for dtype in wick.dtype if dtype.block_length == 1]


def assert_same(ours, theirs):
    """Shapes and dtypes, and integers and narrow floats, exactly. The values travel as lists, not through DLPack."""
    if isinstance(theirs, (tuple, list)):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, torch.Tensor):
        assert isinstance(ours, wick.Tensor)
        assert (ours.shape, f"torch.{ours.dtype.name}") == (tuple(theirs.shape), str(theirs.dtype))
        if not theirs.is_floating_point():
            assert ours.tolist() == theirs.tolist()
            return
        tolerance = {torch.float32: 1e-5, torch.float64: 1e-12}.get(theirs.dtype, 0)
        values = torch.tensor(ours.tolist(), dtype=torch.float64).reshape(theirs.shape)
        torch.testing.assert_close(values, theirs.detach().double(), rtol=tolerance, atol=tolerance, equal_nan=True)
    else:
        assert (type(ours), ours) == (type(theirs), theirs)


def same(program):
    """`program` takes the library."""
    assert_same(program(wick), program(torch))


def values(T, *shape, seed=0, dtype="float32", requires_grad=False):
    """The same distinct numbers in (-1, 1) for either library."""
    drawn = torch.rand(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64) * 2 - 1
    return T.tensor(drawn.tolist(), dtype=getattr(T, dtype)).reshape(shape).requires_grad_(requires_grad)
