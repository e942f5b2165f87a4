"""Where products differ from PyTorch."""

from .differences import Difference

DIFFERENCES = [
    Difference(
        "mm bmm mv addmm",
        "A product of bools is the or of the ands, where PyTorch has no kernel.",
        checks="error",
        when=lambda sample: str(sample.input.dtype) == "torch.bool",
    ),
]
