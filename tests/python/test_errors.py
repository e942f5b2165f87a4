"""Failures are exceptions with wick's message, and its warnings are Python's."""

import warnings

import pytest
import torch
import wick

WRONG = {
    "broadcast": (lambda T: T.ones(2, 3) + T.ones(2), wick.ShapeError, r"add: .*f32\[2, 3\].*f32\[2\]"),
    "axis": (lambda T: T.ones(2).sum(3), wick.ShapeError, "sum: "),
    "index": (lambda T: T.ones(2)[2], wick.OutOfRangeError, "2"),
    "dtype": (lambda T: T.ones(2, 2).double() @ T.ones(2, 2), wick.DTypeError, "f64"),
    "device": (lambda T: T.ones(2, device="abacus"), wick.DeviceError, "cpu"),
    "backward": (lambda T: T.ones(()).backward(), wick.AutogradError, "backward: "),
    "empty list": (lambda T: T.cat([]), wick.Error, "cat: "),
    "two results": (lambda T: T.ones(2).topk(3), wick.Error, "topk: "),
    "item": (lambda T: bool(T.ones(2)), wick.ShapeError, "2 elements"),
    "size": (lambda T: T.ones(2).size(1), wick.ShapeError, "no axis 1"),
    "length": (lambda T: len(T.ones(())), wick.ArgumentTypeError, "0-d"),
    "iteration": (lambda T: iter(T.ones(())), wick.ArgumentTypeError, "0-d"),
    "not a tensor": (lambda T: T.exp("a"), wick.ArgumentTypeError, "exp: input must be a Tensor or a number, not str"),
    "not an integer": (lambda T: T.ones(2).unsqueeze(0.5), wick.ArgumentTypeError, "unsqueeze: dim must be an integer"),
    "not a list": (lambda T: T.stack([T.ones(1), None]), wick.ArgumentTypeError, r"tensors\[1\] must be a Tensor"),
    "no size": (lambda T: T.zeros(), wick.ArgumentTypeError, "size is missing"),
    "choice": (lambda T: T.nn.functional.gelu(T.ones(1), approximate="x"), wick.ArgumentError, "'none', 'tanh'"),
    "meta": (lambda T: T.ones(1, device="meta").item(), wick.Error, "meta"),
}


@pytest.mark.parametrize(("program", "kind", "words"), WRONG.values(), ids=WRONG)
def test_code_that_catches_pytorchs_exception_catches_wicks(program, kind, words):
    with pytest.raises(kind, match=words):
        program(wick)
    with pytest.raises((RuntimeError, IndexError, TypeError, ValueError)) as theirs:
        program(torch)
    with pytest.raises(theirs.type):
        program(wick)


def test_the_parts_of_a_message_are_fields():
    try:
        wick.nn.functional.linear(wick.ones(1, 2, dtype=wick.float64), wick.ones(4, 2))
    except wick.DTypeError as error:
        assert error.op == "linear" and "f64" in error.reason and "cast" in error.fix
        assert str(error).startswith(f"linear: {error.reason}")
    else:
        pytest.fail("no error")


def test_values_that_c_cannot_hold_are_not_cut_short():
    for program in (lambda: wick.ones(2).unsqueeze(2**32), lambda: wick.zeros(2**64 + 1), lambda: wick.ones(1) + 2**64):
        with pytest.raises(wick.ArgumentError, match="outside"):
            program()
    with pytest.raises(wick.Error, match="16"):
        wick.zeros([1] * 17)


def test_a_tensor_that_stands_for_a_number_may_not_lose_its_gradient():
    with pytest.raises(TypeError, match="no gradient"):
        wick.nn.functional.leaky_relu(wick.ones(2), wick.tensor(0.1, requires_grad=True))


def test_another_librarys_tensor_is_refused_by_name():
    with pytest.raises(TypeError, match=r"not torch\.Tensor"):
        wick.mul(wick.ones(1), torch.ones(1))


def test_lack_of_memory_is_a_memory_error():
    with pytest.raises(MemoryError):
        wick.empty(2**58, dtype=wick.uint8)


def test_strict_policies_refuse_and_are_restored():
    floats, integers = wick.ones(2, 2), wick.ones(2, dtype=wick.int32)
    with wick.strict(broadcasting="allow"), pytest.raises(wick.DTypeError):
        floats + integers
    with wick.strict(promotion="allow"), pytest.raises(wick.ShapeError):
        floats + integers
    assert (floats + integers).tolist() == [[2, 2], [2, 2]]
    with pytest.raises(ValueError, match="'allow', 'warn', 'refuse'"), wick.strict("never"):
        pass


def test_a_warning_points_at_the_users_line():
    with wick.strict("warn", "warn"), pytest.warns(wick.WickWarning, match="mul") as caught:
        assert (wick.ones(5, 7) * wick.ones(7)).shape == (5, 7)
    assert caught[0].filename == __file__


def test_a_warning_can_be_an_error():
    with wick.strict("warn", "warn"), warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(wick.WickWarning):
            wick.ones(5, 11) * wick.ones(11)
