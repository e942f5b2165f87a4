"""Python's operators give what they give in PyTorch."""

import operator

import numpy
import pytest
import wick
from twins import same, values

ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
BITS = ["and", "or", "xor", "lshift", "rshift"]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]


@pytest.mark.parametrize("name", ARITHMETIC + BITS + COMPARISONS)
def test_integers_and_numbers_on_either_side(name):
    apply = getattr(operator, f"__{name}__")

    def program(T):
        a, b = T.tensor([[7], [2], [3]], dtype=T.int16), T.tensor([3, 1], dtype=T.int32)
        return apply(a, b), apply(a, 3), apply(5, b), apply(a, numpy.int64(2))

    same(program)


@pytest.mark.parametrize("name", ARITHMETIC + COMPARISONS)
def test_floats(name):
    apply = getattr(operator, f"__{name}__")

    def program(T):
        a, b = values(T, 3, 1) + 2, values(T, 4, seed=1, dtype="float64")
        return apply(a, b), apply(a, -2.5), apply(2.5, a), apply(T.arange(1, 4), 0.5), apply(numpy.float32(3), a)

    same(program)


@pytest.mark.parametrize("name", ARITHMETIC + BITS)
def test_augmented_assignment_writes_in_place(name):
    def program(T):
        whole = T.tensor([[7, 5], [9, 4]], dtype=T.int64 if name in BITS else T.float32)
        row = whole[1]
        return getattr(operator, f"__i{name}__")(row, 2) is row, whole

    same(program)


def test_unary_operators_and_matmul():
    same(lambda T: (-values(T, 3), +values(T, 3), abs(values(T, 3)), ~T.tensor([True, False]), ~T.arange(3)))
    same(lambda T: (values(T, 2, 3) @ values(T, 4, 3).T, values(T, 5, 2, 3).mT))


def test_indexing_and_assignment():
    def program(T):
        x = values(T, 3, 4)
        x[0, ::2] = 5
        x[x < 0] = 0
        x[[2, 1], [0, 3]] += 1
        return x, x[None, ..., -1], x[T.tensor([2, 2])]

    same(program)


def test_an_array_beside_a_tensor_gives_a_tensor():
    x = same_x = wick.ones(2)
    x += numpy.arange(2)
    assert x is same_x and x.tolist() == [1, 2]
    assert (numpy.full(2, 0.5) - x).dtype is wick.float64


def test_other_types_get_their_turn():
    class Other:
        def __radd__(self, _left):
            return "other"

    x = wick.ones(2)
    assert x + Other() == "other"
    assert (x == None, x != "a") == (False, True)  # noqa: E711
    assert {x: 1}[x] == 1
    with pytest.raises(TypeError, match="unsupported operand"):
        x + "a"
