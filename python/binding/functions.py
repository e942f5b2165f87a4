"""Writes wick._generated.ops: a typed Python function, with the C function's parameters, for each operation."""

from __future__ import annotations

import keyword
import re
import textwrap
from dataclasses import dataclass, field, replace

from .headers import Function, Interface, Variable
from .prototypes import INTEGERS

# Their functions are not operations: the package calls them as they are.
_PLUMBING = {"base", "device", "dlpack", "error", "handle", "modes", "tensor", "text", "types"}
# In these, even the first operand may be a number.
_NUMBER_FIRST = {"elementwise", "comparison", "creation", "random"}
# PyTorch takes a function's one list of sizes as separate arguments too, when it has one of these names.
_SPREAD = {"size", "shape", "dims", "repeats"}

_PREAMBLE = '''"""The operations, each with its C function's parameters."""

from __future__ import annotations

import ctypes
import typing
from collections.abc import Sequence

from .. import _arguments as _to
from .. import _results as _from
from .._arguments import Dims, Operand
from .._generator import Generator
from .._tensor import Tensor
from .._types import Device, DType
from . import c
'''


class NotAnOperation(Exception):
    """The function takes or gives something that has no Python form, such as a model."""


@dataclass(frozen=True)
class Operation:
    name: str
    header: str
    takes_tensor_first: bool


@dataclass(frozen=True)
class _Parameter:
    name: str
    annotation: str
    default: str | None = None

    def __str__(self) -> str:
        return f"{self.name}: {self.annotation}" + ("" if self.default is None else f" = {self.default}")


@dataclass
class _Call:
    """The parts of one Python function, gathered from the C parameters."""

    name: str
    positional: list[_Parameter] = field(default_factory=list)
    keywords: list[_Parameter] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    answer: str | None = None  # the Python type of the value that the C function stores through its last pointer


def write_functions(interface: Interface) -> tuple[str, list[Operation]]:
    parts = [_PREAMBLE]
    parts += [f"{name.upper()} = {_choices(values)!r}" for name, values in interface.enums.items()]
    parts += [_named_tuple(name, fields) for name, fields in interface.structs.items() if _all_tensors(fields)]
    operations = []
    for function in interface.functions:
        if function.header in _PLUMBING:
            continue
        try:
            parts.append(_write_function(interface, function))
        except NotAnOperation:
            continue
        first = function.parameters[0] if function.parameters else None
        takes_tensor_first = first is not None and _is_tensor(first.type) and first.name not in ("start", "mean")
        operations.append(Operation(function.name.removeprefix("wk_"), function.header, takes_tensor_first))
    return "\n".join(parts), operations


def _is_tensor(c_type: str) -> bool:
    return c_type.removeprefix("const ") == "wk_tensor*"


def _all_tensors(fields: list[Variable]) -> bool:
    return all(member.type == "wk_tensor*" for member in fields)


def _class_name(struct: str) -> str:
    return struct.removeprefix("wk_").title().replace("_", "")


def _named_tuple(struct: str, fields: list[Variable]) -> str:
    members = "".join(f"    {member.name}: Tensor\n" for member in fields)
    return f"\nclass {_class_name(struct)}(typing.NamedTuple):\n{members}"


def _choices(values: dict[str, int]) -> dict[str, int]:
    """An enum's values by PyTorch's strings, which are what its constants do not share, except for "fan"."""
    words = [name.lower().split("_") for name in values]
    while all(len(name) > 1 and name[0] == words[0][0] != "fan" for name in words):
        words = [name[1:] for name in words]
    return dict(zip(map("_".join, words), values.values(), strict=True))


