"""PyTorch's forms and places of the functions of products.h."""

from __future__ import annotations

from collections.abc import Sequence

from ._generated import ops
from ._tensor import Tensor

PLACES = {"cosine_similarity": "wick F", "cross": "linalg", "einsum": "wick", "normalize": "F", "vector_norm": "linalg"}


def einsum(equation: str, *operands: Tensor | Sequence[Tensor]) -> Tensor:
    """A sum of products in Einstein's notation, such as "bij,bjk->bik". The operands may also come as one list."""
    tensors = [t for operand in operands for t in ([operand] if isinstance(operand, Tensor) else operand)]
    return ops.einsum(equation, tensors)
