/* Tensors of block dtypes: making them, their views, what refuses them, and weights that hold them. */
#include "ops/op.h"
#include "support/support.h"

/* Whole numbers with 127 in each block, which Q8_0 holds exactly. */
static wk_tensor *exact_values(wk_dims shape) {
    wk_tensor *values = wk_round(sample(shape, WK_F32, -127, 127, 5));
    assert_ok(wk_fill_(wk_slice(values, -1, 0, INT64_MAX, 32), wk_int(127)));
    return values;
}

TEST(the_table_describes_blocks) {
    assert_int_equal(wk_dtype_from_name("q4_k"), WK_Q4_K);
    assert_string_equal(wk_dtype_name(WK_Q5_1), "q5_1");
    assert_int_equal(wk_dtype_size(WK_Q6_K), 210);
    assert_int_equal(wk_dtype_block_length(WK_Q6_K), 256);
    assert_int_equal(wk_dtype_block_length(WK_BF16), 1);
    assert_int_equal(wk_dtype_block_length(WK_AUTO), 0);
    assert_int_equal(wk_promote_types(WK_Q8_0, WK_F16), WK_F32);
}

TEST(borrowed_bytes_are_read_in_place) {
    uint8_t bytes[1 + 18] = {0, 0x00, 0x40, 0x19, 0xf0}; /* not aligned; the scale is 2 */
    wk_tensor *t = wk_from_memory(bytes + 1, WK_DIMS(1, 32), WK_Q4_0, NULL);
    assert_tensor(t, WK_Q4_0, WK_DIMS(1, 32));
    assert_true(wk_is_read_only(t));
    assert_values(wk_narrow(t, 1, 0, 3), 2, -16, -16);
    assert_values(wk_narrow(t, 1, 16, 2), -14, 14);
    bytes[3] = 0x08;
    assert_values(wk_narrow(t, 1, 0, 1), 0);
    uint8_t back[18];
    assert_ok(wk_read(wk_from_data(bytes + 1, WK_DIMS(32), WK_Q4_0, NULL), back, 32, WK_AUTO));
    assert_memory_equal(back, bytes + 1, 18);
}

TEST(views_keep_whole_blocks) {
    wk_tensor *values = exact_values(WK_DIMS(2, 20, 64)), *t = wk_cast(values, WK_Q8_0);
#define BOTH(dtype, call)                                                                                              \
    do {                                                                                                               \
        wk_tensor *x = t, *got = call;                                                                                 \
        x = values;                                                                                                    \
        assert_int_equal(wk_dtype_of(got), dtype);                                                                     \
        assert_close(got, call, 0);                                                                                    \
    } while (0)
    BOTH(WK_Q8_0, wk_select(x, 0, 1));
    BOTH(WK_Q8_0, wk_slice(x, 1, 3, 20, 4));
    BOTH(WK_Q8_0, wk_narrow(x, 2, 32, 32));
    BOTH(WK_Q8_0, wk_transpose(x, 0, 1));
    BOTH(WK_Q8_0, wk_contiguous(wk_transpose(x, 0, 1)));
    BOTH(WK_Q8_0, wk_reshape(x, WK_DIMS(-1, 128)));
    BOTH(WK_Q8_0, wk_expand(wk_narrow(x, 0, 1, 1), WK_DIMS(3, 20, 64)));
    BOTH(WK_Q8_0, wk_narrow(x, 1, 0, 0));
    BOTH(WK_Q8_0, wk_detach(x));
    BOTH(WK_F32, wk_narrow(x, 2, 16, 32));
    BOTH(WK_F32, wk_mT(x));
    BOTH(WK_F32, wk_reshape(x, WK_DIMS(-1, 16)));
    BOTH(WK_F32, wk_reshape(wk_transpose(x, 0, 1), WK_DIMS(40, 64)));
    BOTH(WK_F32, wk_clone(x));
    BOTH(WK_F32, wk_cat(WK_LIST(x, values, x), 0));
    assert_refused(wk_zero_(wk_mT(t)), WK_ERROR_ARGUMENT, "read-only");
    assert_ok(wk_zero_(wk_cast(t, WK_F32)));
    assert_tensor(wk_select(wk_to_device(t, wk_device_open("meta")), 0, 0), WK_Q8_0, WK_DIMS(20, 64));
    assert_non_null(strstr(wk_text_data(wk_to_text(t)), "127., "));
    assert_non_null(strstr(wk_text_data(wk_to_text(t)), "q8_0[2, 20, 64]"));
}

