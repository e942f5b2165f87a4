"""Runs every check on every sample of one entry, and counts the outcomes."""

from __future__ import annotations

import functools
import gc
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import wick

from . import checks, gradients
from .bridge import DTYPES, Sample
from .checks import Agreement, NoReference, Refused
from .compare import Disagreement, Tolerance
from .differences import Difference
from .entries import STRICTER_FORMS, Entry, is_in_scope

_CHECKS = {
    "values": checks.check_values,
    "strided": checks.check_strided,
    "in-place": checks.check_in_place,
    "meta": checks.check_meta,
    "gradient": gradients.check_gradient,
    "second-order": gradients.check_second_order,
    "error": checks.check_error,
}
CHECKS = tuple(_CHECKS)

# PyTorch's words for a hole in it, as against a request that is wrong.
_HOLE = re.compile(r"not implemented|not supported|does not support|unsupported|Promotion for", re.IGNORECASE)


@dataclass(frozen=True)
class Selection:
    dtypes: tuple[str, ...] = tuple(DTYPES)
    checks: tuple[str, ...] = CHECKS
    thorough: bool = False


@dataclass(frozen=True)
class Failure:
    entry: str
    row: str
    sample: str
    message: str


@dataclass
class Tally:
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # by row, and "passed", "failed" or "skipped"
    agreements: Counter[Agreement] = field(default_factory=Counter)
    skips: Counter[tuple[int, str]] = field(default_factory=Counter)  # by the difference's position, and operation
    failures: list[Failure] = field(default_factory=list)
    unanswered: Counter[tuple[str, str]] = field(default_factory=Counter)  # by entry and row
    out_of_scope: int = 0

    def fail(self, failure: Failure) -> None:
        self.counts[failure.row, "failed"] += 1
        self.failures.append(failure)

    def add(self, other: Tally) -> None:
        self.counts += other.counts
        self.agreements += other.agreements
        self.skips += other.skips
        self.failures += other.failures
        self.unanswered += other.unanswered
        self.out_of_scope += other.out_of_scope


@dataclass(frozen=True)
class _Case:
    check: str
    dtype: str
    number: int
    sample: Sample

    @property
    def row(self) -> str:
        return {"values": self.dtype, "gradient": f"gradient {self.dtype}"}.get(self.check, self.check)

    def __str__(self) -> str:
        return f"{self.dtype} #{self.number}: {self.sample}".strip()


def _cases(entry: Entry, selection: Selection) -> Iterator[_Case]:
    in_place = entry.info.inplace_variant is not None and hasattr(wick.Tensor, entry.operation + "_")
    for dtype in selection.dtypes:
        differentiable = entry.info.supports_autograd and entry.lists(dtype)
        applies = {
            "values": True,
            "strided": dtype == ("f32" if entry.lists("f32") else "i64"),
            "in-place": in_place and entry.operation not in checks.RANDOM,
            "meta": entry.lists(dtype),
            "gradient": differentiable and dtype in ("f32", "f64"),
            "second-order": differentiable and dtype == "f64",
        }
        samples = functools.cache(functools.partial(entry.samples, dtype, thorough=selection.thorough))
        for check in filter(applies.get, selection.checks):
            for number, sample in enumerate(samples(check in ("gradient", "second-order"))):
                yield _Case(check, dtype, number, sample)
    if "error" in selection.checks:
        for number, sample in enumerate(entry.error_samples()):
            yield _Case("error", "", number, sample)


def _run(entry: Entry, case: _Case, tolerance: Tolerance) -> Agreement:
    try:
        return _CHECKS[case.check](entry, case.sample, tolerance)
    except Refused as refused:
        # Some samples are wrong in some dtypes, or in place. wick must refuse those too.
        call = {"values": entry.call, "in-place": entry.call_in_place}.get(case.check)
        if call is None or not entry.lists(case.dtype) or _HOLE.search(str(refused.__cause__)):
            raise
        return checks.check_refusal(call, case.sample, type(refused.__cause__ or refused))
    except Disagreement:
        if entry.operation not in STRICTER_FORMS or case.check == "error":
            raise
        _CHECKS[case.check](replace(entry, stricter=True), case.sample, tolerance)
        return Agreement.STRICTER_FORM


def _attempt(entry: Entry, case: _Case, tolerance: Tolerance) -> Agreement | str:
    """How the case agreed, or what went wrong."""
    try:
        return _run(entry, case, tolerance)
    except NoReference:
        raise
    except Disagreement as disagreement:
        return str(disagreement)
    except Exception as error:
        return f"raised {type(error).__name__}: {error}"


def _excuses(difference: Difference, entry: Entry, case: _Case) -> bool:
    if not difference.covers(entry.operation, entry.name) or not difference.matches(
        case.check, case.dtype, case.sample
    ):
        return False
    wider = difference.tolerance
    return wider is None or isinstance(_attempt(entry, case, lambda _: wider), Agreement)


def _judge(entry: Entry, case: _Case, differences: list[Difference], tally: Tally) -> None:
    try:
        outcome = _attempt(entry, case, entry.tolerance)
    except NoReference:
        tally.unanswered[entry.name, case.row] += 1
        return
    if isinstance(outcome, Agreement):
        tally.counts[case.row, "passed"] += 1
        tally.agreements[outcome] += 1
        return
    for position, difference in enumerate(differences):
        if _excuses(difference, entry, case):
            tally.counts[case.row, "skipped"] += 1
            tally.skips[position, entry.name] += 1
            return
    tally.fail(Failure(entry.name, case.row, str(case), outcome))


def replay(
    entry: Entry, selection: Selection, differences: list[Difference], announce: Callable[[str], None] = lambda _: None
) -> Tally:
    """`announce` hears of each case before it runs, so that a crash can be traced to it."""
    tally = Tally()
    gc.collect()
    handles = wick.live_handles()
    for case in _cases(entry, selection):
        if not is_in_scope(case.sample):
            tally.out_of_scope += 1
            continue
        announce(f"{case.check} {case.dtype} #{case.number}")
        _judge(entry, case, differences, tally)
    gc.collect()
    if wick.live_handles() != handles:
        tally.fail(Failure(entry.name, "run", "all samples", f"leaked {wick.live_handles() - handles} handles"))
    return tally
