"""Tiny models for the tests of GGUF: as transformers saves them, and as the gguf package writes them."""

import json
import os
import subprocess
from pathlib import Path

import gguf
import tokenizers
import torch
import transformers
from gguf import GGMLQuantizationType, GGUFValueType
from safetensors.torch import load_file, save_file
from tokenizers import Regex, pre_tokenizers, processors

BUILD = Path(os.environ.get("WICK_BUILD", Path(__file__).parents[2] / "build/release"))
TEXT = "It's 12345 o'clock, and WE'LL pay $1000+7 to camelCase/path  \n\n\tx==3 naïve 猫が好き  "
TEMPLATE = "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
VOCABULARY, HEADS, KEY_HEADS, HEAD_WIDTH, LAYERS = 352, 4, 2, 32, 2

_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|%s| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER, _LOWER, _LEAD = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]", r"[^\r\n\p{L}\p{N}]?"
_CASED = f"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*|"
_CASED += r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_BYTES = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
_GPT2 = pre_tokenizers.ByteLevel(add_prefix_space=False)

# By GGUF's name: the steps, and whether whole words are looked up first and a text starts with its own token.
PRE_TOKENIZERS = {
    "gpt-2": ([_GPT2], False),
    "smollm": ([pre_tokenizers.Digits(individual_digits=True), _GPT2], False),
    "llama-bpe": ([pre_tokenizers.Split(Regex(_WORDS % r"\p{N}{1,3}"), "isolated"), _BYTES], True),
    "smaug-bpe": ([pre_tokenizers.Split(Regex(_WORDS % r"\p{N}{1,3}"), "isolated"), _BYTES], False),
    "qwen2": ([pre_tokenizers.Split(Regex(_WORDS % r"\p{N}"), "isolated"), _BYTES], False),
    "tekken": ([pre_tokenizers.Split(Regex(_CASED), "isolated"), _BYTES], True),
}

_SCALING = {"rope_theta": 300.0, "factor": 4.0, "original_max_position_embeddings": 32}
_LLAMA3 = {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0, **_SCALING}
# The arguments of make_model for the other families and the scalings that GGUF holds.
FAMILIES = {
    "llama3": {"rope_parameters": _LLAMA3},
    "mistral": {"model_type": "mistral", "sliding_window": None, "tied": False},
    "qwen2": {"model_type": "qwen2", "rope_parameters": {"rope_type": "linear", "rope_theta": 300.0, "factor": 2.0}},
    "qwen3": {"model_type": "qwen3", "rope_parameters": {"rope_type": "yarn", **_SCALING}},
}


def wick(*arguments, status=0):
    done = subprocess.run([BUILD / "wick", *map(str, arguments)], capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    return done


def wick_json(*arguments):
    return json.loads(wick(*arguments, "--json").stdout)


def wick_logits(model, ids, folder, dtype="f32"):
    given, written = folder / "ids.safetensors", folder / "logits.safetensors"
    save_file({"ids": ids.contiguous()}, given)
    subprocess.run([BUILD / "tests/reference/model_logits", model, dtype, given, written], check=True)
    return load_file(written)["logits"].float()


def make_tokenizer(pre="gpt-2"):
    """It learns its merges across the borders of words, so that each way to split a text gives other tokens."""
    steps, whole_words = PRE_TOKENIZERS[pre]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=whole_words))
    tokenizer.pre_tokenizer, tokenizer.decoder = _BYTES, tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=VOCABULARY - 6,
        special_tokens=["<s>", "</s>"],
        initial_alphabet=_BYTES.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([TEXT[start : start + 3] for start in range(len(TEXT))], trainer)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    tokenizer.add_special_tokens(["<|turn|>"])
    tokenizer.add_tokens([tokenizers.AddedToken("<think>", normalized=False)])
    if whole_words:
        tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return tokenizer


