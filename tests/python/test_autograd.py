"""Gradients from Python: backward, modes, the user's own functions, checkpoints and gradcheck."""

import gc
import weakref

import pytest
import torch.utils.checkpoint  # noqa: F401 (torch does not import it by itself)
import wick
from twins import assert_same, same, values


def test_backward_accumulates_until_the_gradient_is_removed():
    def program(T):
        x = values(T, 3, requires_grad=True)
        before, y = x.grad, x * x
        y.retain_grad()
        y.sum().backward(retain_graph=True)
        y.backward(values(T, 3, seed=1))
        summed, x.grad = x.grad, None
        (x * 2).sum().backward()
        return before, summed, x.grad, y.grad, x.is_leaf, y.is_leaf, y.requires_grad, y.detach().requires_grad

    same(program)


def test_a_training_loop():
    def program(T):
        weight, x = values(T, 3, requires_grad=True), values(T, 8, 3, seed=1)
        for _ in range(5):
            ((x * weight).sum(1) - 1).square().mean().backward()
            with T.no_grad():
                weight -= 0.1 * weight.grad
            weight.grad.zero_()
        return weight, weight.requires_grad

    same(program)


def test_modes_nest_decorate_and_survive_exceptions():
    def program(T):
        x, seen = T.ones(1, requires_grad=True), []
        with T.no_grad():
            seen.append((x * 2).requires_grad)
            with T.enable_grad():
                seen.append((x * 2).requires_grad)
            seen.append(T.is_grad_enabled())
        double = T.no_grad()(lambda: x * 2)
        seen += [double().requires_grad, double().requires_grad, T.no_grad(lambda: x * 2)().requires_grad]
        with pytest.raises(KeyError), T.set_grad_enabled(False):
            seen.append(T.is_grad_enabled())
            raise KeyError
        return [*seen, T.is_grad_enabled()]

    same(program)


def test_a_decorated_generator_has_its_mode_only_while_it_runs():
    def program(T):
        @T.no_grad()
        def stream():
            sent = yield T.is_grad_enabled()
            yield sent, T.is_grad_enabled()

        running = stream()
        return next(running), T.is_grad_enabled(), running.send(4), list(running)

    same(program)


def test_grad_of_chosen_inputs_and_of_second_order():
    def program(T):
        x, unused = values(T, 3, requires_grad=True), values(T, 2, requires_grad=True)
        slope, nothing = T.autograd.grad((x**3).sum(), [x, unused], create_graph=True, allow_unused=True)
        mixed = T.autograd.grad([x.sum(), x * x], x, [None, values(T, 3, seed=1)])
        return slope, nothing, T.autograd.grad(slope.sum(), x), mixed, x.grad

    same(program)


def test_what_backward_refuses():
    x = wick.ones(2, requires_grad=True)
    with pytest.raises(RuntimeError, match="needs a gradient to start from"):
        (x * 2).backward()
    with pytest.raises(RuntimeError):
        wick.autograd.grad([x * 2, x * 2], x, [None, wick.ones(2)])
    with pytest.raises(RuntimeError, match="leaf"):
        x += 1
    with pytest.raises(RuntimeError, match="float"):
        wick.tensor([1], requires_grad=True)
    y = x.exp()
    y += 1
    with pytest.raises(wick.AutogradError, match="in place"):
        y.sum().backward()


def test_detect_anomaly_names_the_operation():
    with wick.autograd.detect_anomaly(), pytest.raises(RuntimeError, match=r"sqrt.*NaN"):
        wick.sqrt(wick.tensor([-1.0]))
    assert wick.sqrt(wick.tensor([-1.0])).isnan().item()


def scaled_exp(T, error=1.0):
    class ScaledExp(T.autograd.Function):
        @staticmethod
        def forward(ctx, x, factor, shift):
            result = T.exp(x * factor)
            positive = (x > 0).to(x.dtype)
            ctx.save_for_backward(None, result)
            ctx.mark_non_differentiable(positive)
            ctx.factor = factor
            return result, "label", positive, result + shift

        @staticmethod
        def backward(ctx, grad, _label, _positive, shifted):
            _, result = ctx.saved_tensors
            return (grad + shifted) * result * ctx.factor * error, None, shifted if ctx.needs_input_grad[2] else None

    return ScaledExp


