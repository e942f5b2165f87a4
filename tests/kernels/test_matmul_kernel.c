/* cpu_matmul against a plain loop, around every size at which it changes its way. */
#include "arrays.h"
#include "backend/cpu/convert.h"
#include <stdio.h>

typedef enum { BIAS_NONE, BIAS_ROW, BIAS_COLUMN, BIAS_FULL, BIAS_KINDS } bias_kind;

typedef struct {
    wk_dtype out, a, b;
} dtypes;

static const dtypes float_dtypes[] = {
    {WK_F32, WK_F32, WK_F32},          {WK_F32, WK_F32, WK_BF16},         {WK_F32, WK_F32, WK_F16},
    {WK_BF16, WK_BF16, WK_BF16},       {WK_F16, WK_F16, WK_F16},          {WK_F64, WK_F64, WK_F64},
    {WK_F32, WK_BF16, WK_F32},         {WK_F32, WK_BF16, WK_BF16},        {WK_F32, WK_F32, WK_F8E4M3},
    {WK_F8E5M2, WK_F8E5M2, WK_F8E5M2}, {WK_F8E4M3, WK_F8E4M3, WK_F8E4M3},
};
enum { COMMON_DTYPES = 6 };

static status run(const void *job) { return cpu_matmul(NULL, job); }

/* With `exact`, the operands are whole numbers and the result must be the true one, rounded once. Otherwise the error
 * may be that of a random walk of one rounding for each term. */
static void check_product(const view *a, const view *b, const view *bias, wk_dtype dtype, bool exact) {
    wk_dims shape = view_shape(a);
    int64_t m = shape.at[a->rank - 2], k = shape.at[a->rank - 1], n = b->shape[b->rank - 1];
    shape.at[a->rank - 1] = n;
    view out = new_array(shape, dtype, LAYOUT_ROWS);
    int64_t count = view_count(&out);
    const double *x = values_of(a), *y = values_of(b), *z = bias ? values_of(bias) : NULL;
    double *expected = new_doubles(count), *allowed = new_doubles(count);
    for (int64_t i = 0; i < count; i++) {
        const double *row = x + i / n * k, *column = y + i / (m * n) * k * n + i % n;
        long double sum = z ? z[i] : 0;
        double size = z ? fabs(z[i]) : 0;
        for (int64_t p = 0; p < k; p++) {
            sum += (long double)row[p] * column[p * n];
            size += fabs(row[p] * column[p * n]);
        }
        expected[i] = (double)sum;
        allowed[i] =
            rounding_error(size, dtype_compute(dtype)) * (2 + sqrt((double)k)) + rounding_error(expected[i], dtype);
    }
    if (exact) {
        cpu_convert(view_data(&out), dtype, 1, expected, WK_F64, 1, count);
        expected = values_of(&out);
    }
    kernel_case c = {run, &(matmul_job){&out, a, b, bias}, &out, expected, exact ? NULL : allowed};
    snprintf(c.label, sizeof c.label, "%s (%d, %d) by (%d, %d) @ %s (%d, %d) by (%d, %d)", dtype_name(a->dtype), (int)m,
             (int)k, (int)a->strides[a->rank - 2], (int)a->strides[a->rank - 1], dtype_name(b->dtype), (int)k, (int)n,
             (int)b->strides[b->rank - 2], (int)b->strides[b->rank - 1]);
    check_kernel(&c);
    release_arrays();
}

static void check_sizes(int64_t m, int64_t n, int64_t k, dtypes d, layout a_layout, layout b_layout, bias_kind kind) {
    view a = whole_array(WK_DIMS(m, k), d.a, a_layout), b = whole_array(WK_DIMS(k, n), d.b, b_layout);
    wk_dims bias_shape = WK_DIMS(kind == BIAS_ROW ? 1 : m, kind == BIAS_COLUMN ? 1 : n);
    view bias = broadcast(whole_array(bias_shape, d.b, a_layout), WK_DIMS(m, n));
    check_product(&a, &b, kind == BIAS_NONE ? NULL : &bias, d.out, true);
}

