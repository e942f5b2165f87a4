"""A short way to write the case of one operation, once for either library."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from .case import Case, Unfit
from .pytorch import check_agreement, versus_pytorch

FLOOR = 0.85

Work = Callable[..., Any]
"""Takes the library, and then the operands."""


@dataclass(frozen=True)
class Operand:
    """Normal values, or with `below` uniform ones from 0 to that."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    below: int | None = None

    def make(self) -> torch.Tensor:
        values = torch.randn(self.shape) if self.below is None else torch.rand(self.shape) * self.below
        return values > 0 if self.dtype == "bool" else values.to(getattr(torch, self.dtype))


def check_moments(ours: Any, theirs: torch.Tensor) -> None:
    """For random results, of which only the distribution agrees."""
    own = torch.from_dlpack(ours)
    if max(abs(own.mean() - theirs.mean()), abs(own.std() - theirs.std())) > 0.01:
        raise Unfit("wick and PyTorch draw from different distributions")


def operation(
    name: str,
    operands: list[Operand],
    work: Work,
    target: float = FLOOR,
    *,
    gradients: bool = False,
    random: bool = False,
    **details: Any,
) -> Case:
    """With `gradients`, those of all the float operands are timed too."""

    def make() -> list[torch.Tensor]:
        made = [operand.make() for operand in operands]
        if not gradients:
            return made
        seed = torch.randn(work(torch, *made).shape)
        return [*(tensor.requires_grad_(tensor.is_floating_point()) for tensor in made), seed]

    def forward(T: Any, tensors: list[Any]) -> Any:
        return work(T, *tensors)

    def both_ways(T: Any, tensors: list[Any]) -> Any:
        *inputs, seed = tensors
        return T.autograd.grad(work(T, *inputs), [tensor for tensor in inputs if tensor.requires_grad], seed)

    check = check_moments if random else check_agreement
    name += ", with gradients" if gradients else ""
    return versus_pytorch(name, make, both_ways if gradients else forward, target, check=check, **details)


def floats(*shape: int) -> Operand:
    return Operand(shape)


def indices(below: int, *shape: int) -> Operand:
    return Operand(shape, "int64", below)


def method(name: str, *arguments: object, **options: object) -> Work:
    return lambda _, first, *others: getattr(first, name)(*others, *arguments, **options)


def layer(name: str, *arguments: object, **options: object) -> Work:
    return lambda T, *tensors: getattr(T.nn.functional, name)(*tensors, *arguments, **options)


def layer_norm(T: Any, x: Any, weight: Any, bias: Any) -> Any:
    return T.nn.functional.layer_norm(x, weight.shape, weight, bias)
