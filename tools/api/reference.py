"""Writes the API reference, a page for each header, and finds the declarations that lack a comment."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from .outline import Entry, Macro, Outline, handle_types, read_outlines

FOLDER = "docs/api"
_HEADERS = "include/wick"
_INDEX = """\
# API reference

A page for each header, which `./dev api` writes from its comments. `#include <wick/wick.h>` includes them all. Read
[Handles and errors](../handles.md) first: its rules hold for every function.

A line of defaults gives PyTorch's, which [Python](../python.md) applies; in C every argument is written out. The
compiler warns if the result of a function marked `WK_MUST_USE` is dropped.

| Header | Topic |
|---|---|
"""
_SPAN = re.compile(r"(`[^`]*`|\b(?:wk|WK)_(?:\w|\.\.\.(?=_))*(?:\([^()`\n]*\))?|\bdocs/[\w-]+\.md|\b\w+\.h\b)")


def faults(root: Path) -> Iterator[str]:
    for outline in read_outlines(root / _HEADERS):
        yield from (f"{outline.name}.h: {name} has no comment" for name in _uncommented(outline))
    pages = _pages(root)
    written = {path.name: path.read_text(encoding="utf-8") for path in (root / FOLDER).glob("*")}
    for name in sorted(pages.keys() | written.keys()):
        if pages.get(name) != written.get(name):
            yield f"{FOLDER}/{name} is not what the headers give; run ./dev api"


def write(root: Path) -> None:
    folder, pages = root / FOLDER, _pages(root)
    folder.mkdir(parents=True, exist_ok=True)
    for path in folder.glob("*.md"):
        path.unlink()
    for name, text in pages.items():
        (folder / name).write_text(text, encoding="utf-8")


def _uncommented(outline: Outline) -> Iterator[str]:
    """Macros that stand together may instead be explained elsewhere in their header."""
    if not outline.introduction:
        yield "the header"
    prose = " ".join([outline.introduction, *(entry.comment for entry in outline.entries)])
    for entry in outline.entries:
        if not entry.comment and not any(re.search(rf"\b{macro.name}\b", prose) for macro in entry.macros):
            yield entry.name or entry.macros[0].name


def _pages(root: Path) -> dict[str, str]:
    outlines = [outline for outline in read_outlines(root / _HEADERS) if outline.name != "wick"]
    headers = {outline.name for outline in outlines}
    pages = {f"{outline.name}.md": _page(outline, headers) for outline in outlines}
    handles = ", ".join(f"`{name}`" for name in handle_types(root / _HEADERS))
    pages["base.md"] += f"\n## The kinds of handle\n\n{textwrap.fill(handles, 120)}.\n"
    topics = (re.split(r"[.:](?:\s|$)", " ".join(outline.introduction.split()))[0] for outline in outlines)
    rows = (
        f"| [{each.name}.h]({each.name}.md) | {_inline(topic, set())} |\n"
        for each, topic in zip(outlines, topics, strict=True)
    )
    return {"README.md": _INDEX + "".join(rows), **pages}


def _page(outline: Outline, headers: set[str]) -> str:
    source = f"[{outline.name}.h](../../{_HEADERS}/{outline.name}.h)"
    parts = [f"# wick/{outline.name}.h", f"Written from {source} for the [API reference](README.md)."]
    parts += _paragraphs(outline.introduction, headers)
    level = "##"
    for entry in outline.entries:
        if entry.is_section:
            title, _, rest = re.sub(r"\.(\s|$)", "\0", entry.comment, count=1).partition("\0")
            parts += [f"## {_inline(title, set())}", *_paragraphs(rest, headers)]
            level = "###"
        else:
            # A macro's anchor must not be taken for that of the function of its name.
            title = entry.name or "Macros: " + ", ".join(macro.name for macro in entry.macros)
            parts += [f"{level} {_escaped(title)}", _declaration(entry, outline), *_paragraphs(entry.comment, headers)]
    return "\n\n".join(parts) + "\n"


def _declaration(entry: Entry, outline: Outline) -> str:
    macros = [outline.defaults[entry.name]] if entry.name in outline.defaults else entry.macros
    source = entry.source
    if not source.startswith(("typedef", "enum")):
        source = re.sub(r"\n {7}", "\n", source)  # the width of the WK_API that is left out
    return "\n".join(["```c header", *filter(None, [source, *map(_definition, macros)]), "```"])


def _definition(macro: Macro) -> str:
    return f"#define {macro.name}{macro.parameters} {macro.body}".rstrip()


def _paragraphs(comment: str, headers: set[str]) -> Iterator[str]:
    comment, _, defaults = comment.partition("Defaults:")
    for paragraph in filter(str.strip, comment.split("\n\n")):
        paragraph = paragraph.strip("\n")
        if not paragraph.startswith("    "):
            yield _inline(paragraph.strip(), headers)
        elif re.search(r"\b(wk|WK)_\w+\(", paragraph):
            # An example may be a call with a remark beside it.
            code = re.sub(r"(?m)\)( {4,})(\S.*)$", r");\1/* \2 */", textwrap.dedent(paragraph))
            yield f"```c\n{code}\n```"
        else:
            yield f"```text header\n{textwrap.dedent(paragraph)}\n```"
    if defaults:
        yield f"Defaults: `{' '.join(defaults.split())}`"


def _inline(text: str, headers: set[str]) -> str:
    parts = _SPAN.split(text)
    return "".join(_span(part, headers) if odd % 2 else _escaped(part) for odd, part in enumerate(parts))


def _span(text: str, headers: set[str]) -> str:
    if text.startswith("`"):
        return text
    if text.startswith("docs/"):
        return f"[{text}](../{text.removeprefix('docs/')})"
    return f"[{text}]({text[:-2]}.md)" if text.removesuffix(".h") in headers else f"`{text}`"


def _escaped(text: str) -> str:
    """An underscore inside a word, and a star between spaces, mean nothing in Markdown."""
    return re.sub(
        r"[\\<\[~$]|(?<! )\*|\*(?![ \n])|\b_+|_+\b|(?<=\n)[+>#]", lambda found: "\\" + "\\".join(found[0]), text
    )
