"""wick and llama.cpp on each other's files. It compiles llama.cpp once, so it runs only with WICK_LLAMA_CPP=1."""

import ctypes
import importlib
import json
import math
import os
import re
import sys

import gguf
import pytest
import torch
import transformers
from text_corpus import assert_same, corpus, sentencepiece_keys
from text_driver import running_driver

from tests.reference.gguf_files import (
    FAMILIES,
    PRE_TOKENIZERS,
    TEXT,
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
from tests.reference.test_models import SMOLLM2
from tests.reference.test_models import TEXT as STORY

pytestmark = pytest.mark.skipif(not os.environ.get("WICK_LLAMA_CPP"), reason="needs WICK_LLAMA_CPP=1")
QUESTION, STORY_TOKENS = "What is the capital of France?", 512


@pytest.fixture(scope="module")
def llama_cpp():
    from bench.peers.programs import llama_cpp_folder

    sys.path.append(str(llama_cpp_folder().parent))
    return importlib.import_module("llama_cpp")


def opened(llama_cpp, path, **options):
    threads = int(os.environ.get("WICK_THREADS", "2"))
    return llama_cpp.Llama(str(path), verbose=False, n_threads=threads, n_threads_batch=threads, **options)


def their_logits(llama_cpp, path, ids):
    model = opened(llama_cpp, path, n_ctx=len(ids), logits_all=True)
    model.eval(ids)
    return torch.tensor(model.scores[: len(ids)])


@pytest.fixture(scope="module")
def bf16(tmp_path_factory):
    path = tmp_path_factory.mktemp("smollm2") / "bf16.gguf"
    wick("convert", SMOLLM2, "--out", path)
    return path


def quantized_by_llama_cpp(llama_cpp, source, path, kind):
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    assert llama_cpp.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(settings)) == 0


@pytest.mark.parametrize(
    "kind", ["wick bf16", "wick q8_0", "wick q4_0", "llama.cpp Q8_0", "llama.cpp Q4_0", "llama.cpp Q4_K_M"]
)
def test_both_run_the_file_with_the_same_ids_answer_and_perplexity(llama_cpp, bf16, kind, tmp_path):
    (writer, dtype), path = kind.split(), tmp_path / "model.gguf"
    if writer == "wick":
        wick("convert", SMOLLM2, "--dtype", dtype, "--out", path)
    else:
        quantized_by_llama_cpp(llama_cpp, bf16, path, dtype)
    tokenizer, theirs = transformers.AutoTokenizer.from_pretrained(SMOLLM2), opened(llama_cpp, path)
    messages = [{"role": "user", "content": QUESTION}]
    ours = wick_json("run", path, "--prompt", QUESTION, "--max-tokens", 10)
    answer = theirs.create_chat_completion(messages, temperature=0, max_tokens=10)
    assert ours["prompt_ids"] == tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    assert ours["prompt_ids"] == theirs.input_ids[: answer["usage"]["prompt_tokens"]].tolist()
    assert "Paris" in ours["text"] and "Paris" in answer["choices"][0]["message"]["content"]

    ids = tokenizer.encode(STORY)[: STORY_TOKENS - 1]
    (data := tmp_path / "story.txt").write_text(text := tokenizer.decode(ids), "utf-8")
    assert theirs.tokenize(text.encode()) == ids
    ids.append(tokenizer.eos_token_id)  # as eval ends a text
    measured = wick_json("eval", path, "--data", data, "--max-length", STORY_TOKENS)
    assert measured["data"]["labels"] == STORY_TOKENS - 1
    expected = math.exp(
        torch.nn.functional.cross_entropy(their_logits(llama_cpp, path, ids)[:-1], torch.tensor(ids[1:]))
    )
    print(f"{kind}: perplexity {measured['perplexity']:.3f} against {expected:.3f}; {json.dumps(ours['text'])}")
    path.unlink()
    assert measured["perplexity"] == pytest.approx(expected, rel=0.01)


