"""Takes a case's readings in turns, and makes rows of them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any

from .case import WICK, Case

OUTCLASSED = 1.5  # a peer this much slower than another in the first round takes no further turns


@dataclass(frozen=True)
class Row:
    """wick against one peer. Ratios are the peer's reading over wick's, within a round, so more is better."""

    suite: str
    case: str
    peer: str
    ours: list[float]
    theirs: list[float]
    target: float | None
    share: float | None  # of the machine's limit
    tokens: int
    memory: bool
    headline: bool

    @property
    def ratios(self) -> list[float]:
        return [theirs / ours for ours, theirs in zip(self.ours, self.theirs, strict=True)]

    @property
    def ratio(self) -> float:
        return median(self.ratios)

    @property
    def missed(self) -> bool:
        return self.target is not None and round(self.ratio, 2) < self.target


def _best(readings: Mapping[str, list[float]], prefix: str) -> str:
    peers = (name for name in readings if name != WICK and name.startswith(prefix))
    return min(peers, key=lambda name: median(readings[name]))


def _contenders(case: Case, readings: Mapping[str, list[float]]) -> dict[str, list[float]]:
    def in_reach(name: str, prefix: str) -> bool:
        return name.startswith(prefix) and readings[name][0] < OUTCLASSED * readings[_best(readings, prefix)][0]

    return {
        name: taken
        for name, taken in readings.items()
        if name == WICK or any(in_reach(name, prefix) for prefix in case.targets)
    }


def run_case(suite: str, case: Case, rounds: int, machine: Mapping[str, Any]) -> list[Row]:
    measures = case.prepare()
    readings = _contenders(case, {name: [measure()] for name, measure in measures.items()})
    for _ in range(min(rounds, case.most_rounds) - 1):
        for name, taken in readings.items():
            taken.append(measures[name]())

    least_seconds = max(case.flops / machine["flops"], case.traffic / machine["bandwidth"])
    share = least_seconds / median(readings[WICK]) or None
    rows: list[Row] = []
    for prefix, target in case.targets.items():
        peer = _best(readings, prefix)
        shown = (case.tokens, case.memory, case.headline and all(row.peer != peer for row in rows))
        rows.append(Row(suite, case.name, peer, readings[WICK], readings[peer], target, share, *shown))
    return rows
