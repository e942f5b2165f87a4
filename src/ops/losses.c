/* Losses that compare an input with a target element by element. */
#include "ops/losses.h"
#include "ops/elementwise.h"
#include "ops/fused.h"

bool loss_check_reduction(op_call *call, wk_reduction reduction) {
    if (reduction == WK_REDUCE_MEAN || reduction == WK_REDUCE_SUM || reduction == WK_REDUCE_NONE) return !call->failure;
    return op_fail(call, WK_ERROR_ARGUMENT, "the reduction must be mean, sum or none");
}

wk_tensor *loss_end(op_call *call, const wk_tensor *losses, const wk_tensor *weights, wk_reduction reduction,
                    wk_dtype dtype) {
    if (reduction == WK_REDUCE_MEAN && !weights) losses = wk_mean(losses, WK_ALL_DIMS, false);
    else if (reduction != WK_REDUCE_NONE) losses = wk_sum(losses, WK_ALL_DIMS, false);
    if (reduction == WK_REDUCE_MEAN && weights) losses = wk_div(losses, wk_sum(weights, WK_ALL_DIMS, false));
    return op_end(call, dtype_is_float(dtype) ? wk_cast(losses, dtype) : losses);
}

typedef enum { WARNS_OF_BROADCAST, BROADCASTS, ONE_SHAPE } shape_rule;

/* The operands of a loss; once it has begun, in the dtype that it works in. */
typedef struct {
    const wk_tensor *input, *target, *weight, *pos_weight;
    wk_reduction reduction;
    shape_rule shapes;
    bool keeps_integers;
    wk_dtype dtype; /* of the result */
} comparison;

static bool check_shapes(op_call *call, const comparison *c) {
    wk_dims own = wk_shape_of(c->input), theirs = wk_shape_of(c->target), of_weight = wk_shape_of(c->weight), joint;
    if (c->shapes == ONE_SHAPE) {
        if (!dims_equal(&own, &theirs))
            return op_fail(call, WK_ERROR_SHAPE, "the input and the target must have one shape");
        return (!c->weight || op_broadcasts_to(call, c->weight, &own, "the weight")) &&
               (!c->pos_weight || op_broadcasts_to(call, c->pos_weight, &own, "pos_weight"));
    }
    if (c->weight && !dims_equal(&own, &of_weight))
        return op_fail(call, WK_ERROR_SHAPE, "the weight must have the input's shape");
    if (!op_broadcast(call, (const wk_tensor *[]){c->input, c->target}, 2, &joint)) return false;
    if (c->shapes == WARNS_OF_BROADCAST && !dims_equal(&own, &theirs) && !is_number(c->target))
        op_warn(
            call,
            "the input and the target differ in shape, and broadcast to %s; give them one shape, unless that is meant",
            dims_text(joint).text);
    return true;
}

static bool begin_loss(op_call *call, const char *name, comparison *c) {
    if (!OP_BEGIN(call, name, {"input", c->input}, {"target", c->target}, {"weight", c->weight, OPTIONAL},
                  {"pos_weight", c->pos_weight, OPTIONAL}) ||
        !loss_check_reduction(call, c->reduction) ||
        !op_promote(call, (const wk_tensor *[]){c->input, c->target, c->weight, c->pos_weight}, 4, &c->dtype) ||
        !check_shapes(call, c))
        return false;
    if (!c->keeps_integers || c->dtype == WK_BOOL) c->dtype = dtype_or_float(c->dtype);
    c->input = widened(c->input, c->dtype);
    c->target = widened(c->target, c->dtype);
    c->weight = widened(c->weight, c->dtype);
    c->pos_weight = widened(c->pos_weight, c->dtype);
    return true;
}

static const wk_tensor *weighted(const wk_tensor *losses, const comparison *c) {
    return c->weight ? wk_mul(losses, c->weight) : losses;
}

/* ---- Distances ---- */

static wk_tensor *times_difference(const terms *t, double factor) {
    const elementwise op = {FORMULA_squared_difference_backward, FLOAT_FUNCTION};
    if (may_fuse_gradient()) return APPLY("backward", op, {t->grad, t->a, t->b}, {factor});
    return wk_mul(t->grad, times(wk_sub(t->a, t->b), factor));
}

