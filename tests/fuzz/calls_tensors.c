/* The table of fuzz_calls for operations on tensors. V marks an operand whose size does not decide the work, or whose
 * result would be as large and is then refused for its memory. */
#include "fuzz/calls.h"
#include "ops/dlpack_abi.h"
#include <string.h>

#define DTYPE any_dtype()
#define SHAPE any_shape()
#define IMAGE any_image(2, 5)
#define DEVICE any_device()
#define GENERATOR any_generator()

/* ---- Data in and out ---- */

/* Enough for MOST_ELEMENTS of any dtype. */
static uint64_t memory[MOST_ELEMENTS];

static bool fits_memory(wk_dims shape, const int64_t *strides) {
    double count = 1, extent = 1;
    for (int i = 0; i < shape.count && i < WK_MAX_RANK; i++) {
        count *= (double)shape.at[i];
        if (strides && shape.at[i] > 0 && strides[i] > 0) extent += (double)(shape.at[i] - 1) * (double)strides[i];
    }
    return count == 0 || (strides ? extent : count) <= MOST_ELEMENTS;
}

static wk_tensor *from_data(wk_dims shape, wk_dtype dtype, const wk_device *device) {
    for (size_t i = 0; i < 8; i++) memory[i] = (uint64_t)I;
    return wk_from_data(fits_memory(shape, NULL) ? memory : NULL, shape, dtype, device);
}

static wk_tensor *from_memory(wk_dims shape, wk_dtype dtype, wk_dims strides) {
    wk_memory_options options = {sizeof options, FLAG ? strides.at : NULL, .read_only = FLAG};
    char *data = (char *)memory + (any_byte() == 1);
    memset(memory, 0, sizeof memory);
    return wk_from_memory(fits_memory(shape, options.strides) ? data : NULL, shape, dtype, &options);
}

static wk_error *read_out(const wk_tensor *t, wk_dtype dtype) {
    static uint64_t out[MOST_ELEMENTS + 1];
    return wk_read(t, (char *)out + FLAG, (size_t)wk_numel(t) + FLAG, dtype);
}

static wk_tensor *lent_and_borrowed(const wk_tensor *t, bool legacy) {
    struct DLManagedTensorVersioned *managed = NULL;
    struct DLManagedTensor *old = NULL;
    wk_error *error = legacy ? wk_to_dlpack_legacy(t, &old) : wk_to_dlpack(t, &managed);
    if (error) return (wk_tensor *)error;
    wk_tensor *back = legacy ? wk_from_dlpack_legacy(old) : wk_from_dlpack(managed);
    if (wk_failed(back) && legacy) old->deleter(old);
    if (wk_failed(back) && !legacy) managed->deleter(managed);
    return back;
}

static void ask_about(const wk_tensor *t, int axis) {
    wk_dims shape = wk_shape_of(t);
    require(shape.count == wk_dim(t) && shape.count == wk_strides_of(t).count && wk_size(t, axis) >= 0);
    require(wk_numel(t) == 1 || isnan(wk_item(t)));
    require(wk_dtype_block_length(wk_dtype_of(t)) <= 1 || wk_is_read_only(t));
    require(wk_dtype_of(t) == WK_AUTO || wk_numel(t) > 1 || wk_is_contiguous(t));
}

