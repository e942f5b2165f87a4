/* Initialisers. */
#include "ops/op.h"
#include <inttypes.h>
#include <wick/init.h>

static bool begin(op_call *call, const char *name, const wk_tensor *t, int least_axes) {
    if (!OP_BEGIN(call, name, {"tensor", t})) return false;
    wk_set_grad_enabled(false);
    call->tracked = false; /* so that a parameter may be written */
    if (!dtype_is_float(dtype_of(t))) return op_fail(call, WK_ERROR_DTYPE, "the tensor must be a float");
    return rank_of(t) >= least_axes ||
           op_fail(call, WK_ERROR_SHAPE, "the tensor must have at least %d axes", least_axes);
}

/* Ends the call. `values` is on the CPU and has as many elements as `t`. */
static wk_error *end_with_values(op_call *call, wk_tensor *t, const wk_tensor *values) {
    if (call->failure) return op_end_error(call, NULL);
    values = wk_cast(wk_reshape(values, wk_shape_of(t)), dtype_of(t));
    return op_end_error(call, wk_copy_(t, wk_to_device(values, wk_device_of(t))));
}

wk_error *wk_init_constant_(wk_tensor *t, double val) {
    op_call call;
    return op_end_error(&call, begin(&call, "init_constant_", t, 0) ? wk_fill_(t, wk_float(val)) : NULL);
}

wk_error *wk_init_uniform_(wk_tensor *t, double a, double b, wk_generator *generator) {
    op_call call;
    return op_end_error(&call, begin(&call, "init_uniform_", t, 0) ? wk_uniform_(t, a, b, generator) : NULL);
}

wk_error *wk_init_normal_(wk_tensor *t, double mean, double std, wk_generator *generator) {
    op_call call;
    return op_end_error(&call, begin(&call, "init_normal_", t, 0) ? wk_normal_(t, mean, std, generator) : NULL);
}

/* ---- By the fans ---- */

double wk_init_gain(wk_nonlinearity nonlinearity, double negative_slope) {
    switch (nonlinearity) {
    case WK_NONLINEARITY_LINEAR:
    case WK_NONLINEARITY_SIGMOID: return 1;
    case WK_NONLINEARITY_TANH: return 5.0 / 3;
    case WK_NONLINEARITY_RELU: return sqrt(2);
    case WK_NONLINEARITY_LEAKY_RELU: return sqrt(2 / (1 + negative_slope * negative_slope));
    case WK_NONLINEARITY_SELU: return 0.75;
    }
    return NAN;
}

/* A deviation of gain / sqrt(fan), where the fan is a mix of the fan-in and the fan-out. */
typedef struct {
    bool normal;
    double gain, share_of_out;
} spread;

static wk_error *fill_by_fan(op_call *call, wk_tensor *t, spread how, wk_generator *generator) {
    if (!call->failure && !(how.gain >= 0 && isfinite(how.gain)))
        op_fail(call, WK_ERROR_ARGUMENT, "the gain is %g, but must be finite and at least 0", how.gain);
    if (call->failure || !count_of(t)) return op_end_error(call, NULL);
    double count = (double)count_of(t), fan_in = count / (double)size_of(t, 0), fan_out = count / (double)size_of(t, 1);
    double std = how.gain / sqrt(fan_in + how.share_of_out * (fan_out - fan_in)), bound = sqrt(3) * std;
    return op_end_error(call, how.normal ? wk_normal_(t, 0, std, generator) : wk_uniform_(t, -bound, bound, generator));
}

wk_error *wk_init_xavier_uniform_(wk_tensor *t, double gain, wk_generator *generator) {
    op_call call;
    begin(&call, "init_xavier_uniform_", t, 2);
    return fill_by_fan(&call, t, (spread){false, gain, 0.5}, generator);
}

wk_error *wk_init_xavier_normal_(wk_tensor *t, double gain, wk_generator *generator) {
    op_call call;
    begin(&call, "init_xavier_normal_", t, 2);
    return fill_by_fan(&call, t, (spread){true, gain, 0.5}, generator);
}

