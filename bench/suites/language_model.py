"""SmolLM2-135M from its BF16 weights"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from ..case import BEST_PEER, WICK, Case, Measure, Unfit
from ..machine import Outcome
from ..peers.models import TRANSFORMERS, Transformers, bf16_gguf, model_folder
from ..peers.programs import LLAMA_CPP, LlamaCpp, Program, Wick
from ..pytorch import NATIVE_BF16

PROMPT = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"
CHECKED_TOKENS = 7
WEIGHT_BYTES, LAYER_WEIGHTS = 269_030_016, 106_168_320
LAYERS, HIDDEN, CACHE_BYTES_PER_TOKEN = 30, 576, 30 * 2 * 192 * 4
ALLOWANCE, LONG_ALLOWANCE = "the weights + 60 MB", "with cache + 60 MB"
LONG_CONTEXT, LONG_DECODE = 4096, 32
LONG_TRAFFIC = WEIGHT_BYTES + LONG_CONTEXT * CACHE_BYTES_PER_TOKEN


def prefill_flops(tokens: int) -> float:
    return 2 * tokens * (LAYER_WEIGHTS + LAYERS * HIDDEN * tokens)


@cache
def programs() -> dict[str, Program]:
    both: dict[str, Program] = {WICK: Wick(model_folder()), LLAMA_CPP: LlamaCpp(bf16_gguf())}
    ours, theirs = (program.run(PROMPT, CHECKED_TOKENS).answer for program in both.values())
    if any(ours[key] != theirs[key] for key in ("prompt_ids", "output_ids")):
        raise Unfit("wick and llama.cpp give different tokens")
    return both


@cache
def everyone() -> dict[str, Program | Transformers]:
    peers = {
        f"{TRANSFORMERS} {name}": Transformers(dtype) for name, dtype in (("f32", "float32"), ("bf16", "bfloat16"))
    }
    answer = programs()[WICK].run(PROMPT, CHECKED_TOKENS).answer
    if any(peer.greedy(answer["prompt_ids"], CHECKED_TOKENS) != answer["output_ids"] for peer in peers.values()):
        raise Unfit("wick and transformers give different tokens")
    return {**programs(), **peers}


@cache
def everyone_in_bf16() -> dict[str, Program | Transformers]:
    """The peers round the activations of a product to bf16, and so does wick with this option."""
    ours = Wick(model_folder(), "--dtype", "bf16")
    if (
        ours.run(PROMPT, CHECKED_TOKENS).answer["output_ids"]
        != programs()[WICK].run(PROMPT, CHECKED_TOKENS).answer["output_ids"]
    ):
        raise Unfit("wick gives other tokens in bf16")
    return {name: peer for name, peer in everyone().items() if not name.endswith("f32")} | {WICK: ours}


def able_to_prefill() -> dict[str, Program | Transformers]:
    """Without instructions for them, PyTorch's products in bf16 take ten times as long as in f32."""
    return {name: peer for name, peer in everyone().items() if NATIVE_BF16 or not name.endswith("bf16")}


def each(
    contestants: Callable[[], dict[str, Any]], read: Callable[[Any], float], peers: str = BEST_PEER
) -> Callable[[], dict[str, Measure]]:
    return lambda: {name: partial(read, one) for name, one in contestants().items() if name.startswith((WICK, peers))}


def short_prompt_memory() -> dict[str, Measure]:
    return each(programs, lambda p: p.run(PROMPT, 1).peak_bytes)() | {ALLOWANCE: lambda: WEIGHT_BYTES + 60e6}


