"""Operations"""

from __future__ import annotations

import torch

from ..case import BEST_PEER, BUILD, WICK, Case, Measure, Unfit, timer
from ..machine import run_program
from ..operation import Operand, floats, layer, layer_norm, method, operation
from ..pytorch import PYTORCH, set_up_pytorch


def small_add() -> dict[str, Measure]:
    repeats = 1000
    set_up_pytorch()
    x = torch.arange(4.0)

    def ours() -> float:
        answer = run_program(BUILD / "bench/small_add").answer
        if answer["sum"] != (x + x).tolist():
            raise Unfit("wick and PyTorch differ")
        return float(answer["seconds"])

    def many() -> None:
        for _ in range(repeats):
            _ = x + x

    return {WICK: ours, f"{PYTORCH} from Python": lambda: timer(many)() / repeats}


BIG, ROW = floats(2048, 2048), floats(2048)
RESNET_STAGES = ((64, 56), (128, 28), (256, 14), (512, 7))

CASES = [
    operation(
        "broadcast add 4096²", [floats(4096, 4096), floats(4096)], method("add"), 3, traffic=8 * 4096**2, headline=True
    ),
    operation("f32 - f64 2048²", [BIG, Operand(BIG.shape, "float64")], method("sub"), 3, traffic=20 * 2048**2),
    operation("transposed copy 2048²", [BIG], lambda _, x: x.t().contiguous(), 3, traffic=8 * 2048**2),
    *(
        operation(
            f"conv2d 3x3, 16 x {width} x {side}²",
            [floats(16, width, side, side), floats(width, width, 3, 3)],
            layer("conv2d", padding=1),
            target=1.5,
            headline=width == 128,
        )
        for width, side in RESNET_STAGES
    ),
    operation("softmax 2048²", [BIG], method("softmax", -1), target=1.3),
    operation("layer_norm 2048²", [BIG, ROW, ROW], layer_norm, target=1.3),
    operation("exp 2048²", [BIG], method("exp"), target=1),
    operation("gelu 2048²", [BIG], layer("gelu"), target=1),
    operation("sum, inner axis 2048²", [BIG], method("sum", 1), target=1),
    operation("sum, outer axis 2048²", [BIG], method("sum", 0), target=1),
    Case("add of 4 elements, from C", small_add, {BEST_PEER: 10}),
]