static wk_error *kaiming(bool normal, wk_tensor *t, double a, wk_fan_mode mode, wk_nonlinearity nonlinearity,
                         wk_generator *generator) {
    op_call call;
    begin(&call, normal ? "init_kaiming_normal_" : "init_kaiming_uniform_", t, 2);
    if ((unsigned)mode > WK_FAN_OUT) op_fail(&call, WK_ERROR_ARGUMENT, "%d is no wk_fan_mode", (int)mode);
    if (isnan(wk_init_gain(nonlinearity, 0)))
        op_fail(&call, WK_ERROR_ARGUMENT, "%d is no wk_nonlinearity", (int)nonlinearity);
    return fill_by_fan(&call, t, (spread){normal, wk_init_gain(nonlinearity, a), mode == WK_FAN_OUT}, generator);
}

wk_error *wk_init_kaiming_uniform_(wk_tensor *t, double a, wk_fan_mode mode, wk_nonlinearity nonlinearity,
                                   wk_generator *generator) {
    return kaiming(false, t, a, mode, nonlinearity, generator);
}

wk_error *wk_init_kaiming_normal_(wk_tensor *t, double a, wk_fan_mode mode, wk_nonlinearity nonlinearity,
                                  wk_generator *generator) {
    return kaiming(true, t, a, mode, nonlinearity, generator);
}

/* ---- The truncated normal, by rejection. It is drawn on the CPU in f64, which not every device has. ---- */

/* Standard normal values from `low` to `high`, where high >= |low|, or NaN in place of each rejected one. Of the three
 * proposals (uniform, normal, exponential), the chosen one is accepted at least a third of the time. */
static wk_tensor *propose(wk_dims shape, double low, double high, wk_generator *generator) {
    double peak = fmax(low, 0);
    wk_tensor *z, *drop = wk_float(0); /* a value is kept with probability exp(-drop / 2) */
    if ((high - peak) * (high + peak) <= 2) {
        z = wk_add(wk_mul(wk_rand_with(shape, generator, WK_F64, NULL), wk_float(high - low)), wk_float(low));
        drop = wk_mul(wk_sub(z, wk_float(peak)), wk_add(z, wk_float(peak)));
    } else if (low <= 0) {
        z = wk_randn_with(shape, generator, WK_F64, NULL);
    } else {
        double rate = low / 2 + hypot(low / 2, 1);
        z = wk_sub(wk_float(low),
                   wk_div(wk_log1p(wk_neg(wk_rand_with(shape, generator, WK_F64, NULL))), wk_float(rate)));
        drop = wk_square(wk_sub(z, wk_float(rate)));
    }
    wk_tensor *kept = wk_le(wk_rand_with(shape, generator, WK_F64, NULL), wk_exp(wk_mul(drop, wk_float(-0.5))));
    kept = wk_logical_and(kept, wk_logical_and(wk_ge(z, wk_float(low)), wk_le(z, wk_float(high))));
    return wk_where(kept, z, wk_float(NAN));
}

static void draw_truncated(op_call *call, wk_tensor *z, double low, double high, wk_generator *generator) {
    enum { CHUNK = 1 << 16 };
    for (int64_t filled = 0; !call->failure && filled < count_of(z);) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *tried = propose(WK_DIMS(smaller(count_of(z) - filled, CHUNK)), low, high, generator);
        wk_tensor *kept = wk_masked_select(tried, wk_eq(tried, tried));
        if (op_ok(call, kept) && op_ok(call, wk_copy_(wk_narrow(z, 0, filled, count_of(kept)), kept)))
            filled += count_of(kept);
        call->failure = wk_scope_return(scope, call->failure);
    }
}

