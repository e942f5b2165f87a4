"""PyTorch's forms of the functions of shape.h, and the methods that describe a layout."""

from __future__ import annotations

from collections.abc import Sequence
from typing import overload

from ._arguments import Dims, spread
from ._errors import ArgumentTypeError, ShapeError
from ._generated import c, ops
from ._tensor import Tensor
from ._types import DType, Size

PLACES = {
    "view": "Tensor",
    "expand": "Tensor",
    "unfold": "Tensor",
    "mT": "",
    "slice": "",
    "cat": "wick wick.concat",
    "split_method": "Tensor.split",
    "split": "wick",
    "size": "Tensor",
    "stride": "Tensor",
    "numel": "wick",
    "view_as": "Tensor",
    "reshape_as": "Tensor",
    "expand_as": "Tensor",
}


def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """A view of `length` entries of axis `dim` from `start`, which may be negative. Refuses a range past the end."""
    if isinstance(start, Tensor):
        if start.ndim or start.dtype is DType.bool:
            raise ArgumentTypeError("narrow: start must be an integer or a 0-d integer tensor")
        start = start.__index__()
    return ops.narrow(input, dim, start, length)


def squeeze(input: Tensor, *dims: Dims, dim: Dims | None = None) -> Tensor:
    """A view without those of the listed axes, or of all, that have size 1."""
    return ops.squeeze(input, spread(dims, dim, "squeeze: dim") if dims else dim)


def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of axis `dim`: of one size each, of which the last may fall short, or of the listed sizes."""
    if isinstance(split_size_or_sections, Sequence):
        return ops.split_with_sizes(tensor, split_size_or_sections, dim)
    return ops.split(tensor, split_size_or_sections, dim)


def split_method(input: Tensor, split_size: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """See wick.split."""
    return split(input, split_size, dim)


def _entry(values: Sequence[int], dim: int, name: str) -> int:
    try:
        return values[dim]
    except IndexError:
        raise ShapeError(f"{name}: there is no axis {dim} in a tensor of {len(values)} axes") from None


@overload
def size(input: Tensor, dim: None = None) -> Size: ...
@overload
def size(input: Tensor, dim: int) -> int: ...
def size(input: Tensor, dim: int | None = None) -> Size | int:
    """The shape, or the length of one axis."""
    return input.shape if dim is None else _entry(input.shape, dim, "size")


@overload
def stride(input: Tensor, dim: None = None) -> tuple[int, ...]: ...
@overload
def stride(input: Tensor, dim: int) -> int: ...
def stride(input: Tensor, dim: int | None = None) -> tuple[int, ...] | int:
    """The step along each axis, or along one, in elements."""
    found = c.wk_strides_of(input)
    strides = tuple(found.at[: found.count])
    return strides if dim is None else _entry(strides, dim, "stride")


def numel(input: Tensor) -> int:
    return input.numel()


def view_as(input: Tensor, other: Tensor) -> Tensor:
    return ops.view(input, other.shape)


def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    return ops.reshape(input, other.shape)


def expand_as(input: Tensor, other: Tensor) -> Tensor:
    return ops.expand(input, other.shape)
