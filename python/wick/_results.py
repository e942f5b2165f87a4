"""What the C functions return, as Python values. Each of these takes over the handles, and raises a failure."""

from __future__ import annotations

from typing import cast

from ._generated import c
from ._handle import Handle, adopt, check
from ._tensor import Tensor

__all__ = ["check", "leaf", "several", "tensor", "tensors"]


def tensor(handle: int) -> Tensor:
    return adopt(Tensor, handle)


def leaf(handle: int, requires_grad: bool) -> Tensor:
    made = adopt(Tensor, handle)
    return made.requires_grad_() if requires_grad else made


def tensors(handle: int) -> tuple[Tensor, ...]:
    """The members of a wk_list. An absent gradient is None, though only autograd.grad lets one through."""
    held = adopt(Handle, handle)
    members = (c.wk_list_get(held, index) for index in range(c.wk_list_count(held)))
    return tuple(cast(Tensor, member and adopt(Tensor, member)) for member in members)


def several(*handles: int) -> tuple[Tensor, ...]:
    """The members of a struct. No handle is lost when one of them raises."""
    made: list[Tensor] = []
    try:
        for handle in handles:
            made.append(adopt(Tensor, handle))
    except BaseException:
        for handle in handles[len(made) + 1 :]:
            c.wk_release(handle)
        raise
    return tuple(made)
