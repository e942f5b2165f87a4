/* The fused kernels of layers against their compositions in f64: results and gradients, under each instruction set and
 * on one thread and three, at sizes that reach every method and its edges. */
#include "ops/op.h"
#include "support/each_isa.h"
#include "support/support.h"

enum { OPERANDS = 3 };

typedef struct layer layer;
struct layer {
    wk_tensor *(*run)(const layer *l, wk_tensor *const *x);
    wk_dims shapes[OPERANDS]; /* of no axes, where the layer has fewer operands */
    wk_dims kernel, stride, padding, dilation;
    int64_t groups;
    double tolerance; /* with 0 the operands are whole numbers, whose sums are exact */
    double offset;    /* added to the first operand */
    int variant;
    bool spoiled; /* the first operand holds infinities and NaN */
};

static wk_tensor *operand_of(const layer *l, wk_dims shape, uint64_t seed) {
    wk_tensor *x = sample(shape, WK_F32, -3, 3, seed);
    if (l->tolerance == 0) x = wk_floor(x);
    if (seed > 0) return x;
    if (!l->spoiled) return wk_add(x, wk_float(l->offset));
    wk_tensor *luck = sample(shape, WK_F32, 0, 1, 9);
    x = wk_masked_fill(x, wk_lt(luck, wk_float(l->offset)), wk_float(-INFINITY));
    return wk_masked_fill(x, wk_gt(luck, wk_float(0.9995)), wk_float(NAN));
}

/* The result, and then the gradient of each operand. */
static wk_list *outcome_of(const layer *l, wk_dtype dtype) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *x[OPERANDS] = {NULL}, *all[OPERANDS + 1];
    int count = 0;
    for (; count < OPERANDS && l->shapes[count].count; count++) {
        x[count] = wk_cast(operand_of(l, l->shapes[count], (uint64_t)count), dtype);
        wk_error *error = wk_requires_grad_(x[count], true);
        if (error) return wk_scope_return(scope, (wk_list *)error);
    }
    all[0] = l->run(l, x);
    wk_tensor *seed = wk_failed(all[0]) ? all[0] : operand_of(l, wk_shape_of(all[0]), 7);
    wk_error *error = wk_backward(wk_sum(wk_mul(all[0], wk_cast(seed, dtype)), WK_ALL_DIMS, false));
    if (error) return wk_scope_return(scope, (wk_list *)error);
    for (int i = 0; i < count; i++) all[i + 1] = wk_grad_of(x[i]);
    return wk_scope_return(scope, wk_list_of((const wk_tensor *const *)all, (size_t)count + 1));
}

static void assert_alike(const wk_list *got, const wk_list *expected, double tolerance) {
    assert_ok(got);
    for (size_t i = 0; i < wk_list_count(expected); i++) {
        wk_tensor *wanted = wk_list_get(expected, i);
        double size = wk_item(wk_max_all(wk_abs(wk_nan_to_num(wanted, 0, 0, 0))));
        wk_tensor *unit = wk_float(tolerance > 0 && size > 1 ? size : 1);
        assert_close(wk_div(wk_cast(wk_list_get(got, i), WK_F64), unit), wk_div(wk_cast(wanted, WK_F64), unit),
                     tolerance);
    }
}

static void check(layer l) {
    wk_scope scope = wk_scope_begin();
    wk_set_threads(1);
    op_fusion_enabled = false;
    wk_list *expected = outcome_of(&l, WK_F64);
    op_fusion_enabled = true;
    assert_ok(expected);
    FOR_EACH_ISA {
        wk_set_threads(1);
        wk_list *alone = outcome_of(&l, WK_F32);
        assert_alike(alone, expected, l.tolerance);
        wk_set_threads(3);
        if (isa == usual_isa) assert_alike(outcome_of(&l, WK_F32), alone, 0);
    }
    wk_set_threads(0);
    wk_scope_end(scope);
}

static int64_t between(uint64_t *state, int64_t low, int64_t high) {
    return low + (int64_t)(next_random(state) % (uint64_t)(high - low + 1));
}

/* ---- Convolution. A variant of 1 is the transpose. ---- */

