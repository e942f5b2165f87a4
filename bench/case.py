"""What a suite is made of."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("WICK_BUILD") or ROOT / "build/release")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wick/bench"

WICK = "wick"
BEST_PEER = ""

Measure = Callable[[], float]
"""Takes one reading, of which less is better: seconds, or bytes for a case of memory."""

peer_notes: dict[str, str] = {}
"""By peer, its version and instruction sets. Whatever prepares a peer leaves them here, for the report."""


class Unfit(Exception):
    """A case cannot be timed: the results differ, or a contestant is broken."""


@dataclass(frozen=True)
class Case:
    name: str
    prepare: Callable[[], Mapping[str, Measure]]
    """Checks that the contestants agree, raising Unfit if not, and gives the measure of WICK and of each peer."""
    targets: Mapping[str, float | None] = field(default_factory=lambda: {BEST_PEER: None})
    """A row for each entry: the least wanted ratio, if any, to the best of the peers whose names start with the key."""
    flops: float = 0
    """The f32 operations of one reading (count an f64 one twice), for the share of the machine's limit."""
    traffic: float = 0
    """The bytes that one reading must read and write, for the same."""
    tokens: int = 0
    """If set, readings are shown as tokens a second."""
    memory: bool = False
    """Readings are bytes."""
    most_rounds: int = 100
    """For a slow case."""
    headline: bool = False
    """Shown in the chart."""


def timer(work: Callable[[], object], burst: float = 0.04) -> Measure:
    """The median of the later calls in a burst: during the first, the other library's threads still spin."""

    def measure() -> float:
        times: list[float] = []
        begin = time.perf_counter()
        while (start := time.perf_counter()) < begin + (burst if len(times) > 1 else 5 * burst):
            work()
            times.append(time.perf_counter() - start)
        return statistics.median(times[len(times) // 2 :])

    return measure
