"""The checks of one sample. Each returns how wick agreed, raises Disagreement, or raises NoReference."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any

import torch
import wick
from torch.testing._internal.common_utils import noncontiguous_like
from wick._library import MissingFunction

from .bridge import Sample, for_torch, for_wick, from_wick, is_tensor, leaves, on_meta, shares_memory, transform
from .compare import (
    Disagreement,
    Tolerance,
    default_tolerance,
    require_close,
    require_same_distribution,
    require_same_kind,
)
from .entries import Entry

Call = Callable[[Any, Sample], Any]

_UNSET = {"empty", "empty_like"}
RANDOM = {"rand_like", "randn", "randn_like", "randint", "uniform", "normal", "bernoulli", "multinomial"}


class Agreement(enum.Enum):
    DIRECT = "within the default tolerance"
    OWN_TOLERANCE = "within the entry's own tolerance"
    WIDER_DTYPE = "with PyTorch's result in a wider dtype, rounded once"
    STRICTER_FORM = "with a stricter form of PyTorch's: its stable sort, or its loss without chunks"


class NoReference(Exception):
    """PyTorch has no answer to compare with."""


class Refused(NoReference):
    """PyTorch raised the exception that is this one's cause."""


def reference(call: Call, sample: Sample) -> Any:
    try:
        return call(torch, sample)
    except Exception as error:
        raise Refused from error


def drops_out(entry: Entry, sample: Sample) -> bool:
    return entry.operation == "F.dropout" or bool(sample.kwargs.get("dropout_p"))


def _is_random(entry: Entry, sample: Sample) -> bool:
    return entry.operation in RANDOM or drops_out(entry, sample)


def agree(
    actual: Any, expected: Any, what: str, compute: Callable[[Sample], Any], sample: Sample, own: Tolerance
) -> Agreement:
    """Judges values. `compute` gives PyTorch's for a sample, and is asked again in wider dtypes if need be."""
    require_same_kind(actual, expected, what)
    try:
        require_close(actual, expected, what, default_tolerance)
        return Agreement.DIRECT
    except Disagreement as disagreement:
        first = str(disagreement)
    for wide in (None, torch.float32, torch.float64):
        try:
            candidate = expected if wide is None else _round_like(compute(_widened(sample, wide)), expected)
            require_close(actual, candidate, what, own)
            return Agreement.OWN_TOLERANCE if wide is None else Agreement.WIDER_DTYPE
        except (Disagreement, NoReference):
            continue
    raise Disagreement(first)


def _widened(sample: Sample, wide: torch.dtype) -> Sample:
    def widen(value: Any) -> Any:
        dtype = value.dtype if isinstance(value, torch.Tensor) else value
        if not isinstance(dtype, torch.dtype) or not dtype.is_floating_point or dtype.itemsize >= wide.itemsize:
            return for_torch(value)
        return wide if dtype is value else value.detach().to(wide).requires_grad_(value.requires_grad)

    return sample.map(widen)


def _round_like(wide: Any, narrow: Any) -> Any:
    models = leaves(narrow)
    return transform(wide, lambda value: value.to(model.dtype) if is_tensor(model := next(models)) else value)


def _views(result: Any, sample: Sample) -> list[bool]:
    operands = sample.tensors()
    return [any(shares_memory(part, operand) for operand in operands) for part in leaves(result) if is_tensor(part)]


def _check_call(entry: Entry, call: Call, sample: Sample, tolerance: Tolerance) -> Agreement:
    theirs, ours = sample.map(for_torch), sample.map(for_wick)
    expected = reference(call, theirs)
    result = call(wick, ours)
    actual = transform(result, from_wick)
    require_same_kind(actual, expected, "the result")
    if _views(result, ours) != _views(expected, theirs):
        words = [
            ["a view" if view else "a copy" for view in _views(*side)] for side in ((result, ours), (expected, theirs))
        ]
        raise Disagreement(f"the result is {', '.join(words[0])}, but PyTorch's is {', '.join(words[1])}")
    if entry.operation in _UNSET:
        return Agreement.DIRECT
    if _is_random(entry, sample):
        _check_distribution(entry, ours, theirs, expected.numel())
        return Agreement.DIRECT
    found = agree(actual, expected, "the result", lambda wide: reference(call, wide), sample, tolerance)

    def operands_after(wide: Sample) -> list[Any]:
        reference(call, wide)
        return wide.tensors()

    # Most calls must leave their operands alone; some, such as batch_norm, must change them.
    agree(
        transform(ours.tensors(), from_wick), theirs.tensors(), "afterwards, operand", operands_after, sample, tolerance
    )
    return found


def _check_distribution(entry: Entry, ours: Sample, theirs: Sample, size: int) -> None:
    draws = max(30, min(200, 20_000 // max(size, 1)))
    wick.manual_seed(0)
    torch.manual_seed(0)
    actual = from_wick(wick.stack([entry.call(wick, ours) for _ in range(draws)]))
    expected = torch.stack([entry.call(torch, theirs) for _ in range(draws)])
    require_same_distribution(actual, expected, independent="dropout_p" not in theirs.kwargs)


def check_values(entry: Entry, sample: Sample, tolerance: Tolerance) -> Agreement:
    """The result's values, shape and dtype, whether it is a view, and what became of the operands."""
    return _check_call(entry, entry.call, sample, tolerance)


def check_in_place(entry: Entry, sample: Sample, tolerance: Tolerance) -> Agreement:
    return _check_call(entry, entry.call_in_place, sample, tolerance)


def check_strided(entry: Entry, sample: Sample, tolerance: Tolerance) -> Agreement:
    """The same, with gaps between the elements of every operand."""
    spread = sample.map(lambda value: noncontiguous_like(value) if isinstance(value, torch.Tensor) else value)
    return _check_call(entry, entry.call, spread, tolerance)


def check_meta(entry: Entry, sample: Sample, _tolerance: Tolerance) -> Agreement:
    """Shapes and dtypes on "meta". wick may refuse only where PyTorch does, since the answer depends on the data."""
    expected = reference(entry.call, sample.map(for_torch))
    if not any(on_meta(value) is not value for value in sample.values()):
        raise NoReference
    try:
        result = entry.call(wick, sample.map(for_wick).map(on_meta))
    except wick.Error:
        reference(entry.call, sample.map(on_meta))
        raise
    require_same_kind(transform(result, from_wick), transform(expected, on_meta), "the result")
    return Agreement.DIRECT


def check_error(entry: Entry, sample: Sample, _tolerance: Tolerance) -> Agreement:
    """One of OpInfo's error inputs. PyTorch in fact answers a few of them, and then wick must give that answer."""
    try:
        reference(entry.call, sample.map(for_torch))
    except Refused as refused:
        return check_refusal(entry.call, sample, type(refused.__cause__ or refused))
    return check_values(entry, sample, entry.tolerance)


def check_refusal(call: Call, sample: Sample, kind: type[BaseException]) -> Agreement:
    """An error of wick's own, or Python's of the kind that PyTorch raises. Any other is an accident."""
    try:
        result = call(wick, sample.map(for_wick))
    except wick.Error:
        return Agreement.DIRECT
    except Exception as error:
        if type(error) is kind and not isinstance(error, MissingFunction) and "unexpected keyword" not in str(error):
            return Agreement.DIRECT
        raise
    shown = Sample(transform(result, from_wick), (), {})
    raise Disagreement(f"PyTorch raises {kind.__name__}, but wick gives {shown}")
