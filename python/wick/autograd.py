"""Gradients, as in torch.autograd."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import _arguments, _callbacks
from ._custom import Function, FunctionCtx
from ._errors import AutogradError
from ._generated import c, ops
from ._handle import check
from ._tensor import Tensor

__all__ = ["Function", "FunctionCtx", "backward", "detect_anomaly", "grad", "gradcheck", "gradgradcheck"]

_Tensors = Tensor | Sequence[Tensor]
_Gradients = Tensor | Sequence[Tensor | None] | None


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, (tuple, list)) else [values]


def _seeds(outputs: list[Tensor], given: _Gradients) -> list[Tensor] | None:
    """The outputs' gradients. None stands for 1, which the library refuses for an output of several elements."""
    seeds = _as_list(given)
    if all(seed is None for seed in seeds):
        return None
    ones = (ops.ones_like(output) if output.numel() == 1 else ops.ones(()) for output in outputs)
    return [one if seed is None else seed for seed, one in zip(seeds, ones, strict=False)] + seeds[len(outputs) :]


def backward(
    tensors: _Tensors, grad_tensors: _Gradients = None, retain_graph: bool | None = None, create_graph: bool = False
) -> None:
    """Adds the gradient of the tensors to `.grad` of each leaf that they depend on. For higher orders use `grad`."""
    outputs = _as_list(tensors)
    ops.backward_with(
        outputs, grad_outputs=_seeds(outputs, grad_tensors), retain_graph=retain_graph, create_graph=create_graph
    )


def grad(
    outputs: _Tensors,
    inputs: _Tensors,
    grad_outputs: _Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    allow_unused: bool = False,
) -> tuple[Tensor, ...]:
    """The gradient of the outputs with respect to each input; with `allow_unused`, None for one that has none."""
    listed = _as_list(outputs)
    return ops.gradients(
        listed,
        _as_list(inputs),
        grad_outputs=_seeds(listed, grad_outputs),
        retain_graph=retain_graph,
        create_graph=create_graph,
        allow_unused=allow_unused,
    )


def _check(order: int, func: Callable[..., Any], inputs: Any, bounds: tuple[float, ...], raise_exception: bool) -> bool:
    options = c.wk_gradcheck_options()
    c.wk_gradcheck_options_init(ctypes.byref(options), ctypes.sizeof(options))
    options.eps, options.atol, options.rtol = (_arguments.real(bound, "gradcheck: a bound") for bound in bounds)
    options.order = order
    tensors, call = _callbacks.split_arguments(func, _as_list(inputs))
    held = _arguments.tensors(tensors, "gradcheck: inputs")
    user = _callbacks.register(lambda given: [part for part in _as_list(call(given)) if isinstance(part, Tensor)])
    try:
        check(c.wk_gradcheck(_callbacks.run_function, held, user, ctypes.byref(options)))
    except AutogradError:
        if raise_exception:
            raise
        return False
    finally:
        _callbacks.unregister(user)
    return True


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Holds the gradient of func(*inputs) against finite differences. Inputs that require one must be float64."""
    return _check(1, func, inputs, (eps, atol, rtol), raise_exception)


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """`gradcheck`, of the gradient and of its own gradient."""
    return _check(2, func, inputs, (eps, atol, rtol), raise_exception)


@contextlib.contextmanager
def detect_anomaly() -> Iterator[None]:
    """Inside it, an operation or a gradient that makes a NaN out of operands with none fails. It is slow."""
    before = c.wk_set_nan_check(True)
    try:
        yield
    finally:
        c.wk_set_nan_check(before)
