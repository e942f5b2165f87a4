/* Each kernel at sizes below, at and above where it splits its work, against the CPU in f64; and its specialized form
 * against the general one, bit for bit. WICK_TEST_SPECIALIZED=P/N does the latter for case P of each N only. */
#include "gpu/tested.h"
#include "ops/op.h"

enum { MOST_INPUTS = 4 };

/* Takes operands on any device. */
typedef wk_tensor *work(wk_tensor *const *in);

/* The plain arguments of the work at hand. */
static struct {
    int axis;
    bool variant;
    wk_causal causal;
} given;

static bool specializes_this_case(void) {
    static long cases;
    const char *share = getenv("WICK_TEST_SPECIALIZED");
    char *slash;
    long part = strtol(share ? share : "1/1", &slash, 10), parts = *slash == '/' ? strtol(slash + 1, NULL, 10) : 0;
    if (part < 1 || part > parts) fail_msg("WICK_TEST_SPECIALIZED is %s, not such as 1/8", share);
    return cases++ % larger(parts, 1) == part - 1;
}

/* The same values and strides, the gaps too. */
static wk_tensor *mirrored(const wk_tensor *t) {
    if (!t || dtype_is_block(wk_dtype_of(t))) return on_gpu(t);
    op_call call;
    view layout = *view_of(t), whole = layout;
    whole.offset = 0;
    view_set_contiguous(&whole, &WK_DIMS(layout.offset + view_extent(&layout)));
    op_begin_on(&call, "mirrored", NULL);
    wk_tensor *moved = on_gpu(op_alias(&call, &whole));
    assert_ok(moved);
    layout.storage = view_of(moved)->storage;
    return op_end(&call, op_alias(&call, &layout));
}

/* Floats may differ by one rounding to their dtype, and by f32's error on the largest of them. */
static void assert_accurate(const wk_tensor *got, const wk_tensor *exact, int line) {
    wk_dtype dtype = wk_dtype_of(got);
    got = wk_to_device(got, NULL);
    check_tensor(got, dtype, wk_shape_of(exact), __FILE__, line);
    double scale = wk_dtype_is_float(dtype) ? wk_item(wk_max_all(wk_abs(exact))) : 0;
    if (!wk_dtype_is_float(dtype)) exact = wk_cast(exact, dtype);
    wk_tensor *close = wk_dtype_is_float(dtype)
                           ? wk_isclose(wk_cast(got, WK_F64), wk_cast(exact, WK_F64), dtype_table[dtype].epsilon,
                                        scale * (dtype == WK_F64 ? 1e-12 : 1e-5), false)
                           : wk_eq(got, exact);
    if (wk_item(wk_all(close, WK_ALL_DIMS, false)) != 1)
        fail_at(__FILE__, line, "%s%s is off by %g of %g", wk_dtype_name(dtype), dims_text(wk_shape_of(got)).text,
                wk_item(wk_max_all(wk_abs(wk_sub(wk_cast(got, WK_F64), exact)))), scale);
}

#define CHECK(run, ...) check(run, (wk_tensor *[MOST_INPUTS]){__VA_ARGS__}, __LINE__)
static void check(work *run, wk_tensor **in, int line) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *wide[MOST_INPUTS], *moved[MOST_INPUTS];
    for (int i = 0; i < MOST_INPUTS; i++) {
        wide[i] = in[i] && wk_dtype_of(in[i]) >= WK_F8E4M3 ? wk_cast(in[i], WK_F64) : in[i];
        moved[i] = mirrored(in[i]);
    }
    gpu *self = tested_gpu();
    self->specializing = SPECIALIZE_NEVER;
    wk_tensor *general = run(moved), *exact = run(wide);
    check_ok(general, __FILE__, line);
    check_ok(exact, __FILE__, line);
    assert_accurate(general, exact, line);
    if (specializes_this_case()) {
        uint64_t before = self->counts.specialized + self->counts.library_products;
        self->specializing = SPECIALIZE_ALWAYS;
        wk_tensor *special = run(moved);
        self->specializing = SPECIALIZE_NEVER;
        assert_true(self->counts.specialized + self->counts.library_products > before);
        assert_accurate(special, exact, line);
        assert_same_bits(special, general);
    }
    wk_scope_end(scope);
}