@pytest.mark.parametrize("learn_shift", [False, True])
def test_a_function_of_the_users_own(learn_shift):
    def program(T):
        x, shift = values(T, 4, requires_grad=True), values(T, 1, seed=1, requires_grad=learn_shift)
        _, label, positive, shifted = scaled_exp(T).apply(x, 3.0, shift)
        (slope,) = T.autograd.grad(shifted.square().sum(), x, create_graph=True)
        slope.sum().backward()
        return label, positive, positive.requires_grad, shifted, slope, x.grad, shift.grad

    same(program)


def test_a_function_lets_go_of_its_context_with_its_graph():
    contexts = []

    class Exp(wick.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            contexts.append(weakref.ref(ctx))
            ctx.save_for_backward(result := x.exp())
            return result

    gc.disable()
    try:
        result = Exp.apply(wick.ones(1, requires_grad=True))
        assert contexts[0]() is not None
        del result
        Exp.apply(wick.ones(1))
        assert [context() for context in contexts] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("backward", "kind", "words"),
    [
        (lambda ctx, grad: {}["mine"], KeyError, "mine"),
        (lambda ctx, grad: grad + wick.ones(3), wick.ShapeError, "add"),
        (lambda ctx, grad: (grad, grad), wick.AutogradError, "2 gradients for 1 inputs"),
        (lambda ctx, grad: 1.0, TypeError, "gradient 0 must be a Tensor or None"),
        (lambda ctx, grad: wick.ones(3), wick.Error, "Faulty"),
    ],
)
def test_a_faulty_backward_raises_from_the_call_of_backward(backward, kind, words):
    methods = {"forward": staticmethod(lambda ctx, x: x * 2), "backward": staticmethod(backward)}
    result = type("Faulty", (wick.autograd.Function,), methods).apply(wick.ones(2, requires_grad=True))
    with pytest.raises(kind, match=words):
        result.sum().backward()
    with pytest.raises(wick.ShapeError):  # and not the same exception again
        wick.ones(2) + wick.ones(3)


def test_a_tensor_that_backward_keeps_outlives_the_pass():
    kept = []

    class Spy(wick.autograd.Function):
        forward = staticmethod(lambda ctx, x: x)
        backward = staticmethod(lambda ctx, grad: kept.extend([grad, grad * 2]) or grad)

    (Spy.apply(wick.ones(2, requires_grad=True)) * 3).sum().backward()
    assert [kept.pop().tolist(), kept.pop().tolist()] == [[6, 6], [3, 3]]


def test_gradcheck_tells_right_from_wrong():
    inputs = values(wick, 3, dtype="float64", requires_grad=True), 2.0, values(wick, 3, seed=1, dtype="float64")
    assert wick.autograd.gradcheck(scaled_exp(wick).apply, inputs)
    assert wick.autograd.gradgradcheck(scaled_exp(wick).apply, inputs)
    assert not wick.autograd.gradcheck(scaled_exp(wick, error=1.1).apply, inputs, raise_exception=False)
    with pytest.raises(wick.AutogradError, match="gradcheck"):
        wick.autograd.gradcheck(scaled_exp(wick, error=1.1).apply, inputs)
    with pytest.raises(ZeroDivisionError):
        wick.autograd.gradcheck(lambda *_: 1 / 0, inputs, raise_exception=False)


def test_checkpoint_runs_twice_and_reaches_captured_tensors():
    def program(T):
        x, weight, runs = values(T, 4, requires_grad=True), values(T, 4, seed=1, requires_grad=True), []

        def block(x, power, *, shift):
            runs.append(None)
            return T.tanh(x * weight) ** power, T.sin(x + shift)

        first, second = T.utils.checkpoint.checkpoint(block, x, 2, shift=1.0, use_reentrant=False)
        (first * second).sum().backward()
        return first, x.grad, weight.grad, len(runs)

    same(program)


def test_checkpoint_repeats_its_random_numbers():
    x = wick.ones(100, requires_grad=True)
    dropped = wick.utils.checkpoint.checkpoint(wick.nn.functional.dropout, x)
    dropped.sum().backward()
    assert set(dropped.tolist()) == {0, 2}
    assert_same(x.grad.tolist(), dropped.tolist())


def test_checkpoint_passes_exceptions_on():
    with pytest.raises(ZeroDivisionError):
        wick.utils.checkpoint.checkpoint(lambda x: 1 / 0, wick.ones(1, requires_grad=True))
    with pytest.raises(TypeError, match="results"):
        wick.utils.checkpoint.checkpoint(lambda x: "text", wick.ones(1, requires_grad=True))
