"""Times elementwise operations and copies beside PyTorch's, taking turns.

PYTHONPATH=python python bench/elementwise.py [PART_OF_A_NAME ...]
"""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable
from typing import Any

import torch
import wick
from reductions import seconds

Work = Callable[[Any, Any], object]
Operand = tuple[tuple[int, ...], str]

F32, F64, BF16, I32, BOOL = (((2048, 2048), dtype) for dtype in ("float32", "float64", "bfloat16", "int32", "bool"))


def floats(*shape: int) -> Operand:
    return shape, "float32"


CASES: list[tuple[str, list[Operand], Work]] = [
    ("add", [F32, F32], lambda T, x: x[0] + x[1]),
    ("add in place", [F32, F32], lambda T, x: x[0].add_(x[1])),
    ("add a row, 4096 x 4096", [floats(4096, 4096), floats(4096)], lambda T, x: x[0] + x[1]),
    ("add a row, 300000 x 3", [floats(300_000, 3), floats(3)], lambda T, x: x[0] + x[1]),
    ("add a column, 300000 x 3", [floats(300_000, 3), floats(300_000, 1)], lambda T, x: x[0] + x[1]),
    ("add a transpose", [F32, F32], lambda T, x: x[0] + x[1].t()),
    ("add bf16", [BF16, BF16], lambda T, x: x[0] + x[1]),
    ("add i32", [I32, I32], lambda T, x: x[0] + x[1]),
    ("f32 - f64", [F32, F64], lambda T, x: x[0] - x[1]),
    ("times a number", [F32], lambda T, x: x[0] * 0.5),
    ("less than", [F32, F32], lambda T, x: x[0] < x[1]),
    ("and of bools", [BOOL, BOOL], lambda T, x: x[0] & x[1]),
    ("where", [BOOL, F32, F32], lambda T, x: T.where(*x)),
    ("exp", [F32], lambda T, x: x[0].exp()),
    ("exp f64", [F64], lambda T, x: x[0].exp()),
    ("log", [F32], lambda T, x: x[0].log()),
    ("tanh", [F32], lambda T, x: x[0].tanh()),
    ("erf", [F32], lambda T, x: x[0].erf()),
    ("sin", [F32], lambda T, x: x[0].sin()),
    ("pow 1.5", [F32], lambda T, x: x[0] ** 1.5),
    ("gelu", [F32], lambda T, x: T.nn.functional.gelu(x[0])),
    ("gelu, tanh form", [F32], lambda T, x: T.nn.functional.gelu(x[0], approximate="tanh")),
    ("silu", [F32], lambda T, x: T.nn.functional.silu(x[0])),
    ("cast to bf16", [F32], lambda T, x: x[0].to(T.bfloat16)),
    ("transposed copy", [F32], lambda T, x: x[0].t().contiguous()),
    ("transposed copy bf16", [BF16], lambda T, x: x[0].t().contiguous()),
    ("channels first, 1024 x 1024 x 3", [floats(1024, 1024, 3)], lambda T, x: x[0].permute(2, 0, 1).contiguous()),
]


def main() -> None:
    torch.set_num_threads(wick.get_num_threads())
    print(f"{wick.get_num_threads()} threads; PyTorch {torch.__version__}, {torch.backends.cpu.get_cpu_capability()}")
    print(f"{'f32[2048, 2048] unless stated':34} {'wick, us':>9} {'PyTorch':>9} {'ratio':>6}")
    for name, operands, work in CASES:
        if sys.argv[1:] and not any(part in name for part in sys.argv[1:]):
            continue
        theirs = [(torch.rand(shape) * 4).to(getattr(torch, dtype)) for shape, dtype in operands]
        ours = [wick.from_dlpack(operand).clone() for operand in theirs]
        with torch.inference_mode():
            rounds = [(seconds(work, wick, ours), seconds(work, torch, theirs)) for _ in range(3)]
        mine, peer = (statistics.median(side) for side in zip(*rounds, strict=True))
        print(f"{name:34} {mine * 1e6:9.1f} {peer * 1e6:9.1f} {peer / mine:6.2f}")


if __name__ == "__main__":
    main()
