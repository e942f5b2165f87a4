"""Making tensors from Python's and NumPy's data, describing them, and reading them."""

import copy
import pickle

import numpy
import pytest
import torch
import wick
from twins import DTYPES, assert_same, same, values

DATA = [
    True,
    3,
    2.5,
    [],
    [[], []],
    [True, False],
    [True, 2],
    [[1, 2.5], [3, 4]],
    ((1, 2), [3, 4]),
    range(4),
    [2**63 - 1, -(2**63)],
    [float("nan"), float("inf"), 1e300],
    numpy.float64(2.5),
    numpy.bool_(True),
    [numpy.int32(1), numpy.int32(2)],
    [numpy.float64(1), 2.0],
    numpy.arange(6, dtype=numpy.int16).reshape(2, 3).T,
    numpy.zeros((0, 3)),
]


@pytest.mark.parametrize("data", DATA, ids=str)
def test_tensor_infers_shape_and_dtype(data):
    same(lambda T: T.tensor(data))


@pytest.mark.parametrize("dtype", DTYPES)
def test_tensor_in_every_dtype(dtype):
    same(lambda T: T.tensor([[0, 1, 100], [7, 3, 2]], dtype=getattr(T, dtype)))
    assert_same(
        wick.tensor([0.0, 2.75], dtype=getattr(wick, dtype)), torch.tensor([0.0, 2.75]).to(getattr(torch, dtype))
    )
    same(lambda T: (T.ones(1, dtype=getattr(T, dtype)).item(), getattr(T, dtype).itemsize))


def test_large_integers_are_exact():
    assert wick.tensor([2**64 - 1, 5], dtype=wick.uint64).tolist() == [2**64 - 1, 5]
    assert wick.tensor([2**53 + 1, 0.5], dtype=wick.int64).tolist() == [2**53 + 1, 0]
    assert wick.tensor([2**70], dtype=wick.float64).item() == 2.0**70


def test_tensor_copies_any_array():
    array = numpy.arange(4.0)
    made = [wick.tensor(array), wick.tensor(array[::-1]), wick.tensor(array.astype(">f8")), wick.tensor([array, array])]
    array[:] = 9
    ascending = [0, 1, 2, 3]
    assert [tensor.tolist() for tensor in made] == [ascending, ascending[::-1], ascending, [ascending] * 2]
    assert wick.tensor(torch.ones(2, requires_grad=True)).tolist() == [1, 1]
    assert wick.tensor([wick.tensor(1), wick.tensor(2.5)]).tolist() == [1, 2.5]


def test_as_tensor_shares_when_it_can():
    array = numpy.zeros(2, dtype=numpy.float32)
    shared, converted = wick.as_tensor(array), wick.as_tensor(array, dtype=wick.float64)
    array[0] = 1
    assert (shared.tolist(), converted.tolist()) == ([1, 0], [0, 0])
    assert wick.as_tensor(shared) is shared
    assert wick.as_tensor(array[::-1]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("data", "dtype", "kind", "words"),
    [
        ([[1, 2], [3]], None, ValueError, "lengths 1 and 2"),
        ([1, [2]], None, ValueError, "shape"),
        (["a"], None, TypeError, "not str"),
        (None, None, TypeError, "not None"),
        ([1j], None, TypeError, "not complex"),
        ([300], wick.uint8, RuntimeError, "300 does not fit wick.uint8"),
        ([2**63], None, RuntimeError, "does not fit wick.int64"),
        ([1.0, float("nan")], wick.int32, RuntimeError, "nan does not fit"),
        ([1], torch.float32, TypeError, "not torch.dtype"),
    ],
)
def test_tensor_refuses_bad_data(data, dtype, kind, words):
    with pytest.raises(kind, match=words):
        wick.tensor(data, dtype=dtype)


def test_tensor_refuses_a_list_that_holds_itself():
    endless = [1]
    endless.append(endless)
    with pytest.raises(wick.ArgumentError, match="nested"):
        wick.tensor(endless)


def test_descriptions():
    def program(T):
        x = values(T, 2, 3, 4).transpose(0, 2)
        layout = x.stride(), x.stride(-1), x.is_contiguous(), x.element_size()
        return tuple(x.shape), x.size(-1), x.ndim, x.dim(), x.numel(), x.shape.numel(), len(x), str(x.device), layout

    same(program)