TEST(a_nan_is_not_lost) {
    wk_tensor *values = wk_ones(WK_DIMS(64), WK_F32, NULL);
    assert_ok(wk_fill_(wk_select(values, 0, 40), wk_float(NAN)));
    for (wk_dtype dtype = WK_Q8_0; dtype <= WK_Q4_0; dtype++)
        assert_values(wk_isnan(wk_slice(wk_cast(values, dtype), 0, 8, 64, 32)), 0, 1);
}

TEST(refusals_name_the_cause) {
    wk_tensor *values = exact_values(WK_DIMS(4, 32)), *t = wk_cast(values, WK_Q8_0);
    void *data;
    assert_refused(wk_cast(wk_mT(values), WK_Q8_0), WK_ERROR_SHAPE, "multiple of 32", "[32, 4]");
    assert_refused(wk_cast(wk_float(1), WK_Q8_0), WK_ERROR_SHAPE, "multiple of 32");
    assert_refused(wk_cast(values, WK_Q5_0), WK_ERROR_DTYPE, "reads q5_0 but does not write");
    assert_refused(wk_zeros(WK_DIMS(32), WK_Q8_0, NULL), WK_ERROR_DTYPE, "block dtype q8_0");
    assert_refused(wk_add(t, wk_ones(WK_DIMS(3), WK_F32, NULL)), WK_ERROR_SHAPE, "q8_0[4, 32]");
    assert_refused(wk_copy_(t, values), WK_ERROR_ARGUMENT, "read-only");
    assert_refused(wk_requires_grad_(t, true), WK_ERROR_DTYPE, "only a float");
    assert_refused(wk_data(t, &data), WK_ERROR_DTYPE, "wk_block_bytes");
    assert_refused(wk_expect(t, WK_ALL_DIMS, WK_F32), WK_ERROR_DTYPE, "not q8_0");
    assert_refused(wk_block_bytes(values), WK_ERROR_DTYPE, "no block dtype");
    assert_refused(wk_from_block_bytes(wk_block_bytes(t), WK_Q4_0), WK_ERROR_SHAPE, "18 bytes");
    assert_refused(wk_from_memory(&data, WK_DIMS(32), WK_Q4_K, NULL), WK_ERROR_SHAPE, "multiple of 256");
    assert_refused(wk_sgd(WK_LIST(t), NULL), WK_ERROR_DTYPE, "q8_0");
    assert_refused(wk_embedding(TENSOR(WK_I32, WK_DIMS(2), 1, 4), t, WK_NONE), WK_ERROR_INDEX, "index 4");
    assert_refused(wk_linear(wk_cast(values, WK_F64), t, NULL), WK_ERROR_DTYPE, "wk_cast(x, WK_F32)");
    assert_ok(wk_requires_grad_(values, true));
    assert_refused(wk_cast(values, WK_Q8_0), WK_ERROR_AUTOGRAD, "wk_detach");
}

TEST(linear_and_embedding_take_blocks) {
    wk_tensor *values = exact_values(WK_DIMS(70, 64)), *t = wk_cast(values, WK_Q8_0);
    wk_tensor *ids = TENSOR(WK_I32, WK_DIMS(1, 3), 69, 0, 17), *bias = wk_round(sample(WK_DIMS(70), WK_F32, -9, 9, 1));
    assert_close(wk_embedding(ids, t, WK_NONE), wk_embedding(ids, values, WK_NONE), 0);

    wk_tensor *x = exact_values(WK_DIMS(2, 3, 64)), *grad = wk_round(sample(WK_DIMS(2, 3, 70), WK_F32, -9, 9, 2));
    assert_tensor(wk_linear(wk_cast(x, WK_BF16), t, NULL), WK_BF16, WK_DIMS(2, 3, 70));
    assert_ok(wk_requires_grad_(x, true));
    assert_ok(wk_requires_grad_(bias, true));
    wk_tensor *out = wk_linear(x, t, bias);
    assert_close(out, wk_linear(wk_cast(x, WK_F64), wk_cast(values, WK_F64), wk_cast(bias, WK_F64)), 0);
    assert_ok(wk_backward(wk_sum(wk_mul(out, grad), WK_ALL_DIMS, false)));
    assert_close(wk_grad_of(x), wk_matmul(wk_cast(grad, WK_F64), wk_cast(values, WK_F64)), 0);
    assert_close(wk_grad_of(bias), wk_sum(grad, WK_DIMS(0, 1), false), 0);
}

