"""Tiny random encoders against transformers and sentence-transformers: results, gradients, dropout and saving."""

import json

import pytest
import torch
import transformers
import wick
from safetensors.torch import load_file, save_file
from wick._generated import c
from wick._handle import check

from tests.fixtures.make_encoders import LABELS, TEXTS, VOCABULARY, sentence_model, tiny, tokenizer
from tests.reference.encoders import Encoder, command, distance, embed
from tests.reference.layers import state_of, to_torch, to_wick

EXACT = {"rtol": 1e-9, "atol": 1e-10}
WHOLE, IMAGE = "ForSequenceClassification", "ForImageClassification"
TEXT_FAMILIES = ("Bert", "Roberta", "DistilBert")
MODELS = [
    *[
        (family, head, {})
        for family in TEXT_FAMILIES
        for head in ("Model", WHOLE, "ForTokenClassification", "ForQuestionAnswering", "ForMaskedLM")
    ],
    ("XLMRoberta", WHOLE, {}),
    ("Bert", "ForPreTraining", {"hidden_act": "relu"}),
    ("Bert", "ForMaskedLM", {"tie_word_embeddings": False}),
    ("Roberta", "ForMaskedLM", {"hidden_act": "silu", "pad_token_id": 3}),
    ("DistilBert", WHOLE, {"activation": "relu", **LABELS}),
    ("ViT", "Model", {}),
    ("ViT", IMAGE, LABELS),
    ("ViT", IMAGE, {"qkv_bias": False, "image_size": [12, 14], "patch_size": [4, 3], "num_channels": 1}),
    ("ResNet", "Model", {}),
    ("ResNet", IMAGE, LABELS),
    ("ResNet", IMAGE, {"layer_type": "basic", "downsample_in_first_stage": True, "num_channels": 1}),
    ("ResNet", IMAGE, {"downsample_in_bottleneck": True, "hidden_act": "silu"}),
]
DROPOUTS = {
    "Bert": ("hidden_dropout_prob", "attention_probs_dropout_prob", "classifier_dropout"),
    "DistilBert": ("dropout", "attention_dropout", "seq_classif_dropout", "qa_dropout"),
    "ViT": ("hidden_dropout_prob", "attention_probs_dropout_prob"),
    "ResNet": (),
}
DROPOUTS["Roberta"] = DROPOUTS["XLMRoberta"] = DROPOUTS["Bert"]


def inputs_for(config):
    if hasattr(config, "num_channels"):
        size = getattr(config, "image_size", [21, 18])
        sides = size if isinstance(size, list) else [size, size]
        return {"pixel_values": torch.randn(3, config.num_channels, *sides, dtype=torch.float64)}
    mask = torch.tensor([[1] * 7, [1] * 4 + [0] * 3, [0] * 2 + [1] * 5])
    inputs = {"input_ids": torch.randint(5, len(VOCABULARY), (3, 7)).masked_fill(mask == 0, config.pad_token_id)}
    if hasattr(config, "type_vocab_size"):
        inputs["token_type_ids"] = torch.randint(config.type_vocab_size, (3, 7))
    return inputs | {"attention_mask": mask}


def result_of(model, inputs):
    out = model(**inputs)
    if "start_logits" in out:
        return torch.stack([out.start_logits, out.end_logits], -1)
    return next(out[key] for key in ("logits", "prediction_logits", "last_hidden_state") if key in out)


def twins(folder, family, head, settings):
    theirs = tiny(family, head, **settings).double()
    theirs.save_pretrained(folder)
    return Encoder(folder, c.WK_F64), theirs, inputs_for(theirs.config)


