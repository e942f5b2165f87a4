"""The layers of nn.h against PyTorch's modules, on the modules' own state_dicts."""

import ctypes
import itertools
import math

import peft
import pytest
import torch
import wick
from torch import nn
from wick._generated import c
from wick._handle import check

from tests.reference.layers import Twins, assert_same_start, dims, forward, held, normal, options, to_torch

PADDING_MODES = {
    "zeros": c.WK_PAD_CONSTANT,
    "reflect": c.WK_PAD_REFLECT,
    "replicate": c.WK_PAD_REPLICATE,
    "circular": c.WK_PAD_CIRCULAR,
}
SPATIAL = (7, 6, 5)


@pytest.fixture(autouse=True)
def _seeds():
    torch.manual_seed(0)
    wick.manual_seed(0)


def convolution(name, inputs, outputs, kernel_size, stride=1, padding=0, **more):
    if "padding_mode" in more:
        more["padding_mode"] = PADDING_MODES[more["padding_mode"]]
    sizes = (inputs, outputs, dims(kernel_size), dims(stride), dims(padding))
    return lambda weights: getattr(c, f"wk_nn_{name}")(weights, *sizes, options("wk_conv_options", **more))


def per_axis(settings, axes):
    return {name: value[:axes] if isinstance(value, tuple) else value for name, value in settings.items()}


CONVOLUTIONS = [
    {"kernel_size": 3},
    {"kernel_size": (3, 2, 1), "stride": (2, 1, 3), "padding": (1, 2, 0), "bias": False},
    {"kernel_size": 2, "dilation": (3, 2, 1), "groups": 2, "padding": 1},
]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("mode", PADDING_MODES)
@pytest.mark.parametrize("settings", [*CONVOLUTIONS, {"kernel_size": (4, 3, 2), "padding": "same"}])
def test_convolutions(tmp_path, axes, mode, settings):
    settings = {**per_axis(settings, axes), "padding_mode": mode}
    twins = Twins(
        getattr(nn, f"Conv{axes}d")(4, 6, **settings), convolution(f"conv{axes}d", 4, 6, **settings), tmp_path
    )
    twins.compare([normal(2, 4, *SPATIAL[:axes])])
    twins.compare([normal(4, *SPATIAL[:axes])])


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("settings", [*CONVOLUTIONS, {"kernel_size": 3, "stride": 3, "output_padding": (2, 0, 1)}])
def test_transposed_convolutions(tmp_path, axes, settings):
    settings = per_axis(settings, axes)
    module = getattr(nn, f"ConvTranspose{axes}d")(4, 6, **settings)
    twins = Twins(module, convolution(f"conv_transpose{axes}d", 4, 6, **settings), tmp_path)
    twins.compare([normal(2, 4, *SPATIAL[:axes])])
    twins.compare([normal(4, *SPATIAL[:axes])])


@pytest.mark.parametrize("kind", ["batch", "instance"])
@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize(
    ("affine", "tracks", "momentum"), list(itertools.product([False, True], [False, True], [0.3, None]))
)
def test_norms_with_running_statistics(tmp_path, kind, axes, affine, tracks, momentum):
    settings = {"eps": 0.01, "affine": affine, "track_running_stats": tracks}
    module = getattr(nn, f"{kind.title()}Norm{axes}d")(3, momentum=momentum, **settings)
    build = c.wk_nn_batch_norm if kind == "batch" else getattr(c, f"wk_nn_instance_norm{axes}d")
    given = options(f"wk_{kind}_norm_options", momentum=momentum or math.nan, **settings)
    twins = Twins(module, lambda weights: build(weights, 3, given), tmp_path)
    for training in (True, True, False, True, False):
        twins.compare([normal(2, 3, *SPATIAL[:axes])], training=training)
    if kind == "instance":
        twins.compare([normal(3, *SPATIAL[:axes])])
    elif axes == 1:
        twins.compare([normal(5, 3)])


