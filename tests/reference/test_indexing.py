"""Indexing, convolution, pooling and resizing on random arguments, against PyTorch.

The conformance runner has PyTorch's own samples. These go where those do not: mixed subscripts, odd geometry, and
sizes that are split into tasks and pieces.
"""

import math
import random
import sys
from pathlib import Path

import pytest
import torch

sys.path.insert(0, str(Path(__file__).parents[2] / "python"))
import wick


def convert(value):
    if isinstance(value, torch.Tensor):
        return wick.from_dlpack(value.detach())
    return type(value)(map(convert, value)) if isinstance(value, (tuple, list)) else value


def outcome(module, function, floats, others, gradient):
    """The results, then the first and second gradients of a function of the first result."""
    floats = [t.clone() for t in floats]
    if module is wick:
        floats, others = convert(floats), convert(others)
    for t in floats if gradient else ():
        t.requires_grad_()
    results = function(module, *floats, *others)
    results = list(results) if isinstance(results, tuple) else [results]
    if gradient:
        out = results[0]
        weights = module.sin(module.arange(out.numel(), dtype=module.float64)).reshape(out.shape).to(out.dtype)
        first = module.autograd.grad((out * out * weights).sum(), floats, create_graph=True)
        results += [*first, *module.autograd.grad(sum((g * g).sum() for g in first), floats)]
    return [torch.from_dlpack(t.detach()) for t in results]


def agree(function, floats, *others, tolerance=1e-9, gradient=True):
    """Whether PyTorch answers. If it does, wick answers the same, with and without gradients; if not, wick refuses."""
    try:
        outcome(torch, function, floats, others, False)
    except (RuntimeError, IndexError, ValueError):
        with pytest.raises(wick.Error):
            outcome(wick, function, floats, others, False)
        return False
    for tracked in {False, gradient}:
        expected, found = (outcome(module, function, floats, others, tracked) for module in (torch, wick))
        for ours, theirs in zip(found, expected, strict=True):
            scale = max(1.0, float(theirs.double().nan_to_num(0, 0, 0).abs().max())) if theirs.numel() else 1.0
            torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance * scale, equal_nan=True)
    return True


def randn(*shape):
    """In memory, the axes are in a random order and the last may be spaced out."""
    order = random.sample(range(len(shape)), len(shape))
    dense = torch.randn(*[shape[axis] for axis in order], 2, dtype=torch.float64)[..., 0]
    return dense.permute([order.index(axis) for axis in range(len(shape))])


def between(low, high, count):
    return [random.randint(low, high) for _ in range(count)]


def repeat(case, times):
    answered = 0
    for seed in range(times):
        random.seed(seed)
        torch.manual_seed(seed)
        try:
            answered += case()
        except Exception as error:
            raise AssertionError(f"with seed {seed}") from error
    assert answered > times / 3


def random_subscripts(shape):
    key, axis = [], 0
    count = random.randint(0, 3)
    while axis < len(shape) and random.random() < 0.9:
        size, span = shape[axis], 1
        kind = random.choice(
            ["integer", "slice", "slice", "new", "tensor", "tensor", "mask", "scalar", "flag", "ellipsis"]
        )
        if kind == "integer":
            key.append(random.randint(-size, size - 1))
        elif kind == "slice":
            key.append(slice(*(random.choice([None, random.randint(-5, 5)]) for _ in "ab"), random.randint(1, 2)))
        elif kind == "tensor":
            key.append(torch.randint(-size, size, random.choice([(count,), (2, 1), (1,), (2, count)])))
        elif kind == "scalar":
            key.append(torch.randint(-size, size, ()))
        elif kind == "mask":
            span = random.randint(1, len(shape) - axis)
            key.append(torch.rand(shape[axis : axis + span]) < 0.4)
        elif kind == "ellipsis" and not any(item is ... for item in key):
            span = random.randint(0, len(shape) - axis - 1)
            key.append(...)
        else:
            span = 0
            key.append(random.random() < 0.8 if kind == "flag" else None)
        axis += span
    if any(item is ... for item in key):
        key += [slice(None)] * (len(shape) - axis)
    return tuple(key)