static wk_tensor *drawn(wk_dims shape, wk_dtype dtype) {
    static uint64_t seed;
    double reach = wk_dtype_is_float(dtype) ? 2 : 100;
    return sample(shape, dtype, -reach, reach, ++seed);
}

#define DRAWN(dtype, ...) drawn(WK_DIMS(__VA_ARGS__), dtype)

static wk_tensor *indices(wk_dims shape, int64_t bound, wk_dtype dtype) {
    return sample(shape, dtype, 0, (double)bound, 5);
}

/* ---- Elementwise ---- */

static wk_tensor *add(wk_tensor *const *in) { return wk_add(in[0], in[1]); }
static wk_tensor *swiglu(wk_tensor *const *in) { return wk_swiglu(in[0], in[1]); }
static wk_tensor *packed(wk_tensor *const *in) { return wk_contiguous(in[0]); }
static wk_tensor *rotary(wk_tensor *const *in) { return wk_rotary_embedding(in[0], in[1], in[2], given.variant); }

TEST(elements) {
    CHECK(add, DRAWN(WK_F32, MAP_SPAN), DRAWN(WK_BF16, MAP_SPAN));
    CHECK(add, DRAWN(WK_I16, 3, 1, 700), DRAWN(WK_U8, 5, 1));
    CHECK(swiglu, DRAWN(WK_F16, 37, 113), wk_t(DRAWN(WK_F16, 113, 37)));
    CHECK(packed, wk_permute(DRAWN(WK_F8E4M3, 7, 11, 13, 3), WK_DIMS(2, 0, 3, 1)));
    for (int interleaved = 0; interleaved < 2; interleaved++) {
        given.variant = interleaved;
        CHECK(rotary, wk_transpose(DRAWN(WK_BF16, 2, 9, 3, 64), 1, 2), DRAWN(WK_F32, 9, 32), DRAWN(WK_F32, 9, 32));
    }
}

TEST(random_values_are_the_cpus) {
    for (wk_dtype dtype = WK_F32; dtype <= WK_F64; dtype++) {
        assert_same_bits(wk_rand_with(WK_DIMS(1027), wk_generator_new(3), dtype, tested()),
                         wk_rand_with(WK_DIMS(1027), wk_generator_new(3), dtype, NULL));
        assert_close(wk_randn_with(WK_DIMS(1027), wk_generator_new(3), dtype, tested()),
                     wk_randn_with(WK_DIMS(1027), wk_generator_new(3), dtype, NULL), 4 * dtype_table[dtype].epsilon);
    }
    assert_same_bits(wk_randint(-5, 1000, WK_DIMS(1027), wk_generator_new(3), WK_I64, tested()),
                     wk_randint(-5, 1000, WK_DIMS(1027), wk_generator_new(3), WK_I64, NULL));
}

/* ---- Along an axis ---- */

static wk_tensor *sum(wk_tensor *const *in) { return wk_sum(in[0], WK_DIMS(given.axis), false); }
static wk_tensor *sum_of_outer(wk_tensor *const *in) { return wk_sum(in[0], WK_DIMS(0, 2), false); }
static wk_tensor *argmax(wk_tensor *const *in) { return wk_argmax(in[0], given.axis, false); }
static wk_tensor *cumsum(wk_tensor *const *in) { return wk_cumsum(in[0], given.axis); }
static wk_tensor *cummax(wk_tensor *const *in) { return wk_cummax(in[0], given.axis).indices; }
static wk_tensor *argsort(wk_tensor *const *in) { return wk_argsort(in[0], given.axis, given.variant); }
static wk_tensor *topk(wk_tensor *const *in) { return wk_topk(in[0], 5, given.axis, true).values; }

