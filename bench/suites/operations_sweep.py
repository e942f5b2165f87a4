"""A sweep of other operations"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from ..case import Case
from ..operation import Operand, Work, floats, indices, layer, layer_norm, method, operation


def rms_norm(T: Any, x: Any, weight: Any) -> Any:
    return T.nn.functional.rms_norm(x, weight.shape, weight, 1e-5)


def batch_norm(T: Any, x: Any, weight: Any, bias: Any) -> Any:
    return T.nn.functional.batch_norm(x, T.zeros_like(weight), T.ones_like(weight), weight, bias, True)


def group_norm(T: Any, x: Any, weight: Any, bias: Any) -> Any:
    return T.nn.functional.group_norm(x, 8, weight, bias)


def swiglu(T: Any, gate: Any, up: Any) -> Any:
    return T.nn.functional.silu(gate) * up if T is torch else T.nn.functional.swiglu(gate, up)


# The sizes are odd, so that every kernel meets its edges.
SHAPE = (1001, 1023)
X, MASK, POSITIVE, UNIT = Operand(SHAPE), Operand(SHAPE, "bool"), Operand(SHAPE, below=4), Operand(SHAPE, below=1)
IMAGES, CHANNELS = floats(8, 64, 55, 57), floats(64)


def elementwise() -> Iterator[Case]:
    for dtype in ("float32", "float64", "bfloat16", "float16", "int64", "int32", "uint8"):
        x = Operand(SHAPE, dtype, 100)
        yield operation(f"add {dtype}", [x, x], method("add"))
        yield operation(f"times a number {dtype}", [x], method("mul", 3))
        yield operation(f"less than {dtype}", [x, x], method("lt"))
        yield operation(f"maximum {dtype}", [x, x], method("maximum"))
        yield operation(f"where {dtype}", [MASK, x, x], lambda T, *all_: T.where(*all_))
        if dtype != "float32":
            yield operation(f"cast {dtype} to float32", [x], lambda T, x: x.to(T.float32))
            yield operation(f"cast float32 to {dtype}", [POSITIVE], lambda T, x, to=dtype: x.to(getattr(T, to)))
    yield operation("and of bools", [MASK, MASK], lambda _, x, y: x & y)
    yield operation("not of bools", [MASK], lambda _, x: ~x)
    yield operation("masked_fill", [X, MASK], method("masked_fill", 0.5))
    yield operation("floor_divide int32", [Operand(SHAPE, "int32", 1000)], method("floor_divide", 7))
    yield operation("add a row of 3", [floats(300_000, 3), floats(3)], method("add"))
    yield operation("add a column to rows of 3", [floats(300_000, 3), floats(300_000, 1)], method("add"))
    yield operation("add by channel", [IMAGES, floats(64, 1, 1)], method("add"))
    yield operation("add a transpose", [X, floats(*SHAPE[::-1])], lambda _, x, y: x + y.t())
    yield operation("div", [X, POSITIVE], method("div"))
    yield operation("clamp", [X], method("clamp", -1, 1))
    yield operation("pow 1.5", [POSITIVE], method("pow", 1.5))
    yield operation("remainder", [X], method("remainder", 0.3))
    yield operation("atan2", [X, X], method("atan2"))
    for name in [
        "exp",
        "exp2",
        "log",
        "log2",
        "log1p",
        "sqrt",
        "rsqrt",
        "sin",
        "tan",
        "asin",
        "atan",
        "sinh",
        "tanh",
        "erf",
        "erfc",
        "sigmoid",
        "round",
    ]:
        yield operation(name, [UNIT], method(name))
    for name in ["exp", "log", "sin", "tanh", "erf", "sigmoid"]:
        yield operation(f"{name} float64", [Operand(SHAPE, "float64", 1)], method(name))
    for name in ["relu", "leaky_relu", "elu", "silu", "gelu", "hardswish", "softplus", "mish"]:
        yield operation(name, [X], layer(name))
        yield operation(name, [X], layer(name), gradients=True)
    yield operation("gelu, tanh form", [X], layer("gelu", approximate="tanh"))
    yield operation("silu bfloat16", [Operand(SHAPE, "bfloat16")], layer("silu"))
    yield operation("swiglu", [X, X], swiglu, gradients=True)


def moving() -> Iterator[Case]:
    table, ids, rows = floats(20000, 576), indices(20000, 2048), floats(2048, 576)
    across = indices(SHAPE[1], *SHAPE)
    yield operation("clone", [X], method("clone"))
    yield operation("zeros", [X], lambda T, x: T.zeros_like(x))
    for dtype in ("float32", "bfloat16", "float64", "uint8"):
        yield operation(f"transposed copy {dtype}", [Operand(SHAPE, dtype, 100)], lambda _, x: x.t().contiguous())
    yield operation("channels first", [floats(599, 601, 3)], lambda _, x: x.permute(2, 0, 1).contiguous())
    yield operation("heads first", [floats(4, 511, 9, 64)], lambda _, x: x.transpose(1, 2).contiguous())
    yield operation("cat", [X, X], lambda T, *parts: T.cat(parts, 1))
    yield operation("flip", [X], method("flip", 1))
    yield operation("roll", [X], method("roll", 5, 1))
    yield operation("tril", [X], method("tril"))
    yield operation("pad, constant", [IMAGES], layer("pad", (1, 1, 1, 1)))
    yield operation("pad, reflect", [IMAGES], layer("pad", (1, 1, 1, 1), "reflect"))
    yield operation("index_select, rows", [table, ids], lambda _, x, i: x.index_select(0, i))
    yield operation("index_select, columns", [X, indices(SHAPE[1], 500)], lambda _, x, i: x.index_select(1, i))
    yield operation("index_add, rows", [rows, indices(2048, 2048), rows], lambda _, x, i, y: x.index_add(0, i, y))
    yield operation("embedding", [ids, table], layer("embedding"), gradients=True)
    yield operation("gather", [X, across], lambda _, x, i: x.gather(1, i))
    yield operation("scatter_add", [X, across], lambda _, x, i: x.scatter_add(1, i, x))
    yield operation("x[mask]", [X, MASK], lambda _, x, mask: x[mask])
    yield operation("nonzero", [MASK], method("nonzero"))


def reductions() -> Iterator[Case]:
    logits = floats(50_000)
    for dtype in ("float32", "bfloat16", "float64", "int32"):
        x = Operand(SHAPE, dtype, 4)
        yield operation(f"sum {dtype}", [x], method("sum"))
        for axis, place in enumerate(("outer", "inner")):
            yield operation(f"sum, {place} axis {dtype}", [x], method("sum", axis))
            yield operation(f"amax, {place} axis {dtype}", [x], method("amax", axis))
    for axis, place in enumerate(("outer", "inner")):
        yield operation(f"sum, {place} axis of rows of 10", [floats(100_000, 10)], method("sum", axis))
        yield operation(f"sum, {place} axis of rows of 3", [floats(300_000, 3)], method("sum", axis))
        for name in ("argmax", "var", "cumsum", "logsumexp", "softmax"):
            yield operation(f"{name}, {place} axis", [X], method(name, axis))
    yield operation("sum by channel", [floats(64, 256, 7, 7)], method("sum", (0, 2, 3)))
    yield operation("any", [MASK], method("any", 1))
    yield operation("sum of bools", [MASK], method("sum"))
    yield operation("vector_norm", [X], lambda T, x: T.linalg.vector_norm(x))
    yield operation("topk 50", [logits], lambda _, x: x.topk(50).values)
    yield operation("sort", [logits], lambda _, x: x.sort().values)
    yield operation("sort, short rows", [floats(1024, 100)], lambda _, x: x.sort().values)
    yield operation("median", [logits], method("median"))
    yield operation("rand", [X], lambda T, x: T.rand_like(x), random=True)
    yield operation("randn", [X], lambda T, x: T.randn_like(x), random=True)
    yield operation("dropout", [X], layer("dropout", 0.1), random=True)


def layers() -> Iterator[Case]:
    row, small = floats(SHAPE[1]), floats(4, 64, 27, 29)
    cases: list[tuple[str, list[Operand], Work]] = [
        ("softmax", [X], method("softmax", -1)),
        ("log_softmax", [X], method("log_softmax", -1)),
        ("layer_norm", [X, row, row], layer_norm),
        ("rms_norm", [X, row], rms_norm),
        ("batch_norm", [IMAGES, CHANNELS, CHANNELS], batch_norm),
        ("batch_norm of rows", [X, row, row], batch_norm),
        ("group_norm", [IMAGES, CHANNELS, CHANNELS], group_norm),
        ("cross_entropy", [X, indices(SHAPE[1], SHAPE[0])], layer("cross_entropy")),
        ("mse_loss", [X, X], layer("mse_loss")),
        ("binary_cross_entropy_with_logits", [X, UNIT], layer("binary_cross_entropy_with_logits")),
        ("conv2d 3x3", [small, floats(64, 64, 3, 3)], layer("conv2d", padding=1)),
        ("conv2d 3x3, stride 2", [small, floats(128, 64, 3, 3)], layer("conv2d", stride=2, padding=1)),
        ("conv2d 1x1", [small, floats(256, 64, 1, 1)], layer("conv2d")),
        ("conv2d 5x5", [floats(4, 20, 27, 29), floats(50, 20, 5, 5)], layer("conv2d")),
        ("conv2d 7x7, stride 2", [floats(1, 3, 224, 224), floats(64, 3, 7, 7)], layer("conv2d", stride=2, padding=3)),
        ("conv2d in 4 groups", [small, floats(64, 16, 3, 3)], layer("conv2d", padding=1, groups=4)),
        ("conv2d depthwise", [IMAGES, floats(64, 1, 3, 3)], layer("conv2d", padding=1, groups=64)),
        ("conv2d depthwise, stride 2", [IMAGES, floats(64, 1, 3, 3)], layer("conv2d", stride=2, padding=1, groups=64)),
        ("conv1d", [floats(2, 80, 999), floats(128, 80, 3)], layer("conv1d", padding=1)),
        ("conv3d", [floats(1, 16, 9, 27, 29), floats(32, 16, 3, 3, 3)], layer("conv3d", padding=1)),
        ("conv_transpose2d", [small, floats(64, 32, 4, 4)], layer("conv_transpose2d", stride=2, padding=1)),
        ("max_pool2d 2x2", [IMAGES], layer("max_pool2d", 2)),
        ("max_pool2d 3x3", [IMAGES], layer("max_pool2d", 3, 2, 1)),
        ("avg_pool2d", [IMAGES], layer("avg_pool2d", 2)),
        ("adaptive_avg_pool2d to 1", [IMAGES], layer("adaptive_avg_pool2d", 1)),
        ("adaptive_avg_pool2d, uneven", [IMAGES], layer("adaptive_avg_pool2d", 7)),
        ("interpolate, nearest", [small], layer("interpolate", scale_factor=2)),
        ("interpolate, bilinear", [small], layer("interpolate", 56, mode="bilinear")),
    ]
    for name, operands, work in cases:
        yield operation(name, operands, work)
        yield operation(name, operands, work, gradients=True)
    yield operation(
        "batch_norm, not training",
        [IMAGES, CHANNELS, Operand((64,), below=4), CHANNELS, CHANNELS],
        layer("batch_norm"),
    )
    yield operation("layer_norm bfloat16", [Operand(x.shape, "bfloat16") for x in (X, row, row)], layer_norm)
    yield operation(
        "interpolate, antialias", [floats(1, 3, 480, 640)], layer("interpolate", 224, mode="bicubic", antialias=True)
    )


CASES = [*elementwise(), *moving(), *reductions(), *layers()]
