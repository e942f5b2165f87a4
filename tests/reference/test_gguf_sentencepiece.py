"""GGUF files with a SentencePiece vocabulary, against the definition of its merging and against `tokenizers`.
test_llama_cpp.py compares them with llama.cpp."""

import math
import re

import pytest
from text_corpus import assert_same, sentencepiece_keys, small_corpus
from text_driver import WickError, running_driver
from tokenizers import Tokenizer

from tests.reference.gguf_files import VOCABULARY, keys_of, make_model, tensors_of, wick_json, write_gguf
from tests.reference.gguf_files import wick as command

ADDED = "(<unk>|<s>|</s>|<think>)"


@pytest.fixture(scope="module")
def wick():
    with running_driver() as driver:
        yield driver


def by_definition(keys, text):
    """Joins the leftmost neighbours whose union has the best score, until no union is a token."""
    tokens, scores, types = (keys[f"tokenizer.ggml.{key}"] for key in ["tokens", "scores", "token_type"])
    ids = {token: index for index, token in enumerate(tokens)}
    score = {token: value for token, value, kind in zip(tokens, scores, types, strict=True) if kind == 1}
    result = [1] * keys.get("tokenizer.ggml.add_bos_token", True)
    for part in filter(None, re.split(ADDED, text)):
        space = " " * keys.get("tokenizer.ggml.add_space_prefix", True)
        pieces = [part] if re.fullmatch(ADDED, part) else list((space + part).replace(" ", "▁"))
        while unions := [
            (-score[a], at) for at in range(len(pieces) - 1) if (a := pieces[at] + pieces[at + 1]) in score
        ]:
            at = min(unions)[1]
            pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
        for piece in pieces:
            result += [ids[piece]] if piece in ids else [3 + byte for byte in piece.encode()]
    return result


@pytest.mark.parametrize("switch", [None, "add_space_prefix", "add_bos_token"])
def test_ids_follow_the_scores_and_decode_to_the_text(wick, switch, tmp_path):
    keys = sentencepiece_keys() | ({f"tokenizer.ggml.{switch}": False} if switch else {})
    wick.open_tokenizer(write_gguf(tmp_path / "a.gguf", keys, {}))
    spaces = [f"a{' ' * count}b{' ' * count}" for count in range(40)]
    for text in [*small_corpus()[:-1], small_corpus()[-1][:1000], *spaces, "<think>a [PAD]"]:
        ids = wick.encode(text)
        assert_same(ids, by_definition(keys, text), text)
        if not re.search(ADDED, text):
            assert_same(wick.decode(ids, True), text.replace("▁", " "), text)


def test_a_model_runs_and_its_converted_folder_tokenizes_alike(tmp_path):
    model, text = make_model(tmp_path / "source", hidden=32), "the  self</s>naïve 猫 <think> in"
    keys = sentencepiece_keys()
    for name in ["tokens", "scores", "token_type"]:
        del keys[f"tokenizer.ggml.{name}"][VOCABULARY - 2 : -2]
    path = write_gguf(tmp_path / "a.gguf", keys_of(model) | keys | {"tokenizer.ggml.merges": None}, tensors_of(model))
    expected = by_definition(keys, text)
    assert wick_json("run", path, "--raw", "--prompt", text, "--max-tokens", 2)["prompt_ids"] == expected
    command("convert", path, "--out", tmp_path / "folder")
    assert Tokenizer.from_file(str(tmp_path / "folder/tokenizer.json")).encode(text).ids == expected


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("scores", lambda scores: None, "scores is missing"),
        ("scores", lambda scores: scores[1:], "one float for each token"),
        ("scores", lambda scores: [0] * len(scores), "one float for each token"),
        ("scores", lambda scores: [math.nan] * len(scores), "not a number"),
        ("tokens", lambda tokens: [*tokens[:300], "a" * 3000, *tokens[301:]], "more than 2048 bytes"),
        ("tokens", lambda tokens: [*tokens[:300], tokens[299], *tokens[301:]], "listed twice"),
        ("unknown_token_id", lambda _: 9999, "unknown_token_id is 9999"),
    ],
)
def test_damage_is_named(wick, key, change, message, tmp_path):
    keys, key = sentencepiece_keys(), f"tokenizer.ggml.{key}"
    with pytest.raises(WickError, match=message):
        wick.open_tokenizer(write_gguf(tmp_path / "a.gguf", keys | {key: change(keys.get(key))}, {}))
