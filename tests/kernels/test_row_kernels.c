/* cpu_softmax, cpu_norm and cpu_rotary against their formulas in double precision. */
#include "arrays.h"
#include "backend/cpu/row_kernels.h"
#include "support/each_isa.h"
#include <float.h>
#include <stdio.h>

static const int64_t widths[] = {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 70, 255, 257, 1024, 1025, 9001};
static const wk_dtype dtypes[] = {WK_F32, WK_BF16, WK_F16, WK_F8E4M3, WK_F8E5M2};

static status run_softmax(const void *job) { return cpu_softmax(NULL, job); }
static status run_norm(const void *job) { return cpu_norm(NULL, job); }
static status run_rotary(const void *job) { return cpu_rotary(NULL, job); }

static void check_rows(kernel_case c, const char *name) {
    snprintf(c.label, sizeof c.label, "%s of %s, width %d", name, dtype_name(c.out->dtype),
             (int)c.out->shape[c.out->rank - 1]);
    check_kernel(&c);
}

/* The rounding of x - highest grows with the distance, and passes into the exponential as a relative error. */
static void check_softmax(const view *in, bool logarithm) {
    int64_t count = view_count(in), width = in->shape[in->rank - 1];
    view out = new_array(view_shape(in), in->dtype, LAYOUT_ROWS);
    double *x = values_of(in), *expected = new_doubles(count), *allowed = new_doubles(count);
    for (int64_t first = 0; first < count; first += width) {
        double highest = -INFINITY, sum = 0;
        for (int64_t i = first; i < first + width; i++) highest = fmax(highest, x[i]);
        for (int64_t i = first; i < first + width; i++) sum += exp(x[i] - highest);
        for (int64_t i = first; i < first + width; i++) {
            expected[i] = logarithm ? x[i] - highest - log(sum) : exp(x[i] - highest) / sum;
            double steps = 8 + fabs(x[i] - highest);
            allowed[i] = rounding_error(logarithm ? 1 : expected[i], WK_F32) * (isfinite(steps) ? steps : 0) +
                         rounding_error(expected[i], in->dtype);
        }
    }
    softmax_job job = {in->rank - 1, logarithm, &out, in};
    check_rows((kernel_case){run_softmax, &job, &out, expected, allowed}, logarithm ? "log_softmax" : "softmax");
}

TEST(softmax_of_every_width_and_dtype) {
    for (size_t w = 0; w < COUNT_OF(widths); w++)
        for (size_t d = 0; d < COUNT_OF(dtypes); d++) {
            view in = random_array(WK_DIMS(2, 3, widths[w]), dtypes[d], (w + d) % LAYOUT_COUNT, -9, 9);
            check_softmax(&in, false);
            check_softmax(&in, true);
            release_arrays();
        }
}

TEST(softmax_of_extreme_rows) {
    for (int64_t width = 3; width <= 70; width += 67) {
        view in = random_array(WK_DIMS(6, width), WK_F32, LAYOUT_ROWS, -10100, -10000);
        for (int64_t i = 0; i < width; i++) set_element(&in, i, -INFINITY);
        set_element(&in, width + 1, -INFINITY);
        set_element(&in, 2 * width + 1, INFINITY);
        set_element(&in, 4 * width - 1, NAN);
        set_element(&in, 4 * width, FLT_MAX);
        check_softmax(&in, false);
        check_softmax(&in, true);
        release_arrays();
    }
}

TEST(softmax_along_an_outer_axis) {
    view in = random_array(WK_DIMS(3, 2), WK_F32, LAYOUT_COLUMNS, 0, 0), out = new_array(WK_DIMS(3, 2), WK_F32, 0);
    set_element(&in, 0, log(2));
    set_element(&in, 5, -INFINITY);
    const double expected[] = {0.5, 0.5, 0.25, 0.5, 0.25, 0}, allowed[] = {1e-7, 0, 1e-7, 0, 1e-7, 0};
    check_rows((kernel_case){run_softmax, &(softmax_job){0, false, &out, &in}, &out, expected, allowed}, "axis 0");
    release_arrays();
}

