/* cpu_attention and its gradient against the formulas in double precision. */
#include "arrays.h"
#include <float.h>
#include <stdio.h>

typedef struct {
    int64_t batch, heads, key_heads, queries, keys, width, value_width;
} sizes;

typedef struct {
    sizes sizes;
    view query, key, value, mask; /* the mask's rank is 0 if there is none */
    wk_causal causal;
} operands;

static status run(const void *job) { return cpu_attention(NULL, job); }

static operands make_operands(sizes s, wk_dtype query_dtype, wk_dtype dtype, layout how, wk_causal causal) {
    return (operands){s, random_array(WK_DIMS(s.batch, s.heads, s.queries, s.width), query_dtype, how, -2, 2),
                      random_array(WK_DIMS(s.batch, s.key_heads, s.keys, s.width), dtype, how, -2, 2),
                      random_array(WK_DIMS(s.batch, s.key_heads, s.keys, s.value_width), dtype, how, -1, 1),
                      .causal = causal};
}

static double mask_term(const operands *o, const double *masks, int64_t at) {
    return !masks ? 0 : o->mask.dtype == WK_BOOL ? log(masks[at]) : masks[at];
}

/* The weights of one query's keys; zeros if it sees none. `scores` arrives holding the mask. */
static void plain_weights(const operands *o, double *scores, const double *query, const double *keys,
                          int64_t position) {
    sizes s = o->sizes;
    int64_t last = o->causal == WK_CAUSAL_NONE       ? s.keys
                   : o->causal == WK_CAUSAL_TOP_LEFT ? position
                                                     : position + s.keys - s.queries;
    double highest = -DBL_MAX, total = 0;
    for (int64_t j = 0; j < s.keys; j++) {
        double dot = 0;
        for (int64_t p = 0; p < s.width; p++) dot += query[p] * keys[j * s.width + p];
        scores[j] = j > last ? -INFINITY : scores[j] + dot / sqrt((double)s.width);
        highest = fmax(highest, scores[j]);
    }
    for (int64_t j = 0; j < s.keys; j++) total += scores[j] = exp(scores[j] - highest);
    for (int64_t j = 0; j < s.keys && total != 0; j++) scores[j] /= total;
}

/* Values lie within 1, and scores within about 8, where f32 has steps of 1e-6. */
static void check_attention(const operands *o) {
    sizes s = o->sizes;
    view out = new_array(WK_DIMS(s.batch, s.heads, s.queries, s.value_width), o->query.dtype, LAYOUT_ROWS);
    const view *mask = o->mask.rank ? &o->mask : NULL;
    const double *q = values_of(&o->query), *k = values_of(&o->key), *v = values_of(&o->value);
    const double *masks = mask ? values_of(mask) : NULL;
    double *expected = new_doubles(view_count(&out)), *allowed = new_doubles(view_count(&out));
    double *weights = new_doubles(s.keys);
    for (int64_t row = 0; row < s.batch * s.heads * s.queries; row++) {
        int64_t group = row / s.queries / (s.heads / s.key_heads);
        for (int64_t j = 0; j < s.keys; j++) weights[j] = mask_term(o, masks, row * s.keys + j);
        plain_weights(o, weights, q + row * s.width, k + group * s.keys * s.width, row % s.queries);
        for (int64_t p = 0; p < s.value_width; p++) {
            double sum = 0;
            for (int64_t j = 0; j < s.keys; j++) sum += weights[j] * v[(group * s.keys + j) * s.value_width + p];
            expected[row * s.value_width + p] = sum;
            allowed[row * s.value_width + p] = sum == 0 ? 0 : 2e-6 + rounding_error(sum, out.dtype);
        }
    }
    attention_job job = {o->causal, 1 / sqrt((double)s.width), &out, &o->query, &o->key, &o->value, mask};
    kernel_case c = {run, &job, &out, expected, allowed};
    snprintf(c.label, sizeof c.label, "%d of %d heads, %d queries, %d keys of %s, widths %d and %d, causal %d",
             (int)s.key_heads, (int)s.heads, (int)s.queries, (int)s.keys, dtype_name(o->key.dtype), (int)s.width,
             (int)s.value_width, o->causal);
    check_kernel(&c);
    release_arrays();
}

