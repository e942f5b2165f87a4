"""Learning-rate schedules. As in PyTorch, call `step()` after each step of the optimizer."""

from __future__ import annotations

import ctypes
import math
from typing import Any

from .. import _arguments
from .._errors import ArgumentError
from .._generated import c
from ._optimizer import Optimizer

__all__ = ["CosineAnnealingLR", "ExponentialLR", "LinearLR", "Schedule", "StepLR"]

_KINDS = {"constant": 0, "linear": 1, "step": 2, "exponential": 3, "cosine": 4}


class Schedule:
    """The C library's schedules: "constant", "linear", "step", "exponential" or "cosine", after a warm-up.

    The settings are the fields of wk_schedule: warmup_steps, total_steps, step_size, gamma, start_factor, end_factor.
    """

    def __init__(self, optimizer: Optimizer, kind: str, **settings: float) -> None:
        unknown = settings.keys() - {field[0] for field in c.wk_schedule._fields_[2:]}
        if unknown:
            raise ArgumentError(f"a schedule has no setting {', '.join(sorted(unknown))}")
        self.optimizer = optimizer
        self.base_lrs: list[float] = [group.setdefault("initial_lr", group["lr"]) for group in optimizer.param_groups]
        self._kind = _arguments.choice(kind, "kind", _KINDS)
        self._settings = settings
        self.last_epoch = -1
        self.step()

    def _factor(self) -> float:
        schedule = c.wk_schedule()
        c.wk_schedule_init(ctypes.byref(schedule), ctypes.sizeof(schedule))
        for name, value in {"kind": self._kind, **self._settings}.items():
            setattr(schedule, name, value)
        factor = c.wk_schedule_factor(ctypes.byref(schedule), self.last_epoch)
        if math.isnan(factor):
            raise ArgumentError(f"a setting is negative, or the schedule ends before its warm-up: {self._settings}")
        return factor

    def _lr(self, base: float) -> float:
        return base * self._factor()

    def step(self) -> None:
        self.last_epoch += 1
        for group, base in zip(self.optimizer.param_groups, self.base_lrs, strict=False):
            group["lr"] = self._lr(base)

    def get_last_lr(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        return {"last_epoch": self.last_epoch, "base_lrs": list(self.base_lrs)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.base_lrs, self.last_epoch = list(state_dict["base_lrs"]), state_dict["last_epoch"] - 1
        self.step()


class StepLR(Schedule):
    """Multiplies the rate by `gamma` every `step_size` steps."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1) -> None:
        super().__init__(optimizer, "step", step_size=step_size, gamma=gamma)


class ExponentialLR(Schedule):
    """Multiplies the rate by `gamma` every step."""

    def __init__(self, optimizer: Optimizer, gamma: float) -> None:
        super().__init__(optimizer, "exponential", gamma=gamma)


class LinearLR(Schedule):
    """A straight line from `start_factor` to `end_factor` over `total_iters` steps."""

    def __init__(
        self, optimizer: Optimizer, start_factor: float = 1 / 3, end_factor: float = 1.0, total_iters: int = 5
    ) -> None:
        if not 0 < start_factor <= 1:
            raise ArgumentError(f"start_factor is {start_factor}, but must be above 0 and at most 1")
        self._start = start_factor
        super().__init__(optimizer, "linear", total_steps=total_iters, end_factor=end_factor / start_factor)

    def _lr(self, base: float) -> float:
        return base * self._start * self._factor()


class CosineAnnealingLR(Schedule):
    """Half a cosine down to `eta_min` over `T_max` steps. Unlike PyTorch's, it then stays there."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0) -> None:
        self._least = eta_min
        super().__init__(optimizer, "cosine", total_steps=T_max)

    def _lr(self, base: float) -> float:
        return self._least + (base - self._least) * self._factor()
