"""Modes, which belong to a thread, and settings of the process."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeVar, cast, overload

from . import _arguments
from ._generated import c, ops

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _GradMode:
    """A context manager, and a decorator of functions and generators."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._before: list[bool] = []

    def __enter__(self) -> None:
        self._before.append(c.wk_set_grad_enabled(self._enabled))

    def __exit__(self, *_: object) -> None:
        c.wk_set_grad_enabled(self._before.pop())

    def __call__(self, function: _Function) -> _Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with _GradMode(self._enabled):  # one for each call, since threads may share the function
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from self._steps(function(*args, **kwargs)))

        return cast(_Function, functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else call))

    def _steps(self, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """The mode holds while the generator runs, and not while it waits."""
        resume: Callable[[Any], Any] = generator.send
        message = None
        while True:
            try:
                with _GradMode(self._enabled):
                    item = resume(message)
            except StopIteration as end:
                return end.value
            try:
                resume, message = generator.send, (yield item)
            except BaseException as thrown:
                resume, message = generator.throw, thrown


@overload
def no_grad() -> _GradMode: ...
@overload
def no_grad(function: _Function, /) -> _Function: ...
def no_grad(function: Any = None, /) -> Any:
    """A context manager and decorator inside which this thread records nothing for backward."""
    return _GradMode(False) if function is None else _GradMode(False)(function)


@overload
def enable_grad() -> _GradMode: ...
@overload
def enable_grad(function: _Function, /) -> _Function: ...
def enable_grad(function: Any = None, /) -> Any:
    """A context manager and decorator that undoes `no_grad` inside it."""
    return _GradMode(True) if function is None else _GradMode(True)(function)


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
