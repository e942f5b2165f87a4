"""The methods of autograd.h. The rest of it is in wick.autograd."""

from __future__ import annotations

from . import autograd
from ._tensor import Tensor

PLACES = {"backward": "Tensor", "detach": "wick Tensor", "requires_grad_": "Tensor", "retain_grad": "Tensor"}


def backward(
    input: Tensor, gradient: Tensor | None = None, retain_graph: bool | None = None, create_graph: bool = False
) -> None:
    """Adds this tensor's gradient to `.grad` of each leaf. One of several elements needs its own `gradient`."""
    autograd.backward(input, gradient, retain_graph, create_graph)