/* Where all other terms of a softmax are too small to move its sum from 1, it gives e^x itself. */
TEST(the_exponential_is_within_its_stated_error) {
    enum { COUNT = 1 << 16 };
    view in = random_array(WK_DIMS(COUNT), WK_F32, LAYOUT_ROWS, -87, 0), out = new_array(WK_DIMS(COUNT), WK_F32, 0);
    view tiny = random_array(WK_DIMS(COUNT), WK_F32, LAYOUT_ROWS, -110, -80);
    float *x = view_data(&in), *small = view_data(&tiny), *y = view_data(&out), highest;
    x[0] = small[0] = 0;
    FOR_EACH_ISA for (int i = 0; i < 2; i++) {
        if (i) ISA_PICK(rows_f32)->softmax(y, small, COUNT, false);
        else ISA_PICK(rows_f32)->exponentiate(y, x, COUNT, &highest);
        for (int j = 0; j < COUNT; j++) {
            double argument = i ? small[j] : x[j], wanted = exp(argument);
            double ulps = fabs(y[j] - wanted) / ldexp(FLT_EPSILON, ilogb(fmax(wanted, FLT_MIN)));
            if (!(ulps <= 1.5)) fail_msg("%s: exp(%.9g) is %.2f ULP off", cpu_isa_name(isa), argument, ulps);
        }
    }
    release_arrays();
}

static void check_norm(const view *in, const view *weight, const view *bias, bool centered) {
    int64_t count = view_count(in), width = in->shape[in->rank - 1];
    view out = new_array(view_shape(in), in->dtype, LAYOUT_ROWS);
    const double *x = values_of(in), *w = weight ? values_of(weight) : NULL, *b = bias ? values_of(bias) : NULL;
    double *expected = new_doubles(count), *allowed = new_doubles(count), eps = 1e-5;
    for (int64_t first = 0; first < count; first += width) {
        double sum = 0, squares = 0;
        for (int64_t i = first; centered && i < first + width; i++) sum += x[i];
        double mean = sum / (double)width;
        for (int64_t i = first; i < first + width; i++) squares += (x[i] - mean) * (x[i] - mean);
        for (int64_t i = first; i < first + width; i++) {
            double scaled = (x[i] - mean) / sqrt(squares / (double)width + eps) * (w ? w[i - first] : 1);
            expected[i] = scaled + (b ? b[i - first] : 0);
            allowed[i] = 8 * rounding_error(1 + fabs(scaled), WK_F32) + rounding_error(expected[i], in->dtype);
        }
    }
    norm_job job = {centered, eps, &out, in, weight, bias};
    check_rows((kernel_case){run_norm, &job, &out, expected, allowed}, centered ? "layer_norm" : "rms_norm");
}

TEST(norms_of_every_width_and_dtype) {
    for (size_t w = 0; w < COUNT_OF(widths); w++)
        for (size_t d = 0; d < COUNT_OF(dtypes); d++) {
            view in = random_array(WK_DIMS(2, 3, widths[w]), w % 2 ? dtypes[d] : WK_F32, (w + d) % LAYOUT_COUNT, -2, 5);
            view weight = random_array(WK_DIMS(widths[w]), dtypes[d], d % LAYOUT_COUNT, -1, 1);
            view bias = random_array(WK_DIMS(widths[w]), dtypes[d], w % LAYOUT_COUNT, -1, 1);
            check_norm(&in, w % 3 ? &weight : NULL, (w + d) % 2 ? &bias : NULL, true);
            check_norm(&in, w % 3 ? NULL : &weight, NULL, false);
            release_arrays();
        }
}

TEST(a_large_mean_costs_no_accuracy) {
    for (size_t w = 0; w < COUNT_OF(widths); w++) {
        view in = random_array(WK_DIMS(2, widths[w]), WK_F32, LAYOUT_ROWS, 1e5, 1e5 + 1);
        view constant = random_array(WK_DIMS(2, widths[w]), WK_F32, LAYOUT_ROWS, 12345.678, 12345.678);
        check_norm(&in, NULL, NULL, true);
        check_norm(&constant, NULL, NULL, true);
        release_arrays();
    }
}

