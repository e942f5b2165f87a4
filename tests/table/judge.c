/* Comparing outcomes, and keeping count of what was wrong. */
#include "backend/devices.h"
#include "backend/gpu/gpu.h"
#include "table/table.h"
#include <stdio.h>
#include <stdlib.h>

enum { SHOWN_FOR_EACH_ROW = 3 };

/* The error allowed in f32 arithmetic: the defaults of torch.testing.assert_close. */
static const double f32_relative = 1.3e-6, f32_absolute = 1e-5, f64_tolerance = 1e-12;

static struct {
    const row *row;
    char attempt[160];
    int complaints;
} current;

static void ignore(const char *message, void *user) { (void)message, (void)user; }

/* WICK_TEST_SHARE=P/N deals the rows into N parts, differently for each test and WICK_TEST_SEED, and keeps part P. */
static bool is_in_share(size_t number, uint64_t deal) {
    const char *share = getenv("WICK_TEST_SHARE"), *seed = getenv("WICK_TEST_SEED");
    if (!share || !*share) return true;
    char *slash;
    uint64_t part = strtoull(share, &slash, 10), parts = *slash == '/' ? strtoull(slash + 1, NULL, 10) : 0;
    if (part < 1 || part > parts) fail_msg("WICK_TEST_SHARE is %s, not such as 1/8", share);
    uint64_t state = ((seed ? strtoull(seed, NULL, 10) : 0) << 32) + (deal << 16) + number / parts;
    return (next_random(&state) % parts + number) % parts == part - 1;
}

/* Only a device without f64 may leave work to the host. */
static void check_host_jobs(void) {
    wk_scope scope = wk_scope_begin();
    device *tested = device_or_cpu(device_under_test());
    if (is_gpu(tested) && gpu_of(tested)->facts.has_f64) assert_int_equal(gpu_of(tested)->counts.host_jobs, 0);
    wk_scope_end(scope);
}

void for_each_row(void (*check)(const row *r)) {
    const char *only = getenv("WICK_TEST_OPERATION");
    static uint64_t deal;
    int checked = 0, faulty = 0;
    deal++;
    for (size_t i = 0; i < row_count; i++) {
        if (only && *only ? strcmp(only, rows[i].name) != 0 : !is_in_share(i, deal)) continue;
        current.row = &rows[i];
        current.attempt[0] = '\0';
        current.complaints = 0;
        wk_set_log_function(ignore, NULL);
        wk_scope scope = wk_scope_begin();
        check(&rows[i]);
        wk_scope_end(scope);
        checked++;
        faulty += current.complaints > 0;
    }
    if (!checked) fail_msg("no row is named %s", only);
    if (faulty) fail_msg("%d of %d rows are faulty", faulty, checked);
    check_host_jobs();
}

void trying(const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(current.attempt, sizeof current.attempt, format, values);
    va_end(values);
}

bool complain(const arguments *given, const char *format, ...) {
    if (current.complaints++ >= SHOWN_FOR_EACH_ROW) return false;
    print_error("%s:%d: %s with", strrchr(current.row->file, '/') + 1, current.row->line, current.row->name);
    for (int i = 0; i < MOST_OPERANDS && given->dtypes[i]; i++)
        print_error(" %s%s", wk_dtype_name(given->dtypes[i]),
                    given->at[i] ? dims_text(wk_shape_of(given->at[i])).text : "");
    print_error("%s%s: ", current.attempt[0] ? ", " : "", current.attempt);
    va_list values;
    va_start(values, format);
    vprint_error(format, values);
    va_end(values);
    print_error("\n");
    return false;
}

bool expect_answer(const arguments *given, const outcome *got) {
    return !got->failure || complain(given, "failed: %s", wk_error_message(got->failure));
}

/* A variant may speak as the operation that it varies: add_scaled as add. */
static bool is_named_after(const row *r, const char *op) {
    size_t length = strlen(op);
    if (length && op[length - 1] == '_') length--;
    return length && strncmp(r->name, op, length) == 0 && (r->name[length] == '\0' || r->name[length] == '_');
}

