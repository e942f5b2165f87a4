"""Decides where each function is public, and writes the modules that put it there.

A place is "wick", "F" (wick.nn.functional), "init", "linalg" or "Tensor", followed by ".name" to rename it there.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass
from pathlib import Path

from .functions import Operation

_MODULES = {"wick": "top", "F": "functional", "linalg": "linalg", "init": "init"}
_FUNCTIONAL_HEADERS = {"activation", "convolution", "functional", "losses"}
# Python has its own forms of these, or none yet.
_PRIVATE_HEADERS = {
    *("autograd", "chat", "cluster", "config", "data", "encoders", "generation", "hub", "image", "model", "nn"),
    *("cache", "conversation", "convert", "optimizer", "tokenizer", "training", "weights"),
}


@dataclass
class _Entry:
    module: str  # as the generated modules import it
    places: str


def write_namespaces(operations: list[Operation], shims: list[Path]) -> dict[str, str]:
    entries = {operation.name: _Entry("ops", _usual_places(operation)) for operation in operations}
    for path in shims:
        _read_shim(path, entries)
    public: dict[str, dict[str, str]] = {place: {} for place in (*_MODULES, "Tensor")}
    # A shim wins over a generated function that would have the same name in the same place.
    for name, entry in sorted(entries.items(), key=lambda item: item[1].module != "ops"):
        for place in entry.places.split():
            namespace, _, renamed = place.partition(".")
            if namespace not in public:
                raise ValueError(f"{name} is placed in {namespace!r}, which is none of {', '.join(public)}")
            public[namespace][renamed or name] = f"{entry.module}.{name}"
    imports = "from . import ops\n" + "".join(f"from .. import {path.stem}\n" for path in shims)
    modules = {module: _write_module(imports, public[place]) for place, module in _MODULES.items()}
    return {**modules, **_write_methods(imports, public["Tensor"])}


def _usual_places(operation: Operation) -> str:
    if operation.header in _PRIVATE_HEADERS:
        return ""
    if operation.header == "init":
        return f"init.{operation.name.removeprefix('init_')}"
    if operation.header in _FUNCTIONAL_HEADERS:
        return "F"
    if operation.name.endswith("_"):
        return "Tensor"
    return "wick Tensor" if operation.takes_tensor_first and not operation.name.endswith("_like") else "wick"


def _read_shim(path: Path, entries: dict[str, _Entry]) -> None:
    places: dict[str, str] = {}
    names: list[str] = []
    for node in ast.parse(path.read_text(encoding="utf-8"), str(path)).body:
        if isinstance(node, ast.FunctionDef) and (not node.name.startswith("_") or node.name.endswith("__")):
            names.append(node.name)
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "PLACES":
            places = ast.literal_eval(node.value)
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).startswith("__"):
            names.append(ast.unparse(node.targets[0]))
    for name in set(names) - {"__all__"}:
        if name not in entries and name not in places and not name.startswith("__"):
            raise ValueError(f"{path.name}: {name} has no C function of its name, so list it in PLACES")
        entries[name] = _Entry(path.stem, entries[name].places if name in entries else "Tensor")
    for name, listed in places.items():
        if name not in entries:
            raise ValueError(f"{path.name}: PLACES lists {name}, which is neither a shim nor an operation in a header")
        entries[name].places = listed


def _write_module(imports: str, functions: dict[str, str]) -> str:
    assignments = "".join(f"{name} = {source}\n" for name, source in sorted(functions.items()))
    return f"{imports}\n{assignments}\n__all__ = {sorted(functions)!r}\n"


def _write_methods(imports: str, functions: dict[str, str]) -> dict[str, str]:
    """The functions need the class Tensor, so it gets them as methods later; type checkers see them as inherited."""
    declared = "".join(
        f"    {name} = {source}" + ("  # type: ignore[assignment]\n" if name in ("__eq__", "__ne__") else "\n")
        for name, source in sorted(functions.items())
    )
    table = "".join(f"    {name!r}: {source},\n" for name, source in sorted(functions.items()))
    return {
        "method_types": f"{imports}\n\nclass TensorMethods:\n{declared}",
        "methods": f"{imports}\nMETHODS: dict[str, object] = {{\n{table}}}\n",
    }
