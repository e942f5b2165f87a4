"""Where the reductions differ from PyTorch's on purpose."""

from .differences import Difference

DIFFERENCES = [
    Difference(
        "mean",
        "The mean of integers is f32, where PyTorch refuses.",
        checks="error",
        when=lambda sample: "dtype" not in sample.kwargs,
    ),
    Difference(
        "F.softmin",
        "Unsigned integers are converted before they are negated. PyTorch negates first, which wraps.",
        dtypes="u8",
    ),
]