TEST(norms_keep_nan_and_infinity_to_their_rows) {
    view in = random_array(WK_DIMS(3, 21), WK_F32, LAYOUT_ROWS, -1, 1);
    set_element(&in, 20, NAN);
    set_element(&in, 42, INFINITY);
    check_norm(&in, NULL, NULL, true);
    check_norm(&in, NULL, NULL, false);
    release_arrays();
}

static void check_rotary(int64_t pairs, wk_dtype dtype, layout how, bool interleaved) {
    wk_dims shape = WK_DIMS(3, 5, 2 * pairs), half = WK_DIMS(3, 5, pairs);
    view in = random_array(shape, dtype, how, -1, 1), out = new_array(shape, dtype, LAYOUT_ROWS);
    view cos = broadcast(random_array(WK_DIMS(5, pairs), WK_F32, how, -1, 1), half);
    view sin = broadcast(random_array(WK_DIMS(3, 1, pairs), dtype, LAYOUT_ROWS, -1, 1), half);
    const double *x = values_of(&in), *c = values_of(&cos), *s = values_of(&sin);
    double *expected = new_doubles(30 * pairs), *allowed = new_doubles(30 * pairs);
    for (int64_t i = 0; i < 15 * pairs; i++) {
        int64_t first = interleaved ? 2 * i : i + i / pairs * pairs, second = first + (interleaved ? 1 : pairs);
        expected[first] = x[first] * c[i] - x[second] * s[i];
        expected[second] = x[second] * c[i] + x[first] * s[i];
    }
    for (int64_t i = 0; i < 30 * pairs; i++) allowed[i] = FLT_EPSILON + rounding_error(expected[i], dtype);
    rotary_job job = {interleaved, &out, &in, &cos, &sin};
    check_rows((kernel_case){run_rotary, &job, &out, expected, allowed}, "rotary_embedding");
    release_arrays();
}

TEST(rotary_embedding_in_both_pairings) {
    for (size_t w = 0; w < COUNT_OF(widths) - 1; w++)
        for (size_t d = 0; d < COUNT_OF(dtypes); d++) {
            check_rotary(widths[w], dtypes[d], (w + d) % LAYOUT_COUNT, false);
            check_rotary(widths[w], dtypes[d], (w + d) % LAYOUT_COUNT, true);
        }
}

TEST(f64_is_declined) {
    view in = whole_array(WK_DIMS(2), WK_F64, 0), out = new_array(WK_DIMS(2), WK_F64, 0);
    view angle = whole_array(WK_DIMS(1), WK_F64, 0);
    assert_int_equal(run_softmax(&(softmax_job){0, false, &out, &in}), STATUS_DECLINED);
    assert_int_equal(run_norm(&(norm_job){true, 0, &out, &in}), STATUS_DECLINED);
    assert_int_equal(run_rotary(&(rotary_job){false, &out, &in, &angle, &angle}), STATUS_DECLINED);
    release_arrays();
}

TEST(a_failed_allocation_is_reported) {
    view in = whole_array(WK_DIMS(2, 8000), WK_BF16, 0), out = new_array(WK_DIMS(2, 8000), WK_BF16, 0);
    view angle = whole_array(WK_DIMS(2, 4000), WK_F32, 0);
    check_allocation_failures(run_softmax, &(softmax_job){1, false, &out, &in});
    check_allocation_failures(run_norm, &(norm_job){true, 0, &out, &in});
    check_allocation_failures(run_rotary, &(rotary_job){false, &out, &in, &angle, &angle});
    release_arrays();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(softmax_of_every_width_and_dtype),
        CASE(softmax_of_extreme_rows),
        CASE(softmax_along_an_outer_axis),
        CASE(the_exponential_is_within_its_stated_error),
        CASE(norms_of_every_width_and_dtype),
        CASE(a_large_mean_costs_no_accuracy),
        CASE(norms_keep_nan_and_infinity_to_their_rows),
        CASE(rotary_embedding_in_both_pairings),
        CASE(f64_is_declined),
        CASE(a_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
