"""Reads the manual's Markdown: its blocks, anchors and prose."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_PIECE = re.compile(
    r"""^(?P<indent>[ ]*)```(?P<language>[^\n]*)\n(?P<fenced>.*?)^[ ]*```$
      | (?<=\n\n)(?P<indented>(?:[ ]{4}[^\n]*\n)+)
      | ^\#+[ ](?P<heading>[^\n]*)""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)


@dataclass
class Sample:
    name: str  # "docs/models.md#conversations", with "~2" for its section's second
    language: str
    code: str
    output: str | None = None  # a block of text right below it


@dataclass
class Page:
    path: Path
    prose: str
    anchors: list[str] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)


def read_manual(root: Path = ROOT) -> list[Page]:
    return [read_page(path, root) for path in (root / "README.md", *sorted((root / "docs").rglob("*.md")))]


def read_page(path: Path, root: Path) -> Page:
    text = path.read_text(encoding="utf-8")
    page = Page(path, _PIECE.sub(lambda piece: piece["heading"] or "", text).replace("\\_", "_"))
    headings: Counter[str] = Counter()
    in_section = code_end = 0
    for piece in _PIECE.finditer(text):
        if piece["heading"]:
            anchor = re.sub(r"[^\w -]", "", piece["heading"].lower()).replace(" ", "-")
            page.anchors.append(f"{anchor}-{headings[anchor]}" if headings[anchor] else anchor)
            headings[anchor] += 1
            in_section = 0
            continue
        language, code = piece["language"] or "text", textwrap.dedent(piece["fenced"] or piece["indented"] or "")
        if language == "text" and code_end and not text[code_end : piece.start()].strip():
            page.samples[-1].output, code_end = code, 0
        elif not (language.endswith(" header") and path.parent == root / "docs" / "api"):  # tools/api checks those
            in_section += 1
            name = f"{path.relative_to(root)}#{page.anchors[-1]}" + (f"~{in_section}" if in_section > 1 else "")
            page.samples.append(Sample(name, language, code))
            code_end = piece.end() if language != "text" else 0
    return page
