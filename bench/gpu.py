"""Times a GPU beside PyTorch, in turns, on random data and on random weights of SmolLM2-135M's shape."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers
import wick

from .case import BUILD
from .pytorch import check_agreement, to_wick

ROUNDS, NEW_TOKENS, PROMPT_TOKENS = 3, 128, 512
DECODE_TARGET = 3
BF16, F32 = torch.bfloat16, torch.float32

SMOLLM2 = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}


def attend(m: Any, x: Any) -> Any:
    return m.nn.functional.scaled_dot_product_attention(*x, is_causal=x[0].shape[2] > 1)


def linear(m: Any, x: Any) -> Any:
    return m.nn.functional.linear(*x)


# Each has its operands' dtype and shapes, and its work on the module, wick or torch.
OPERATIONS: dict[str, tuple[torch.dtype, list[tuple[int, ...]], Callable[[Any, Any], Any]]] = {
    "add, 16 f32": (F32, [(16,)] * 2, lambda m, x: x[0] + x[1]),
    "add, 4096 x 4096 f32": (F32, [(4096, 4096)] * 2, lambda m, x: x[0] + x[1]),
    "gelu, 4096 x 4096 bf16": (BF16, [(4096, 4096)], lambda m, x: m.nn.functional.gelu(x[0])),
    "sum, 4096 x 4096 f32": (F32, [(4096, 4096)], lambda m, x: x[0].sum(0)),
    "softmax, 4096 x 4096 bf16": (BF16, [(4096, 4096)], lambda m, x: m.softmax(x[0], -1)),
    "layer_norm, 4096 x 4096 bf16": (BF16, [(4096, 4096)], lambda m, x: m.nn.functional.layer_norm(x[0], (4096,))),
    "linear, 4096 cubed bf16": (BF16, [(4096, 4096)] * 2, linear),
    "linear, 1 x 4096 x 14336 bf16": (BF16, [(1, 4096), (14336, 4096)], linear),
    "attention, 9 heads of 512 bf16": (BF16, [(1, 9, 512, 64)] * 3, attend),
    "attention, 16 heads of 2048 bf16": (BF16, [(1, 16, 2048, 128)] * 3, attend),
    "attention, 1 query on 4096 bf16": (BF16, [(1, 9, 1, 64), (1, 9, 4096, 64), (1, 9, 4096, 64)], attend),
}


def seconds_each(work: Callable[[], Any], wait: Callable[[], None], count: int) -> float:
    wait()
    start = time.perf_counter()
    for _ in range(count):
        work()
    wait()
    return (time.perf_counter() - start) / count


def medians(contestants: list[Callable[[], float]]) -> list[float]:
    """The first round warms up."""
    rounds = [[measure() for measure in contestants] for _ in range(1 + ROUNDS)]
    return [statistics.median(readings) for readings in zip(*rounds[1:], strict=True)]


def show(name: str, ours: float, theirs: float, unit: str, ratio: float) -> None:
    print(f"{name:36}{ours:12.1f}{theirs:12.1f} {unit:9}{ratio:6.2f}x", flush=True)


def time_operations(device: str) -> None:
    for name, (dtype, shapes, work) in OPERATIONS.items():
        operands = [torch.randn(shape, dtype=dtype) for shape in shapes]
        ours, theirs = [to_wick(x).to(device) for x in operands], [x.cuda() for x in operands]
        check_agreement(work(wick, ours).to("cpu"), work(torch, theirs).cpu())
        count = 2000 if operands[0].numel() < 100 else 100
        own, other = medians(
            [
                partial(seconds_each, partial(work, wick, ours), wick.device(device).synchronize, count),
                partial(seconds_each, partial(work, torch, theirs), torch.cuda.synchronize, count),
            ]
        )
        show(name, own * 1e6, other * 1e6, "us", other / own)


def wick_rate(folder: str, device: str, phase: str) -> float:
    """Each run warms itself up."""
    lengths = (0, NEW_TOKENS) if phase == "decode" else (PROMPT_TOKENS, 0)
    command = [str(BUILD / "wick"), "bench", folder, "--device", device, "--dtype", "bf16", "--json"]
    command += ["--prompt-tokens", str(lengths[0]), "--new-tokens", str(lengths[1])]
    return float(json.loads(subprocess.check_output(command))[f"{phase}_tokens_per_second"])


def transformers_rate(model: Any, phase: str) -> float:
    """A bare loop, which is faster than generate. Like wick, it reads each token."""
    prompt, steps = (1, NEW_TOKENS) if phase == "decode" else (PROMPT_TOKENS, 1)
    ids, past = torch.arange(prompt, device="cuda")[None], {}
    start = time.perf_counter()
    for _ in range(steps):
        result = model(ids, use_cache=True, logits_to_keep=1, **past)
        ids = result.logits[:, -1].argmax(-1, keepdim=True)
        past = {key: value for key, value in result.items() if key != "logits"}
        int(ids)
    return prompt * steps / (time.perf_counter() - start)


def time_model(device: str) -> float:
    """Gives the ratio in decode, against the faster of transformers' two kinds of attention."""
    auto: Any = transformers.AutoModelForCausalLM
    ratios = {}
    with tempfile.TemporaryDirectory() as folder:
        auto.from_config(transformers.AutoConfig.for_model("llama", **SMOLLM2), dtype=BF16).save_pretrained(folder)
        peers = [
            auto.from_pretrained(folder, dtype=BF16, attn_implementation=kind).cuda() for kind in ("sdpa", "eager")
        ]
        for phase, tokens in (("decode", NEW_TOKENS), ("prefill", PROMPT_TOKENS)):
            own, *others = medians(
                [partial(wick_rate, folder, device, phase), *(partial(transformers_rate, p, phase) for p in peers)]
            )
            ratios[phase] = own / max(others)
            show(f"SmolLM2's shape, {phase} {tokens}", own, max(others), "tokens/s", ratios[phase])
    return ratios["decode"]


def main() -> None:
    device = sys.argv[1]
    if not torch.cuda.is_available():
        print("This PyTorch has no GPU, so nothing was timed.")
        return
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    torch.manual_seed(0)
    print(f"{device}: {wick.device(device).description}")
    print(f"PyTorch {torch.__version__} and transformers {transformers.__version__} on {torch.cuda.get_device_name()}")
    print(f"{'':36}{'wick':>12}{'PyTorch':>12}{'speed':>17}")
    with torch.inference_mode():
        time_operations(device)
        ratio = time_model(device)
    print(f"Decode {'meets' if ratio >= DECODE_TARGET else 'MISSES'} its target of {DECODE_TARGET}x.")


if __name__ == "__main__":
    main()
