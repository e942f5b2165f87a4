"""GGUF against the gguf package, tokenizers and transformers, on tiny models."""

import copy
import json

import gguf
import numpy as np
import peft
import pytest
import tokenizers
import torch
import transformers
from gguf import GGMLQuantizationType as Type
from gguf import GGUFValueType
from safetensors.torch import load_file, save_file

from tests.reference.gguf_files import (
    FAMILIES,
    LAYERS,
    PRE_TOKENIZERS,
    TEXT,
    VOCABULARY,
    gguf_name,
    interleaved,
    keys_of,
    make_model,
    make_tokenizer,
    save_tokenizer,
    tensors_of,
    wick,
    wick_json,
    wick_logits,
    write_gguf,
)

IDS = torch.randint(VOCABULARY, (2, 24), generator=torch.Generator().manual_seed(1))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    return folder, make_model(folder)


@pytest.fixture(scope="module")
def parts(tiny):
    return keys_of(tiny[1]), tensors_of(tiny[1])


def converted(source, path, *options):
    wick("convert", source, "--out", path, *options)
    return path


def read_keys(path):
    return {key: field.contents() for key, field in gguf.GGUFReader(path).fields.items()}


def read_tensors(path):
    return {each.name: (each.tensor_type, each.data.tobytes()) for each in gguf.GGUFReader(path).tensors}


def prompt_ids(model, *options):
    return wick_json("run", model, "--max-tokens", 0, *options)["prompt_ids"]


# ---- What wick writes ----


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16", "q8_0", "q4_0"])
def test_the_bytes_are_those_of_the_gguf_package(tiny, dtype, tmp_path):
    folder, model = tiny
    expected = tensors_of(model, Type[dtype.upper()])
    if dtype == "q4_0":
        expected["token_embd.weight"] = tensors_of(model, Type.Q8_0)["token_embd.weight"]
    expected = {name: (kind, data.tobytes()) for name, (kind, data) in expected.items()}
    direct = converted(folder, tmp_path / "direct.gguf", "--dtype", dtype)
    again = converted(converted(folder, tmp_path / "f32.gguf"), tmp_path / "again.gguf", "--dtype", dtype)
    for path in (direct, again):
        assert read_tensors(path) == expected
        assert gguf.LlamaFileType(read_keys(path)["general.file_type"]).name.endswith(f"_{dtype.upper()}")


def test_the_keys_are_those_that_llama_cpp_needs(tiny, parts, tmp_path):
    keys = read_keys(converted(tiny[0], tmp_path / "a.gguf"))
    more = {
        "tokenizer.ggml.eot_token_id": 5,
        "tokenizer.chat_templates": ["tool_use"],
        "tokenizer.chat_template.tool_use": "tools",
    }
    for key, value in (parts[0] | more).items():
        assert keys[key] == (np.float32(value) if isinstance(value, float) else value), key


def test_biases_and_an_untied_head_go_there_and_back(tmp_path):
    model = make_model(tmp_path / "model", hidden=32, tied=False, bias=True)
    theirs = write_gguf(tmp_path / "theirs.gguf", keys_of(model), tensors_of(model))
    assert read_tensors(converted(tmp_path / "model", tmp_path / "ours.gguf")) == read_tensors(theirs)
    torch.testing.assert_close(wick_logits(theirs, IDS, tmp_path), model(IDS).logits, atol=1e-4, rtol=0)
    back = converted(theirs, tmp_path / "back")
    torch.testing.assert_close(transformers.AutoModelForCausalLM.from_pretrained(back)(IDS).logits, model(IDS).logits)
    messages = [{"role": "user", "content": TEXT}]
    ids = [
        transformers.AutoTokenizer.from_pretrained(place).apply_chat_template(messages)["input_ids"]
        for place in (back, tmp_path / "model")
    ]
    assert ids[0] == ids[1] == prompt_ids(theirs, "--prompt", TEXT)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_goes_there_and_back(family, tmp_path):
    model = make_model(tmp_path / "model", hidden=128, **FAMILIES[family])
    path, name = converted(tmp_path / "model", tmp_path / "a.gguf"), family if "qwen" in family else "llama"
    assert read_keys(path)["general.architecture"] == name
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[name.upper()], LAYERS)
    stored = {each.name: torch.tensor(each.data) for each in gguf.GGUFReader(path).tensors}
    expected = {
        names.get_name(key, try_suffixes=[".weight", ".bias"]): interleaved(key, values) if name == "llama" else values
        for key, values in model.named_parameters()
    }
    if family == "llama3":
        expected["rope_freqs.weight"] = 300.0 ** -(torch.arange(16) / 16) / model.model.rotary_emb.inv_freq
    torch.testing.assert_close(stored, expected)
    torch.testing.assert_close(wick_logits(path, IDS, tmp_path), model(IDS).logits, atol=1e-4, rtol=0)
    back = transformers.AutoModelForCausalLM.from_pretrained(converted(path, tmp_path / "back"))
    torch.testing.assert_close(back(IDS).logits, model(IDS).logits)