static int64_t pick(uint64_t *seed, const int64_t *choices, size_t count) { return choices[next_random(seed) % count]; }

TEST(every_dtype_and_layout_around_the_tile_sizes) {
    static const int64_t rows[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16, 17, 18, 19, 20, 21, 22, 23, 25, 26, 33};
    static const int64_t lengths[] = {1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 48, 63, 64, 65, 80};
    uint64_t seed = 1;
    for (size_t d = 0; d < COUNT_OF(float_dtypes); d++)
        for (int i = 0; i < LAYOUT_COUNT * LAYOUT_COUNT * (d < COMMON_DTYPES ? 16 : 4); i++) {
            int64_t m = pick(&seed, rows, COUNT_OF(rows)), n = pick(&seed, lengths, COUNT_OF(lengths));
            int64_t k = pick(&seed, lengths, COUNT_OF(lengths));
            check_sizes(m, n, k, float_dtypes[d], i % LAYOUT_COUNT, i / LAYOUT_COUNT % LAYOUT_COUNT,
                        i / (LAYOUT_COUNT * LAYOUT_COUNT) % BIAS_KINDS);
        }
}

/* A sum past 256 that was rounded to bf16 between two stretches of the depth would not be exact. */
TEST(many_blocks_on_each_axis) {
    static const int64_t sizes[][3] = {{271, 70, 20}, {27, 1100, 33}, {25, 26, 769}, {70, 17, 1601}, {1, 2100, 70},
                                       {3, 150, 700}, {2, 19, 4200},  {300, 1, 130}, {200, 3, 97},   {1, 1, 9000}};
    int turn = 0;
    for (size_t s = 0; s < COUNT_OF(sizes); s++)
        for (int d = 0; d < COMMON_DTYPES; d++, turn++)
            for (int i = 0; i < 4; i++)
                check_sizes(sizes[s][0], sizes[s][1], sizes[s][2], float_dtypes[d], i % 2, i / 2,
                            (turn + i) % BIAS_KINDS);
}

TEST(fractions_lose_no_more_than_f32_sums_do) {
    for (size_t d = 0; d < COUNT_OF(float_dtypes); d++)
        for (int i = 0; i < 4; i++) {
            view a = random_array(WK_DIMS(i < 2 ? 2 : 30, 900), float_dtypes[d].a, LAYOUT_ROWS, -0.5, 1);
            view b = random_array(WK_DIMS(900, 70), float_dtypes[d].b, i % 2, -0.5, 1);
            check_product(&a, &b, NULL, float_dtypes[d].out, false);
        }
}

TEST(a_long_sum_keeps_its_small_terms) {
    enum { DEPTH = 1 << 20 };
    for (int i = 0; i < 3; i++) {
        int64_t m = i == 2 ? 25 : 1;
        view a = broadcast(random_array(WK_DIMS(1, 1), WK_F32, LAYOUT_ROWS, 0.1, 0.1), WK_DIMS(m, DEPTH));
        view b = broadcast(random_array(i == 1 ? WK_DIMS(DEPTH, 1) : WK_DIMS(1, 17), WK_F32, LAYOUT_ROWS, 1, 1),
                           WK_DIMS(DEPTH, 17));
        view out = new_array(WK_DIMS(m, 17), WK_F32, LAYOUT_ROWS);
        double *expected = new_doubles(m * 17), *allowed = new_doubles(m * 17);
        for (int64_t j = 0; j < m * 17; j++) {
            expected[j] = DEPTH * (double)0.1F;
            allowed[j] = expected[j] * 1e-4; /* one running sum is off by 1e-2 */
        }
        check_kernel(&(kernel_case){run, &(matmul_job){&out, &a, &b}, &out, expected, allowed, "a long sum"});
        release_arrays();
    }
}

