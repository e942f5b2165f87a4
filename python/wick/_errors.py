"""wick's failures as exceptions, and its log as warnings."""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
import threading
import warnings
from typing import NoReturn

from ._generated import c


class Error(RuntimeError):
    """A failed call. Each kind also derives from the built-in exceptions that PyTorch raises in its place."""

    op = ""
    """The operation that failed."""
    reason = ""
    """What was wrong."""
    fix = ""
    """How to mend the call, where there is one way."""


class ArgumentError(Error, ValueError):
    """A value that the call does not take."""


class ArgumentTypeError(Error, TypeError):
    """An argument of the wrong Python type."""


class ShapeError(Error, ValueError, IndexError):
    """Shapes that do not fit, or an axis that does not exist."""


class DTypeError(Error, TypeError):
    """Dtypes that do not fit."""


class DeviceError(Error):
    """An unknown or faulty device, or operands on two."""


class OutOfRangeError(Error, IndexError):
    """An index out of range."""


class AutogradError(Error):
    """A gradient that cannot be computed correctly."""


class OutOfMemoryError(Error, MemoryError):
    """Out of memory, or over a device's cap."""


class WickWarning(UserWarning):
    """A warning from the library, such as one that a strict policy asks for."""


_KINDS: dict[int, type[Error]] = {
    c.WK_ERROR_ARGUMENT: ArgumentError,
    c.WK_ERROR_SHAPE: ShapeError,
    c.WK_ERROR_DTYPE: DTypeError,
    c.WK_ERROR_DEVICE: DeviceError,
    c.WK_ERROR_INDEX: OutOfRangeError,
    c.WK_ERROR_AUTOGRAD: AutogradError,
    c.WK_ERROR_MEMORY: OutOfMemoryError,
    c.WK_ERROR_LIMIT: ArgumentError,
}

# An exception cannot cross C, and a warning may be turned into one. So both wait here, by thread, for the call's end.
_callback_exceptions: dict[int, BaseException] = {}
waiting_warnings: dict[int, list[str]] = {}


def failure_from(exception: BaseException, op: str) -> int:
    """A failed handle for a callback to return. The call that led to the callback then raises `exception` itself."""
    _callback_exceptions[threading.get_ident()] = exception
    return c.wk_fail(c.WK_ERROR_AUTOGRAD, op.encode(), repr(exception).encode(errors="replace"))


def raise_failure(handle: int) -> NoReturn:
    """Frees a failed handle and raises its exception."""
    parts = (c.wk_error_message, c.wk_error_op, c.wk_error_reason, c.wk_error_fix)
    message, op, reason, fix = (part(handle).decode(errors="replace") for part in parts)
    kind = _KINDS.get(c.wk_error_kind_of(handle), Error)
    c.wk_release(handle)
    give_warnings()
    # No variable holds the exception: with its traceback, that cycle would keep the caller's tensors alive.
    if threading.get_ident() in _callback_exceptions:
        raise _callback_exceptions.pop(threading.get_ident())
    raise _with_fields(kind(message), op, reason, fix)


def _with_fields(error: Error, op: str, reason: str, fix: str) -> Error:
    error.op, error.reason, error.fix = op, reason, fix
    return error


def give_warnings() -> None:
    """Gives this thread's waiting warnings, as coming from the first caller outside the package."""
    for message in waiting_warnings.pop(threading.get_ident(), ()):
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
            frame, level = frame.f_back, level + 1
        warnings.warn(message, WickWarning, stacklevel=level)


def _log(message: bytes, _user: int | None) -> None:
    waiting_warnings.setdefault(threading.get_ident(), []).append(message.decode(errors="replace"))
    if sys._getframe().f_back is None:  # one of the library's own threads, with no Python call to wait for
        give_warnings()


_log_function = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p)(_log)
c.wk_set_log_function(_log_function, None)
atexit.register(c.wk_set_log_function, None, None)
