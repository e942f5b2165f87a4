"""Embeddings and images"""

from __future__ import annotations

import ctypes
import random
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import wick
from wick._generated import c
from wick._handle import Handle, adopt

from ..case import WICK, Case, Measure, Unfit, timer
from ..peers.onnx_runtime import ONNX_RUNTIME, resnet_graph, session
from ..pytorch import PYTORCH, set_up_pytorch, to_wick

MINILM, MINILM_ONNX, RESNET = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2", "microsoft/resnet-50"
TARGETS = {PYTORCH: 1.3, ONNX_RUNTIME: None}
SENTENCE = "the river rose after three days of rain and every bridge in town was closed until morning"
RESNET_FLOPS = 2 * 4.09e9

Works = dict[str, Callable[[], Any]]


def checked(works: Works, tolerance: float) -> dict[str, Measure]:
    ours = torch.from_dlpack(works[WICK]())
    for name, work in works.items():
        apart = float((torch.from_dlpack(work()) - ours).abs().max())
        if not apart < tolerance:
            raise Unfit(f"wick and {name} differ by {apart:.1e}")
    return {name: timer(work, 0.2) for name, work in works.items()}


def transformers_model(kind: str, name: str) -> Any:
    import transformers

    set_up_pytorch()
    transformers.logging.disable_progress_bar()
    return getattr(transformers, kind).from_pretrained(name)


def in_batches(hidden_states: Callable[..., Any], tokenizer: Any, texts: list[str], size: int) -> torch.Tensor:
    """What sentence-transformers does, without its overhead: sort, tokenize, take the mean, and normalize."""
    order, vectors = sorted(range(len(texts)), key=lambda i: -len(texts[i])), torch.empty(len(texts), 384)
    with torch.inference_mode():
        for first in range(0, len(texts), size):
            rows = tokenizer.encode_batch_fast([texts[i] for i in order[first : first + size]])
            ids, mask = torch.tensor([row.ids for row in rows]), torch.tensor([row.attention_mask for row in rows])
            total = (hidden_states(ids, mask) * mask[..., None]).sum(1)
            vectors[order[first : first + size]] = torch.nn.functional.normalize(total)
    return vectors


def embeddings(count: int, least_words: int, most_words: int) -> dict[str, Measure]:
    """From texts to vectors. Each peer may take the better of two batch sizes."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    draw = random.Random(0)
    texts = [" ".join(draw.choices(SENTENCE.split(), k=draw.randint(least_words, most_words))) for _ in range(count)]
    model = adopt(Handle, c.wk_model_load(MINILM.encode(), c.WK_F32, None))
    own_tokenizer = adopt(Handle, c.wk_tokenizer_open(c.wk_model_path(model)))
    strings = (ctypes.c_char_p * count)(*(text.encode() for text in texts))
    works: Works = {WICK: lambda: adopt(wick.Tensor, c.wk_embed(model, own_tokenizer, strings, count, None))}

    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(256)
    bert, graph = transformers_model("AutoModel", MINILM), session(hf_hub_download(MINILM_ONNX, "onnx/model.onnx"))
    bert.pooler = None

    def by_onnx(ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        inputs = {"input_ids": ids.numpy(), "attention_mask": mask.numpy(), "token_type_ids": 0 * ids.numpy()}
        return torch.from_numpy(graph.run(None, inputs)[0])

    for peer, run in {PYTORCH: lambda ids, mask: bert(ids, mask).last_hidden_state, ONNX_RUNTIME: by_onnx}.items():
        for size in (8, 32) if count > 8 else (count,):
            works[f"{peer}, by {size}" if count > 8 else peer] = partial(in_batches, run, tokenizer, texts, size)
    return checked(works, 1e-4)


def images(count: int) -> dict[str, Measure]:
    """From pixel values to logits. PyTorch may take the better of its two layouts."""
    pixels = torch.randn(count, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    model, ours = adopt(Handle, c.wk_model_load(RESNET.encode(), c.WK_F32, None)), to_wick(pixels)
    plain, turned = (transformers_model("AutoModelForImageClassification", RESNET) for _ in range(2))
    turned.to(memory_format=torch.channels_last)
    turned_pixels = pixels.contiguous(memory_format=torch.channels_last)
    graph = session(resnet_graph(plain, pixels.shape))
    works: Works = {
        WICK: lambda: adopt(wick.Tensor, c.wk_model_logits(model, ours, None, None)),
        PYTORCH: torch.inference_mode()(lambda: plain(pixels).logits),
        f"{PYTORCH}, NHWC": torch.inference_mode()(lambda: turned(turned_pixels).logits),
        ONNX_RUNTIME: lambda: graph.run(None, {"pixels": pixels.numpy()})[0],
    }
    return checked(works, 1e-3)


CASES = [
    Case("MiniLM-L6, one sentence of 14 words", partial(embeddings, 1, 14, 14), TARGETS),
    Case("MiniLM-L6, 64 sentences of 4 to 40 words", partial(embeddings, 64, 4, 40), TARGETS, headline=True),
    Case("MiniLM-L6, 8 passages of 250 words", partial(embeddings, 8, 250, 250), TARGETS),
    Case("ResNet-50, one image", partial(images, 1), TARGETS, flops=RESNET_FLOPS, headline=True),
    Case("ResNet-50, 8 images", partial(images, 8), TARGETS, flops=8 * RESNET_FLOPS),
]
