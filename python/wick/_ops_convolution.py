"""PyTorch's forms of the functions of convolution.h."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import _arguments
from ._arguments import Dims
from ._errors import ArgumentError
from ._generated import c, ops
from ._tensor import Tensor

PLACES = {
    "im2col": "F.unfold",
    "col2im": "F.fold",
    "interpolate_by": "",
    "max_pool1d_with_indices": "",
    "max_pool2d_with_indices": "",
    "max_pool3d_with_indices": "",
    "pixel_shuffle": "wick F",
    "pixel_unshuffle": "wick F",
    "conv1d": "wick F",
    "conv2d": "wick F",
    "conv3d": "wick F",
    "conv_transpose1d": "wick F",
    "conv_transpose2d": "wick F",
    "conv_transpose3d": "wick F",
}


def _padding(padding: Dims | str) -> Dims:
    if isinstance(padding, str):
        return _arguments.choice(
            padding, "convolution: padding", {"valid": c.WK_PADDING_VALID, "same": c.WK_PADDING_SAME}
        )
    return padding


def _kept_where_none(sizes: Any) -> Dims:
    return [c.WK_NONE if size is None else size for size in (sizes if isinstance(sizes, Sequence) else [sizes])]


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Dims = 1,
    padding: Dims | str = 0,
    dilation: Dims = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation over one spatial axis. `padding` may also be "valid" or "same"."""
    return ops.conv1d(input, weight, bias, stride, _padding(padding), dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Dims = 1,
    padding: Dims | str = 0,
    dilation: Dims = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation over two spatial axes. `padding` may also be "valid" or "same"."""
    return ops.conv2d(input, weight, bias, stride, _padding(padding), dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Dims = 1,
    padding: Dims | str = 0,
    dilation: Dims = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlation over three spatial axes. `padding` may also be "valid" or "same"."""
    return ops.conv3d(input, weight, bias, stride, _padding(padding), dilation, groups)


def max_pool1d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    dilation: Dims = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest element of each window over one spatial axis, and with `return_indices` its position."""
    pool = ops.max_pool1d_with_indices if return_indices else ops.max_pool1d
    return pool(input, kernel_size, stride=stride, padding=padding, dilation=dilation, ceil_mode=ceil_mode)


def max_pool2d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    dilation: Dims = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest element of each window over two spatial axes, and with `return_indices` its position."""
    pool = ops.max_pool2d_with_indices if return_indices else ops.max_pool2d
    return pool(input, kernel_size, stride=stride, padding=padding, dilation=dilation, ceil_mode=ceil_mode)


def max_pool3d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    dilation: Dims = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest element of each window over three spatial axes, and with `return_indices` its position."""
    pool = ops.max_pool3d_with_indices if return_indices else ops.max_pool3d
    return pool(input, kernel_size, stride=stride, padding=padding, dilation=dilation, ceil_mode=ceil_mode)


def _averaging(*values: Any) -> dict[str, Any]:
    return dict(zip(("stride", "padding", "ceil_mode", "count_include_pad", "divisor_override"), values, strict=True))


def avg_pool1d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window over one spatial axis."""
    options = _averaging(stride, padding, ceil_mode, count_include_pad, divisor_override)
    return ops.avg_pool1d(input, kernel_size, **options)


def avg_pool2d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window over two spatial axes."""
    options = _averaging(stride, padding, ceil_mode, count_include_pad, divisor_override)
    return ops.avg_pool2d(input, kernel_size, **options)


def avg_pool3d(
    input: Tensor,
    kernel_size: Dims,
    stride: Dims | None = None,
    padding: Dims = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window over three spatial axes."""
    options = _averaging(stride, padding, ceil_mode, count_include_pad, divisor_override)
    return ops.avg_pool3d(input, kernel_size, **options)


def adaptive_avg_pool2d(input: Tensor, output_size: int | Sequence[int | None] | None) -> Tensor:
    """The means of windows that cover two spatial axes evenly. A size of None keeps the input's."""
    return ops.adaptive_avg_pool2d(input, _kept_where_none(output_size))


def adaptive_avg_pool3d(input: Tensor, output_size: int | Sequence[int | None] | None) -> Tensor:
    """The means of windows that cover three spatial axes evenly. A size of None keeps the input's."""
    return ops.adaptive_avg_pool3d(input, _kept_where_none(output_size))


def interpolate(
    input: Tensor,
    size: Dims | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """The input with its spatial axes resampled to `size`, or by `scale_factor`."""
    options = dict(align_corners=align_corners, antialias=antialias, recompute_scale_factor=recompute_scale_factor)
    if size is not None and scale_factor is None:
        return ops.interpolate(input, size, mode, **options)
    if size is None and scale_factor is not None:
        return ops.interpolate_by(input, scale_factor, mode, **options)
    raise ArgumentError("interpolate: give either size or scale_factor")
