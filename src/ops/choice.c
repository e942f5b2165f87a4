/* Operations whose result is one of their operands: extremes, bounds and masks. */
#include "ops/elementwise.h"

enum { USES_BOTH = USES_A | USES_B | AS_SAVED, USES_ALL = USES_BOTH | USES_C };

/* ---- Extremes ---- */

/* The gradient of an operand that gets none where it `loses`, and half where it `ties`. */
static wk_tensor *contested(const wk_tensor *grad, const wk_tensor *loses, const wk_tensor *ties) {
    return except_where(loses, wk_where(ties, times(grad, 0.5), grad));
}

static wk_tensor *unless_a_is_less(const terms *t) { return contested(t->grad, wk_lt(t->a, t->b), wk_eq(t->a, t->b)); }
static wk_tensor *unless_a_is_more(const terms *t) { return contested(t->grad, wk_gt(t->a, t->b), wk_eq(t->a, t->b)); }

static const elementwise maximum_op = {
    FORMULA_maximum, ANY_DTYPE, {{unless_a_is_less, USES_BOTH}, {unless_a_is_more, USES_BOTH}}};
wk_tensor *wk_maximum(const wk_tensor *input, const wk_tensor *other) {
    return APPLY("maximum", maximum_op, {input, other});
}

static const elementwise minimum_op = {
    FORMULA_minimum, ANY_DTYPE, {{unless_a_is_more, USES_BOTH}, {unless_a_is_less, USES_BOTH}}};
wk_tensor *wk_minimum(const wk_tensor *input, const wk_tensor *other) {
    return APPLY("minimum", minimum_op, {input, other});
}

/* ---- Bounds. As in PyTorch, an input at its bound shares the gradient with a tensor, and gets none at a number. ----
 */

/* A number that no integer of the dtype can pass bounds nothing, and gives way to the dtype's extreme. Any other must
 * fit. */
static bool check_bound(op_call *call, mapping *map, int index, bool upper) {
    const wk_tensor *bound = map->inputs[index];
    parameter value;
    if (!is_number(bound)) return true;
    if (dtype_is_float(map->dtype)) return op_number_fits(call, bound, map->dtype);
    if (!op_parameter(call, bound, &value)) return false;
    const dtype_traits *traits = &dtype_table[map->dtype];
    /* A double cannot tell 2^63 from the highest i64. */
    bool too_high = value.real > traits->highest || (map->dtype == WK_I64 && value.real > 0 && value.integer < 0);
    bool too_low = value.real < traits->lowest;
    if (upper ? too_low : too_high)
        return op_fail(call, WK_ERROR_ARGUMENT, "%s is %.0f, which %s cannot hold", upper ? "max" : "min", value.real,
                       traits->name);
    if (too_low) map->inputs[index] = wk_int((int64_t)traits->lowest);
    if (too_high) map->inputs[index] = wk_int(map->dtype == WK_I64 ? INT64_MAX : (int64_t)traits->highest);
    return op_ok(call, map->inputs[index]);
}

/* These set p if every bound is a number. */
static bool check_min(op_call *call, evaluation *what) {
    what->map.parameters[0] = real_parameter(is_number(what->map.inputs[1]));
    return check_bound(call, &what->map, 1, false);
}

static bool check_max(op_call *call, evaluation *what) {
    what->map.parameters[0] = real_parameter(is_number(what->map.inputs[1]));
    return check_bound(call, &what->map, 1, true);
}

static bool check_min_and_max(op_call *call, evaluation *what) {
    what->map.parameters[0] = real_parameter(is_number(what->map.inputs[1]) && is_number(what->map.inputs[2]));
    return check_bound(call, &what->map, 1, false) && check_bound(call, &what->map, 2, true);
}

static wk_tensor *clamp_min_gradient(const terms *t) {
    return t->p != 0 ? only_where(wk_gt(t->a, t->b), t->grad) : unless_a_is_less(t);
}
static const elementwise clamp_min_op = {FORMULA_maximum,
                                         ANY_DTYPE,
                                         {{clamp_min_gradient, USES_BOTH}, {unless_a_is_more, USES_BOTH}},
                                         {"input", "min"},
                                         .prepare = check_min};
wk_tensor *wk_clamp_min(const wk_tensor *input, const wk_tensor *min) {
    return APPLY("clamp_min", clamp_min_op, {input, min});
}
wk_error *wk_clamp_min_(wk_tensor *input, const wk_tensor *min) {
    return APPLY_IN_PLACE("clamp_min_", clamp_min_op, {input, min});
}

static wk_tensor *clamp_max_gradient(const terms *t) {
    return t->p != 0 ? only_where(wk_lt(t->a, t->b), t->grad) : unless_a_is_more(t);
}
static const elementwise clamp_max_op = {FORMULA_minimum,
                                         ANY_DTYPE,
                                         {{clamp_max_gradient, USES_BOTH}, {unless_a_is_less, USES_BOTH}},
                                         {"input", "max"},
                                         .prepare = check_max};
wk_tensor *wk_clamp_max(const wk_tensor *input, const wk_tensor *max) {
    return APPLY("clamp_max", clamp_max_op, {input, max});
}
wk_error *wk_clamp_max_(wk_tensor *input, const wk_tensor *max) {
    return APPLY_IN_PLACE("clamp_max_", clamp_max_op, {input, max});
}

/* Where the input is at `bound`, and the two bounds leave room between them. */
static wk_tensor *ties_with(const terms *t, const wk_tensor *bound) {
    return wk_logical_and(wk_eq(t->a, bound), wk_lt(t->b, t->c));
}