def test_each_pre_tokenizer_splits_as_in_llama_cpp(llama_cpp, tmp_path):
    model, path, text = make_model(tmp_path, hidden=32), tmp_path / "a.gguf", f"<think>{TEXT}<|turn|>a</s>"
    for name in [*PRE_TOKENIZERS, None]:
        if name:
            save_tokenizer(make_tokenizer(name), tmp_path)
            wick("convert", tmp_path, "--out", path)
        else:
            write_gguf(path, keys_of(model) | {"tokenizer.ggml.pre": None}, tensors_of(model))
        ours = wick_json("run", path, "--raw", "--prompt", text, "--max-tokens", 0)["prompt_ids"]
        assert ours == opened(llama_cpp, path, vocab_only=True).tokenize(text.encode(), special=True), name


def test_biases_an_untied_head_and_the_k_types(llama_cpp, tmp_path):
    model, ids = make_model(tmp_path, tied=False, bias=True), torch.arange(10, 42)[None]
    plain, path = tmp_path / "f32.gguf", tmp_path / "k.gguf"
    wick("convert", tmp_path, "--out", plain)
    exact = model(ids).logits[0]
    assert (their_logits(llama_cpp, plain, ids[0].tolist()) - exact).norm() < 1e-3 * exact.norm()  # its cache is f16
    for kind in ("Q4_K_M", "Q5_K_M", "Q6_K"):
        quantized_by_llama_cpp(llama_cpp, plain, path, kind)
        assert kind[:4].lower() in {each["dtype"] for each in wick_json("inspect", path)["tensors"]}
        stored = {each.name: gguf.dequantize(each.data, each.tensor_type) for each in gguf.GGUFReader(path).tensors}
        for name, values in model.named_parameters():
            values[interleaved(name, torch.arange(len(values)))] = torch.tensor(stored[gguf_name(name)])
        exact = model(ids).logits[0]
        torch.testing.assert_close(wick_logits(path, ids, tmp_path, "f64")[0], exact, atol=1e-4, rtol=0)
        # Each rounds the inputs of its products to 8 bits in a way of its own, so both are held to the file's values.
        results = wick_logits(path, ids, tmp_path)[0], their_logits(llama_cpp, path, ids[0].tolist())
        ours, theirs = ((logits - exact).norm() / exact.norm() for logits in results)
        print(f"{kind}: relative error {ours:.4f} against {theirs:.4f}")
        assert ours < theirs


def test_a_sentencepiece_vocabulary_gives_the_ids_of_llama_cpp(llama_cpp, tmp_path):
    for adds_space in (True, False):
        keys = keys_of(make_model(tmp_path, hidden=32)) | sentencepiece_keys()
        path = write_gguf(tmp_path / f"{adds_space}.gguf", keys | {"tokenizer.ggml.add_space_prefix": adds_space}, {})
        theirs = opened(llama_cpp, path, vocab_only=True)
        with running_driver() as driver:
            driver.open_tokenizer(path)
            # This vocabulary has normal tokens for these, which wick uses. llama.cpp misses the one for NUL, merges
            # <0x41> into the byte token for "A", and makes the last two special.
            for text in (re.sub(r"\x00|<0x41>|<\|im_end\|>|<\|endoftext\|>", "", text) for text in corpus()):
                assert_same(driver.encode(text), theirs.tokenize(text.encode(), special=True), text)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_and_scaling_runs_there_as_in_transformers(llama_cpp, family, tmp_path):
    model, ids = make_model(tmp_path, hidden=128, **FAMILIES[family]), torch.arange(10, 110)[None]
    wick("convert", tmp_path, "--out", path := tmp_path / "a.gguf")
    exact = model(ids).logits[0]
    error = (their_logits(llama_cpp, path, ids[0].tolist()) - exact).norm() / exact.norm()
    print(f"{family}: relative error {error:.1e}")
    assert error < 1e-3  # its cache is f16
