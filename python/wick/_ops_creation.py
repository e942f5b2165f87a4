"""PyTorch's forms of the functions of creation.h."""

from __future__ import annotations

from typing import Any, overload

from . import _arguments
from ._arguments import Dims, Operand
from ._errors import ArgumentTypeError, DeviceError, DTypeError, ShapeError
from ._generated import c, ops
from ._tensor import Tensor
from ._types import Device, DType, MemoryFormat

PLACES = {
    "cast": "",
    "to_device": "",
    "fill": "wick",
    "zero_": "wick Tensor",
    "contiguous": "Tensor",
    "to": "Tensor",
    "type_as": "Tensor",
    "cpu": "Tensor",
    "cuda": "Tensor",
    "to_bool": "Tensor.bool",
    "to_int": "Tensor.int",
    "to_long": "Tensor.long",
    "to_half": "Tensor.half",
    "to_bfloat16": "Tensor.bfloat16",
    "to_float": "Tensor.float",
    "to_double": "Tensor.double",
    "new_empty": "Tensor",
    "new_zeros": "Tensor",
    "new_ones": "Tensor",
    "new_full": "Tensor",
    "is_floating_point": "wick Tensor",
    "promote_types": "wick",
}


def arange(
    start: Operand | None = None,
    end: Operand | None = None,
    step: Operand | None = None,
    *,
    dtype: DType | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """The numbers from `start` up to but without `end`, `step` apart. One number alone is the end."""
    if end is None:
        start, end = None, start
    if end is None:
        raise ArgumentTypeError("arange: end is missing")
    return ops.arange(start, end, step, dtype=dtype, device=device, requires_grad=requires_grad)


def linspace(
    start: Operand,
    end: Operand,
    steps: int,
    *,
    dtype: DType | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`steps` evenly spaced numbers from `start` to `end`, both included. Each is a number or a 0-d tensor."""
    if any(isinstance(bound, Tensor) and bound.ndim for bound in (start, end)):
        raise ShapeError("linspace: start and end must be numbers or 0-d tensors")
    if device is not None and Device(device).type == "meta":  # which needs no values, and may have none
        start, end = (0 if isinstance(bound, Tensor) else bound for bound in (start, end))
    first, last = _arguments.real(start, "linspace: start"), _arguments.real(end, "linspace: end")
    return ops.linspace(first, last, steps, dtype=dtype, device=device, requires_grad=requires_grad)


_AXIS_ORDERS = {MemoryFormat.channels_last: (0, 2, 3, 1), MemoryFormat.channels_last_3d: (0, 2, 3, 4, 1)}


def _in_format(input: Tensor, memory_format: MemoryFormat) -> Tensor:
    if memory_format in _AXIS_ORDERS:
        return ops.movedim(ops.contiguous(ops.permute(input, _AXIS_ORDERS[memory_format])), -1, 1)
    if not isinstance(memory_format, MemoryFormat):
        raise _arguments.wrong_type(memory_format, "memory_format", "a format such as wick.contiguous_format")
    return input if memory_format is MemoryFormat.preserve_format else ops.contiguous(input)


def contiguous(input: Tensor, *, memory_format: MemoryFormat = MemoryFormat.contiguous_format) -> Tensor:
    """The same tensor if its elements lie in memory in this order, or else a copy in which they do."""
    return _in_format(input, memory_format)


def clone(input: Tensor, *, memory_format: MemoryFormat = MemoryFormat.preserve_format) -> Tensor:
    """A copy with its own memory."""
    return _in_format(ops.clone(input), memory_format)


@overload
def to(
    input: Tensor,
    dtype: DType | Tensor,
    non_blocking: bool = ...,
    copy: bool = ...,
    *,
    memory_format: MemoryFormat = ...,
) -> Tensor: ...
@overload
def to(
    input: Tensor,
    device: Device | str | None = ...,
    dtype: DType | None = ...,
    non_blocking: bool = ...,
    copy: bool = ...,
    *,
    memory_format: MemoryFormat = ...,
) -> Tensor: ...
def to(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """The tensor in another dtype, on another device, or both; given a tensor, in its dtype and on its device.

    It is the tensor itself if nothing changes, unless `copy` is set. `non_blocking` has no effect.
    """
    if args and isinstance(args[0], Tensor):
        args = (args[0].device, args[0].dtype, *args[1:])
    elif args and isinstance(args[0], (DType, type)):
        args = (kwargs.pop("device", None), *args)
    return _convert(input, *args, **kwargs)


def _convert(
    input: Tensor,
    device: Device | str | None = None,
    dtype: DType | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: MemoryFormat = MemoryFormat.preserve_format,
) -> Tensor:
    result = input
    if dtype is not None and dtype is not input.dtype:
        result = ops.cast(result, dtype)
    if device is not None and _arguments.device(device, "to: device") != input.device:
        result = ops.to_device(result, device)
    return _in_format(ops.clone(result) if copy and result is input else result, memory_format)


def copy_(input: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
    """Writes `src`, broadcast, converted and moved as needed, over the elements. `non_blocking` has no effect."""
    return ops.copy_(input, src)


def type_as(input: Tensor, other: Tensor) -> Tensor:
    return to(input, other.dtype)


def cpu(input: Tensor) -> Tensor:
    return to(input, "cpu")


def cuda(input: Tensor, device: Device | str | int | None = None, non_blocking: bool = False) -> Tensor:
    """The tensor on a CUDA device, by default the first. `non_blocking` has no effect."""
    named = f"cuda:{device or 0}" if device is None or isinstance(device, int) else device
    target = _arguments.device(named, "cuda: device")
    if target.type != "cuda":
        raise DeviceError(f"cuda: {target} is not a CUDA device; use .to")
    return to(input, target)


def to_bool(input: Tensor) -> Tensor:
    return to(input, DType.bool)


def to_int(input: Tensor) -> Tensor:
    return to(input, DType.int32)


def to_long(input: Tensor) -> Tensor:
    return to(input, DType.int64)


def to_half(input: Tensor) -> Tensor:
    return to(input, DType.float16)


def to_bfloat16(input: Tensor) -> Tensor:
    return to(input, DType.bfloat16)


def to_float(input: Tensor) -> Tensor:
    return to(input, DType.float32)


def to_double(input: Tensor) -> Tensor:
    return to(input, DType.float64)


def _placed_like(input: Tensor, options: dict[str, Any]) -> dict[str, Any]:
    return {**options, "dtype": options.get("dtype") or input.dtype, "device": options.get("device") or input.device}


def new_empty(input: Tensor, *size: Dims, **options: Any) -> Tensor:
    """`empty`, by default in this tensor's dtype and on its device."""
    return ops.empty(*size, **_placed_like(input, options))


def new_zeros(input: Tensor, *size: Dims, **options: Any) -> Tensor:
    """`zeros`, by default in this tensor's dtype and on its device."""
    return ops.zeros(*size, **_placed_like(input, options))


def new_ones(input: Tensor, *size: Dims, **options: Any) -> Tensor:
    """`ones`, by default in this tensor's dtype and on its device."""
    return ops.ones(*size, **_placed_like(input, options))


def new_full(input: Tensor, size: Dims, fill_value: Operand, **options: Any) -> Tensor:
    """`full`, by default in this tensor's dtype and on its device."""
    return ops.full(size, fill_value, **_placed_like(input, options))


def is_floating_point(input: Tensor) -> bool:
    return input.dtype.is_floating_point


def promote_types(type1: DType, type2: DType) -> DType:
    """The dtype of an elementwise result of tensors of these dtypes."""
    first, second = _arguments.dtype(type1, "promote_types: type1"), _arguments.dtype(type2, "promote_types: type2")
    promoted = c.wk_promote_types(first, second)
    if promoted == c.WK_AUTO:
        raise DTypeError(f"promote_types: no dtype holds both {type1} and {type2}")
    return DType(promoted)
