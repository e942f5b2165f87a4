"""SmolLM2-135M from the GGUF files that llama.cpp quantizes"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from ..case import WICK, Case, Measure, Unfit
from ..machine import run_program
from ..peers.models import bf16_gguf
from ..peers.programs import LLAMA_CPP, LlamaCpp, Program, Wick
from .language_model import CHECKED_TOKENS, PROMPT

# By file: the bytes of its weights, and the least ratios for decode and prefill.
FILES = {"Q8_0": (143_025_408, 1.7, 3.0), "Q4_0": (89_941_248, 1.9, 3.0), "Q4_K_M": (103_668_480, 1.0, 1.0)}
MOST_MEMORY = 1.1


def quantized_gguf(kind: str) -> Path:
    import gguf

    source = bf16_gguf()
    path = source.with_name(source.name.replace("bf16", kind.lower()))
    if not path.exists():
        part = path.with_suffix(".part")
        run_program(LlamaCpp(source).driver, "quantize", source, part, gguf.LlamaFileType[f"MOSTLY_{kind}"].value)
        part.rename(path)
    return path


@cache
def programs(kind: str) -> dict[str, Program]:
    both: dict[str, Program] = {WICK: Wick(quantized_gguf(kind)), LLAMA_CPP: LlamaCpp(quantized_gguf(kind))}
    ours, theirs = (program.run(PROMPT, CHECKED_TOKENS).answer for program in both.values())
    if any(ours[key] != theirs[key] for key in ("prompt_ids", "output_ids")):
        raise Unfit("wick and llama.cpp give different tokens")
    return both


def each(kind: str, read: Callable[[Program], float]) -> Callable[[], dict[str, Measure]]:
    return lambda: {name: partial(read, program) for name, program in programs(kind).items()}


def cases_of(kind: str, weight_bytes: int, decode: float, prefill: float) -> list[Case]:
    return [
        Case(
            f"Decode 128 tokens, {kind}",
            each(kind, lambda p: p.decode_seconds(128)),
            {LLAMA_CPP: decode},
            traffic=128 * weight_bytes,
            tokens=128,
            headline=kind == "Q4_0",
        ),
        Case(
            f"Prefill 512 tokens, {kind}",
            each(kind, lambda p: p.prefill_seconds(512)),
            {LLAMA_CPP: prefill},
            tokens=512,
            headline=kind == "Q4_0",
        ),
        Case(
            f"Start to first token, {kind}",
            each(kind, lambda p: p.run(PROMPT, 1).seconds),
            {LLAMA_CPP: None},
            most_rounds=3,
        ),
        Case(
            f"Peak memory for 128 tokens, {kind}",
            each(kind, lambda p: p.run(" 1 2 3 4", 128).peak_bytes),
            {LLAMA_CPP: round(1 / MOST_MEMORY, 2)},
            memory=True,
            most_rounds=1,
        ),
    ]


CASES = [case for kind, figures in FILES.items() for case in cases_of(kind, *figures)]
