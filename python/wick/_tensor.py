"""The class Tensor, with what describes a tensor and reads it. The operations become its methods in __init__.py."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ._errors import ArgumentTypeError, ShapeError
from ._generated import c
from ._handle import Handle, adopt, check, text_of
from ._types import Device, DType, Size

if TYPE_CHECKING:
    from ._generated.method_types import TensorMethods
else:

    class TensorMethods:
        __slots__ = ()


class Tensor(Handle, TensorMethods):
    """An array of numbers of one dtype on one device. Make one with wick.tensor, wick.zeros and their kin."""

    __slots__ = ()
    __array_priority__ = 1000  # so that a NumPy number on the left of an operator leaves the work to the tensor

    def __init__(self, *_: object) -> None:
        raise ArgumentTypeError("Tensor cannot be called; use wick.tensor(data)")

    @property
    def dtype(self) -> DType:
        return DType(c.wk_dtype_of(self))

    @property
    def device(self) -> Device:
        return adopt(Device, c.wk_device_of(self))

    @property
    def shape(self) -> Size:
        shape = c.wk_shape_of(self)
        return Size(shape.at[: shape.count])

    @property
    def ndim(self) -> int:
        return c.wk_dim(self)

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    @property
    def is_meta(self) -> bool:
        return self.device.type == "meta"

    @property
    def requires_grad(self) -> bool:
        return c.wk_requires_grad(self)

    @requires_grad.setter
    def requires_grad(self, requires_grad: bool) -> None:
        self.requires_grad_(requires_grad)

    @property
    def is_leaf(self) -> bool:
        return c.wk_is_leaf(self)

    @property
    def grad(self) -> Tensor | None:
        """What backward passes have added up, or None if there is nothing yet."""
        handle = c.wk_grad_of(self)
        return adopt(Tensor, handle) if handle else None

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None and not isinstance(grad, Tensor):
            raise ArgumentTypeError(f"grad must be a Tensor or None, not {type(grad).__name__}")
        check(c.wk_set_grad(self, grad))

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes exchanged."""
        return adopt(Tensor, c.wk_mT(self))

    @property
    def T(self) -> Tensor:
        """A view with the axes in reverse order."""
        return self.permute(range(self.ndim)[::-1])

    def dim(self) -> int:
        return c.wk_dim(self)

    def numel(self) -> int:
        return c.wk_numel(self)

    def element_size(self) -> int:
        return self.dtype.itemsize

    def is_contiguous(self) -> bool:
        return c.wk_is_contiguous(self)

    def is_read_only(self) -> bool:
        """Whether writes in place are refused, as for memory that was lent read-only."""
        return c.wk_is_read_only(self)

    def data_ptr(self) -> int:
        """The address of the first element, for a tensor on the CPU."""
        address = ctypes.c_void_p()
        check(c.wk_data(self, ctypes.byref(address)))
        return address.value or 0

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers; a 0-d tensor gives the number."""
        items, shape = self._read(self.numel()), self.shape
        for axis in range(len(shape) - 1, 0, -1):
            size = shape[axis]
            items = [items[row * size : (row + 1) * size] for row in range(shape[:axis].numel())]
        return items if shape else items[0]

    def item(self) -> int | float | bool:
        """The one element, as a Python number."""
        if self.numel() != 1:
            raise ShapeError(f"item: the tensor has {self.numel()} elements, not one (shape {list(self.shape)})")
        value: int | float | bool = self._read(1)[0]
        return value

    def _read(self, count: int) -> list[Any]:
        widest: dict[DType, tuple[int, Any]] = {
            DType.bool: (c.WK_BOOL, ctypes.c_bool),
            DType.uint64: (c.WK_U64, ctypes.c_uint64),
        }
        usual = (c.WK_F64, ctypes.c_double) if self.dtype.is_floating_point else (c.WK_I64, ctypes.c_int64)
        as_dtype, element = widest.get(self.dtype, usual)
        items = (element * (0 if self.is_meta else count))()  # the library refuses "meta", whatever its size
        check(c.wk_read(self, items, count, as_dtype))
        return list(items[:])

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        if self.dtype.is_floating_point or self.numel() != 1:
            raise ArgumentTypeError("only an integer tensor of one element can serve as an index")
        return int(self.item())

    def __len__(self) -> int:
        if self.ndim == 0:
            raise ArgumentTypeError("a 0-d tensor has no length")
        return c.wk_size(self, 0)

    def __iter__(self) -> Iterator[Tensor]:
        return (self.select(0, index) for index in range(len(self)))

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return text_of(c.wk_to_text(self))

    def __format__(self, format_spec: str) -> str:
        return (
            format(self.item(), format_spec) if self.ndim == 0 and not self.is_meta else format(str(self), format_spec)
        )

    def __copy__(self) -> Tensor:
        return adopt(Tensor, c.wk_ref(self))

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle, and so a deep copy, has the values in row-major order and none of the history."""
        data = bytearray(0 if self.is_meta else _bytes_in(self.numel(), self.dtype))
        if data:
            check(c.wk_read(self, ctypes.byref(ctypes.c_char.from_buffer(data)), self.numel(), c.WK_AUTO))
        return _restore, (bytes(data), tuple(self.shape), self.dtype, self.device, self.requires_grad)


def _bytes_in(count: int, dtype: DType) -> int:
    return count // dtype.block_length * dtype.itemsize


def _restore(data: bytes, shape: tuple[int, ...], dtype: DType, device: Device, requires_grad: bool) -> Tensor:
    dims = c.wk_dims(len(shape), shape)
    if device.type == "meta":
        return adopt(Tensor, c.wk_empty(dims, dtype.value, device)).requires_grad_(requires_grad)
    if len(data) != _bytes_in(Size(shape).numel(), dtype):
        raise ShapeError(f"a pickled tensor of {dtype}{list(shape)} has {len(data)} bytes")
    return adopt(Tensor, c.wk_from_data(data, dims, dtype.value, device)).requires_grad_(requires_grad)
