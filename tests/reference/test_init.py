"""The initialisers against torch.nn.init."""

import math

import pytest
import torch
import wick

from tests.reference.layers import assert_same_distribution, to_torch


@pytest.fixture(autouse=True)
def _seeds():
    torch.manual_seed(0)
    wick.manual_seed(0)


def filled(name, shape, *arguments):
    ours = wick.full(shape, math.nan, dtype=wick.float64, requires_grad=True)
    assert getattr(wick.nn.init, name)(ours, *arguments) is ours and ours.is_leaf
    return to_torch(ours), getattr(torch.nn.init, name)(torch.empty(shape, dtype=torch.float64), *arguments)


RANDOM = [
    *[(name, ()) for name in ("uniform_", "normal_", "trunc_normal_", "xavier_uniform_", "kaiming_uniform_")],
    ("uniform_", (-3, 2)),
    ("normal_", (1, 3)),
    ("xavier_uniform_", (2,)),
    ("xavier_normal_", (0.5,)),
    ("kaiming_uniform_", (math.sqrt(5),)),
    ("kaiming_normal_", (0.5, "fan_out")),
    *[("kaiming_normal_", (1, "fan_in", name)) for name in ("linear", "sigmoid", "tanh", "relu", "selu")],
    ("orthogonal_", (2,)),
]


@pytest.mark.parametrize(("name", "arguments"), RANDOM)
def test_distributions(name, arguments):
    ours, theirs = filled(name, (100, 30, 5, 4), *arguments)
    assert_same_distribution(ours, theirs, name)
    assert ours.std().item() == pytest.approx(theirs.std().item(), rel=0.02)


@pytest.mark.parametrize(
    ("low", "high"), [(-2, 2), (-0.5, 1), (-math.inf, 0), (0.5, 1.4), (0.5, math.inf), (-9, -8.5), (20, 20.01), (-3, 1)]
)
def test_the_truncated_normal_has_its_exact_distribution(low, high):
    a, b = 1 + 2 * low, 1 + 2 * high
    values = to_torch(wick.nn.init.trunc_normal_(wick.empty(100000, dtype=wick.float64), 1, 2, a, b)).sort().values
    assert a <= values[0] and values[-1] <= b
    side = 1 if low > 0 else -1  # the tail that keeps its digits
    tail = torch.special.erfc(
        side * torch.cat([torch.tensor([low, high], dtype=torch.float64), (values - 1) / 2]) / math.sqrt(2)
    )
    share = (tail[2:] - tail[0]) / (tail[1] - tail[0])
    assert (share - torch.linspace(0, 1, len(values))).abs().max() < math.sqrt(-math.log(0.5e-6) / 2 / len(values))


@pytest.mark.parametrize("shape", [(1, 1), (7, 7), (129, 129), (5, 3, 4), (40, 3, 2)])
def test_orthogonal_matrices_are_orthogonal(shape):
    q = filled("orthogonal_", shape, 3)[0].flatten(1)
    q = q.t() if q.size(0) > q.size(1) else q
    torch.testing.assert_close(q @ q.t(), 9 * torch.eye(len(q), dtype=torch.float64), rtol=0, atol=1e-12)


def test_orthogonal_matrices_favour_no_sign_or_direction():
    ours, theirs = map(torch.stack, zip(*(filled("orthogonal_", (3, 3)) for _ in range(1000)), strict=True))
    for measure in (lambda q: q[:, 0, 0], lambda q: q[:, 2, 2], lambda q: q.det().round()):
        assert_same_distribution(measure(ours), measure(theirs), "orthogonal_")


@pytest.mark.parametrize(
    ("name", "shape", "arguments"),
    [
        ("constant_", (2, 3), (0.25,)),
        ("eye_", (3, 5), ()),
        ("dirac_", (3, 5, 4), ()),
        ("dirac_", (6, 2, 3, 2), (2,)),
        ("dirac_", (4, 3, 3, 1, 5), (4,)),
    ],
)
def test_fixed_values(name, shape, arguments):
    assert torch.equal(*filled(name, shape, *arguments))
