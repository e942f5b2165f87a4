/* Rounding to whole numbers and to decimal places. */
#include "ops/elementwise.h"

static const elementwise ceil_op = {FORMULA_ceil, NO_BOOLS, {FLAT}};
wk_tensor *wk_ceil(const wk_tensor *input) { return APPLY("ceil", ceil_op, {input}); }
wk_error *wk_ceil_(wk_tensor *input) { return APPLY_IN_PLACE("ceil_", ceil_op, {input}); }

static const elementwise floor_op = {FORMULA_floor, NO_BOOLS, {FLAT}};
wk_tensor *wk_floor(const wk_tensor *input) { return APPLY("floor", floor_op, {input}); }
wk_error *wk_floor_(wk_tensor *input) { return APPLY_IN_PLACE("floor_", floor_op, {input}); }

static const elementwise trunc_op = {FORMULA_trunc, NO_BOOLS, {FLAT}};
wk_tensor *wk_trunc(const wk_tensor *input) { return APPLY("trunc", trunc_op, {input}); }
wk_error *wk_trunc_(wk_tensor *input) { return APPLY_IN_PLACE("trunc_", trunc_op, {input}); }

static const elementwise round_op = {FORMULA_round, NO_BOOLS, {FLAT}};
wk_tensor *wk_round(const wk_tensor *input) { return APPLY("round", round_op, {input}); }
wk_error *wk_round_(wk_tensor *input) { return APPLY_IN_PLACE("round_", round_op, {input}); }

/* Takes the number of decimals as p, and leaves a power of ten there. A negative power would not be exact. */
static bool prepare_decimals(op_call *call, evaluation *what) {
    double decimals = what->map.parameters[0].real;
    if (decimals == 0) return true;
    if (!dtype_is_float(what->result))
        return op_fail(call, WK_ERROR_DTYPE, "decimals must be 0 for integers; cast them first: wk_cast(x, WK_F64)");
    what->map.formula = decimals > 0 ? FORMULA_round_to_fraction : FORMULA_round_to_multiple;
    what->map.parameters[0] = real_parameter(pow(10, fabs(decimals)));
    return true;
}

static const elementwise round_decimals_op = {FORMULA_round, NO_BOOLS, {FLAT}, .prepare = prepare_decimals};
wk_tensor *wk_round_decimals(const wk_tensor *input, int decimals) {
    return APPLY("round", round_decimals_op, {input}, {decimals});
}
wk_error *wk_round_decimals_(wk_tensor *input, int decimals) {
    return APPLY_IN_PLACE("round_", round_decimals_op, {input}, {decimals});
}