static wk_tensor *convolution(const layer *l, wk_tensor *const *x) {
    int axes = l->shapes[0].count - 2;
    if (l->variant)
        return (axes == 1 ? wk_conv_transpose1d
                : axes == 2
                    ? wk_conv_transpose2d
                    : wk_conv_transpose3d)(x[0], x[1], x[2], l->stride, l->padding, WK_DIMS(0), l->groups, l->dilation);
    return (axes == 1   ? wk_conv1d
            : axes == 2 ? wk_conv2d
                        : wk_conv3d)(x[0], x[1], x[2], l->stride, l->padding, l->dilation, l->groups);
}

static layer square_convolution(wk_dims image, int64_t features, int64_t kernel, int64_t stride, int64_t groups) {
    return (layer){convolution,
                   {image, WK_DIMS(features, image.at[1] / groups, kernel, kernel), WK_DIMS(features)},
                   .stride = WK_DIMS(stride),
                   .padding = WK_DIMS(kernel / 2),
                   .dilation = WK_DIMS(1),
                   .groups = groups};
}

TEST(convolutions_of_random_geometry) {
    uint64_t state = 1;
    for (int i = 0; i < 120; i++) {
        int axes = 1 + i % 3, wide = i % 4 == 0;
        layer l = {convolution, .stride = {axes}, .padding = {axes}, .dilation = {axes}, .variant = i % 5 == 0};
        l.groups = between(&state, 1, wide ? 1 : 3);
        int64_t channels = between(&state, 1, wide ? 18 : 5), features = between(&state, 1, wide ? 70 : 7);
        l.shapes[0] = WK_DIMS(between(&state, 1, 3), l.groups * channels);
        l.shapes[1] = l.variant ? WK_DIMS(l.groups * channels, features) : WK_DIMS(l.groups * features, channels);
        l.shapes[2] = i % 2 ? WK_DIMS(l.groups * features) : WK_NO_DIMS;
        for (int axis = 0; axis < axes; axis++) {
            int64_t kernel = between(&state, 1, 6 - axes);
            l.stride.at[axis] = between(&state, 1, 3);
            l.dilation.at[axis] = between(&state, 1, 2);
            int64_t span = (kernel - 1) * l.dilation.at[axis] + 1;
            l.padding.at[axis] = between(&state, 0, l.variant ? (span - 1) / 2 : span);
            l.shapes[0].at[l.shapes[0].count++] = span + between(&state, 0, axis == axes - 1 ? 60 / axes : 3);
            l.shapes[1].at[l.shapes[1].count++] = kernel;
        }
        check(l);
    }
}

TEST(convolutions_that_take_several_boxes_and_segments) {
    const layer layers[] = {
        square_convolution(WK_DIMS(3, 17, 21, 19), 70, 3, 1, 1), /* Winograd's, with tiles over the edge */
        square_convolution(WK_DIMS(5, 160, 7, 7), 32, 3, 1, 2),
        square_convolution(WK_DIMS(2, 3, 45, 47), 20, 7, 2, 1),
        square_convolution(WK_DIMS(3, 330, 9, 8), 130, 1, 1, 1),
        square_convolution(WK_DIMS(2, 20, 14, 14), 33, 1, 2, 1),
        square_convolution(WK_DIMS(2, 34, 13, 11), 38, 1, 1, 2), /* as matrix products */
        square_convolution(WK_DIMS(1, 17, 10, 9), 19, 1, 2, 1),
        square_convolution(WK_DIMS(1, 82, 7, 7), 42, 3, 1, 2), /* one box, packed as it goes */
        square_convolution(WK_DIMS(3, 3, 70, 67), 3, 3, 1, 3),
        square_convolution(WK_DIMS(9, 1, 28, 28), 32, 3, 1, 1),
    };
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        layer l = layers[i];
        check(l);
        l.tolerance = 2e-6;
        if (i < 2) check(l);
    }
}

/* Winograd's differences would turn an infinity into NaN, and a lane past a row's end must add nothing. */
TEST(infinities_spread_no_further_than_their_windows) {
    const layer layers[] = {square_convolution(WK_DIMS(1, 16, 15, 15), 16, 3, 1, 1),
                            square_convolution(WK_DIMS(1, 4, 21, 19), 4, 3, 2, 4)};
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        layer l = layers[i];
        l.spoiled = true, l.offset = 0.002;
        check(l);
    }
}

/* ---- Pooling and resizing ---- */

