"""Kinds of fault that other tensor libraries have shipped, each tried on the operations that could have it."""

import functools

import pytest
from twins import same, values

INF, NAN = float("inf"), float("nan")


def function(T, name):
    return functools.reduce(getattr, name.replace("F.", "nn.functional.").split("."), T)


def gradients(T, result, *inputs):
    """The result, and the gradients of a sum in which each of its elements weighs differently."""
    (result * values(T, *result.shape, seed=99)).sum().backward()
    return result, *(x.grad for x in inputs)


ALONG_AN_AXIS = """sum mean prod amax amin max min argmax argmin var std median logsumexp any all cumsum cumprod cummax
cummin sort argsort softmax log_softmax""".split()  # noqa: SIM905


@pytest.mark.parametrize("name", ALONG_AN_AXIS)
@pytest.mark.parametrize("dim", [0, 1])
def test_a_dense_view_is_read_from_its_own_start(name, dim):
    same(lambda T: function(T, name)(values(T, 7, 6)[3:6], dim))


def test_every_operand_keeps_its_offset():
    def program(T):
        a, b, ids = values(T, 5, 3)[2:], values(T, 4, 3, seed=1)[1:], T.tensor([9, 9, 2, 0])[2:]
        F = T.nn.functional
        rows = a[ids], T.index_select(a, 0, ids), F.embedding(ids, a), T.topk(a, 2), T.cat([a, b]), T.flip(a, [1])
        return a * b, a[1, 2] + b, a @ b, F.linear(a, b, a[2]), F.layer_norm(a, (3,), b[1], b[2]), a.double(), rows

    same(program)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "logsumexp", "cumsum", "cumprod", "softmax"])
@pytest.mark.parametrize("dim", [0, 1])
def test_an_empty_axis_gives_the_identity_and_a_zero_gradient(name, dim):
    def program(T):
        x = values(T, 3, 4, requires_grad=True)
        return gradients(T, function(T, name)(x[2:2], dim), x)

    same(program)


def test_an_empty_axis_in_logic_and_products():
    same(lambda T: (T.ones(2, 0).any(1), T.ones(2, 0).all(1), T.ones(2, 0) @ T.ones(0, 3)))


@pytest.mark.parametrize("name", ["argmax", "argmin", "max", "min", "amax", "amin", "median", "cummax", "cummin"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_extremes_find_the_first_nan(name, dtype):
    def program(T):
        x = values(T, 4, 70, dtype=dtype)
        x[0, 0] = x[1, 37] = x[1, 50] = x[2, 69] = NAN
        x[3] = T.arange(70)
        return function(T, name)(x, 1), function(T, name)(x.t().contiguous(), 0)

    same(program)


@pytest.mark.parametrize("name", ["argmax", "argmin", "max", "min"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "uint8"])
def test_of_equal_extremes_the_first_wins_whatever_its_lane(name, dtype):
    def program(T):
        rows = T.tensor(
            [[(column * 5 + row) % 23 for column in range(200)] for row in range(23)], dtype=getattr(T, dtype)
        )
        return (
            function(T, name)(rows, 1),
            function(T, name)(rows.t().contiguous(), 0),
            function(T, name)(T.full((2, 33), -INF), 1),
        )

    same(program)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_narrow_sums_do_not_stall_or_overflow(dtype):
    def program(T):
        x = T.full((8192, 3), 0.5, dtype=getattr(T, dtype))
        large = T.full((1024,), 4096.0, dtype=getattr(T, dtype))
        products = x.t() @ x, T.nn.functional.linear(x.t(), x.t()), T.dot(x[:, 0], x[:, 1])
        return (
            x.sum(),
            x.sum(0),
            x.t().sum(1),
            x.mean(0),
            x.cumsum(0)[-1],
            large.mean(),
            large.var(),
            T.softmax(x, 0)[0],
            products,
        )

    same(program)


@pytest.mark.parametrize(
    ("dtype", "bits"), [("bfloat16", 7), ("float16", 10), ("float8_e4m3fn", 3), ("float8_e5m2", 2)]
)
def test_narrowing_rounds_to_the_nearest_even(dtype, bits):
    near_ties = [sign * (1 + eighths / 8 * 2.0**-bits) for sign in (1, -1) for eighths in range(33)]
    same(lambda T: T.tensor([*near_ties, 255.9, 1e-7, NAN]).to(getattr(T, dtype)))


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "float32"])
def test_division_with_mixed_signs(dtype):
    def program(T):
        a = T.tensor([[13], [-13], [15], [-15], [0]], dtype=getattr(T, dtype))
        b = T.tensor([5, -5, 1, -1], dtype=getattr(T, dtype))
        rounded = [T.div(a, b, rounding_mode=mode) for mode in ("floor", "trunc")]
        return a // b, a % b, T.fmod(a, b), rounded, a // -4, a % -4

    same(program)


