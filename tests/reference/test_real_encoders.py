"""Published encoders against transformers and sentence-transformers in f32. WICK_SLOW_TESTS=1 adds all but MiniLM."""

import os

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from tests.reference.encoders import Encoder, command, distance, embed
from tests.reference.test_models import TEXT

slow = pytest.mark.skipif(not os.environ.get("WICK_SLOW_TESTS"), reason="needs WICK_SLOW_TESTS=1")
TEXTS = [*TEXT.replace("\n", " ").split(". ")[:24], TEXT, "", "A dull, endless film.", "What a delight!", "猫 naïve 😀"]


def report(name, ours, theirs, tolerance):
    print(f"{name}: at most {distance(ours, theirs):.1e} apart")
    assert distance(ours, theirs) < tolerance


@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        pytest.param("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", marks=slow),
    ],
)
def test_embeddings(tmp_path, name):
    from sentence_transformers import SentenceTransformer

    ours = embed(name, TEXTS, "--out", tmp_path / "vectors.npy")
    assert np.array_equal(np.load(tmp_path / "vectors.npy"), ours.numpy())
    report(name, ours, SentenceTransformer(name, device="cpu").encode(TEXTS, convert_to_tensor=True), 1e-4)


@slow
@pytest.mark.parametrize(
    ("name", "pair"),
    [
        ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", None),
        ("cross-encoder/ms-marco-MiniLM-L6-v2", "The bridge sank because of a spring."),
    ],
)
@torch.no_grad()
def test_text_classifiers(name, pair):
    texts = [text for text in TEXTS if text][-12:]
    pairs = pair and [pair] * len(texts)
    results = command("classify", name, *(["--pair", pair] if pair else []), "--text", *texts)["results"]
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    rows = [tokenizer(text, pair, truncation=True, return_tensors="pt") for text in texts]
    theirs = torch.cat([model(**row).logits for row in rows])
    report(name, Encoder(name).classify(texts, pairs), theirs, 1e-3)
    best = [model.config.id2label[int(index)] for index in theirs.argmax(1)]
    assert [result["labels"][0]["label"] for result in results] == best


@slow
@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "FacebookAI/roberta-base"])
@torch.no_grad()
def test_masked_language_models(name):
    assert command("check", name)["ok"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    texts = [f"The capital of France is {tokenizer.mask_token}.", TEXTS[0]]
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    theirs = transformers.AutoModelForMaskedLM.from_pretrained(name)(**inputs).logits
    report(name, Encoder(name).logits(inputs), theirs, 1e-3)


def pictures():
    """Rings, and a chequerboard under noise, with about the range of normalized pixels."""
    torch.manual_seed(0)
    y, x = torch.meshgrid(torch.linspace(-1, 1, 224), torch.linspace(-1, 1, 224), indexing="ij")
    rings = torch.stack([torch.cos(turns * (x * x + y * y).sqrt()) for turns in (20, 21, 25)])
    squares = (torch.sin(12 * x) * torch.sin(12 * y)).sign() + 0.1 * torch.randn(3, 224, 224)
    return torch.stack([rings, squares])


@slow
@pytest.mark.parametrize(
    ("name", "processor"),
    [("microsoft/resnet-50", "ConvNextImageProcessorPil"), ("google/vit-base-patch16-224", "ViTImageProcessorPil")],
)
@torch.no_grad()
def test_image_classifiers(tmp_path, name, processor):
    inputs = {"pixel_values": pictures()}
    ours = Encoder(name).logits(inputs)
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    theirs = model(**inputs).logits
    report(name, ours, theirs, 1e-3)
    assert torch.equal(ours.topk(5).indices, theirs.topk(5).indices)

    paths = [tmp_path / "rings.jpg", tmp_path / "squares.png"]
    for path, pixels in zip(paths, inputs["pixel_values"], strict=True):
        Image.fromarray((128 + 90 * pixels).clamp(0, 255).byte().permute(1, 2, 0).numpy()).resize((400, 300)).save(path)
    prepared = getattr(transformers, processor).from_pretrained(name)([Image.open(path) for path in paths])
    scores = model(torch.from_numpy(np.stack(prepared["pixel_values"]))).logits.softmax(1)
    for result, row in zip(command("classify", name, *paths)["results"], scores, strict=True):
        best = result["labels"][0]
        print(f"{best['label']}: {best['score']:.4f}, and after Pillow's resizing {row.max():.4f}")
        assert best["label"] == model.config.id2label[int(row.argmax())]