def test_reading_subscripts():
    def case():
        shape = between(1, 4, random.randint(1, 5))
        return agree(lambda _, x, key: x[key], [randn(*shape)], random_subscripts(shape))

    repeat(case, 1500)


def test_assigning_to_subscripts():
    def assign(_, x, value, key):
        x = x * 1
        x[key] = value
        return x

    def case():
        shape = between(1, 4, random.randint(1, 5))
        key = random_subscripts(shape)
        try:
            selected = torch.zeros(shape)[key].shape
        except IndexError:
            return False
        value = [size if random.random() < 0.8 else 1 for size in selected[random.randint(0, len(selected)) :]]
        return agree(assign, [randn(*shape), randn(*value)], key)

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # so that its last write wins too
    repeat(case, 1500)
    torch.set_num_threads(threads)


@pytest.mark.parametrize("reduce", ["sum", "prod", "mean", "amax", "amin"])
def test_scatter_reduce_with_ties_and_zeros(reduce):
    def case():
        shape = between(1, 4, random.randint(1, 3))
        dim, include_self = random.randrange(len(shape)), random.random() < 0.5
        index = torch.randint(shape[dim], [random.randint(1, 6 if i == dim else n) for i, n in enumerate(shape)])
        floats = [randn(*shape).round(), randn(*index.shape).round()]
        if reduce == "prod":  # PyTorch has no second gradient where two zeros meet
            floats[1][floats[1] == 0] = 0.5
        return agree(lambda _, x, y, i: x.scatter_reduce(dim, i, y, reduce, include_self=include_self), floats, index)

    repeat(case, 100)


@pytest.mark.parametrize("dtype", [torch.float64, torch.int16, torch.bool])
def test_gather_and_scatter_over_many_tasks(dtype):
    def case():
        shape = random.choice([(70000,), (300, 700), (9, 40000), (40000, 3), (30, 50, 70)])
        dim = random.randrange(len(shape))
        x, source = ((randn(*shape) * 3).to(dtype) for _ in "ab")
        index = torch.randint(shape[dim], [1 if random.random() < 0.3 else size for size in shape]).expand(shape)
        return agree(
            lambda _, x, y, i: (x.gather(dim, i), x.scatter_add(dim, i, y)), [x, source], index, gradient=False
        )

    repeat(case, 25)


@pytest.mark.parametrize("dtype", [torch.float64, torch.int16])
def test_adding_whole_rows(dtype):
    def case():
        shape = random.choice([(50, 3000), (700, 100), (3, 40000), (4, 90, 200), (9000, 70)])
        dim = len(shape) - 2
        index = torch.randint(shape[dim], (random.choice([1, 20, 150]),), dtype=torch.int32)
        x, source = (torch.randn(*shape[:dim], rows, shape[-1]).mul(9).to(dtype) for rows in (shape[dim], len(index)))
        return agree(lambda _, x, y, i: x.index_add(dim, i, y), [x, source], index, gradient=False)

    repeat(case, 30)


def test_padding():
    def case():
        axes, mode = random.randint(1, 3), random.choice(["constant", "reflect", "replicate", "circular"])
        x = randn(*between(1, 5, axes + random.randint(1, 2)))
        pad = between(0 if mode == "circular" else -1, 2, 2 * axes)
        return agree(lambda m, x: m.nn.functional.pad(x, pad, mode), [x])

    repeat(case, 300)


@pytest.mark.parametrize("transposed", [False, True])
def test_convolution(transposed):
    def case():
        axes, groups = random.randint(1, 3), random.randint(1, 3)
        inputs, outputs = between(1, 3, 2)
        options = {name: between(1, 3, axes) for name in ("stride", "dilation")}
        options |= {"padding": between(0, 2, axes), "groups": groups}
        if transposed:
            options["output_padding"] = between(0, 1, axes)
        elif random.random() < 0.2:
            options |= {"padding": "same", "stride": 1}
        channels = (inputs * groups, outputs) if transposed else (outputs * groups, inputs)
        x = randn(*between(1, 2, random.randint(0, 1)), inputs * groups, *between(2, 8, axes))
        floats = [x, randn(*channels, *between(1, 3, axes)), randn(outputs * groups)]
        name = f"conv{'_transpose' * transposed}{axes}d"
        return agree(lambda m, *operands: getattr(m.nn.functional, name)(*operands, **options), floats)

    repeat(case, 300)