OTHERS = {
    "linear": (lambda: nn.Linear(5, 3), lambda w: c.wk_nn_linear(w, 5, 3, True)),
    "layer norm": (lambda: nn.LayerNorm((6, 5), 0.1), lambda w: c.wk_nn_layer_norm(w, dims((6, 5)), 0.1, True)),
    "layer norm, no bias": (lambda: nn.LayerNorm(5, bias=False), lambda w: c.wk_nn_layer_norm(w, dims(5), 1e-5, False)),
    "rms norm": (lambda: nn.RMSNorm(5), lambda w: c.wk_nn_rms_norm(w, dims(5), math.nan)),
    "group norm": (lambda: nn.GroupNorm(2, 4, 0.1), lambda w: c.wk_nn_group_norm(w, 2, 4, 0.1, True)),
    "group norm, plain": (lambda: nn.GroupNorm(4, 4, affine=False), lambda w: c.wk_nn_group_norm(w, 4, 4, 1e-5, False)),
    "batch norm": (lambda: nn.BatchNorm2d(4), lambda w: c.wk_nn_batch_norm(w, 4, None)),
    "instance norm": (lambda: nn.InstanceNorm2d(4), lambda w: c.wk_nn_instance_norm2d(w, 4, None)),
    "prelu": (lambda: nn.PReLU(4, 0.5), lambda w: c.wk_nn_prelu(w, 4, 0.5)),
    "gelu": (lambda: nn.GELU("tanh"), lambda w: c.wk_nn_gelu(c.WK_GELU_TANH)),
    "leaky relu": (lambda: nn.LeakyReLU(0.2), lambda w: c.wk_nn_leaky_relu(0.2)),
    "flatten": (lambda: nn.Flatten(1, 2), lambda w: c.wk_nn_flatten(1, 2)),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_layers(tmp_path, name):
    make_module, build = OTHERS[name]
    Twins(make_module(), build, tmp_path).compare([normal(2, 4, 6, 5)])


def test_embedding(tmp_path):
    twins = Twins(nn.Embedding(5, 3, padding_idx=1), lambda w: c.wk_nn_embedding(w, 5, 3, 1), tmp_path)
    twins.compare([torch.tensor([[0, 1, 4], [4, 4, 1]])])


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("max", {}),
        ("max", {"stride": (1, 2, 1), "padding": 1, "dilation": (2, 1, 1), "ceil_mode": True}),
        ("avg", {}),
        ("avg", {"stride": (2, 1, 2), "padding": 1, "ceil_mode": True, "count_include_pad": False}),
    ],
)
def test_pooling(tmp_path, axes, kind, settings):
    settings, kernel = per_axis(settings, axes), (3, 2, 2)[:axes]
    module, build = (
        getattr(nn, f"{kind.title()}Pool{axes}d")(kernel, **settings),
        getattr(c, f"wk_nn_{kind}_pool{axes}d"),
    )
    twins = Twins(module, lambda _: build(dims(kernel), options("wk_pool_options", **settings)), tmp_path)
    twins.compare([normal(2, 3, *SPATIAL[:axes])])


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_adaptive_pooling(tmp_path, axes):
    size, build = (3, None, 2)[:axes], getattr(c, f"wk_nn_adaptive_avg_pool{axes}d")
    twins = Twins(getattr(nn, f"AdaptiveAvgPool{axes}d")(size), lambda _: build(dims(size)), tmp_path)
    twins.compare([normal(2, 3, *SPATIAL[:axes])])


@pytest.mark.parametrize(("module", "build"), [(nn.Dropout, c.wk_nn_dropout), (nn.Dropout2d, c.wk_nn_channel_dropout)])
def test_dropout_has_pytorchs_values_rate_and_extent(tmp_path, module, build):
    twins = Twins(module(0.3), lambda weights: build(weights, 0.3), tmp_path)
    twins.compare([normal(2, 3, 4, 5)], training=False)
    c.wk_weights_set_training(twins.weights, True)
    x = wick.ones(100, 100, 2, 2, dtype=wick.float64, requires_grad=True)
    y = forward(twins.layer, x)
    y.sum().backward()
    ours, theirs = to_torch(y), twins.module.train()(torch.ones(100, 100, 2, 2, dtype=torch.float64))
    assert torch.equal(to_torch(x.grad), ours)
    torch.testing.assert_close(ours.unique(), theirs.unique())
    for measure in (lambda t: t == 0, lambda t: (t == 0).all((2, 3)), lambda t: (t == 0).all(0)):
        assert measure(ours).double().mean().item() == pytest.approx(measure(theirs).double().mean().item(), abs=0.03)


