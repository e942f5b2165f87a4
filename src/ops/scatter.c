/* Writing along one axis by index: scatter with its reductions, index_add and slice_scatter. */
#include "ops/indexed.h"
#include <inttypes.h>
#include <math.h>

typedef struct {
    int axis;
    combiner combine;
    bool without_input; /* an element that is sent anything does not count its own value */
} scattering;

enum { INPUT, INDEX, SOURCE };

static wk_tensor *scattered(const wk_tensor *input, scattering how, const wk_tensor *index, const wk_tensor *source);

/* ---- Gradients. The source has the index's shape, or is 0-d. ---- */

/* `t` with `number` in the elements whose own value does not count. */
static wk_tensor *blanked(const wk_tensor *t, scattering how, const wk_tensor *index, int number) {
    if (!how.without_input && how.combine != COMBINE_REPLACE) return wk_ref(t);
    return scattered(t, (scattering){how.axis, COMBINE_REPLACE}, index, wk_int(number));
}

static void plain_gradient(const backward *b) {
    const scattering *how = b->attributes;
    wk_tensor *index = saved_input(b, INDEX);
    if (b->needs[INPUT]) b->grads[INPUT] = blanked(b->grad, *how, index, 0);
    if (b->needs[SOURCE]) b->grads[SOURCE] = wk_gather(b->grad, how->axis, index);
}

/* Values that tie for an extreme share its gradient evenly. As in PyTorch, the input's own value takes a share
 * in a tie even where it does not count, and that share is dropped. */
static void extreme_gradient(const backward *b) {
    scattering how = *(const scattering *)b->attributes;
    int axis = how.axis;
    wk_tensor *index = saved_input(b, INDEX), *result = saved_result(b);
    wk_dtype working = dtype_working_float(input_dtype(b, INPUT));
    wk_tensor *input_wins = wk_cast(wk_eq(saved_input(b, INPUT), result), working);
    wk_tensor *source_wins = wk_cast(wk_eq(saved_input(b, SOURCE), wk_gather(result, axis, index)), working);
    wk_tensor *share = wk_div(wk_cast(b->grad, working), wk_scatter_add(input_wins, axis, index, source_wins));
    if (b->needs[INPUT]) b->grads[INPUT] = blanked(wk_mul(input_wins, share), how, index, 0);
    if (b->needs[SOURCE]) b->grads[SOURCE] = wk_mul(source_wins, wk_gather(share, axis, index));
}

/* A factor's derivative is the product of the others: the result over the factor, unless the factor is zero. If it is
 * the only zero, the product is taken again without it; with a second one, the result is rightly zero. */
static void product_gradient(const backward *b) {
    scattering how = *(const scattering *)b->attributes;
    wk_dtype working = dtype_working_float(input_dtype(b, INPUT));
    wk_tensor *index = saved_input(b, INDEX), *grad = wk_cast(b->grad, working), *one = wk_int(1);
    wk_tensor *input = wk_cast(saved_input(b, INPUT), working), *source = wk_cast(saved_input(b, SOURCE), working);
    if (b->needs[INPUT])
        b->grads[INPUT] =
            blanked(wk_mul(grad, scattered(wk_ones_like(input, WK_AUTO, NULL), how, index, source)), how, index, 0);
    if (!b->needs[SOURCE]) return;
    wk_tensor *zero = wk_eq(source, wk_int(0));
    wk_tensor *zeros = wk_scatter_add(wk_zeros_like(input, WK_I64, NULL), how.axis, index, wk_cast(zero, WK_I64));
    wk_tensor *lone_zero = wk_logical_and(zero, wk_eq(wk_gather(zeros, how.axis, index), one));
    wk_tensor *without = wk_mul(grad, scattered(input, how, index, wk_where(lone_zero, one, source)));
    wk_tensor *with = wk_mul(grad, scattered(input, how, index, source));
    b->grads[SOURCE] = wk_where(lone_zero, wk_gather(without, how.axis, index),
                                wk_div(wk_gather(with, how.axis, index), wk_where(zero, one, source)));
}

/* ---- The two ways to run a checked scatter. The source is a number, or has the index's shape. ---- */

wk_tensor *identity_of(combiner combine, wk_dtype dtype) {
    if (combine == COMBINE_SUM || combine == COMBINE_PRODUCT) return wk_int(combine == COMBINE_PRODUCT);
    const dtype_traits *traits = &dtype_table[dtype];
    bool lowest = combine == COMBINE_MAX;
    if (dtype == WK_F8E4M3) return wk_float(lowest ? traits->lowest : traits->highest);
    if (traits->kind == KIND_FLOAT) return wk_float(lowest ? -INFINITY : INFINITY);
    if (dtype == WK_U64) return wk_uint(lowest ? 0 : UINT64_MAX);
    if (dtype == WK_I64) return wk_int(lowest ? INT64_MIN : INT64_MAX);
    return wk_int((int64_t)(lowest ? traits->lowest : traits->highest));
}

