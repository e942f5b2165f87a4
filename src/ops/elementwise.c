/* The driver of elementwise operations. */
#include "ops/elementwise.h"
#include <string.h>

static const struct {
    unsigned char arity;
    bool divides;
} formulas[FORMULA_COUNT] = {
#define REAL(name, arity, ...) [FORMULA_##name] = {arity, false},
#define DIVISION(name, arity, ...) [FORMULA_##name] = {arity, true},
#define INTEGER REAL
#define ANY REAL
#define BOTH REAL
#define PREDICATE REAL
#include "backend/formulas/all.def"
};

/* ---- Gradients ---- */

typedef struct {
    const elementwise *op;
    double p, q, r;
} recorded;

wk_tensor *unchanged_gradient(const terms *t) { return wk_ref(t->grad); }
wk_tensor *zero_gradient(const terms *t) { return wk_zeros_like(t->grad, WK_AUTO, NULL); }

/* A number becomes a 0-d tensor, since a function of numbers alone would be computed in f32. */
static const wk_tensor *working_term(const wk_tensor *term, wk_dtype dtype) {
    if (!term || is_failure(term)) return term;
    return dtype_of(term) == dtype && !is_number(term) ? term : wk_cast(term, dtype);
}

static wk_tensor *operand_gradient(const backward *b, const partial_gradient *gradient) {
    const recorded *call = b->attributes;
    const wk_tensor *used[] = {
        b->grad,
        gradient->uses & USES_A ? saved_input(b, 0) : NULL,
        gradient->uses & USES_B ? saved_input(b, 1) : NULL,
        gradient->uses & USES_C ? saved_input(b, 2) : NULL,
        gradient->uses & USES_RESULT ? saved_result(b) : NULL,
    };
    for (size_t i = 0; i < COUNT_OF(used); i++) {
        if (!(gradient->uses & AS_SAVED)) used[i] = working_term(used[i], dtype_working_float(dtype_of(b->grad)));
        if (used[i] && is_failure(used[i])) return wk_ref(used[i]);
    }
    return gradient->function(&(terms){used[0], used[1], used[2], used[3], used[4], call->p, call->q, call->r});
}

static void elementwise_gradient(const backward *b) {
    const recorded *call = b->attributes;
    for (size_t i = 0; i < b->input_count; i++)
        if (b->needs[i]) b->grads[i] = operand_gradient(b, &call->op->gradients[i]);
}

static wk_tensor *record(op_call *call, const elementwise *op, const evaluation *what, wk_tensor *result) {
    const parameter *parameters = what->map.parameters;
    recorded attributes = {op, parameters[0].real, parameters[1].real, parameters[2].real};
    unsigned saves = 0;
    for (int i = 0; i < call->operand_count; i++)
        if (wk_requires_grad(call->operands[i].tensor)) saves |= op->gradients[i].uses & ~(unsigned)AS_SAVED;
    return op_record(call, result, &(gradient_rule){elementwise_gradient, saves, ATTRIBUTES(attributes)});
}

/* ---- Checks ---- */

static bool begin(op_call *call, const char *name, const elementwise *op, const elementwise_arguments *given) {
    int arity = formulas[op->formula].arity;
    operand operands[MAP_INPUTS];
    for (int i = 0; i < arity; i++) {
        const char *usual = arity == 1 ? "input" : i == 0 ? "lhs" : "rhs";
        operands[i] = (operand){op->operands[i] ? op->operands[i] : usual, given->inputs[i]};
    }
    return op_begin(call, name, operands, arity);
}

static bool adds_nothing(const tensor *other, const view *first) {
    const view *own = &other->view;
    if (other->is_number) return dtype_category(own->dtype) <= dtype_category(first->dtype);
    bool same = own->dtype == first->dtype && own->rank == first->rank;
    for (int axis = 0; same && axis < own->rank; axis++) same = own->shape[axis] == first->shape[axis];
    return same;
}

/* In most calls nothing promotes or broadcasts, and the first operand has the answer. */
static bool join_operands(op_call *call, const elementwise *op, const wk_tensor *const *inputs, wk_dtype *dtype,
                          wk_dims *shape) {
    const view *first = view_of(inputs[0]);
    size_t count = (size_t)call->operand_count;
    bool plain = !is_number(inputs[0]);
    for (size_t i = 1; plain && i < count; i++) plain = adds_nothing(tensor_of(inputs[i]), first);
    if (plain) {
        *dtype = first->dtype;
        shape->count = first->rank;
        memcpy(shape->at, first->shape, sizeof shape->at);
        return true;
    }
    const wk_tensor *promoting[MAP_INPUTS], *shaping[MAP_INPUTS];
    for (size_t i = 0; i < count; i++) {
        promoting[i] = op->unpromoted >> i & 1 ? NULL : inputs[i];
        shaping[i] = op->lone >> i & 1 ? NULL : inputs[i];
    }
    return op_promote(call, promoting, count, dtype) && op_broadcast(call, shaping, count, shape);
}

