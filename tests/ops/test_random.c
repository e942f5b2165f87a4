/* Generators and distributions. Seeds are fixed, and each statistical bound is one that a sound generator would break
 * about once in a million seeds. */
#include "backend/philox.h"
#include "ops/random.h"
#include "support/each_isa.h"
#include "support/support.h"
#include <pthread.h>

enum { DRAWS = 200000 };

static double mean_of(const wk_tensor *t) { return wk_item(wk_mean_as(t, WK_ALL_DIMS, false, WK_F64)); }

/* The share of true values is within five standard deviations of `p`. */
static void assert_share(const wk_tensor *truths, double p) {
    assert_ok(truths);
    assert_values_near(wk_float(mean_of(truths)), 5 * sqrt(p * (1 - p) / (double)wk_numel(truths)), p);
}

/* Kolmogorov and Smirnov's test, for which P(distance * sqrt(n) > 2.7) is 2 exp(-2 * 2.7^2). */
static void assert_uniform(const wk_tensor *t) {
    int64_t count = wk_numel(t);
    wk_tensor *sorted = wk_sort(wk_flatten(wk_cast(t, WK_F64), 0, -1), 0, false).values;
    assert_close(sorted, wk_linspace(0, 1, count, WK_F64, NULL), 2.7 / sqrt((double)count));
}

static void assert_standard_normal(const wk_tensor *t) {
    assert_uniform(wk_mul(wk_erfc(wk_mul(wk_cast(t, WK_F64), wk_float(-sqrt(0.5)))), wk_float(0.5)));
}

static bool same(const wk_tensor *a, const wk_tensor *b) {
    return wk_item(wk_all(wk_eq(a, b), WK_ALL_DIMS, false)) == 1;
}

/* The known answers that Random123 publishes for philox4x32 with 10 rounds. */
TEST(philox_gives_the_published_answers) {
    const philox_block expected[] = {{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8},
                                     {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd},
                                     {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}};
    const philox_block got[] = {philox(0, 0, 0), philox(UINT64_MAX, UINT64_MAX, UINT64_MAX),
                                philox(0x299f31d0a4093822, 0x0370734413198a2e, 0x85a308d3243f6a88)};
    assert_memory_equal(got, expected, sizeof expected);
    assert_values(wk_rand_with(WK_DIMS(3), wk_generator_new(0), WK_AUTO, NULL), 0x6627e8 * 0x1p-24, 0xe169c5 * 0x1p-24,
                  0xbc57ac * 0x1p-24);
}

TEST(normal_pairs_follow_box_and_muller) {
    uint64_t stream = 1;
    for (int i = 0; i < 20000; i++) {
        uint32_t radius_bits = (uint32_t)next_random(&stream) >> i % 32, angle_bits = (uint32_t)next_random(&stream);
        double radius = sqrt(-2 * log(((float)(radius_bits >> 1) + 0.5f) * 0x1p-31));
        double angle = (((angle_bits >> 8) + 0.5) * 0x1p-24 - 0.5) * M_PI / 2;
        if (angle_bits & 1) angle = M_PI - angle;
        if (angle_bits & 2) angle = M_PI / 2 - angle;
        pair_f32 pair = normal_pair_f32(radius_bits, angle_bits);
        assert_true(hypot(pair.first - radius * cos(angle), pair.second - radius * sin(angle)) <= 4e-7 * radius);
    }
}

TEST(values_depend_on_nothing_but_the_state) {
    for (int variant = 0; variant < 4; variant++) {
        wk_tensor *(*draw)(wk_dims, wk_dtype, const wk_device *) = variant & 1 ? wk_randn : wk_rand;
        wk_dtype dtype = variant & 2 ? WK_F64 : WK_F32;
        wk_set_threads(1);
        wk_manual_seed(5);
        wk_tensor *longer = draw(WK_DIMS(40004), dtype, NULL);
        wk_set_threads(3);
        FOR_EACH_ISA {
            wk_manual_seed(5);
            assert_close(draw(WK_DIMS(40001), dtype, NULL), wk_narrow(longer, 0, 0, 40001), 0);
        }
    }
    wk_set_threads(0);

    wk_tensor *transposed = wk_t(wk_empty(WK_DIMS(3, 5), WK_F32, NULL));
    assert_ok(wk_uniform_(transposed, 0, 1, wk_generator_new(7)));
    assert_close(transposed, wk_rand_with(WK_DIMS(5, 3), wk_generator_new(7), WK_F32, NULL), 0);
}