static wk_tensor *softmax(wk_tensor *const *in) {
    return (given.variant ? wk_log_softmax : wk_softmax)(in[0], given.axis);
}

static wk_tensor *norm(wk_tensor *const *in) {
    wk_dims last = WK_DIMS(wk_size(in[0], -1));
    return given.variant ? wk_layer_norm(in[0], last, in[1], in[2], 1e-5) : wk_rms_norm(in[0], last, in[1], 1e-5);
}

/* The integers have many ties. */
TEST(lines) {
    static const int64_t shapes[][2] = {{3, 5}, {65, 33}, {2, 1025}, {40, 700}, {1, 40001}};
    for (size_t s = 0; s < COUNT_OF(shapes); s++) {
        for (given.axis = 0; given.axis < 2; given.axis++) {
            wk_dims shape = WK_DIMS(shapes[s][!given.axis], shapes[s][given.axis]);
            given.variant = (s + given.axis) % 2;
            wk_tensor *floats = drawn(shape, s % 2 ? WK_BF16 : WK_F32), *whole = drawn(shape, WK_I8);
            CHECK(sum, floats);
            CHECK(argmax, whole);
            CHECK(cumsum, floats);
            CHECK(cummax, whole);
            CHECK(argsort, whole);
            CHECK(topk, floats);
            CHECK(softmax, floats);
            wk_tensor *rows = given.axis ? floats : wk_t(floats);
            CHECK(norm, rows, DRAWN(wk_dtype_of(rows), shapes[s][1]), DRAWN(wk_dtype_of(rows), shapes[s][1]));
        }
    }
    CHECK(sum_of_outer, DRAWN(WK_F64, 130, 3, 150));
}

TEST(a_long_sum_keeps_its_digits) {
    enum { COUNT = 3 << 20 };
    wk_tensor *tenths = wk_expand(wk_full(WK_DIMS(1), wk_float(0.1), WK_F32, tested()), WK_DIMS(COUNT));
    assert_values_near(wk_sum(tenths, WK_ALL_DIMS, false), 2e-6, COUNT * (double)0.1f);
}

static wk_tensor *gather(wk_tensor *const *in) { return wk_gather(in[0], given.axis, in[1]); }
static wk_tensor *scatter(wk_tensor *const *in) { return wk_scatter(in[0], given.axis, in[1], in[2]); }
static wk_tensor *scatter_add(wk_tensor *const *in) { return wk_scatter_add(in[0], given.axis, in[1], in[2]); }
static wk_tensor *index_add(wk_tensor *const *in) { return wk_index_add(in[0], given.axis, in[1], in[2]); }

/* Many elements go to each place. Agreeing bit for bit with the CPU, which adds them in order, shows that the order is
 * fixed. */
TEST(indexing) {
    for (given.axis = 0; given.axis < 2; given.axis++) {
        wk_dims small = WK_DIMS(7, 7), large = small;
        large.at[given.axis] = 1000;
        wk_tensor *in[] = {drawn(small, WK_F32), indices(large, 7, WK_I32), drawn(large, WK_F32)};
        CHECK(gather, in[0], in[1]);
        CHECK(scatter, in[0], in[1], in[2]);
        CHECK(scatter_add, in[0], in[1], in[2]);
        CHECK(index_add, drawn(small, WK_BF16), indices(WK_DIMS(1000), 7, WK_U8), drawn(large, WK_BF16));
        assert_same_bits(scatter_add((wk_tensor *[]){on_gpu(in[0]), on_gpu(in[1]), on_gpu(in[2])}), scatter_add(in));
    }
}

/* ---- Products ---- */

static wk_tensor *matmul(wk_tensor *const *in) { return wk_matmul(in[0], in[1]); }
static wk_tensor *linear(wk_tensor *const *in) { return wk_linear(in[0], in[1], in[2]); }
static wk_tensor *embedding(wk_tensor *const *in) { return wk_embedding(in[1], in[0], WK_NONE); }

