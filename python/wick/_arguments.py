"""Python values as the C functions take them. `what` names the argument for errors: "add: other"."""

from __future__ import annotations

import ctypes
import math
import numbers
import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, TypeAlias

from ._errors import ArgumentError, ArgumentTypeError
from ._generated import c
from ._generator import Generator
from ._handle import Handle, adopt, check
from ._tensor import Tensor
from ._types import Device, DType

Operand: TypeAlias = Tensor | float
"""A tensor or a plain number."""
Dims: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
"""A shape or a list of axes; one integer stands for a list of one."""

NAN = math.nan
ALL_DIMS = c.wk_dims(-1)
_SINGLE_AXES = {axis: c.wk_dims(1, (axis,)) for axis in range(-c.WK_MAX_RANK, c.WK_MAX_RANK)}

INT = INT32 = range(-(2**31), 2**31)
INT64 = range(-(2**63), 2**63)
UNSIGNED = UINT32 = range(2**32)
SIZE = UINT64 = range(2**64)


def wrong_type(value: object, what: str, expected: str) -> ArgumentTypeError:
    kind = type(value)
    name = kind.__name__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__name__}"
    return ArgumentTypeError(f"{what} must be {expected}, not {'None' if value is None else name}")


def is_operand(value: object) -> bool:
    return isinstance(value, (Tensor, float, int, numbers.Real)) or _is_numpy_bool(value)


def _is_numpy_bool(value: object) -> bool:
    return type(value).__module__ == "numpy" and type(value).__name__ in ("bool", "bool_")


def tensor(value: Any, what: str) -> Tensor:
    """A tensor as it is, and a number as a plain number."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, float):
        return adopt(Tensor, c.wk_float(value))
    if type(value) is int and value in INT64:
        return adopt(Tensor, c.wk_int(value))
    if isinstance(value, bool) or _is_numpy_bool(value):
        return adopt(Tensor, c.wk_bool(bool(value)))
    if isinstance(value, (int, numbers.Integral)):
        whole = integer(value, what, range(INT64.start, UINT64.stop))
        return adopt(Tensor, c.wk_int(whole) if whole in INT64 else c.wk_uint(whole))
    if isinstance(value, numbers.Real):
        return adopt(Tensor, c.wk_float(float(value)))
    raise wrong_type(value, what, "a Tensor or a number")


def tensors(values: Any, what: str) -> Handle:
    """A wk_list."""
    if not isinstance(values, (tuple, list)):
        raise wrong_type(values, what, "a list or tuple of Tensors")
    held = adopt(Handle, c.wk_list_of(None, 0))
    for position, value in enumerate(values):
        if not isinstance(value, Tensor):
            raise wrong_type(value, f"{what}[{position}]", "a Tensor")
        check(c.wk_list_append(held, value))
    return held


def integer(value: Any, what: str, limits: range = INT64) -> int:
    """ctypes would cut an integer that is too large short in silence."""
    try:
        whole = operator.index(value)
    except TypeError:
        raise wrong_type(value, what, "an integer") from None
    if whole not in limits:
        raise ArgumentError(f"{what} is {whole}, which is outside {limits.start} to {limits.stop - 1}")
    return whole


def real(value: Any, what: str) -> float:
    if not is_operand(value):
        raise wrong_type(value, what, "a number")
    if isinstance(value, Tensor) and value.requires_grad:
        raise ArgumentTypeError(f"{what} must be a number, since it gets no gradient; pass .item() or .detach()")
    return float(value)


def flag(value: Any, what: str) -> bool:
    if not isinstance(value, int) and not _is_numpy_bool(value):
        raise wrong_type(value, what, "a bool")
    return bool(value)


def text(value: Any, what: str) -> bytes:
    if not isinstance(value, str):
        raise wrong_type(value, what, "a str")
    if "\0" in value:
        raise ArgumentError(f"{what} holds a NUL character")
    return value.encode()


def choice(value: Any, what: str, choices: dict[str, int]) -> int:
    name = text(value, what).decode().replace("-", "_")
    if name not in choices:
        raise ArgumentError(f"{what} is {value!r}, but must be one of {', '.join(map(repr, choices))}")
    return choices[name]


def _listed(values: Any) -> Iterable[Any]:
    return values if isinstance(values, (tuple, list, Sequence)) else (values,)


def integers(values: Any, what: str) -> tuple[object, int]:
    """An array and its count; None gives an empty one."""
    items = [] if values is None else [integer(value, what) for value in _listed(values)]
    return (ctypes.c_int64 * len(items))(*items), len(items)


def reals(values: Any, what: str) -> tuple[object, int]:
    """An array and its count; None gives an empty one."""
    items = [] if values is None else [real(value, what) for value in _listed(values)]
    return (ctypes.c_double * len(items))(*items), len(items)


def dims(values: Any, what: str) -> c.wk_dims:
    """The library refuses a count above the most that the struct holds."""
    if type(values) is int and values in _SINGLE_AXES:
        return _SINGLE_AXES[values]
    items = [integer(value, what) for value in _listed(values)]
    return c.wk_dims(len(items), tuple(items[: c.WK_MAX_RANK]))


def spread(values: tuple[Any, ...], named: Dims | None, what: str) -> Dims:
    """Sizes that were given one by one, as one sequence, or by keyword."""
    if bool(values) == (named is not None):
        raise ArgumentTypeError(f"{what} is given twice" if values else f"{what} is missing")
    return named if named is not None else values[0] if len(values) == 1 else values


_PYTHON_TYPES: dict[object, DType] = {bool: DType.bool, int: DType.int64, float: DType.float64}


def dtype(value: Any, what: str) -> int:
    found = _PYTHON_TYPES.get(value) if isinstance(value, type) else value
    if not isinstance(found, DType):
        raise wrong_type(value, what, "a dtype such as wick.float32")
    return found.value


def device(value: Any, what: str) -> Device:
    if not isinstance(value, (Device, str)):
        raise wrong_type(value, what, "a device or its name")
    return Device(value)


def generator(value: Any, what: str) -> Generator:
    if not isinstance(value, Generator):
        raise wrong_type(value, what, "a Generator")
    return value
