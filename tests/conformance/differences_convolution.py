"""Where convolution and pooling differ from PyTorch's on purpose."""

from .differences import Difference

DIFFERENCES = [
    Difference(
        "F.conv3d F.conv_transpose3d",
        "Sums run in another order. Where terms cancel, both f32 results lie about as far from the exact one.",
        checks="values strided gradient",
        dtypes="f32",
        tolerance=(1e-5, 1e-4),
    ),
]