static void making_calls(void) {
    CALL((SHAPE, DTYPE, DEVICE), wk_empty, wk_zeros, wk_ones, wk_rand, wk_randn, from_data);
    CALL((V, DTYPE, DEVICE), wk_empty_like, wk_zeros_like, wk_ones_like, wk_rand_like, wk_randn_like);
    CALL((SHAPE, N, DTYPE, DEVICE), wk_full);
    CALL((V, N, DTYPE, DEVICE), wk_full_like);
    CALL((N, N, N, DTYPE, DEVICE), wk_arange);
    CALL((R, R, I, DTYPE, DEVICE), wk_linspace);
    CALL((I, I, DTYPE, DEVICE), wk_eye);
    CALL((V, DTYPE), wk_cast, wk_from_block_bytes);
    CALL((V, DEVICE), wk_to_device);
    CALL((V), wk_clone, wk_contiguous, wk_block_bytes);
    CALL((V, SHAPE, DTYPE), wk_expect);
    CALL((SHAPE, DTYPE, D), from_memory);
    CALL((T, DTYPE), read_out);
    CALL((V, FLAG), lent_and_borrowed);
    CALL((V, &(void *){NULL}), wk_data);
    CALL((V), wk_to_text);
    CALL_PLAIN((V, A), ask_about);
    CALL((any_list(), (size_t)I), wk_list_get);
    CALL((FLAG ? wk_scope_begin() : (wk_scope){(uint64_t)I | 1ull << 62}, V), (wk_scope_return));
}

static void random_calls(void) {
    CALL((SHAPE, GENERATOR, DTYPE, DEVICE), wk_rand_with, wk_randn_with);
    CALL((I, I, SHAPE, GENERATOR, DTYPE, DEVICE), wk_randint);
    CALL((I, GENERATOR, DTYPE, DEVICE), wk_randperm);
    CALL((T, T, GENERATOR), wk_normal);
    CALL((T, GENERATOR), wk_bernoulli);
    CALL((T, I, FLAG, GENERATOR), wk_multinomial);
    CALL((V, R, FLAG), wk_dropout);
    CALL((V, R, R, GENERATOR), wk_uniform_, wk_normal_, wk_init_uniform_, wk_init_normal_);
    CALL((T, T, GENERATOR), wk_bernoulli_);
    CALL((GENERATOR, &(wk_generator_state){0}), wk_generator_get_state);
    CALL((GENERATOR, (wk_generator_state){(uint64_t)I, (uint64_t)I}), wk_generator_set_state);
    CALL((V, R), wk_init_constant_);
    CALL((V, R, R, R, R, GENERATOR), wk_init_trunc_normal_);
    CALL((T, R, GENERATOR), wk_init_xavier_uniform_, wk_init_xavier_normal_, wk_init_orthogonal_);
    CALL((V, R, any_choice(2), any_choice(6), GENERATOR), wk_init_kaiming_uniform_, wk_init_kaiming_normal_);
    CALL((V), wk_init_eye_);
    CALL((V, I), wk_init_dirac_);
}

/* ---- Elementwise ---- */

static void elementwise_calls(void) {
    CALL((V), wk_neg, wk_abs, wk_sign, wk_square, wk_reciprocal, wk_ceil, wk_floor, wk_trunc, wk_round, wk_sqrt,
         wk_rsqrt, wk_exp, wk_exp2, wk_expm1, wk_log, wk_log2, wk_log10, wk_log1p, wk_erf, wk_erfc, wk_sin, wk_cos,
         wk_tan, wk_asin, wk_acos, wk_atan, wk_sinh, wk_cosh, wk_tanh, wk_asinh, wk_acosh, wk_atanh, wk_deg2rad,
         wk_rad2deg, wk_relu, wk_relu6, wk_selu, wk_sigmoid, wk_logsigmoid, wk_silu, wk_mish, wk_softsign,
         wk_tanhshrink, wk_hardsigmoid, wk_hardswish, wk_isnan, wk_isinf, wk_isfinite, wk_logical_not, wk_bitwise_not);
    CALL((V, V), wk_add, wk_sub, wk_mul, wk_div, wk_floor_divide, wk_remainder, wk_fmod, wk_pow, wk_maximum, wk_minimum,
         wk_clamp_min, wk_clamp_max, wk_hypot, wk_logaddexp, wk_atan2, wk_prelu, wk_swiglu, wk_eq, wk_ne, wk_lt, wk_le,
         wk_gt, wk_ge, wk_logical_and, wk_logical_or, wk_logical_xor);
    CALL((X, X), wk_bitwise_and, wk_bitwise_or, wk_bitwise_xor, wk_bitwise_left_shift, wk_bitwise_right_shift);
    CALL((V, N), wk_fill);
    CALL((V, V, N), wk_add_scaled, wk_sub_scaled, wk_lerp, wk_clamp);
    CALL((V, V, V, N), wk_addcmul, wk_addcdiv);
    CALL((X, V, V), wk_where);
    CALL((V, X, N), wk_masked_fill);
    CALL((V, V, any_choice(3)), wk_div_rounded);
    CALL((V, A), wk_round_decimals, wk_glu);
    CALL((V, any_choice(2)), wk_gelu);
    CALL((V, R), wk_leaky_relu, wk_elu, wk_celu, wk_hardshrink, wk_softshrink);
    CALL((V, R, R), wk_threshold, wk_softplus, wk_hardtanh);
    CALL((V, R, R, R), wk_nan_to_num);
    CALL((V, V, R, R, FLAG), wk_isclose, wk_allclose);
}