def sequential(weights, *builds):
    layers = [held(build(held(c.wk_weights_at(weights, i)))) for i, build in enumerate(builds)]
    array = (ctypes.c_void_p * len(layers))(*(layer._as_parameter_ for layer in layers))
    return c.wk_nn_sequential(weights, array, len(layers))


def test_nested_sequentials(tmp_path):
    def inner(weights):
        return sequential(
            weights, convolution("conv2d", 3, 4, 3), OTHERS["batch norm"][1], lambda _: c.wk_nn_activation(c.wk_relu)
        )

    def outer(weights):
        return sequential(weights, inner, lambda _: c.wk_nn_flatten(1, -1), lambda w: c.wk_nn_linear(w, 24, 2, True))

    module = nn.Sequential(
        nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU()), nn.Flatten(), nn.Linear(24, 2)
    )
    twins = Twins(module, outer, tmp_path)
    twins.compare([normal(5, 3, 4, 5)])
    twins.compare([normal(5, 3, 4, 5)], training=False)


def linear(inputs, outputs, bias=True):
    return lambda weights: c.wk_nn_linear(weights, inputs, outputs, bias)


def test_tied_and_frozen_weights(tmp_path):
    def build(weights):
        check(c.wk_weights_tie(weights, b"0.weight", b"2.weight"))
        return sequential(weights, lambda w: c.wk_nn_embedding(w, 5, 3, c.WK_NONE), linear(3, 3), linear(3, 5))

    module = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 3), nn.Linear(3, 5))
    module[2].weight = module[0].weight
    twins = Twins(module, build, tmp_path)
    module[1].requires_grad_(False)
    check(c.wk_weights_set_trainable(twins.weights, b"1.*", False))
    twins.compare([torch.tensor([[0, 1, 4], [4, 4, 1]])])


@pytest.mark.parametrize("rslora", [False, True])
def test_lora(tmp_path, rslora):
    module = nn.Sequential(nn.Linear(5, 4), nn.Linear(4, 3, bias=False))
    twins = Twins(module, lambda weights: sequential(weights, linear(5, 4), linear(4, 3, False)), tmp_path)
    config = peft.LoraConfig(r=2, lora_alpha=3, target_modules=["0", "1"], use_rslora=rslora, init_lora_weights=False)
    adapted = peft.get_peft_model(module, config)
    adapted.save_pretrained(tmp_path / "adapter")
    check(c.wk_lora_load(twins.weights, bytes(tmp_path / "adapter"), True))
    twins.rename = lambda name: name.replace(".base_layer", "").replace(".default", "")  # PEFT changed the module
    twins.compare([normal(2, 6, 5)])


STARTS = {
    "linear": (lambda: nn.Linear(7, 4000), lambda w: c.wk_nn_linear(w, 7, 4000, True)),
    "embedding": (lambda: nn.Embedding(4, 4000, 1), lambda w: c.wk_nn_embedding(w, 4, 4000, 1)),
    "conv1d": (lambda: nn.Conv1d(3, 4000, 2), convolution("conv1d", 3, 4000, 2)),
    "conv2d": (lambda: nn.Conv2d(8, 4000, (2, 3), groups=4), convolution("conv2d", 8, 4000, (2, 3), groups=4)),
    "conv3d": (lambda: nn.Conv3d(2, 4000, 2), convolution("conv3d", 2, 4000, 2)),
    "transposed": (
        lambda: nn.ConvTranspose2d(4, 4000, 2, groups=4),
        convolution("conv_transpose2d", 4, 4000, 2, groups=4),
    ),
    **{name: pair for name, pair in OTHERS.items() if "norm" in name or name == "prelu"},
}


@pytest.mark.parametrize("name", STARTS)
def test_initial_values(name):
    assert_same_start(*STARTS[name])