static bool choose_dtypes(op_call *call, dtype_rule rule, wk_dtype promoted, evaluation *what) {
    what->map.dtype = rule == FLOAT_FUNCTION ? dtype_or_float(promoted) : promoted;
    what->result = rule == GIVES_BOOLS ? WK_BOOL : what->map.dtype;
    if (promoted == WK_BOOL && (rule == NO_BOOLS || rule == INTEGERS_ONLY))
        return op_fail(call, WK_ERROR_DTYPE, "not defined for bools; cast them first: wk_cast(x, WK_I64)");
    if (dtype_is_float(promoted) && (rule == NO_FLOATS || rule == INTEGERS_ONLY))
        return op_fail(call, WK_ERROR_DTYPE, "not defined for floats; cast them first: wk_cast(x, WK_I64)");
    return true;
}

static parameter parameter_for(double value, wk_dtype dtype) {
    const dtype_traits *traits = &dtype_table[dtype];
    if (value == 0 || traits->kind == KIND_FLOAT || isnan(value)) return real_parameter(value);
    double held = fmin(fmax(value, traits->lowest), traits->highest);
    if (held < 0x1p63) return (parameter){value, (int64_t)held};
    if (traits->kind == KIND_SIGNED) return (parameter){value, INT64_MAX};
    return (parameter){value, held < 0x1p64 ? (int64_t)(uint64_t)held : -1};
}

static bool take_factor(op_call *call, const wk_tensor *factor, evaluation *what) {
    if (!op_ok(call, handle_check(factor, &tensor_class, op_users_call(call)->name, "the factor"))) return false;
    if (wk_requires_grad(factor))
        return op_fail(call, WK_ERROR_AUTOGRAD, "the factor is a number and can get no gradient; use wk_mul");
    what->factor_dtype = dtype_of(factor);
    if (what->result == WK_BOOL) return op_parameter(call, factor, &what->map.parameters[0]);
    return op_parameter(call, factor, &what->map.parameters[0]) &&
           op_number_fits(call, factor, dtype_is_float(what->result) ? dtype_compute(what->result) : what->result);
}

static bool plan_call(op_call *call, const elementwise *op, const elementwise_arguments *given, evaluation *what,
                      wk_dims *shape) {
    wk_dtype promoted;
    if (!join_operands(call, op, given->inputs, &promoted, shape)) return false;
    if (!choose_dtypes(call, op->dtypes, promoted, what)) return false;
    what->map.formula = op->formula;
    for (int i = 0; i < MAP_INPUTS; i++) what->map.inputs[i] = given->inputs[i];
    for (int i = 0; i < MAP_PARAMETERS; i++)
        what->map.parameters[i] = parameter_for(given->parameters[i], what->map.dtype);
    what->factor_dtype = WK_AUTO;
    if (given->factor && !take_factor(call, given->factor, what)) return false;
    return !op->prepare || op->prepare(call, what);
}

/* ---- Running ---- */

/* The result's axes lie in memory as those of the first of the largest operands do. */
static const wk_tensor *layout_model(const op_call *call) {
    const wk_tensor *model = call->operands[0].tensor;
    for (int i = 1; i < call->operand_count; i++) {
        const wk_tensor *other = call->operands[i].tensor;
        if (rank_of(other) > 1 && count_of(other) > count_of(model)) model = other;
    }
    return model;
}

wk_tensor *elementwise_apply(const char *name, const elementwise *op, const elementwise_arguments *given) {
    op_call call;
    evaluation what;
    wk_dims shape;
    if (!begin(&call, name, op, given) || !plan_call(&call, op, given, &what, &shape)) return op_end(&call, NULL);
    wk_tensor *result = op_empty_like(&call, what.result, &shape, layout_model(&call));
    if (!call.failure) op_map_into(&call, view_of(result), &what.map);
    return op_end(&call, call.tracked ? record(&call, op, &what, result) : result);
}

static void write_directly(op_call *call, const wk_tensor *target, mapping *map) {
    for (int i = 1; i < MAP_INPUTS && map->inputs[i]; i++)
        if (!views_equal(view_of(map->inputs[i]), view_of(target)))
            map->inputs[i] = op_unaliased(call, map->inputs[i], target);
    if (op_map_into(call, view_of(target), map)) op_wrote(target);
}

/* What the gradient saves must outlive the write, so each operand that the write would change is copied. */
static void write_through_copy(op_call *call, const elementwise *op, elementwise_arguments given) {
    const wk_tensor *target = given.inputs[0];
    given.inputs[0] = op_before_write(call, target);
    for (int i = 1; i < call->operand_count; i++)
        if (view_of(given.inputs[i])->storage == view_of(target)->storage) given.inputs[i] = wk_clone(given.inputs[i]);
    op_assign(call, target, elementwise_apply(call->name, op, &given));
}

wk_error *elementwise_apply_in_place(const char *name, const elementwise *op, const elementwise_arguments *given) {
    op_call call;
    if (!begin(&call, name, op, given)) return op_end_error(&call, NULL);
    const wk_tensor *target = given->inputs[0];
    evaluation what;
    wk_dims shape;
    if (!plan_call(&call, op, given, &what, &shape) || !op_may_write(&call, target) ||
        !op_result_fits(&call, target, what.result, &shape))
        return op_end_error(&call, NULL);
    /* A division by zero is found midway, and must leave the target as it was. */
    bool may_stop = formulas[op->formula].divides && !dtype_is_float(what.result);
    if (call.tracked || may_stop) write_through_copy(&call, op, *given);
    else write_directly(&call, target, &what.map);
    return op_end_error(&call, NULL);
}
