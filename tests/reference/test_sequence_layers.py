"""The layers of nn_sequence.h against PyTorch's modules, on the modules' own state_dicts."""

import pytest
import torch
import wick
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from wick._generated import c

from tests.reference.layers import (
    Twins,
    assert_same_distribution,
    assert_same_start,
    forward,
    held,
    normal,
    options,
    tensor,
    to_torch,
    to_wick,
)

LAYOUTS = ["length first", "batch first", "no batch"]
BATCH, WIDTH, HEADS = 3, 8, 2


@pytest.fixture(autouse=True)
def _seeds():
    torch.manual_seed(0)
    wick.manual_seed(0)


def sequence(layout, length, features):
    return normal(
        *{"length first": (length, BATCH), "batch first": (BATCH, length), "no batch": (length,)}[layout], features
    )


def causal(queries, keys):
    return torch.ones(queries, keys, dtype=torch.bool).triu(1)


def masks_of(kind, layout, queries, keys):
    """attn_mask and key_padding_mask. Every query sees the first key."""
    batch = () if layout == "no batch" else (BATCH,)
    if kind == "floats":
        return normal(HEADS * (BATCH if batch else 1), queries, keys), normal(*batch, keys)
    hidden, padding = torch.rand(queries, keys) < 0.4, torch.rand(*batch, keys) < 0.4
    hidden[:, 0] = padding[..., 0] = False
    return {
        "none": (None, None),
        "causal": (None, None),
        "bools": (hidden, padding),
        "causal, padded": (None, padding),
    }[kind]


def our_masks(kind, mask, padding):
    return options("wk_masks", attn_mask=mask, key_padding_mask=padding, is_causal="causal" in kind)


MASKS = ["none", "causal", "bools", "floats", "causal, padded"]
ATTENTIONS = [{}, {"bias": False}, {"kdim": 5, "vdim": 6}, {"add_bias_kv": True, "add_zero_attn": True}]


def attention(width, **settings):
    return lambda w: c.wk_nn_multihead_attention(w, width, HEADS, options("wk_multihead_options", **settings))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", MASKS)
@pytest.mark.parametrize("settings", ATTENTIONS)
def test_attention(tmp_path, layout, kind, settings):
    settings = {**settings, "batch_first": layout == "batch first", "dropout": 0.5}
    twins = Twins(nn.MultiheadAttention(WIDTH, HEADS, **settings), attention(WIDTH, **settings), tmp_path)

    def theirs(module, query, key, value, mask, padding):
        mask = causal(4, 5) if "causal" in kind else mask
        return module(query, key, value, padding, attn_mask=mask, average_attn_weights=False)

    def ours(layer, query, key, value, mask, padding):
        masks = our_masks(kind, mask, padding)
        return tensor(c.wk_forward_attention(layer, query, key, value, masks)), tensor(
            c.wk_attention_weights(layer, query, key, masks)
        )

    inputs = [
        sequence(layout, 4, WIDTH),
        *(sequence(layout, 5, settings.get(size, WIDTH)) for size in ("kdim", "vdim")),
    ]
    twins.compare([*inputs, *masks_of(kind, layout, 4, 5)], training=False, theirs=theirs, ours=ours)
    if "kdim" not in settings:
        twins.compare([sequence(layout, 4, WIDTH)], training=False, theirs=lambda module, x: module(x, x, x)[0])


def test_a_query_that_sees_no_key(tmp_path):
    twins = Twins(nn.MultiheadAttention(WIDTH, HEADS), attention(WIDTH), tmp_path)
    twins.compare(
        [normal(4, 2, WIDTH), torch.tensor([[True] * 4, [False] * 4])],
        theirs=lambda module, x, padding: module(x, x, x, padding, need_weights=False)[0],
        ours=lambda layer, x, padding: tensor(c.wk_forward_attention(layer, x, x, x, our_masks("", None, padding))),
    )


