"""Given the same gradients, each optimizer and schedule follows PyTorch."""

import pytest
import torch
import wick
from twins import same, values

STEPS = 20
SHAPES = [(7, 5), (3, 40), (33, 1)]

SETTINGS = [
    ("SGD", {"lr": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.3, "weight_decay": 0.01}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.05, "betas": (0.8, 0.9), "eps": 1e-3, "weight_decay": 0.1, "amsgrad": True}),
    ("AdamW", {}),
    ("AdamW", {"lr": 0.05, "weight_decay": 0.5, "amsgrad": True}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.9, "momentum": 0.5, "weight_decay": 0.1}),
    ("RMSprop", {"centered": True}),
    ("RMSprop", {"centered": True, "momentum": 0.9}),
    ("Adagrad", {}),
    ("Adagrad", {"lr": 0.1, "lr_decay": 0.1, "weight_decay": 0.1, "initial_accumulator_value": 0.5}),
    ("Muon", {"lr": 0.02}),
    ("Muon", {"lr": 0.02, "nesterov": False, "adjust_lr_fn": "match_rms_adamw", "ns_steps": 3}),
]


def parameters(T, dtype="float32"):
    return [values(T, *shape, seed=i, dtype=dtype, requires_grad=True) for i, shape in enumerate(SHAPES)]


def run(T, optimizer, params, steps=range(STEPS), after=lambda: None):
    """The last parameter has a gradient only now and then."""
    for step in steps:
        optimizer.zero_grad()
        for i, param in enumerate(params[: None if step % 3 else -1]):
            param.grad = values(T, *param.shape, seed=100 * step + i + 7, dtype=str(param.dtype).split(".")[1])
        optimizer.step()
        after()
    return params


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "settings"), SETTINGS)
def test_optimizers(name, settings, dtype):
    results = []
    for T in (wick, torch):
        params = parameters(T, dtype)
        results.append(run(T, getattr(T.optim, name)(params, **settings), params))
    # PyTorch orthogonalizes in bf16.
    tolerance = 1e-2 if name == "Muon" else 1e-5 if dtype == "float32" else 1e-12
    for ours, theirs, start in zip(*results, parameters(torch, dtype), strict=True):
        torch.testing.assert_close(torch.from_dlpack(ours.detach()), theirs.detach(), rtol=0, atol=tolerance)
        assert (theirs - start).abs().max() > 2 * tolerance


def test_groups_have_their_own_settings_which_can_change():
    def program(T):
        params = parameters(T)
        optimizer = T.optim.AdamW([{"params": params[0], "lr": 0.1, "name": "a"}, {"params": params[1:]}], lr=0.01)
        run(T, optimizer, params, range(3))
        optimizer.param_groups[1]["betas"] = (0.5, 0.6)
        optimizer.param_groups[0]["lr"] *= 2
        return run(T, optimizer, params, range(3, 6)), [(g["lr"], g["betas"]) for g in optimizer.param_groups]

    same(program)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("StepLR", {"step_size": 3, "gamma": 0.5}),
        ("ExponentialLR", {"gamma": 0.9}),
        ("LinearLR", {}),
        ("LinearLR", {"start_factor": 1.0, "end_factor": 0.1, "total_iters": 15}),
        ("CosineAnnealingLR", {"T_max": STEPS, "eta_min": 0.01}),
    ],
)
def test_schedules(name, settings):
    def program(T):
        params = parameters(T)
        optimizer = T.optim.SGD(params, lr=0.1)
        return run(T, optimizer, params, after=getattr(T.optim.lr_scheduler, name)(optimizer, **settings).step)

    same(program)


@pytest.mark.parametrize(
    ("kind", "settings", "theirs"),
    [
        ("constant", {}, lambda s, o: s.ConstantLR(o, factor=1.0)),
        ("linear", {"total_steps": STEPS, "end_factor": 0.2}, lambda s, o: s.LinearLR(o, 1.0, 0.2, STEPS - 4)),
        ("step", {"step_size": 5, "gamma": 0.5}, lambda s, o: s.StepLR(o, 5, 0.5)),
        ("exponential", {"gamma": 0.8}, lambda s, o: s.ExponentialLR(o, 0.8)),
        ("cosine", {"total_steps": STEPS}, lambda s, o: s.CosineAnnealingLR(o, STEPS - 4)),
    ],
)
def test_warm_up(kind, settings, theirs):
    def program(T):
        params = parameters(T)
        optimizer = T.optim.SGD(params, lr=0.1)
        s = T.optim.lr_scheduler
        if T is wick:
            schedule = s.Schedule(optimizer, kind, warmup_steps=4, start_factor=0.1, **settings)
        else:
            schedule = s.SequentialLR(optimizer, [s.LinearLR(optimizer, 0.1, 1.0, 4), theirs(s, optimizer)], [4])
        return run(T, optimizer, params, after=schedule.step)

    same(program)


@pytest.mark.parametrize(("max_norm", "norm_type"), [(1.0, 2.0), (100.0, 2.0), (0.5, float("inf")), (3.0, 1.0)])
def test_clipping(max_norm, norm_type):
    def program(T):
        params = parameters(T)
        run(T, T.optim.SGD(params), params, [0])
        norm = T.nn.utils.clip_grad_norm_(params, max_norm, norm_type)
        scaled = [param.grad.clone() for param in params[:-1]]
        T.nn.utils.clip_grad_value_(params, 0.01)
        return norm, scaled, [param.grad for param in params[:-1]]

    same(program)


def test_a_state_dict_continues_a_run():
    def program(T):
        params = parameters(T)
        first, second = T.optim.Adam(params, lr=0.1), T.optim.Adam(params)
        run(T, first, params, range(5))
        second.load_state_dict(first.state_dict())
        return run(T, second, params, range(5, 10))

    same(program)


def test_a_table_that_is_used_twice_takes_one_step():
    def program(T):
        table = values(T, 6, 4, requires_grad=True)
        optimizer = T.optim.AdamW([table, table] if T is wick else [table], lr=0.1)
        ids = T.tensor([5, 0, 5])
        for _ in range(3):
            optimizer.zero_grad()
            T.nn.functional.cross_entropy(table[ids] @ table.t(), ids).backward()
            optimizer.step()
        return table

    same(program)


def test_bad_settings_are_refused():
    params = parameters(wick)
    with pytest.raises(ValueError, match="beta2 is 1, but must be from 0 to less than 1"):
        wick.optim.Adam(params, betas=(0.9, 1.0))
    with pytest.raises(ValueError, match="empty"):
        wick.optim.SGD([])
    with pytest.raises(ValueError, match="two groups"):
        wick.optim.SGD([{"params": params}, {"params": params[0]}])
    with pytest.raises(ValueError, match="warm-up"):
        wick.optim.lr_scheduler.Schedule(wick.optim.SGD(params), "cosine", warmup_steps=5, total_steps=2)