TEST(batches_broadcast_by_stride_zero) {
    static const int64_t sizes[][3] = {{1, 1, 1}, {2, 3, 4}, {4, 16, 16}, {1, 20, 40}, {40, 1, 20}, {10, 9, 11}};
    for (size_t s = 0; s < COUNT_OF(sizes); s++)
        for (int d = 0; d < COMMON_DTYPES; d++) {
            int64_t m = sizes[s][0], n = sizes[s][1], k = sizes[s][2];
            dtypes types = float_dtypes[d];
            view a = broadcast(whole_array(WK_DIMS(3, 1, 17, m, k), types.a, d % 3), WK_DIMS(3, 4, 17, m, k));
            view b = broadcast(whole_array(WK_DIMS(1, 4, 17, k, n), types.b, s % 3), WK_DIMS(3, 4, 17, k, n));
            view bias = broadcast(whole_array(WK_DIMS(4, 1, 1, n), types.b, LAYOUT_ROWS), WK_DIMS(3, 4, 17, m, n));
            check_product(&a, &b, &bias, types.out, true);
        }
}

TEST(operands_may_repeat_one_row_or_column) {
    for (int d = 0; d < COMMON_DTYPES; d++)
        for (int i = 0; i < 18; i++) {
            int64_t m = i < 9 ? 2 : 30;
            wk_dims a_shapes[] = {WK_DIMS(1, 32), WK_DIMS(m, 1), WK_DIMS(1, 1)};
            wk_dims b_shapes[] = {WK_DIMS(1, 48), WK_DIMS(32, 1), WK_DIMS(1, 1)};
            view a = broadcast(whole_array(a_shapes[i % 3], float_dtypes[d].a, LAYOUT_ROWS), WK_DIMS(m, 32));
            view b = broadcast(whole_array(b_shapes[i / 3 % 3], float_dtypes[d].b, LAYOUT_ROWS), WK_DIMS(32, 48));
            check_product(&a, &b, NULL, float_dtypes[d].out, true);
        }
}

TEST(an_empty_sum_gives_the_bias_or_zeros) {
    for (int d = 0; d < COMMON_DTYPES; d++)
        for (bias_kind kind = 0; kind < BIAS_KINDS; kind++)
            check_sizes(5, 7, 0, float_dtypes[d], LAYOUT_ROWS, LAYOUT_ROWS, kind);
}

TEST(nan_and_infinity_reach_only_their_own_row_and_column) {
    for (int d = 0; d < COMMON_DTYPES; d++)
        for (int i = 0; i < 8; i++) {
            view a = whole_array(WK_DIMS(i < 4 ? 3 : 27, 35), float_dtypes[d].a, i % 2);
            view b = whole_array(WK_DIMS(35, 21), float_dtypes[d].b, i / 2 % 2);
            set_element(&a, 35, NAN);
            set_element(&a, 3 * 35 - 1, -INFINITY);
            set_element(&b, 34 * 21 + 20, INFINITY);
            set_element(&b, 3, NAN);
            check_product(&a, &b, NULL, float_dtypes[d].out, true);
        }
}

TEST(every_f16_is_widened_exactly) {
    view a = random_array(WK_DIMS(1, 1), WK_F32, LAYOUT_ROWS, 1, 1);
    view b = new_array(WK_DIMS(1, 65536), WK_F16, LAYOUT_ROWS);
    for (int i = 0; i < 65536; i++) *(uint16_t *)element_at(&b, i) = (uint16_t)i;
    check_product(&a, &b, NULL, WK_F32, true);
}

static uint64_t integer_at(const view *v, int64_t position) {
    uint64_t value;
    cpu_convert(&value, WK_U64, 1, element_at(v, position), v->dtype, 1, 1);
    return value;
}

