"""A header as a reader meets it: its introduction, its sections, and each declaration with its comment."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

_PIECE = re.compile(
    r"""(?P<comment>/\*.*?\*/)
      | (?P<directive>\#(?:[^\n]*\\\n)*[^\n]*)
      | (?P<wrapper>WK_(?:BEGIN|END)_DECLARATIONS|WK_HANDLE_TYPES\(\w+\))
      | (?P<gap>\n(?=\n))
      | (?P<code>\w(?:[^;{]|\{(?:/\*.*?\*/|[^}])*\})*;(?:[ ]*/\*[^\n]*\*/)?)""",
    re.DOTALL | re.VERBOSE,
)
_FOR_CXX = re.compile(r"^#ifdef __cplusplus\n.*?^#(?:else|endif)\n", re.DOTALL | re.MULTILINE)
_PRIVATE_NAME = re.compile(r"\bWK_\w+_\b")
# They serve the headers themselves.
_PLUMBING = {"WK_API", "WK_MUST_USE", "WK_BEGIN_DECLARATIONS", "WK_END_DECLARATIONS", "WK_HANDLE_TYPES"}


@dataclass(frozen=True)
class Macro:
    name: str
    parameters: str  # with the parentheses
    body: str  # empty if it is made of private macros


@dataclass
class Entry:
    """A section, a declaration, or macros that stand together."""

    comment: str
    name: str = ""
    source: str = ""
    macros: list[Macro] = field(default_factory=list)

    @property
    def is_section(self) -> bool:
        return not self.name and not self.macros


@dataclass
class Outline:
    name: str  # "shape" for shape.h
    introduction: str
    entries: list[Entry]
    defaults: dict[str, Macro]  # by the struct that each starts


def read_outlines(folder: Path) -> list[Outline]:
    return [_outline(path) for path in sorted(folder.glob("*.h"))]


def handle_types(folder: Path) -> list[str]:
    return re.findall(r"^\s+X\((wk_\w+)\)", (folder / "base.h").read_text(encoding="utf-8"), re.MULTILINE)


def _outline(path: Path) -> Outline:
    first, *pieces = _PIECE.finditer(_FOR_CXX.sub("", path.read_text(encoding="utf-8")))
    outline = Outline(path.stem, _prose(first["comment"] or ""), [], {})
    comment = ""
    group: Entry | None = None
    for piece in pieces:
        text = piece[0]
        if piece["comment"] and text.startswith("/* ----"):
            outline.entries.append(Entry(_prose(text).removeprefix("----").removesuffix("----").strip()))
        elif piece["comment"] and not re.match(r"/\* (clang-format|NOLINT)", text):
            comment, group = _prose(text), None
        elif piece["gap"]:
            comment, group = "", None
        elif piece["code"]:
            if not text.startswith("struct "):  # another library's
                outline.entries.append(Entry(comment, _name(text), re.sub(r"\bWK_API ", "", text)))
            comment, group = "", None
        elif macro := _public_macro(text):
            if started := re.match(r"\{sizeof\((\w+)\)", macro.body):
                outline.defaults[started[1]] = macro
                continue
            if group is None:
                group = Entry(comment)
                outline.entries.append(group)
            group.macros.append(macro)
    return outline


def _prose(comment: str) -> str:
    return re.sub(r"\A/\*+|\*/\Z|^ \*(?!/) ?", "", comment, flags=re.MULTILINE).strip()


def _name(source: str) -> str:
    bare = re.sub(r"/\*.*?\*/", "", source, flags=re.DOTALL).strip()
    found = re.match(r"enum \{\s*(\w+)", bare) or re.search(r"(\w+);$", bare) or re.search(r"(\w+)\)?\(", bare)
    if not found:
        raise ValueError(f"cannot read the declaration {source!r}")
    return found[1]


def _public_macro(directive: str) -> Macro | None:
    found = re.fullmatch(r"#define (WK_\w+)(\([^)]*\))?(.*)", directive, re.DOTALL)
    if not found or found[1].endswith("_") or found[1] in _PLUMBING:
        return None
    body = " ".join(found[3].replace("\\\n", " ").split())
    return Macro(found[1], found[2] or "", "" if _PRIVATE_NAME.search(body) else body)