static bool scatter_into(op_call *call, const wk_tensor *out, scattering how, const wk_tensor *index,
                         const wk_tensor *source) {
    if (how.without_input) {
        scattering blank = {how.axis, COMBINE_REPLACE};
        if (!scatter_into(call, out, blank, index, identity_of(how.combine, dtype_of(out)))) return false;
    }
    wk_dims shape = view_shape(view_of(index));
    if (rank_of(index) == 0) index = on_device(call, index);
    if (wk_dim(source) == 0) source = on_device(call, wk_cast(source, dtype_of(out)));
    if (!op_ok(call, index) || !op_ok(call, source)) return false;
    view in = *view_of(source);
    if (in.rank == 0) view_broadcast(&in, &shape);
    return run_scatter(call, &(index_job){how.axis, false, how.combine, view_of(out), view_of(index), &in}, how.axis);
}

static wk_tensor *scattered(const wk_tensor *input, scattering how, const wk_tensor *index, const wk_tensor *source) {
    op_call call;
    if (!OP_BEGIN(&call, "scatter", {"input", input}, {"index", index}, {"src", source})) return op_end(&call, NULL);
    wk_dims shape = view_shape(view_of(input));
    wk_tensor *out = op_empty_like(&call, dtype_of(input), &shape, input);
    if (op_ok(&call, out) && op_copy_into(&call, view_of(out), input)) scatter_into(&call, out, how, index, source);
    gradient_rule rule = {plain_gradient, SAVE_INPUT(INDEX), ATTRIBUTES(how)};
    if (how.combine == COMBINE_PRODUCT) rule.gradient = product_gradient, rule.saves = SAVE_INPUTS;
    if (how.combine == COMBINE_MAX || how.combine == COMBINE_MIN)
        rule.gradient = extreme_gradient, rule.saves = SAVE_INPUTS | SAVE_RESULT;
    return op_end(&call, op_record(&call, out, &rule));
}

/* Gives the result, or in place writes it over the input and gives NULL. */
static wk_tensor *scatter_checked(op_call *call, const wk_tensor *input, scattering how, const wk_tensor *index,
                                  const wk_tensor *source, bool in_place) {
    if (!op_ok(call, index) || !op_ok(call, source)) return NULL;
    if (!in_place) return scattered(input, how, index, source);
    if (!op_may_write(call, input)) return NULL;
    index = op_unaliased(call, index, input);
    source = op_unaliased(call, source, input);
    if (call->tracked || how.without_input) { /* the second takes two steps, and must not fail between them */
        bool saves_input = how.combine != COMBINE_SUM && how.combine != COMBINE_REPLACE;
        op_assign(call, input, scattered(saves_input ? op_before_write(call, input) : input, how, index, source));
    } else if (op_ok(call, index) && op_ok(call, source) && scatter_into(call, input, how, index, source)) {
        op_wrote(input);
    }
    return NULL;
}

/* ---- scatter ---- */

/* Begins the call and checks its arguments. Gives the part of the source that lies under the index, or NULL. */
static const wk_tensor *begin_scatter(op_call *call, const char *name, const wk_tensor *input, int dim,
                                      const wk_tensor *index, const wk_tensor *source, int *axis) {
    if (!OP_BEGIN(call, name, {"input", input}, {"index", index}, {"src", source}) ||
        !op_axis(call, dim, rank_of(input), axis) || !check_index_dtype(call, index) ||
        !check_index_within(call, index, input, "input", *axis))
        return NULL;
    if (is_number(source)) return op_number_fits(call, source, dtype_of(input)) ? source : NULL;
    if (!check_source_dtype(call, input, source, "src") || !check_index_within(call, index, source, "src", -1))
        return NULL;
    source = on_device(call, source);
    if (count_of(index) == 0) source = wk_narrow(wk_flatten(source, 0, -1), 0, 0, 0);
    else if (rank_of(index) == 0 && rank_of(source) == 1) source = wk_select(source, 0, 0);
    else
        for (int i = 0; i < wk_dim(source); i++)
            if (wk_size(source, i) != size_of(index, i)) source = wk_narrow(source, i, 0, size_of(index, i));
    if (wk_dim(source) != rank_of(index) || count_of(index) == 0) source = wk_reshape(source, wk_shape_of(index));
    return op_ok(call, source) ? source : NULL;
}

