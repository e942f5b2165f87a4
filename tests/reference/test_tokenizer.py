"""wick's ids and decoding against those of `tokenizers`, on real tokenizers and on pipelines made here."""

import itertools
import json
import random
import unicodedata

import pytest
from text_corpus import assert_same, changed, characters, compare, corpus, small_corpus, tokenizer_file, trained
from text_driver import WickError, running_driver
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, processors


@pytest.fixture(scope="module")
def wick():
    with running_driver() as driver:
        yield driver


def revealing(pre_tokenizer, texts):
    """A tokenizer with one id for each word of the reference, so that any other cut gives other ids."""
    words = sorted({word for text in texts for word, _ in pre_tokenizer.pre_tokenize_str(text)} | {"<unk>"})
    vocab = {word: index for index, word in enumerate(words)}
    tokenizer = Tokenizer(models.BPE(vocab, [], unk_token="<unk>", ignore_merges=True))
    tokenizer.pre_tokenizer = pre_tokenizer
    return tokenizer.to_str()


NAMES = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2", "llama", "qwen"]


@pytest.mark.parametrize("name", NAMES)
def test_corpus(wick, name):
    compare(wick, tokenizer_file(name), corpus())


@pytest.mark.parametrize("name", NAMES)
def test_options(wick, name):
    compare(wick, tokenizer_file(name), small_corpus(), add_special=False, split_special=True)


@pytest.mark.parametrize("name", NAMES)
def test_any_ids_decode_and_stream_alike(wick, name):
    reference = Tokenizer.from_str(tokenizer_file(name))
    wick.load_tokenizer(tokenizer_file(name))
    rng = random.Random(4)
    size = reference.get_vocab_size()
    broken = [i for i in range(size) if "\ufffd" in reference.decode([i])]
    choices = [*broken, *rng.sample(range(size), 50), *reference.get_added_tokens_decoder(), size, size + 9]
    for ids in [list(range(size)), *(rng.choices(choices, k=rng.randint(0, 30)) for _ in range(500))]:
        skip = rng.random() < 0.5
        expected = reference.decode(ids, skip)
        assert_same(wick.decode(ids, skip), expected, ids)
        assert_same("".join(wick.stream(ids, skip)), expected, ids)


@pytest.mark.parametrize("steps", ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "NFKD Lowercase NFC"])
def test_normalizers(wick, steps):
    normalizer = normalizers.Sequence([getattr(normalizers, step)() for step in steps.split()])
    everything = "".join(characters())
    texts = [*small_corpus(), everything, unicodedata.normalize("NFD", everything), "a" + "\u0301\u0323\u0328" * 3000]
    compare(wick, changed("qwen", normalizer=normalizer), texts)