def _conversion(interface: Interface, variable: Variable, what: str) -> tuple[str, str]:
    """The Python type of a C value, and the source that converts one, which stands in it as {}."""
    c_type = variable.type if variable.type == "const char*" else variable.type.removeprefix("const ")
    if variable.length:
        raise NotAnOperation
    if c_type in INTEGERS:
        return "int", f"_to.integer({{}}, {what!r}, _to.{c_type.upper().removesuffix('_T')})"
    known = {
        "wk_tensor*": ("Operand", "tensor"),
        "wk_list*": ("Sequence[Tensor]", "tensors"),
        "wk_generator*": ("Generator", "generator"),
        "wk_device*": ("Device | str", "device"),
        "wk_dtype": ("DType", "dtype"),
        "wk_dims": ("Dims", "dims"),
        "const char*": ("str", "text"),
        "double": ("float", "real"),
        "bool": ("bool", "flag"),
    }
    if c_type in known:
        annotation, converter = known[c_type]
        return annotation, f"_to.{converter}({{}}, {what!r})"
    if c_type in interface.enums:
        return "str", f"_to.choice({{}}, {what!r}, {c_type.upper()})"
    raise NotAnOperation


def _python_name(variable: Variable) -> str:
    return variable.name + "_" if keyword.iskeyword(variable.name) else variable.name


def _add_value(call: _Call, interface: Interface, function: Function, variable: Variable) -> None:
    name = _python_name(variable)
    annotation, conversion = _conversion(interface, variable, f"{call.name}: {name}")
    default = function.defaults.get(variable.name)
    if annotation == "Operand" and not call.positional and function.header not in _NUMBER_FIRST:
        annotation = "Tensor"
    parameters = call.positional
    if name in ("dtype", "device") and call.name not in ("cast", "to_device"):
        default = default or "None"
    if name in ("dtype", "device", "generator") and call.positional and default:
        parameters = call.keywords
    absence = {"Operand": "NULL", "Generator": "NULL", "int": "WK_NONE", "Dims": "WK_ALL_DIMS"}.get(annotation)
    if default == "None" or (absence and absence in function.comment and name != "input"):
        annotation += " | None"
        absent = {"int": "c.WK_NONE", "float": "_to.NAN", "Dims": "_to.ALL_DIMS", "DType": "c.WK_AUTO"}
        if variable.type in interface.enums and variable.type != "wk_dtype":
            name_or_none = f"'none' if {name} is None else {name}"
            conversion = conversion.format(name_or_none)
        else:
            conversion = f"{absent.get(annotation.split()[0], 'None')} if {name} is None else {conversion}"
    parameters.append(_Parameter(name, annotation, default))
    call.arguments.append(conversion.format(name))


def _add_array(call: _Call, function: Function, variable: Variable) -> None:
    """A pointer and the count after it are one sequence."""
    name = _python_name(variable)
    item, converter = ("float", "reals") if "double" in variable.type else ("int", "integers")
    default = function.defaults.get(name)
    annotation = f"{item} | Sequence[{item}]" + (" | None" if default == "None" else "")
    call.positional.append(_Parameter(name, annotation, default))
    call.arguments.append(f"*_to.{converter}({name}, '{call.name}: {name}')")


def _add_options(call: _Call, interface: Interface, struct: str) -> None:
    """Each field is a keyword, for which None keeps the C default."""
    call.setup += [f"_options = c.{struct}()", f"c.{struct}_init(ctypes.byref(_options), ctypes.sizeof(_options))"]
    for member in interface.structs[struct][1:]:
        if member.name.startswith(("reserved", "unused")):
            continue
        name = _python_name(member)
        annotation, conversion = _conversion(interface, member, f"{call.name}: {name}")
        call.keywords.append(_Parameter(name, f"{annotation} | None", "None"))
        call.setup.append(f"if {name} is not None:")
        if member.type.endswith("*") and member.type != "const char*":
            call.setup.append(f"    _{name} = {conversion.format(name)}  # holds the handle during the call")
            call.setup.append(f"    _options.{member.name} = _{name}._as_parameter_")
        else:
            call.setup.append(f"    _options.{member.name} = {conversion.format(name)}")
    call.arguments.append("ctypes.byref(_options)")