static wk_tensor *scatter(op_call *call, const char *name, const wk_tensor *input, int dim, const wk_tensor *index,
                          const wk_tensor *source, combiner combine, bool in_place) {
    scattering how = {0, combine};
    source = begin_scatter(call, name, input, dim, index, source, &how.axis);
    return source ? scatter_checked(call, input, how, index, source, in_place) : NULL;
}

wk_tensor *wk_scatter(const wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *src) {
    op_call call;
    return op_end(&call, scatter(&call, "scatter", input, dim, index, src, COMBINE_REPLACE, false));
}

wk_error *wk_scatter_(wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *src) {
    op_call call;
    return op_end_error(&call, scatter(&call, "scatter_", input, dim, index, src, COMBINE_REPLACE, true));
}

wk_tensor *wk_scatter_add(const wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *src) {
    op_call call;
    return op_end(&call, scatter(&call, "scatter_add", input, dim, index, src, COMBINE_SUM, false));
}

wk_error *wk_scatter_add_(wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *src) {
    op_call call;
    return op_end_error(&call, scatter(&call, "scatter_add_", input, dim, index, src, COMBINE_SUM, true));
}

/* ---- scatter_reduce ---- */

static wk_tensor *scatter_mean(const wk_tensor *input, scattering sum, const wk_tensor *index,
                               const wk_tensor *source) {
    wk_dtype dtype = wk_dtype_of(input), working = wk_dtype_is_float(dtype) ? dtype_working_float(dtype) : dtype;
    if (dtype == WK_BOOL) working = WK_I64; /* a sum of bools is their or */
    wk_tensor *totals = scattered(wk_cast(input, working), sum, index, wk_cast(wk_cast(source, dtype), working));
    wk_dtype counter = dtype == WK_U64 ? WK_U64 : WK_I64;
    wk_tensor *counts = scattered(wk_ones_like(input, counter, NULL), sum, index, wk_int(1));
    return wk_cast(wk_dtype_is_float(dtype) ? wk_div(totals, counts) : wk_floor_divide(totals, counts), dtype);
}

static wk_tensor *scatter_reduce(op_call *call, const char *name, const wk_tensor *input, int dim,
                                 const wk_tensor *index, const wk_tensor *source, wk_scatter_reduction reduce,
                                 bool include_self, bool in_place) {
    static const combiner combiners[] = {COMBINE_SUM, COMBINE_PRODUCT, COMBINE_SUM, COMBINE_MAX, COMBINE_MIN};
    int axis;
    source = begin_scatter(call, name, input, dim, index, source, &axis);
    if (!source) return NULL;
    if ((unsigned)reduce >= COUNT_OF(combiners)) {
        op_fail(call, WK_ERROR_ARGUMENT, "unknown reduction %d; the reductions are sum, prod, mean, amax and amin",
                reduce);
        return NULL;
    }
    scattering how = {axis, combiners[reduce], !include_self};
    if (reduce != WK_SCATTER_MEAN) return scatter_checked(call, input, how, index, source, in_place);
    wk_tensor *result = scatter_mean(input, how, in_place ? op_unaliased(call, index, input) : index, source);
    if (in_place) op_assign(call, input, result);
    return result;
}

wk_tensor *wk_scatter_reduce(const wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *src,
                             wk_scatter_reduction reduce, bool include_self) {
    op_call call;
    return op_end(&call, scatter_reduce(&call, "scatter_reduce", input, dim, index, src, reduce, include_self, false));
}

wk_error *wk_scatter_reduce_(wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *src,
                             wk_scatter_reduction reduce, bool include_self) {
    op_call call;
    return op_end_error(&call,
                        scatter_reduce(&call, "scatter_reduce_", input, dim, index, src, reduce, include_self, true));
}

/* ---- index_add ---- */

static bool check_index_add(op_call *call, const wk_tensor *input, int axis, const wk_tensor *index,
                            const wk_tensor *source) {
    if (!check_index_dtype(call, index) || !check_source_dtype(call, input, source, "source")) return false;
    if (rank_of(index) > 1) return op_fail(call, WK_ERROR_SHAPE, "index must be a vector");
    if (rank_of(source) != rank_of(input))
        return op_fail(call, WK_ERROR_SHAPE, "source has %d axes but input has %d", rank_of(source), rank_of(input));
    if (count_of(index) != size_or_one(source, axis))
        return op_fail(call, WK_ERROR_SHAPE,
                       "there are %" PRId64 " indices for the %" PRId64 " entries of source's axis %d", count_of(index),
                       size_or_one(source, axis), axis);
    for (int i = 0; i < rank_of(input); i++)
        if (i != axis && size_of(source, i) != size_of(input, i))
            return op_fail(call, WK_ERROR_SHAPE, "axis %d is %" PRId64 " in input but %" PRId64 " in source", i,
                           size_of(input, i), size_of(source, i));
    return true;
}

