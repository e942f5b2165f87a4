"""Generators of random numbers."""

from __future__ import annotations

import ctypes
import operator

from ._errors import ArgumentError
from ._generated import c
from ._handle import Handle, adopt, check


class Generator(Handle):
    """A stream of random numbers of its own, for any device. It starts with seed 0."""

    __slots__ = ()

    def __new__(cls) -> Generator:
        return adopt(cls, c.wk_generator_new(0))

    def manual_seed(self, seed: int) -> Generator:
        return self.set_state((seed, 0))

    def initial_seed(self) -> int:
        return self.get_state()[0]

    def get_state(self) -> tuple[int, int]:
        """The seed and the position, on which all that the generator will draw depends."""
        state = c.wk_generator_state()
        check(c.wk_generator_get_state(self, ctypes.byref(state)))
        return state.seed, state.position

    def set_state(self, state: tuple[int, int]) -> Generator:
        seed, position = map(operator.index, state)
        if seed not in range(2**64) or position not in range(2**64):
            raise ArgumentError(
                f"Generator: a seed and a position lie in 0 to 2**64 - 1, but are {seed} and {position}"
            )
        check(c.wk_generator_set_state(self, c.wk_generator_state(seed, position)))
        return self
