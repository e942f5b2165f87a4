"""Times `wick bench` beside transformers on one language model, and measures wick's peak memory.

    python bench/language_model.py [MODEL] [--wick build/release/wick] [--rounds 5]

The three contestants (wick, transformers in f32 and in bf16) take turns within each round, with the same number of
threads, so that a machine whose speed drifts treats them alike. Each phase is compared with the faster dtype.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

PHASES = ("prefill", "decode")
MEMORY_ALLOWANCE_MB = 60
PROMPT = "The capital of France is"

Rates = dict[str, float]  # tokens a second, by phase


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--wick", type=Path, default=Path(__file__).parents[1] / "build/release/wick")
    parser.add_argument("--prompt-tokens", type=int, default=512)
    parser.add_argument("--new-tokens", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, help="default: as many as wick takes")
    return parser.parse_args()


class Wick:
    def __init__(self, settings: argparse.Namespace) -> None:
        self.settings = settings
        self.threads = ["--threads", str(settings.threads)] if settings.threads else []

    def call(self, verb: str, *arguments: object) -> tuple[dict[str, Any], int]:
        """The verb's JSON, and the peak resident bytes of its process."""
        command = [self.settings.wick, verb, self.settings.model, "--json", *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"wick {verb} failed")
        return json.loads(output), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    def bench(self, prompt_tokens: int, new_tokens: int) -> dict[str, Any]:
        lengths = ("--prompt-tokens", prompt_tokens, "--new-tokens", new_tokens)
        return self.call("bench", *lengths, "--runs", 1, *self.threads)[0]

    def measure(self) -> Rates:
        result = self.bench(self.settings.prompt_tokens, self.settings.new_tokens)
        return {phase: result[f"{phase}_tokens_per_second"] for phase in PHASES}


class Transformers:
    """A bare loop over the model, which is faster than its generate method."""

    def __init__(self, settings: argparse.Namespace, dtype: str, threads: int) -> None:
        import torch
        import transformers

        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        torch.set_num_threads(threads)
        self.torch, self.settings = torch, settings
        self.model: Any = transformers.AutoModelForCausalLM.from_pretrained(settings.model, dtype=dtype)
        self.prompt = torch.randint(self.model.config.vocab_size, (1, settings.prompt_tokens))
        capability = torch.backends.cpu.get_cpu_capability()
        self.description = f"transformers {transformers.__version__}, torch {torch.__version__} ({capability})"

    def greedy(self, ids: Any, count: int) -> list[int]:
        tokens, cache = [], None
        with self.torch.inference_mode():
            for _ in range(count):
                result = self.model(self.torch.as_tensor(ids), cache=cache, use_cache=True, logits_to_keep=1)
                ids, cache = result.logits[:, -1].argmax(-1, keepdim=True), result.cache
                tokens.append(int(ids))
        return tokens

    def measure(self) -> Rates:
        prompt_tokens, new_tokens = self.settings.prompt_tokens, self.settings.new_tokens
        self.greedy(self.prompt[:, :8], 2)  # wick warms up in each round too
        return {
            "prefill": prompt_tokens / seconds(lambda: self.greedy(self.prompt, 1)),
            "decode": new_tokens / seconds(lambda: self.greedy(self.prompt[:, :1], new_tokens)),
        }


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


def spread(values: list[float], digits: int) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def print_phase(phase: str, tokens: int, rounds: list[dict[str, Rates]]) -> None:
    rates = {name: [each[name][phase] for each in rounds] for name in rounds[0]}
    peer = max((name for name in rates if name != "wick"), key=lambda name: statistics.median(rates[name]))
    print(f"\n{phase}, {tokens} tokens: tokens a second, median (least to most) of {len(rounds)} rounds")
    for name, values in rates.items():
        print(f"  {name:<24}{spread(values, 1)}")
    ratios = [ours / theirs for ours, theirs in zip(rates["wick"], rates[peer], strict=True)]
    print(f"  {'ratio':<24}{spread(ratios, 2)} times {peer}")


def main() -> None:
    settings = parse_arguments()
    wick = Wick(settings)
    # Before torch is imported: Linux starts a child's peak at its parent's size.
    weights = wick.call("inspect")[0]["bytes"]
    answer, peak = wick.call("run", "--prompt", PROMPT, "--max-tokens", 32, "--temperature", 0, *wick.threads)
    setup = wick.bench(0, 0)

    peers = {
        f"transformers {dtype}": Transformers(settings, dtype, setup["threads"]) for dtype in ("float32", "bfloat16")
    }
    exact = peers["transformers float32"]
    if exact.greedy([answer["prompt_ids"]], len(answer["output_ids"])) != answer["output_ids"]:
        sys.exit("wick and transformers give different tokens, so there is nothing to compare")
    print(f"{settings.model} on {processor()}, {setup['threads']} threads")
    print(f"wick in {setup['dtype']} ({setup['device_description']}); {exact.description}", flush=True)

    for peer in peers.values():
        peer.greedy(peer.prompt, 1)
    contestants: dict[str, Wick | Transformers] = {"wick": wick, **peers}
    rounds = [{name: each.measure() for name, each in contestants.items()} for _ in range(settings.rounds)]
    print_phase("prefill", settings.prompt_tokens, rounds)
    print_phase("decode", settings.new_tokens, rounds)
    print(
        f"\npeak resident memory for a short prompt: {peak / 1e6:.1f} MB, or the weights ({weights / 1e6:.1f} MB) "
        f"plus {(peak - weights) / 1e6:.1f} MB; the target is at most plus {MEMORY_ALLOWANCE_MB} MB"
    )


if __name__ == "__main__":
    main()
