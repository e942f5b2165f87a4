"""Where products differ from PyTorch."""

from .differences import Difference

DIFFERENCES = [
    Difference(
        "mm bmm mv addmm",
        "A product of bools is the or of the ands, where PyTorch has no kernel.",
        checks="error",
        when=lambda sample: str(sample.input.dtype) == "torch.bool",
    ),
    Difference(
        "einsum",
        "A product of integers keeps their dtype. PyTorch's is i64 when one operand has an axis to sum by itself.",
        checks="values meta",
        dtypes="u8 i8 i16 i32",
        when=lambda sample: sample.args == ("...ik, ...j -> ij",),
    ),
]
