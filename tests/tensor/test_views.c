/* Views and broadcasting: known cases, and seeded properties against plain index arithmetic. */
#include "support/support.h"
#include "tensor/tensor.h"

enum { ROUNDS = 1500, MOST = 4096 };

static uint64_t stream = 1;

static int64_t below(int64_t limit) { return (int64_t)(next_random(&stream) % (uint64_t)limit); }

static wk_tensor *ones(wk_dims shape) { return wk_ones(shape, WK_F32, NULL); }

static wk_dims random_shape(void) {
    wk_dims shape = {(int)below(5), {0}};
    for (int i = 0; i < shape.count; i++) shape.at[i] = below(20) ? 1 + below(4) : 0;
    return shape;
}

/* Each element holds its own place in the storage. */
static wk_tensor *places(wk_dims shape) {
    return wk_reshape(wk_arange(NULL, wk_int(dims_count(&shape)), NULL, WK_F64, NULL), shape);
}

static wk_tensor *random_view_of(wk_tensor *t) {
    for (int64_t steps = below(5); steps > 0 && wk_dim(t) && wk_dim(t) < 6 && wk_numel(t) * 4 <= MOST; steps--) {
        int axis = (int)below(wk_dim(t)), other = (int)below(wk_dim(t));
        int64_t size = wk_size(t, axis);
        wk_dims shape = wk_shape_of(t);
        switch (below(7)) {
        case 0: t = wk_transpose(t, axis, other); break;
        case 1: t = wk_slice(t, axis, below(2), size - below(2), 1 + below(2)); break;
        case 2: t = size ? wk_select(t, axis, below(size)) : t; break;
        case 3: t = wk_unsqueeze(t, axis); break;
        case 4: t = axis != other ? wk_diagonal(t, below(3) - 1, axis, other) : t; break;
        case 5: t = size ? wk_unfold(t, axis, 1 + below(size), 1 + below(2)) : t; break;
        default: shape.at[axis] = size == 1 ? 3 : size, t = wk_expand(t, shape); break;
        }
        assert_ok(t);
    }
    return t;
}

/* The storage place of each element, in row-major order, of a view broadcast to `shape`. */
static size_t list_places(const view *v, const wk_dims *shape, double *out) {
    int64_t count = dims_count(shape);
    assert_true(count <= MOST);
    for (int64_t i = 0; i < count; i++) {
        int64_t rest = i, place = v->offset;
        for (int back = 1; back <= v->rank; back++) {
            int64_t size = shape->at[shape->count - back];
            if (v->shape[v->rank - back] > 1) place += rest % size * v->strides[v->rank - back];
            rest /= size;
        }
        out[i] = (double)place;
    }
    return (size_t)count;
}

/* Another shape with as many elements: neighbours joined, or an axis split in two. */
static wk_dims regrouped(wk_dims shape) {
    wk_dims out = WK_NO_DIMS;
    for (int i = 0; i < shape.count; i++) {
        if (out.count && below(2)) out.at[out.count - 1] *= shape.at[i];
        else out.at[out.count++] = shape.at[i];
        if (out.at[out.count - 1] % 2 == 0 && below(2)) out.at[out.count - 1] /= 2, out.at[out.count++] = 2;
    }
    return out;
}

/* Whether some strides give these places in this shape. */
static bool is_strided(const double *expected, const wk_dims *shape) {
    static double found[MOST];
    view guess = {.offset = (int64_t)expected[0]};
    view_set_contiguous(&guess, shape);
    for (int i = 0; i < guess.rank; i++)
        guess.strides[i] = guess.shape[i] > 1 ? (int64_t)(expected[guess.strides[i]] - expected[0]) : 0;
    return memcmp(found, expected, list_places(&guess, shape, found) * sizeof *found) == 0;
}

