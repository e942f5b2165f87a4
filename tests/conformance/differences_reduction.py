"""Where the reductions differ from PyTorch's on purpose."""

from .bridge import Sample
from .differences import Difference

_TIES = "Of equal elements, the one with the lower index comes first. PyTorch leaves their order open."


def _has_ties(sample: Sample, dim: int) -> bool:
    """Whether two elements along an axis are equal."""
    return sample.input.ndim > 0 and bool((sample.input.detach().double().sort(dim).values.diff(dim=dim) == 0).any())


DIFFERENCES = [
    Difference(
        "mean",
        "The mean of integers is f32, where PyTorch refuses.",
        checks="error",
        when=lambda sample: "dtype" not in sample.kwargs,
    ),
    Difference(
        "topk",
        _TIES,
        checks="values gradient",
        when=lambda sample: _has_ties(sample, sample.args[1] if len(sample.args) > 1 else -1),
    ),
    Difference(
        "sort argsort", _TIES, when=lambda sample: not sample.args and not sample.kwargs and _has_ties(sample, -1)
    ),
    Difference(
        "softmax log_softmax",
        "The softmax of integers is f32. PyTorch refuses it, except that it returns an empty tensor as it is.",
        dtypes="u16 u32 u64",
        when=lambda sample: sample.input.numel() == 0,
    ),
    Difference(
        "bernoulli randn_like",
        "Integer dtypes are refused, as in PyTorch, but even if the tensor is empty.",
        dtypes="u16 u32 u64",
        when=lambda sample: sample.input.numel() == 0,
    ),
    Difference(
        "F.softmin",
        "Unsigned integers are converted before they are negated. PyTorch negates first, which wraps.",
        dtypes="u8",
    ),
]