static wk_tensor *pooling(const layer *l, wk_tensor *const *x) {
    wk_pool_options options = WK_POOL_DEFAULTS;
    options.stride = l->stride, options.padding = l->padding, options.ceil_mode = l->variant & 1;
    int axes = l->shapes[0].count - 2;
    if (l->variant & 2)
        return (axes == 1 ? wk_avg_pool1d : axes == 2 ? wk_avg_pool2d : wk_avg_pool3d)(x[0], l->kernel, &options);
    options.dilation = l->dilation;
    return (axes == 1 ? wk_max_pool1d : axes == 2 ? wk_max_pool2d : wk_max_pool3d)(x[0], l->kernel, &options);
}

/* Whole numbers tie often, and the gradient shows which one won. */
TEST(pooling_of_random_geometry) {
    uint64_t state = 2;
    for (int i = 0; i < 120; i++) {
        int axes = 1 + i % 3;
        layer l = {pooling, {WK_DIMS(between(&state, 1, 3), between(&state, 1, i % 7 ? 4 : 30))},
                   {axes},  {axes},
                   {axes},  {axes}};
        l.variant = i % 4, l.tolerance = l.variant & 2 ? 1e-6 : 0;
        l.spoiled = i % 5 == 0, l.offset = l.spoiled && !(l.variant & 2) ? 0.7 : 0;
        for (int axis = 0; axis < axes; axis++) {
            l.kernel.at[axis] = between(&state, 1, 4);
            l.stride.at[axis] = between(&state, 1, 3);
            l.dilation.at[axis] = between(&state, 1, 2);
            l.padding.at[axis] = between(&state, 0, l.kernel.at[axis] / 2);
            l.shapes[0].at[l.shapes[0].count++] =
                2 * l.kernel.at[axis] + between(&state, 0, axis == axes - 1 ? 90 / axes : 6);
        }
        check(l);
    }
}

static wk_tensor *resizing(const layer *l, wk_tensor *const *x) {
    return wk_interpolate(x[0], l->kernel, l->variant, NULL);
}

/* The coordinates of f32 are rounded to f32, as in PyTorch, so the scales here are powers of two. */
TEST(resizing_in_each_mode) {
    const wk_interpolation modes[] = {WK_INTERPOLATE_NEAREST, WK_INTERPOLATE_BILINEAR, WK_INTERPOLATE_BICUBIC};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        check((layer){resizing, {WK_DIMS(2, 5, 14, 37)}, WK_DIMS(7, 74), .variant = (int)modes[i], .tolerance = 1e-6});
        check(
            (layer){resizing, {WK_DIMS(1, 1, 1, 1100)}, WK_DIMS(2, 550), .variant = (int)modes[i], .tolerance = 1e-6});
    }
    check((layer){resizing, {WK_DIMS(3, 9, 55, 57)}, WK_DIMS(7, 5), .variant = WK_INTERPOLATE_AREA, .tolerance = 1e-6});
}

/* ---- Norms and softmax ---- */

enum { BATCH, INSTANCE, GROUP, LAYER, RMS, SOFTMAX, LOG_SOFTMAX, VARIANCE };

static wk_tensor *normalizing(const layer *l, wk_tensor *const *x) {
    switch (l->variant) {
    case BATCH: return wk_batch_norm(x[0], NULL, NULL, x[1], x[2], true, 0.1, 1e-5);
    case INSTANCE: return wk_instance_norm(x[0], NULL, NULL, x[1], x[2], true, 0.1, 1e-5);
    case GROUP: return wk_group_norm(x[0], l->groups, x[1], x[2], 1e-5);
    case LAYER: return wk_layer_norm(x[0], l->kernel, x[1], x[2], 1e-5);
    case RMS: return wk_rms_norm(x[0], l->kernel, x[1], 1e-5);
    case SOFTMAX: return wk_softmax(x[0], -1);
    case LOG_SOFTMAX: return wk_log_softmax(x[0], -1);
    default: return wk_var(x[0], l->kernel, 1, false);
    }
}

/* A mean of 1000 beside a deviation under 2 must cost no digits. */
TEST(norms_by_channel) {
    const wk_dims shapes[] = {WK_DIMS(3, 6, 5, 7), WK_DIMS(70, 600), WK_DIMS(9, 200, 3), WK_DIMS(2, 2, 33001),
                              WK_DIMS(40, 2, 30, 30)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        for (int variant = BATCH; variant <= GROUP; variant++) {
            wk_dims row = i == 0 && variant != BATCH ? WK_NO_DIMS : WK_DIMS(shapes[i].at[1]);
            if (variant == INSTANCE && (shapes[i].count == 2 || shapes[i].at[2] == 3)) continue;
            check((layer){normalizing,
                          {shapes[i], row, row},
                          .groups = 2,
                          .variant = variant,
                          .tolerance = 2e-6,
                          .offset = 1000});
        }
    }
}