TEST(state_is_saved_and_restored) {
    wk_generator *own = wk_generator_new(9);
    wk_manual_seed(9);
    assert_ok(wk_randn(WK_DIMS(8), WK_F32, wk_device_open("meta")));
    wk_tensor *first = wk_randn(WK_DIMS(8), WK_F32, NULL);
    assert_close(wk_randn_with(WK_DIMS(8), own, WK_F32, NULL), first, 0);
    assert_false(same(wk_randn_with(WK_DIMS(8), wk_generator_new(9 + (1ull << 32)), WK_F32, NULL), first));
    for (int i = 0; i < 2; i++) {
        wk_generator *generator = i ? own : NULL;
        wk_generator_state saved;
        assert_ok(wk_generator_get_state(generator, &saved));
        assert_true(saved.seed == 9 && saved.position == 1);
        wk_tensor *next = wk_randn_with(WK_DIMS(8), generator, WK_F32, NULL);
        assert_false(same(next, first));
        assert_ok(wk_generator_set_state(generator, saved));
        assert_close(wk_randn_with(WK_DIMS(8), generator, WK_F32, NULL), next, 0);
    }
    assert_refused(wk_generator_get_state(own, NULL), WK_ERROR_ARGUMENT, "state is NULL");
    assert_refused(wk_rand_with(WK_DIMS(1), (wk_generator *)first, WK_F32, NULL), WK_ERROR_ARGUMENT, "generator");
    assert_refused(wk_randperm(2, wk_fail(WK_ERROR_IO, "mine", "lost"), WK_AUTO, NULL), WK_ERROR_IO, "lost");
}

TEST(a_replay_repeats_draws_and_leaves_the_generator_alone) {
    wk_tensor *ones = wk_ones(WK_DIMS(64), WK_F32, NULL);
    wk_generator_state mark = random_mark();
    wk_tensor *first = wk_dropout(ones, 0.5, true), *second = wk_dropout(ones, 0.5, true);
    assert_false(same(first, second));
    random_replay outer, inner;
    random_replay_begin(&outer, mark);
    assert_close(wk_dropout(ones, 0.5, true), first, 0);
    random_replay_begin(&inner, random_mark());
    assert_close(wk_dropout(ones, 0.5, true), second, 0);
    random_replay_end(&inner);
    assert_close(wk_dropout(ones, 0.5, true), second, 0);
    random_replay_end(&outer);
    assert_int_equal(random_mark().position, mark.position + 2);
}

enum { THREADS = 4, CALLS = 500 };

typedef struct {
    wk_generator *generator;
    double *values;
} drawer;

static void *draw_many(void *context) {
    const drawer *self = context;
    wk_scope scope = wk_scope_begin();
    for (int i = 0; i < CALLS; i++) self->values[i] = wk_item(wk_rand_with(WK_NO_DIMS, self->generator, WK_F64, NULL));
    wk_scope_end(scope);
    return NULL;
}

