"""Texts and trained tokenizers for the comparisons with `tokenizers`, and the comparison itself."""

import itertools
import json
import random
import re
import sysconfig
import unicodedata
from functools import cache
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

SPACES = " \t\n\r\v\f\x1c\x1f\x85\xa0\u1680\u180e\u2000\u2003\u200a\u200b\u2028\u2029\u202f\u205f\u3000\ufeff"
SPECIALS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|begin|>"]
PHRASES = [
    *"I'm he'S they'RE we'll DON'T it'ſ 'd ''ve İstanbul ΟΔΟΣ straße ǅ ﬁne ½ ² Ⅷ ٣٤٥ １２３ 3.14 1,000 0x1F".split(),  # noqa: SIM905
    *"你好，世界。 日本語のテキスト、カタカナー 한국어 \u1112\u1161\u11ab 가\u11a7 Привет مرحبا हिन्दी ภาษาไทย".split(),  # noqa: SIM905
    *[
        "😀",
        "👩\u200d👩\u200d👧",
        "🇩🇪",
        "❤\ufe0f",
        "e\u0301",
        "a\u0323\u0307",
        "a\u0307\u0323",
        "\u212b",
        "\0",
        "\x04\x06\x13",
    ],
    *["\r\n", "\n\n", "...", "--", "<|", "<|im_", "|>", "\ufffd", "\U0010ffff", *SPECIALS],
    *["[MASK]", "[SEP]", "[UNK]", "<s>", "</s>", "<mask>", "<unk>", "<extra_id_7>", "▁", "##", "<0x41>", " do not"],
]


@cache
def characters():
    """Those of Unicode 3.2 and the emoji. The libraries compared here each follow another version of Unicode."""
    old = [chr(code) for code in range(0x110000) if unicodedata.ucd_3_2_0.category(chr(code)) not in ("Cn", "Cs", "Co")]
    return old + [chr(code) for code in (*range(0x1F600, 0x1F650), 0xE000, 0xFFFE, 0x50000)]


def mixed_text(rng, pieces):
    makers = [
        lambda: rng.choice(PHRASES),
        lambda: rng.choice(PHRASES),
        lambda: rng.choice(["the", "Token", "of", "a", "_x"]),
        lambda: " ",
        lambda: rng.choice(SPACES) * rng.choice([1, 1, 2, 3, 17]),
        lambda: str(rng.getrandbits(rng.choice([3, 10, 70]))),
        lambda: "".join(rng.choices(characters(), k=rng.randint(1, 4))),
        lambda: "".join(chr(rng.randrange(0x300, 0x34F)) for _ in range(rng.randint(1, 4))),
        lambda: "".join(chr(rng.randrange(0x250)) for _ in range(rng.randint(1, 6))),
    ]
    return "".join(rng.choice(makers)() for _ in range(pieces))


@cache
def source_code():
    files = sorted(Path(sysconfig.get_paths()["stdlib"]).glob("*.py"))
    return "".join(file.read_text("utf-8") for file in files)[:1_500_000]


@cache
def corpus():
    rng = random.Random(1)
    short = [mixed_text(rng, rng.randint(1, 6)) for _ in range(1000)]
    return ["", " ", *short, source_code(), mixed_text(rng, 120_000), " ".join(characters()), "a" * 30_000]


@cache
def small_corpus():
    rng = random.Random(2)
    return ["", *(mixed_text(rng, rng.randint(1, 12)) for _ in range(300)), source_code()[:5000]]


def words_pattern(digits):
    """The words of Llama 3 and of Qwen, which differ only in how many digits make one."""
    contractions = "|".join("'" + ending for ending in ["s", "t", "re", "ve", "m", "ll", "d"])
    letters, others = r"[^\r\n\p{L}\p{N}]?\p{L}+", r" ?[^\s\p{L}\p{N}]+[\r\n]*"
    return "|".join([f"(?i:{contractions})", letters, digits, others, r"\s*[\r\n]+", r"\s+(?!\S)", r"\s+"])


def training_texts():
    return [source_code()[:200_000], mixed_text(random.Random(3), 10_000)]


