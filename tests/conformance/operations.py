"""The operations that wick is held to, by the names of PyTorch's OpInfo entries; F. stands for nn.functional."""

_NAMES = {
    "creation": """
        F.one_hot arange empty empty_like eye fill full full_like linspace meshgrid ones ones_like zero_ zeros
        zeros_like
    """,
    "random": """
        F.dropout bernoulli multinomial normal rand_like randint randn randn_like uniform
    """,
    "copies": """
        clone contiguous item to
    """,
    "unary": """
        abs acos acosh asin asinh atan atanh ceil clamp clamp_max clamp_min cos cosh deg2rad erf erfc exp exp2 expm1
        floor log log10 log1p log2 nan_to_num neg rad2deg reciprocal round rsqrt sign sin sinh sqrt square tan tanh
        trunc
    """,
    "binary": """
        add atan2 div floor_divide fmod hypot lerp logaddexp maximum minimum mul pow remainder sub
    """,
    "comparison": """
        allclose bitwise_and bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor eq ge gt
        isclose isfinite isinf isnan le logical_and logical_not logical_or logical_xor lt ne
    """,
    "reduction": """
        all amax amin any argmax argmin argsort cummax cummin cumprod cumsum logsumexp max mean median min prod sort
        std sum topk var var_mean
    """,
    "shape": """
        F.pad broadcast_to cat chunk diagonal expand flatten flip mT movedim narrow permute repeat repeat_interleave
        reshape roll select split split_with_sizes squeeze stack t transpose tril triu unbind unfold unsqueeze view
    """,
    "indexing": """
        __getitem__ argwhere gather index_add index_put index_select masked_fill masked_select nonzero scatter
        scatter_add scatter_reduce slice_scatter where
    """,
    "products": """
        F.cosine_similarity F.normalize addmm bmm dot einsum linalg.cross linalg.vector_norm matmul mm mv outer trace
    """,
    "activation": """
        F.celu F.elu F.gelu F.glu F.hardshrink F.hardsigmoid F.hardswish F.hardtanh F.leaky_relu F.logsigmoid F.mish
        F.prelu F.relu F.relu6 F.selu F.silu F.softmin F.softplus F.softshrink F.softsign F.tanhshrink F.threshold
        log_softmax sigmoid softmax
    """,
    "convolution": """
        F.adaptive_avg_pool1d F.adaptive_avg_pool2d F.avg_pool1d F.avg_pool2d F.conv1d F.conv2d F.conv3d
        F.conv_transpose1d F.conv_transpose2d F.conv_transpose3d F.interpolate F.max_pool1d F.max_pool2d
        F.pixel_shuffle F.pixel_unshuffle F.unfold
    """,
    "layers": """
        F.batch_norm F.embedding F.group_norm F.instance_norm F.layer_norm F.linear F.rms_norm
        F.scaled_dot_product_attention
    """,
    "losses": """
        F.binary_cross_entropy F.binary_cross_entropy_with_logits F.cross_entropy F.huber_loss F.kl_div F.l1_loss
        F.linear_cross_entropy F.mse_loss F.nll_loss F.smooth_l1_loss
    """,
}

FAMILIES = {family: names.split() for family, names in _NAMES.items()}
