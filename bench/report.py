"""The results as text, and as the table and chart of docs/performance.md."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape
from itertools import groupby
from statistics import median
from typing import Any

from .case import ROOT
from .results import Results
from .rounds import Row

PAGE, CHART, READINGS = (ROOT / f"docs/performance.{kind}" for kind in ("md", "svg", "json"))
BEGIN, END = "<!-- From here to the next mark, ./dev bench --page writes the text. -->", "<!-- End of the results. -->"
HEADINGS = ("Work", "wick", "Peer", "", "Ratio", "Spread", "Target", "Of limit")
MOST_ROWS, LOWEST_ROWS = 50, 10


def _digits(value: float) -> str:
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def _reading(row: Row, readings: list[float]) -> str:
    value = median(readings)
    if row.memory:
        return f"{value / 1e6:.0f} MB"
    if row.tokens:
        return f"{_digits(row.tokens / value)} tok/s"
    scale, unit = next((each for each in ((1, "s"), (1e3, "ms"), (1e6, "µs")) if value * each[0] >= 1), (1e9, "ns"))
    return f"{_digits(value * scale)} {unit}"


def cells(row: Row) -> tuple[str, ...]:
    spread = f"{min(row.ratios):.2f} to {max(row.ratios):.2f}" if len(row.ratios) > 1 else "one round"
    target = "" if row.target is None else f"{row.target:g}{', missed' if row.missed else ''}"
    share = f"{row.share:.0%}" if row.share else ""
    ours, theirs = _reading(row, row.ours), _reading(row, row.theirs)
    return row.case, ours, row.peer, theirs, f"{row.ratio:.2f}", spread, target, share


def text_line(texts: Sequence[str]) -> str:
    return "{:<58} {:>11}  {:<21} {:>11} {:>7}  {:<15} {:<13} {:>8}".format(*texts)


def machine_line(machine: dict[str, Any]) -> str:
    return (
        f"{machine['processor']}, {machine['threads']} threads, {machine['kernels']} kernels. Its limits: "
        f"{machine['flops'] / 1e9:.0f} GFLOP/s of f32 FMA, and {machine['bandwidth'] / 1e9:.1f} GB/s read from memory."
    )


def tally(rows: Sequence[Row]) -> str:
    targets = [row for row in rows if row.target is not None]
    return f"{sum(not row.missed for row in targets)} of {len(targets)} targets met"


def _table(rows: list[Row]) -> list[str]:
    """Of a long suite, only the rows where wick does worst."""
    lines = []
    if len(rows) > MOST_ROWS:
        lines += [
            f"Over {len(rows)} cases the median ratio is {median(row.ratio for row in rows):.2f}. These are the "
            f"lowest; [{READINGS.name}]({READINGS.name}) has them all.",
            "",
        ]
        rows = sorted(rows, key=lambda row: row.ratio)[:LOWEST_ROWS]
    lines += [f"| {' | '.join(HEADINGS)} |", "|---|--:|---|--:|--:|---|---|--:|"]
    return lines + [f"| {' | '.join(cells(row))} |" for row in rows]


def _markdown(results: Results, is_first: bool) -> str:
    kernels = results.machine["kernels"]
    lines = [
        f"![wick's ratio to its peers]({CHART.name})" if is_first else f"## Results with everything held to {kernels}"
    ]
    lines += ["", f"{machine_line(results.machine)} {tally(results.rows)}.", ""]
    lines += [f"- {name}: {note}" for name, note in results.peers.items()]
    for suite, rows in groupby(results.rows, lambda row: row.suite):
        title = suite if is_first else f"{suite} ({kernels})"
        lines += ["", f"### {title}", "", *_table(list(rows))]
    return "\n".join(lines)


def _chart(rows: Sequence[Row]) -> str:
    """Bars from 1 on a logarithmic axis, with a whisker for the spread and a tick for the target."""
    left, width, top, pitch = 470, 400, 44, 22
    ends = [value for row in rows for value in (*row.ratios, row.target or 1)]
    low, high = math.floor(math.log2(min(0.9, *ends))), math.ceil(math.log2(max(2, *ends)))
    bottom = top + pitch * len(rows)

    def x(ratio: float) -> float:
        return round(left + width * (math.log2(ratio) - low) / (high - low), 1)

    def line(x1: float, y1: float, x2: float, y2: float, colour: str, thickness: int = 1) -> str:
        return f'<path d="M{x1} {y1}L{x2} {y2}" stroke="{colour}" stroke-width="{thickness}"/>'

    def text(at: float, y: float, anchor: str, words: str) -> str:
        return f'<text x="{at}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    parts = [text(10, 20, "start", "The peer's time or memory over wick's. Whiskers: the spread. Ticks: the targets.")]
    for ratio in (2.0**power for power in range(low, high + 1)):
        parts.append(line(x(ratio), top - 6, x(ratio), bottom, "#555" if ratio == 1 else "#ddd"))
        parts.append(text(x(ratio), bottom + 16, "middle", f"{ratio:g}×"))
    for index, row in enumerate(rows):
        y = top + pitch * index + pitch // 2
        parts.append(text(left - 10, y + 4, "end", f"{row.case}, against {row.peer}"))
        parts.append(line(x(1), y, x(row.ratio), y, "#e0a030" if row.missed else "#3b82c4", 14))
        parts.append(line(x(min(row.ratios)), y, x(max(row.ratios)), y, "#222"))
        if row.target:
            parts.append(line(x(row.target), y - 9, x(row.target), y + 9, "#222", 2))
        parts.append(text(left + width + 56, y + 4, "end", f"{row.ratio:.2f}×"))
    size = f'width="{left + width + 66}" height="{bottom + 28}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


def write_page(runs: Sequence[Results]) -> None:
    before, _, rest = PAGE.read_text("utf-8").partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise SystemExit(f"bench: {PAGE} has lost the marks between which the results go")
    text = "\n\n".join(_markdown(run, run is runs[0]) for run in runs)
    PAGE.write_text(f"{before}{BEGIN}\n\n{text}\n\n{END}{after}", "utf-8")
    CHART.write_text(_chart([row for row in runs[0].rows if row.headline] or runs[0].rows), "utf-8")