def test_division_of_integers_that_a_double_cannot_hold():
    same(lambda T: (T.tensor([2**62 + 3, -(2**62) - 3]) // 2, T.tensor([2**62 + 3, -(2**62) - 3]) % 10))


@pytest.mark.parametrize("additive", [False, True])
def test_a_query_that_sees_no_key_gives_zeros(additive):
    def program(T):
        q, k, v = (values(T, 2, 2, 4, 8, seed=seed, requires_grad=True) for seed in range(3))
        mask = T.tril(T.ones(4, 4, dtype=T.bool)) & T.tensor([False, False, True, True])
        mask = T.where(mask, 0.0, -INF) if additive else mask
        return gradients(T, T.nn.functional.scaled_dot_product_attention(q, k, v, mask), q, k, v)

    same(program)


@pytest.mark.parametrize(("queries", "keys"), [(1, 7), (3, 7), (7, 3)])
def test_causal_attention_with_unequal_lengths(queries, keys):
    def program(T):
        q, k, v = values(T, 1, 3, queries, 4), values(T, 1, 3, keys, 4, seed=1), values(T, 1, 3, keys, 4, seed=2)
        attend = functools.partial(T.nn.functional.scaled_dot_product_attention, q, k, v)
        mask = T.tril(T.ones(queries, keys, dtype=T.bool), keys - queries)
        return attend(is_causal=True), attend(causal="bottom_right") if T.__name__ == "wick" else attend(mask)

    same(program)


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "div", "pow", "maximum", "atan2", "hypot", "logaddexp", "remainder"]
)
@pytest.mark.parametrize("shape", [(), (5,), (2, 1, 1)])
def test_a_broadcast_operands_gradient_has_its_shape(name, shape):
    def program(T):
        a, b = values(T, 3, 1, requires_grad=True), values(T, *shape, seed=1, requires_grad=True)
        return gradients(T, function(T, name)(a + 2, b + 2), a, b)

    same(program)


def test_a_broadcast_operand_of_a_product_too():
    def program(T):
        a, b = values(T, 2, 1, 3, 4, requires_grad=True), values(T, 5, 4, 2, seed=1, requires_grad=True)
        return gradients(T, a @ b, a, b)

    same(program)


PICKS = {
    "subscript": lambda T, x, ids: x[ids],
    "two subscripts": lambda T, x, ids: x[ids, ids % 2],
    "index_select": lambda T, x, ids: T.index_select(x, 0, ids),
    "gather": lambda T, x, ids: T.gather(x, 0, ids[:, None].expand(-1, 3)),
    "embedding": lambda T, x, ids: T.nn.functional.embedding(ids, x),
    "repeat_interleave": lambda T, x, ids: T.repeat_interleave(x, ids[:4], dim=0),
    "unfold": lambda T, x, ids: x.unfold(0, 3, 1),
    "pad": lambda T, x, ids: T.nn.functional.pad(x, (2, 2), mode="replicate"),
}