static void in_place_calls(void) {
    CALL((V), wk_neg_, wk_abs_, wk_reciprocal_, wk_ceil_, wk_floor_, wk_trunc_, wk_round_, wk_sqrt_, wk_rsqrt_, wk_exp_,
         wk_log_, wk_tanh_, wk_relu_, wk_sigmoid_, wk_zero_);
    CALL((V, V), wk_add_, wk_sub_, wk_mul_, wk_div_, wk_floor_divide_, wk_remainder_, wk_fmod_, wk_pow_, wk_clamp_min_,
         wk_clamp_max_, wk_copy_);
    CALL((X, X), wk_bitwise_and_, wk_bitwise_or_, wk_bitwise_xor_, wk_bitwise_left_shift_, wk_bitwise_right_shift_);
    CALL((V, N), wk_fill_);
    CALL((V, V, N), wk_add_scaled_, wk_sub_scaled_, wk_lerp_, wk_clamp_);
    CALL((V, V, V, N), wk_addcmul_, wk_addcdiv_);
    CALL((V, X, N), wk_masked_fill_);
    CALL((V, V, any_choice(3)), wk_div_rounded_);
    CALL((V, A), wk_round_decimals_);
    CALL((V, I), wk_tril_, wk_triu_);
}

/* ---- Shapes and indices ---- */

static wk_list *split_with_sizes(const wk_tensor *t, wk_dims sizes, int axis) {
    return wk_split_with_sizes(t, sizes.at, (size_t)sizes.count % WK_MAX_RANK, axis);
}

static void shape_calls(void) {
    CALL((V), wk_t, wk_mT, wk_detach);
    CALL((V, SHAPE), wk_reshape, wk_view, wk_expand, wk_broadcast_to);
    CALL((V, D), wk_squeeze, wk_permute, wk_flip, wk_repeat);
    CALL((V, A), wk_unsqueeze);
    CALL((V, A, A), wk_flatten, wk_transpose);
    CALL((V, A, D), wk_unflatten);
    CALL((V, D, D), wk_movedim, wk_roll);
    CALL((V, A, I), wk_select);
    CALL((V, A, I, I), wk_narrow, wk_unfold);
    CALL((V, A, I, I, I), wk_slice);
    CALL((V, I, A, A), wk_diagonal);
    CALL((any_steps(), A), wk_unbind);
    CALL((any_within(MOST_ELEMENTS), I, A), wk_split, wk_chunk);
    CALL((V, D, A), split_with_sizes);
    CALL((any_list(), A), wk_cat, wk_stack);
    CALL((any_list(), any_choice(2)), wk_meshgrid);
    CALL((V, FLAG ? X : N, A, FLAG ? I : WK_NONE), wk_repeat_interleave);
    CALL((FLAG ? V : IMAGE, D, any_choice(4), FLAG ? N : NULL), wk_pad);
    CALL((V, I), wk_tril, wk_triu, wk_pixel_shuffle, wk_pixel_unshuffle);
    CALL((X, I), wk_one_hot);
}

