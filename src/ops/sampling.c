/* Drawing from distributions whose parameters are tensors, and dropout. */
#include "ops/random.h"
#include <float.h>
#include <inttypes.h>

/* Refuses a tensor with an element that is NaN or outside [low, high]. Without data there is nothing to check. */
static bool all_within(op_call *call, const wk_tensor *t, double low, double high, const char *rule) {
    if (!op_ok(call, t)) return false;
    if (count_of(t) == 0 || !device_has_data(device_of(t))) return true;
    double lowest = 0, highest = 0;
    if (!op_ok(call, wk_read(wk_amin(t, WK_ALL_DIMS, false), &lowest, 1, WK_F64)) ||
        !op_ok(call, wk_read(wk_amax(t, WK_ALL_DIMS, false), &highest, 1, WK_F64)))
        return false;
    if (lowest >= low && highest <= high) return true;
    return op_fail(call, WK_ERROR_ARGUMENT, "%s, but one is %g", rule, lowest >= low ? highest : lowest);
}

static bool is_real_parameter(op_call *call, const char *name, const wk_tensor *t) {
    return is_number(t) || op_random_float(call, name, dtype_of(t));
}

static void no_gradient(const backward *b) { (void)b; }

/* A sample stays in the graph, as in PyTorch, but passes on zeros. */
static wk_tensor *end_sample(op_call *call, wk_tensor *sample) {
    return op_end(call, op_record(call, sample, &(gradient_rule){no_gradient, 0}));
}

wk_tensor *wk_normal(const wk_tensor *mean, const wk_tensor *std, wk_generator *generator) {
    op_call call;
    wk_dims shape;
    if (!OP_BEGIN(&call, "normal", {"mean", mean}, {"std", std}) || !op_generator(&call, generator) ||
        !is_real_parameter(&call, "mean", mean) || !is_real_parameter(&call, "std", std) ||
        !op_broadcast(&call, (const wk_tensor *[]){mean, std}, 2, &shape))
        return op_end(&call, NULL);
    op_pause_recording(&call);
    if (!all_within(&call, std, 0, INFINITY, "each std must be 0 or more")) return op_end(&call, NULL);
    wk_dtype dtype = !is_number(mean) ? dtype_of(mean) : !is_number(std) ? dtype_of(std) : WK_F32;
    wk_tensor *noise = op_draw(&call, generator, RANDOM_NORMAL, dtype_working_float(dtype), &shape);
    return end_sample(&call, wk_cast(wk_add(wk_mul(noise, std), mean), dtype));
}

/* Bools of this shape, each true with its probability. */
static wk_tensor *draw_trials(op_call *call, const wk_tensor *p, const wk_dims *shape, wk_generator *generator) {
    all_within(call, p, 0, 1, "each probability must be from 0 to 1");
    wk_dtype working = is_number(p) ? WK_F32 : dtype_working_float(dtype_of(p));
    return wk_lt(op_draw(call, generator, RANDOM_UNIFORM, working, shape), p);
}

wk_tensor *wk_bernoulli(const wk_tensor *input, wk_generator *generator) {
    op_call call;
    if (!OP_BEGIN(&call, "bernoulli", {"input", input}) || !op_generator(&call, generator) ||
        !op_random_float(&call, "the input", dtype_of(input)))
        return op_end(&call, NULL);
    op_pause_recording(&call);
    wk_dims shape = view_shape(view_of(input));
    return end_sample(&call, wk_cast(draw_trials(&call, input, &shape, generator), dtype_of(input)));
}

wk_error *wk_bernoulli_(wk_tensor *input, const wk_tensor *p, wk_generator *generator) {
    op_call call;
    wk_dims shape;
    if (!OP_BEGIN(&call, "bernoulli_", {"input", input}, {"p", p}) || !op_generator(&call, generator) ||
        !is_real_parameter(&call, "p", p) || !op_may_write(&call, input) ||
        !op_broadcast(&call, (const wk_tensor *[]){input, p}, 2, &shape) ||
        !op_result_fits(&call, input, WK_BOOL, &shape))
        return op_end_error(&call, NULL);
    wk_tensor *trials = draw_trials(&call, p, &shape, generator);
    return op_end_error(&call, op_ok(&call, trials) ? wk_copy_(input, trials) : NULL);
}

