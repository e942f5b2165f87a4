"""Holds the headers to the list of the frozen interface, and the list to its own past.

An entry is one line that never changes. A field's has its position, and that of a struct which may not grow has its
number of fields, so any change but an addition makes some listed line untrue.
"""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from binding.headers import Function, Interface, Variable, read_headers

from .outline import Macro, Outline, handle_types, read_outlines

LIST = "tests/package/interface.txt"
_HEADERS = "include/wick"
_PREAMBLE = """\
# The frozen interface. ./dev api adds what is new in the headers, and ./dev package holds them to it.
# A release adds a line such as "release 0.1.0". From the first of those on, no commit may change or remove a line.
"""


def faults(root: Path) -> Iterator[str]:
    interface, outlines = read_headers(root / _HEADERS), read_outlines(root / _HEADERS)
    declared, listed = _declared(root, interface, outlines), _entries((root / LIST).read_text(encoding="utf-8"))
    for entry in listed:
        if entry not in declared and not entry.startswith("release "):
            yield f"removed or changed in the headers: {entry}"
    for entry in declared:
        if entry not in listed:
            yield f"not in {LIST} (./dev api adds it): {entry}"
    for entry, commit in _released(root).items():
        if entry not in listed:
            yield f"gone from {LIST}, which had it in commit {commit}: {entry}"
    words = set(re.findall(r"\w+", " ".join(declared)))
    for name in {entry.name for outline in outlines for entry in outline.entries if entry.name} - words:
        yield f"{name} is declared in a form that python/binding/headers.py does not read"
    growing = _growing(interface, outlines)
    yield from _held_by_value(interface, growing)
    yield from _padded(root, interface, growing)
    yield from _version_faults(outlines)


def add_new_entries(root: Path) -> None:
    path = root / LIST
    text = path.read_text(encoding="utf-8") if path.exists() else _PREAMBLE
    declared, listed = _declared(root, read_headers(root / _HEADERS), read_outlines(root / _HEADERS)), _entries(text)
    path.write_text(text + "".join(f"{entry}\n" for entry in declared if entry not in listed), encoding="utf-8")


def _entries(text: str) -> dict[str, None]:
    return dict.fromkeys(line for line in text.splitlines() if line and not line.startswith("#"))


def _released(root: Path) -> dict[str, str]:
    """Each entry of a committed list that names a release, with a commit that has it. An archive has no past."""
    if not (root / ".git").exists():
        return {}

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=root, check=True, stdout=subprocess.PIPE, text=True).stdout

    found: dict[str, str] = {}
    for commit in git("log", "--format=%h", "--full-history", "--diff-filter=AM", "--", LIST).split():
        entries = _entries(git("show", f"{commit}:{LIST}"))
        if any(entry.startswith("release ") for entry in entries):
            found = dict.fromkeys(entries, commit) | found
    return found


def _declared(root: Path, interface: Interface, outlines: list[Outline]) -> dict[str, None]:
    entries = [f"header {outline.name}.h" for outline in outlines]
    entries += [f"handle {name}" for name in handle_types(root / _HEADERS)]
    entries += [f"constant {name} = {value}" for name, value in interface.constants.items() if not _is_version(name)]
    for name, values in interface.enums.items():
        entries += [f"enum {name}: {enumerator} = {value}" for enumerator, value in values.items()]
    entries += _struct_entries(interface, outlines)
    entries += [f"callback {_prototype(callback)}" for callback in interface.callbacks.values()]
    for outline in outlines:
        entries += [
            f"opaque {entry.name}" for entry in outline.entries if re.match(r"typedef struct \w+ \w", entry.source)
        ]
    for macro in _macros(outlines):
        if _is_version(macro.name):
            entries.append(f"macro {macro.name}")
        elif macro.name not in interface.constants:
            # What a macro with parameters expands to may change, as a function's body may.
            entries.append(f"macro {macro.name}{macro.parameters or f' {macro.body}'.rstrip()}")
    entries += [f"function {_prototype(function)}" for function in interface.functions]
    return dict.fromkeys(entries)


def _struct_entries(interface: Interface, outlines: list[Outline]) -> Iterator[str]:
    growing = _growing(interface, outlines)
    macros = {name: macro for outline in outlines for name, macro in outline.defaults.items()}
    for name, fields in interface.structs.items():
        yield f"struct {name} " + ("may grow" if name in growing else f"ends with field {len(fields) - 1}")
        defaults = _initializers(macros[name].body) if name in macros else []
        if name in macros:
            yield f"struct {name} starts as {macros[name].name}"
        for position, field in enumerate(fields):
            default = f" = {defaults[position]}" if position < len(defaults) else ""
            yield f"struct {name}, field {position}: {_spelling(field)}{default}"


def _initializers(braced: str) -> list[str]:
    values, depth = [""], 0
    for character in braced[1:-1]:
        depth += (character in "{(") - (character in "})")
        if character == "," and depth == 0:
            values.append("")
        else:
            values[-1] += character
    return [value.strip() for value in values]


def _spelling(variable: Variable) -> str:
    if variable.callee:
        return _prototype(variable.callee, f"(*{variable.name})")
    return f"{variable.type} {variable.name}" + (f"[{variable.length}]" if variable.length else "")


def _prototype(function: Function, name: str = "") -> str:
    """Parameters keep their names, which are Python's keywords."""
    return f"{function.result} {name or function.name}({', '.join(map(_spelling, function.parameters))})"


def _macros(outlines: list[Outline]) -> list[Macro]:
    return [macro for outline in outlines for entry in outline.entries for macro in entry.macros]


def _is_version(name: str) -> bool:
    return name.startswith("WK_VERSION")


def _growing(interface: Interface, outlines: list[Outline]) -> list[str]:
    comments = {entry.name: " ".join(entry.comment.split()) for outline in outlines for entry in outline.entries}
    return [
        name
        for name, fields in interface.structs.items()
        if fields[0] == Variable("size_t", "size") or "may add fields" in comments[name]
    ]


def _held_by_value(interface: Interface, growing: list[str]) -> Iterator[str]:
    users = {name: [field.type for field in fields] for name, fields in interface.structs.items()}
    for function in (*interface.functions, *interface.callbacks.values()):
        users[function.name] = [function.result, *(parameter.type for parameter in function.parameters)]
    for user, types in users.items():
        for name in sorted({name.removeprefix("const ") for name in types}.intersection(growing)):
            yield f"{user} holds a {name} by value, and would break when that grows"


def _padded(root: Path, interface: Interface, growing: list[str]) -> Iterator[str]:
    """A later field in that padding would not change `size`, and would be read from an older program's garbage."""
    source = "#include <wick/wick.h>\n"
    for name in growing:
        last = interface.structs[name][-1].name
        end = f"offsetof({name}, {last}) + sizeof((({name} *)0)->{last})"
        source += f'_Static_assert({end} == sizeof({name}), "{name} has padding at its end");\n'
    command = ["cc", "-std=c11", "-fsyntax-only", "-I", str(root / "include"), "-x", "c", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        yield from dict.fromkeys(re.findall(r"error: .*?(\w+ has padding at its end)", done.stderr)) or [done.stderr]


def _version_faults(outlines: list[Outline]) -> Iterator[str]:
    values = {macro.name: macro.body for macro in _macros(outlines)}
    parts = ".".join(values.get(f"WK_VERSION_{part}", "?") for part in ("MAJOR", "MINOR", "PATCH"))
    if values.get("WK_VERSION") != f'"{parts}"':
        yield f"WK_VERSION is {values.get('WK_VERSION')}, but its three parts make {parts}"