TEST(threads_share_a_generator) {
    static double together[THREADS][CALLS], alone[THREADS][CALLS];
    wk_generator *shared = wk_generator_new(3), *own = wk_generator_new(3);
    pthread_t threads[THREADS];
    drawer drawers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        drawers[i] = (drawer){shared, together[i]};
        assert_int_equal(pthread_create(&threads[i], NULL, draw_many, &drawers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++) draw_many(&(drawer){own, alone[i]});
    wk_dims shape = WK_DIMS(THREADS * CALLS);
    assert_close(wk_sort(wk_from_data(together, shape, WK_F64, NULL), 0, false).values,
                 wk_sort(wk_from_data(alone, shape, WK_F64, NULL), 0, false).values, 0);
    assert_uniform(wk_from_data(together, shape, WK_F64, NULL));
}

TEST(uniform_and_normal_values_have_their_distributions) {
    wk_manual_seed(1);
    for (wk_dtype dtype = WK_F32; dtype <= WK_F64; dtype++) {
        wk_tensor *t = wk_randn(WK_DIMS(DRAWS / 2, 2), dtype, NULL);
        assert_standard_normal(t);
        assert_share(wk_gt(wk_abs(t), wk_float(3)), erfc(3 / sqrt(2)));
        assert_standard_normal(wk_div(wk_sum(t, WK_DIMS(1), false), wk_float(sqrt(2)))); /* a pair is independent */
        assert_standard_normal(wk_div(wk_add(t, wk_randn_like(t, WK_AUTO, NULL)), wk_float(sqrt(2))));
        assert_uniform(wk_rand_like(t, WK_AUTO, NULL));
        assert_ok(wk_uniform_(t, -3, 5, NULL));
        assert_uniform(wk_div(wk_add(t, wk_float(3)), wk_float(8)));
        assert_ok(wk_normal_(t, 7, 0.5, NULL));
        assert_standard_normal(wk_mul(wk_sub(t, wk_float(7)), wk_float(2)));
    }
    wk_tensor *mean = sample(WK_DIMS(400, 1), WK_F32, -9, 9, 1), *std = sample(WK_DIMS(300), WK_F32, 1, 4, 2);
    assert_standard_normal(wk_div(wk_sub(wk_normal(mean, std, NULL), mean), std));
    assert_close(wk_normal(mean, wk_int(0), NULL), mean, 0);
}

TEST(rounding_never_reaches_the_end_of_a_range) {
    wk_manual_seed(2);
    for (wk_dtype dtype = WK_F8E4M3; dtype <= WK_F32; dtype++) {
        wk_tensor *t = wk_rand(WK_DIMS(20000), dtype, NULL);
        assert_tensor(t, dtype, WK_DIMS(20000));
        assert_true(wk_item(wk_max_all(t)) < 1 && wk_item(wk_max_all(t)) > 0.8);
        double high = dtype == WK_F32 ? 8.000001907348633 : 12;
        assert_ok(wk_uniform_(t, 8, high, NULL));
        assert_true(wk_item(wk_min_all(t)) == 8 && wk_item(wk_max_all(t)) < high);
    }
}

TEST(integers_and_permutations_are_even) {
    wk_manual_seed(3);
    wk_tensor *small = wk_randint(-2, 3, WK_DIMS(DRAWS), NULL, WK_I8, NULL);
    for (int value = -3; value <= 3; value++) assert_share(wk_eq(small, wk_int(value)), value % 3 || !value ? 0.2 : 0);
    wk_tensor *wide = wk_randint(INT64_MIN, INT64_MAX, WK_DIMS(DRAWS), NULL, WK_AUTO, NULL);
    assert_uniform(wk_add(wk_mul(wk_cast(wide, WK_F64), wk_float(0x1p-64)), wk_float(0.5)));
    /* A plain remainder of 64 bits would put a half, not a third, of these below 0. */
    wide = wk_randint(INT64_MIN / 2, INT64_MAX, WK_DIMS(DRAWS), NULL, WK_AUTO, NULL);
    assert_share(wk_lt(wide, wk_int(0)), 1.0 / 3);
    assert_share(wk_randint(0, 2, WK_DIMS(DRAWS), NULL, WK_BOOL, NULL), 0.5);

    wk_tensor *order = wk_randperm(5000, NULL, WK_AUTO, NULL);
    assert_close(wk_sort(order, 0, false).values, wk_arange(NULL, wk_int(5000), NULL, WK_I64, NULL), 0);
    assert_tensor(wk_randperm(0, NULL, WK_U8, NULL), WK_U8, WK_DIMS(0));
    wk_list *orders = wk_list_of(NULL, 0);
    for (int i = 0; i < 3000; i++) assert_ok(wk_list_append(orders, wk_randperm(3, NULL, WK_AUTO, NULL)));
    wk_tensor *codes = wk_sum(wk_mul(wk_stack(orders, 0), TENSOR(WK_I64, WK_DIMS(3), 3, 1, 0)), WK_DIMS(1), false);
    for (int code = 1; code <= 7; code++) assert_share(wk_eq(codes, wk_int(code)), code == 4 ? 0 : 1.0 / 6);
}

TEST(trials_and_dropout_keep_their_rates) {
    wk_manual_seed(4);
    const double rates[] = {0, 0.03125, 0.75, 1};
    wk_tensor *p = wk_cast(wk_from_data(rates, WK_DIMS(4), WK_F64, NULL), WK_BF16);
    wk_tensor *drawn = wk_bernoulli(wk_broadcast_to(p, WK_DIMS(DRAWS, 4)), NULL);
    wk_tensor *filled = wk_empty(WK_DIMS(DRAWS, 4), WK_U8, NULL);
    assert_tensor(drawn, WK_BF16, WK_DIMS(DRAWS, 4));
    assert_ok(wk_bernoulli_(filled, p, NULL));
    for (int i = 0; i < 4; i++) {
        assert_share(wk_select(drawn, 1, i), rates[i]);
        assert_share(wk_select(filled, 1, i), rates[i]);
    }

    wk_tensor *x = wk_full(WK_DIMS(DRAWS), wk_float(3), WK_F32, NULL);
    assert_ok(wk_requires_grad_(x, true));
    wk_tensor *y = wk_dropout(x, 0.25, true);
    assert_share(wk_eq(y, wk_float(0)), 0.25);
    assert_share(wk_logical_or(wk_eq(y, wk_float(0)), wk_eq(y, wk_float(4))), 1);
    assert_ok(wk_backward(wk_sum(y, WK_ALL_DIMS, false)));
    assert_close(wk_grad_of(x), wk_div(y, x), 1e-7);
    assert_close(wk_dropout(x, 0.25, false), x, 0);
    assert_values(wk_dropout(TENSOR(WK_F16, WK_DIMS(2), 1, 2), 1, true), 0, 0);
}

TEST(multinomial_follows_its_weights) {
    wk_manual_seed(5);
    const double shares[] = {0, 0.5, 0.125, 0, 0.375, 0};
    wk_tensor *weights = wk_cast(wk_mul(wk_from_data(shares, WK_DIMS(6), WK_F64, NULL), wk_float(0x1p128)), WK_F32);
    wk_tensor *rows = wk_broadcast_to(weights, WK_DIMS(40000, 6)),
              *repeated = wk_multinomial(weights, DRAWS, true, NULL);
    wk_tensor *single = wk_multinomial(rows, 1, false, NULL), *distinct = wk_multinomial(rows, 3, false, NULL);
    assert_tensor(distinct, WK_I64, WK_DIMS(40000, 3));
    assert_share(wk_eq(wk_sum(distinct, WK_DIMS(1), false), wk_int(1 + 2 + 4)), 1);
    for (int i = 0; i < 6; i++) {
        double second = 0;
        for (int first = 0; first < 6; first++)
            second += first == i ? 0 : shares[first] * shares[i] / (1 - shares[first]);
        assert_share(wk_eq(repeated, wk_int(i)), shares[i]);
        assert_share(wk_eq(single, wk_int(i)), shares[i]);
        assert_share(wk_eq(wk_select(distinct, 1, 0), wk_int(i)), shares[i]);
        assert_share(wk_eq(wk_select(distinct, 1, 1), wk_int(i)), second);
    }
    for (int64_t count = 1; count <= 9; count++)
        assert_close(wk_multinomial(wk_eye(count, WK_NONE, WK_F16, NULL), 1, true, NULL),
                     wk_unsqueeze(wk_arange(NULL, wk_int(count), NULL, WK_I64, NULL), 1), 0);
    wk_tensor *unreal = wk_empty(WK_DIMS(2, 6), WK_F32, wk_device_open("meta"));
    assert_tensor(wk_multinomial(unreal, 9, true, NULL), WK_I64, WK_DIMS(2, 9));
}

TEST(bad_arguments_are_refused) {
    wk_tensor *x = TENSOR(WK_F16, WK_DIMS(2), 0.5, 1.5), *whole = wk_cast(x, WK_I32);
    wk_tensor *zeros = wk_zeros(WK_DIMS(2, 2), WK_F32, NULL);
    assert_refused(wk_rand(WK_DIMS(2), WK_I32, NULL), WK_ERROR_DTYPE, "rand: the dtype must be a float, not i32");
    assert_refused(wk_randn_like(whole, WK_AUTO, NULL), WK_ERROR_DTYPE, "randn_like", "i32[2]");
    assert_refused(wk_randint(3, 3, WK_DIMS(1), NULL, WK_AUTO, NULL), WK_ERROR_ARGUMENT, "must be below high");
    assert_refused(wk_randint(0, 257, WK_DIMS(1), NULL, WK_U8, NULL), WK_ERROR_ARGUMENT, "u8", "from 0 to 256");
    assert_refused(wk_randint(-1, 2, WK_DIMS(1), NULL, WK_U64, NULL), WK_ERROR_ARGUMENT, "u64 cannot hold");
    assert_refused(wk_randperm(258, NULL, WK_BF16, NULL), WK_ERROR_ARGUMENT, "bf16 cannot hold");
    assert_refused(wk_randperm(-1, NULL, WK_AUTO, NULL), WK_ERROR_ARGUMENT, "n is -1");
    assert_refused(wk_uniform_(x, 3, -1, NULL), WK_ERROR_ARGUMENT, "low is 3");
    assert_refused(wk_uniform_(x, 0, 1e5, NULL), WK_ERROR_ARGUMENT, "f16 cannot hold the range");
    assert_refused(wk_uniform_(x, NAN, 1, NULL), WK_ERROR_ARGUMENT, "nan");
    assert_refused(wk_normal_(x, 0, -1, NULL), WK_ERROR_ARGUMENT, "std is -1");
    assert_refused(wk_normal_(whole, 0, 1, NULL), WK_ERROR_DTYPE, "must be a float");
    assert_refused(wk_bernoulli_(x, wk_float(NAN), NULL), WK_ERROR_ARGUMENT, "one is nan");
    assert_refused(wk_bernoulli_(x, zeros, NULL), WK_ERROR_SHAPE, "bernoulli_");
    assert_values(x, 0.5, 1.5);
    assert_refused(wk_normal(x, wk_neg(x), NULL), WK_ERROR_ARGUMENT, "each std", "one is -1.5");
    assert_refused(wk_bernoulli(x, NULL), WK_ERROR_ARGUMENT, "from 0 to 1, but one is 1.5");
    assert_refused(wk_dropout(x, 1.5, false), WK_ERROR_ARGUMENT, "p is 1.5");
    assert_refused(wk_multinomial(x, 3, false, NULL), WK_ERROR_ARGUMENT, "3 samples from 2 categories");
    assert_refused(wk_multinomial(x, 0, true, NULL), WK_ERROR_ARGUMENT, "num_samples is 0");
    assert_refused(wk_multinomial(wk_div(x, wk_float(0)), 1, true, NULL), WK_ERROR_ARGUMENT, "one is inf");
    assert_refused(wk_multinomial(zeros, 1, true, NULL), WK_ERROR_ARGUMENT, "sum must be above 0");
    assert_refused(wk_multinomial(wk_float(1), 1, true, NULL), WK_ERROR_SHAPE, "(rows, categories)");
}

static const void *draw_everything(void *context) {
    (void)context;
    wk_generator *generator = wk_generator_new(1);
    wk_tensor *x = wk_rand_with(WK_DIMS(2, 5), generator, WK_BF16, NULL), *target = wk_randn_like(x, WK_AUTO, NULL);
    wk_error *error = wk_uniform_(target, 1, 2, generator);
    if (!error) error = wk_normal_(target, 1, 2, generator);
    if (!error) error = wk_bernoulli_(target, x, generator);
    if (error) return error;
    return WK_LIST(wk_multinomial(x, 2, true, generator), wk_multinomial(x, 2, false, generator),
                   wk_dropout(x, 0.5, true), wk_normal(x, x, generator), wk_bernoulli(x, generator),
                   wk_randperm(4, generator, WK_I32, NULL), wk_randint(1, 7, WK_DIMS(3), generator, WK_U8, NULL));
}

TEST(lack_of_memory_is_an_error) { assert_true(sweep_faults(FAULT_ALLOCATE, draw_everything, NULL) > 0); }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(philox_gives_the_published_answers),
        CASE(normal_pairs_follow_box_and_muller),
        CASE(values_depend_on_nothing_but_the_state),
        CASE(state_is_saved_and_restored),
        CASE(a_replay_repeats_draws_and_leaves_the_generator_alone),
        CASE(threads_share_a_generator),
        CASE(uniform_and_normal_values_have_their_distributions),
        CASE(rounding_never_reaches_the_end_of_a_range),
        CASE(integers_and_permutations_are_even),
        CASE(trials_and_dropout_keep_their_rates),
        CASE(multinomial_follows_its_weights),
        CASE(bad_arguments_are_refused),
        CASE(lack_of_memory_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
