"""Operations of the user's own: wick.autograd.Function."""

from __future__ import annotations

import ctypes
from typing import Any

from . import _arguments, _callbacks, _results
from ._errors import AutogradError
from ._generated import c
from ._modes import no_grad
from ._tensor import Tensor


class FunctionCtx:
    """Carries what `forward` leaves for `backward`. Tensors go through `save_for_backward`; the rest are attributes."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._constant: list[Tensor] = []

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keeps these for `saved_tensors`. If one is changed in place before backward, that is an error."""
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *results: Tensor) -> None:
        """These results will require no gradient, and backward gets None in their places."""
        self._constant += results


class Function:
    """Subclass it with static methods `forward(ctx, *args)` and `backward(ctx, *grads)`, and call `apply(*args)`."""

    @staticmethod
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a Function needs a forward")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise NotImplementedError("a Function needs a backward to be differentiated")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        are_tensors = [isinstance(value, Tensor) for value in args]
        ctx = FunctionCtx(tuple(isinstance(value, Tensor) and value.requires_grad for value in args))
        with no_grad():
            made = cls.forward(ctx, *args)
        results = list(made) if isinstance(made, tuple) else [made]
        constant = set(map(id, ctx._constant))
        tracked = [isinstance(result, Tensor) and id(result) not in constant for result in results]
        # From here the library holds the tensors. If ctx did too, a saved result would keep its own graph alive.
        saved, ctx.saved_tensors, ctx._constant = ctx.saved_tensors, (), []
        backward = _backward_of(cls, ctx, are_tensors, tracked, [tensor is not None for tensor in saved])
        attached = _attach(
            cls.__name__,
            backward,
            [result for result, wanted in zip(results, tracked, strict=True) if wanted],
            [value for value in args if isinstance(value, Tensor)],
            [tensor for tensor in saved if tensor is not None],
        )
        results = _callbacks.put_back(attached, tracked, results)
        return tuple(results) if isinstance(made, tuple) else results[0]


def _backward_of(
    function: type[Function], ctx: FunctionCtx, inputs: list[bool], results: list[bool], saved: list[bool]
) -> _callbacks.Backward:
    """The three lists say which of the user's values the library knows of."""

    def backward(grads: tuple[Tensor, ...], saved_tensors: tuple[Tensor, ...]) -> list[Tensor | None]:
        ctx.saved_tensors = tuple(_callbacks.put_back(saved_tensors, saved))
        try:
            found = function.backward(ctx, *_callbacks.put_back(grads, results))
        finally:
            ctx.saved_tensors = ()
        found = tuple(found) if isinstance(found, (tuple, list)) else (found,)
        if len(found) < len(inputs) or any(extra is not None for extra in found[len(inputs) :]):
            raise AutogradError(f"{function.__name__}: backward gave {len(found)} gradients for {len(inputs)} inputs")
        for position, grad in enumerate(found):
            if grad is not None and not (isinstance(grad, Tensor) and inputs[position]):
                expected = "a Tensor or None" if inputs[position] else "None"
                raise _arguments.wrong_type(grad, f"{function.__name__}: gradient {position}", expected)
        return [grad for grad, is_tensor in zip(found, inputs, strict=False) if is_tensor]

    return backward


def _attach(
    name: str, backward: _callbacks.Backward, results: list[Tensor], inputs: list[Tensor], saved: list[Tensor]
) -> tuple[Tensor, ...]:
    lists = [_arguments.tensors(tensors, f"{name}: the saved tensors") for tensors in (results, inputs, saved)]
    gradient = c.wk_custom_gradient()
    c.wk_custom_gradient_init(ctypes.byref(gradient), ctypes.sizeof(gradient))
    gradient.name, gradient.backward, gradient.release = name.encode(), _callbacks.run_backward, _callbacks.release
    gradient.user = _callbacks.register((name, backward))
    return _results.tensors(c.wk_attach_gradient(*lists, ctypes.byref(gradient)))