TEST(reshape_keeps_the_order_and_copies_only_when_it_must) {
    static double expected[MOST];
    for (int round = 0; round < ROUNDS; round++) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *t = random_view_of(places(random_shape()));
        wk_dims own = wk_shape_of(t), shape = regrouped(own);
        size_t count = list_places(view_of(t), &own, expected);
        check_values(t, expected, count, 0, __FILE__, __LINE__);
        check_values(wk_reshape(t, shape), expected, count, 0, __FILE__, __LINE__);
        if (count) assert_int_equal(!wk_failed(wk_view(t, shape)), is_strided(expected, &shape));
        wk_scope_end(scope);
    }
}

TEST(elementwise_operations_broadcast_any_two_views) {
    static double left[MOST], right[MOST];
    int broadcasts = 0;
    for (int round = 0; round < ROUNDS; round++) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *a = random_view_of(places(random_shape())), *b = random_view_of(places(random_shape()));
        wk_dims shape = wk_shape_of(wk_dim(a) > wk_dim(b) ? a : b);
        bool fits = true;
        for (int back = 1; back <= wk_dim(a) && back <= wk_dim(b); back++) {
            int64_t ours = wk_size(a, -back), theirs = wk_size(b, -back);
            fits &= ours == theirs || ours == 1 || theirs == 1;
            shape.at[shape.count - back] = ours == 1 ? theirs : ours;
        }
        if (!fits) assert_refused(wk_sub(a, b), WK_ERROR_SHAPE, "cannot broadcast");
        if (fits && dims_count(&shape) <= MOST) {
            size_t count = list_places(view_of(a), &shape, left);
            list_places(view_of(b), &shape, right);
            for (size_t i = 0; i < count; i++) left[i] -= right[i];
            assert_tensor(wk_sub(a, b), WK_F64, shape);
            check_values(wk_sub(a, b), left, count, 0, __FILE__, __LINE__);
            broadcasts++;
        }
        wk_scope_end(scope);
    }
    assert_true(broadcasts > ROUNDS / 4);
}

TEST(the_gradient_of_a_view_goes_to_the_places_that_it_shows) {
    static double shown[MOST], expected[MOST];
    for (int round = 0; round < ROUNDS; round++) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *leaf = places(random_shape());
        assert_ok(wk_requires_grad_(leaf, true));
        wk_tensor *t = random_view_of(leaf);
        wk_dims shape = wk_shape_of(t);
        size_t count = list_places(view_of(t), &shape, shown);
        memset(expected, 0, sizeof expected);
        for (size_t i = 0; i < count; i++) expected[(size_t)shown[i]] += (double)i;
        assert_ok(wk_backward(wk_sum(wk_mul(t, places(shape)), WK_ALL_DIMS, false)));
        check_values(wk_grad_of(leaf), expected, (size_t)wk_numel(leaf), 0, __FILE__, __LINE__);
        wk_scope_end(scope);
    }
}

TEST(a_bias_broadcasts_by_stride_0) {
    wk_tensor *x = ones(WK_DIMS(2, 3)), *bias = ones(WK_DIMS(3));
    assert_tensor(wk_add(x, bias), WK_F32, WK_DIMS(2, 3));
    assert_int_equal(wk_strides_of(wk_broadcast_to(bias, WK_DIMS(2, 3))).at[0], 0);
    assert_string_equal(wk_error_message(wk_add(x, ones(WK_DIMS(2)))),
                        "add: cannot broadcast axis -1: 3 against 2 (lhs f32[2, 3], rhs f32[2])");
}

TEST(batch_axes_broadcast_one_by_one) {
    wk_tensor *product = wk_matmul(ones(WK_DIMS(4, 7, 3)), ones(WK_DIMS(3, 5)));
    assert_tensor(product, WK_F32, WK_DIMS(4, 7, 5));
    assert_values(wk_sum(product, WK_ALL_DIMS, false), 420);
    assert_tensor(wk_matmul(ones(WK_DIMS(2, 1, 4, 5)), ones(WK_DIMS(3, 5, 6))), WK_F32, WK_DIMS(2, 3, 4, 6));
    assert_string_equal(wk_error_message(wk_matmul(ones(WK_DIMS(2, 3, 4, 5)), ones(WK_DIMS(3, 2, 5, 6)))),
                        "matmul: batch axis 0 is 2 in lhs and 3 in rhs (lhs f32[2, 3, 4, 5], rhs f32[3, 2, 5, 6])");
}

