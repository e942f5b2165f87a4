"""Loads libwick and binds its functions."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from ._checkout import library_folder

_PATH = library_folder() / ("libwick.dylib" if sys.platform == "darwin" else "libwick.so")

try:
    # CDLL lets other Python threads run during each call.
    _library = ctypes.CDLL(str(_PATH))
except OSError as error:
    raise ImportError(f"cannot load wick's library ({error}); in a checkout, build it or set WICK_BUILD") from error


class MissingFunction(NotImplementedError):
    """The headers declare a function that the library was built without."""


def bind(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    def missing(*_: object) -> NoReturn:
        raise MissingFunction(f"{name} is not in {_PATH}")

    try:
        function = _library[name]
    except AttributeError:
        return missing
    function.restype, function.argtypes = result, parameters
    return function


def keep_forever(value: object) -> None:
    """For what C points to, which must outlive the module that made it."""
    ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))(value)
