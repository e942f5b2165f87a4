"""LoRA adapters learn as much over quantized weights as over BF16. It takes SmolLM2, and WICK_SLOW_TESTS=1."""

import json
import os
import subprocess
from pathlib import Path
from pydoc_data.topics import topics

import pytest

WICK = Path(os.environ.get("WICK_BUILD", Path(__file__).parents[2] / "build/release")) / "wick"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRAINING = ("--lora-rank", 8, "--lr", 1e-3, "--steps", 24, "--batch-size", 2)


def wick(verb, *arguments):
    command = [WICK, verb, SMOLLM2, *map(str, arguments), "--max-length", "128", "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


@pytest.mark.skipif(not os.environ.get("WICK_SLOW_TESTS"), reason="set WICK_SLOW_TESTS=1")
def test_the_held_out_loss_falls_as_far(tmp_path):
    text, seen, held_out = topics["specialnames"], tmp_path / "seen.txt", tmp_path / "held-out.txt"
    seen.write_text(text[:24000], "utf-8")  # of Python's reference manual
    held_out.write_text(text[24000:30000], "utf-8")
    before, after = {}, {}
    for dtype in ("bf16", "q8_0", "q4_0"):
        how = () if dtype == "bf16" else ("--quantize", dtype)
        before[dtype] = wick("eval", *how, "--data", held_out)["loss"]
        wick("finetune", *how, "--data", seen, "--out", tmp_path / dtype, *TRAINING)
        after[dtype] = wick("eval", *how, "--data", held_out, "--adapter", tmp_path / dtype)["loss"]
        print(f"{dtype}: {before[dtype]:.3f} to {after[dtype]:.3f}")
    fall = {dtype: before[dtype] - after[dtype] for dtype in before}
    assert fall["bf16"] > 0.1 * before["bf16"]
    assert fall["q8_0"] > 0.9 * fall["bf16"] and fall["q4_0"] > 0.9 * fall["bf16"]
    assert after["q8_0"] == pytest.approx(after["bf16"], rel=0.01)
