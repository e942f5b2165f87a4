"""Reductions against PyTorch on what its own samples lack: ties, zeros, infinities, NaN and long axes."""

import math

import pytest
import torch
import wick

ALONG = {
    "sum": lambda x, dim: x.sum(dim),
    "mean": lambda x, dim: x.mean(dim),
    "prod": lambda x, dim: x.prod(dim),
    "amax": lambda x, dim: x.amax(dim),
    "min": lambda x, dim: x.min(dim),
    "min of all": lambda x, dim: x.min(),
    "median": lambda x, dim: x.median(dim),
    "median of all": lambda x, dim: x.median(),
    "var": lambda x, dim: x.var(dim),
    "std": lambda x, dim: x.std(dim, correction=0),
    "logsumexp": lambda x, dim: x.logsumexp(dim),
    "softmax": lambda x, dim: x.softmax(dim),
    "log_softmax": lambda x, dim: x.log_softmax(dim),
    "cumsum": lambda x, dim: x.cumsum(dim),
    "cumprod": lambda x, dim: x.cumprod(dim),
    "cummax": lambda x, dim: x.cummax(dim),
    "cummin": lambda x, dim: x.cummin(dim),
    "sort": lambda x, dim: x.sort(dim=dim, descending=True, stable=True),
}
FINITE = [0.0, -0.0, 1.0, -2.0, 0.5]


def outcome(module, name, data, dim):
    """The results, and the gradient of a weighted sum of the first."""
    x = module.from_dlpack(data.clone()).requires_grad_()
    results = ALONG[name](x, dim)
    results = list(results) if isinstance(results, tuple) else [results]
    weights = torch.linspace(1, 2, results[0].numel(), dtype=data.dtype).reshape(tuple(results[0].shape))
    (results[0] * module.from_dlpack(weights)).sum().backward()
    return [torch.from_dlpack(t.detach()) for t in (*results, x.grad)]


def every_triple(values):
    return torch.cartesian_prod(*[torch.tensor(values, dtype=torch.float64)] * 3)


@pytest.mark.parametrize("name", ALONG)
@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("values", [FINITE, [*FINITE, math.inf, -math.inf, math.nan]], ids=["finite", "special"])
def test_every_mix_of_edge_values(name, dim, values):
    data = every_triple(values).transpose(dim, 1).contiguous()
    ours, theirs = outcome(wick, name, data, dim), outcome(torch, name, data, dim)
    if name in ("prod", "cumprod") and values is not FINITE:
        # PyTorch divides the product by each factor, so its gradient beside an infinity depends on the other lines.
        del ours[-1], theirs[-1]
    torch.testing.assert_close(ours, theirs, equal_nan=True)


@pytest.mark.parametrize("name", ALONG)
@pytest.mark.parametrize(("shape", "dim"), [((2, 70_000), 1), ((3000, 20), 0)])
def test_long_axes(name, shape, dim):
    data = 1 + torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0)) / 1000
    torch.testing.assert_close(outcome(wick, name, data, dim), outcome(torch, name, data, dim), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int32, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("largest", [False, True])
@pytest.mark.parametrize("k", [1, 5, 50, 3000, 8000])
def test_topk_is_the_start_of_a_stable_sort(dtype, largest, k):
    data = torch.randint(0, 200, (2, 8000), generator=torch.Generator().manual_seed(k)).to(dtype)
    ours = [torch.from_dlpack(t) for t in wick.from_dlpack(data).topk(k, largest=largest)]
    theirs = [t[:, :k] for t in data.sort(descending=largest, stable=True)]
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_generators_and_the_forms_of_calls():
    wick.manual_seed(7)
    state = wick.get_rng_state()
    first = wick.randn(2, 3).tolist()
    assert wick.randn(size=(2, 3), generator=wick.Generator().manual_seed(7)).tolist() == first
    wick.set_rng_state(state)
    assert wick.normal(0.0, 1.0, (2, 3)).tolist() == first
    assert wick.randint(1, (2,)).tolist() == wick.randint(high=1, size=(2,)).tolist() == [0, 0]
    assert wick.randint(4, 5, (2,)).tolist() == wick.randint(4, high=5, size=(2,)).tolist() == [4, 4]
    assert wick.randint(1, size=(1,)).tolist() == [0]
    assert wick.empty(2).uniform_(3, to=3).tolist() == [3, 3]
    assert wick.empty(2).bernoulli_(1.0).tolist() == wick.zeros(2).bernoulli(1.0).tolist() == [1, 1]
    assert wick.tensor([1.0, 3.0]).var(False).item() == 1
