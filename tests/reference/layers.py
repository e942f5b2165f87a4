"""Builds a layer of the C library beside a PyTorch module, and holds the two against each other in f64."""

import ctypes
import math

import safetensors.torch
import torch
import wick
from wick._generated import c
from wick._handle import Handle, adopt, check

TOLERANCE = {"rtol": 1e-10, "atol": 1e-11}


def held(handle):
    return adopt(Handle, handle)


def tensor(handle):
    return adopt(wick.Tensor, handle)


def dims(sizes):
    sizes = (c.WK_PADDING_SAME,) if sizes == "same" else (sizes,) if isinstance(sizes, int) else sizes
    return c.wk_dims(len(sizes), tuple(c.WK_NONE if size is None else size for size in sizes))


def options(struct, **fields):
    made = getattr(c, struct)()
    getattr(c, f"{struct}_init")(ctypes.byref(made), ctypes.sizeof(made))
    for name, value in fields.items():
        is_dims = isinstance(getattr(made, name), c.wk_dims)
        setattr(made, name, dims(value) if is_dims else getattr(value, "_as_parameter_", value))
    return ctypes.byref(made)


def forward(layer, x):
    return tensor(c.wk_forward(layer, x))


def state_of(weights):
    names = []
    while name := c.wk_weights_name_at(weights, len(names)):
        names.append(name)
    return {name.decode(): tensor(c.wk_weights_get_raw(weights, name)) for name in names}


def to_torch(t):
    return torch.from_dlpack(t.detach())


def to_wick(t):
    return None if t is None else wick.from_dlpack(t.detach().clone()).requires_grad_(t.requires_grad)


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def listed(results):
    return list(results) if isinstance(results, (tuple, list)) else [results]


class Twins:
    """A module with random values in all its parameters, and the layer that `build` makes on its saved state_dict."""

    def __init__(self, module, build, folder):
        self.module = module.double()
        self.rename = lambda name: name
        with torch.no_grad():
            for parameter in module.parameters():
                parameter.uniform_(-0.7, 0.7)
        path = folder / "state.safetensors"
        safetensors.torch.save_file({name: t.clone() for name, t in module.state_dict().items()}, path)
        self.weights = held(c.wk_weights_open(bytes(path), c.WK_F64, None))
        self.layer = held(build(self.weights))
        if list(module.parameters()):
            check(c.wk_weights_set_trainable(self.weights, b"*", True))

    def compare(self, inputs, *, training=True, theirs=None, ours=forward):
        """Results, the gradients of inputs and parameters (which add up over calls), and then the buffers."""
        self.module.train(training)
        c.wk_weights_set_training(self.weights, training)
        our_inputs = [to_wick(x) for x in inputs]
        results = listed(ours(self.layer, *our_inputs))
        expected = listed(theirs(self.module, *inputs) if theirs else self.module(*inputs))
        torch.testing.assert_close([to_torch(t) for t in results], expected, **TOLERANCE)

        factors = [torch.randn_like(t) for t in expected]
        sum((t * factor).sum() for t, factor in zip(expected, factors, strict=True)).backward()
        sum((t * to_wick(factor)).sum() for t, factor in zip(results, factors, strict=True)).backward()
        state = state_of(self.weights)
        pairs = {name: (state[self.rename(name)], parameter) for name, parameter in self.module.named_parameters()}
        pairs |= {
            f"input {i}": pair for i, pair in enumerate(zip(our_inputs, inputs, strict=True)) if pair[0] is not None
        }
        torch.testing.assert_close(
            {name: None if mine.grad is None else to_torch(mine.grad) for name, (mine, _) in pairs.items()},
            {name: their.grad for name, (_, their) in pairs.items()},
            **TOLERANCE,
        )
        their_state = {self.rename(name): t for name, t in self.module.state_dict().items()}
        torch.testing.assert_close({name: to_torch(t) for name, t in state.items()}, their_state, **TOLERANCE)


def assert_same_distribution(ours, theirs, what):
    """The two-sample Kolmogorov-Smirnov test, at a level of 1e-6."""
    ours, theirs = ours.flatten().double().sort().values, theirs.flatten().double().sort().values
    both = torch.cat([ours, theirs])
    below = [torch.searchsorted(sample, both, right=True) / len(sample) for sample in (ours, theirs)]
    limit = math.sqrt(-math.log(0.5e-6) / 2 * (1 / len(ours) + 1 / len(theirs)))
    assert (below[0] - below[1]).abs().max() < limit, what


def assert_same_start(make_module, build, repeats=1):
    """New weights have the module's names, in its order, with its shapes, dtypes and distributions."""
    ours, theirs = [], []
    for _ in range(repeats):
        weights = held(c.wk_weights_new(c.WK_F32, None))
        held(build(weights))
        ours.append(state_of(weights))
        theirs.append(make_module().state_dict(keep_vars=True))

    def described(state):
        return [(name, tuple(t.shape), str(t.dtype).split(".")[-1], t.requires_grad) for name, t in state.items()]

    assert described(ours[0]) == described(theirs[0])
    for name in theirs[0]:
        mine = torch.stack([to_torch(state[name]) for state in ours])
        their = torch.stack([state[name].detach() for state in theirs])
        if their.min() == their.max():
            assert torch.equal(mine, their), name
        else:
            assert their.numel() >= 2000, f"{name} has too few values to tell"
            assert_same_distribution(mine, their, name)
