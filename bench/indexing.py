"""Times indexing, convolution, pooling and resizing beside PyTorch's, taking turns. A ratio over 1 favours wick.

PYTHONPATH=python python bench/indexing.py [PART_OF_A_NAME ...]
"""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable
from typing import Any

import torch
import wick
from reductions import seconds

Work = Callable[..., Any]


def layer(name: str, *arguments: object, **options: object) -> Work:
    return lambda module, *tensors: getattr(module.nn.functional, name)(*tensors, *arguments, **options)


def with_gradient(work: Work) -> Work:
    def both(module: Any, *tensors: Any) -> None:
        result = work(module, *(tensor.detach().requires_grad_() for tensor in tensors))
        result.backward(result.detach())

    return both


def cases() -> dict[str, tuple[Work, list[torch.Tensor]]]:
    table, ids, rows = torch.randn(20000, 576), torch.randint(20000, (2048,)), torch.randn(2048, 576)
    square, index = torch.randn(1024, 1024), torch.randint(1024, (1024, 1024))
    images, kernel = torch.randn(4, 64, 56, 56), torch.randn(64, 64, 3, 3)
    return {
        "index_select, rows": (lambda _, x, i: x.index_select(0, i), [table, ids]),
        "index_add_, rows": (lambda _, x, i, y: x.index_add_(0, i, y), [table, ids, rows]),
        "index_add_, bf16 rows": (lambda _, x, i, y: x.index_add_(0, i, y), [table.bfloat16(), ids, rows.bfloat16()]),
        "gather": (lambda _, x, i: x.gather(1, i), [square, index]),
        "scatter_add": (lambda _, x, i: x.scatter_add(1, i, x), [square, index]),
        "x[mask]": (lambda _, x, mask: x[mask], [square, square > 0]),
        "flip": (lambda _, x: x.flip(1), [square]),
        "pad, reflect": (layer("pad", (1, 1, 1, 1), "reflect"), [images]),
        "conv2d 3x3": (layer("conv2d", padding=1), [images, kernel]),
        "conv2d 3x3, gradient": (with_gradient(layer("conv2d", padding=1)), [images, kernel]),
        "conv2d 1x1": (layer("conv2d"), [images, torch.randn(64, 64, 1, 1)]),
        "conv2d depthwise": (layer("conv2d", padding=1, groups=64), [images, torch.randn(64, 1, 3, 3)]),
        "conv_transpose2d": (layer("conv_transpose2d", stride=2), [images[:1], kernel]),
        "max_pool2d": (layer("max_pool2d", 3, 2, 1), [images]),
        "max_pool2d, gradient": (with_gradient(layer("max_pool2d", 3, 2, 1)), [images]),
        "avg_pool2d": (layer("avg_pool2d", 2), [images]),
        "adaptive_avg_pool2d, uneven": (layer("adaptive_avg_pool2d", 5), [images]),
        "interpolate, bilinear": (layer("interpolate", 112, mode="bilinear"), [images[:1]]),
        "interpolate, antialias": (
            layer("interpolate", 224, mode="bicubic", antialias=True),
            [torch.randn(1, 3, 480, 640)],
        ),
    }


def compare(work: Work, theirs: list[torch.Tensor]) -> tuple[float, ...]:
    def call(module: Any, tensors: Any) -> object:
        return work(module, *tensors)

    ours = [wick.from_dlpack(tensor).clone() for tensor in theirs]
    rounds = [(seconds(call, wick, ours), seconds(call, torch, theirs)) for _ in range(3)]
    return tuple(statistics.median(side) for side in zip(*rounds, strict=True))


if __name__ == "__main__":
    torch.set_num_threads(wick.get_num_threads())
    print(f"{f'{wick.get_num_threads()} threads':30} {'wick, ms':>9} {'PyTorch':>9} {'ratio':>6}")
    for title, case in cases().items():
        if not sys.argv[1:] or any(part in title for part in sys.argv[1:]):
            mine, peer = compare(*case)
            print(f"{title:30} {mine * 1e3:9.2f} {peer * 1e3:9.2f} {peer / mine:6.2f}")
