/* Wrong requests that the table of operations does not make: each is refused with its kind and its cause. */
#include "support/support.h"

static wk_tensor *ones(wk_dims shape) { return wk_ones(shape, WK_F32, NULL); }
static wk_tensor *indices(wk_dims shape) { return wk_zeros(shape, WK_I64, NULL); }
static void *of_another_type(void) { return wk_list_of(NULL, 0); }

TEST(a_handle_of_another_type_is_never_read) {
    wk_tensor *x = ones(WK_DIMS(2));
    assert_refused(wk_add_scaled(x, x, of_another_type()), WK_ERROR_ARGUMENT, "add: the factor must be a tensor");
    assert_refused(wk_addcdiv_(x, x, x, of_another_type()), WK_ERROR_ARGUMENT, "addcdiv_: the factor must be a tensor");
    assert_refused(wk_zeros(WK_DIMS(2), WK_F32, of_another_type()), WK_ERROR_ARGUMENT, "not a device");
    assert_refused(wk_ones_like(x, WK_F32, of_another_type()), WK_ERROR_ARGUMENT, "ones_like", "not a device");
}

TEST(data_and_numbers) {
    static uint8_t bytes[68];
    wk_memory_options apart = {sizeof apart, (const int64_t[]){2}};
    assert_refused(wk_from_memory(bytes, WK_DIMS(32), WK_Q8_0, &apart), WK_ERROR_ARGUMENT, "last stride must be 1");
    assert_refused(wk_expect(ones(WK_DIMS(2)), WK_ALL_DIMS, (wk_dtype)99), WK_ERROR_DTYPE, "99 is not a dtype");
    assert_refused(wk_arange(NULL, ones(WK_DIMS(2)), NULL, WK_AUTO, NULL), WK_ERROR_SHAPE, "tensor of one element");
    assert_refused(wk_add_(ones(WK_NO_DIMS), wk_ones(WK_NO_DIMS, WK_F32, wk_device_open("meta"))), WK_ERROR_DEVICE,
                   "the target is on cpu but an operand is on meta");
}

TEST(equations) {
    wk_list *matrix = WK_LIST(TENSOR(WK_F32, WK_DIMS(2, 2), 1, 2, 3, 4));
    assert_values(wk_einsum("ij->i", matrix), 3, 7);
    assert_refused(wk_einsum("i1->i", matrix), WK_ERROR_ARGUMENT, "has '1' where only letters");
    assert_refused(wk_einsum("i\033->i", matrix), WK_ERROR_ARGUMENT, "has '?' where only letters");
    assert_refused(wk_einsum("ij->ii", matrix), WK_ERROR_ARGUMENT, "the result's 'i' stands twice");
    assert_refused(wk_einsum("ij->k", matrix), WK_ERROR_ARGUMENT, "the result's 'k' is in no operand");
    assert_refused(wk_einsum("ij,jk", matrix), WK_ERROR_ARGUMENT, "has 2 operands, but 1 are given");
    assert_refused(wk_einsum(NULL, matrix), WK_ERROR_ARGUMENT, "needs an equation");
}

TEST(shapes_and_indices) {
    wk_tensor *x = ones(WK_DIMS(1, 3));
    assert_refused(wk_mT(ones(WK_DIMS(3))), WK_ERROR_SHAPE, "not a vector");
    assert_refused(wk_meshgrid(wk_list_of(NULL, 0), WK_GRID_IJ), WK_ERROR_ARGUMENT, "1 to 16 vectors, not 0");
    assert_refused(wk_pad(x, WK_DIMS(-3, 1), WK_PAD_CIRCULAR, NULL), WK_ERROR_SHAPE, "nothing to wrap around");
    assert_refused(wk_scatter(ones(WK_DIMS(3)), 0, indices(WK_NO_DIMS), ones(WK_DIMS(0))), WK_ERROR_SHAPE,
                   "index has an element but src has none");
    assert_refused(wk_index(x, &(wk_subscript){(wk_subscript_kind)9}, 1), WK_ERROR_ARGUMENT, "unknown kind 9");
    assert_refused(wk_index_put(x, wk_list_of(NULL, 0), x, false), WK_ERROR_ARGUMENT, "a list of 1 to 16 tensors");
}

TEST(resizing) {
    wk_tensor *x = ones(WK_DIMS(1, 1, 2));
    wk_interpolate_options aligned = {sizeof aligned, .align_corners = 1};
    wk_interpolate_options recomputed = {sizeof recomputed, .recompute_scale_factor = 1};
    assert_refused(wk_interpolate(x, WK_DIMS(4), WK_INTERPOLATE_NEAREST, &aligned), WK_ERROR_ARGUMENT,
                   "nearest mode does not take align_corners");
    assert_refused(wk_interpolate(x, WK_DIMS(4), WK_INTERPOLATE_LINEAR, &recomputed), WK_ERROR_ARGUMENT,
                   "needs scale factors");
    assert_refused(wk_interpolate_by(x, (const double[]){2, 2}, 2, WK_INTERPOLATE_LINEAR, NULL), WK_ERROR_ARGUMENT,
                   "2 scale factors for 1 spatial axes");
}

TEST(norms_and_losses) {
    wk_tensor *x = ones(WK_DIMS(2, 3)), *trained = ones(WK_DIMS(3));
    assert_ok(wk_requires_grad_(trained, true));
    assert_refused(wk_batch_norm(x, trained, ones(WK_DIMS(3)), NULL, NULL, false, 0.1, 1e-5), WK_ERROR_AUTOGRAD,
                   "running statistics have no gradient");
    assert_refused(wk_group_norm(ones(WK_DIMS(1, 3)), 3, NULL, NULL, 1e-5), WK_ERROR_SHAPE, "more than one value");
    wk_cross_entropy_options weighted = WK_CROSS_ENTROPY_DEFAULTS;
    weighted.weight = ones(WK_DIMS(3));
    assert_refused(wk_linear_cross_entropy(x, ones(WK_DIMS(5, 3)), indices(WK_DIMS(2)), NULL, &weighted),
                   WK_ERROR_SHAPE, "each of the 5 classes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_handle_of_another_type_is_never_read),
        CASE(data_and_numbers),
        CASE(equations),
        CASE(shapes_and_indices),
        CASE(resizing),
        CASE(norms_and_losses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