wk_tensor *wk_dropout(const wk_tensor *input, double p, bool training) {
    op_call call;
    if (!OP_BEGIN(&call, "dropout", {"input", input})) return op_end(&call, NULL);
    if (!(p >= 0 && p <= 1)) return op_refuse(&call, WK_ERROR_ARGUMENT, "p is %g but must be from 0 to 1", p);
    if (!training || p == 0) return op_end(&call, input);
    if (p == 1) return op_end(&call, wk_mul(input, wk_bool(false)));
    /* Two products, so that the graph keeps only a mask of bools. */
    wk_dims shape = view_shape(view_of(input));
    wk_tensor *kept = wk_ge(op_draw(&call, NULL, RANDOM_UNIFORM, WK_F32, &shape), wk_float(p));
    return op_end(&call, wk_mul(wk_mul(input, kept), wk_float(1 / (1 - p))));
}

/* Finds where a uniform draw falls among the running totals of the weights, by a binary search for all samples at once.
 * It counts the totals that are at most the draw; the last never is, and one that adds nothing is never the first
 * above. */
static wk_tensor *draw_with_replacement(op_call *call, const wk_tensor *weights, const wk_dims *shape,
                                        wk_generator *generator) {
    int64_t categories = size_of(weights, -1), step = 1;
    wk_tensor *totals = wk_cumsum(weights, -1);
    wk_tensor *draws = wk_mul(op_draw(call, generator, RANDOM_UNIFORM, WK_F64, shape), wk_narrow(totals, -1, -1, 1));
    wk_tensor *counts = wk_zeros(*shape, WK_I64, device_handle(call->device));
    while (2 * step < categories) step *= 2;
    for (; step > 0; step /= 2) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *probes = wk_clamp_max(wk_add(counts, wk_int(step - 1)), wk_int(categories - 1));
        wk_tensor *passed = wk_le(wk_gather(totals, -1, probes), draws);
        op_ok(call, wk_scope_return(scope, wk_add_scaled_(counts, passed, wk_int(step))));
    }
    return counts;
}

/* A race: each category arrives after an exponential time whose rate is its weight, and the first to arrive are taken.
 */
static wk_tensor *draw_without_replacement(op_call *call, const wk_tensor *weights, int64_t count,
                                           wk_generator *generator) {
    wk_dims shape = view_shape(view_of(weights));
    wk_tensor *times = wk_neg(wk_log(op_draw(call, generator, RANDOM_UNIFORM, WK_F64, &shape)));
    return wk_topk(wk_div(weights, times), count, -1, true).indices;
}

static bool can_sample(op_call *call, const wk_tensor *input, int64_t count, bool replacement) {
    if (rank_of(input) < 1 || rank_of(input) > 2)
        return op_fail(call, WK_ERROR_SHAPE, "the input must be (categories) or (rows, categories)");
    if (!op_random_float(call, "the input", dtype_of(input))) return false;
    int64_t categories = size_of(input, -1);
    if (count < 1) return op_fail(call, WK_ERROR_ARGUMENT, "num_samples is %" PRId64 " but must be 1 or more", count);
    if (categories == 0) return op_fail(call, WK_ERROR_SHAPE, "there are no categories");
    if (!replacement && count > categories)
        return op_fail(call, WK_ERROR_ARGUMENT,
                       "cannot draw %" PRId64 " samples from %" PRId64 " categories without replacement", count,
                       categories);
    return all_within(call, input, 0, DBL_MAX, "each weight must be finite and 0 or more");
}

wk_tensor *wk_multinomial(const wk_tensor *input, int64_t num_samples, bool replacement, wk_generator *generator) {
    op_call call;
    if (!OP_BEGIN(&call, "multinomial", {"input", input}) || !op_generator(&call, generator))
        return op_end(&call, NULL);
    op_pause_recording(&call);
    if (!can_sample(&call, input, num_samples, replacement)) return op_end(&call, NULL);
    wk_tensor *peaks = wk_cast(wk_amax(input, WK_DIMS(-1), true), WK_F64);
    if (!all_within(&call, peaks, DBL_TRUE_MIN, DBL_MAX, "each row's sum must be above 0")) return op_end(&call, NULL);

    /* With only 24 random bits, the unlikely part of a large vocabulary would be drawn far too often. */
    wk_tensor *weights = wk_div(input, peaks);
    if (!op_ok(&call, weights)) return op_end(&call, NULL);
    if (!replacement && num_samples > 1)
        return op_end(&call, draw_without_replacement(&call, weights, num_samples, generator));
    wk_dims shape = view_shape(view_of(input));
    shape.at[shape.count - 1] = num_samples;
    return op_end(&call, draw_with_replacement(&call, weights, &shape, generator));
}
