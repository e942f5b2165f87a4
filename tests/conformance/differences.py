"""Known differences from PyTorch. Each file differences_FAMILY.py beside this one lists some as DIFFERENCES."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .bridge import Sample


@dataclass(frozen=True)
class Difference:
    """Turns the disagreements that it matches into skips. A sample that agrees is a pass even so.

    Each list is a string of names with spaces between them, and an empty one matches all.
    """

    operations: str  # such as "mean F.pad.reflect"; a name without its variant covers them all
    reason: str  # for users: what wick does instead, and why
    checks: str = "values"  # of: values strided in-place meta gradient second-order error
    dtypes: str = ""  # of the samples, such as "f16 bf16"
    when: Callable[[Sample], bool] | None = None  # given the sample, with PyTorch's tensors
    tolerance: tuple[float, float] | None = None  # if set, the sample must still agree within this (rtol, atol)

    def covers(self, operation: str, variant: str) -> bool:
        return operation in self.operations.split() or variant in self.operations.split()

    def matches(self, check: str, dtype: str, sample: Sample) -> bool:
        if (self.checks and check not in self.checks.split()) or (self.dtypes and dtype not in self.dtypes.split()):
            return False
        return self.when is None or bool(self.when(sample))


def load_differences() -> list[Difference]:
    files = sorted(Path(__file__).parent.glob("differences_*.py"))
    return [found for file in files for found in importlib.import_module(f".{file.stem}", __package__).DIFFERENCES]