static wk_tensor *minuend_gradient(const terms *t) { return times_difference(t, 2); }
static wk_tensor *subtrahend_gradient(const terms *t) { return times_difference(t, -2); }
static const elementwise squared_distance_op = {
    FORMULA_squared_difference,
    FLOAT_FUNCTION,
    {{minuend_gradient, USES_A | USES_B}, {subtrahend_gradient, USES_A | USES_B}}};

typedef wk_tensor *distance(const wk_tensor *a, const wk_tensor *b);

static wk_tensor *absolute_distance(const wk_tensor *a, const wk_tensor *b) { return wk_abs(wk_sub(a, b)); }
static wk_tensor *squared_distance(const wk_tensor *a, const wk_tensor *b) {
    return APPLY("squared_difference", squared_distance_op, {a, b});
}

static wk_tensor *distance_loss(const char *name, distance *measure, comparison c) {
    op_call call;
    if (!begin_loss(&call, name, &c)) return op_end(&call, NULL);
    wk_tensor *distances = measure(c.input, c.target);
    return loss_end(&call, weighted(distances, &c), c.weight, c.reduction, c.dtype);
}

wk_tensor *wk_mse_loss_weighted(const wk_tensor *input, const wk_tensor *target, wk_reduction reduction,
                                const wk_tensor *weight) {
    return distance_loss("mse_loss", squared_distance, (comparison){input, target, weight, .reduction = reduction});
}

wk_tensor *wk_mse_loss(const wk_tensor *input, const wk_tensor *target, wk_reduction reduction) {
    return wk_mse_loss_weighted(input, target, reduction, NULL);
}

wk_tensor *wk_l1_loss_weighted(const wk_tensor *input, const wk_tensor *target, wk_reduction reduction,
                               const wk_tensor *weight) {
    return distance_loss(
        "l1_loss", absolute_distance,
        (comparison){input, target, weight, .reduction = reduction, .keeps_integers = reduction != WK_REDUCE_MEAN});
}

wk_tensor *wk_l1_loss(const wk_tensor *input, const wk_tensor *target, wk_reduction reduction) {
    return wk_l1_loss_weighted(input, target, reduction, NULL);
}

/* d^2 / 2 while |d| is under the limit, and a straight line from there. */
static wk_tensor *rounded_distance(const comparison *c, double limit) {
    wk_tensor *d = wk_sub(c->input, c->target), *size = wk_abs(d), *near = wk_lt(size, wk_float(limit));
    /* The square sees no far value: the gradient of an infinite one would be NaN even where it is not chosen. */
    return wk_where(near, times(wk_square(only_where(near, d)), 0.5), times(plus(size, -0.5 * limit), limit));
}

wk_tensor *wk_smooth_l1_loss(const wk_tensor *input, const wk_tensor *target, wk_reduction reduction, double beta) {
    op_call call;
    comparison c = {input, target, .reduction = reduction};
    if (!begin_loss(&call, "smooth_l1_loss", &c)) return op_end(&call, NULL);
    if (!(beta >= 0)) return op_refuse(&call, WK_ERROR_ARGUMENT, "beta is %g, but must be at least 0", beta);
    wk_tensor *losses =
        beta == 0 ? wk_abs(wk_sub(c.input, c.target)) : wk_div(rounded_distance(&c, beta), wk_float(beta));
    return loss_end(&call, losses, NULL, reduction, c.dtype);
}

wk_tensor *wk_huber_loss(const wk_tensor *input, const wk_tensor *target, wk_reduction reduction, double delta,
                         const wk_tensor *weight) {
    op_call call;
    comparison c = {input, target, weight, .reduction = reduction};
    if (!begin_loss(&call, "huber_loss", &c)) return op_end(&call, NULL);
    if (!(delta > 0)) return op_refuse(&call, WK_ERROR_ARGUMENT, "delta is %g, but must be positive", delta);
    return loss_end(&call, weighted(rounded_distance(&c, delta), &c), NULL, reduction, c.dtype);
}

/* ---- Probabilities ---- */