def transformer(name, width, layers=(), activation="relu", **settings):
    def build(weights):
        gelu = held(c.wk_nn_gelu(c.WK_GELU_NONE)) if activation == "gelu" else None
        given = options("wk_transformer_options", activation=gelu, **settings)
        return getattr(c, f"wk_nn_transformer_{name}")(weights, width, HEADS, *layers, given)

    return build


def transformer_twins(folder, kind, stacked, **settings):
    module = getattr(nn, f"Transformer{kind.title()}Layer")(WIDTH, HEADS, **settings)
    if not stacked:
        return Twins(module, transformer(f"{kind}_layer", WIDTH, **settings), folder)
    norm = nn.LayerNorm(WIDTH, settings.get("layer_norm_eps", 1e-5), bias=settings.get("bias", True))
    stack = (
        nn.TransformerEncoder(module, 2, norm, False) if kind == "encoder" else nn.TransformerDecoder(module, 2, norm)
    )
    return Twins(stack, transformer(kind, WIDTH, [2], final_norm=True, **settings), folder)


TRANSFORMERS = [(False, {}), (True, {"norm_first": True, "activation": "gelu", "bias": False, "layer_norm_eps": 0.1})]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", MASKS)
@pytest.mark.parametrize(("stacked", "settings"), TRANSFORMERS)
def test_encoders(tmp_path, layout, kind, stacked, settings):
    twins = transformer_twins(
        tmp_path, "encoder", stacked, dim_feedforward=6, batch_first=layout == "batch first", **settings
    )
    twins.compare(
        [sequence(layout, 4, WIDTH), *masks_of(kind, layout, 4, 4)],
        training=False,
        theirs=lambda module, x, mask, padding: module(x, causal(4, 4) if "causal" in kind else mask, padding),
        ours=lambda layer, x, *masks: tensor(c.wk_forward_encoder(layer, x, our_masks(kind, *masks))),
    )
    twins.compare([sequence(layout, 4, WIDTH)], training=False)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", MASKS)
@pytest.mark.parametrize(("stacked", "settings"), TRANSFORMERS)
def test_decoders(tmp_path, layout, kind, stacked, settings):
    twins = transformer_twins(
        tmp_path, "decoder", stacked, dim_feedforward=6, batch_first=layout == "batch first", **settings
    )

    def theirs(module, x, memory, mask, padding, memory_mask, memory_padding):
        return module(x, memory, causal(4, 4) if "causal" in kind else mask, memory_mask, padding, memory_padding)

    def ours(layer, x, memory, *masks):
        return tensor(c.wk_forward_decoder(layer, x, memory, our_masks(kind, *masks[:2]), our_masks("", *masks[2:])))

    masks = [*masks_of(kind, layout, 4, 4), *masks_of(kind, layout, 4, 5)]
    twins.compare(
        [sequence(layout, 4, WIDTH), sequence(layout, 5, WIDTH), *masks], training=False, theirs=theirs, ours=ours
    )


def recurrent(kind, inputs, size, nonlinearity="tanh", **settings):
    given = options("wk_recurrent_options", relu=nonlinearity == "relu", **settings)
    return lambda weights: getattr(c, f"wk_nn_{kind.lower()}")(weights, inputs, size, given)


def run_ours(layer, *arguments):
    result = c.wk_forward_recurrent(layer, *arguments)
    return [tensor(handle) for handle in (result.output, result.hidden, result.cell) if handle]


def run_theirs(module, x, hidden, cell, lengths):
    if lengths is not None:
        x = pack_padded_sequence(x, lengths, module.batch_first, enforce_sorted=False)
    output, last = module(x, hidden if cell is None else (hidden, cell))
    if lengths is not None:
        output = pad_packed_sequence(output, module.batch_first, total_length=5)[0]
    return [output, *last] if isinstance(last, tuple) else [output, last]


