"""Where the reductions differ from PyTorch's on purpose."""

from .bridge import Sample
from .differences import Difference


def _has_ties(sample: Sample) -> bool:
    """Whether two elements along topk's axis are equal."""
    dim = sample.args[1] if len(sample.args) > 1 else -1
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
        "Of equal elements, the one with the lower index comes first. PyTorch leaves their order open.",
        checks="values gradient",
        when=_has_ties,
    ),
]
