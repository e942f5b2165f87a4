"""An encoder of the C library, called on PyTorch's tensors, and the command."""

import ctypes
import json
import os
import subprocess
from pathlib import Path

import torch
from wick._generated import c

from tests.reference.layers import held, tensor, to_torch, to_wick

ROOT = Path(__file__).parents[2]
WICK = Path(os.environ.get("WICK_BUILD", ROOT / "build/release")) / "wick"


def command(verb, *arguments):
    """The JSON of a run that succeeds with no warning but that of texts that were cut."""
    done = subprocess.run([WICK, verb, "--json", *map(str, arguments)], capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "unused" not in done.stderr, done.stderr
    return json.loads(done.stdout)


class Encoder:
    def __init__(self, name, dtype=c.WK_F32):
        self.model = held(c.wk_model_load(str(name).encode(), dtype, None))
        self.weights = held(c.wk_model_weights(self.model))

    def call(self, function, inputs):
        """A wick tensor, from transformers' keyword arguments."""
        first = "pixel_values" if "pixel_values" in inputs else "input_ids"
        operands = [to_wick(inputs.get(key)) for key in (first, "attention_mask", "token_type_ids")]
        return tensor(getattr(c, f"wk_model_{function}")(self.model, *operands))

    def logits(self, inputs):
        return to_torch(self.call("logits", inputs))

    def classify(self, texts, pairs=None):
        tokenizer = held(c.wk_tokenizer_open(c.wk_model_path(self.model)))
        rows = (c.wk_text_pair * len(texts))()
        for index, text in enumerate(texts):
            rows[index] = c.wk_text_pair(text.encode(), pairs[index].encode() if pairs else None)
        return to_torch(tensor(c.wk_classify(self.model, tokenizer, ctypes.byref(rows), len(rows), None)))


def embed(name, texts, *options):
    return torch.tensor(command("embed", name, *options, "--", *texts)["embeddings"])


def distance(ours, theirs):
    assert ours.shape == theirs.shape
    return float((ours - theirs).abs().max())
