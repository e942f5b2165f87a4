"""Sharing memory with NumPy and PyTorch, and who keeps it alive."""

import gc
import weakref

import numpy
import pytest
import torch
import wick
from twins import DTYPES, assert_same
from wick._generated import c

NUMPY_DTYPES = [name for name in DTYPES if not name.startswith(("float8", "bfloat"))]


def bytes_in_use():
    return c.wk_memory_in_use(None)


@pytest.mark.parametrize("dtype", DTYPES)
def test_pytorch_both_ways(dtype):
    theirs = torch.arange(24.0).to(getattr(torch, dtype)).reshape(4, 6)[1:, ::2].T
    ours = wick.from_dlpack(theirs)
    assert_same(ours, theirs)
    back = torch.from_dlpack(ours)
    for tensor in (ours, back):
        assert (tensor.data_ptr(), tensor.stride()) == (theirs.data_ptr(), theirs.stride())
    assert back.dtype == theirs.dtype


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_numpy_sees_writes_both_ways(dtype):
    array = numpy.zeros((2, 3), dtype=dtype)
    wick.from_numpy(array[:, 1]).fill_(1)
    assert array.tolist() == [[0, 1, 0], [0, 1, 0]]
    ours = wick.zeros(2, dtype=getattr(wick, dtype))
    ours.numpy()[0] = numpy.asarray(ours)[1] = 1
    assert (ours.tolist(), ours.numpy().dtype) == ([1, 1], array.dtype)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_scalars_and_empty_tensors(shape):
    assert wick.from_dlpack(torch.zeros(shape)).shape == wick.from_dlpack(numpy.zeros(shape)).shape == shape
    assert torch.from_dlpack(wick.zeros(shape)).shape == numpy.from_dlpack(wick.zeros(shape)).shape == shape


def test_the_old_capsule_both_ways_and_once_only():
    capsule = torch.utils.dlpack.to_dlpack(torch.arange(3))
    assert wick.from_dlpack(capsule).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="used before"):
        wick.from_dlpack(capsule)
    capsule = wick.arange(3).__dlpack__()
    assert '"dltensor"' in repr(capsule)
    assert torch.from_dlpack(capsule).tolist() == [0, 1, 2]


def test_a_producer_that_knows_no_versions():
    class Old:
        def __dlpack__(self, stream=None):
            return numpy.arange(2).__dlpack__()

    assert wick.from_dlpack(Old()).tolist() == [0, 1]


def test_borrowed_memory_lives_as_long_as_its_last_view():
    array = numpy.arange(4.0)
    alive = weakref.ref(array)
    view = wick.from_dlpack(array)[2:]
    del array
    assert alive() is not None and view.tolist() == [2, 3]
    del view
    assert alive() is None


@pytest.mark.parametrize("library", [numpy, torch])
def test_lent_memory_lives_as_long_as_the_borrower(library):
    before = bytes_in_use()
    theirs = library.from_dlpack(wick.ones(1000))
    assert bytes_in_use() >= before + 4000 and theirs.sum() == 1000
    del theirs
    assert bytes_in_use() == before


def test_a_capsule_that_nobody_takes_gives_its_memory_back():
    before = bytes_in_use()
    capsule = wick.ones(1000).__dlpack__(max_version=(1, 0))
    gc.collect()
    assert bytes_in_use() > before
    del capsule
    with pytest.raises((RuntimeError, BufferError), match="Unsupported dtype"):  # NumPy's own words get through
        wick.ones(1000, dtype=wick.bfloat16).numpy()
    gc.collect()
    assert bytes_in_use() == before


def test_read_only_memory_stays_so():
    array = numpy.ones(2)
    array.flags.writeable = False
    ours = wick.from_dlpack(array)
    with pytest.raises(wick.Error, match="read-only"):
        ours[:1].zero_()
    assert ours.is_read_only() and not ours.numpy().flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        ours.__dlpack__()
    assert numpy.from_dlpack(ours, copy=True).flags.writeable


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: numpy.arange(3.0)[::-1], "negative stride"),
        (lambda: numpy.zeros(2, dtype=numpy.complex64), "no dtype"),
        (lambda: numpy.zeros([1] * 17), "17 axes"),
        (lambda: numpy.zeros(9, dtype=numpy.uint8)[1:].view(numpy.float32), "align"),
    ],
)
def test_a_refused_array_is_not_kept(make, words):
    array = make()
    alive = weakref.ref(array)
    with pytest.raises(wick.Error, match=words):
        wick.from_dlpack(array)
    del array
    gc.collect()
    assert alive() is None


def test_what_cannot_be_lent():
    tracked = wick.ones(2, requires_grad=True)
    with pytest.raises(BufferError, match="detach"):
        tracked.numpy()
    assert tracked.numpy(force=True).tolist() == [1, 1]
    with pytest.raises(BufferError, match="meta"):
        numpy.from_dlpack(wick.ones(2, device="meta"))
    with pytest.raises(BufferError, match="device"):
        wick.ones(2).__dlpack__(dl_device=(2, 0))
    with pytest.raises(TypeError, match="__dlpack__"):
        wick.from_dlpack([1])
