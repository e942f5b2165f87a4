"""The language model that is timed: its files, and transformers running it."""

from __future__ import annotations

import json
import time
from functools import cache
from pathlib import Path
from typing import Any

import torch

from ..case import CACHE, peer_notes
from ..pytorch import set_up_pytorch

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TRANSFORMERS = "transformers"


@cache
def model_folder() -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    disable_progress_bars()
    return Path(snapshot_download(MODEL, allow_patterns=["model.safetensors", "*config.json", "tokenizer.json"]))


def _describe(writer: Any, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    vocabulary, special = tokenizer["model"]["vocab"], {token["id"] for token in tokenizer["added_tokens"]}
    normal, control = 1, 3
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([control if index in special else normal for index in range(len(vocabulary))])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


@cache
def bf16_gguf() -> Path:
    """The model as llama.cpp reads it."""
    import gguf
    from safetensors.torch import load_file

    folder = model_folder()
    path = CACHE / f"{folder.name}-bf16.gguf"
    if path.exists():
        return path
    CACHE.mkdir(parents=True, exist_ok=True)
    config, tokenizer = (json.loads((folder / f"{name}.json").read_text("utf-8")) for name in ("config", "tokenizer"))
    writer = gguf.GGUFWriter(path.with_suffix(".part"), "llama")
    _describe(writer, config, tokenizer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, weight in load_file(folder / "model.safetensors").items():
        own_name = str(names.get_name(name, try_suffixes=[".weight"]))
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, and transformers the two halves
            weight = weight.unflatten(0, (-1, 2, half_head)).transpose(1, 2).flatten(0, 2)
        if weight.dim() == 1:
            writer.add_tensor(own_name, weight.float().numpy())
        else:
            writer.add_tensor(own_name, weight.view(torch.uint8).numpy(), raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()  # type: ignore[no-untyped-call]
    return path.with_suffix(".part").rename(path)


class Transformers:
    """A bare loop over the model, which is faster than its generate method."""

    def __init__(self, dtype: str) -> None:
        import transformers

        set_up_pytorch()
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        self.model: Any = transformers.AutoModelForCausalLM.from_pretrained(model_folder(), dtype=dtype)
        self.greedy([0] * 8, 2)
        peer_notes[TRANSFORMERS] = f"{transformers.__version__}, a bare loop under inference_mode, in f32 and in bf16"

    def greedy(self, prompt: list[int], count: int) -> list[int]:
        ids, tokens, past = torch.tensor([prompt]), [], None
        with torch.inference_mode():
            for _ in range(count):
                result = self.model(ids, cache=past, use_cache=True, logits_to_keep=1)
                ids, past = result.logits[:, -1].argmax(-1, keepdim=True), result.cache
                tokens.append(int(ids))
        return tokens

    def _seconds(self, prompt_tokens: int, new_tokens: int) -> float:
        start = time.perf_counter()
        self.greedy(list(range(prompt_tokens)), new_tokens)
        return time.perf_counter() - start

    def prefill_seconds(self, tokens: int) -> float:
        return self._seconds(tokens, 1)

    def decode_seconds(self, tokens: int) -> float:
        return self._seconds(1, tokens)