@cache
def long_run(program: Program) -> Outcome:
    """Several cases share it. The text counts on, so that no model ends it early."""
    outcome = program.run("".join(f" {number % 1000:03}" for number in range(LONG_CONTEXT // 4)), LONG_DECODE)
    if (len(outcome.answer["prompt_ids"]), len(outcome.answer["output_ids"])) != (LONG_CONTEXT, LONG_DECODE):
        raise Unfit("the long run has the wrong number of tokens")
    return outcome


def long_case(phase: str, name: str, tokens: int, **limits: Any) -> Case:
    measures = each(programs, lambda p: tokens / long_run(p).answer[f"{phase}_tokens_per_second"])
    return Case(name, measures, {LLAMA_CPP: 1}, tokens=tokens, most_rounds=1, **limits)


def growth_of_time() -> dict[str, Measure]:
    """If the pace of the arithmetic is kept, time grows only as attention needs."""
    wick, growth = programs()[WICK], prefill_flops(LONG_CONTEXT) / prefill_flops(512)
    return {
        WICK: lambda: LONG_CONTEXT / float(long_run(wick).answer["prefill_tokens_per_second"]),
        "wick's pace at 512": lambda: growth * wick.prefill_seconds(512),
    }


def growth_of_decoding() -> dict[str, Measure]:
    """The same for a token, which reads the weights and the cache. Each round has a run of its own."""
    wick, growth = programs()[WICK], LONG_TRAFFIC / WEIGHT_BYTES
    return {
        WICK: lambda: 1 / float(long_run.__wrapped__(wick).answer["decode_tokens_per_second"]),
        "wick's pace at first": lambda: growth * wick.decode_seconds(LONG_DECODE) / LONG_DECODE,
    }


def long_memory() -> dict[str, Measure]:
    needed = WEIGHT_BYTES + (LONG_CONTEXT + LONG_DECODE) * CACHE_BYTES_PER_TOKEN + 60e6
    return each(programs, lambda p: long_run(p).peak_bytes)() | {LONG_ALLOWANCE: lambda: needed}


def beside_a_busy_process() -> dict[str, Measure]:
    alone = partial(programs()[WICK].decode_seconds, 64)

    def disturbed() -> float:
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                return alone()
            finally:
                busy.kill()

    return {WICK: disturbed, "wick alone": alone}


IN_BF16 = Case(
    "Prefill 512 tokens, with --dtype bf16",
    each(everyone_in_bf16, lambda p: p.prefill_seconds(512)),
    {BEST_PEER: 1.5},
    tokens=512,
    headline=True,
)

CASES = [
    Case(
        "Decode 128 tokens",
        each(programs, lambda p: p.decode_seconds(128)),
        {LLAMA_CPP: 1.5},
        traffic=128 * WEIGHT_BYTES,
        tokens=128,
        headline=True,
    ),
    Case(  # fewer, since transformers is slow
        "Decode 32 tokens",
        each(everyone, lambda p: p.decode_seconds(32), TRANSFORMERS),
        {TRANSFORMERS: 2.5},
        traffic=32 * WEIGHT_BYTES,
        tokens=32,
        most_rounds=3,
        headline=True,
    ),
    Case(
        "Prefill 512 tokens",
        each(able_to_prefill, lambda p: p.prefill_seconds(512)),
        {LLAMA_CPP: 1.5, TRANSFORMERS: 1.5},
        flops=prefill_flops(512),
        tokens=512,
        headline=True,
    ),
    *([IN_BF16] if NATIVE_BF16 else []),
    Case("Start to first token", each(programs, lambda p: p.run(PROMPT, 1).seconds), {LLAMA_CPP: 1}, headline=True),
    Case("Peak memory for a short prompt", short_prompt_memory, {LLAMA_CPP: 1, ALLOWANCE: 1}, memory=True),
    long_case("prefill", "Prefill 4,096 tokens", LONG_CONTEXT, flops=prefill_flops(LONG_CONTEXT)),
    long_case(
        "decode",
        "Decode after 4,096 tokens",
        LONG_DECODE,
        traffic=LONG_DECODE * LONG_TRAFFIC,
    ),
    Case("Decode after 4,096 tokens, as the traffic grows", growth_of_decoding, {BEST_PEER: 0.85}, most_rounds=5),
    Case("Prefill 4,096 tokens, as the work grows", growth_of_time, {BEST_PEER: 0.85}, most_rounds=1),
    Case("Peak memory at 4,096 tokens", long_memory, {LLAMA_CPP: None, LONG_ALLOWANCE: 1}, memory=True, most_rounds=1),
    Case("Decode beside one busy process", beside_a_busy_process, {BEST_PEER: 0.4}, tokens=64, most_rounds=3),
]