wk_tensor *wk_kl_div(const wk_tensor *input, const wk_tensor *target, wk_reduction reduction, bool log_target) {
    op_call call;
    bool by_batch = reduction == WK_REDUCE_BATCHMEAN;
    comparison c = {input, target, .reduction = by_batch ? WK_REDUCE_SUM : reduction, .shapes = BROADCASTS};
    if (!begin_loss(&call, "kl_div", &c)) return op_end(&call, NULL);
    wk_tensor *losses;
    if (log_target) {
        losses = wk_mul(wk_exp(c.target), wk_sub(c.target, c.input));
    } else { /* 0 log 0 is 0 */
        wk_tensor *logs = wk_log(wk_where(wk_eq(c.target, wk_int(0)), wk_int(1), c.target));
        losses = wk_sub(wk_mul(c.target, logs), wk_mul(c.target, c.input));
    }
    if (by_batch && rank_of(input)) losses = wk_div(wk_sum(losses, WK_ALL_DIMS, false), wk_int(size_of(input, 0)));
    return loss_end(&call, losses, NULL, c.reduction, c.dtype);
}

static wk_tensor *bounded_log(const wk_tensor *logs) { return wk_clamp_min(logs, wk_int(-100)); }

/* The floor under the divisor keeps the gradient finite at 0 and 1, where the bounded logs are flat. */
static void entropy_gradient(const backward *b) {
    wk_tensor *p = saved_input(b, 0);
    if (b->needs[0])
        b->grads[0] = wk_div(wk_mul(b->grad, wk_sub(p, saved_input(b, 1))),
                             wk_clamp_min(wk_mul(p, one_minus(p)), wk_float(1e-12)));
    if (b->needs[1]) b->grads[1] = wk_mul(b->grad, wk_sub(wk_log1p(wk_neg(p)), wk_log(p)));
}

static wk_tensor *entropies(const wk_tensor *p, const wk_tensor *target) {
    op_call call;
    if (!OP_BEGIN(&call, "binary_cross_entropy", {"input", p}, {"target", target})) return op_end(&call, NULL);
    op_pause_recording(&call);
    for (int i = 0; i < 2 && device_has_data(call.device); i++) {
        const wk_tensor *t = call.operands[i].tensor;
        parameter within;
        if (op_parameter(&call, wk_all(wk_eq(wk_clamp(t, wk_int(0), wk_int(1)), t), WK_ALL_DIMS, false), &within) &&
            !within.integer)
            op_fail(&call, WK_ERROR_ARGUMENT, "the %s must hold probabilities, from 0 to 1%s", call.operands[i].name,
                    i ? "" : "; for logits use wk_binary_cross_entropy_with_logits");
    }
    wk_tensor *out =
        wk_sub(wk_mul(plus(target, -1), bounded_log(wk_log1p(wk_neg(p)))), wk_mul(target, bounded_log(wk_log(p))));
    return op_end(&call, op_record(&call, out, &(gradient_rule){entropy_gradient, SAVE_INPUTS}));
}

wk_tensor *wk_binary_cross_entropy(const wk_tensor *input, const wk_tensor *target, const wk_tensor *weight,
                                   wk_reduction reduction) {
    op_call call;
    comparison c = {input, target, weight, .reduction = reduction, .shapes = ONE_SHAPE};
    if (!begin_loss(&call, "binary_cross_entropy", &c)) return op_end(&call, NULL);
    return loss_end(&call, weighted(entropies(c.input, c.target), &c), NULL, reduction, c.dtype);
}

wk_tensor *wk_binary_cross_entropy_with_logits(const wk_tensor *input, const wk_tensor *target, const wk_tensor *weight,
                                               wk_reduction reduction, const wk_tensor *pos_weight) {
    op_call call;
    comparison c = {input, target, weight, pos_weight, reduction, ONE_SHAPE};
    if (!begin_loss(&call, "binary_cross_entropy_with_logits", &c)) return op_end(&call, NULL);
    /* log(1 - sigmoid(x)) is logsigmoid(x) - x. */
    wk_tensor *logs = wk_logsigmoid(c.input);
    if (pos_weight) logs = wk_mul(logs, plus(wk_mul(plus(c.pos_weight, -1), c.target), 1));
    return loss_end(&call, weighted(wk_sub(wk_mul(one_minus(c.target), c.input), logs), &c), NULL, reduction, c.dtype);
}
