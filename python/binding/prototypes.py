"""Writes wick._generated.c: the C interface as it is, in ctypes."""

from __future__ import annotations

from .headers import Function, Interface, Variable

INTEGERS = {
    "int": "c_int",
    "unsigned": "c_uint",
    "size_t": "c_size_t",
    **{f"{sign}int{bits}_t": f"c_{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
_SCALARS = {**INTEGERS, "bool": "c_bool", "float": "c_float", "double": "c_double", "const char*": "c_char_p"}
_RESULTS = {"void": "None", "bool": "bool", "float": "float", "double": "float", "const char*": "bytes"}

_PREAMBLE = '''"""The C interface. A pointer is an int, and NULL is None."""

import ctypes
from collections.abc import Callable

from .._library import bind
'''


def write_prototypes(interface: Interface) -> str:
    lines = [_PREAMBLE]
    for values in (interface.constants, *interface.enums.values()):
        lines += [f"{name} = {value}" for name, value in values.items()]
    lines += [f"\n\nclass {name}(ctypes.Structure):\n    pass" for name in interface.structs]
    for name in _in_order_of_need(interface):
        fields = "".join(f"({field.name!r}, {_field(interface, field)}), " for field in interface.structs[name])
        lines.append(f"{name}._fields_ = [{fields}]")
    for name, callback in interface.callbacks.items():
        lines.append(f"{name} = ctypes.CFUNCTYPE({_signature(interface, callback)})")
    for function in interface.functions:
        name = function.name
        result = function.result if function.result in interface.structs else _RESULTS.get(function.result, "int")
        lines.append(f"{name}: Callable[..., {result}] = bind({name!r}, {_signature(interface, function)})")
    return "\n".join(lines) + "\n"


def _in_order_of_need(interface: Interface) -> list[str]:
    """The structs, each after those that it holds."""
    ordered: dict[str, None] = {}

    def visit(name: str) -> None:
        for field in interface.structs[name]:
            if field.type in interface.structs:
                visit(field.type)
        ordered[name] = None

    for name in interface.structs:
        visit(name)
    return list(ordered)


def _signature(interface: Interface, function: Function) -> str:
    parameters = ["void*" if parameter.length else parameter.type for parameter in function.parameters]
    return ", ".join(_ctype(interface, name) for name in (function.result, *parameters))


def _field(interface: Interface, field: Variable) -> str:
    return _ctype(interface, field.type) + (f" * {field.length}" if field.length else "")


def _ctype(interface: Interface, name: str) -> str:
    if name == "void":
        return "None"
    if name in _SCALARS:
        return f"ctypes.{_SCALARS[name]}"
    if name.endswith("*") or name in interface.callbacks:
        return "ctypes.c_void_p"
    if name in interface.enums:
        return "ctypes.c_int"
    if name in interface.structs:
        return name
    raise ValueError(f"the Python binding does not know the C type {name!r}")
