"""Modes, which belong to a thread, and settings of the process."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from . import _arguments
from ._generated import c, ops


@contextlib.contextmanager
def _grad_mode(enabled: bool) -> Iterator[None]:
    before = c.wk_set_grad_enabled(enabled)
    try:
        yield
    finally:
        c.wk_set_grad_enabled(before)


def no_grad() -> contextlib._GeneratorContextManager[None]:
    """A context manager and decorator inside which this thread records nothing for backward."""
    return _grad_mode(False)


def enable_grad() -> contextlib._GeneratorContextManager[None]:
    """A context manager and decorator that undoes `no_grad` inside it."""
    return _grad_mode(True)


class set_grad_enabled:
    """Sets at once whether this thread records for backward. As a context manager it restores the mode at its end."""

    def __init__(self, mode: bool) -> None:
        self._before = c.wk_set_grad_enabled(_arguments.flag(mode, "set_grad_enabled: mode"))

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        c.wk_set_grad_enabled(self._before)


def is_grad_enabled() -> bool:
    return c.wk_is_grad_enabled()


@contextlib.contextmanager
def strict(promotion: str = "refuse", broadcasting: str = "refuse") -> Iterator[None]:
    """Sets what this thread does about operands of different dtypes or shapes: "allow", "warn" or "refuse"."""
    for_dtypes = _arguments.choice(promotion, "strict: promotion", ops.WK_POLICY)
    for_shapes = _arguments.choice(broadcasting, "strict: broadcasting", ops.WK_POLICY)
    before = c.wk_set_promotion(for_dtypes), c.wk_set_broadcasting(for_shapes)
    try:
        yield
    finally:
        c.wk_set_promotion(before[0])
        c.wk_set_broadcasting(before[1])


def set_num_threads(count: int) -> None:
    """Sets how many threads an operation on the CPU may use. Results do not depend on it."""
    c.wk_set_threads(_arguments.integer(count, "set_num_threads: count", _arguments.INT))


def get_num_threads() -> int:
    return c.wk_get_threads()


def live_handles() -> int:
    """How many handles to the library's objects exist. A count that grows in a steady loop is a leak."""
    return c.wk_live_handles()
