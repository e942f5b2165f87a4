"""The steps and models of BERT's and SentencePiece's families one by one against `tokenizers`, in settings that the
real files do not use."""

import itertools
import json
import random

import pytest
from text_corpus import assert_same, changed, compare, small_corpus
from text_driver import running_driver
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

BOTH = [False, True]


@pytest.fixture(scope="module")
def wick():
    with running_driver() as driver:
        yield driver


@pytest.mark.parametrize(
    "step",
    [
        *(normalizers.BertNormalizer(*(i == on for i in range(4))) for on in range(4)),
        normalizers.BertNormalizer(strip_accents=False),
        *(normalizers.Strip(left, not left) for left in BOTH),
        *(step() for step in [normalizers.StripAccents, normalizers.NFKC, normalizers.NFD, normalizers.Lowercase]),
        normalizers.Replace(Regex(r"\s{2,}"), " "),
        normalizers.Replace("e", "界界"),
        normalizers.Replace(" ", ""),
    ],
    ids=str,
)
def test_normalizers(wick, step):
    compare(wick, changed("llama2", normalizer=step), small_corpus()[:150], offsets=True)


@pytest.mark.parametrize(
    "step",
    [
        *(pre_tokenizers.Metaspace("▁", scheme, split) for scheme in ["always", "first", "never"] for split in BOTH),
        *map(pre_tokenizers.Punctuation, ["removed", "merged_with_previous", "merged_with_next", "contiguous"]),
        pre_tokenizers.Sequence([pre_tokenizers.Punctuation(), pre_tokenizers.Metaspace("a", "first")]),
        pre_tokenizers.Whitespace(),
        pre_tokenizers.WhitespaceSplit(),
        pre_tokenizers.BertPreTokenizer(),
    ],
    ids=str,
)
def test_pre_tokenizers(wick, step):
    """Each word has an id of its own, so any other cut shows."""
    texts = [text.replace("\0", "") for text in small_corpus()[:150]]
    words = sorted({word for text in texts for word, _ in step.pre_tokenize_str(text)} | {"[UNK]"})
    tokenizer = Tokenizer(models.WordPiece({word: index for index, word in enumerate(words)}))
    tokenizer.pre_tokenizer = step
    tokenizer.add_special_tokens(["<s>"])
    compare(wick, tokenizer.to_str(), texts, offsets=True)


@pytest.mark.parametrize("prefix", BOTH)
def test_trimmed_offsets(wick, prefix):
    for step in [processors.ByteLevel(prefix), processors.RobertaProcessing(("a", 1), ("b", 2), True, prefix)]:
        file = changed("qwen", pre_tokenizer=pre_tokenizers.ByteLevel(prefix), post_processor=step)
        compare(wick, file, small_corpus()[:150], offsets=True)


@pytest.mark.parametrize(
    "steps",
    [
        *([decoders.WordPiece("##", cleanup)] for cleanup in BOTH),
        *([decoders.Metaspace("▁", scheme)] for scheme in ["always", "first", "never"]),
        [decoders.ByteFallback(), decoders.Metaspace()],
        [decoders.Replace(Regex("▁+"), "_"), decoders.Strip("_", 1, 0)],
        [decoders.ByteFallback(), decoders.Fuse(), decoders.Strip("▁", 2, 0)],
    ],
    ids=str,
)
def test_decoders(wick, steps):
    tokens = ["a", "##b", "##", "▁", "▁a▁", ".", "'", "n't", "'s", "do not", "<0xC3>", "<0xA9>", "<0x20>", "<0xZZ>"]
    tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, []))
    tokenizer.decoder = decoders.Sequence(steps)
    wick.load_tokenizer(tokenizer.to_str())
    for ids in (list(ids) for count in range(4) for ids in itertools.product(range(len(tokens)), repeat=count)):
        assert_same("".join(wick.stream(ids, False)), tokenizer.decode(ids), ids)


def random_tokens(rng, count):
    return sorted({"".join(rng.choices("aabb界", k=rng.randint(1, 4))) for _ in range(count)})


def random_words(rng):
    return ["".join(rng.choices("aaaabbbb界界x😀", k=rng.randint(1, 14))) for _ in range(200)]


@pytest.mark.parametrize("seed", range(6))
def test_unigram_with_ties_and_unknown_characters(wick, seed):
    rng = random.Random(seed)
    tokens = ["<unk>", *random_tokens(rng, 25), *(f"<0x{byte:02X}>" for byte in range(200 + 55 * (seed % 3 > 0)))]
    model = {"type": "Unigram", "unk_id": 0, "vocab": [[token, -rng.randint(1, 4)] for token in tokens]}
    file = json.dumps({"model": model | {"byte_fallback": seed % 2 == 0}})
    compare(wick, file, random_words(rng), offsets=True)


@pytest.mark.parametrize("prefix", ["##", "", "界", "@"])
def test_word_piece_prefixes_and_long_words(wick, prefix):
    rng = random.Random(8)
    later = [prefix + token for token in random_tokens(rng, 25) if prefix != "@"]
    vocab = {token: index for index, token in enumerate(sorted({"?", *random_tokens(rng, 25), *later}))}
    model = models.WordPiece(vocab, unk_token="?", continuing_subword_prefix=prefix, max_input_chars_per_word=7)
    compare(wick, Tokenizer(model).to_str(), random_words(rng), offsets=True)