static void check_joined(int64_t rows, int64_t columns, const wk_dtype dtypes[3], wk_dtype bias_dtype) {
    wk_weights *weights = wk_weights_new(WK_F32, NULL);
    const wk_layer *layers[3];
    wk_tensor *x = sample(WK_DIMS(1, rows, 96), WK_F32, -1, 1, 7), *plain[3];
    for (size_t i = 0; i < 3; i++) {
        wk_weights *own = wk_weights_at(weights, i);
        int64_t out = i == 2 ? 7 : columns;
        assert_ok(wk_weights_set(own, "weight", wk_cast(sample(WK_DIMS(out, 96), WK_F32, -0.3, 0.3, i), dtypes[i])));
        assert_ok(wk_weights_set(own, "bias", sample(WK_DIMS(out), bias_dtype, -1, 1, 10 + i)));
        layers[i] = wk_nn_linear(own, 96, out, i != 1);
        plain[i] = wk_forward(layers[i], x);
    }
    wk_list *each = wk_forward_each(layers, 3, x);
    for (size_t i = 0; i < 3; i++) assert_close(wk_list_get(each, i), plain[i], 0);
    assert_close(wk_forward_activated(layers[0], x, WK_ACTIVATION_GELU), wk_gelu(plain[0], WK_GELU_NONE), 0);
    assert_close(wk_forward_gated(layers[0], layers[1], x, WK_ACTIVATION_RELU), wk_mul(wk_relu(plain[0]), plain[1]), 0);
    wk_tensor *residual = wk_narrow(sample(WK_DIMS(1, rows, columns + 3), WK_F32, -1, 1, 8), 2, 1, columns);
    assert_close(wk_forward_residual(layers[0], x, residual), wk_add(residual, plain[0]), 0);

    size_t before = cpu_device.in_use;
    cpu_device.peak = before;
    wk_tensor *gated = wk_forward_gated(layers[0], layers[1], x, WK_ACTIVATION_SILU);
    if (dtype_is_block(dtypes[1]) && bias_dtype == WK_F32)
        assert_int_equal(cpu_device.peak - before, rows * columns * 4);
    assert_close(gated, wk_swiglu(plain[0], plain[1]), 0);
}

TEST(joined_layers_give_the_bits_of_separate_ones) {
    wk_set_grad_enabled(false);
    for (int threads = 1; threads <= 3; threads += 2) {
        wk_set_threads(threads);
        check_joined(1, 480, (wk_dtype[]){WK_Q4_0, WK_Q4_0, WK_Q8_0}, WK_F32);
        check_joined(3, 70, (wk_dtype[]){WK_Q8_0, WK_Q4_0, WK_Q8_0}, WK_F32);
        check_joined(200, 101, (wk_dtype[]){WK_Q8_0, WK_Q8_0, WK_Q4_0}, WK_F32);
        check_joined(5, 64, (wk_dtype[]){WK_Q8_0, WK_Q8_0, WK_Q8_0}, WK_BF16);
        check_joined(5, 64, (wk_dtype[]){WK_Q8_0, WK_BF16, WK_Q8_0}, WK_F32);
    }
    wk_set_threads(0);
}

/* The weight is a little over three of the parts in which backward decodes it. */
TEST(a_loss_over_blocks_never_holds_their_values) {
    wk_tensor *values = wk_div(exact_values(WK_DIMS(3 * 4096 + 5, 256)), wk_int(4096)), *t = wk_cast(values, WK_Q8_0);
    wk_tensor *x = wk_div(exact_values(WK_DIMS(2, 256)), wk_int(16)), *same = wk_clone(x);
    wk_tensor *target = TENSOR(WK_I64, WK_DIMS(2), 7, 9000);
    assert_ok(wk_requires_grad_(x, true));
    assert_ok(wk_requires_grad_(same, true));
    wk_tensor *expected = wk_cross_entropy(wk_linear(same, values, NULL), target, NULL);
    assert_ok(wk_backward(expected));

    cpu_device.limit = cpu_device.in_use + (size_t)count_of(values) * sizeof(float) / 2;
    wk_tensor *loss = wk_linear_cross_entropy(x, t, target, NULL, NULL);
    wk_error *error = wk_backward(loss);
    cpu_device.limit = 0;
    assert_ok(error);
    assert_close(loss, expected, 1e-6);
    assert_close(wk_grad_of(x), wk_grad_of(same), 1e-7);
}

