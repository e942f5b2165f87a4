"""Where the elementwise operations differ from PyTorch's on purpose."""

from .bridge import Sample
from .differences import Difference


def _has_number(sample: Sample) -> bool:
    return any(isinstance(operand, int | float) for operand in (sample.input, *sample.args[:1]))


DIFFERENCES = [
    Difference(
        "atan2 hypot logaddexp maximum minimum clamp_min clamp_max pow fmod remainder eq ne lt le gt ge isclose "
        "logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift",
        "Any operand may be a plain number. PyTorch takes numbers only in some places.",
        checks="error",
        when=_has_number,
    ),
    Difference(
        "pow",
        "f32 logarithms may differ in the last bit, which shows where a broadcast exponent's gradient sums terms that "
        "cancel.",
        checks="gradient",
        dtypes="f32",
        when=lambda sample: sample.input.ndim == 3 and sample.input.shape != sample.args[0].shape,
        tolerance=(1e-5, 1e-5),
    ),
]
