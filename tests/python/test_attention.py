"""Attention's gradients are PyTorch's, whether the kernel or the composition gives them."""

import pytest
from twins import same, values

# Of the query, the key and the value.
SHAPES = {
    "grouped": [(2, 6, 70, 8), (2, 2, 100, 8), (2, 2, 100, 5)],
    "no heads": [(7, 4), (9, 4), (9, 3)],
    "one key head": [(3, 7, 4), (1, 9, 4), (1, 9, 3)],
    "one query head": [(2, 1, 7, 4), (2, 3, 9, 4), (2, 3, 9, 3)],
    "keys shared by the batch": [(2, 3, 7, 4), (3, 9, 4), (1, 3, 9, 3)],
    "five axes": [(2, 2, 3, 7, 4), (2, 2, 3, 9, 4), (2, 2, 3, 9, 3)],
}


def attend(T, case, mask=None, **options):
    operands = [values(T, *shape, seed=i, requires_grad=True) for i, shape in enumerate(SHAPES[case])]
    out = T.nn.functional.scaled_dot_product_attention(*operands, mask, enable_gqa=case == "grouped", **options)
    return out, operands, values(T, *out.shape, seed=3)


@pytest.mark.parametrize("case", SHAPES)
@pytest.mark.parametrize("causal", [False, True])
def test_gradients(case, causal):
    same(lambda T: T.autograd.grad(*attend(T, case, is_causal=causal, scale=0.7)))


@pytest.mark.parametrize("case", SHAPES)
def test_the_gradient_of_a_mask(case):
    def program(T):
        mask = values(T, SHAPES[case][0][-2], SHAPES[case][1][-2], seed=4, requires_grad=True)
        out, operands, grad = attend(T, case, mask)
        return T.autograd.grad(out, [*operands, mask], grad)

    same(program)


def test_second_derivatives():
    def program(T):
        out, operands, grad = attend(T, "grouped", is_causal=True)
        first = T.autograd.grad(out, operands, grad, create_graph=True)
        return T.autograd.grad(sum((each * each).sum() for each in first), operands)

    same(program)
