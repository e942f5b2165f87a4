"""PyTorch's forms of the functions of elementwise.h and comparison.h."""

from __future__ import annotations

from typing import overload

from ._arguments import Operand
from ._generated import ops
from ._ops_indexing import nonzero
from ._tensor import Tensor

PLACES = {
    "add_scaled": "",
    "add_scaled_": "",
    "sub_scaled": "",
    "sub_scaled_": "",
    "div_rounded": "",
    "div_rounded_": "",
    "round_decimals": "",
    "round_decimals_": "",
    "tanh": "wick Tensor F",
    "where": "wick",
    "where_method": "Tensor.where",
}


def add(input: Operand, other: Operand, *, alpha: Operand | None = None) -> Tensor:
    """input + alpha * other."""
    return ops.add(input, other) if alpha is None else ops.add_scaled(input, other, alpha)


def add_(input: Tensor, other: Operand, *, alpha: Operand | None = None) -> Tensor:
    """add in place."""
    return ops.add_(input, other) if alpha is None else ops.add_scaled_(input, other, alpha)


def sub(input: Operand, other: Operand, *, alpha: Operand | None = None) -> Tensor:
    """input - alpha * other."""
    return ops.sub(input, other) if alpha is None else ops.sub_scaled(input, other, alpha)


def sub_(input: Tensor, other: Operand, *, alpha: Operand | None = None) -> Tensor:
    """sub in place."""
    return ops.sub_(input, other) if alpha is None else ops.sub_scaled_(input, other, alpha)


def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """input / other, rounded toward zero with "trunc" and down with "floor"."""
    return ops.div(input, other) if rounding_mode is None else ops.div_rounded(input, other, rounding_mode)


def div_(input: Tensor, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """div in place."""
    return ops.div_(input, other) if rounding_mode is None else ops.div_rounded_(input, other, rounding_mode)


def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """The nearest number with this many decimal places; a half goes to the even one."""
    return ops.round_decimals(input, decimals)


def round_(input: Tensor, *, decimals: int = 0) -> Tensor:
    """round in place."""
    return ops.round_decimals_(input, decimals)


def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """The input with NaN and the infinities replaced: by default with 0 and the dtype's extreme finite values."""
    return ops.nan_to_num(input, 0.0 if nan is None else nan, posinf, neginf)


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Operand, other: Operand) -> Tensor: ...
def where(condition: Tensor, input: Operand | None = None, other: Operand | None = None) -> Tensor | tuple[Tensor, ...]:
    """`input` where the condition is true and `other` elsewhere; or, with neither, the indices where it is true."""
    if input is None and other is None:
        return nonzero(condition, as_tuple=True)
    if input is None or other is None:
        raise TypeError("where: give both input and other, or neither")
    return ops.where(condition, input, other)


def where_method(input: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """This tensor where the condition is true, and `other` elsewhere."""
    return ops.where(condition, input, other)


def allclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    """Whether isclose holds everywhere."""
    return bool(ops.allclose(input, other, rtol, atol, equal_nan))
