"""Where the reductions differ from PyTorch's on purpose."""

import torch

from .bridge import Sample
from .differences import Difference


def _has_ties(sample: Sample) -> bool:
    return bool(torch.unique(sample.input.detach().double()).numel() < sample.input.numel())


DIFFERENCES = [
    Difference(
        "mean",
        "The mean of integers is f32, where PyTorch refuses.",
        checks="error",
        when=lambda sample: "dtype" not in sample.kwargs,
    ),
]
