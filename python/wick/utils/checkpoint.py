"""Activation checkpointing, as in torch.utils.checkpoint."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .. import _arguments, _callbacks, _results
from .._generated import c
from .._tensor import Tensor

__all__ = ["checkpoint"]


def checkpoint(function: Callable[..., Any], *args: Any, use_reentrant: bool | None = None, **kwargs: Any) -> Any:
    """function(*args, **kwargs), but what backward needs is computed again, with the same random numbers, not kept.

    The function returns a tensor, or a tuple or list of them. `use_reentrant` has no effect.
    """
    tensors, call = _callbacks.split_arguments(functools.partial(function, **kwargs), args)
    form: list[type] = []

    def run(given: tuple[Tensor, ...]) -> Any:
        made = call(given)
        form[:] = [Tensor if isinstance(made, Tensor) else list if isinstance(made, list) else tuple]
        return [made] if isinstance(made, Tensor) else made

    inputs = _arguments.tensors(tensors, "checkpoint: args")
    made = c.wk_checkpoint(_callbacks.run_function, inputs, _callbacks.register(run), _callbacks.release)
    results = _results.tensors(made)
    return results[0] if form[0] is Tensor else form[0](results)