bool expect_error(const row *r, const arguments *given, const outcome *got, wk_error_kind kind) {
    if (!got->failure) return complain(given, "gave %s, not an error", wk_dtype_name(wk_dtype_of(got->at[0])));
    const char *message = wk_error_message(got->failure);
    if (kind && wk_error_kind_of(got->failure) != kind)
        return complain(given, "the error's kind is %d, not %d: %s", wk_error_kind_of(got->failure), kind, message);
    return is_named_after(r, wk_error_op(got->failure)) || complain(given, "the error names another call: %s", message);
}

static bool expect_same_shape(const arguments *given, int position, const wk_tensor *got, const wk_tensor *expected) {
    wk_dims ours = wk_shape_of(got), theirs = wk_shape_of(expected);
    if (!got != !expected) return complain(given, "tensor %d is %s", position, got ? "present" : "absent");
    return dims_equal(&ours, &theirs) ||
           complain(given, "tensor %d is %s, not %s", position, dims_text(ours).text, dims_text(theirs).text);
}

bool expect_same_form(const arguments *given, const outcome *got, const outcome *expected) {
    const char *ours = wk_error_message(got->failure), *theirs = wk_error_message(expected->failure);
    if (strcmp(ours, theirs) != 0)
        return complain(given, "gave \"%s\", not \"%s\"", *ours ? ours : "an answer", *theirs ? theirs : "an answer");
    if (got->count != expected->count) return complain(given, "gave %d tensors, not %d", got->count, expected->count);
    for (int i = 0; i < got->count; i++) {
        wk_dtype own = wk_dtype_of(got->at[i]), other = wk_dtype_of(expected->at[i]);
        if (!expect_same_shape(given, i, got->at[i], expected->at[i])) return false;
        if (own != other)
            return complain(given, "tensor %d is %s, not %s", i, wk_dtype_name(own), wk_dtype_name(other));
    }
    return true;
}

static const void *read_as(const wk_tensor *t, wk_dtype dtype) {
    void *data = NULL;
    assert_ok(wk_data(wk_empty(WK_DIMS(wk_numel(t)), dtype, NULL), &data));
    assert_ok(wk_read(t, data, (size_t)wk_numel(t), dtype));
    return data;
}

const double *elements_of(const wk_tensor *t) { return read_as(t, WK_F64); }

static bool have_same_bits(const wk_tensor *x, const wk_tensor *y) {
    wk_dtype dtype = wk_dtype_of(x);
    size_t bytes = (size_t)wk_numel(x) * wk_dtype_size(dtype);
    return !bytes || memcmp(read_as(x, dtype), read_as(y, dtype), bytes) == 0;
}

/* Each element must lie between its bounds, or be NaN where one of them is. */
static bool expect_between(const arguments *given, int position, const wk_tensor *got, const wk_tensor *lower,
                           const wk_tensor *upper) {
    const double *ours = elements_of(got), *low = elements_of(lower), *high = elements_of(upper);
    for (int64_t i = 0, count = wk_numel(got); i < count; i++) {
        if ((ours[i] >= low[i] && ours[i] <= high[i]) || ours[i] == low[i] || ours[i] == high[i]) continue;
        if (isnan(ours[i]) && (isnan(low[i]) || isnan(high[i]))) continue;
        return complain(given, "element %lld of tensor %d is %.9g, not from %.9g to %.9g", (long long)i, position,
                        ours[i], low[i], high[i]);
    }
    return true;
}

bool expect_identical(const arguments *given, const outcome *got, const outcome *expected) {
    if (!expect_same_form(given, got, expected)) return false;
    for (int i = 0; i < got->count; i++)
        if (got->at[i] && !have_same_bits(got->at[i], expected->at[i]))
            return expect_between(given, i, got->at[i], expected->at[i], expected->at[i]) &&
                   complain(given, "the bits of tensor %d differ", i);
    return true;
}

