"""The values that describe a tensor: its dtype, device and shape."""

from __future__ import annotations

import builtins
import enum
import math
from typing import SupportsIndex, overload

from ._errors import ArgumentTypeError
from ._generated import c
from ._handle import Handle, adopt, check, text_of


class DType(enum.Enum):
    """The type of a tensor's elements. The package names each one: wick.float32, wick.int64 and so on."""

    bool = c.WK_BOOL
    uint8 = c.WK_U8
    uint16 = c.WK_U16
    uint32 = c.WK_U32
    uint64 = c.WK_U64
    int8 = c.WK_I8
    int16 = c.WK_I16
    int32 = c.WK_I32
    int64 = c.WK_I64
    float8_e4m3fn = c.WK_F8E4M3
    float8_e5m2 = c.WK_F8E5M2
    float16 = c.WK_F16
    bfloat16 = c.WK_BF16
    float32 = c.WK_F32
    float64 = c.WK_F64
    q8_0 = c.WK_Q8_0
    q4_0 = c.WK_Q4_0
    q4_1 = c.WK_Q4_1
    q5_0 = c.WK_Q5_0
    q5_1 = c.WK_Q5_1
    q4_k = c.WK_Q4_K
    q5_k = c.WK_Q5_K
    q6_k = c.WK_Q6_K

    @property
    def itemsize(self) -> int:
        """The bytes in one element or, of a block dtype, in one block."""
        return c.wk_dtype_size(self.value)

    @property
    def block_length(self) -> int:
        return c.wk_dtype_block_length(self.value)

    @property
    def is_floating_point(self) -> builtins.bool:
        return c.wk_dtype_is_float(self.value)

    def __repr__(self) -> str:
        return f"wick.{self.name}"

    __str__ = __repr__


class Device(Handle):
    """Where tensors live: "cpu", "cuda:N", "opencl:N", "meta" (shapes and dtypes only) or "best"."""

    __slots__ = ()

    def __new__(cls, name: str | Device) -> Device:
        if isinstance(name, Device):
            return name
        if not isinstance(name, str):
            raise ArgumentTypeError(f"device: the name must be a str, not {type(name).__name__}")
        return adopt(cls, c.wk_device_open(name.encode()))

    @property
    def type(self) -> str:
        return str(self).partition(":")[0]

    @property
    def description(self) -> str:
        """One line for people, such as "avx512 kernels, 8 threads"."""
        return text_of(c.wk_device_description(self))

    def synchronize(self) -> None:
        """Waits for the device's work, and raises any error in it."""
        check(c.wk_synchronize(self))

    def __str__(self) -> str:
        return c.wk_device_name(self).decode()

    def __repr__(self) -> str:
        return f"device({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[object, ...]:
        return Device, (str(self),)


class MemoryFormat(enum.Enum):
    """The order of a tensor's elements in memory."""

    preserve_format = enum.auto()
    contiguous_format = enum.auto()
    channels_last = enum.auto()
    channels_last_3d = enum.auto()


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __slots__ = ()

    @overload
    def __getitem__(self, key: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, key: slice) -> Size: ...
    def __getitem__(self, key: SupportsIndex | slice) -> int | Size:
        return Size(super().__getitem__(key)) if isinstance(key, slice) else super().__getitem__(key)

    def numel(self) -> int:
        return math.prod(self)

    def __repr__(self) -> str:
        return f"wick.Size({list(self)})"