static wk_tensor *index_add(op_call *call, const wk_tensor *input, int dim, const wk_tensor *index,
                            const wk_tensor *source, const wk_tensor *alpha, bool scaled, bool in_place) {
    scattering how = {0, COMBINE_SUM};
    if (!OP_BEGIN(call, in_place ? "index_add_" : "index_add", {"input", input}, {"index", index}, {"source", source},
                  {"alpha", alpha, !scaled}) ||
        !op_axis(call, dim, rank_of(input), &how.axis) || !check_index_add(call, input, how.axis, index, source))
        return NULL;
    wk_dims shape = view_shape(view_of(source));
    index = index_along(call, index, how.axis, &shape);
    if (!scaled) return scatter_checked(call, input, how, index, source, in_place);

    wk_dtype dtype = dtype_of(input);
    if (rank_of(alpha) != 0) op_fail(call, WK_ERROR_ARGUMENT, "alpha must be a number");
    if (!op_number_fits(call, alpha, dtype)) return NULL;
    if (!dtype_is_narrow_float(dtype))
        return scatter_checked(call, input, how, index, wk_mul(source, wk_cast(alpha, dtype)), in_place);
    source = wk_mul(wk_cast(source, WK_F32), wk_cast(alpha, WK_F32));
    wk_tensor *result = wk_cast(scattered(wk_cast(input, WK_F32), how, index, source), dtype);
    if (in_place) op_assign(call, input, result);
    return result;
}

wk_tensor *wk_index_add(const wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *source) {
    op_call call;
    return op_end(&call, index_add(&call, input, dim, index, source, NULL, false, false));
}

wk_error *wk_index_add_(wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *source) {
    op_call call;
    return op_end_error(&call, index_add(&call, input, dim, index, source, NULL, false, true));
}

wk_tensor *wk_index_add_scaled(const wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *source,
                               const wk_tensor *alpha) {
    op_call call;
    return op_end(&call, index_add(&call, input, dim, index, source, alpha, true, false));
}

wk_error *wk_index_add_scaled_(wk_tensor *input, int dim, const wk_tensor *index, const wk_tensor *source,
                               const wk_tensor *alpha) {
    op_call call;
    return op_end_error(&call, index_add(&call, input, dim, index, source, alpha, true, true));
}

/* ---- slice_scatter ---- */

typedef struct {
    int dim;
    int64_t start, end, step;
} slicing;

static void slice_scatter_gradient(const backward *b) {
    const slicing *s = b->attributes;
    b->grads[1] = wk_slice(b->grad, s->dim, s->start, s->end, s->step);
    if (!b->needs[0]) return;
    wk_tensor *zeros = wk_expand(zeros_for(b->grad, WK_NO_DIMS), input_shape(b, 1));
    b->grads[0] = wk_slice_scatter(b->grad, zeros, s->dim, s->start, s->end, s->step);
}

wk_tensor *wk_slice_scatter(const wk_tensor *input, const wk_tensor *src, int dim, int64_t start, int64_t end,
                            int64_t step) {
    op_call call;
    if (!OP_BEGIN(&call, "slice_scatter", {"input", input}, {"src", src})) return op_end(&call, NULL);
    slicing s = {dim, start == WK_NONE ? 0 : start, end == WK_NONE ? INT64_MAX : end, step};
    wk_dims shape = view_shape(view_of(input)), given = view_shape(view_of(src));
    wk_tensor *out = op_empty_like(&call, dtype_of(input), &shape, input);
    wk_tensor *part = wk_slice(out, s.dim, s.start, s.end, s.step);
    if (!op_ok(&call, part)) return op_end(&call, NULL);
    wk_dims wanted = view_shape(view_of(part));
    if (!dims_equal(&given, &wanted))
        return op_refuse(&call, WK_ERROR_SHAPE,
                         "src must have the input's shape, but for the slice's %" PRId64 " entries on axis %d",
                         size_of(part, dim), dim);
    if (op_copy_into(&call, view_of(out), input)) op_copy_into(&call, view_of(part), src);
    return op_end(&call, op_record(&call, out, &(gradient_rule){slice_scatter_gradient, 0, ATTRIBUTES(s)}));
}