static wk_tensor *subscripted(wk_tensor *t, bool assigns) {
    wk_subscript subscripts[20];
    size_t count = any_byte() % COUNT_OF(subscripts);
    for (wk_subscript *s = subscripts; s < subscripts + count; s++) {
        *s = (wk_subscript){(wk_subscript_kind)((unsigned)any_choice(5) + 1)};
        if (s->kind == WK_SUBSCRIPT_INTEGER) s->start = I;
        if (s->kind == WK_SUBSCRIPT_SLICE) *s = WK_RANGE_BY(I, I, I);
        if (s->kind == WK_SUBSCRIPT_TENSOR) s->tensor = X;
    }
    return assigns ? (wk_tensor *)wk_index_assign_(t, subscripts, count, T) : wk_index(t, subscripts, count);
}

static wk_list *any_index_list(void) { return FLAG ? any_list() : FLAG ? WK_LIST(X, X) : WK_LIST(X); }

static void index_calls(void) {
    CALL((V, A, X), wk_gather, wk_index_select);
    CALL((V, A, X, T), wk_scatter, wk_scatter_add, wk_index_add);
    CALL((V, A, X, T), wk_scatter_, wk_scatter_add_, wk_index_add_);
    CALL((V, A, X, T, any_choice(5), FLAG), wk_scatter_reduce);
    CALL((V, A, X, T, any_choice(5), FLAG), wk_scatter_reduce_);
    CALL((V, A, X, T, N), wk_index_add_scaled);
    CALL((V, A, X, T, N), wk_index_add_scaled_);
    CALL((V, V, A, I, I, I), wk_slice_scatter);
    CALL((T), wk_nonzero, wk_argwhere);
    CALL((V, X), wk_masked_select);
    CALL((V, false), subscripted);
    CALL((V, true), subscripted);
    CALL((V, any_index_list(), T, FLAG), wk_index_put);
    CALL((V, any_index_list(), T, FLAG), wk_index_put_);
}

/* ---- Reductions and products ---- */

static void reduction_calls(void) {
    CALL((T), wk_max_all, wk_min_all, wk_median_all, wk_trace);
    CALL((T, D, FLAG), wk_sum, wk_mean, wk_prod, wk_any, wk_all, wk_amax, wk_amin, wk_logsumexp);
    CALL((T, D, FLAG, DTYPE), wk_sum_as, wk_mean_as, wk_prod_as);
    CALL((T, D, R, FLAG), wk_var, wk_std);
    CALL((T, D, R, FLAG), wk_var_mean);
    CALL((T, A, FLAG), wk_argmax, wk_argmin, wk_argsort);
    CALL((T, A, FLAG), wk_max, wk_min, wk_sort, wk_median);
    CALL((V, A), wk_softmax, wk_log_softmax, wk_softmin, wk_cumsum, wk_cumprod);
    CALL((V, A, DTYPE), wk_cumsum_as, wk_cumprod_as);
    CALL((V, A), wk_cummax, wk_cummin);
    CALL((T, I, A, FLAG), wk_topk);
    CALL((T, R, D, FLAG, DTYPE), wk_vector_norm);
    CALL((T, R, D, R), wk_normalize);
}

static wk_tensor *einsum(void) {
    static const char *const equations[] = {
        "ij->ji",      "ij,kj->ik", "ii",        "...j,...j->...", "ab,cd,ef",      "i,j->ij",
        "...ij,...jk", "ab,cd->",   "ij,ij,j->", "...,...",        "abcd,abed->ce", "abcdefghijklmnop,AB"};
    char text[40] = "";
    size_t length = any_byte();
    for (size_t i = 0; length >= 128 && i < length % sizeof text; i++) text[i] = PICK("abcdeZ,,...->- \x80");
    const char *equation = length >= 128 ? text : equations[length % COUNT_OF(equations)];
    return wk_einsum(equation, any_list());
}

