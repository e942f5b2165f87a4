"""PyTorch's forms of the functions of reduction.h."""

from __future__ import annotations

from typing import overload

from ._arguments import Dims, wrong_type
from ._errors import ArgumentTypeError, DTypeError
from ._generated import ops
from ._tensor import Tensor
from ._types import DType

PLACES = {
    "sum_as": "",
    "mean_as": "",
    "prod_as": "",
    "cumsum_as": "",
    "cumprod_as": "",
    "max_all": "",
    "min_all": "",
    "median_all": "",
    "var_mean": "wick",
    "softmax": "wick Tensor F",
    "log_softmax": "wick Tensor F",
    "softmin": "F",
}


def sum(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """The sum over the axes, or over all. Bools and integers give int64."""
    return ops.sum_as(input, dim, keepdim, dtype=dtype)


def mean(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """The mean over the axes, or over all. Bools and integers give float32."""
    return ops.mean_as(input, dim, keepdim, dtype=dtype)


def prod(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    """The product over the axes, or over all. Bools and integers give int64."""
    return ops.prod_as(input, dim, keepdim, dtype=dtype)


def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The running sum along an axis. Bools and integers give int64."""
    return ops.cumsum_as(input, dim, dtype=dtype)


def cumprod(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The running product along an axis. Bools and integers give int64."""
    return ops.cumprod_as(input, dim, dtype=dtype)


@overload
def max(input: Tensor) -> Tensor: ...
@overload
def max(input: Tensor, other: Tensor, /) -> Tensor: ...
@overload
def max(input: Tensor, *, other: Tensor) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = ...) -> ops.Ranked: ...
def max(
    input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False, *, other: Tensor | None = None
) -> Tensor | ops.Ranked:
    """The largest element; along an axis, the largest and their positions; with another tensor, `maximum`."""
    second = _second("max", input, dim, other)
    if isinstance(second, Tensor):
        return ops.maximum(input, second)
    return ops.max_all(input) if second is None else ops.max(input, second, keepdim)


@overload
def min(input: Tensor) -> Tensor: ...
@overload
def min(input: Tensor, other: Tensor, /) -> Tensor: ...
@overload
def min(input: Tensor, *, other: Tensor) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = ...) -> ops.Ranked: ...
def min(
    input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False, *, other: Tensor | None = None
) -> Tensor | ops.Ranked:
    """The smallest element; along an axis, the smallest and their positions; with another tensor, `minimum`."""
    second = _second("min", input, dim, other)
    if isinstance(second, Tensor):
        return ops.minimum(input, second)
    return ops.min_all(input) if second is None else ops.min(input, second, keepdim)


def _second(name: str, input: object, dim: int | Tensor | None, other: Tensor | None) -> int | Tensor | None:
    if not isinstance(input, Tensor):
        raise wrong_type(input, f"{name}: input", "a Tensor")
    if dim is not None and other is not None:
        raise ArgumentTypeError(f"{name}: takes dim or other, not both")
    return dim if other is None else other


@overload
def median(input: Tensor) -> Tensor: ...
@overload
def median(input: Tensor, dim: int, keepdim: bool = ...) -> ops.Ranked: ...
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor | ops.Ranked:
    """The middle element, or the lower of the two; along an axis, with its positions."""
    return ops.median_all(input) if dim is None else ops.median(input, dim, keepdim)


def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = None) -> ops.Ranked:
    """The values in order along an axis, and where each came from. It is stable whatever `stable` says."""
    return ops.sort(input, dim, descending)


def argsort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = None) -> Tensor:
    """The indices of `sort`."""
    return ops.argsort(input, dim, descending)


def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> ops.Ranked:
    """The `k` largest or smallest along an axis, and their positions. They are in order whatever `sorted` says."""
    return ops.topk(input, k, dim, largest)


def _spread_arguments(
    name: str, dim: Dims | None, unbiased: bool | None, correction: float | None
) -> tuple[Dims | None, float]:
    """The axes and the correction. In PyTorch's older forms `unbiased` stands for the latter, even in dim's place."""
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if unbiased is None:
        return dim, 1 if correction is None else correction
    if correction is not None:
        raise ArgumentTypeError(f"{name}: takes unbiased or correction, not both")
    return dim, unbiased


def var(
    input: Tensor,
    dim: Dims | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The sum of squared distances from the mean, divided by the count less `correction`, which is 1 by default."""
    return ops.var(input, *_spread_arguments("var", dim, unbiased, correction), keepdim)


def std(
    input: Tensor,
    dim: Dims | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The square root of `var`."""
    return ops.std(input, *_spread_arguments("std", dim, unbiased, correction), keepdim)


def var_mean(
    input: Tensor,
    dim: Dims | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> ops.Moments:
    """`var` and `mean` together."""
    return ops.var_mean(input, *_spread_arguments("var_mean", dim, unbiased, correction), keepdim)


def _cast_first(name: str, input: Tensor, dtype: DType | None) -> Tensor:
    if dtype is None:
        return input
    cast = ops.cast(input, dtype)
    if not cast.dtype.is_floating_point:
        raise DTypeError(f"{name}: dtype must be a float, not {cast.dtype}")
    return cast


def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """exp(input) / sum(exp(input)) along an axis, after a cast to `dtype`."""
    return ops.softmax(_cast_first("softmax", input, dtype), dim)


def log_softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """The logarithm of `softmax`."""
    return ops.log_softmax(_cast_first("log_softmax", input, dtype), dim)


def softmin(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """`softmax` of the negated input."""
    return ops.softmin(_cast_first("softmin", input, dtype), dim)