wk_error *wk_init_trunc_normal_(wk_tensor *t, double mean, double std, double a, double b, wk_generator *generator) {
    op_call call;
    begin(&call, "init_trunc_normal_", t, 0);
    if (!(std > 0) || !isfinite(std) || !isfinite(mean))
        op_fail(&call, WK_ERROR_ARGUMENT, "mean (%g) must be finite, and std (%g) finite and above 0", mean, std);
    if (!(a < b)) op_fail(&call, WK_ERROR_ARGUMENT, "a (%g) must be under b (%g)", a, b);
    double low = (a - mean) / std, high = (b - mean) / std, sign = high >= -low ? 1 : -1;
    if (low > 1e6 || high < -1e6) /* f64 could not tell the proposals apart */
        op_fail(&call, WK_ERROR_ARGUMENT, "a (%g) and b (%g) lie over a million deviations from the mean", a, b);
    if (call.failure || !op_may_write(&call, t) || !op_should_run(&call, t)) return op_end_error(&call, NULL);
    wk_tensor *z = wk_empty(WK_DIMS(count_of(t)), WK_F64, NULL);
    if (op_ok(&call, z)) draw_truncated(&call, z, sign > 0 ? low : -high, sign > 0 ? high : -low, generator);
    z = wk_add(wk_mul(z, wk_float(sign * std)), wk_float(mean));
    return end_with_values(&call, t, wk_clamp(z, wk_float(a), wk_float(b)));
}

/* ---- Orthogonal matrices and identities ---- */

/* Gram-Schmidt in place, by halves, so that nearly all the work is in large products. Of normal rows it makes an evenly
 * drawn orthonormal set. A second projection removes what rounding left of the first. */
static void orthonormalize_rows(op_call *call, wk_tensor *rows) {
    if (!op_ok(call, rows)) return;
    wk_scope scope = wk_scope_begin();
    int64_t count = size_of(rows, 0);
    if (count == 1) {
        op_ok(call, wk_div_(rows, wk_vector_norm(rows, 2, WK_ALL_DIMS, false, WK_AUTO)));
    } else {
        wk_tensor *done = wk_narrow(rows, 0, 0, count / 2), *rest = wk_narrow(rows, 0, count / 2, count - count / 2);
        orthonormalize_rows(call, done);
        for (int pass = 0; !call->failure && pass < 2; pass++)
            op_ok(call, wk_sub_(rest, wk_mm(wk_mm(rest, wk_t(done)), done)));
        orthonormalize_rows(call, rest);
    }
    call->failure = wk_scope_return(scope, call->failure);
}

wk_error *wk_init_orthogonal_(wk_tensor *t, double gain, wk_generator *generator) {
    op_call call;
    if (begin(&call, "init_orthogonal_", t, 2) && !isfinite(gain))
        op_fail(&call, WK_ERROR_ARGUMENT, "the gain is %g, but must be finite", gain);
    if (call.failure || !op_may_write(&call, t) || !op_should_run(&call, t)) return op_end_error(&call, NULL);
    int64_t rows = size_of(t, 0), columns = count_of(t) / rows;
    wk_tensor *q = wk_randn_with(WK_DIMS(smaller(rows, columns), larger(rows, columns)), generator, WK_F64, NULL);
    orthonormalize_rows(&call, q);
    return end_with_values(&call, t, wk_mul(rows > columns ? wk_t(q) : q, wk_float(gain)));
}

wk_error *wk_init_eye_(wk_tensor *t) {
    op_call call;
    if (begin(&call, "init_eye_", t, 0) && rank_of(t) != 2)
        op_fail(&call, WK_ERROR_SHAPE, "the tensor must be a matrix");
    if (call.failure) return op_end_error(&call, NULL);
    return op_end_error(&call, wk_copy_(t, wk_eye(size_of(t, 0), size_of(t, 1), dtype_of(t), wk_device_of(t))));
}

wk_error *wk_init_dirac_(wk_tensor *t, int64_t groups) {
    op_call call;
    if (begin(&call, "init_dirac_", t, 3) && (groups < 1 || size_of(t, 0) % groups))
        op_fail(&call, WK_ERROR_ARGUMENT, "groups (%" PRId64 ") must be positive and divide the first axis", groups);
    if (call.failure || !op_may_write(&call, t) || !op_should_run(&call, t)) return op_end_error(&call, NULL);
    wk_tensor *values = wk_zeros(wk_shape_of(t), WK_F32, NULL), *center = values;
    for (int axis = 2; axis < rank_of(t); axis++) center = wk_select(center, 2, size_of(t, axis) / 2);
    op_ok(&call, wk_fill_(wk_diagonal(wk_unflatten(center, 0, WK_DIMS(groups, -1)), 0, 1, 2), wk_float(1)));
    return end_with_values(&call, t, values);
}
