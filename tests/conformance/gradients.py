"""The checks of one sample's gradients, of the first and second order."""

from __future__ import annotations

import functools
from typing import Any

import torch
import wick

from .bridge import Sample, for_torch, for_wick, from_wick, is_tensor, leaves, transform
from .checks import Agreement, NoReference, agree, drops_out, reference
from .compare import Disagreement, Tolerance
from .entries import Entry


def _direction(library: Any, like: Any, seed: int) -> Any:
    """Values in (-1, 1) that are the same in both libraries, and in f32 and f64."""
    values = torch.rand(tuple(like.shape), generator=torch.Generator().manual_seed(seed)) * 2 - 1
    return (values if library is torch else for_wick(values)).to(like.dtype)


def _pull_back(library: Any, outputs: list[Any], directions: list[Any], inputs: list[Any], again: bool) -> list[Any]:
    """An output that is in no graph, and a gradient that is absent, count as zeros."""
    live = [position for position, output in enumerate(outputs) if output.requires_grad]
    outputs, directions = [outputs[i] for i in live], [directions[i] for i in live]
    grads = [None] * len(inputs)
    if live:
        grads = library.autograd.grad(outputs, inputs, directions, create_graph=again, allow_unused=True)
    return [library.zeros_like(x) if grad is None else grad for x, grad in zip(inputs, grads, strict=True)]


def _differentiate(entry: Entry, second_order: bool, library: Any, sample: Sample) -> list[Any]:
    """The gradients of the inputs. Of second order, they go on to those of the outputs' gradients."""
    inputs = [tensor for tensor in sample.tensors() if tensor.requires_grad]
    outputs = [part for part in leaves(entry.call(library, sample)) if is_tensor(part) and part.is_floating_point()]
    if not inputs or (library is torch and not any(output.requires_grad for output in outputs)):
        raise NoReference
    if not any(output.requires_grad for output in outputs):
        raise Disagreement("the result requires no gradient, but PyTorch's does")
    directions = [_direction(library, output, seed).requires_grad_(second_order) for seed, output in enumerate(outputs)]
    grads = _pull_back(library, outputs, directions, inputs, again=second_order)
    if not second_order:
        return grads
    onward = [_direction(library, grad, 1000 + seed) for seed, grad in enumerate(grads)]
    return _pull_back(library, grads, onward, inputs + directions, again=False)


def _check(entry: Entry, second_order: bool, sample: Sample, tolerance: Tolerance) -> Agreement:
    differentiate = functools.partial(_differentiate, entry, second_order)
    expected = reference(differentiate, sample.map(for_torch))
    actual = transform(differentiate(wick, sample.map(for_wick)), from_wick)
    return agree(actual, expected, "gradient", lambda wide: reference(differentiate, wide), sample, tolerance)


def check_gradient(entry: Entry, sample: Sample, tolerance: Tolerance) -> Agreement:
    return _check_by_differences(entry, sample) if drops_out(entry, sample) else _check(entry, False, sample, tolerance)


def check_second_order(entry: Entry, sample: Sample, tolerance: Tolerance) -> Agreement:
    if drops_out(entry, sample):
        raise NoReference
    return _check(entry, True, sample, tolerance)


def _check_by_differences(entry: Entry, sample: Sample) -> Agreement:
    """wick drops other elements than PyTorch, so its gradient is held against the slope of its own result."""
    inputs = [tensor for tensor in sample.tensors() if tensor.requires_grad]
    ways = {id(x): _direction(torch, x, 2000 + seed) for seed, x in enumerate(inputs)}
    step, tolerance = (1e-5, 1e-7) if inputs[0].dtype == torch.float64 else (1e-3, 2e-2)

    def height(distance: float) -> float:
        wick.manual_seed(0)
        moved = sample.map(lambda x: (x + distance * ways[id(x)]).detach() if id(x) in ways else x)
        result = from_wick(entry.call(wick, moved.map(for_wick)))
        return float((result.double() * _direction(torch, result, 0)).sum())

    wick.manual_seed(0)
    grads = transform(_differentiate(entry, False, wick, sample.map(for_wick)), from_wick)
    terms = torch.cat([(grad.double() * ways[id(x)]).flatten() for x, grad in zip(inputs, grads, strict=True)])
    slope = (height(step) - height(-step)) / (2 * step)
    if not abs(float(terms.sum()) - slope) <= tolerance * (1 + float(terms.norm())):
        raise Disagreement(f"the gradient gives a slope of {terms.sum():.8g}, but finite differences give {slope:.8g}")
    return Agreement.DIRECT
