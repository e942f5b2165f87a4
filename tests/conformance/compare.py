"""When wick's result counts as PyTorch's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.testing._comparison import default_tolerances

from .bridge import describe, leaves

Tolerance = Callable[[torch.dtype], tuple[float, float]]
"""Gives (rtol, atol) for a dtype. Where torch.testing.assert_close's default is wider, that holds."""


class Disagreement(Exception):
    """wick's answer is not PyTorch's. The message says how."""


def default_tolerance(_dtype: torch.dtype) -> tuple[float, float]:
    return 0.0, 0.0


def bounds(dtype: torch.dtype, tolerance: Tolerance) -> tuple[float, float]:
    rtol, atol = map(max, default_tolerances(dtype), tolerance(dtype))
    return rtol, atol


def _kind(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"{describe(value)} on {value.device}"
    if isinstance(value, (tuple, list)):
        return f"({', '.join(map(_kind, value))})"
    return type(value).__name__


def require_same_kind(actual: Any, expected: Any, what: str) -> None:
    """The same structure, shapes, dtypes and devices."""
    if _kind(actual) != _kind(expected):
        raise Disagreement(f"{what} is {_kind(actual)}, but PyTorch's is {_kind(expected)}")


def require_close(actual: Any, expected: Any, what: str, tolerance: Tolerance) -> None:
    require_same_kind(actual, expected, what)
    pairs = list(zip(leaves(actual), leaves(expected), strict=True))
    for position, (ours, theirs) in enumerate(pairs):
        name = f"{what} {position}" if len(pairs) > 1 else what
        if isinstance(theirs, torch.Tensor):
            _require_close_tensors(ours, theirs.detach(), name, tolerance)
        elif ours != theirs and not (ours != ours and theirs != theirs):
            raise Disagreement(f"{name} is {ours!r}, but PyTorch's is {theirs!r}")


def _require_close_tensors(actual: torch.Tensor, expected: torch.Tensor, what: str, tolerance: Tolerance) -> None:
    """torch.testing.assert_close's test, with NaN equal to NaN, for more dtypes and at a fraction of its cost."""
    if expected.is_floating_point():
        rtol, atol = bounds(expected.dtype, tolerance)
        close = torch.isclose(actual.double(), expected.double(), rtol=rtol, atol=atol, equal_nan=True)
    else:
        close = actual.long() == expected.long()
    if close.all():
        return
    wrong = (~close).nonzero()
    shown = [f"at {at}: {actual[tuple(at)].item()!r}, not {expected[tuple(at)].item()!r}" for at in wrong[:3].tolist()]
    raise Disagreement(f"{what} differs in {len(wrong)} of {close.numel()} elements; {'; '.join(shown)}")


def require_same_distribution(actual: torch.Tensor, expected: torch.Tensor, independent: bool) -> None:
    """Each holds many draws, along axis 0. `independent` says whether the elements of one draw are.

    The bounds lie so far out that two samples of one distribution pass all but about once in a million times.
    """
    rtol, atol = bounds(expected.dtype, default_tolerance)
    ours, theirs, draws = actual.double(), expected.double(), len(expected)
    if not theirs.numel():
        return
    if not torch.equal(ours.isfinite(), theirs.isfinite()):
        raise Disagreement("the draws are not finite in the same places")
    ours, theirs = ours.nan_to_num(0, 0, 0), theirs.nan_to_num(0, 0, 0)
    error = (torch.cat([ours, theirs]).var(0) * 2 / draws).sqrt()
    gap = (ours.mean(0) - theirs.mean(0)).abs()
    if (gap > 7 * error + atol + rtol * theirs.abs().mean(0)).any():
        raise Disagreement(f"over {draws} draws, an element's mean differs from PyTorch's by up to {gap.max():.3g}")
    _require_same_summaries(ours.reshape(draws, -1), theirs.reshape(draws, -1), rtol, atol)
    # Kolmogorov and Smirnov's test, blind to shifts within the dtype's tolerance.
    ours, theirs = ours.flatten().sort().values, theirs.flatten().sort().values
    distance = max(_lead(ours, theirs, rtol, atol), _lead(theirs, ours, rtol, atol))
    if distance > 3 * (2 / (len(ours) if independent else draws)) ** 0.5:
        raise Disagreement(f"over {draws} draws, the distribution functions differ by {distance:.3f}")


def _require_same_summaries(ours: torch.Tensor, theirs: torch.Tensor, rtol: float, atol: float) -> None:
    """Faults too small to show in one element add up over a whole draw, which is a row."""
    both = torch.cat([ours, theirs])
    center = both.mean(0)
    unit = both.std(0) + rtol * center.abs() + max(atol, 1e-30)
    summaries = {"size": (both * center.sign()).mean(1), "scatter": ((both - center) / unit).abs().mean(1)}
    for name, values in summaries.items():
        first, second = values.chunk(2)
        error = ((first.var() + second.var()) / len(first)).sqrt()
        if (first.mean() - second.mean()).abs() > 7 * error + max(atol, 1e-12) + rtol * second.abs().mean():
            raise Disagreement(f"the {name} of the draws is {first.mean():.3g}, but PyTorch's is {second.mean():.3g}")


def _lead(first: torch.Tensor, second: torch.Tensor, rtol: float, atol: float) -> float:
    """How far the first sorted sample's distribution function rises above the second's."""
    below = torch.searchsorted(second, first + atol + rtol * first.abs(), right=True)
    return float((torch.arange(1, len(first) + 1) - below).max()) / len(first)