static wk_tensor *clamped_gradient(const terms *t) {
    if (t->p != 0) return only_where(wk_logical_and(wk_gt(t->a, t->b), wk_lt(t->a, t->c)), t->grad);
    return contested(t->grad, wk_logical_or(wk_lt(t->a, t->b), wk_gt(t->a, t->c)),
                     wk_logical_or(ties_with(t, t->b), ties_with(t, t->c)));
}

static wk_tensor *min_gradient(const terms *t) {
    wk_tensor *wins = wk_logical_and(wk_lt(t->a, t->b), wk_le(t->b, t->c));
    return wk_where(ties_with(t, t->b), times(t->grad, 0.5), only_where(wins, t->grad));
}

static wk_tensor *max_gradient(const terms *t) {
    wk_tensor *wins = wk_logical_or(wk_gt(t->a, t->c), wk_gt(t->b, t->c));
    return wk_where(ties_with(t, t->c), times(t->grad, 0.5), only_where(wins, t->grad));
}

static const elementwise clamp_op = {FORMULA_clamp,
                                     ANY_DTYPE,
                                     {{clamped_gradient, USES_ALL}, {min_gradient, USES_ALL}, {max_gradient, USES_ALL}},
                                     {"input", "min", "max"},
                                     .prepare = check_min_and_max};

static bool refuse_no_bounds(op_call *call, evaluation *what) {
    (void)what;
    return op_fail(call, WK_ERROR_ARGUMENT, "neither min nor max is given");
}

static const elementwise *clamp_by(const wk_tensor *min, const wk_tensor *max) {
    static const elementwise nothing = {FORMULA_abs, ANY_DTYPE, .prepare = refuse_no_bounds};
    return min && max ? &clamp_op : min ? &clamp_min_op : max ? &clamp_max_op : &nothing;
}

wk_tensor *wk_clamp(const wk_tensor *input, const wk_tensor *min, const wk_tensor *max) {
    return APPLY("clamp", *clamp_by(min, max), {input, min ? min : max, min ? max : NULL});
}
wk_error *wk_clamp_(wk_tensor *input, const wk_tensor *min, const wk_tensor *max) {
    return APPLY_IN_PLACE("clamp_", *clamp_by(min, max), {input, min ? min : max, min ? max : NULL});
}

static bool default_to_extremes(op_call *call, evaluation *what) {
    (void)call;
    parameter *parameters = what->map.parameters;
    if (isnan(parameters[1].real)) parameters[1].real = dtype_table[what->result].highest;
    if (isnan(parameters[2].real)) parameters[2].real = dtype_table[what->result].lowest;
    return true;
}

static wk_tensor *nan_to_num_gradient(const terms *t) { return only_where(wk_isfinite(t->a), t->grad); }
static const elementwise nan_to_num_op = {
    FORMULA_nan_to_num, ANY_DTYPE, {{nan_to_num_gradient, USES_A | AS_SAVED}}, .prepare = default_to_extremes};
wk_tensor *wk_nan_to_num(const wk_tensor *input, double nan, double posinf, double neginf) {
    return APPLY("nan_to_num", nan_to_num_op, {input}, {nan, posinf, neginf});
}

/* ---- Masks ---- */

static bool check_mask(op_call *call, int index) {
    return dtype_of(call->operands[index].tensor) == WK_BOOL ||
           op_fail(call, WK_ERROR_DTYPE, "the %s must be bool; cast it: wk_cast(x, WK_BOOL)",
                   call->operands[index].name);
}

/* A float that is too large becomes infinite, as in PyTorch. An integer must fit. */
static bool check_where(op_call *call, evaluation *what) {
    if (!check_mask(call, 0)) return false;
    return dtype_is_float(what->result) || (op_number_fits(call, what->map.inputs[1], what->result) &&
                                            op_number_fits(call, what->map.inputs[2], what->result));
}

static wk_tensor *chosen_gradient(const terms *t) { return only_where(t->a, t->grad); }
static wk_tensor *otherwise_gradient(const terms *t) { return except_where(t->a, t->grad); }
static const elementwise where_op = {
    FORMULA_where,
    ANY_DTYPE,
    {[1] = {chosen_gradient, USES_A | AS_SAVED}, [2] = {otherwise_gradient, USES_A | AS_SAVED}},
    {"condition", "input", "other"},
    .unpromoted = USES_A,
    .prepare = check_where};
wk_tensor *wk_where(const wk_tensor *condition, const wk_tensor *input, const wk_tensor *other) {
    return APPLY("where", where_op, {condition, input, other});
}

static bool check_masked_fill(op_call *call, evaluation *what) {
    const wk_tensor *value = what->map.inputs[2];
    if (rank_of(value) != 0) return op_fail(call, WK_ERROR_SHAPE, "the value must be a number or a 0-d tensor");
    return check_mask(call, 1) && op_number_fits(call, value, what->result);
}

static wk_tensor *unfilled_gradient(const terms *t) { return except_where(t->b, t->grad); }
static wk_tensor *fill_value_gradient(const terms *t) { return only_where(t->b, t->grad); }
static const elementwise masked_fill_op = {
    FORMULA_masked_fill,
    ANY_DTYPE,
    {[0] = {unfilled_gradient, USES_B | AS_SAVED}, [2] = {fill_value_gradient, USES_B | AS_SAVED}},
    {"input", "mask", "value"},
    .unpromoted = USES_B | USES_C,
    .lone = USES_C,
    .prepare = check_masked_fill};
wk_tensor *wk_masked_fill(const wk_tensor *input, const wk_tensor *mask, const wk_tensor *value) {
    return APPLY("masked_fill", masked_fill_op, {input, mask, value});
}
wk_error *wk_masked_fill_(wk_tensor *input, const wk_tensor *mask, const wk_tensor *value) {
    return APPLY_IN_PLACE("masked_fill_", masked_fill_op, {input, mask, value});
}
