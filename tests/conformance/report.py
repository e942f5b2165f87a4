"""The verdict on a run, and its report."""

from __future__ import annotations

from collections import Counter

from .bridge import DTYPES
from .checks import Agreement
from .differences import Difference
from .entries import Entry
from .replay import Failure, Tally

REQUIRED_AGREEMENT = 0.995
_HELD_TO_IT = (*DTYPES, "gradient f32", "gradient f64")
_ROWS = (*_HELD_TO_IT, "second-order", "strided", "in-place", "meta", "error", "run")
_OUTCOMES = ("passed", "failed", "skipped")


def _agreement(tally: Tally, row: str) -> float | None:
    """A skip counts against it, like a failure."""
    total = sum(tally.counts[row, outcome] for outcome in _OUTCOMES)
    return tally.counts[row, "passed"] / total if total else None


def fail_stale_differences(tally: Tally, differences: list[Difference], entries: list[Entry], whole: bool) -> None:
    """For a run of all dtypes and checks. Unless it is the `whole` run, a name may be of an entry that was left out."""
    for position, difference in enumerate(differences):
        for name in difference.operations.split():
            named = [entry for entry in entries if name in (entry.operation, entry.name)]
            if (named or whole) and not any(tally.skips[position, entry.name] for entry in named):
                tally.fail(Failure(name, "run", "a listed difference", f"matches nothing: {difference.reason}"))


def fail_low_agreement(tally: Tally) -> None:
    for row in _HELD_TO_IT:
        agreement = _agreement(tally, row)
        if agreement is not None and agreement < REQUIRED_AGREEMENT:
            tally.fail(Failure(row, "run", "all samples", f"{agreement:.2%} agree, under {REQUIRED_AGREEMENT:.1%}"))


def _failure_lines(failures: list[Failure], detailed: bool) -> list[str]:
    lines = []
    for entry in sorted({failure.entry for failure in failures}):
        own = [failure for failure in failures if failure.entry == entry]
        rows = Counter(failure.row for failure in own)
        lines.append(f"FAILED {entry}: {', '.join(f'{row} {count}' for row, count in rows.items())}")
        for failure in own if detailed else own[:1]:
            lines += [f"    [{failure.row}] {failure.sample}", f"        {failure.message}"]
    return lines


def _skip_lines(tally: Tally, differences: list[Difference]) -> list[str]:
    lines = []
    for position, difference in enumerate(differences):
        if count := sum(count for (which, _), count in tally.skips.items() if which == position):
            wider = " (within rtol {}, atol {})".format(*difference.tolerance) if difference.tolerance else ""
            lines.append(f"skipped {count} of {difference.operations}{wider}: {difference.reason}")
    return lines


def report(tally: Tally, differences: list[Difference], detailed: bool) -> str:
    lines = [*_failure_lines(tally.failures, detailed), *_skip_lines(tally, differences), ""]
    lines.append(f"{'':14}{'passed':>8}{'failed':>8}{'skipped':>8}{'agree':>9}{'no reference':>14}")
    for row in _ROWS:
        if (agreement := _agreement(tally, row)) is not None:
            counts = "".join(f"{tally.counts[row, outcome]:8}" for outcome in _OUTCOMES)
            unanswered = sum(count for (_, where), count in tally.unanswered.items() if where == row)
            lines.append(f"{row:14}{counts}{agreement:9.2%}{unanswered:14}")
    lines.append("")
    for way in (Agreement.OWN_TOLERANCE, Agreement.WIDER_DTYPE, Agreement.STRICTER_FORM):
        lines.append(f"{tally.agreements[way]} of the passes agree only {way.value}.")
    lines.append(f"{tally.out_of_scope} cases use out=, a sparse layout or complex numbers, and are not counted.")
    totals = [sum(tally.counts[row, outcome] for row in _ROWS) for outcome in _OUTCOMES]
    return "\n".join([*lines, ", ".join(f"{n} {outcome}" for n, outcome in zip(totals, _OUTCOMES, strict=True))])
