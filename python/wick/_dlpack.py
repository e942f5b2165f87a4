"""DLPack's Python protocol: capsules around the structs of dlpack.h."""

from __future__ import annotations

import ctypes
import gc
import sys
from collections import deque
from dataclasses import dataclass
from typing import Any

from . import _arguments
from ._errors import ArgumentError, Error
from ._generated import c
from ._handle import adopt, check
from ._library import keep_forever
from ._tensor import Tensor

CPU = (1, 0)
_IS_COPIED = 2
_FLAGS_OFFSET = 8 + 2 * ctypes.sizeof(ctypes.c_void_p)


def _python_function(name: str, result: Any, *parameters: Any) -> Any:
    """A prototype of our own, since those of ctypes.pythonapi are shared with every other package."""
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_new_capsule = _python_function("PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
_has_name = _python_function("PyCapsule_IsValid", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
_pointer_of = _python_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
_rename = _python_function("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)


@dataclass(frozen=True)
class _Format:
    name: bytes
    used_name: bytes
    lend: Any
    borrow: Any


_VERSIONED = _Format(b"dltensor_versioned", b"used_dltensor_versioned", c.wk_to_dlpack, c.wk_from_dlpack)
_LEGACY = _Format(b"dltensor", b"used_dltensor", c.wk_to_dlpack_legacy, c.wk_from_dlpack_legacy)
keep_forever((_VERSIONED, _LEGACY))  # a capsule points into its name

# A capsule that nobody takes must give its tensor back. A destructor written in Python would swallow the exception of
# the consumer that refused the capsule, so capsules have none: they wait here until they are taken or abandoned.
_offered: deque[object] = deque()


def _take(capsule: object) -> Tensor | None:
    for form in (_VERSIONED, _LEGACY):
        if _has_name(capsule, form.name):
            pointer = _pointer_of(capsule, form.name)
            _rename(capsule, form.used_name)
            try:
                return adopt(Tensor, form.borrow(pointer))
            except Error:
                _rename(capsule, form.name)
                raise
    return None


def _reclaim_abandoned(*_: object) -> None:
    for _turn in range(len(_offered)):
        try:
            capsule, unshared = _offered.popleft(), object()
        except IndexError:  # another thread is at the same work
            return
        if sys.getrefcount(capsule) == sys.getrefcount(unshared):
            _take(capsule)
        elif _has_name(capsule, _VERSIONED.name) or _has_name(capsule, _LEGACY.name):
            _offered.append(capsule)


gc.callbacks.append(_reclaim_abandoned)


def lend(tensor: Tensor, versioned: bool, is_copy: bool) -> object:
    _reclaim_abandoned()
    form = _VERSIONED if versioned else _LEGACY
    pointer = ctypes.c_void_p()
    try:
        check(form.lend(tensor, ctypes.byref(pointer)))
    except Error as error:
        raise BufferError(str(error)) from None  # as the protocol asks
    if versioned and is_copy:
        ctypes.c_uint64.from_address((pointer.value or 0) + _FLAGS_OFFSET).value |= _IS_COPIED
    capsule: object = _new_capsule(pointer, form.name, None)
    _offered.append(capsule)
    return capsule


def borrow(source: Any) -> Tensor:
    capsule = source
    if hasattr(source, "__dlpack__"):
        try:
            capsule = source.__dlpack__(max_version=(1, 1))
        except TypeError:  # from before DLPack 1.0
            capsule = source.__dlpack__()
    if type(capsule).__name__ != "PyCapsule":
        raise _arguments.wrong_type(source, "from_dlpack: the argument", "an object with __dlpack__, or a capsule")
    taken = _take(capsule)
    if taken is None:
        raise ArgumentError("from_dlpack: the capsule was used before, or holds no DLPack tensor")
    return taken