def test_sizes_come_apart_together_or_by_name():
    same(lambda T: (T.zeros(2, 3), T.zeros((2, 3)), T.zeros([2]), T.zeros(()), T.zeros(size=(2, 3)), T.ones(4)))
    same(
        lambda T: (T.arange(6).view(2, -1), T.arange(6).reshape(shape=(3, 2)), T.ones(1, 2).expand(3, -1).permute(1, 0))
    )


def test_other_spellings():
    same(lambda T: (T.ones(2, 3, 4).shape[1:].numel(), T.ones(1, 2, 1, 1).squeeze(0, 2), T.ones(1, 1).squeeze(dim=1)))
    same(lambda T: (T.ones(2).copy_(T.arange(2), non_blocking=True), T.full((1,), -T.inf), T.pi))


def test_conversions_to_python():
    same(lambda T: (int(T.tensor(2.9)), float(T.tensor([2])), bool(T.tensor([[0]])), "abc"[T.tensor(1)]))
    same(lambda T: (list(values(T, 3, 2)), f"{T.tensor(2.5):.2f}", T.zeros(2, 0, 3).tolist(), 2 in T.arange(3)))


def test_to():
    x = wick.ones(2)
    assert x.to(wick.float32) is x and x.to("cpu") is x
    assert x.to(copy=True).data_ptr() != x.data_ptr()
    moved = x.to("meta", wick.int8)
    assert (moved.device, moved.dtype) == (wick.device("meta"), wick.int8)
    assert (x.to(moved).is_meta, x.to(moved).dtype) == (True, wick.int8)
    same(
        lambda T: [getattr(values(T, 3) * 9, name)() for name in ("bool", "int", "long", "half", "bfloat16", "double")]
    )
    same(lambda T: T.ones(2, 3, 4, 5).to(memory_format=T.channels_last).stride())
    same(
        lambda T: (
            T.ones(1).int().new_zeros(2, 3),
            T.ones(1).double().new_full((2,), 3),
            T.ones(1).new_ones(1, dtype=T.int8),
        )
    )


def test_repr_shows_values_and_dtype():
    assert all(part in repr(wick.tensor([1.5, -2.0])) for part in ("1.5", "-2", "f32"))
    assert (repr(wick.long), repr(wick.zeros(2).shape)) == ("wick.int64", "wick.Size([2])")


def test_copies_and_pickles():
    x = wick.tensor([[1.0, 2.0], [3.0, 4.0]]).t()
    shallow, deep, unpickled = copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))
    x.zero_()
    assert (shallow.tolist(), deep.tolist(), unpickled.tolist()) == ([[0, 0]] * 2, [[1, 3], [2, 4]], [[1, 3], [2, 4]])
    for dtype in (getattr(wick, name) for name in DTYPES):
        again = pickle.loads(pickle.dumps(wick.ones(2, 1, dtype=dtype)))
        assert (again.dtype, again.tolist()) == (dtype, [[1], [1]])
    assert pickle.loads(pickle.dumps(wick.ones(1, requires_grad=True))).requires_grad
    assert copy.deepcopy(wick.ones(3, device="meta")).is_meta
    assert pickle.loads(pickle.dumps(wick.device("meta"))) == wick.device("meta")


def test_a_pickle_of_blocks_holds_only_their_bytes():
    values = wick.tensor([[127.0, -3.0] * 16] * 100)  # whole steps, which q8_0 holds exactly
    data = pickle.dumps(values.to(wick.q8_0))
    assert 100 * 34 < len(data) < 100 * 34 + 300
    again = pickle.loads(data)
    assert (again.dtype, again.float().tolist()) == (wick.q8_0, values.tolist())


def test_generators_repeat_and_differ():
    generator = wick.Generator().manual_seed(5)
    first, state, second = (
        wick.randperm(20, generator=generator),
        generator.get_state(),
        wick.randperm(20, generator=generator),
    )
    assert first.tolist() != second.tolist()
    assert wick.randperm(20, generator=wick.Generator().set_state(state)).tolist() == second.tolist()
    with pytest.raises(ValueError, match="seed"):
        generator.manual_seed(2**64)
    assert generator.initial_seed() == 5