/* `center` moved by `direction` times (absolute + relative * |center|), as f64. */
static wk_tensor *bound(const wk_tensor *center, double direction, double absolute, double relative) {
    double *values = (double *)elements_of(center);
    for (int64_t i = 0, count = wk_numel(center); i < count; i++)
        if (isfinite(values[i])) values[i] += direction * (absolute + relative * fabs(values[i]));
    return wk_from_data(values, WK_DIMS(wk_numel(center)), WK_F64, NULL);
}

double largest_of(const wk_tensor *t) {
    const double *values = elements_of(t);
    double largest = 1;
    for (int64_t i = 0, count = wk_numel(t); i < count; i++)
        if (isfinite(values[i]) && fabs(values[i]) > largest) largest = fabs(values[i]);
    return largest;
}

bool expect_within(const arguments *given, int position, const wk_tensor *got, const wk_tensor *expected,
                   double absolute, double relative) {
    return expect_between(given, position, got, bound(expected, -1, absolute, relative),
                          bound(expected, 1, absolute, relative));
}

bool expect_close(const arguments *given, const outcome *got, const outcome *expected) {
    if (!expect_same_form(given, got, expected)) return false;
    for (int i = 0; i < got->count; i++) {
        if (!got->at[i] || have_same_bits(got->at[i], expected->at[i])) continue;
        wk_dtype dtype = wk_dtype_of(got->at[i]);
        /* The error of a sum follows its terms, for which the largest result stands, and not what is left of them. */
        double scale = wk_dtype_is_float(dtype) ? largest_of(expected->at[i]) : 0;
        double absolute = scale * (dtype == WK_F64 ? f64_tolerance : f32_absolute);
        if (!expect_within(given, i, got->at[i], expected->at[i], absolute, dtype_table[dtype].epsilon)) return false;
    }
    return true;
}

/* What one rounding makes of an exact result, after an error of f32 arithmetic in this direction. */
static wk_tensor *rounded(const row *r, const wk_tensor *exact, wk_dtype dtype, double direction) {
    if (dtype == WK_F64) return bound(exact, direction, f64_tolerance, f64_tolerance);
    if (wk_dtype_is_float(dtype)) return wk_cast(bound(exact, direction, f32_absolute, f32_relative), dtype);
    /* PyTorch rounds pixels after each axis, and so may be off by one. */
    if (r->flags & ROUNDS) return wk_cast(wk_round(bound(exact, direction, 1, 0)), dtype);
    if (dtype == WK_BOOL) return wk_cast(r->flags & INVERTS ? wk_remainder(exact, wk_int(2)) : exact, dtype);
    return wk_cast(wk_cast(exact, WK_I64), dtype);
}

bool expect_exact_rounded(const row *r, const arguments *given, const outcome *got) {
    if (r->flags & (RANDOM | UNSET)) return true;
    arguments wide = converted_to(r, moved_to(*given, NULL), WK_F64);
    if (!promised_dtype(r, &wide)) wide = converted_to(r, moved_to(*given, NULL), WK_I64);
    outcome exact = run(r, &wide);
    if (!expect_answer(&wide, &exact)) return false;
    if (got->count != exact.count) return complain(given, "gave %d tensors, not %d", got->count, exact.count);
    for (int i = 0; i < got->count; i++) {
        wk_dtype dtype = wk_dtype_of(got->at[i]);
        if (!expect_same_shape(given, i, got->at[i], exact.at[i]) ||
            !expect_between(given, i, got->at[i], rounded(r, exact.at[i], dtype, -1),
                            rounded(r, exact.at[i], dtype, 1)))
            return false;
    }
    return true;
}

bool expect_same_on_meta(const row *r, const arguments *given, const outcome *got) {
    arguments hollow = moved_to(*given, wk_device_open("meta"));
    outcome described = run(r, &hollow);
    if (r->flags & DATA_SHAPED && !got->failure) return expect_error(r, given, &described, WK_ERROR_NONE);
    return expect_same_form(given, &described, got);
}