static status run_gradient(const void *job) { return cpu_attention_gradient(NULL, job); }

/* A gradient's elements, and for each the sum of its terms' sizes, which bounds the rounding. */
typedef struct {
    double *values, *sizes;
} plain_sums;

static void add_terms(plain_sums sums, int64_t row, int64_t width, double factor, double size, const double *terms) {
    for (int64_t p = 0; p < width; p++) {
        sums.values[row * width + p] += factor * terms[p];
        sums.sizes[row * width + p] += size * fabs(terms[p]);
    }
}

static void plain_gradients(const operands *o, const double *grads, const plain_sums sums[3]) {
    sizes s = o->sizes;
    const double *q = values_of(&o->query), *k = values_of(&o->key), *v = values_of(&o->value);
    const double *masks = o->mask.rank ? values_of(&o->mask) : NULL, scale = 1 / sqrt((double)s.width);
    double *weights = new_doubles(s.keys), *slopes = new_doubles(s.keys);
    for (int64_t row = 0; row < s.batch * s.heads * s.queries; row++) {
        int64_t first = row / s.queries / (s.heads / s.key_heads) * s.keys;
        const double *grad = grads + row * s.value_width;
        for (int64_t j = 0; j < s.keys; j++) weights[j] = mask_term(o, masks, row * s.keys + j);
        plain_weights(o, weights, q + row * s.width, k + first * s.width, row % s.queries);
        double mean = 0, most = 0;
        for (int64_t p = 0; p < s.value_width; p++) most += fabs(grad[p]);
        for (int64_t j = 0; j < s.keys; j++) {
            slopes[j] = 0;
            for (int64_t p = 0; p < s.value_width; p++) slopes[j] += grad[p] * v[(first + j) * s.value_width + p];
            mean += weights[j] * slopes[j];
        }
        for (int64_t j = 0; j < s.keys; j++) {
            double slope = scale * weights[j] * (slopes[j] - mean), size = scale * weights[j] * most;
            add_terms(sums[0], row, s.width, slope, size, k + (first + j) * s.width);
            add_terms(sums[1], first + j, s.width, slope, size, q + row * s.width);
            add_terms(sums[2], first + j, s.value_width, weights[j], weights[j], grad);
        }
    }
}

/* As the scores have steps of 1e-6, so have the weights, of their size. */
static void check_gradients(const operands *o, layout how) {
    sizes s = o->sizes;
    view grad = random_array(WK_DIMS(s.batch, s.heads, s.queries, s.value_width), o->query.dtype, how, -1, 1), out[3];
    const view *of[] = {&o->query, &o->key, &o->value};
    plain_sums sums[3];
    for (int i = 0; i < 3; i++) {
        out[i] = new_array(view_shape(of[i]), of[i]->dtype, how);
        sums[i] = (plain_sums){new_doubles(2 * view_count(of[i]))};
        sums[i].sizes = sums[i].values + view_count(of[i]);
        memset(sums[i].values, 0, 2 * (size_t)view_count(of[i]) * sizeof(double));
    }
    plain_gradients(o, values_of(&grad), sums);
    attention_gradient_job job = {
        {o->causal, 1 / sqrt((double)s.width), NULL, of[0], of[1], of[2], o->mask.rank ? &o->mask : NULL},
        &grad,
        &out[0],
        &out[1],
        &out[2]};
    for (int i = 0; i < 3; i++) {
        for (int64_t j = 0; j < view_count(of[i]); j++)
            if (sums[i].sizes[j] != 0)
                sums[i].sizes[j] = 4e-6 * sums[i].sizes[j] + rounding_error(sums[i].values[j], out[i].dtype);
        kernel_case c = {run_gradient, &job, &out[i], sums[i].values, sums[i].sizes};
        snprintf(c.label, sizeof c.label, "gradient %d, %d queries, %d keys of %s, causal %d", i, (int)s.queries,
                 (int)s.keys, dtype_name(o->key.dtype), o->causal);
        check_kernel(&c);
    }
    release_arrays();
}

