"""Subscripts, and PyTorch's forms of the functions of indexing.h and rearrange.h."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, Literal, overload

from . import _arguments, _ops_data, _results
from ._arguments import INT64, Operand
from ._errors import ArgumentError, OutOfRangeError
from ._generated import c, ops
from ._tensor import Tensor
from ._types import DType

PLACES = {
    "index_add_scaled": "",
    "index_add_scaled_": "",
    "repeat": "Tensor",
    "pad": "F",
    "one_hot": "F",
}


def _bound(value: Any, absent: int) -> int:
    """Like Python's own sequences, a slice takes integers of any size."""
    if value is None:
        return absent
    return max(INT64.start, min(operator.index(value), INT64.stop - 1))


def _index_tensor(item: Any) -> Tensor:
    if isinstance(item, Tensor):
        made = item
    elif isinstance(item, (bool, list, tuple, range)) or hasattr(item, "__array__"):
        made = _ops_data.tensor(item)
        if isinstance(item, Sequence) and made.numel() == 0:
            made = ops.cast(made, DType.int64)
    else:
        raise OutOfRangeError(f"a subscript is an integer, a slice, None, ..., a tensor or a list, not {item!r}")
    return made


def _subscripts(key: Any) -> tuple[Any, list[Tensor]]:
    """An array of wk_subscript, and the tensors that must outlive its use."""
    items = key if isinstance(key, tuple) else (key,)
    array, tensors = (c.wk_subscript * len(items))(), []
    for subscript, item in zip(array, items, strict=True):
        if item is None:
            subscript.kind = c.WK_SUBSCRIPT_NEW_AXIS
        elif item is Ellipsis:
            subscript.kind = c.WK_SUBSCRIPT_ELLIPSIS
        elif isinstance(item, slice):
            subscript.kind, subscript.step = c.WK_SUBSCRIPT_SLICE, _bound(item.step, 1)
            subscript.start, subscript.stop = _bound(item.start, 0), _bound(item.stop, INT64.stop - 1)
        elif isinstance(item, int) and not isinstance(item, bool):
            subscript.kind, subscript.start = c.WK_SUBSCRIPT_INTEGER, _arguments.integer(item, "index: a subscript")
        else:
            tensors.append(_index_tensor(item))
            subscript.kind = c.WK_SUBSCRIPT_TENSOR
            subscript.tensor = tensors[-1]._as_parameter_
    return array, tensors


def __getitem__(self: Tensor, key: Any) -> Tensor:
    array, _tensors = _subscripts(key)
    return _results.tensor(c.wk_index(self, array, len(array)))


def __setitem__(self: Tensor, key: Any, value: Operand) -> None:
    array, _tensors = _subscripts(key)
    _results.check(c.wk_index_assign_(self, array, len(array), _arguments.tensor(value, "index_assign_: value")))


def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: Literal[False] = False) -> Tensor:
    """result[i][j] = input[index[i][j]][j] for `dim` 0, and likewise for other axes and ranks."""
    if sparse_grad:
        raise ArgumentError("gather: there are no sparse tensors")
    return ops.gather(input, dim, index)


def _scatter_source(src: Operand | None, value: Operand | None) -> Operand:
    if src is None and value is not None:
        return value
    if src is not None and value is None:
        return src
    raise ArgumentError("scatter: give either src or value")


def _scatter_reduction(reduce: str) -> str:
    return ("sum", "prod")[_arguments.choice(reduce, "scatter: reduce", {"add": 0, "multiply": 1})]


def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: Operand | None = None,
    reduce: str | None = None,
) -> Tensor:
    """A copy with result[index[i][j]][j] = src[i][j] for `dim` 0. `reduce` may be "add" or "multiply"."""
    if reduce is None:
        return ops.scatter(input, dim, index, _scatter_source(src, value))
    return ops.scatter_reduce(input, dim, index, _scatter_source(src, value), _scatter_reduction(reduce))


def scatter_(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: Operand | None = None,
    reduce: str | None = None,
) -> Tensor:
    """scatter in place."""
    if reduce is None:
        return ops.scatter_(input, dim, index, _scatter_source(src, value))
    return ops.scatter_reduce_(input, dim, index, _scatter_source(src, value), _scatter_reduction(reduce))


def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Operand | None = None) -> Tensor:
    """A copy with `alpha` times entry i of source's axis `dim` added to entry index[i]."""
    if alpha is None:
        return ops.index_add(input, dim, index, source)
    return ops.index_add_scaled(input, dim, index, source, alpha)


def index_add_(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Operand | None = None) -> Tensor:
    """index_add in place."""
    if alpha is None:
        return ops.index_add_(input, dim, index, source)
    return ops.index_add_scaled_(input, dim, index, source, alpha)


@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """The coordinates of the elements that are not zero: a row for each, or with `as_tuple` a vector for each axis."""
    if as_tuple:
        return ops.unbind(ops.nonzero(input if input.ndim else ops.unsqueeze(input, 0)), 1)
    return ops.nonzero(input)


def repeat_interleave(
    input: Tensor, repeats: Tensor | int | None = None, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Each entry of axis `dim`, or each element, repeated on the spot. A vector alone repeats its positions."""
    if repeats is None:
        input, repeats = ops.arange(0, len(input), 1, dtype=input.dtype, device=input.device), input
    return ops.repeat_interleave(input, repeats, dim, output_size)


def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """For n vectors, n views of one n-d shape, in each of which one vector runs along its axis."""
    listed = tensors[0] if len(tensors) == 1 and isinstance(tensors[0], Sequence) else tensors
    return ops.meshgrid(listed, "ij" if indexing is None else indexing)
