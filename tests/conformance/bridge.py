"""Samples, and moving them between PyTorch and wick."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import wick

DTYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "u16": torch.uint16,
    "u32": torch.uint32,
    "u64": torch.uint64,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f8e4m3": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def transform(value: Any, change: Callable[[Any], Any]) -> Any:
    """`value` with `change` applied to all that its lists, tuples and dictionaries hold."""
    if isinstance(value, dict):
        return {key: transform(item, change) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(transform(item, change) for item in value)
    return change(value)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def is_tensor(value: Any) -> bool:
    return isinstance(value, (torch.Tensor, wick.Tensor))


@dataclass(frozen=True)
class Sample:
    """The arguments of one call, as OpInfo's SampleInput has them."""

    input: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def map(self, change: Callable[[Any], Any]) -> Sample:
        """A tensor that is passed twice stays one tensor."""
        changed: dict[int, Any] = {}

        def once(value: Any) -> Any:
            if id(value) not in changed:
                changed[id(value)] = change(value)
            return changed[id(value)]

        return Sample(*transform((self.input, self.args, self.kwargs), once))

    def values(self) -> list[Any]:
        return list(leaves((self.input, self.args, self.kwargs)))

    def tensors(self) -> list[Any]:
        return list({id(value): value for value in self.values() if is_tensor(value)}.values())

    def __str__(self) -> str:
        shown = self.map(_Shown)
        named = [f"{name}={value!r}" for name, value in shown.kwargs.items()]
        return ", ".join([repr(shown.input), *map(repr, shown.args), *named])


class _Shown:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __repr__(self) -> str:
        if not isinstance(self.value, torch.Tensor):
            return repr(self.value)
        return describe(self.value) + ("" if self.value.is_contiguous() else f" strides {list(self.value.stride())}")


def describe(tensor: torch.Tensor) -> str:
    return f"{DTYPE_NAMES.get(tensor.dtype, tensor.dtype)}{list(tensor.shape)}"


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    """A tensor with its own memory, and the same offset and strides."""
    storage = tensor.untyped_storage().clone()
    return torch.empty(0, dtype=tensor.dtype).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def for_torch(value: Any) -> Any:
    """What a call may change without harm to the sample."""
    return _copy(value).requires_grad_(value.requires_grad) if isinstance(value, torch.Tensor) else value


def for_wick(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        tensor = wick.from_dlpack(_copy(value))
        return tensor.requires_grad_() if value.requires_grad else tensor
    if isinstance(value, (torch.dtype, torch.memory_format)):
        return getattr(wick, str(value).removeprefix("torch."))
    return wick.device(str(value)) if isinstance(value, torch.device) else value


def from_wick(value: Any) -> Any:
    """A tensor on "meta" stays there."""
    if not isinstance(value, wick.Tensor):
        return value
    if value.is_meta:
        return torch.empty(value.shape, dtype=getattr(torch, value.dtype.name), device="meta")
    return torch.from_dlpack(value.detach() if value.requires_grad else value)


def on_meta(value: Any) -> Any:
    """For either library."""
    if is_tensor(value):
        return value.to("meta")
    return "meta" if isinstance(value, (str, torch.device, wick.device)) and str(value) == "cpu" else value


def shares_memory(result: Any, operand: Any) -> bool:
    """Whether the result starts among the operand's elements. For either library."""
    if not result.numel() or not operand.numel():
        return False
    last = sum((size - 1) * stride for size, stride in zip(operand.shape, operand.stride(), strict=True))
    return bool(0 <= result.data_ptr() - operand.data_ptr() <= last * operand.element_size())