def _gather(interface: Interface, function: Function) -> _Call:
    call = _Call(function.name.removeprefix("wk_"))
    answers = {"bool*": ("bool", "c_bool"), "double*": ("float", "c_double"), "int64_t*": ("int", "c_int64")}
    remaining = list(function.parameters)
    while remaining:
        variable = remaining.pop(0)
        options = re.fullmatch(r"const (wk_\w+_options)\*", variable.type)
        if variable.type in ("const int64_t*", "const double*") and remaining and remaining[0].type == "size_t":
            remaining.pop(0)
            _add_array(call, function, variable)
        elif options:
            _add_options(call, interface, options[1])
        elif variable.type in answers and not remaining and function.result == "wk_error*":
            call.answer, ctype = answers[variable.type]
            call.setup.append(f"_answer = ctypes.{ctype}()")
            call.arguments.append("ctypes.byref(_answer)")
        else:
            _add_value(call, interface, function, variable)
    return call


def _finish(interface: Interface, function: Function, call: _Call) -> tuple[str, list[str]]:
    """The Python result's type, and the statements that make the call and return it."""
    made = f"c.{function.name}({', '.join(call.arguments)})"
    result = function.result
    if result == "wk_error*" and call.answer:
        return call.answer, [f"_from.check({made})", "return _answer.value"]
    if result == "wk_error*" and call.name.endswith("_"):
        call.positional[0] = replace(call.positional[0], annotation="Tensor")
        return "Tensor", [f"_from.check({made})", f"return {call.positional[0].name}"]
    if result == "wk_error*":
        return "None", [f"_from.check({made})"]
    if result == "wk_tensor*" and {"dtype", "device"} <= {parameter.name for parameter in call.keywords}:
        call.keywords.append(_Parameter("requires_grad", "bool", "False"))
        return "Tensor", [f"return _from.leaf({made}, requires_grad)"]
    if result == "wk_tensor*":
        return "Tensor", [f"return _from.tensor({made})"]
    if result == "wk_list*":
        return "tuple[Tensor, ...]", [f"return _from.tensors({made})"]
    if result in interface.structs and _all_tensors(interface.structs[result]):
        members = ", ".join(f"_made.{member.name}" for member in interface.structs[result])
        return _class_name(result), [f"_made = {made}", f"return {_class_name(result)}(*_from.several({members}))"]
    if result == "void":
        return "None", [made]
    if result == "bool":
        return "bool", [f"return {made}"]
    raise NotAnOperation


def _signature(call: _Call) -> str:
    positional: list[_Parameter] = []
    for parameter in reversed(call.positional):
        # Python allows a default only if all later parameters have one.
        required = bool(positional) and positional[0].default is None
        positional.insert(0, replace(parameter, default=None) if required else parameter)
    listed = [str(parameter) for parameter in positional]
    keywords = [str(parameter) for parameter in call.keywords]
    sizes = positional[-1] if positional and all(other.name == "input" for other in positional[:-1]) else None
    if sizes and sizes.annotation.startswith("Dims") and sizes.name in _SPREAD and sizes.default is None:
        call.setup.insert(0, f"{sizes.name} = _to.spread(values, {sizes.name}, '{call.name}: {sizes.name}')")
        return ", ".join([*listed[:-1], "*values: Dims", f"{sizes.name}: Dims | None = None", *keywords])
    return ", ".join([*listed, "*", *keywords] if keywords else listed)


def _write_function(interface: Interface, function: Function) -> str:
    if unknown := set(function.defaults) - {parameter.name for parameter in function.parameters}:
        raise ValueError(f"{function.name} has defaults for what it does not take: {', '.join(sorted(unknown))}")
    call = _gather(interface, function)
    result, statements = _finish(interface, function, call)
    signature = _signature(call)
    comment = re.sub(r"\bwk_", "", function.comment).replace("\\", "\\\\").replace('"""', "'''")
    comment = re.sub(r"\b(NULL|WK_NONE|WK_AUTO|WK_ALL_DIMS)\b", "None", comment)
    body = "\n".join([f'"""{comment}\n"""', *call.setup, *statements])
    return f"\ndef {call.name}({signature}) -> {result}:\n{textwrap.indent(body, '    ')}\n"