def with_byte_fallback(style):
    """Llama 2 marks spaces in its normalizer, and Mistral in its pre-tokenizer. Neither cuts a text into words."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex("▁*[^▁\n]+"), "isolated")
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    first = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(vocab_size=2000, limit_alphabet=150, special_tokens=first, show_progress=False)
    tokenizer.train_from_iterator(training_texts(), trainer)
    tokenizer.pre_tokenizer = None
    if style == "mistral":
        tokenizer.normalizer, tokenizer.pre_tokenizer = None, pre_tokenizers.Metaspace("▁", "first", split=False)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 1)])
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence(steps)
    file = json.loads(tokenizer.to_str())
    del file["added_tokens"][3:]
    return json.dumps(file)


@cache
def trained(style):
    """A tokenizer.json in the style of Llama 3 ("llama"), or of "qwen", "llama2" or "mistral"."""
    if style in ("llama2", "mistral"):
        return with_byte_fallback(style)
    llama = style == "llama"
    tokenizer = Tokenizer(models.BPE(ignore_merges=llama))
    split = pre_tokenizers.Split(Regex(words_pattern(r"\p{N}{1,3}" if llama else r"\p{N}")), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
    tokenizer.decoder = decoders.ByteLevel()
    if not llama:
        tokenizer.normalizer = normalizers.NFC()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=2000, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(training_texts(), trainer)
    tokenizer.add_special_tokens(SPECIALS)
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=False)
    if llama:
        begin = [("<|begin|>", tokenizer.token_to_id("<|begin|>"))]
        template = processors.TemplateProcessing("<|begin|> $A", "<|begin|> $A <|begin|>:1 $B:1", begin)
        tokenizer.post_processor = processors.Sequence([tokenizer.post_processor, template])
    file = json.loads(tokenizer.to_str())
    if llama:  # words that only ignore_merges reaches
        del file["model"]["merges"][::7]
    return json.dumps(file)


@cache
def tokenizer_file(name):
    return Path(hf_hub_download(name, "tokenizer.json")).read_text("utf-8") if "/" in name else trained(name)


def changed(style, **parts):
    tokenizer = Tokenizer.from_str(trained(style))
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    return tokenizer.to_str()


def assert_same(got, expected, about):
    """Shows only the first difference: pytest's own report takes minutes on long lists."""
    if got != expected:
        at = next(i for i, (a, b) in enumerate(itertools.zip_longest(got, expected)) if a != b)
        pytest.fail(f"at {at}: {got[at : at + 8]!a} is not {expected[at : at + 8]!a}, for {about[:200]!a}")


def reference_of(text_of_file):
    """Without the truncation and padding that the file was saved with, as transformers uses it."""
    reference = Tokenizer.from_str(text_of_file)
    reference.no_truncation()
    reference.no_padding()
    return reference


def traceable(text, text_of_file):
    """A batch's texts end at a NUL. And where Precompiled drops a control character at a text's start or after an
    expansion, `tokenizers` gives its position to another character, so here such ones follow only plain letters."""
    text = text.replace("\0", "\1")
    is_precompiled = '"Precompiled"' in text_of_file[:50_000]
    return re.sub(r"(?<![A-Za-z])[\x01-\x08\x0b\x0e-\x1f\x7f\x8f\x9f]+", "", text) if is_precompiled else text


def assert_rows(wick, reference, texts, pairs=None, **options):
    """The reference must already be set to cut and to pad as the options say."""
    inputs = texts if pairs is None else list(zip(texts, pairs, strict=True))
    expected = reference.encode_batch(inputs, add_special_tokens=options.get("add_special_tokens", True))
    *columns, offsets = wick.encode_batch(texts, pairs, offsets=2, **options)
    columns.append(list(zip(offsets[::2], offsets[1::2], strict=True)))
    length = len(expected[0])
    for name, column in zip(["ids", "type_ids", "attention_mask", "offsets"], columns, strict=True):
        assert len(column) == length * len(texts), (name, options, inputs[0][:200])
        for at, row in enumerate(expected):
            assert_same(column[at * length : (at + 1) * length], getattr(row, name), [name, inputs[at][:99], options])


def compare(wick, text_of_file, texts, add_special=True, split_special=False, offsets=False):
    reference = reference_of(text_of_file)
    reference.encode_special_tokens = split_special
    wick.load_tokenizer(text_of_file)
    for text in texts:
        ids = reference.encode(text, add_special_tokens=add_special).ids
        assert_same(wick.encode(text, add_special, split_special), ids, text)
        for skip in (False, True):
            assert_same(wick.decode(ids, skip), reference.decode(ids, skip), text)
        if offsets:
            options = {"add_special_tokens": add_special, "split_special_tokens": split_special}
            assert_rows(wick, reference, [traceable(text[:50_000], text_of_file)], **options)


def sentencepiece_keys(size=2002):
    """GGUF's keys for the vocabulary of the "llama2" style. Runs of spaces share the lowest score, as in Llama 2."""
    vocab = json.loads(trained("llama2"))["model"]["vocab"]
    tokens = sorted(vocab, key=vocab.get)
    if size < len(tokens):  # only the letters are left of the alphabet, to make room for merges
        tokens[259:] = [token for token in tokens[259:] if re.fullmatch("[a-z▁]+", token)]
    tokens[size - 2 :] = ["<think>", "[PAD]"]
    return {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.scores": [-float(at if token.strip("▁") else 1e9) for at, token in enumerate(tokens)],
        "tokenizer.ggml.token_type": [2, 3, 3, *[6] * 256, *[1] * (len(tokens) - 261), 4, 5],
        "tokenizer.ggml.bos_token_id": 1,
        "tokenizer.ggml.eos_token_id": 2,
    }