@pytest.mark.parametrize("pick", PICKS.values(), ids=PICKS)
def test_an_element_that_is_picked_often_sums_its_gradients(pick):
    def program(T):
        x = values(T, 4, 3, requires_grad=True)
        return gradients(T, pick(T, x, T.tensor([3, 1, 3, 3, 1])), x)

    same(program)


EDGES = {
    "pow": lambda T, x: T.pow(x.abs(), T.tensor([0.0, 1.0, 2.0, 3.5])[:, None]),
    "pow by numbers": lambda T, x: x**0 + x**1 + x**2 + x**3,
    "pow of zero": lambda T, x: T.pow(T.zeros(1), x.abs()),
    "abs": lambda T, x: x.abs(),
    "prod": lambda T, x: T.prod(x / 100),
    "norm": lambda T, x: T.linalg.vector_norm(x * 0),
    **{
        name: lambda T, x, name=name: function(T, name)(x)
        for name in ["sigmoid", "tanh", "F.silu", "F.mish", "F.softplus", "F.logsigmoid", "F.gelu", "F.elu", "F.relu"]
    },
    **{name: lambda T, x, name=name: function(T, name)(x, 0) for name in ["softmax", "log_softmax", "logsumexp"]},
}


@pytest.mark.parametrize("edge", EDGES.values(), ids=EDGES)
def test_gradients_at_zero_and_in_saturation(edge):
    def program(T):
        x = T.tensor([-200.0, -95.0, 0.0, 0.25, 95.0, 200.0], requires_grad=True)
        return gradients(T, edge(T, x), x)

    same(program)


@pytest.mark.parametrize("name", ["F.conv1d", "F.conv2d", "F.conv3d", "F.conv_transpose1d", "F.conv_transpose2d"])
@pytest.mark.parametrize(("stride", "padding"), [(2, 0), (3, 1)])
def test_convolution_gradients_when_the_stride_leaves_input_over(name, stride, padding):
    def program(T):
        axes = int(name[-2])
        x = values(T, 2, 2, *(8, 7, 6)[:axes], requires_grad=True)
        weight = values(T, 2, 2, *(3, 2, 3)[:axes], seed=1, requires_grad=True)
        return gradients(T, function(T, name)(x, weight, stride=stride, padding=padding), x, weight)

    same(program)


FUSED = {
    "rms_norm": lambda F, x, w: F.rms_norm(x, (6,), w, 1e-5),
    "layer_norm": lambda F, x, w: F.layer_norm(x, (6,), w, w),
    "softmax": lambda F, x, w: F.softmax(x * w, -1),
    "log_softmax": lambda F, x, w: F.log_softmax(x * w, -1),
    "attention": lambda F, x, w: F.scaled_dot_product_attention(x, x * w, x),
    "linear": lambda F, x, w: F.linear(x, w[:, None] * w, w),
}


@pytest.mark.parametrize("fused", FUSED.values(), ids=FUSED)
def test_a_fused_operation_beside_a_residual_path_has_its_gradient(fused):
    def program(T):
        x, w = values(T, 2, 3, 6, requires_grad=True), values(T, 6, seed=1, requires_grad=True)
        return gradients(T, x * w + fused(T.nn.functional, x, w), x, w)

    same(program)


@pytest.mark.parametrize("name", ["F.cross_entropy", "F.nll_loss"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_mean_loss_counts_no_ignored_target(name, weighted):
    def program(T):
        logits = values(T, 6, 3, requires_grad=True)
        weight = T.tensor([0.5, 2.0, 1.0]) if weighted else None
        return gradients(T, function(T, name)(logits, T.tensor([2, 1, 1, 0, 1, 2]), weight, ignore_index=1), logits)

    same(program)


def test_a_tied_weight_gets_both_its_gradients():
    def program(T):
        F, table = T.nn.functional, values(T, 6, 4, requires_grad=True)
        return gradients(T, F.linear(F.embedding(T.tensor([5, 0, 5]), table), table), table)

    same(program)
