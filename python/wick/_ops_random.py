"""PyTorch's forms of the functions of random.h."""

from __future__ import annotations

import ctypes
import operator
from typing import Any

from ._arguments import Dims, Operand
from ._errors import ArgumentTypeError
from ._generated import c, ops
from ._generator import Generator
from ._handle import check
from ._tensor import Tensor

PLACES = {
    "rand_with": "",
    "randn_with": "",
    "rand_like": "wick",
    "randn_like": "wick",
    "normal": "wick",
    "dropout": "F",
    "get_rng_state": "wick",
    "set_rng_state": "wick",
}


def get_rng_state() -> tuple[int, int]:
    """The default generator's seed and position."""
    state = c.wk_generator_state()
    check(c.wk_generator_get_state(None, ctypes.byref(state)))
    return state.seed, state.position


def set_rng_state(new_state: tuple[int, int]) -> None:
    """Restores what `get_rng_state` gave."""
    seed, position = map(operator.index, new_state)
    check(c.wk_generator_set_state(None, c.wk_generator_state(seed, position)))


def rand(*size: Dims, **options: Any) -> Tensor:
    """Values spread evenly over [0, 1). Takes generator, dtype, device and requires_grad."""
    return ops.rand_with(*size, **options)


def randn(*size: Dims, **options: Any) -> Tensor:
    """Standard normal values. Takes generator, dtype, device and requires_grad."""
    return ops.randn_with(*size, **options)


def randint(low: int | None = None, high: Any = None, size: Dims | None = None, **options: Any) -> Tensor:
    """Integers from `low`, which may be left out for 0, up to but without `high`. Takes the keywords of `rand`."""
    if size is None:
        low, high, size = None, low, high
    elif high is None:
        low, high = None, low
    if high is None or size is None:
        raise ArgumentTypeError("randint: needs high and size")
    return ops.randint(0 if low is None else low, high, size, **options)


def normal(
    mean: Operand,
    std: Operand = 1.0,
    size: Dims | None = None,
    *,
    generator: Generator | None = None,
    requires_grad: bool = False,
    **options: Any,
) -> Tensor:
    """Normal values. With a `size`, `mean` and `std` are numbers, and it takes dtype, device and requires_grad."""
    if size is None:
        if options or requires_grad:
            raise ArgumentTypeError("normal: takes dtype, device and requires_grad only with a size")
        return ops.normal(mean, std, generator=generator)
    if isinstance(mean, Tensor) or isinstance(std, Tensor):
        raise ArgumentTypeError("normal: with a size, mean and std must be numbers")
    return ops.normal_(ops.empty(size, **options), mean, std, generator=generator).requires_grad_(requires_grad)


def bernoulli(input: Tensor, p: float | None = None, *, generator: Generator | None = None) -> Tensor:
    """1 with the probability that each element gives, else 0; or with `p`, with that probability everywhere."""
    if p is None:
        return ops.bernoulli(input, generator=generator)
    return ops.bernoulli_(ops.empty_like(input), p, generator=generator)


def uniform_(input: Tensor, *bounds: float, generator: Generator | None = None, **named: float) -> Tensor:
    """Fills the tensor with values spread evenly over [from, to), by default [0, 1)."""
    keywords = {{"from": "low", "to": "high"}.get(name, name): bound for name, bound in named.items()}
    return ops.uniform_(input, *bounds, generator=generator, **keywords)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """While `training`, zeroes each element with probability `p` and divides the others by 1 - p."""
    dropped = ops.dropout(input, p, training)
    return ops.copy_(input, dropped) if inplace and training else dropped
