"""The Python objects that own the library's handles."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import TypeVar

from ._errors import give_warnings, raise_failure, waiting_warnings
from ._generated import c
from ._library import bind

_Owner = TypeVar("_Owner", bound="Handle")
_text_address = bind("wk_text_data", ctypes.c_void_p, ctypes.c_void_p)  # as a string it would stop at a NUL


class Handle:
    """Frees its handle when it is collected, on whichever thread. ctypes takes the object in place of the handle."""

    __slots__ = ("__weakref__", "_as_parameter_")
    _as_parameter_: int

    # At exit the module's names may go before its objects.
    def __del__(self, release: Callable[..., None] = c.wk_release) -> None:
        release(getattr(self, "_as_parameter_", None))

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")


def adopt(kind: type[_Owner], handle: int) -> _Owner:
    """An object that owns a handle which a call returned. Raises the exception of a failed one."""
    if c.wk_failed(handle):
        raise_failure(handle)
    owner = object.__new__(kind)
    # Inside a callback a scope is open, which would free the handle under the object.
    owner._as_parameter_ = c.wk_keep(handle)
    if waiting_warnings:
        give_warnings()
    return owner


def check(error: int | None) -> None:
    """Raises the exception of a wk_error, unless it is NULL."""
    if error:
        raise_failure(error)
    if waiting_warnings:
        give_warnings()


def text_of(handle: int) -> str:
    """The string of a wk_text that a call returned."""
    owner = adopt(Handle, handle)
    return ctypes.string_at(_text_address(owner), c.wk_text_length(owner)).decode(errors="replace")