def as_saved(model, folder, values):
    """A tensor for each parameter, under the names that the model's files have."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.copy_(values(parameter))
    model.save_pretrained(folder)
    return load_file(folder / "model.safetensors")


@pytest.mark.parametrize(("family", "head", "settings"), MODELS, ids=lambda value: str(value)[:40])
def test_results_gradients_and_saving(tmp_path, family, head, settings):
    ours, theirs, inputs = twins(tmp_path / "model", family, head, dict.fromkeys(DROPOUTS[family], 0.0) | settings)
    function = "hidden_states" if head == "Model" else "logits"
    with torch.no_grad():
        expected = result_of(theirs, inputs)
        hidden = theirs.base_model(**inputs).last_hidden_state
    torch.testing.assert_close(to_torch(ours.call(function, inputs)), expected, **EXACT)
    torch.testing.assert_close(to_torch(ours.call("hidden_states", inputs)), hidden, **EXACT)

    check(c.wk_model_save(ours.model, str(tmp_path / "saved").encode(), c.WK_AUTO))
    again, notes = type(theirs).from_pretrained(tmp_path / "saved", output_loading_info=True)
    assert not any(notes.values())
    torch.testing.assert_close(result_of(again, inputs), expected, **EXACT)

    check(c.wk_weights_set_trainable(ours.weights, b"*", True))
    c.wk_weights_set_training(ours.weights, True)
    direction = torch.randn_like(expected)
    (ours.call(function, inputs) * to_wick(direction)).sum().backward()
    (result_of(theirs.train(), inputs) * direction).sum().backward()
    wanted = as_saved(theirs, tmp_path / "grads", lambda p: 0 * p if p.grad is None else p.grad)
    state = state_of(ours.weights)
    for name, value in wanted.items():
        own = state[name]
        if own.requires_grad and own.grad is None:
            assert not value.any(), name
        else:  # a batch norm's running statistics are no parameters, and have moved
            torch.testing.assert_close(to_torch(own.grad if own.requires_grad else own), value, **EXACT, msg=name)


@pytest.mark.parametrize(
    ("family", "head", "key"),
    [
        (family, head, key)
        for family in ("Bert", "Roberta", "DistilBert", "ViT")
        for head in ([IMAGE] if family == "ViT" else [WHOLE, "ForTokenClassification", "ForQuestionAnswering"])
        for key in DROPOUTS[family]
    ],
)
def test_each_dropout_is_where_transformers_has_it(tmp_path, family, head, key):
    """A dropout of 1 leaves nothing to chance."""
    ours, theirs, inputs = twins(tmp_path, family, head, dict.fromkeys(DROPOUTS[family], 0.0) | {key: 1.0})
    torch.testing.assert_close(ours.logits(inputs), result_of(theirs, inputs), **EXACT)
    c.wk_weights_set_training(ours.weights, True)
    theirs.set_attn_implementation("eager")
    torch.testing.assert_close(ours.logits(inputs), result_of(theirs.train(), inputs), **EXACT)


@pytest.mark.parametrize(("family", "head"), [("Bert", WHOLE), ("ViT", IMAGE), ("ResNet", IMAGE)])
@pytest.mark.parametrize("dtype", ["bf16", "f16"])
def test_a_model_converted_to_a_narrow_float(tmp_path, family, head, dtype):
    _, theirs, inputs = twins(tmp_path / "wide", family, head, {})
    command("convert", tmp_path / "wide", "--out", tmp_path / "narrow", "--dtype", dtype)
    assert command("check", tmp_path / "narrow")["unused"] == []
    narrow = type(theirs).from_pretrained(tmp_path / "narrow", dtype=torch.float64)
    expected = result_of(narrow, inputs).detach()
    assert 1e-5 < distance(expected, result_of(theirs, inputs).detach()) < 0.1
    torch.testing.assert_close(Encoder(tmp_path / "narrow").logits(inputs).double(), expected, rtol=1e-5, atol=1e-5)
    own_dtype = Encoder(tmp_path / "narrow", getattr(c, f"WK_{dtype.upper()}")).logits(inputs)
    assert distance(own_dtype.double(), expected) < 16 * torch.finfo(own_dtype.dtype).eps * expected.abs().max()


def old_names(name):
    return name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta")


@pytest.mark.parametrize(("family", "head", "rename"), [("Bert", WHOLE, old_names), ("ViT", IMAGE, str)])
def test_the_other_names_of_weights(tmp_path, family, head, rename):
    _, theirs, inputs = twins(tmp_path, family, head, {})
    save_file({rename(name): value for name, value in theirs.state_dict().items()}, tmp_path / "model.safetensors")
    torch.testing.assert_close(Encoder(tmp_path, c.WK_F64).logits(inputs), result_of(theirs, inputs), **EXACT)


@pytest.mark.parametrize(
    "settings",
    [LABELS, {"num_labels": 1}, {"problem_type": "multi_label_classification"}, {"problem_type": "regression"}],
    ids=str,
)
def test_classify_scores_as_the_pipeline_does(tmp_path, settings):
    tiny("Bert", WHOLE, **settings).save_pretrained(tmp_path)
    tokenizer().save_pretrained(tmp_path)
    pipeline = transformers.pipeline("text-classification", str(tmp_path), top_k=None, device="cpu")
    texts = TEXTS[:2]
    for options, rows in [([], texts), (["--pair", "bad"], [{"text": text, "text_pair": "bad"} for text in texts])]:
        results = command("classify", tmp_path, "--text", *texts, *options)["results"]
        for ours, theirs in zip(results, pipeline(rows), strict=True):
            assert [each["label"] for each in ours["labels"]] == [each["label"] for each in theirs]
            scores = [each["score"] for each in theirs]
            assert [each["score"] for each in ours["labels"]] == pytest.approx(scores, abs=1e-5)


MODES = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


def projections(m):
    return [m.Dense(8, 9, activation_function=torch.nn.GELU()), m.Normalize(), m.Dense(9, 5, False, None)]


@pytest.mark.parametrize(
    ("pooling", "after", "settings"),
    [
        (MODES[::-1], lambda m: [], {}),
        ("cls", projections, {"truncate_dim": 4}),
        ("mean", lambda m: [m.Normalize()], {"prompts": {"query": "cat: "}, "default_prompt_name": "query"}),
    ],
)
def test_embeddings_are_those_of_sentence_transformers(tmp_path, pooling, after, settings):
    theirs = sentence_model(tmp_path / "model", pooling, after, **settings)
    texts = [*TEXTS, "", " cat "]
    assert distance(embed(tmp_path / "model", texts), theirs.encode(texts, convert_to_tensor=True)) < 1e-5
    prompted = theirs.encode(texts, prompt="dog ", convert_to_tensor=True)
    assert distance(embed(tmp_path / "model", texts, "--prompt", "dog "), prompted) < 1e-5

    command("convert", tmp_path / "model", "--out", tmp_path / "copy")
    again = type(theirs)(str(tmp_path / "copy"), device="cpu")
    assert distance(again.encode(texts, prompt="dog ", convert_to_tensor=True), prompted) == 0


def test_adapters_pass_to_and_from_peft(tmp_path):
    import peft

    ours, theirs, inputs = twins(tmp_path / "model", "Bert", "Model", {})
    plain = result_of(theirs, inputs).detach()
    settings = peft.LoraConfig(task_type="FEATURE_EXTRACTION", r=2, init_lora_weights=False)
    adapted = peft.get_peft_model(theirs, settings).eval()
    adapted.save_pretrained(tmp_path / "theirs")
    expected = result_of(adapted, inputs).detach()
    assert distance(expected, plain) > 0.01
    check(c.wk_lora_load(ours.weights, str(tmp_path / "theirs").encode(), False))
    torch.testing.assert_close(to_torch(ours.call("hidden_states", inputs)), expected, **EXACT)

    check(c.wk_lora_save(ours.weights, str(tmp_path / "ours").encode(), None))
    again = peft.PeftModel.from_pretrained(type(theirs).from_pretrained(tmp_path / "model"), tmp_path / "ours")
    torch.testing.assert_close(result_of(again, inputs), expected, **EXACT)


def test_the_older_spelling_of_pooling_and_the_gradients_of_embeddings(tmp_path):
    theirs = sentence_model(tmp_path, "mean", lambda m: [m.Normalize()])
    switches = ["lasttoken", "weightedmean_tokens", "mean_sqrt_len_tokens", "mean_tokens", "max_tokens", "cls_token"]
    older = {"word_embedding_dimension": 8} | {f"pooling_mode_{name}": True for name in switches}
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps(older))
    theirs, ours = type(theirs)(str(tmp_path), device="cpu").double().eval(), Encoder(tmp_path, c.WK_F64)
    check(c.wk_weights_set_trainable(ours.weights, b"*", True))
    inputs = inputs_for(theirs[0].auto_model.config)
    result, expected = ours.call("embeddings", inputs), theirs(dict(inputs))["sentence_embedding"]
    torch.testing.assert_close(to_torch(result), expected, **EXACT)
    direction = torch.randn_like(expected)
    name = "embeddings.position_embeddings.weight"
    (gradient,) = wick.autograd.grad(result, [state_of(ours.weights)[name]], to_wick(direction))
    (wanted,) = torch.autograd.grad(expected, theirs[0].auto_model.get_parameter(name), direction)
    torch.testing.assert_close(to_torch(gradient), wanted, **EXACT)
