"""LoRA adapters learn as much over quantized weights as over BF16. It takes SmolLM2, and WICK_SLOW_TESTS=1."""

import os
from pydoc_data.topics import topics

import pytest

from tests.reference.gguf_files import wick_json
from tests.reference.test_models import SMOLLM2

TRAINING = ("--lora-rank", 8, "--lr", 1e-3, "--steps", 66, "--batch-size", 2)


def wick(verb, *arguments):
    return wick_json(verb, SMOLLM2, *arguments, "--max-length", 128)


@pytest.mark.skipif(not os.environ.get("WICK_SLOW_TESTS"), reason="set WICK_SLOW_TESTS=1")
def test_the_loss_falls_as_far(tmp_path):
    text, seen, held_out = topics["specialnames"], tmp_path / "seen.txt", tmp_path / "held-out.txt"
    seen.write_text(text[:24000], "utf-8")  # of Python's reference manual
    held_out.write_text(text[24000:30000], "utf-8")
    before, after = {}, {}
    for dtype in ("bf16", "q8_0", "q4_0"):
        how = () if dtype == "bf16" else ("--quantize", dtype)
        wick("finetune", *how, "--data", seen, "--out", tmp_path / dtype, *TRAINING)
        for data in (seen, held_out):
            before[dtype, data] = wick("eval", *how, "--data", data)["loss"]
            after[dtype, data] = wick("eval", *how, "--data", data, "--adapter", tmp_path / dtype)["loss"]
            print(f"{dtype}, {data.stem}: {before[dtype, data]:.3f} to {after[dtype, data]:.3f}")
    fall = {key: before[key] - after[key] for key in before}
    assert fall["bf16", seen] > 0.1 * before["bf16", seen] and fall["bf16", held_out] > 0
    for data in (seen, held_out):
        assert fall["q8_0", data] > 0.9 * fall["bf16", data] and fall["q4_0", data] > 0.9 * fall["bf16", data]
        assert after["q8_0", data] == pytest.approx(after["bf16", data], rel=0.01)
