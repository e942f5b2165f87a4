"""Reads the declarations of the public headers. It knows only the small part of C that they are written in."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Variable:
    """A parameter or a field. `type` is spelled one way: "const wk_tensor*". A function pointer is "void*"."""

    type: str
    name: str
    length: str = ""  # of an array
    callee: Function | None = None  # what a function pointer points to


@dataclass(frozen=True)
class Function:
    header: str  # "shape" for shape.h
    name: str
    result: str
    parameters: list[Variable]
    comment: str
    defaults: dict[str, str]  # Python source, by parameter


@dataclass
class Interface:
    constants: dict[str, int] = field(default_factory=dict)
    enums: dict[str, dict[str, int]] = field(default_factory=dict)
    structs: dict[str, list[Variable]] = field(default_factory=dict)
    callbacks: dict[str, Function] = field(default_factory=dict)
    functions: list[Function] = field(default_factory=list)


_DECLARATION = re.compile(
    r"""(?:/\*\*(?P<comment>(?:(?!\*/).)*)\*/\s*)?
        (?: WK_API\s+(?:WK_MUST_USE\s+)?(?P<head>[^;(]+)\((?P<parameters>[^;]*)\);
          | typedef\s+(?P<kind>enum|struct)\s*\w*\s*\{(?P<body>[^}]*)\}\s*(?P<name>\w+);
          | typedef\s+(?P<result>[^;({]+)\(\*(?P<callback>\w+)\)\s*\((?P<arguments>[^;]*)\); )""",
    re.DOTALL | re.VERBOSE,
)


def read_headers(folder: Path) -> Interface:
    interface = Interface()
    for path in sorted(folder.glob("*.h")):
        text = re.sub(r"/\*(?!\*).*?\*/", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
        for name, value in re.findall(r"^#define (WK_\w+) (\d+|INT32_MIN)\s*$", text, re.MULTILINE):
            interface.constants[name] = -(2**31) if value == "INT32_MIN" else int(value)
        for body in re.findall(r"^enum \{([^}]*)\};", text, re.MULTILINE):
            interface.constants.update(_enumerators(body))
        text = re.sub(r"^#(?:.*\\\n)*.*$", "", text, flags=re.MULTILINE)
        for found in _DECLARATION.finditer(text):
            _add(interface, path.stem, found)
    return interface


def _add(interface: Interface, header: str, found: re.Match[str]) -> None:
    if found["kind"] == "enum":
        interface.enums[found["name"]] = _enumerators(found["body"])
    elif found["kind"] == "struct":
        interface.structs[found["name"]] = _fields(found["body"])
    elif found["callback"]:
        callback = _function(header, f"{found['result']} {found['callback']}", found["arguments"], "")
        interface.callbacks[callback.name] = callback
    else:
        interface.functions.append(_function(header, found["head"], found["parameters"], found["comment"] or ""))


def _function(header: str, head: str, parameter_list: str, comment: str) -> Function:
    declared = _variable(head)
    parameters = [_variable(part) for part in _split(parameter_list) if part.strip() != "void"]
    comment, _, listed = re.sub(r"\n\s*\* ?", "\n", comment).partition("Defaults:")
    call = ast.parse(f"f({listed})", mode="eval").body
    assert isinstance(call, ast.Call)
    defaults = {str(keyword.arg): ast.unparse(keyword.value) for keyword in call.keywords}
    return Function(header, declared.name, declared.type, parameters, comment.strip(), defaults)


def _split(text: str) -> list[str]:
    """The parts between those commas that are outside parentheses."""
    return re.split(r",(?![^(]*\))", text)


def _variable(text: str) -> Variable:
    if pointer := re.fullmatch(r"(.*?)\(\*(\w+)\)\s*\((.*)\)\s*", text, re.DOTALL):
        return Variable("void*", pointer[2], callee=_function("", f"{pointer[1]} {pointer[2]}", pointer[3], ""))
    found = re.fullmatch(r"\s*(.*?)(\w+)\s*(?:\[(\w*)\])?\s*", text, re.DOTALL)
    if not found:
        raise ValueError(f"cannot read the declaration {text.strip()!r}")
    return Variable(re.sub(r" ?\* ?", "*", " ".join(found[1].split())), found[2], found[3] or "")


def _fields(body: str) -> list[Variable]:
    fields = []
    for declaration in filter(str.strip, re.sub(r"/\*.*?\*/", "", body, flags=re.DOTALL).split(";")):
        first, *others = _split(declaration)
        fields.append(_variable(first))
        base = fields[-1].type.rstrip("*")
        fields += [_variable(f"{base} {other}") for other in others]
    return fields


def _enumerators(body: str) -> dict[str, int]:
    values: dict[str, int] = {}
    value = -1
    for entry in filter(str.strip, re.sub(r"/\*.*?\*/", "", body, flags=re.DOTALL).split(",")):
        name, _, given = entry.partition("=")
        # Simple constant expressions read the same in Python.
        value = eval(given.strip(), {"__builtins__": {}}, dict(values)) if given else value + 1
        values[name.strip()] = value
    return values
