/* Linear maps of one input, with what follows them, as one kernel. */
#include "ops/projections.h"
#include "ops/op.h"

static int64_t features(const projection *p, bool of_output) { return size_of(p->weight, p->transposed == of_output); }

static bool lies_with(const wk_tensor *t, int rank, const wk_tensor *input) {
    return handle_is(t, &tensor_class) && rank_of(t) == rank && device_of(t) == device_of(input);
}

static bool goes_with(const wk_tensor *t, int rank, const wk_tensor *input) {
    if (!lies_with(t, rank, input)) return false;
    return dtype_of(t) == dtype_of(input) || (dtype_of(input) == WK_F32 && dtype_is_narrow_float(dtype_of(t)));
}

static bool has_blocks(const projection *p) { return dtype_is_block(wk_dtype_of(p->weight)) && !p->transposed; }

static bool part_fits(const projection *p, const wk_tensor *input) {
    return (has_blocks(p) ? lies_with : goes_with)(p->weight, 2, input) && count_of(p->weight) > 0 &&
           features(p, false) == size_of(input, -1) &&
           (!p->bias || (goes_with(p->bias, 1, input) && size_of(p->bias, 0) == features(p, true)));
}

static wk_dims result_shape_of(const projection *p, const wk_tensor *input) {
    wk_dims shape = view_shape(view_of(input));
    shape.at[shape.count - 1] = features(p, true);
    return shape;
}

typedef status projection_kernel(device *self, const projection_job *job);

static projection_kernel *kernel_for(const projections *what, const wk_tensor *input) {
    const backend *kernels = device_of(input)->backend;
    return has_blocks(&what->parts[0]) ? kernels->project_blocks : kernels->project;
}

static bool operands_fit(const projections *what, const wk_tensor *input) {
    if (!op_fusion_enabled || !handle_is(input, &tensor_class) || rank_of(input) == 0 || count_of(input) == 0 ||
        !dtype_is_float(dtype_of(input)) || !kernel_for(what, input))
        return false;
    for (int i = 0; i < what->count; i++)
        if (!part_fits(&what->parts[i], input) || has_blocks(&what->parts[i]) != has_blocks(&what->parts[0]))
            return false;
    if (what->gated && features(&what->parts[0], true) != features(&what->parts[1], true)) return false;
    if (!what->residual) return true;
    if (!goes_with(what->residual, rank_of(input), input) || dtype_of(what->residual) != dtype_of(input)) return false;
    wk_dims shape = result_shape_of(&what->parts[0], input), residual = view_shape(view_of(what->residual));
    return dims_equal(&shape, &residual);
}

/* (..., n) as (rows, n); false if that takes a copy. */
static bool as_rows(const wk_tensor *t, view *out) {
    *out = *view_of(t);
    return view_reshape(out, &WK_DIMS(count_of(t) / size_of(t, -1), size_of(t, -1)));
}

typedef struct {
    view out, weight, bias;
} part_views;

static matmul_job describe_part(const projection *p, const wk_tensor *result, const view *in, part_views *views) {
    views->weight = *view_of(p->weight);
    if (!p->transposed && !has_blocks(p)) view_transpose(&views->weight, 0, 1);
    if (result) as_rows(result, &views->out);
    if (p->bias) {
        views->bias = *view_of(p->bias);
        view_broadcast(&views->bias, &WK_DIMS(in->shape[0], features(p, true)));
    }
    return (matmul_job){result ? &views->out : NULL, in, &views->weight, p->bias ? &views->bias : NULL};
}

void *try_projections(const projections *what, const wk_tensor *input) {
    view in, residual;
    if (!operands_fit(what, input) || !as_rows(input, &in) || (what->residual && !as_rows(what->residual, &residual)))
        return NULL;
    operand operands[2 + 2 * MOST_PROJECTIONS] = {{"input", input}, {"residual", what->residual, OPTIONAL}};
    for (int i = 0; i < what->count; i++) {
        operands[2 + 2 * i] = (operand){"weight", what->parts[i].weight, .blocks = true};
        operands[3 + 2 * i] = (operand){"bias", what->parts[i].bias, OPTIONAL};
    }
    op_call call;
    /* A NaN that is watched for is better blamed on the one step that made it. */
    if (!op_begin(&call, what->name, operands, 2 + 2 * what->count) || call.tracked || call.watches_nan)
        return op_end(&call, NULL);

    projection_job job = {what->count, what->activation, what->gated, what->residual ? &residual : NULL};
    part_views views[MOST_PROJECTIONS];
    void *results = what->as_list ? wk_list_of(NULL, 0) : NULL;
    for (int i = 0; i < what->count; i++) {
        wk_dims shape = result_shape_of(&what->parts[i], input);
        wk_tensor *result = what->gated && i > 0 ? NULL : op_empty(&call, dtype_of(input), &shape);
        if (what->as_list) op_append(&call, results, result);
        else if (result) results = result;
        if (call.failure) return op_end(&call, NULL);
        job.products[i] = describe_part(&what->parts[i], result, &in, &views[i]);
    }
    return op_end(&call, op_status(&call, kernel_for(what, input)(call.device, &job)) ? results : NULL);
}
