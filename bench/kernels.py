"""Times matrix products, attention, softmax and norms beside PyTorch's, taking turns.

PYTHONPATH=python python bench/kernels.py [PART_OF_A_NAME ...]
"""

from __future__ import annotations

import statistics
import sys

import torch
import wick
from reductions import Work, seconds

Shape = tuple[int, ...]

WORK: dict[str, Work] = {
    "matmul": lambda T, x: x[0] @ x[1],
    "linear": lambda T, x: T.nn.functional.linear(*x),
    "causal attention": lambda T, x: T.nn.functional.scaled_dot_product_attention(*x, is_causal=True),
    "grouped attention": lambda T, x: T.nn.functional.scaled_dot_product_attention(*x, enable_gqa=True),
    "softmax": lambda T, x: x[0].softmax(-1),
    "layer_norm": lambda T, x: T.nn.functional.layer_norm(x[0], x[1].shape, x[1], x[2]),
}

CASES: list[tuple[str, str, list[Shape]]] = [
    ("matmul", "float32", [(1024, 1024)] * 2),
    ("matmul", "float64", [(1024, 1024)] * 2),
    ("matmul", "bfloat16", [(1024, 1024)] * 2),
    ("matmul", "float16", [(128, 128)] * 2),
    ("matmul", "int32", [(256, 256)] * 2),
    ("matmul", "int8", [(256, 256)] * 2),
    ("matmul", "float32", [(32, 128, 576), (576, 576)]),
    ("matmul", "float32", [(10_000, 4, 4)] * 2),
    ("linear", "float32", [(512, 576), (1536, 576)]),
    ("linear", "bfloat16", [(512, 576), (1536, 576)]),
    ("linear", "bfloat16", [(1, 576), (49_152, 576)]),
    ("causal attention", "float32", [(1, 9, 512, 64)] * 3),
    ("causal attention", "bfloat16", [(1, 9, 512, 64)] * 3),
    ("grouped attention", "float32", [(1, 9, 1, 64), (1, 3, 2048, 64), (1, 3, 2048, 64)]),
    ("softmax", "float32", [(2048, 2048)]),
    ("softmax", "float32", [(20_000, 10)]),
    ("layer_norm", "float32", [(2048, 2048), (2048,), (2048,)]),
    ("layer_norm", "float32", [(20_000, 10), (10,), (10,)]),
]


def main() -> None:
    torch.set_num_threads(wick.get_num_threads())
    print(f"{wick.get_num_threads()} threads; PyTorch {torch.__version__}, {torch.backends.cpu.get_cpu_capability()}")
    print(f"{'':62} {'wick, us':>9} {'PyTorch':>9} {'ratio':>6}")
    for operation, dtype, shapes in CASES:
        name = f"{operation} {dtype} {' '.join(str(list(shape)) for shape in shapes[:2])}"
        if sys.argv[1:] and not any(part in name for part in sys.argv[1:]):
            continue
        theirs = [torch.randn(shape).to(getattr(torch, dtype)) for shape in shapes]
        sides = (wick, [wick.from_dlpack(operand).clone() for operand in theirs]), (torch, theirs)
        with torch.inference_mode():
            rounds = [[seconds(WORK[operation], *side) for side in sides] for _ in range(3)]
        mine, peer = (statistics.median(side) for side in zip(*rounds, strict=True))
        print(f"{name:62} {mine * 1e6:9.1f} {peer * 1e6:9.1f} {peer / mine:6.2f}")


if __name__ == "__main__":
    main()