TEST(products) {
    static const int64_t sizes[][3] = {{1, 13, 576},           {FEW_ROWS, 9, 33}, {3, 2, 9000},  {70, 5, 40},
                                       {FEW_ROWS + 1, 65, 17}, {TILE, TILE, 256}, {130, 67, 300}};
    static const wk_dtype pairs[][2] = {
        {WK_F32, WK_F32}, {WK_F32, WK_BF16}, {WK_F16, WK_F16}, {WK_F64, WK_F64}, {WK_I8, WK_I8}};
    for (size_t s = 0; s < COUNT_OF(sizes); s++) {
        int64_t m = sizes[s][0], n = sizes[s][1], k = sizes[s][2];
        for (size_t p = 0; p < COUNT_OF(pairs); p++) {
            wk_dtype left = pairs[p][0], right = pairs[p][1];
            if ((s + p) % 2) CHECK(linear, DRAWN(left, m, k), DRAWN(right, n, k), DRAWN(right, n));
            else CHECK(matmul, wk_mT(DRAWN(left, 2, 1, k, m)), DRAWN(right, 3, k, n));
        }
    }
    /* Rows that start off a run's boundary. */
    CHECK(linear, wk_narrow(DRAWN(WK_BF16, 2, 72), 1, 1, 64), DRAWN(WK_BF16, 24, 64));
    CHECK(linear, DRAWN(WK_BF16, 2, 64), wk_narrow(DRAWN(WK_BF16, 24, 67), 1, 0, 64));
}

TEST(large_products_in_each_layout) {
    gpu *self = tested_gpu();
    if (self->facts.is_cpu) skip(); /* it has no library, and would be slow */
    for (wk_dtype dtype = WK_F16; dtype <= WK_F64; dtype++) {
        CHECK(linear, DRAWN(dtype, 150, 210), DRAWN(dtype, 170, 210), DRAWN(dtype, 170));
        CHECK(matmul, wk_t(DRAWN(dtype, 210, 150)), wk_narrow(DRAWN(dtype, 210, 173), 1, 3, 170));
        CHECK(matmul, DRAWN(dtype, 2, 3, 90, 100), wk_mT(DRAWN(dtype, 2, 1, 110, 100)));
        CHECK(matmul, DRAWN(dtype, 1, 2100), DRAWN(dtype, 2100, 2101));
        CHECK(matmul, wk_t(DRAWN(dtype, 2100, 2101)), DRAWN(dtype, 2100, 1));
        CHECK(matmul, DRAWN(dtype, 1 << 22), DRAWN(dtype, 1 << 22));
        CHECK(matmul, wk_slice(DRAWN(dtype, 150, 420), 1, 0, 420, 2), DRAWN(dtype, 210, 170));
    }
    assert_true(self->counts.library_products > 0 || !self->driver->multiply);
}

/* Any bytes are blocks. These keep every f16 among them small. */
static wk_tensor *blocks(wk_dtype dtype, int64_t rows, int64_t width) {
    wk_tensor *bytes = sample(WK_DIMS(rows, dtype_bytes(dtype, width)), WK_U8, 0, 256, dtype);
    assert_ok(wk_bitwise_and_(wk_slice(bytes, 1, 1, INT64_MAX, 2), wk_int(0xbf)));
    return wk_from_block_bytes(bytes, dtype);
}

TEST(block_dtypes) {
    for (wk_dtype dtype = WK_Q8_0; dtype <= WK_Q6_K; dtype++) {
        wk_tensor *weight = blocks(dtype, 21, 512);
        assert_same_bits(wk_cast(wk_narrow(on_gpu(weight), 0, 2, 9), WK_F32),
                         wk_cast(wk_narrow(weight, 0, 2, 9), WK_F32));
        CHECK(embedding, weight, indices(WK_DIMS(2, 5), 21, WK_I64));
        CHECK(linear, DRAWN(WK_F32, 3, 512), weight, DRAWN(WK_F32, 21));
        CHECK(linear, DRAWN(WK_BF16, 70, 512), weight);
        CHECK(linear, DRAWN(WK_F32, 11, 512), wk_narrow(weight, 0, 20, 1));
    }
}

