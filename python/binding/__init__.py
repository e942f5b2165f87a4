"""Derives the package wick._generated from the C headers and the hand-written shims."""

from __future__ import annotations

import os
from pathlib import Path

from .functions import write_functions
from .headers import read_headers
from .namespaces import write_namespaces
from .prototypes import write_prototypes

_NOTICE = "# Generated from include/wick by python/binding. Do not edit.\n"


def generate(root: Path, out: Path) -> None:
    """Writes the binding of the checkout at `root` into the folder `out`."""
    interface = read_headers(root / "include" / "wick")
    source, functions = write_functions(interface)
    modules = {
        "c": write_prototypes(interface),
        "ops": source,
        **write_namespaces(functions, sorted((root / "python" / "wick").glob("_ops_*.py"))),
        "__init__": "",  # last, since its age tells a checkout whether the rest is current
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, text in modules.items():
        # Another process may be importing the package meanwhile.
        partial = out / f"{name}.{os.getpid()}.partial"
        partial.write_text(_NOTICE + text, encoding="utf-8")
        partial.replace(out / f"{name}.py")
