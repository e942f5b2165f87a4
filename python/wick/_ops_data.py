"""Getting data in and out: Python lists, NumPy arrays and DLPack."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Sequence
from typing import Any

from . import _arguments, _dlpack, _results
from ._errors import ArgumentError, ShapeError
from ._generated import c, ops
from ._tensor import Tensor
from ._types import Device, DType

PLACES = {
    "tensor": "wick",
    "as_tensor": "wick",
    "from_dlpack": "wick",
    "from_numpy": "wick",
    "is_tensor": "wick",
    "numpy": "Tensor",
}


def tensor(
    data: Any, *, dtype: DType | None = None, device: Device | str | None = None, requires_grad: bool = False
) -> Tensor:
    """A new tensor with a copy of `data`: a number, nested sequences, a NumPy array or any library's tensor.

    Python's bools, integers and floats give bool, int64 and float32 unless `dtype` says otherwise.
    """
    made = _copy_of(data, dtype, 0)
    made = made if device is None else ops.to_device(made, device)
    return made.requires_grad_() if requires_grad else made


def as_tensor(data: Any, dtype: DType | None = None, device: Device | str | None = None) -> Tensor:
    """Like `tensor`, but shares the memory of a tensor or an array that already has the dtype and device."""
    if hasattr(data, "__dlpack__") and not isinstance(data, Tensor):
        with contextlib.suppress(ArgumentError, BufferError):  # a layout that cannot be shared
            data = from_dlpack(data)
    if isinstance(data, Tensor):
        return data.to(device=device, dtype=dtype)
    return tensor(data, dtype=dtype, device=device)


def from_dlpack(ext_tensor: Any) -> Tensor:
    """A tensor over the memory of an object that has `__dlpack__`, or of a DLPack capsule. Nothing is copied."""
    return _dlpack.borrow(ext_tensor)


def from_numpy(ndarray: Any) -> Tensor:
    """A tensor over the array's memory, which is read-only if the array is."""
    return _dlpack.borrow(ndarray)


def is_tensor(obj: object) -> bool:
    return isinstance(obj, Tensor)


def numpy(input: Tensor, *, force: bool = False) -> Any:
    """A NumPy array over the tensor's memory. With `force` the tensor is first detached and moved to the CPU."""
    import numpy

    return numpy.from_dlpack(input.detach().to("cpu") if force else input)


def __array__(input: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    array = numpy(input)
    if copy is False and dtype is not None and array.dtype != dtype:
        raise ArgumentError(f"numpy: {array.dtype} cannot become {dtype} without a copy")
    return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))


def __dlpack__(
    input: Tensor,
    /,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    if stream not in (None, -1):
        raise BufferError("to_dlpack: a tensor on the CPU has no stream")
    if dl_device is not None and tuple(dl_device) != _dlpack.CPU:
        raise BufferError(f"to_dlpack: wick lends only the CPU's memory, not that of device {dl_device}")
    versioned = max_version is not None and max_version[0] >= 1
    return _dlpack.lend(ops.clone(input) if copy else input, versioned, bool(copy))


def __dlpack_device__(input: Tensor) -> tuple[int, int]:
    if input.device.type != "cpu":
        raise BufferError(f"to_dlpack: the tensor is on {input.device}, and wick lends only the CPU's memory")
    return _dlpack.CPU


def _is_sequence(data: object) -> bool:
    return isinstance(data, (list, tuple)) or (isinstance(data, Sequence) and not isinstance(data, (str, bytes)))


def _copy_of(data: Any, dtype: DType | None, depth: int) -> Tensor:
    if type(data).__module__ == "numpy":
        import numpy

        # NumPy lends neither its scalars nor bytes in a foreign order, and wick takes no negative strides.
        copy = from_dlpack(numpy.array(data, dtype=data.dtype.newbyteorder("="), order="C"))
    elif hasattr(data, "__dlpack__"):
        data = data.detach() if getattr(data, "requires_grad", False) else data
        copy = ops.clone(data if isinstance(data, Tensor) else from_dlpack(data))
    else:
        return _from_python(data, dtype, depth)
    return copy if dtype is None else ops.cast(copy, dtype)


def _from_python(data: Any, dtype: DType | None, depth: int) -> Tensor:
    shape: list[int] = []
    items = [data]
    while items and all(_is_sequence(item) for item in items):
        lengths = {len(item) for item in items}
        if len(lengths) > 1:
            raise ShapeError(
                f"tensor: the sequences of axis {len(shape)} have lengths {min(lengths)} and {max(lengths)}"
            )
        if depth + len(shape) == c.WK_MAX_RANK:
            raise ArgumentError(f"tensor: the data is nested more than {c.WK_MAX_RANK} deep")
        shape += lengths
        items = [member for item in items for member in item]
    kinds = set(map(type, items))
    if all(issubclass(kind, (int, float)) and kind.__module__ != "numpy" for kind in kinds):
        return _from_numbers(items, kinds, shape, dtype)
    if not shape:
        raise _arguments.wrong_type(data, "tensor: an element", "a number, a sequence or an array")
    stacked = ops.stack([_copy_of(item, dtype, depth + len(shape)) for item in items])
    return ops.unflatten(stacked, 0, shape)


def _from_numbers(items: list[Any], kinds: set[type], shape: list[int], dtype: DType | None) -> Tensor:
    extremes = [min(items), max(items)] if items else [0.0]
    real = not items or any(issubclass(kind, float) for kind in kinds)
    if dtype is None:
        # The library says which dtype a number of the widest kind among these gives.
        dtype = ops.full((), 0.0 if real else False if kinds == {bool} else 0).dtype
    target = DType(_arguments.dtype(dtype, "tensor: dtype"))
    if target.is_floating_point or target is DType.bool:
        real = real or extremes[0] < -(2**63) or extremes[-1] >= 2**63
    else:
        _check_fit(extremes + [item for item in items if item != item], target)  # min and max may pass over NaN
        items, real = [int(item) for item in items], False
    # Unsigned integers pass through as their bits, which the cast restores.
    wide, element = (c.WK_F64, ctypes.c_double) if real else (c.WK_I64, ctypes.c_int64)
    array = (element * len(items))()
    array[:] = items
    return ops.cast(_results.tensor(c.wk_from_data(array, _arguments.dims(shape, "tensor: shape"), wide, None)), target)


def _check_fit(extremes: list[Any], dtype: DType) -> None:
    for value in extremes:
        try:
            ops.full((), value, dtype=dtype)
        except ArgumentError:
            raise ArgumentError(f"tensor: {value} does not fit {dtype}") from None
