"""Python functions that the library calls back: a wk_function, and the backward of a wk_custom_gradient."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from . import _arguments, _results
from ._errors import failure_from
from ._generated import c
from ._library import keep_forever
from ._tensor import Tensor

TensorFunction = Callable[[tuple[Tensor, ...]], Sequence[Tensor]]
Backward = Callable[[tuple[Tensor, ...], tuple[Tensor, ...]], Sequence[Tensor | None]]
"""Takes the results' gradients and the saved tensors, and gives a gradient for each input."""

# What each `user` pointer stands for, until the library releases it.
_users: dict[int, Any] = {}
_keys = itertools.count(1)


def register(function: TensorFunction | tuple[str, Backward]) -> int:
    """A `user` for `run_function`, or from a name and a backward, for `run_backward`. `release` ends it."""
    key = next(_keys)
    _users[key] = function
    return key


def split_arguments(
    function: Callable[..., Any], values: Sequence[Any]
) -> tuple[list[Tensor], Callable[[tuple[Tensor, ...]], Any]]:
    """The tensors among the values, and the call of `function` with others in their places."""
    places = [isinstance(value, Tensor) for value in values]
    others = [None if place else value for place, value in zip(places, values, strict=True)]
    tensors = list(itertools.compress(values, places))
    return tensors, lambda given: function(*put_back(given, places, others))


def put_back(tensors: tuple[Tensor, ...], places: list[bool], others: list[Any] | None = None) -> list[Any]:
    """The tensors where `places` is true, and elsewhere the others, or None."""
    remaining = iter(tensors)
    return [next(remaining) if place else others[i] if others else None for i, place in enumerate(places)]


def _members(held: int | None) -> tuple[Tensor, ...]:
    return _results.tensors(c.wk_ref(held)) if held else ()


def _run_function(inputs: int, user: int) -> int:
    try:
        return c.wk_ref(_arguments.tensors(_users[user](_members(inputs)), "the function's results"))
    except BaseException as exception:
        return failure_from(exception, "callback")


def _run_backward(grads: int, saved: int | None, needed: Any, input_grads: Any, user: int) -> None:
    name, backward = _users[user]
    try:
        found = backward(_members(grads), _members(saved))
    except BaseException as exception:
        # The library asks only if some gradient is needed.
        input_grads[next(i for i in itertools.count() if needed[i])] = failure_from(exception, name)
        return
    for position, grad in enumerate(found):
        if needed[position] and grad is not None:
            input_grads[position] = c.wk_ref(grad)


def _address(prototype: Any, function: Callable[..., object]) -> int:
    """A graph may still call it while the interpreter shuts down."""
    callback = prototype(function)
    keep_forever(callback)
    return ctypes.cast(callback, ctypes.c_void_p).value or 0


_POINTER = ctypes.c_void_p
run_function = _address(c.wk_function, _run_function)
run_backward = _address(
    ctypes.CFUNCTYPE(None, _POINTER, _POINTER, ctypes.POINTER(ctypes.c_bool), ctypes.POINTER(_POINTER), _POINTER),
    _run_backward,
)
unregister = _users.pop
release = _address(ctypes.CFUNCTYPE(None, _POINTER), unregister)