static wk_tensor *attention(wk_tensor *const *in) {
    wk_attention_options options = WK_ATTENTION_DEFAULTS;
    options.attn_mask = in[3];
    options.causal = given.causal;
    options.enable_gqa = 1;
    return wk_scaled_dot_product_attention(in[0], in[1], in[2], &options);
}

TEST(attention_of_each_kind) {
    /* Queries, keys, their width, and that of the values. */
    static const int64_t sizes[][4] = {{1, 1, 64, 64},  {1, 700, 64, 64},    {9, GROUP, 20, 3},
                                       {19, 7, 8, 130}, {17, 300, 256, 256}, {11, 1030, 16, 24}};
    for (size_t s = 0; s < COUNT_OF(sizes); s++) {
        int64_t queries = sizes[s][0], keys = sizes[s][1], width = sizes[s][2];
        for (given.causal = WK_CAUSAL_NONE; given.causal <= WK_CAUSAL_BOTTOM_RIGHT; given.causal++) {
            wk_dtype dtype = (wk_dtype[]){WK_F32, WK_BF16, WK_F16}[(s + given.causal) % 3];
            wk_tensor *mask =
                s % 2 ? DRAWN(dtype, queries, keys) : wk_gt(DRAWN(WK_F32, 2, 1, queries, keys), wk_int(-1));
            CHECK(attention, wk_transpose(DRAWN(dtype, 2, queries, 4, width), 1, 2), DRAWN(dtype, 2, 2, keys, width),
                  DRAWN(dtype, 2, 2, keys, sizes[s][3]), given.causal ? NULL : mask);
        }
    }
}

/* ---- Optimizers ---- */

static wk_optimizer *optimizer_of_kind(const wk_list *parameters) {
    wk_sgd_options sgd;
    wk_adamw_options adamw;
    wk_rmsprop_options rmsprop;
    wk_sgd_options_init(&sgd, sizeof sgd);
    wk_adamw_options_init(&adamw, sizeof adamw);
    wk_rmsprop_options_init(&rmsprop, sizeof rmsprop);
    sgd.lr = adamw.lr = rmsprop.lr = 0.1;
    sgd.weight_decay = adamw.weight_decay = rmsprop.weight_decay = 0.2;
    sgd.momentum = rmsprop.momentum = 0.5;
    sgd.nesterov = adamw.amsgrad = rmsprop.centered = given.variant;
    return given.axis == 0   ? wk_sgd(parameters, &sgd)
           : given.axis == 1 ? wk_adamw(parameters, &adamw)
                             : wk_rmsprop(parameters, &rmsprop);
}

static wk_tensor *three_steps(wk_tensor *const *in) {
    wk_tensor *weight = wk_clone(in[0]);
    assert_ok(wk_requires_grad_(weight, true));
    wk_optimizer *optimizer = optimizer_of_kind(WK_LIST(weight));
    for (int step = 0; step < 3; step++) {
        assert_ok(wk_optimizer_zero_grad(optimizer));
        assert_ok(wk_backward(wk_sum(wk_mul(weight, wk_select(in[1], 0, step)), WK_ALL_DIMS, false)));
        assert_ok(wk_optimizer_step(optimizer));
    }
    return wk_detach(weight);
}

TEST(optimizer_steps) {
    for (given.axis = 0; given.axis < 3; given.axis++) {
        for (int variant = 0; variant < 2; variant++) {
            given.variant = variant;
            CHECK(three_steps, DRAWN(WK_F32, 300), wk_add(DRAWN(WK_F32, 3, 300), wk_int(3)));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(elements),
        CASE(random_values_are_the_cpus),
        CASE(lines),
        CASE(a_long_sum_keeps_its_digits),
        CASE(indexing),
        CASE(products),
        CASE(large_products_in_each_layout),
        CASE(block_dtypes),
        CASE(attention_of_each_kind),
        CASE(optimizer_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