TEST(norms_and_softmax_by_rows) {
    const wk_dims shapes[] = {WK_DIMS(3, 5), WK_DIMS(2, 3, 33), WK_DIMS(70, 1100), WK_DIMS(2000, 17)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        wk_dims row = i == 1 ? WK_DIMS(3, 33) : WK_DIMS(shapes[i].at[1]);
        check((layer){normalizing, {shapes[i], row, row}, row, .variant = LAYER, .tolerance = 2e-6, .offset = 1000});
        check((layer){normalizing, {shapes[i], i ? row : WK_NO_DIMS}, row, .variant = RMS, .tolerance = 2e-6});
        check((layer){normalizing, {shapes[i]}, .variant = SOFTMAX, .tolerance = 2e-6});
        check((layer){normalizing, {shapes[i]}, .variant = LOG_SOFTMAX, .tolerance = 2e-6});
        check((layer){normalizing, {shapes[i]}, WK_DIMS(i % 2), .variant = VARIANCE, .tolerance = 2e-6});
    }
}

TEST(a_batch_norm_moves_its_running_statistics_and_then_uses_them) {
    wk_tensor *x = TENSOR(WK_F32, WK_DIMS(2, 2, 2), 1, 3, 5, 5, 5, 7, 5, 5);
    wk_tensor *mean = wk_zeros(WK_DIMS(2), WK_F32, NULL), *variance = TENSOR(WK_F32, WK_DIMS(2), 4.0 / 3, 2);
    assert_ok(wk_batch_norm(x, mean, variance, NULL, NULL, true, 0.5, 1e-5));
    assert_values(mean, 2, 2.5);
    assert_values_near(variance, 1e-7, 4, 1);
    assert_values_near(wk_batch_norm(x, mean, variance, NULL, TENSOR(WK_F32, WK_DIMS(2), 1, 0), false, 0.5, 0), 1e-7,
                       0.5, 1.5, 2.5, 2.5, 2.5, 3.5, 2.5, 2.5);
}

/* ---- Failure ---- */

static const void *outcome_in_f32(void *l) {
    const layer *given = l;
    wk_tensor *x[OPERANDS] = {NULL};
    for (int i = 0; i < OPERANDS && given->shapes[i].count; i++) {
        x[i] = wk_ones(given->shapes[i], WK_F32, NULL);
        wk_error *error = wk_requires_grad_(x[i], true);
        if (error) return error;
    }
    return wk_backward(wk_sum(given->run(given, x), WK_ALL_DIMS, false));
}

TEST(any_allocation_may_fail) {
    wk_dims one = WK_DIMS(1), row = WK_DIMS(8);
    layer layers[] = {
        square_convolution(WK_DIMS(1, 16, 14, 14), 16, 3, 1, 1),
        square_convolution(WK_DIMS(2, 2, 9, 9), 6, 3, 2, 1),
        square_convolution(WK_DIMS(2, 2, 9, 9), 2, 3, 1, 2),
        {pooling, {WK_DIMS(2, 2, 9, 9)}, WK_DIMS(2), one, one, one},
        {pooling, {WK_DIMS(2, 2, 9, 9)}, WK_DIMS(2), one, one, one, .variant = 2},
        {normalizing, {WK_DIMS(2, 8, 9), row, row}, .variant = BATCH},
        {normalizing, {WK_DIMS(2, 8), row, row}, row, .variant = LAYER},
        {normalizing, {WK_DIMS(2, 8)}, .variant = SOFTMAX},
    };
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        assert_true(sweep_faults(FAULT_ALLOCATE, outcome_in_f32, &layers[i]) > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(convolutions_of_random_geometry),
        CASE(convolutions_that_take_several_boxes_and_segments),
        CASE(infinities_spread_no_further_than_their_windows),
        CASE(pooling_of_random_geometry),
        CASE(resizing_in_each_mode),
        CASE(norms_by_channel),
        CASE(norms_and_softmax_by_rows),
        CASE(a_batch_norm_moves_its_running_statistics_and_then_uses_them),
        CASE(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
