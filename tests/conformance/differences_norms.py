"""Where norms differ from PyTorch."""

from .differences import Difference

DIFFERENCES = [
    Difference(
        "F.group_norm",
        "A norm of integers is f32, even of an empty tensor. PyTorch refuses all others, and returns that one as it is.",
        checks="values meta",
        dtypes="u16 u32 u64",
        when=lambda sample: sample.input.numel() == 0,
    ),
]
