/* Losses over classes: negative log-likelihood and cross-entropy. */
#include "base/options.h"
#include "ops/elementwise.h"
#include "ops/losses.h"
#include <inttypes.h>

static const wk_cross_entropy_options cross_entropy_defaults = WK_CROSS_ENTROPY_DEFAULTS;

void wk_cross_entropy_options_init(wk_cross_entropy_options *options, size_t size) {
    options_init(options, size, &cross_entropy_defaults);
}

typedef struct {
    wk_cross_entropy_options options;
    wk_dtype dtype;
    int axis; /* of the classes */
    int64_t classes;
} classification;

bool loss_check_classes(op_call *call, const wk_cross_entropy_options *o, int64_t classes) {
    if (o->weight && (rank_of(o->weight) != 1 || size_of(o->weight, 0) != classes))
        return op_fail(call, WK_ERROR_SHAPE, "the weight must have one entry for each of the %" PRId64 " classes",
                       classes);
    return (o->label_smoothing >= 0 && o->label_smoothing <= 1) ||
           op_fail(call, WK_ERROR_ARGUMENT, "label_smoothing is %g, but must be from 0 to 1", o->label_smoothing);
}

static bool begin_classes(op_call *call, const char *name, const wk_tensor *input, const wk_tensor *target,
                          classification *c) {
    const wk_tensor *weight = c->options.weight;
    if (!OP_BEGIN(call, name, {"input", input}, {"target", target}, {"weight", weight, OPTIONAL}) ||
        !loss_check_reduction(call, c->options.reduction))
        return false;
    if (!rank_of(input)) return op_fail(call, WK_ERROR_SHAPE, "the input must be (classes) or (batch, classes, ...)");
    c->axis = rank_of(input) > 1;
    c->classes = size_of(input, c->axis);
    if (!loss_check_classes(call, &c->options, c->classes)) return false;
    if (!op_promote(call, (const wk_tensor *[]){input, weight, dtype_is_float(dtype_of(target)) ? target : NULL}, 3,
                    &c->dtype))
        return false;
    c->dtype = dtype_or_float(c->dtype);
    c->options.weight = widened(weight, c->dtype);
    return true;
}

wk_tensor *loss_counted(const wk_tensor *target, int64_t ignore_index) {
    /* Compared in a narrower or an unsigned dtype, ignore_index would wrap and match a class. */
    if (wk_dtype_of(target) != WK_U64) return wk_ne(wk_cast(target, WK_I64), wk_int(ignore_index));
    return ignore_index < 0 ? wk_ones_like(target, WK_BOOL, NULL) : wk_ne(target, wk_int(ignore_index));
}

/* `t` with each class's entries times its weight. */
static const wk_tensor *by_class_weight(const wk_tensor *t, const classification *c) {
    const wk_tensor *weight = c->options.weight;
    for (int axis = 2; weight && axis < wk_dim(t); axis++) weight = wk_unsqueeze(weight, -1);
    return weight ? wk_mul(t, weight) : t;
}

static bool check_class_numbers(op_call *call, const wk_tensor *input, const wk_tensor *target,
                                const classification *c) {
    if (!dtype_is_integer(dtype_of(target)))
        return op_fail(call, WK_ERROR_DTYPE, "the target must hold class numbers; cast it: wk_cast(x, WK_I64)");
    view others = *view_of(input);
    view_remove_axis(&others, c->axis);
    wk_dims wanted = view_shape(&others), own = wk_shape_of(target);
    bool one_example = rank_of(input) == 1 && own.count == 1 && own.at[0] == 1;
    return one_example || dims_equal(&wanted, &own) ||
           op_fail(call, WK_ERROR_SHAPE,
                   "the target must have the shape %s, which is the input's without its classes (axis %d)",
                   dims_text(wanted).text, c->axis);
}

/* Ends the call. */
static wk_tensor *loss_of_class_numbers(op_call *call, const wk_tensor *logs, const wk_tensor *target,
                                        const classification *c) {
    if (!op_ok(call, logs) || !check_class_numbers(call, logs, target, c)) return op_end(call, NULL);
    const wk_cross_entropy_options *o = &c->options;
    if (rank_of(logs) == 1) target = wk_reshape(target, WK_NO_DIMS);
    wk_tensor *counted = loss_counted(target, o->ignore_index), *classes = only_where(counted, target);

    wk_tensor *picked = wk_squeeze(wk_gather(logs, c->axis, wk_unsqueeze(classes, c->axis)), WK_DIMS(c->axis));
    wk_tensor *weights = wk_cast(counted, dtype_of(logs));
    if (o->weight) {
        weights = only_where(
            counted, wk_reshape(wk_index_select(o->weight, 0, wk_flatten(classes, 0, -1)), wk_shape_of(classes)));
        picked = wk_mul(picked, weights);
    }
    if (o->label_smoothing > 0) {
        wk_tensor *spread = wk_mean(by_class_weight(logs, c), WK_DIMS(c->axis), false);
        picked = wk_add(times(picked, 1 - o->label_smoothing), times(spread, o->label_smoothing));
    }
    return loss_end(call, only_where(counted, wk_neg(picked)), weights, o->reduction, c->dtype);
}

/* Ends the call. */
static wk_tensor *loss_of_probabilities(op_call *call, const wk_tensor *logs, const wk_tensor *target,
                                        const classification *c) {
    const wk_cross_entropy_options *o = &c->options;
    if (o->ignore_index >= 0)
        return op_refuse(call, WK_ERROR_ARGUMENT, "ignore_index needs a target of class numbers, not of probabilities");
    target = widened(target, c->dtype);
    if (o->label_smoothing > 0)
        target = plus(times(target, 1 - o->label_smoothing), o->label_smoothing / (double)larger(c->classes, 1));
    wk_tensor *losses = wk_neg(wk_sum(by_class_weight(wk_mul(logs, target), c), WK_DIMS(c->axis), false));
    return loss_end(call, losses, NULL, o->reduction, c->dtype);
}

wk_tensor *wk_nll_loss(const wk_tensor *input, const wk_tensor *target, const wk_tensor *weight, int64_t ignore_index,
                       wk_reduction reduction) {
    op_call call;
    classification c = {{.weight = weight, .ignore_index = ignore_index, .reduction = reduction}};
    if (!begin_classes(&call, "nll_loss", input, target, &c)) return op_end(&call, NULL);
    return loss_of_class_numbers(&call, widened(input, c.dtype), target, &c);
}

wk_tensor *wk_cross_entropy(const wk_tensor *input, const wk_tensor *target, const wk_cross_entropy_options *options) {
    classification c = {cross_entropy_defaults};
    void *failure = options_read(&c.options, sizeof c.options, options, "cross_entropy");
    if (failure) return failure;

    op_call call;
    if (!begin_classes(&call, "cross_entropy", input, target, &c)) return op_end(&call, NULL);
    wk_tensor *logs = wk_log_softmax(widened(input, c.dtype), c.axis);
    wk_dims own = wk_shape_of(input), theirs = wk_shape_of(target);
    bool probabilities = dtype_is_float(dtype_of(target)) && dims_equal(&own, &theirs);
    if (!probabilities && dims_equal(&own, &theirs) && (own.count > 1 || c.classes != 1))
        return op_refuse(&call, WK_ERROR_DTYPE,
                         "a target in the input's shape holds probabilities, which are floats; cast it: "
                         "wk_cast(x, WK_F32)");
    return (probabilities ? loss_of_probabilities : loss_of_class_numbers)(&call, logs, target, &c);
}