TEST(a_shared_weight_is_not_copied_for_the_batch) {
    wk_tensor *x = ones(WK_DIMS(8, 2, 64)), *weight = wk_ones(WK_DIMS(64, 64), WK_BF16, NULL);
    size_t before = wk_memory_in_use(NULL);
    wk_memory_reset_peak(NULL);
    assert_ok(wk_matmul(x, weight));
    assert_int_equal(wk_memory_peak(NULL) - before, sizeof(float[8][2][64]));
}

TEST(bad_views_are_refused) {
    wk_tensor *x = ones(WK_DIMS(2, 3));
    assert_refused(wk_reshape(x, WK_DIMS(4, -1)), WK_ERROR_SHAPE, "[4, -1]", "6 elements");
    assert_refused(wk_reshape(x, WK_DIMS(-1, -1)), WK_ERROR_SHAPE, "one size of -1");
    assert_refused(wk_reshape(x, WK_DIMS(INT64_MAX, INT64_MAX, 6)), WK_ERROR_SHAPE, "6 elements");
    assert_refused(wk_view(wk_t(x), WK_DIMS(6)), WK_ERROR_SHAPE, "wk_reshape");
    assert_refused(wk_narrow(x, 1, 2, INT64_MAX), WK_ERROR_INDEX, "axis 1, of size 3");
    assert_refused(wk_narrow(x, 1, INT64_MIN, 1), WK_ERROR_INDEX, "axis 1, of size 3");
    assert_refused(wk_select(x, 0, -3), WK_ERROR_INDEX, "-3");
    assert_refused(wk_transpose(x, 0, 2), WK_ERROR_SHAPE, "axis 2", "-2 to 1");
    assert_refused(wk_permute(x, WK_DIMS(0, -2)), WK_ERROR_SHAPE, "twice");
    assert_refused(wk_expand(x, WK_DIMS(INT64_MAX, 2, 3)), WK_ERROR_LIMIT, "too many");
    assert_refused(wk_split_with_sizes(x, (int64_t[]){INT64_MAX, INT64_MAX, 5}, 3, 1), WK_ERROR_SHAPE, "add up to 3");
    wk_tensor *endless = wk_empty(WK_DIMS(INT64_C(1) << 32, 0), WK_F32, NULL);
    assert_refused(wk_chunk(endless, INT64_C(1) << 32, 1), WK_ERROR_LIMIT, "4294967296 parts", "16777216");
    assert_refused(wk_split(endless, 2, 0), WK_ERROR_LIMIT, "2147483648 parts");
    assert_refused(wk_unbind(endless, 0), WK_ERROR_LIMIT, "4294967296 parts");
    assert_refused(wk_cat(WK_LIST(x, ones(WK_DIMS(2, 4))), 0), WK_ERROR_SHAPE,
                   "axis 1 is 3 in tensor 0 and 4 in tensor 1");
    assert_tensor(wk_slice(x, 1, INT64_MIN, INT64_MAX, INT64_MAX), WK_F32, WK_DIMS(2, 1));
    assert_tensor(wk_diagonal(x, INT64_MIN, 0, 1), WK_F32, WK_DIMS(0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(reshape_keeps_the_order_and_copies_only_when_it_must),
        CASE(elementwise_operations_broadcast_any_two_views),
        CASE(the_gradient_of_a_view_goes_to_the_places_that_it_shows),
        CASE(a_bias_broadcasts_by_stride_0),
        CASE(batch_axes_broadcast_one_by_one),
        CASE(a_shared_weight_is_not_copied_for_the_batch),
        CASE(bad_views_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