CELLS = [("RNN", {}), ("RNN", {"nonlinearity": "relu"}), ("GRU", {}), ("LSTM", {}), ("LSTM", {"proj_size": 2})]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("kind", "cell_settings"), CELLS)
@pytest.mark.parametrize("settings", [{}, {"num_layers": 2, "bias": False}, {"num_layers": 3, "bidirectional": True}])
def test_recurrent_layers(tmp_path, layout, kind, cell_settings, settings):
    settings = {**settings, **cell_settings, "batch_first": layout == "batch first"}
    module = getattr(nn, kind)(6, 4, **settings)
    twins = Twins(module, recurrent(kind, 6, 4, **settings), tmp_path)
    twins.compare([sequence(layout, 5, 6)], theirs=lambda module, x: module(x)[0])
    front = (module.num_layers * (1 + module.bidirectional), *(() if layout == "no batch" else (BATCH,)))
    for lengths in [None] if layout == "no batch" else [None, torch.tensor([2, 4, 1])]:
        given = [normal(*front, module.proj_size or 4), normal(*front, 4) if kind == "LSTM" else None]
        for start in ([None, None], given):
            x = sequence(layout, 5, 6)
            if lengths is not None:
                x.detach().select(int(module.batch_first), 4).fill_(torch.nan)
            twins.compare([x, *start, lengths], theirs=run_theirs, ours=run_ours)


DROPPING = {
    "attention": lambda folder: Twins(nn.MultiheadAttention(WIDTH, HEADS, 0.4), attention(WIDTH, dropout=0.4), folder),
    "encoder": lambda folder: transformer_twins(
        folder, "encoder", False, dim_feedforward=6, dropout=0.4, norm_first=True
    ),
    "gru": lambda folder: Twins(
        nn.GRU(WIDTH, 4, 2, dropout=0.4), recurrent("GRU", WIDTH, 4, num_layers=2, dropout=0.4), folder
    ),
}


@pytest.mark.parametrize("name", DROPPING)
def test_dropout_inside_a_layer_spreads_the_results_as_pytorchs_does(tmp_path, name):
    twins = DROPPING[name](tmp_path)
    x = normal(3, 1, WIDTH).detach().repeat(1, 10000, 1)
    c.wk_weights_set_training(twins.weights, True)
    ours = to_torch(forward(twins.layer, to_wick(x)))
    theirs = twins.module(x, x, x) if name == "attention" else twins.module(x)
    theirs = (theirs[0] if isinstance(theirs, tuple) else theirs).detach()
    for feature in range(ours.size(2)):  # rounded, or equal values would fall on both sides of each other
        assert_same_distribution(
            ours[-1, :, feature].round(decimals=6), theirs[-1, :, feature].round(decimals=6), feature
        )


STARTS = {
    "attention": (lambda: nn.MultiheadAttention(64, HEADS, add_bias_kv=True), attention(64, add_bias_kv=True)),
    "attention apart": (lambda: nn.MultiheadAttention(64, HEADS, kdim=8, vdim=200), attention(64, kdim=8, vdim=200)),
    "encoder": (
        lambda: nn.TransformerEncoderLayer(64, HEADS, 128),
        transformer("encoder_layer", 64, dim_feedforward=128),
    ),
    "decoder": (
        lambda: nn.TransformerDecoderLayer(64, HEADS, 128),
        transformer("decoder_layer", 64, dim_feedforward=128),
    ),
    "rnn": (lambda: nn.RNN(5, 64), recurrent("RNN", 5, 64)),
    "gru": (lambda: nn.GRU(5, 32, 2), recurrent("GRU", 5, 32, num_layers=2)),
    "lstm": (
        lambda: nn.LSTM(5, 32, 2, bidirectional=True, proj_size=8),
        recurrent("LSTM", 5, 32, num_layers=2, bidirectional=True, proj_size=8),
    ),
}


@pytest.mark.parametrize("name", STARTS)
def test_initial_values(name):
    assert_same_start(*STARTS[name], repeats=32)