static const sizes varied[] = {
    {1, 1, 1, 1, 1, 1, 1},      {2, 6, 2, 1, 63, 16, 16},  {1, 3, 1, 1, 65, 64, 64},   {1, 4, 2, 4, 130, 17, 70},
    {1, 2, 2, 7, 3, 8, 5},      {1, 2, 1, 1, 6200, 4, 3},  {2, 3, 3, 9, 9, 3, 7},      {1, 2, 2, 16, 95, 32, 16},
    {1, 1, 1, 17, 96, 5, 33},   {1, 1, 1, 63, 97, 16, 4},  {1, 2, 1, 32, 193, 8, 8},   {1, 1, 1, 65, 20, 12, 12},
    {1, 3, 1, 100, 100, 8, 13}, {1, 12, 1, 1, 200, 20, 8}, {1, 1, 1, 12, 30, 130, 99}, {40, 2, 2, 3, 5, 8, 70},
};

TEST(sizes_layouts_and_causal_rules) {
    for (size_t i = 0; i < COUNT_OF(varied); i++)
        for (wk_causal causal = WK_CAUSAL_NONE; causal <= WK_CAUSAL_BOTTOM_RIGHT; causal++)
            for (layout how = 0; how < LAYOUT_COUNT; how++) {
                operands o = make_operands(varied[i], WK_F32, WK_F32, how, causal);
                check_attention(&o);
            }
}

TEST(narrow_floats_are_summed_in_f32) {
    for (size_t i = 0; i < COUNT_OF(varied); i++)
        for (wk_dtype dtype = WK_F8E4M3; dtype <= WK_BF16; dtype++) {
            operands o = make_operands(varied[i], (i + dtype) % 2 ? dtype : WK_F32, dtype, (i / 2 + dtype) % 4, i % 3);
            check_attention(&o);
        }
}

/* The first query sees nothing at all, and the last nothing in the first three quarters of the keys. */
TEST(masks_hide_keys_or_add_to_their_scores) {
    static const wk_dtype dtypes[] = {WK_BOOL, WK_F32, WK_BF16};
    for (size_t i = 0; i < COUNT_OF(varied); i++)
        for (size_t d = 0; d < COUNT_OF(dtypes); d++) {
            sizes s = varied[i];
            operands o = make_operands(s, WK_F32, WK_F32, LAYOUT_ROWS, (i + d) % 3);
            wk_dims shape = WK_DIMS(s.batch, i % 2 ? s.heads : 1, s.queries, s.keys);
            view mask = whole_array(shape, dtypes[d], (i + d) % LAYOUT_COUNT);
            double hidden = dtypes[d] == WK_BOOL ? 0 : -INFINITY;
            for (int64_t j = 0; j < s.keys; j++) {
                set_element(&mask, j, hidden);
                if (j < s.keys * 3 / 4) set_element(&mask, view_count(&mask) - s.keys + j, hidden);
            }
            o.mask = broadcast(mask, WK_DIMS(s.batch, s.heads, s.queries, s.keys));
            check_attention(&o);
        }
}

TEST(a_mask_of_the_lowest_float_is_finite) {
    for (int64_t queries = 2; queries <= 20; queries += 18) {
        operands o = make_operands((sizes){1, 1, 1, queries, 200, 8, 8}, WK_F32, WK_F32, LAYOUT_ROWS, WK_CAUSAL_NONE);
        o.mask = random_array(WK_DIMS(1, 1, queries, 200), WK_F32, LAYOUT_ROWS, 0, 0);
        for (int64_t j = 0; j < 350; j++) set_element(&o.mask, j, -FLT_MAX);
        check_attention(&o);
    }
}

TEST(nan_reaches_only_the_queries_that_see_it) {
    for (int64_t queries = 3; queries <= 30; queries += 27) {
        operands o = make_operands((sizes){1, 2, 2, queries, 150, 8, 8}, WK_F32, WK_F32, 0, WK_CAUSAL_BOTTOM_RIGHT);
        set_element(&o.query, 8, NAN);
        set_element(&o.key, 2 * 150 * 8 - 1, NAN);
        check_attention(&o);
    }
}

