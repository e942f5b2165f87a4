"""Training"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
import wick

from ..case import BEST_PEER, BUILD, ROOT, WICK, Case, Measure, Unfit, timer
from ..machine import Outcome, run_program
from ..peers.models import TRANSFORMERS, model_folder
from ..pytorch import PYTORCH, set_up_pytorch, to_wick

Shape = tuple[int, ...]
Network = Callable[[Any, Any, list[Any]], Any]
"""Takes the library's nn.functional, the input and the parameters, and gives logits."""

BATCH, CHECKED_STEPS = 64, 3
TOKENS, WEIGHTS = 4 * 128, 134_515_008


def check_losses(ours: list[float], theirs: list[float]) -> None:
    if not all(math.isclose(*pair, rel_tol=1e-3) for pair in zip(ours, theirs, strict=True)):
        raise Unfit(f"the losses differ: {ours} and {theirs}")


def mlp(F: Any, x: Any, p: list[Any]) -> Any:
    return F.linear(F.relu(F.linear(x, p[0], p[1])), p[2], p[3])


def cnn(F: Any, x: Any, p: list[Any]) -> Any:
    x = F.max_pool2d(F.relu(F.conv2d(x, p[0], p[1], padding=1)), 2)
    x = F.max_pool2d(F.relu(F.conv2d(x, p[2], p[3], padding=1)), 2)
    return F.linear(x.flatten(1), p[4], p[5])


def stepper(T: Any, network: Network, tensors: list[Any], **options: bool) -> Callable[[], float]:
    x, labels, *parameters = tensors
    optimizer = T.optim.AdamW(parameters, lr=1e-6, **options)

    def step() -> float:
        optimizer.zero_grad()
        loss = T.nn.functional.cross_entropy(network(T.nn.functional, x, parameters), labels)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def small_steps(network: Network, example: Shape, weights: list[Shape]) -> dict[str, Measure]:
    """Both run from Python."""
    set_up_pytorch()
    torch.manual_seed(0)
    tensors = [torch.randn(BATCH, *example), torch.randint(10, (BATCH,))]
    for shape in weights:
        tensors += [
            (torch.randn(size) / math.sqrt(math.prod(shape[1:]))).requires_grad_() for size in (shape, shape[0])
        ]
    copies = [to_wick(tensor) for tensor in tensors]
    steps = {WICK: stepper(wick, network, copies), PYTORCH: stepper(torch, network, tensors, fused=True)}
    check_losses(*([step() for _ in range(CHECKED_STEPS)] for step in steps.values()))
    return {name: timer(step, 0.1) for name, step in steps.items()}


@cache
def fine_tuning_runs() -> dict[str, Outcome]:
    runs = {
        WICK: run_program(BUILD / "bench/fine_tuning", model_folder()),
        TRANSFORMERS: run_program(
            sys.executable, ROOT / "bench/peers/fine_tuning.py", model_folder(), wick.get_num_threads()
        ),
    }
    check_losses(*([step["loss"] for step in run.answer["steps"]] for run in runs.values()))
    return runs


def fine_tuning_steps() -> dict[str, Measure]:
    """A round reads one step of each run. The first step also makes the optimizer's state, and is left out."""
    later = {
        name: iter([step["seconds"] for step in run.answer["steps"][1:]]) for name, run in fine_tuning_runs().items()
    }
    return {name: steps.__next__ for name, steps in later.items()}


def fine_tuning_memory() -> dict[str, Measure]:
    return {name: partial(float, run.peak_bytes) for name, run in fine_tuning_runs().items()}


CASES = [
    Case("MLP 784-256-10, a step of 64", partial(small_steps, mlp, (784,), [(256, 784), (10, 256)]), {BEST_PEER: 2.5}),
    Case(
        "CNN of two layers, a step of 64 x 28²",
        partial(small_steps, cnn, (1, 28, 28), [(32, 1, 3, 3), (64, 32, 3, 3), (10, 64 * 7 * 7)]),
        {BEST_PEER: 2.5},
        headline=True,
    ),
    Case(
        "Fine-tuning SmolLM2-135M, 4 x 128, f32",
        fine_tuning_steps,
        {BEST_PEER: 1.4},
        flops=6 * TOKENS * WEIGHTS,
        tokens=TOKENS,
        most_rounds=3,
        headline=True,
    ),
    Case("Peak memory in fine-tuning", fine_tuning_memory, {BEST_PEER: 1.25}, memory=True, most_rounds=1),
]