def save_tokenizer(tokenizer, folder):
    templates = {"default": TEMPLATE, "tool_use": "tools"}
    wrapped = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>", chat_template=templates
    )
    wrapped.save_pretrained(folder)


def make_model(folder, *, hidden=256, tied=True, bias=False, model_type="llama", **settings):
    """Its rows are whole blocks of every type, and its weights are exact in bf16 and in f16."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=VOCABULARY,
        hidden_size=hidden,
        intermediate_size=hidden,
        num_hidden_layers=LAYERS,
        num_attention_heads=HEADS,
        num_key_value_heads=KEY_HEADS,
        head_dim=HEAD_WIDTH,
        max_position_embeddings=128,
        rms_norm_eps=1e-3,
        tie_word_embeddings=tied,
        attention_bias=bias,
        mlp_bias=bias,
        bos_token_id=0,
        eos_token_id=[1, 5],
        **{"rope_parameters": {"rope_type": "default", "rope_theta": 300.0}} | settings,
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    for name, parameter in model.named_parameters():
        values = torch.randn_like(parameter) / hidden**0.5 + ("norm" in name)
        parameter.copy_(values.half().bfloat16())
    model.save_pretrained(folder)
    save_tokenizer(make_tokenizer(), folder)
    return model


def interleaved(name, values):
    if "q_proj" not in name and "k_proj" not in name:
        return values
    return values.unflatten(0, (-1, 2, HEAD_WIDTH // 2)).transpose(1, 2).flatten(0, 2)


def gguf_name(name):
    return gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, LAYERS).get_name(name, try_suffixes=[".weight", ".bias"])


def tensors_of(model, kind=GGMLQuantizationType.F32):
    """By GGUF's name, the type and the data."""
    tensors = {}
    for name, values in model.named_parameters():
        own = kind if values.dim() == 2 else GGMLQuantizationType.F32
        tensors[gguf_name(name)] = (own, gguf.quantize(interleaved(name, values).numpy(), own))
    return tensors


def keys_of(model):
    """The fewest that llama.cpp needs."""
    config, tokenizer = model.config, make_tokenizer()
    ids = range(tokenizer.get_vocab_size())
    added = {index: 3 if token.special else 4 for index, token in tokenizer.get_added_tokens_decoder().items()}
    spare = range(len(ids), VOCABULARY)
    return {
        "llama.context_length": config.max_position_embeddings,
        "llama.block_count": LAYERS,
        "llama.embedding_length": config.hidden_size,
        "llama.feed_forward_length": config.intermediate_size,
        "llama.attention.head_count": HEADS,
        "llama.attention.head_count_kv": KEY_HEADS,
        "llama.attention.key_length": HEAD_WIDTH,
        "llama.attention.value_length": HEAD_WIDTH,
        "llama.attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "llama.rope.freq_base": 300.0,
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        "tokenizer.ggml.tokens": [tokenizer.id_to_token(index) for index in ids] + [f"[PAD{index}]" for index in spare],
        "tokenizer.ggml.token_type": [added.get(index, 1) for index in ids] + [5] * len(spare),
        "tokenizer.ggml.merges": [" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]],
        "tokenizer.ggml.bos_token_id": 0,
        "tokenizer.ggml.eos_token_id": 1,
        "tokenizer.chat_template": TEMPLATE,
    }


def write_gguf(path, keys, tensors):
    """An entry of None is left out. A key's value may come as (type, value)."""
    writer = gguf.GGUFWriter(path, keys.get("general.architecture", "llama"))
    for key, value in keys.items():
        if isinstance(value, tuple):
            writer.add_key_value(key, value[1], value[0])
        elif value is not None and key != "general.architecture":
            writer.add_key_value(
                key, value, GGUFValueType.UINT32 if type(value) is int else GGUFValueType.get_type(value)
            )
    for name, entry in tensors.items():
        if entry is not None:
            writer.add_tensor(name, entry[1], raw_dtype=entry[0])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
