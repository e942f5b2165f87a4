"""GGUF files with a SentencePiece vocabulary, against the definition of its merging and against `tokenizers`.
test_llama_cpp.py compares them with llama.cpp."""

import json
import math
import re
import shutil

import gguf
import pytest
from text_corpus import assert_same, sentencepiece_keys, small_corpus
from text_driver import WickError, running_driver
from tokenizers import Tokenizer

from tests.reference.gguf_files import VOCABULARY, keys_of, make_model, tensors_of, wick_json, write_gguf
from tests.reference.gguf_files import wick as command

ADDED = "(<unk>|<s>|</s>|<think>)"
TEXT = "the  self</s>naïve 猫 <think> in"
SPACES = [f"a{' ' * count}b{' ' * count}" for count in range(40)]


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
    for text in [*small_corpus()[:-1], small_corpus()[-1][:1000], *SPACES, "<think>a [PAD]"]:
        ids = wick.encode(text)
        assert_same(ids, by_definition(keys, text), text)
        if not re.search(ADDED, text):
            assert_same(wick.decode(ids, True), text.replace("▁", " "), text)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The keys of a small model's tokenizer, the model's file, and the folder that wick makes of that."""
    place, keys = tmp_path_factory.mktemp("tiny"), sentencepiece_keys(VOCABULARY)
    model = make_model(place / "source", hidden=32)
    path = write_gguf(place / "a.gguf", keys_of(model) | keys | {"tokenizer.ggml.merges": None}, tensors_of(model))
    command("convert", path, "--out", place / "folder")
    return keys, path, place / "folder"


def test_a_model_runs_and_goes_to_a_folder_and_back(wick, tiny, tmp_path):
    (keys, path, folder), back = tiny, tmp_path / "back.gguf"
    assert wick_json("run", path, "--raw", "--prompt", TEXT, "--max-tokens", 2)["prompt_ids"] == by_definition(
        keys, TEXT
    )
    assert command("convert", folder, "--out", back).stderr.count("GGUF") == 0
    fields, reference = gguf.GGUFReader(back).fields, Tokenizer.from_file(str(folder / "tokenizer.json"))
    written = {key: field.contents() for key, field in fields.items()}
    assert written["tokenizer.ggml.token_type"] == keys["tokenizer.ggml.token_type"]
    wick.open_tokenizer(back)
    for text in [TEXT, *small_corpus()[:100], *SPACES]:
        expected = by_definition(keys, text)
        assert reference.encode(text).ids == by_definition(written, text) == wick.encode(text) == expected


METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        (lambda file: file.update(normalizer=None, pre_tokenizer=METASPACE), 0, "puts a space before every text"),
        (lambda file: file.update(pre_tokenizer=METASPACE), 1, "no step but the marking of spaces"),
        (lambda file: file.update(normalizer=None), 1, "no step but the marking of spaces"),
        (lambda file: file["model"]["merges"].pop(0), 1, "which no merge does"),
        (lambda file: file["model"]["merges"].sort(), 0, "one score for all merges"),
        (lambda file: file["model"].update(ignore_merges=True), 1, "ignore_merges"),
    ],
)
def test_what_scores_cannot_say_is_named(tiny, change, status, message, tmp_path):
    path = shutil.copytree(tiny[2], tmp_path / "folder") / "tokenizer.json"
    change(file := json.loads(path.read_bytes()))
    path.write_text(json.dumps(file))
    assert message in command("convert", path.parent, "--out", tmp_path / "a.gguf", status=status).stderr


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