@pytest.mark.parametrize(
    ("name", "image", "weight"),
    [
        ("conv1d", (2, 4, 30000), (2, 4, 21)),
        ("conv2d", (2, 16, 101, 90), (3, 16, 3, 3)),
        ("conv2d", (45, 32, 12, 12), (3, 32, 3, 3)),
        ("conv3d", (1, 64, 4, 30, 30), (2, 64, 3, 3, 3)),
        ("conv_transpose2d", (2, 3, 101, 90), (3, 16, 3, 3)),
    ],
)
def test_convolution_in_pieces(name, image, weight):
    assert agree(lambda m, x, w: getattr(m.nn.functional, name)(x, w, padding=1), [randn(*image), randn(*weight)])


@pytest.mark.parametrize("kind", ["max", "avg"])
def test_pooling(kind):
    def case():
        axes = random.randint(1, 2 if kind == "avg" else 3)  # PyTorch's avg_pool3d refuses an image under the kernel
        kernel = between(1, 4, axes)
        options = {"stride": between(1, 3, axes), "ceil_mode": random.random() < 0.5}
        options["padding"] = [random.randint(0, size // 2) for size in kernel]
        x = randn(*between(1, 2, random.randint(1, 2)), *between(2, 8, axes)).contiguous()
        if kind == "max":
            options |= {"dilation": between(1, 2, axes), "return_indices": True}
            x = x.round()
        else:
            options["count_include_pad"] = random.random() < 0.5

        def pool(m, x):
            return getattr(m.nn.functional, f"{kind}_pool{axes}d")(x, kernel, **options)

        return agree(pool, [x]) and agree(pool, [x.masked_fill(x < 1, -math.inf)], gradient=False)

    repeat(case, 300)


def test_fold_and_unfold():
    def case():
        size, kernel = between(3, 9, 2), between(1, 3, 2)
        options = {"dilation": between(1, 2, 2), "padding": between(0, 2, 2), "stride": between(1, 4, 2)}

        def both(m, x):
            columns = m.nn.functional.unfold(x, kernel, **options)
            return m.nn.functional.fold(m.sin(columns), size, kernel, **options), columns

        return agree(both, [randn(2, 2, *size)])

    repeat(case, 100)


MODES = ["nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic", "lanczos", "area", "inter-area"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.uint8])
def test_interpolation(mode, dtype):
    if dtype == torch.uint8 and mode in ("linear", "trilinear", "area"):
        pytest.skip("PyTorch has no answer")

    def case():
        axes = {"linear": 1, "trilinear": 3}.get(mode, random.randint(1, 3) if mode[:2] in ("ne", "ar") else 2)
        options = {"mode": mode, "antialias": mode == "lanczos" or (mode[:2] == "bi" and random.random() < 0.5)}
        if "linear" in mode or mode == "bicubic":
            options["align_corners"] = random.random() < 0.5
        shape = between(1, 12, axes)
        if random.random() < 0.5:
            options["size"] = between(1, 20, axes)
        else:
            options["scale_factor"] = [random.choice([0.3, 0.5, 0.77, 1.0, 1.5, 2.0, 2.7]) for _ in range(axes)]
            shape = [max(n, 4) for n in shape]
            # Where the size stays, or doubles, under another factor, PyTorch's kernels disagree among themselves.
            if any(
                int(n * f) in (n, 2 * n) and f not in (1, 2)
                for n, f in zip(shape, options["scale_factor"], strict=True)
            ):
                options["recompute_scale_factor"] = True
        x = (torch.rand(2, 3, *shape, dtype=torch.float64) * 256).to(dtype)
        return agree(
            lambda m, x: m.nn.functional.interpolate(x, **options),
            [x],
            tolerance={torch.float64: 1e-9, torch.float32: 1e-5, torch.uint8: 0}[dtype],
            gradient=dtype == torch.float64 and mode != "inter-area",
        )

    repeat(case, 100)