static const char *saved_model(void) {
    const char *path = scratch_path("model.safetensors");
    wk_weights *weights = wk_weights_new(WK_F32, NULL);
    assert_ok(wk_weights_set(weights, "a.weight", wk_cast(exact_values(WK_DIMS(200, 64)), WK_BF16)));
    assert_ok(wk_weights_set(weights, "b.weight", exact_values(WK_DIMS(4, 32))));
    assert_ok(wk_weights_set(weights, "odd.weight", wk_ones(WK_DIMS(32, 33), WK_F32, NULL)));
    assert_ok(wk_weights_set(weights, "a.bias", wk_ones(WK_DIMS(32), WK_F32, NULL)));
    assert_ok(wk_weights_save(weights, path));
    return path;
}

TEST(weights_are_quantized_as_they_load) {
    wk_weights *weights = wk_weights_open(saved_model(), WK_F32, NULL);
    assert_refused(wk_weights_quantize(weights, "*", WK_Q4_K), WK_ERROR_DTYPE, "q4_k");
    assert_refused(wk_weights_quantize(weights, "c.*", WK_Q8_0), WK_ERROR_ARGUMENT, "matches no tensor");
    assert_ok(wk_weights_quantize(weights, "*", WK_Q8_0));
    assert_ok(wk_weights_quantize(weights, "b.*", WK_AUTO));
    wk_tensor *a = wk_weights_get_stored(weights, "a.weight", WK_ALL_DIMS);
    assert_tensor(a, WK_Q8_0, WK_DIMS(200, 64));
    assert_close(a, exact_values(WK_DIMS(200, 64)), 0);
    assert_int_equal(wk_dtype_of(wk_weights_get_stored(weights, "b.weight", WK_ALL_DIMS)), WK_F32);
    assert_int_equal(wk_dtype_of(wk_weights_get_stored(weights, "odd.weight", WK_ALL_DIMS)), WK_F32);
    assert_int_equal(wk_dtype_of(wk_weights_get_stored(weights, "a.bias", WK_ALL_DIMS)), WK_F32);
    assert_refused(wk_weights_save(weights, scratch_path("out.safetensors")), WK_ERROR_DTYPE, "a.weight is q8_0");

    assert_ok(wk_weights_set_trainable(weights, "a.weight", true));
    assert_tensor(a, WK_F32, WK_DIMS(200, 64));
    assert_true(wk_requires_grad(a));
    assert_close(a, exact_values(WK_DIMS(200, 64)), 0);
}

static const void *use_blocks(void *path) {
    wk_weights *weights = wk_weights_open(path, WK_F32, NULL);
    wk_error *error = wk_weights_quantize(weights, "*", WK_Q4_0);
    if (error) return error;
    wk_tensor *t = wk_weights_get_stored(weights, "a.weight", WK_ALL_DIMS);
    wk_tensor *x = wk_embedding(wk_arange(NULL, wk_int(5), NULL, WK_I32, NULL), t, WK_NONE);
    if ((error = wk_requires_grad_(x, true))) return error;
    wk_tensor *out = wk_matmul(wk_linear(x, wk_from_block_bytes(wk_block_bytes(t), WK_Q4_0), NULL), t);
    return wk_backward(wk_sum(wk_cat(WK_LIST(out, t, wk_mT(wk_mT(t))), 0), WK_ALL_DIMS, false));
}

TEST(lack_of_memory_is_an_error) { assert_true(sweep_faults(FAULT_ALLOCATE, use_blocks, (void *)saved_model()) > 20); }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_table_describes_blocks),
        CASE(borrowed_bytes_are_read_in_place),
        CASE(views_keep_whole_blocks),
        CASE(a_nan_is_not_lost),
        CASE(refusals_name_the_cause),
        CASE(linear_and_embedding_take_blocks),
        CASE(joined_layers_give_the_bits_of_separate_ones),
        CASE(a_loss_over_blocks_never_holds_their_values),
        CASE(weights_are_quantized_as_they_load),
        CASE(lack_of_memory_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
