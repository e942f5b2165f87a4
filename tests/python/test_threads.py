"""Python's threads, its collector and its exit."""

import gc
import os
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pytest
import torch
import wick
from twins import assert_same, values


def test_threads_share_inputs_and_free_each_others_results():
    def step(T, weight, seed):
        x = values(T, 8, 16, seed=seed, requires_grad=True)
        T.tanh(x @ weight).sum().backward()
        return x.grad

    weight = values(wick, 16, 16)
    with ThreadPoolExecutor(4) as pool:
        grads = list(pool.map(lambda seed: step(wick, weight, seed), range(64)))
    assert_same(grads, [step(torch, values(torch, 16, 16), seed) for seed in range(64)])


def test_modes_belong_to_a_thread():
    with wick.no_grad(), wick.strict(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: (wick.ones(2, 2, requires_grad=True) * wick.arange(2)).requires_grad).result()


def test_each_thread_gets_its_own_errors_and_dlpack_loans():
    def work(size):
        for _ in range(200):
            with pytest.raises(wick.ShapeError, match=rf"f32\[{size}\]"):
                wick.ones(size) + wick.ones(99)
            assert wick.from_dlpack(numpy.from_dlpack(wick.full((3,), size))).tolist() == [size] * 3

    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(work, range(2, 6)))) == 4


def test_a_warning_comes_on_the_thread_that_caused_it():
    heard = []

    def work():
        with wick.strict("warn", "warn"):
            wick.ones(3, 13) - wick.ones(13)

    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda *_: heard.append(threading.current_thread().name)
        thread = threading.Thread(target=work, name="worker")
        thread.start()
        thread.join()
    assert heard == ["worker"]


def test_handles_go_at_once_without_the_collector():
    gc.disable()
    try:
        before = wick.live_handles()
        for _ in range(10):
            x = values(wick, 4, 4, requires_grad=True)
            wick.cat(x.sort().values.unbind()).sum().backward()
            try:  # noqa: SIM105 (suppress would hold the traceback)
                x.topk(9)
            except wick.Error:
                pass
        del x
        assert wick.live_handles() == before
    finally:
        gc.enable()


def test_a_tensor_in_a_cycle_is_collected():
    before = wick.live_handles()
    cycle = [wick.ones(2)]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert wick.live_handles() == before


def run_python(source):
    environment = {**os.environ, "PYTHONPATH": str(Path(wick.__file__).parents[1])}
    done = subprocess.run([sys.executable, "-c", source], env=environment, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout, done.stderr


def test_exit_is_quiet_with_everything_still_alive():
    source = """
import numpy, wick
class Twice(wick.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, grad: grad * 2)
kept = [wick.from_numpy(numpy.ones(2)), wick.ones(2).numpy(), wick.ones(2).__dlpack__(), wick.Generator()]
kept += [kept, Twice.apply(wick.ones(2, requires_grad=True))]
"""
    assert run_python(source) == (0, "", "")


def test_the_package_needs_no_other():
    source = "import sys, wick; print(wick.tensor([1, 2]).sum().item(), {'numpy', 'torch'} & set(sys.modules))"
    assert run_python(source) == (0, "3 set()\n", "")
