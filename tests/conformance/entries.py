"""PyTorch's OpInfo entries: their samples, their tolerances, and how to call them in either library."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride
from torch.testing._internal.common_methods_invocations import op_db

from .bridge import DTYPE_NAMES, DTYPES, Sample

# OpInfo seldom lists these, though PyTorch computes many operations in them. They are tried on every entry.
UNLISTED_DTYPES = {"u16", "u32", "u64", "f8e4m3", "f8e5m2"}

_METHODS = {"to", "contiguous", "item", "view", "expand", "repeat", "unfold", "__getitem__"}
# The entries that are not simply the function of their name. Each takes the library first.
_CALLS: dict[str, Callable[..., Any]] = {
    "zero_": lambda T, x: T.zero_(x.clone()),
    "mT": lambda T, x: x.mT,
    "uniform": lambda T, x, *args, **kwargs: x.clone().uniform_(*args, **kwargs),
    "normal.in_place": lambda T, x, *args, **kwargs: x.clone().normal_(*args, **kwargs),
    "normal.number_mean": lambda T, std, mean, *args, **kwargs: T.normal(mean, std, *args, **kwargs),
    "where": lambda T, x, condition, other: T.where(condition, x, other),
    "einsum": lambda T, operands, equation: T.einsum(equation, operands),
    "F.embedding": lambda T, weight, indices, **kwargs: T.nn.functional.embedding(indices, weight, **kwargs),
}


def _stable_sort(x: torch.Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None) -> Any:
    return torch.sort(x, dim=dim, descending=descending, stable=True)


def _stable_topk(x: torch.Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    return tuple(part.narrow(dim, 0, k) if x.ndim else part for part in _stable_sort(x, dim, largest))


def _unchunked_loss(*args: Any, options: Any = None, **kwargs: Any) -> torch.Tensor:
    return torch.nn.functional.linear_cross_entropy(*args, **kwargs)


# Where PyTorch has a form that promises more, wick may agree with that one. The first three promise no order for equal
# elements, and wick that of a stable sort. The loss in chunks has zeros for its second-order gradients.
STRICTER_FORMS: dict[str, Callable[..., Any]] = {
    "sort": _stable_sort,
    "argsort": lambda *args, **kwargs: _stable_sort(*args, **kwargs).indices,
    "topk": _stable_topk,
    "F.linear_cross_entropy": _unchunked_loss,
}


@dataclass(frozen=True)
class Entry:
    operation: str  # "F.pad"
    info: Any
    stricter: bool = False  # whether PyTorch's answer is to come from STRICTER_FORMS

    @property
    def name(self) -> str:
        """With the variant: "F.pad.reflect"."""
        return ".".join(filter(None, (self.operation, self.info.variant_test_name)))

    def call(self, library: Any, sample: Sample) -> Any:
        if self.stricter and library is torch:
            return STRICTER_FORMS[self.operation](sample.input, *sample.args, **sample.kwargs)
        if special := _CALLS.get(self.name):
            return special(library, sample.input, *sample.args, **sample.kwargs)
        if self.operation in _METHODS:
            return getattr(sample.input, self.operation)(*sample.args, **sample.kwargs)
        function = functools.reduce(getattr, self.info.name.split("."), library)
        return function(sample.input, *sample.args, **sample.kwargs)

    def call_in_place(self, _library: Any, sample: Sample) -> Any:
        return getattr(sample.input, self.operation + "_")(*sample.args, **sample.kwargs)

    def lists(self, dtype: str) -> bool:
        return DTYPES[dtype] in self.info.supported_dtypes("cpu")

    def samples(self, dtype: str, requires_grad: bool = False, thorough: bool = False) -> list[Sample]:
        """The same on every run."""
        self._seed(dtype)
        if requires_grad and self.operation == "clamp":
            thorough = False  # PyTorch fails to make those: it asks for the gradient of an integer bound
        make = self.info.reference_inputs if thorough else self.info.sample_inputs
        if self.lists(dtype):
            return [_sample(given) for given in make("cpu", DTYPES[dtype], requires_grad=requires_grad)]
        if dtype not in UNLISTED_DTYPES or not any(map(self.lists, DTYPES)):
            return []
        try:
            samples = [_sample(given) for given in make("cpu", DTYPES[dtype])]
        except (RuntimeError, TypeError, ValueError, KeyError):  # PyTorch cannot even make them
            return []
        # For an empty tensor PyTorch often returns before it finds that it lacks the dtype.
        return [sample for sample in samples if all(tensor.numel() for tensor in sample.tensors())]

    def error_samples(self) -> list[Sample]:
        self._seed("errors")
        errors = self.info.error_inputs("cpu") if self.info.error_inputs_func else ()
        return [_sample(error.sample_input) for error in errors]

    def tolerance(self, dtype: torch.dtype) -> tuple[float, float]:
        """The entry's own (rtol, atol) for PyTorch's eager tests on a CPU, or zeros."""
        rtol = atol = 0.0
        for listed in self.info.decorators:
            test = getattr(listed, "test_name", None) or "test_reference_numerics"
            suite = getattr(listed, "cls_name", None) or "TestCommon"
            eager = test == "test_reference_numerics" and suite.startswith(("TestCommon", "TestUnary", "TestBinary"))
            if not eager or getattr(listed, "device_type", None) not in (None, "cpu"):
                continue
            for decorator in getattr(listed, "decorators", [listed]) if getattr(listed, "active_if", True) else []:
                if isinstance(decorator, precisionOverride) and dtype in decorator.d:
                    atol = max(atol, decorator.d[dtype])
                elif isinstance(decorator, toleranceOverride) and dtype in decorator.d:
                    rtol, atol = max(rtol, decorator.d[dtype].rtol), max(atol, decorator.d[dtype].atol)
        return rtol, atol

    def _seed(self, purpose: str) -> None:
        torch.manual_seed(zlib.crc32(f"{self.name} {purpose}".encode()))


def entries_of(operation: str) -> list[Entry]:
    found = [Entry(operation, info) for info in op_db if info.name == operation.replace("F.", "nn.functional.")]
    if not found:
        raise LookupError(f"PyTorch {torch.__version__} has no OpInfo entry named {operation}")
    return found


def _sample(given: Any) -> Sample:
    # wick's tensors are all strided, so it has no argument to say so.
    kwargs = {name: value for name, value in given.kwargs.items() if value is not torch.strided}
    return Sample(given.input, tuple(given.args), kwargs)


def is_in_scope(sample: Sample) -> bool:
    """wick has no out=, no sparse layouts and no complex numbers."""
    if "out" in sample.kwargs or sample.kwargs.get("sparse"):
        return False
    for value in sample.values():
        if isinstance(value, (complex, torch.layout)) or (isinstance(value, torch.dtype) and value not in DTYPE_NAMES):
            return False
        if isinstance(value, torch.Tensor) and (value.dtype not in DTYPE_NAMES or value.layout is not torch.strided):
            return False
    return True
