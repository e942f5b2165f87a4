"""PyTorch's forms of the functions of functional.h."""

from __future__ import annotations

from ._errors import ArgumentError
from ._generated import ops
from ._tensor import Tensor

PLACES = {"embedding_with": ""}


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of weight (count, width) that the integers in `input` name. The row `padding_idx` gets no gradient.

    With `max_norm`, each named row is first scaled down to that norm, in place.
    """
    if sparse:
        raise ArgumentError("embedding: wick has no sparse gradients; leave sparse False")
    return ops.embedding_with(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    causal: str | None = None,
) -> Tensor:
    """softmax(query key^T * scale + mask) value. A query that sees no key gives zeros.

    `is_causal` lets query i see keys 0 to i. New queries after cached keys need `causal="bottom_right"` instead.
    """
    return ops.scaled_dot_product_attention(
        query,
        key,
        value,
        attn_mask=attn_mask,
        dropout_p=dropout_p,
        scale=scale,
        causal=causal or ("top_left" if is_causal else None),
        enable_gqa=enable_gqa,
    )