static void product_calls(void) {
    CALL((T, T), wk_matmul, wk_mm, wk_bmm, wk_mv, wk_dot, wk_outer);
    CALL((T, T, T, N, N), wk_addmm);
    CALL((), einsum);
    CALL((T, T, A), wk_cross);
    CALL((T, T, A, R), wk_cosine_similarity);
    CALL((T, T, O), wk_linear);
    CALL((X, V, FLAG ? I : WK_NONE), wk_embedding);
    CALL((X, V, FLAG ? I : WK_NONE, R, R, FLAG), wk_embedding_with);
    CALL((V, V, V, FLAG), wk_rotary_embedding);
    CALL((T, T, T, OPTIONS(wk_attention_options, O, FLAG ? R : 0, R, any_choice(3), FLAG)),
         wk_scaled_dot_product_attention);
}

/* ---- The functions behind layers ---- */

static wk_tensor *interpolate_by(const wk_tensor *t, wk_interpolation mode, const wk_interpolate_options *options) {
    const double factors[] = {R, R, R};
    return wk_interpolate_by(t, factors, (any_byte() + 1) % 4, mode, options);
}

static void image_calls(void) {
    CALL((IMAGE, any_image(4, 3), O, D, D, D, I), wk_conv1d, wk_conv2d, wk_conv3d);
    CALL((IMAGE, any_image(4, 3), O, D, D, FLAG ? D : WK_DIMS(0), I, D), wk_conv_transpose1d, wk_conv_transpose2d,
         wk_conv_transpose3d);
    CALL((T, D, D, D, D), wk_im2col);
    CALL((T, D, D, D, D, D), wk_col2im);
    CALL((IMAGE, D, POOL_OPTIONS), wk_max_pool1d, wk_max_pool2d, wk_max_pool3d, wk_avg_pool1d, wk_avg_pool2d,
         wk_avg_pool3d);
    CALL((IMAGE, D, POOL_OPTIONS), wk_max_pool1d_with_indices, wk_max_pool2d_with_indices, wk_max_pool3d_with_indices);
    CALL((IMAGE, D), wk_adaptive_avg_pool1d, wk_adaptive_avg_pool2d, wk_adaptive_avg_pool3d);
    CALL((IMAGE, D, any_choice(9), OPTIONS(wk_interpolate_options, FLAG, FLAG, FLAG)), wk_interpolate);
    CALL((IMAGE, any_choice(9), OPTIONS(wk_interpolate_options, FLAG, FLAG, FLAG)), interpolate_by);
    CALL((T, SHAPE, O, O, R), wk_layer_norm);
    CALL((T, SHAPE, O, R), wk_rms_norm);
    CALL((T, O, O, O, O, FLAG, R, R), wk_batch_norm, wk_instance_norm);
    CALL((T, I, O, O, R), wk_group_norm);
}

static void loss_calls(void) {
    CALL((T, T, any_choice(4)), wk_mse_loss, wk_l1_loss);
    CALL((T, T, any_choice(4), O), wk_mse_loss_weighted, wk_l1_loss_weighted);
    CALL((T, T, any_choice(4), R), wk_smooth_l1_loss);
    CALL((T, T, any_choice(4), R, O), wk_huber_loss);
    CALL((T, T, any_choice(4), FLAG), wk_kl_div);
    CALL((T, T, O, any_choice(4)), wk_binary_cross_entropy);
    CALL((T, T, O, any_choice(4), O), wk_binary_cross_entropy_with_logits);
    CALL((T, X, O, I, any_choice(4)), wk_nll_loss);
    CALL((T, X, OPTIONS(wk_cross_entropy_options, O, I, any_choice(4), R)), wk_cross_entropy);
    CALL((T, T, X, O, OPTIONS(wk_cross_entropy_options, O, I, any_choice(4), R)), wk_linear_cross_entropy);
}

void tensor_calls(void) {
    making_calls();
    random_calls();
    elementwise_calls();
    in_place_calls();
    shape_calls();
    index_calls();
    reduction_calls();
    product_calls();
    image_calls();
    loss_calls();
}
