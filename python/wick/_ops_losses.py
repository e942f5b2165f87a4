"""PyTorch's forms of the functions of losses.h."""

from __future__ import annotations

from ._generated import ops
from ._tensor import Tensor

PLACES = {"l1_loss_weighted": "", "mse_loss_weighted": ""}


def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean", weight: Tensor | None = None) -> Tensor:
    """(input - target)^2, times `weight` if given, in which case the mean divides by the weights' sum."""
    return ops.mse_loss_weighted(input, target, reduction, weight)


def l1_loss(input: Tensor, target: Tensor, *, reduction: str = "mean", weight: Tensor | None = None) -> Tensor:
    """|input - target|, times `weight` if given, in which case the mean divides by the weights' sum."""
    return ops.l1_loss_weighted(input, target, reduction, weight)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross-entropy of logits against class numbers, or against probabilities in the input's shape."""
    return ops.cross_entropy(
        input, target, weight=weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing
    )


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: object = None,
) -> Tensor:
    """cross_entropy of linear, a chunk of rows at a time. `options`, which tunes PyTorch's chunks, has no effect."""
    return ops.linear_cross_entropy(
        input,
        linear_weight,
        target,
        linear_bias,
        weight=weight,
        ignore_index=ignore_index,
        reduction=reduction,
        label_smoothing=label_smoothing,
    )
