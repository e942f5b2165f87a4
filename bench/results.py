"""A run's readings: saving them, and adding a later run's to them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from .rounds import Row


@dataclass(frozen=True)
class Results:
    machine: dict[str, Any]
    peers: dict[str, str]
    rows: list[Row]

    @property
    def hardware(self) -> tuple[str, int]:
        return self.machine["processor"], self.machine["threads"]

    def updated(self, later: Results, order: Sequence[tuple[str, str]]) -> Results:
        """A later case replaces its namesake. `order` has the suite and name of each case that is still there."""
        retimed = {(row.suite, row.case) for row in later.rows}
        rows = [row for row in self.rows if (row.suite, row.case) not in retimed] + later.rows
        ordered = [row for key in order for row in rows if (row.suite, row.case) == key]
        return replace(self, peers=self.peers | later.peers, rows=ordered)


def save(runs: Sequence[Results], path: Path) -> None:
    """A line for each row, with readings of five digits."""

    def line(value: object) -> str:
        return json.dumps(
            json.loads(json.dumps(value), parse_float=lambda x: float(f"{float(x):.5g}")), ensure_ascii=False
        )

    def text(run: Results) -> str:
        rows = ",\n".join(f"  {line(asdict(row))}" for row in run.rows)
        return f'{{"machine": {line(run.machine)},\n "peers": {line(run.peers)},\n "rows": [\n{rows}]}}'

    path.write_text("[" + ",\n".join(map(text, runs)) + "]\n", "utf-8")


def load(path: Path) -> list[Results]:
    try:
        runs = json.loads(path.read_text("utf-8"))
        return [Results(run["machine"], run["peers"], [Row(**row) for row in run["rows"]]) for run in runs]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SystemExit(f"bench: {path} holds no readings of this benchmark: {error!r}") from None


def merged(runs: Sequence[Results], later: Results, order: Sequence[tuple[str, str]]) -> list[Results]:
    """One run for each instruction set, the first one first. Runs on other hardware are refused."""
    for run in runs:
        if run.hardware != later.hardware:
            raise SystemExit(
                "bench: the page's readings are from {}, {} threads, and these from {}, {} threads; "
                "add --anew to drop the page's".format(*run.hardware, *later.hardware)
            )
    by_kernels = {run.machine["kernels"]: run for run in runs}
    kernels = later.machine["kernels"]
    by_kernels[kernels] = by_kernels.get(kernels, later).updated(later, order)
    return list(by_kernels.values())