static view random_integers(wk_dims shape, wk_dtype dtype, layout how, uint64_t *seed) {
    view v = new_array(shape, dtype, how);
    for (int64_t i = 0; i < view_count(&v); i++) {
        uint64_t bits = dtype == WK_BOOL ? next_random(seed) % 32 == 0 : next_random(seed);
        cpu_convert(element_at(&v, i), dtype, 1, &bits, WK_U64, 1, 1);
    }
    return v;
}

typedef struct {
    matmul_job job;
    const view *wanted, *matches;
} integer_case;

/* Doubles cannot hold the results, so this compares them itself, and leaves 1 for each that is right. */
static status run_and_match(const void *context) {
    const integer_case *c = context;
    memset(view_data(c->job.out), 0x55, (size_t)(view_count(c->job.out) * dtype_size(c->job.out->dtype)));
    status result = cpu_matmul(NULL, &c->job);
    size_t size = (size_t)dtype_size(c->wanted->dtype);
    for (int64_t i = 0; i < view_count(c->wanted); i++)
        set_element(c->matches, i, memcmp(element_at(c->job.out, i), element_at(c->wanted, i), size) == 0);
    return result;
}

TEST(integers_wrap_and_bools_are_an_or_of_ands) {
    static const int64_t sizes[][3] = {{1, 1, 1}, {7, 9, 5}, {13, 35, 40}, {3, 17, 512}};
    uint64_t seed = 2;
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_I64; dtype++)
        for (size_t s = 0; s < COUNT_OF(sizes); s++) {
            int64_t m = sizes[s][0], n = sizes[s][1], k = sizes[s][2];
            view a = random_integers(WK_DIMS(m, k), dtype, (dtype + s) % LAYOUT_COUNT, &seed);
            view b = random_integers(WK_DIMS(k, n), dtype, (dtype / 2 + s) % LAYOUT_COUNT, &seed);
            view bias = random_integers(WK_DIMS(m, n), dtype, LAYOUT_ROWS, &seed);
            view out = new_array(WK_DIMS(m, n), dtype, LAYOUT_ROWS), wanted = new_array(WK_DIMS(m, n), dtype, 0);
            view matches = random_array(WK_DIMS(m, n), WK_F32, LAYOUT_ROWS, 1, 1);
            for (int64_t i = 0; i < m * n; i++) {
                uint64_t sum = integer_at(&bias, i);
                for (int64_t p = 0; p < k; p++) sum += integer_at(&a, i / n * k + p) * integer_at(&b, p * n + i % n);
                cpu_convert(element_at(&wanted, i), dtype, 1, &sum, WK_U64, 1, 1);
            }
            integer_case job = {{&out, &a, &b, &bias}, &wanted, &matches};
            kernel_case c = {run_and_match, &job, &matches, values_of(&matches)};
            snprintf(c.label, sizeof c.label, "matches of %s, size %d", dtype_name(dtype), (int)s);
            check_kernel(&c);
            release_arrays();
        }
}

TEST(a_failed_allocation_is_reported) {
    for (int64_t m = 2; m <= 30; m += 28) {
        view a = whole_array(WK_DIMS(m, 3000), WK_BF16, LAYOUT_ROWS), b = whole_array(WK_DIMS(3000, 40), WK_BF16, 1);
        view out = new_array(WK_DIMS(m, 40), WK_BF16, LAYOUT_ROWS);
        check_allocation_failures(run, &(matmul_job){&out, &a, &b});
    }
    release_arrays();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(every_dtype_and_layout_around_the_tile_sizes),
        CASE(many_blocks_on_each_axis),
        CASE(fractions_lose_no_more_than_f32_sums_do),
        CASE(a_long_sum_keeps_its_small_terms),
        CASE(batches_broadcast_by_stride_zero),
        CASE(operands_may_repeat_one_row_or_column),
        CASE(an_empty_sum_gives_the_bias_or_zeros),
        CASE(nan_and_infinity_reach_only_their_own_row_and_column),
        CASE(every_f16_is_widened_exactly),
        CASE(integers_wrap_and_bools_are_an_or_of_ands),
        CASE(a_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
