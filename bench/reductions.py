"""Times reductions, scans, sorting and random numbers beside PyTorch's, taking turns.

PYTHONPATH=python python bench/reductions.py [PART_OF_A_NAME ...]
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import wick

Work = Callable[[Any, Any], object]
SQUARE, LOGITS = (2048, 2048), (50_000,)

CASES: list[tuple[str, tuple[int, ...], str, Work]] = [
    ("sum, all axes", SQUARE, "float32", lambda T, x: x.sum()),
    ("sum, inner axis", SQUARE, "float32", lambda T, x: x.sum(1)),
    ("sum, outer axis", SQUARE, "float32", lambda T, x: x.sum(0)),
    ("sum, inner axis", SQUARE, "bfloat16", lambda T, x: x.sum(1)),
    ("sum, outer axis", SQUARE, "bfloat16", lambda T, x: x.sum(0)),
    ("sum, inner axis", (100_000, 10), "float32", lambda T, x: x.sum(1)),
    ("sum, outer axis", (100_000, 10), "float32", lambda T, x: x.sum(0)),
    ("sum, inner axis", (300_000, 3), "float32", lambda T, x: x.sum(1)),
    ("sum, outer axis", (300_000, 3), "float32", lambda T, x: x.sum(0)),
    ("sum, by channel", (64, 32, 28, 28), "float32", lambda T, x: x.sum((0, 2, 3))),
    ("sum, by channel", (64, 256, 7, 7), "float32", lambda T, x: x.sum((0, 2, 3))),
    ("amax, inner axis", SQUARE, "float32", lambda T, x: x.amax(1)),
    ("any", SQUARE, "bool", lambda T, x: x.any()),
    ("var, inner axis", SQUARE, "float32", lambda T, x: x.var(1)),
    ("argmax", LOGITS, "float32", lambda T, x: x.argmax()),
    ("argmax, inner axis", (100_000, 10), "float32", lambda T, x: x.argmax(1)),
    ("argmax, outer axis", (1024, 1024), "float32", lambda T, x: x.argmax(0)),
    ("topk 50", LOGITS, "float32", lambda T, x: x.topk(50)),
    ("topk 2", (4096, 64), "float32", lambda T, x: x.topk(2)),
    ("sort", LOGITS, "float32", lambda T, x: x.sort()),
    ("sort", LOGITS, "float64", lambda T, x: x.sort()),
    ("sort", (1024, 100), "float32", lambda T, x: x.sort()),
    ("median", LOGITS, "float32", lambda T, x: x.median()),
    ("cumsum, inner axis", (1024, 1024), "float32", lambda T, x: x.cumsum(1)),
    ("cumsum, outer axis", (1024, 1024), "float32", lambda T, x: x.cumsum(0)),
    ("rand", (1024, 1024), "float32", lambda T, x: T.rand_like(x)),
    ("randn", (1024, 1024), "float32", lambda T, x: T.randn_like(x)),
    ("dropout", (1024, 1024), "float32", lambda T, x: T.nn.functional.dropout(x, 0.1)),
    ("multinomial", LOGITS, "float32", lambda T, x: T.multinomial(x, 1)),
]


def seconds(work: Work, module: Any, x: Any) -> float:
    """The median of the later calls in a burst. During the first, the other library's threads still spin."""
    times: list[float] = []
    end = time.perf_counter() + 0.04
    while (start := time.perf_counter()) < end:
        work(module, x)
        times.append(time.perf_counter() - start)
    return statistics.median(times[len(times) // 2 :])


def main() -> None:
    torch.set_num_threads(wick.get_num_threads())
    print(f"{wick.get_num_threads()} threads; PyTorch {torch.__version__}, {torch.backends.cpu.get_cpu_capability()}")
    print(f"{'':46} {'wick, us':>9} {'PyTorch':>9} {'ratio':>6}")
    for name, shape, dtype, work in CASES:
        if sys.argv[1:] and not any(part in name for part in sys.argv[1:]):
            continue
        theirs = torch.rand(shape).to(getattr(torch, dtype))
        ours = wick.from_dlpack(theirs).clone()
        with torch.inference_mode():
            rounds = [(seconds(work, wick, ours), seconds(work, torch, theirs)) for _ in range(3)]
        mine, peer = (statistics.median(side) for side in zip(*rounds, strict=True))
        print(f"{f'{name} {dtype}{list(shape)}':46} {mine * 1e6:9.1f} {peer * 1e6:9.1f} {peer / mine:6.2f}")


if __name__ == "__main__":
    main()
