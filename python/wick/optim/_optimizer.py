"""What the optimizers share. The settings and the state live in the C optimizer."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any

from .. import _arguments
from .._errors import ArgumentError
from .._generated import c
from .._handle import Handle, adopt, check
from .._modes import enable_grad
from .._tensor import Tensor

Parameters = Iterable[Tensor] | Iterable[Mapping[str, Any]]

# Where PyTorch's keyword is not simply a field of the C options.
_SPREAD = {"betas": ("beta1", "beta2"), "ns_coefficients": ("ns_a", "ns_b", "ns_c")}
_CHOICES = {"adjust_lr_fn": {"original": 0, "match_rms_adamw": 1, "spectral_unclamped": 2}}
_FLAGS = {"amsgrad", "centered", "nesterov"}
_COUNTS = {"ns_steps"}


def _fields(key: str, value: Any) -> list[tuple[str, float]]:
    if key in _SPREAD:
        if len(value) != len(_SPREAD[key]):
            raise ArgumentError(f"{key} takes {len(_SPREAD[key])} numbers, not {len(value)}")
        return [(field, _arguments.real(part, key)) for field, part in zip(_SPREAD[key], value, strict=True)]
    if key in _CHOICES:
        return [(key, 0 if value is None else _arguments.choice(value, key, _CHOICES[key]))]
    return [(key, _arguments.integer(value, key) if key in _FLAGS | _COUNTS else _arguments.real(value, key))]


class ParamGroup(MutableMapping[str, Any]):
    """One entry of `param_groups`. Setting a key such as "lr" takes effect at the next step."""

    def __init__(self, handle: Handle, index: int, settings: Iterable[str], others: dict[str, Any]) -> None:
        self._handle, self._index, self._settings, self._others = handle, index, list(settings), others

    def _get(self, field: str) -> float:
        return c.wk_optimizer_get(self._handle, self._index, field.encode())

    def __getitem__(self, key: str) -> Any:
        if key not in self._settings:
            return self._others[key]
        if key in _SPREAD:
            return tuple(map(self._get, _SPREAD[key]))
        if key in _CHOICES:
            return list(_CHOICES[key])[int(self._get(key))]
        return (bool if key in _FLAGS else int if key in _COUNTS else float)(self._get(key))

    def __setitem__(self, key: str, value: Any) -> None:
        if key == "params":
            raise ArgumentError("a group's parameters cannot change; use add_param_group")
        if key not in self._settings:
            self._others[key] = value
            return
        for field, number in _fields(key, value):
            check(c.wk_optimizer_set(self._handle, self._index, field.encode(), number))

    def __delitem__(self, key: str) -> None:
        del self._others[key]

    def __iter__(self) -> Iterator[str]:
        return itertools.chain(self._others, self._settings)

    def __len__(self) -> int:
        return len(self._others) + len(self._settings)

    def __repr__(self) -> str:
        return repr(dict(self))


class Optimizer:
    """Takes tensors, or groups: dictionaries with "params" and any settings of their own."""

    def __init__(self, algorithm: str, params: Parameters, defaults: dict[str, Any]) -> None:
        if isinstance(params, (Tensor, set)):
            raise _arguments.wrong_type(params, "params", "an ordered collection of Tensors or of dictionaries")
        self._algorithm = algorithm
        self.defaults = defaults
        self.param_groups: list[ParamGroup] = []
        given: list[Any] = list(params)
        for group in given if given and isinstance(given[0], Mapping) else [{"params": given}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        params = param_group["params"]
        others = {key: value for key, value in param_group.items() if key not in self.defaults}
        others["params"] = [params] if isinstance(params, Tensor) else list(params)

        options = getattr(c, f"wk_{self._algorithm}_options")()
        getattr(c, f"wk_{self._algorithm}_options_init")(ctypes.byref(options), ctypes.sizeof(options))
        for key, default in self.defaults.items():
            for field, number in _fields(key, param_group.get(key, default)):
                setattr(options, field, number)
        make = getattr(c, f"wk_{self._algorithm}")
        made = adopt(Handle, make(_arguments.tensors(others["params"], "params"), ctypes.byref(options)))
        if self.param_groups:
            check(c.wk_optimizer_add_groups(self._handle, made))
        else:
            self._handle: Handle = made
        self.param_groups.append(ParamGroup(self._handle, len(self.param_groups), self.defaults, others))

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Steps each parameter that has a gradient. A `closure` runs first, and its result is returned."""
        with enable_grad():
            loss = closure() if closure else None
        check(c.wk_optimizer_step(self._handle))
        return loss

    def zero_grad(self, set_to_none: bool = True) -> None:
        if set_to_none:
            check(c.wk_optimizer_zero_grad(self._handle))
            return
        for param in itertools.chain.from_iterable(group["params"] for group in self.param_groups):
            if param.grad is not None:
                param.grad.zero_()

    def state_dict(self) -> dict[str, Tensor]:
        """The settings and the state as named tensors, which share the state's memory. The names are wick's own."""
        weights = adopt(Handle, c.wk_weights_new(0, None))
        check(c.wk_optimizer_store(self._handle, weights))
        names = itertools.takewhile(bool, (c.wk_weights_name_at(weights, index) for index in itertools.count()))
        return {name.decode(): adopt(Tensor, c.wk_weights_get_raw(weights, name)) for name in names}

    def load_state_dict(self, state_dict: Mapping[str, Tensor]) -> None:
        weights = adopt(Handle, c.wk_weights_new(0, None))
        for name, value in state_dict.items():
            check(c.wk_weights_set(weights, _arguments.text(name, "a name"), _arguments.tensor(value, name)))
        check(c.wk_optimizer_restore(self._handle, weights))