@pytest.mark.parametrize("behavior", ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"])
@pytest.mark.parametrize("invert", [False, True])
def test_split_behaviors(wick, behavior, invert):
    texts = ["".join(letters) for count in range(6) for letters in itertools.product("-.é", repeat=count)]
    for pattern in [".", "-.", "", Regex("-"), Regex("-*"), Regex("é|"), Regex(r"(?=\.)"), Regex(".")]:
        compare(wick, revealing(pre_tokenizers.Split(pattern, behavior, invert), texts), texts)


@pytest.mark.parametrize(
    "pattern",
    [
        *[r"\s+", r"[^\S\n]+", r"\w+|[^\w\s]+", r"\W", r"\d{2}|\D{,3}", r"\h+", r"\v", r"^.|.$", r"\A.|.\z|.\Z"],
        *[
            r"\p{Han}+",
            r"[\p{Hiragana}\p{Katakana}]+",
            r"\P{L}+",
            r"[\p{Lu}\p{Lt}\p{M}]*[\p{Ll}\p{Lo}]+",
            r"\p{P}\p{S}?",
        ],
        *[
            r" ?[^(\s|[.,!?…。，、])]+",
            r"[一-龥\u3040-\x{30FF}\x30-\x39]+",
            r"[!\-\[\]^-]+",
            r"[\[-\]]",
            r"[a[-z]]",
            r"[]a]",
        ],
        *[r"(?i)the|TOKEN", r"\p{L}++|(?>\d+)|(?<=a)\s|(?<!a)\n", r"\d{1,3}?", r"x{|{,}", r"(?:\p{L}\p{M}*)+"],
    ],
)
def test_patterns_mean_what_they_do_in_oniguruma(wick, pattern):
    texts = [*small_corpus(), "x{ {,} [\\] a-z ^", "ab" * 20_000]
    compare(wick, revealing(pre_tokenizers.Split(Regex(pattern), "isolated"), texts), texts)


@pytest.mark.parametrize(
    "pattern", [r"\d{1,3}+", r"a{2}?", r"[a-z&&[^b]]", r"[[:alpha:]]", r"(?m:.)", r"a(?i)b", r"\b"]
)
def test_patterns_that_differ_are_refused(wick, pattern):
    with pytest.raises(WickError, match="of the pattern is not supported"):
        wick.load_tokenizer(revealing(pre_tokenizers.Split(Regex(pattern), "isolated"), []))


@pytest.mark.parametrize(("individual", "prefix", "regex"), list(itertools.product([False, True], repeat=3)))
def test_digits_and_byte_level(wick, individual, prefix, regex):
    steps = [pre_tokenizers.Digits(individual), pre_tokenizers.ByteLevel(prefix, use_regex=regex)]
    for order in (steps, steps[::-1]):
        compare(wick, revealing(pre_tokenizers.Sequence(order), small_corpus()), small_corpus())


@pytest.mark.parametrize("seed", range(24))
def test_added_tokens(wick, seed):
    rng = random.Random(seed)
    contents = ["<A>", "<A><B>", "<B>", "of", "Of the", "é", "x_", "Ġ", "a b"]
    tokenizer = Tokenizer.from_str(changed("llama", normalizer=normalizers.Lowercase()))
    flags = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    tokenizer.add_tokens([AddedToken(text, **{flag: rng.random() < 0.4 for flag in flags}) for text in contents])
    tokenizer.add_tokens([AddedToken("  ", normalized=seed % 2 == 0, rstrip=False)] if seed % 3 == 0 else [])
    pieces = [*contents, "<a>", "OF THE", "É", " ", " ", "\u3000", "\n", "1", "²", "_", "\u0301", "Ⓐ", "-", "<"]
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 9))) for _ in range(400)]
    compare(wick, tokenizer.to_str(), texts, split_special=seed % 4 == 1)


def test_added_tokens_are_numbered_as_the_reference_does(wick):
    file = json.loads(trained("qwen"))
    flags = dict(file["added_tokens"][0], special=False)
    for stated, content in [(9000, "<x>"), (3, "<y>"), (70, "a"), (9, "<x>"), (9, ""), (11, "<z>")]:
        file["added_tokens"].append(dict(flags, id=stated, content=content))
    compare(wick, json.dumps(file), ["<x>a<y><z><|im_end|>"])


@pytest.mark.parametrize(("unknown", "fuse"), [(None, False), ("?", False), ("?", True)])
@pytest.mark.parametrize("seed", range(4))
def test_merges_and_unknown_characters(wick, unknown, fuse, seed):
    rng = random.Random(seed)
    tokens, merges = ["a", "b", " ", "界", "?"], []
    for _ in range(40):
        merges.append([rng.choice(tokens), rng.choice(tokens[:9])])
        tokens += {"".join(merges[-1])} - set(tokens)
    rng.shuffle(merges)  # so that a merge can make a pair of a lower rank
    vocab = {token: 3 * index for index, token in enumerate(tokens)}
    model = {"type": "BPE", "vocab": vocab, "merges": merges, "unk_token": unknown, "fuse_unk": fuse}
    texts = ["".join(rng.choices("aaabb 界x😀", k=rng.randint(1, 60))) for _ in range(300)]
    compare(wick, json.dumps({"model": model}), texts)


@pytest.mark.parametrize("add_special", [False, True])
def test_template_processing(wick, add_special):
    special = [{"id": "two", "ids": [5, 6], "tokens": ["x", "y"]}, ("end", 7)]
    processor = processors.TemplateProcessing("two $A end end", special_tokens=special)
    compare(wick, changed("qwen", post_processor=processor), ["", "one text"], add_special)
