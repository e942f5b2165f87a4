"""PyTorch's forms of the functions of activation.h, which take `inplace`."""

from __future__ import annotations

from collections.abc import Callable

from ._generated import ops
from ._tensor import Tensor

PLACES = {
    "relu": "wick Tensor F",
    "relu_": "wick Tensor F",
    "sigmoid": "wick Tensor F",
    "sigmoid_": "wick Tensor",
    "prelu": "wick Tensor F",
    "hardshrink": "wick Tensor F",
    "celu": "wick F",
    "selu": "wick F",
    "threshold": "wick F",
}


def _activate(function: Callable[..., Tensor], input: Tensor, inplace: bool, *parameters: float) -> Tensor:
    if not inplace:
        return function(input, *parameters)
    # The gradient needs the input as it was before the write.
    return ops.copy_(input, function(ops.clone(input) if input.requires_grad else input, *parameters))


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(input, 0)."""
    return ops.relu_(input) if inplace else ops.relu(input)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """The input held between 0 and 6."""
    return _activate(ops.relu6, input, inplace)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """The input where it is positive, and negative_slope * input elsewhere."""
    return _activate(ops.leaky_relu, input, inplace, negative_slope)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """The input where it exceeds `threshold`, and `value` elsewhere."""
    return _activate(ops.threshold, input, inplace, threshold, value)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """The input where it is positive, and alpha * (exp(input) - 1) elsewhere."""
    return _activate(ops.elu, input, inplace, alpha)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """The input where it is positive, and alpha * (exp(input / alpha) - 1) elsewhere."""
    return _activate(ops.celu, input, inplace, alpha)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """elu, scaled to keep a mean of 0 and a variance of 1."""
    return _activate(ops.selu, input, inplace)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """input * sigmoid(input)."""
    return _activate(ops.silu, input, inplace)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """input * tanh(softplus(input))."""
    return _activate(ops.mish, input, inplace)


def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """The input held between the bounds."""
    return _activate(ops.hardtanh, input, inplace, min_val, max_val)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """relu6(input + 3) / 6."""
    return _activate(ops.hardsigmoid, input, inplace)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """input * hardsigmoid(input)."""
    return _activate(ops.hardswish, input, inplace)