@pytest.mark.parametrize(("width", "factor"), [(64, 32.0), (128, 8.0)], ids=["3.2 1B", "3.1 8B"])
def test_the_published_scalings_of_llama_3_are_read_off_their_divisors(width, factor, tmp_path):
    scaling = {"rope_type": "llama3", "factor": factor, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    scaling |= {"original_max_position_embeddings": 8192}
    sizes = {"vocab_size": 8, "hidden_size": width, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.LlamaConfig(
        num_hidden_layers=1, max_position_embeddings=131072, rope_parameters=scaling | {"rope_theta": 5e5}, **sizes
    )
    model = transformers.LlamaForCausalLM(config)
    model.save_pretrained(tmp_path / "model")
    path = converted(tmp_path / "model", tmp_path / "a.gguf")
    # With transformers' rounding, as in a file from elsewhere.
    divisors = next(each for each in gguf.GGUFReader(path, "r+").tensors if each.name == "rope_freqs.weight").data
    divisors[:] = 5e5 ** -(torch.arange(0, width, 2) / width) / model.model.rotary_emb.inv_freq
    assert json.loads((converted(path, tmp_path / "back") / "config.json").read_text())["rope_scaling"] == scaling


def test_each_pre_tokenizer_goes_there_and_back(tmp_path):
    folder, text, seen = tmp_path / "model", f"<think>{TEXT}<|turn|>a</s>", set()
    make_model(folder, hidden=32)
    for name in PRE_TOKENIZERS:
        save_tokenizer(tokenizer := make_tokenizer(name), folder)
        path, expected = converted(folder, tmp_path / "a.gguf"), tokenizer.encode(text).ids
        assert read_keys(path)["tokenizer.ggml.pre"] == name
        assert prompt_ids(path, "--raw", "--prompt", text) == expected
        back = tokenizers.Tokenizer.from_file(str(converted(path, tmp_path / "back") / "tokenizer.json"))
        assert back.encode(text).ids == expected
        assert back.decode(expected) == tokenizer.decode(expected)
        seen.add(tuple(expected))
    assert len(seen) == len(PRE_TOKENIZERS)


def test_sampling_settings_are_kept(tmp_path):
    make_model(tmp_path, hidden=32)
    settings = {"do_sample": True, "temperature": 0.75, "top_k": 9, "top_p": 0.875, "repetition_penalty": 1.25}
    (tmp_path / "generation_config.json").write_text(json.dumps(settings))
    path = converted(tmp_path, tmp_path / "a.gguf")
    keys, names = read_keys(path), gguf.Keys.General
    assert [
        keys[key]
        for key in (names.SAMPLING_TEMP, names.SAMPLING_TOP_K, names.SAMPLING_TOP_P, names.SAMPLING_PENALTY_REPEAT)
    ] == [0.75, 9, 0.875, 1.25]
    outputs = [
        wick_json("run", model, "--prompt", "a", "--seed", 1, "--max-tokens", 30)["output_ids"]
        for model in (tmp_path, path)
    ]
    assert outputs[0] == outputs[1]


def test_plain_tensors_keep_their_names_and_dtypes(tmp_path):
    dtypes = (
        torch.int8,
        torch.int16,
        torch.int32,
        torch.int64,
        torch.float16,
        torch.bfloat16,
        torch.float32,
        torch.float64,
    )
    tensors = {str(dtype): (torch.randn(2, 3, 32) * 50).to(dtype) for dtype in dtypes}
    tensors |= {
        "uneven": torch.randn(3, 5),
        "vector": torch.randn(32),
        "scalar": torch.tensor(2.5),
        "empty": torch.zeros(0, 32),
    }
    save_file(tensors, source := tmp_path / "a.safetensors", metadata={"note": "kept"})
    path = converted(source, tmp_path / "a.gguf")
    torch.testing.assert_close(load_file(converted(path, tmp_path / "b.safetensors")), tensors, atol=0, rtol=0)
    assert wick_json("inspect", tmp_path / "b.safetensors", "--metadata")["note"] == "kept"

    del tensors["scalar"], tensors["empty"]  # which the gguf package does not read
    save_file(tensors, source)
    assert "uneven" in wick("convert", source, "--out", path, "--dtype", "q8_0").stderr
    for name, (kind, data) in read_tensors(path).items():
        if tensors[name].is_floating_point() and tensors[name].dim() == 3:
            assert (kind, data) == (Type.Q8_0, gguf.quantize(tensors[name].float().numpy(), Type.Q8_0).tobytes())
        else:
            assert data == tensors[name].numpy().tobytes()


# ---- What wick reads ----


def test_every_type_of_value_and_of_tensor_is_listed(tmp_path):
    numbers = {"UINT8": 255, "INT8": -128, "UINT16": 65535, "INT16": -2, "UINT32": 2**32 - 1, "INT32": -(2**31)}
    numbers |= {"UINT64": 2**64 - 1, "INT64": -(2**63), "FLOAT32": 1e-5, "FLOAT64": 1 / 3, "BOOL": True}
    others = {"text": 'a "猫"\n', "lists": [[1, 2], [3]], "texts": ["", "b"]}
    kinds = [
        kind for kind in Type if kind != Type.Q8_1
    ]  # no file holds that, and the package and ggml differ on its size
    sizes = {kind: gguf.GGML_QUANT_SIZES[kind] for kind in kinds}
    tensors = {kind.name: (kind, np.zeros((3, 2 * sizes[kind][1]), np.uint8)) for kind in kinds}
    path = write_gguf(
        tmp_path / "a.gguf", {name: (GGUFValueType[name], value) for name, value in numbers.items()} | others, tensors
    )
    assert wick_json("inspect", path, "--metadata") == {"general.architecture": "llama"} | numbers | others
    listed = [(each["dtype"].upper(), each["shape"], each["bytes"]) for each in wick_json("inspect", path)["tensors"]]
    assert listed == [(kind.name, [3, 2 * length], 6 * size) for kind, (length, size) in sizes.items()]


def random_blocks(kind, rows, generator):
    """The package decodes the K types but does not encode them. Each row is one block, with small scales."""
    blocks = generator.integers(0, 256, (rows, gguf.GGML_QUANT_SIZES[kind][1]), dtype=np.uint8)
    scales = {Type.Q4_K: [2e-4, 15e-4], Type.Q5_K: [1e-4, 15e-4], Type.Q6_K: [4e-5]}[kind]
    blocks[:, slice(-2, None) if kind == Type.Q6_K else slice(4)] = np.float16(scales).view(np.uint8)
    return blocks


def test_a_model_of_every_block_type_gives_the_logits_of_its_values(tiny, parts, tmp_path):
    model, tensors, generator = copy.deepcopy(tiny[1]), dict(parts[1]), np.random.default_rng(0)
    kinds = {"embed_tokens": Type.Q6_K, "q_proj": Type.Q4_K, "k_proj": Type.Q5_K, "v_proj": Type.Q5_0}
    kinds |= {"o_proj": Type.Q8_0, "gate_proj": Type.Q4_0, "up_proj": Type.Q4_1, "down_proj": Type.Q5_1}
    for name, values in model.named_parameters():
        if kind := kinds.get(name.split(".")[-2]):
            is_k = kind.name.endswith("K")
            data = random_blocks(kind, len(values), generator) if is_k else gguf.quantize(values.numpy(), kind)
            tensors[gguf_name(name)] = (kind, data)
            values[interleaved(name, torch.arange(len(values)))] = torch.from_numpy(gguf.dequantize(data, kind))
    path, expected = write_gguf(tmp_path / "a.gguf", parts[0], tensors), model(IDS).logits
    torch.testing.assert_close(wick_logits(path, IDS, tmp_path, "f64"), expected, atol=1e-4, rtol=0)
    # In f32 each of a dozen products in a row rounds its input to 8 bits, by about half a percent.
    assert (wick_logits(path, IDS, tmp_path) - expected).norm() < 0.03 * expected.norm()
    back = load_file(converted(path, tmp_path / "a.safetensors", "--dtype", "f32"))
    torch.testing.assert_close(back, dict(model.named_parameters()))


ZEROS = (Type.F32, np.zeros(16, np.float32))
FAULTS = [
    ({"general.architecture": "mamba"}, {}, 'general.architecture is "mamba"'),
    ({"llama.block_count": 1}, {}, "llama.block_count is 1, but the file has the tensor blk.1."),
    ({"llama.block_count": 3}, {}, "blk.2.attn_norm.weight is missing"),
    ({"llama.embedding_length": None}, {}, "llama.embedding_length is missing"),
    ({"llama.context_length": "long"}, {}, 'llama.context_length is "long"'),
    ({"llama.feed_forward_length": 512}, {}, "blk.0.ffn_gate.weight"),
    ({"llama.attention.head_count": 0}, {}, "llama.attention.head_count is 0"),
    ({"llama.attention.head_count_kv": 3}, {}, "llama.attention.head_count_kv is 3"),
    ({"llama.attention.head_count_kv": [2, 2]}, {}, "llama.attention.head_count_kv is [2,2]"),
    ({"llama.attention.value_length": 16}, {}, "llama.attention.value_length is 16"),
    ({"llama.attention.layer_norm_rms_epsilon": float("nan")}, {}, "layer_norm_rms_epsilon is NaN"),
    ({"llama.rope.dimension_count": 16}, {}, "llama.rope.dimension_count is 16"),
    ({"llama.rope.scaling.type": "longrope"}, {}, 'llama.rope.scaling.type is "longrope"'),
    ({"llama.rope.scaling.factor": -2.0}, {}, "llama.rope.scaling.factor is -2.0"),
    ({"llama.rope.scaling.attn_factor": 2.0}, {}, "llama.rope.scaling.attn_factor is 2.0"),
    ({"llama.rope.scaling.factor": 2.0}, {"rope_freqs.weight": ZEROS}, "rope_freqs.weight scales too"),
    ({"llama.expert_count": 8}, {}, "llama.expert_count is 8"),
    ({"llama.vocab_size": 300}, {}, "llama.vocab_size is 300"),
    ({"split.count": 2}, {}, "split.count is 2"),
    ({"tokenizer.ggml.model": "rwkv"}, {}, 'tokenizer.ggml.model is "rwkv"'),
    ({"tokenizer.ggml.model": "llama"}, {}, "tokenizer.ggml.scores is missing"),
    ({"tokenizer.ggml.pre": "new"}, {}, 'tokenizer.ggml.pre is "new"'),
    ({"tokenizer.ggml.tokens": [1] * VOCABULARY}, {}, "tokenizer.ggml.tokens is [1,"),
    ({"tokenizer.ggml.tokens": ["a"] * VOCABULARY}, {}, 'tokenizer.ggml.merges: model: the token "a" is listed twice'),
    ({"tokenizer.ggml.token_type": [1]}, {}, "tokenizer.ggml.token_type is [1]"),
    ({"tokenizer.ggml.merges": None}, {}, "tokenizer.ggml.merges is missing"),
    ({"tokenizer.ggml.merges": ["a zz"]}, {}, 'tokenizer.ggml.merges: model: merge 0 needs the token "zz"'),
    ({"tokenizer.ggml.eos_token_id": VOCABULARY}, {}, f"tokenizer.ggml.eos_token_id is {VOCABULARY}"),
    ({"tokenizer.ggml.add_bos_token": True, "tokenizer.ggml.bos_token_id": None}, {}, "bos_token_id is missing"),
    ({"tokenizer.chat_template": 1}, {}, "tokenizer.chat_template is 1"),
    ({"tokenizer.chat_template": "{% if %}"}, {}, "the chat template in"),
    ({}, {"output_norm.weight": None}, "output_norm.weight is missing"),
    ({}, {"output_norm.weight": ZEROS}, "output_norm.weight: the file has [16]"),
    ({}, {"output_norm.weight": (Type.I32, np.ones(256, np.int32))}, "output_norm.weight holds integers"),
    ({}, {"rope_freqs.weight": ZEROS}, "rope_freqs.weight is not a scaling of Llama 3's kind"),
    ({}, {"rope_freqs.weight": (Type.F32, np.arange(1, 17, dtype=np.float32))}, "rope_freqs.weight is not a scaling"),
    ({}, {"rope_freqs.weight": (Type.F32, np.ones(4, np.float32))}, "rope_freqs.weight must be 16 values in f32"),
    ({}, {"blk.0.attn_q_norm.weight": ZEROS}, "blk.0.attn_q_norm.weight"),
    ({}, {"blk.1.attn_v.weight": (Type.Q2_K, np.zeros((64, 84), np.uint8))}, "blk.1.attn_v.weight in"),
]


@pytest.mark.parametrize(("keys", "tensors", "message"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_an_inconsistent_model_is_refused_by_tensor_or_key(parts, keys, tensors, message, tmp_path):
    path = write_gguf(tmp_path / "a.gguf", parts[0] | keys, parts[1] | tensors)
    complaint = wick("run", path, "--prompt", "a", status=1).stderr
    assert message in complaint and complaint.count("\n") == 1


# ---- The verbs ----


def test_check_and_bench_take_a_file(parts, tmp_path):
    path = write_gguf(tmp_path / "a.gguf", *parts)
    assert wick_json("check", tmp_path)["ok"]
    assert (
        wick_json("bench", path, "--prompt-tokens", 4, "--new-tokens", 2, "--runs", 1)["decode_tokens_per_second"] > 0
    )
    write_gguf(path, parts[0], parts[1] | {"blk.0.ffn_up.weight": None, "blk.1.attn_q.weight": ZEROS})
    found = json.loads(wick("check", path, "--json", status=1).stdout)
    assert [each["name"] for each in found["missing"] + found["misshapen"]] == [
        "blk.0.ffn_up.weight",
        "blk.1.attn_q.weight",
    ]


def test_quantizing_at_load_is_running_the_quantized_file(tiny, tmp_path):
    (data := tmp_path / "data.txt").write_text(TEXT)
    ids, plain = torch.tensor([make_tokenizer().encode(TEXT + "</s>").ids]), converted(tiny[0], tmp_path / "plain.gguf")
    exact = wick_json("eval", plain, "--data", data)["loss"]
    assert exact == pytest.approx(tiny[1](ids, labels=ids).loss.item(), abs=1e-4)
    for dtype in ("q8_0", "q4_0"):
        loss = wick_json("eval", converted(plain, tmp_path / "a.gguf", "--dtype", dtype), "--data", data)["loss"]
        assert wick_json("eval", plain, "--data", data, "--quantize", dtype)["loss"] == loss != exact
    assert "stay as they are" in wick("eval", tmp_path / "a.gguf", "--data", data, "--quantize", "q8_0").stderr
    assert "takes q8_0 or q4_0" in wick("run", plain, "--quantize", "f16", status=2).stderr


def test_fine_tuning_a_file_is_fine_tuning_its_folder(tmp_path):
    model = make_model(folder := tmp_path / "model", hidden=32)
    (data := tmp_path / "data.txt").write_text(TEXT)
    path, before = converted(folder, tmp_path / "model.gguf"), model(IDS).logits

    def tuned(source, out, *options):
        wick("finetune", source, "--data", data, "--out", tmp_path / out, "--steps", 3, "--lr", 1e-2, *options)
        logits = wick_logits(converted(tmp_path / out, tmp_path / "tuned.gguf"), IDS, tmp_path)
        assert (logits - before).abs().max() > 0.1
        return logits

    torch.testing.assert_close(tuned(path, "a"), tuned(folder, "b"), atol=1e-3, rtol=0)
    merged = tuned(path, "lora", "--lora-rank", 2, "--lora-targets", "q_proj,k_proj")
    adapted = peft.PeftModel.from_pretrained(model, tmp_path / "lora")
    torch.testing.assert_close(merged, adapted(IDS).logits, atol=1e-4, rtol=0)