TEST(gradients_for_every_size_layout_and_causal_rule) {
    for (size_t i = 0; i < COUNT_OF(varied); i++)
        for (wk_causal causal = WK_CAUSAL_NONE; causal <= WK_CAUSAL_BOTTOM_RIGHT; causal++) {
            wk_dtype dtype = (i + causal) % 5 == 4 ? WK_BF16 : WK_F32;
            operands o = make_operands(varied[i], i % 2 ? dtype : WK_F32, dtype, (i + causal) % LAYOUT_COUNT, causal);
            check_gradients(&o, i % LAYOUT_COUNT);
        }
}

TEST(gradients_of_a_group_that_is_cut_into_parts) {
    for (wk_causal causal = WK_CAUSAL_NONE; causal <= WK_CAUSAL_BOTTOM_RIGHT; causal++) {
        operands o = make_operands((sizes){1, 6, 2, 270, 150, 5, 18}, WK_F32, causal ? WK_F32 : WK_F16, 0, causal);
        check_gradients(&o, LAYOUT_PADDED_ROWS);
    }
}

/* The first query sees nothing, or has only scores of the lowest float, whose weights are then equal. */
TEST(gradients_behind_a_mask) {
    for (int i = 0; i < 3; i++) {
        operands o = make_operands((sizes){2, 2, 1, 40, 110, 8, 8}, WK_F32, WK_F32, LAYOUT_ROWS,
                                   i ? WK_CAUSAL_NONE : WK_CAUSAL_BOTTOM_RIGHT);
        view mask = whole_array(WK_DIMS(2, 1, 40, 110), i ? WK_F32 : WK_BOOL, LAYOUT_ROWS);
        for (int64_t j = 0; j < 210; j++) set_element(&mask, j, i == 0 ? 0 : i == 1 ? -INFINITY : -FLT_MAX);
        o.mask = broadcast(mask, WK_DIMS(2, 2, 40, 110));
        check_gradients(&o, LAYOUT_ROWS);
    }
}

TEST(f64_is_declined) {
    view x = whole_array(WK_DIMS(1, 1, 2, 2), WK_F64, 0), out = new_array(WK_DIMS(1, 1, 2, 2), WK_F64, 0);
    assert_int_equal(run(&(attention_job){WK_CAUSAL_NONE, 1, &out, &x, &x, &x}), STATUS_DECLINED);
    release_arrays();
}

TEST(a_failed_allocation_is_reported) {
    for (int64_t queries = 2; queries <= 20; queries += 18) {
        operands o = make_operands((sizes){1, 2, 1, queries, 300, 64, 64}, WK_F32, WK_F32, LAYOUT_ROWS, WK_CAUSAL_NONE);
        view out = new_array(view_shape(&o.query), WK_F32, LAYOUT_ROWS);
        check_allocation_failures(run, &(attention_job){WK_CAUSAL_NONE, 1, &out, &o.query, &o.key, &o.value});
    }
    for (int64_t queries = 6; queries <= 600; queries *= 100) {
        view x = whole_array(WK_DIMS(1, 1, queries, 2), WK_F32, LAYOUT_ROWS), out[3];
        for (int i = 0; i < 3; i++) out[i] = new_array(view_shape(&x), WK_F32, LAYOUT_ROWS);
        check_allocation_failures(
            run_gradient,
            &(attention_gradient_job){{WK_CAUSAL_NONE, 1, NULL, &x, &x, &x}, &x, &out[0], &out[1], &out[2]});
    }
    release_arrays();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(sizes_layouts_and_causal_rules),
        CASE(narrow_floats_are_summed_in_f32),
        CASE(masks_hide_keys_or_add_to_their_scores),
        CASE(a_mask_of_the_lowest_float_is_finite),
        CASE(nan_reaches_only_the_queries_that_see_it),
        CASE(f64_is_declined),
        CASE(a_failed_allocation_is_reported),
        CASE(gradients_for_every_size_layout_and_causal_rule),
        CASE(gradients_of_a_group_that_is_cut_into_parts),
        CASE(gradients_behind_a_mask),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
