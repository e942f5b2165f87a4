"""Cases that run the same Python on wick and on PyTorch."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any

import torch
import wick

from .case import BEST_PEER, WICK, Case, Measure, Unfit, peer_notes, timer
from .machine import held_to_avx2

PYTORCH = "PyTorch"
NATIVE_BF16 = bool(torch.cpu._is_avx512_bf16_supported()) and not held_to_avx2()

Work = Callable[[Any, Any], Any]
"""Takes the module, wick or torch, and the list of operands. Gives a tensor or a sequence of tensors."""

# Of the largest expected value. The two libraries sum in different orders, and PyTorch rounds narrow floats on the way.
TOLERANCES = {torch.float64: 1e-11, torch.float32: 1e-4, torch.bfloat16: 2e-2, torch.float16: 4e-3}


@cache
def set_up_pytorch() -> None:
    torch.set_num_threads(wick.get_num_threads())
    blas = re.search(r"BLAS_INFO=(\w+)", torch.__config__.show())
    capability = torch.backends.cpu.get_cpu_capability()
    peer_notes[PYTORCH] = f"{torch.__version__}, eager, {capability} kernels, BLAS: {blas[1] if blas else 'unknown'}"


def to_wick(tensor: torch.Tensor) -> Any:
    """A copy in wick's own memory, with the same strides and the same need for a gradient."""
    return wick.from_dlpack(tensor.detach()).clone().requires_grad_(tensor.requires_grad)


def check_agreement(ours: Any, theirs: Any) -> None:
    if not isinstance(theirs, torch.Tensor):
        for pair in zip(ours, theirs, strict=True):
            check_agreement(*pair)
        return
    ours, theirs = torch.from_dlpack(ours.detach()), theirs.detach()
    scale = float(theirs.double().nan_to_num(0, 0, 0).abs().max()) if theirs.numel() else 0
    try:
        torch.testing.assert_close(ours, theirs, rtol=0, atol=TOLERANCES.get(theirs.dtype, 0) * scale, equal_nan=True)
    except AssertionError as difference:
        raise Unfit(f"wick and PyTorch differ: {difference}") from None


def versus_pytorch(
    name: str,
    operands: Callable[[], Sequence[torch.Tensor]],
    work: Work,
    target: float | None = None,
    *,
    check: Callable[[Any, Any], None] = check_agreement,
    **details: Any,
) -> Case:
    """Runs under inference_mode unless an operand requires a gradient. `details` are further fields of the Case."""

    def prepare() -> dict[str, Measure]:
        set_up_pytorch()
        torch.manual_seed(0)
        theirs = list(operands())
        ours = [to_wick(operand) for operand in theirs]
        mode = nullcontext if any(operand.requires_grad for operand in theirs) else torch.inference_mode

        def measure_pytorch() -> float:
            with mode():
                return timer(lambda: work(torch, theirs))()

        with mode():
            check(work(wick, ours), work(torch, theirs))
        return {WICK: timer(lambda: work(wick, ours)), PYTORCH: measure_pytorch}

    return Case(name, prepare, {BEST_PEER: target}, **details)
