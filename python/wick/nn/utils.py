"""Gradient clipping."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _arguments
from .._generated import c
from .._handle import Handle, adopt, check
from .._tensor import Tensor

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def _list(parameters: Tensor | Iterable[Tensor]) -> Handle:
    return _arguments.tensors([parameters] if isinstance(parameters, Tensor) else list(parameters), "parameters")


def clip_grad_norm_(parameters: Tensor | Iterable[Tensor], max_norm: float, norm_type: float = 2.0) -> Tensor:
    """Scales the gradients in place to a joint norm of at most `max_norm`, and returns the norm that they had."""
    limit, order = _arguments.real(max_norm, "max_norm"), _arguments.real(norm_type, "norm_type")
    return adopt(Tensor, c.wk_clip_grad_norm_(_list(parameters), limit, order))


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Clamps each element of the gradients to within `clip_value` of 0, in place."""
    check(c.wk_clip_grad_value_(_list(parameters), _arguments.real(clip_value, "clip_value")))
