"""Attention"""

from __future__ import annotations

from typing import Any

import torch

from ..case import Case
from ..pytorch import versus_pytorch

WIDTH = 64


def attention(
    name: str,
    target: float,
    *,
    batch: int = 1,
    key_heads: int = 9,
    queries: int = 512,
    keys: int = 512,
    dtype: torch.dtype = torch.float32,
    backward: bool = False,
    headline: bool = False,
) -> Case:
    heads, causal = 9, queries > 1
    shapes = [(batch, heads, queries, WIDTH), *[(batch, key_heads, keys, WIDTH)] * 2]

    def operands() -> list[torch.Tensor]:
        return [*(torch.randn(shape, dtype=dtype, requires_grad=backward) for shape in shapes), torch.randn(shapes[0])]

    def work(T: Any, x: Any) -> Any:
        out = T.nn.functional.scaled_dot_product_attention(*x[:3], is_causal=causal, enable_gqa=key_heads < heads)
        return T.autograd.grad(out, x[:3], x[3]) if backward else out

    # Two products forward, and five more backward, over the pairs that the causal rule leaves.
    pairs = batch * heads * queries * ((keys + 1) / 2 if causal else keys)
    flops = 2 * pairs * WIDTH * (7 if backward else 2)
    traffic = 2 * batch * key_heads * keys * WIDTH * dtype.itemsize
    return versus_pytorch(name, operands, work, target, flops=flops, traffic=traffic, headline=headline)


CASES = [
    attention("Causal attention (1, 9, 512, 64)", 2.5, headline=True),
    attention("Causal attention (1, 9, 512, 64), bf16", 2.5, dtype=torch.bfloat16),
    attention("Causal attention (1, 9, 2048, 64), 3 key heads", 1, key_heads=3, queries=2048, keys=2048),
    attention("One query in 9 heads, 2,048 keys in 3", 1, key_heads=3, queries=1, keys=2048),
    attention("Forward and backward, causal (1, 9, 512, 64)", 1, backward=True, headline=True),
    attention(
        "Forward and backward, causal (4, 9, 128, 64), 3 key heads",
        1,
        batch=4,
        key_heads=3,
        queries=128,
        keys=128,
        backward=True,
    ),
]
