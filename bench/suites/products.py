"""Matrix products"""

from __future__ import annotations

import math

import torch

from ..case import Case
from ..pytorch import NATIVE_BF16, Work, versus_pytorch

Shape = tuple[int, ...]
DTYPES = {"f32": torch.float32, "f64": torch.float64, "bf16": torch.bfloat16, "f16": torch.float16}
TARGETS = {"f32": 0.95, "f64": 0.95, "bf16": 1 if NATIVE_BF16 else 4, "f16": 10}
FLOOR = 0.85

FORMS: dict[str, Work] = {
    "{} @ {}": lambda T, x: x[0] @ x[1],
    "{} @ {}ᵀ": lambda T, x: T.nn.functional.linear(x[0], x[1]),
    "{}ᵀ @ {}": lambda T, x: x[0].t() @ x[1],
}
PLAIN, LINEAR, WEIGHT_GRADIENT = FORMS


def product(dtype: str, form: str, a: Shape, b: Shape, target: float | None = None, headline: bool = False) -> Case:
    columns = b[-2] if form == LINEAR else b[-1]
    outputs = math.prod(a) // a[0 if form == WEIGHT_GRADIENT else -1] * columns
    return versus_pytorch(
        f"{dtype} " + form.format(*(f"({', '.join(map(str, shape))})" for shape in (a, b))),
        lambda: [torch.randn(shape).to(DTYPES[dtype]) for shape in (a, b)],
        FORMS[form],
        target or TARGETS[dtype],
        flops=2 * math.prod(a) * columns * (2 if dtype == "f64" else 1),
        traffic=(math.prod(a) + math.prod(b) + outputs) * DTYPES[dtype].itemsize,
        headline=headline,
    )


CASES = [
    product("f32", PLAIN, (1024, 1024), (1024, 1024), headline=True),
    product("f32", PLAIN, (32, 128, 576), (576, 576)),
    product("f64", PLAIN, (1024, 1024), (1024, 1024)),
    product("f64", PLAIN, (32, 128, 576), (576, 576)),
    # Without instructions for them, PyTorch takes seconds over narrow floats at 1024.
    product("bf16", PLAIN, (384, 384), (384, 384)),
    product("f16", PLAIN, (384, 384), (384, 384)),
    product("bf16", LINEAR, (512, 576), (1536, 576), headline=True),
    product("f16", LINEAR, (512, 576), (1536, 576), FLOOR),
    # The three products of a linear layer in training.
    product("f32", LINEAR, (512, 576), (1536, 576)),
    product("f32", PLAIN, (512, 1536), (1536, 576)),
    product("f32", WEIGHT_GRADIENT, (512, 1536), (512, 576)),
    product("f64", LINEAR, (512, 576), (1536, 576)),
    # Small and odd sizes.
    product("f32", LINEAR, (64, 784), (256, 784)),
    product("f32", WEIGHT_GRADIENT, (64, 256), (64, 784)),
    product("f32", PLAIN, (257, 333), (333, 191), FLOOR),
    product("f32", PLAIN, (64, 65, 33), (64, 33, 65), FLOOR),
    product("f32", PLAIN, (10_000, 4, 4), (10_000, 4, 4), FLOOR),
    # Decoding, alone and in batches, with a weight that no cache holds.
    *(product("bf16", LINEAR, (rows, 576), (49_152, 576), 1) for rows in (1, 2, 3, 4, 8, 16, 32)),
    *(product("f32", PLAIN, (rows, 768), (768, 24_576), FLOOR) for rows in (1, 8, 32)),
    *(product("f32", LINEAR, (rows, 1001), (1003, 1001), FLOOR) for rows in (2, 7, 19, 23)),
]
