"""Each family of tokenizers against `tokenizers`: ids, type ids, masks, offsets, pairs, truncation, padding and
decoding. WICK_SLOW_TESTS=1 adds more members of the families and the large corpus, for some minutes."""

import json
import os
import random
import shutil
from functools import cache
from pydoc_data.topics import topics

import pytest
from huggingface_hub import hf_hub_download
from text_corpus import assert_rows, assert_same, compare, corpus, reference_of, small_corpus, tokenizer_file, traceable
from text_driver import WickError, running_driver

SLOW = pytest.mark.skipif(not os.environ.get("WICK_SLOW_TESTS"), reason="set WICK_SLOW_TESTS=1")
BERT, ROBERTA, XLM_R = "google-bert/bert-base-uncased", "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"
QUICK = [BERT, ROBERTA, "google-t5/t5-small", "llama2", "mistral", "llama", "qwen"]
OTHERS = [
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    XLM_R,
    "google/flan-t5-small",
]
STRATEGIES = ["longest_first", "only_first", "only_second"]


@pytest.fixture(scope="module")
def wick():
    with running_driver() as driver:
        yield driver


@pytest.fixture(scope="module", params=[*QUICK, *(pytest.param(name, marks=SLOW) for name in OTHERS)])
def file(request):
    return tokenizer_file(request.param)


@cache
def many_languages():
    """Pieces of XLM-R's vocabulary, which come from a hundred languages, strung together."""
    pieces = [piece.replace("▁", " ") for piece, _ in json.loads(tokenizer_file(XLM_R))["model"]["vocab"]]
    return "".join(random.Random(5).choices(pieces, k=100_000))


def test_short_texts(wick, file):
    compare(wick, file, small_corpus(), offsets=True)
    compare(wick, file, small_corpus()[:100], add_special=False, split_special=True, offsets=True)


def test_runs_of_one_character(wick, file):
    """Unigram can cut these in several ways with one score, and rounding chooses."""
    compare(wick, file, [f"{start}{sign * count}" for sign in "_-.=a" for count in range(60) for start in ("", "the")])


@SLOW
def test_large_corpus(wick, file):
    compare(wick, file, [*corpus(), *topics.values(), many_languages()], offsets=True)


def test_pairs_truncation_and_padding(wick, file):
    reference, rng = reference_of(file), random.Random(6)
    wick.load_tokenizer(file)
    texts, compared = [traceable(text, file) for text in small_corpus()[:-1]], 0
    for _ in range(200):
        first = rng.choices(texts, k=rng.randint(1, 4))
        second = rng.choices(texts, k=len(first)) if rng.random() < 0.7 else None
        options = {flag: rng.random() < 0.5 for flag in ["add_special_tokens", "truncate_left", "pad_left"]}
        options |= {"max_length": rng.randint(6, 60), "truncation": rng.randrange(3), "pad_id": 9}
        options |= {"min_length": rng.choice([0, 64]), "pad_to_multiple_of": rng.choice([0, 7])}
        sides = ["right", "left"]
        reference.enable_truncation(
            options["max_length"], strategy=STRATEGIES[options["truncation"]], direction=sides[options["truncate_left"]]
        )
        reference.enable_padding(
            direction=sides[options["pad_left"]],
            pad_id=9,
            length=options["min_length"] or None,
            pad_to_multiple_of=options["pad_to_multiple_of"] or None,
        )
        try:
            rows = list(zip(first, second, strict=True)) if second else first
            reference.encode_batch(rows, add_special_tokens=options["add_special_tokens"])
        except Exception as error:
            assert "Truncation error" in str(error)
            with pytest.raises(WickError, match="text may be cut"):
                wick.encode_batch(first, second, **options)
        else:
            assert_rows(wick, reference, first, second, **options)
            compared += 1
    assert compared > 70


def test_offsets_in_bytes_mark_the_same_characters(wick, file):
    wick.load_tokenizer(file)
    reference = reference_of(file)
    for text in (traceable(text, file) for text in small_corpus()[:100]):
        expected = [len(text[:at].encode()) for span in reference.encode(text).offsets for at in span]
        assert_same(wick.encode_batch([text], offsets=1)[3], expected, text)


def test_any_ids_decode_and_stream_alike(wick, file):
    reference, rng = reference_of(file), random.Random(7)
    wick.load_tokenizer(file)
    size = reference.get_vocab_size()
    choices = [*range(300), *rng.sample(range(size), 300), *reference.get_added_tokens_decoder(), size]
    for ids in [list(range(size)), *(rng.choices(choices, k=rng.randint(0, 12)) for _ in range(300))]:
        skip = rng.random() < 0.5
        expected = reference.decode(ids, skip)
        assert_same(wick.decode(ids, skip), expected, ids)
        assert_same("".join(wick.stream(ids, skip)), expected, ids)


@pytest.mark.parametrize(
    ("name", "files"),
    [
        (BERT, ["vocab.txt", "tokenizer_config.json"]),
        ("google-bert/bert-base-cased", ["vocab.txt", "tokenizer_config.json"]),
        (ROBERTA, ["vocab.json", "merges.txt"]),
        ("openai-community/gpt2", ["vocab.json", "merges.txt"]),
    ],
)
def test_a_folder_without_tokenizer_json_is_read_as_by_transformers(wick, name, files, tmp_path):
    from transformers import AutoTokenizer

    for each in [*files, "config.json"]:
        shutil.copy(hf_hub_download(name, each), tmp_path)
    reference = reference_of(AutoTokenizer.from_pretrained(tmp_path).backend_tokenizer.to_str())
    wick.open_tokenizer(tmp_path)
    for text in (text.replace("\0", "") for text in small_corpus()):
        assert_rows(wick, reference, [text])
        ids = reference.encode(text, "and a second").ids
        assert_same(wick.encode_batch([text], ["and a second"])[0], ids, text)
        assert_same(wick.decode(ids, True), reference.decode(ids, True), text)
