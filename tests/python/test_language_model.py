"""wick.LanguageModel gives what transformers gave for the tiny models, in their expected.safetensors."""

from pathlib import Path

import pytest
import torch
import wick
from safetensors.torch import load_file

MODELS = Path(__file__).resolve().parents[1] / "fixtures" / "models"
PROMPT = "the cat naïve 猫"


def load(name, **options):
    return wick.LanguageModel(MODELS / name, **options), load_file(MODELS / name / "expected.safetensors")


def ids_of(tokens):
    return [token.id for token in tokens]


@pytest.mark.parametrize("name", ["llama", "gpt2"])
def test_logits_and_greedy_text(name):
    model, expected = load(name)
    logits = model(wick.from_dlpack(expected["input_ids"]))
    torch.testing.assert_close(torch.from_dlpack(logits), expected["logits"])
    assert model.encode(PROMPT).tolist() == expected["prompt_ids"].tolist()
    tokens = list(model.generate(PROMPT, max_tokens=24, temperature=0))
    assert ids_of(tokens) == expected["greedy_ids"].tolist()
    assert "".join(token.text for token in tokens).encode() == bytes(expected["greedy_text"].tolist())


def test_messages_ids_and_options():
    model, expected = load("llama")
    messages = [{"role": "system", "content": "be brief"}, {"role": "user", "content": PROMPT}]
    assert ids_of(model.generate(messages, max_tokens=24)) == expected["chat_greedy_ids"].tolist()
    ids, greedy = wick.from_dlpack(expected["prompt_ids"]), expected["greedy_ids"].tolist()
    assert ids_of(model.generate(ids, max_tokens=24, repetition_penalty=1.7)) == expected["penalized_ids"].tolist()

    def sample(**options):
        return ids_of(model.generate(ids, max_tokens=24, temperature=2.0, **options))

    assert sample(seed=1) == sample(seed=1) != sample(seed=2)
    assert sample(top_k=1) == sample(top_p=1e-6) == greedy


def test_a_generation_outlives_its_model():
    model, expected = load("llama")
    tokens = model.generate(PROMPT, max_tokens=24)
    del model
    assert ids_of(tokens) == expected["greedy_ids"].tolist()


def test_a_nul_is_text_like_any_other():
    model, _ = load("llama")
    assert model.decode(model.encode("a\0b 猫"), skip_special_tokens=True) == "a\0b 猫"


def test_dtype_device_and_quantize_reach_the_library():
    model, expected = load("llama", dtype=wick.float64, device="meta")
    logits = model(wick.from_dlpack(expected["input_ids"]))
    assert (logits.dtype, str(logits.device)) == (wick.float64, "meta")
    with pytest.raises(wick.Error, match="transposed"):
        load("gpt2", quantize=wick.q8_0)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda model: wick.LanguageModel(MODELS / "absent"), wick.Error, "absent"),
        (lambda model: wick.LanguageModel(3), TypeError, "name must be a str"),
        (lambda model: model.generate(3), TypeError, "a str, a Tensor or a list of dicts"),
        (lambda model: model.generate([{"role": "user"}]), TypeError, r"prompt\[0\]\['content'\] must be a str"),
        (lambda model: model.generate([{"role": "user", "content": "a"}]), ValueError, "template"),
        (lambda model: model.generate("a", top_p=2), ValueError, "top_p"),
        (lambda model: model.generate("a", max_tokens=-1), ValueError, "max_tokens"),
        (lambda model: list(model.generate(wick.tensor([10**6]))), wick.Error, "1000000"),
    ],
)
def test_mistakes_are_named(call, kind, message):
    with pytest.raises(kind, match=message):
        call(load("gpt2")[0])
