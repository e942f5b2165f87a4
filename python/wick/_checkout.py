"""Lets the package run from a checkout, with python/ on the path and nothing installed.

The library is then the one in $WICK_BUILD (or build/release), and the binding is written again whenever a header, a
shim or the generator is newer than it.
"""

import os
import subprocess
import sys
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE.parents[1]
_IN_CHECKOUT = (_PACKAGE.parent / "binding").is_dir() and (_ROOT / "include" / "wick").is_dir()


def library_folder() -> Path:
    if not _IN_CHECKOUT:
        return _PACKAGE
    return Path(os.environ.get("WICK_BUILD") or _ROOT / "build" / "release")


def _refresh_binding() -> None:
    patterns = ("include/wick/*.h", "python/binding/*.py", "python/wick/_ops_*.py")
    # A folder's own age shows that a file was removed from it.
    sources = [_ROOT / "include" / "wick", _PACKAGE, *(path for pattern in patterns for path in _ROOT.glob(pattern))]
    stamp = _PACKAGE / "_generated" / "__init__.py"
    if stamp.exists() and all(path.stat().st_mtime_ns <= stamp.stat().st_mtime_ns for path in sources):
        return
    if subprocess.run([sys.executable, "-m", "binding"], cwd=_PACKAGE.parent, check=False).returncode != 0:
        raise ImportError("wick's Python binding could not be generated from the headers; the cause is printed above")


if _IN_CHECKOUT:
    _refresh_binding()
