/* A linear layer and the cross-entropy of its logits as one operation, a chunk of rows at a time.
 *
 * With p = softmax(logits), class weights w, smoothing e and C classes, a row whose target is y has
 *
 *     loss = -(1 - e) w[y] log p[y] - sum(spread * log p), where spread = w e / C
 *     d loss / d logits = p ((1 - e) w[y] + sum(spread)) - (1 - e) w[y] onehot(y) - spread
 *
 * The gradient of a sum is known but for one factor, so the forward pass takes it from each chunk while the logits are
 * there, and backward only scales it. Only a loss for each row, or a second order, computes the logits again. */
#include "base/options.h"
#include "ops/block_dtypes.h"
#include "ops/elementwise.h"
#include "ops/fused.h"
#include "ops/losses.h"
#include <inttypes.h>

#define OP "linear_cross_entropy"

/* Each chunk reads the whole weight, which fewer rows than this would not pay for. */
enum { CHUNK_LOGITS = 1 << 23, FEWEST_CHUNK_ROWS = 128, TILE_ELEMENTS = 1 << 18 };

enum { INPUT, WEIGHT, BIAS, DIFFERENTIABLE, TARGET = DIFFERENTIABLE, SHARE, SPREAD };

/* The input (rows, in) is in the dtype of the work. `share` (rows) is (1 - e) w[y]; `spread` may be NULL. */
typedef struct {
    const wk_tensor *input, *weight, *bias, *target, *share, *spread;
} head;

/* What a pass over the chunks adds to. Each may be NULL, and is then not computed. */
typedef struct {
    wk_tensor *losses, *grads[DIFFERENTIABLE];
} totals;

static wk_tensor *rows_of(const wk_tensor *t, int64_t start, int64_t count) {
    return t ? wk_narrow(t, 0, start, count) : NULL;
}

/* Frees a chunk-sized temporary as soon as the next has been made from it. */
static wk_tensor *after(wk_tensor *used, wk_tensor *next) {
    wk_release(used);
    return next;
}

static wk_tensor *losses_of(const head *h, const wk_tensor *logs) {
    wk_tensor *losses = wk_mul(wk_squeeze(wk_gather(logs, 1, wk_unsqueeze(h->target, 1)), WK_DIMS(1)), h->share);
    return wk_neg(h->spread ? wk_add(losses, wk_mv(logs, h->spread)) : losses);
}

/* It releases `logs`. `scale` (rows) is the gradient of each row's loss. */
static wk_tensor *logit_gradient(const head *h, wk_tensor *logs, const wk_tensor *scale) {
    wk_tensor *column = wk_unsqueeze(scale, 1), *own = wk_mul(wk_unsqueeze(h->share, 1), column);
    wk_tensor *all = h->spread ? wk_add(own, wk_mul(wk_sum(h->spread, WK_ALL_DIMS, false), column)) : own;
    wk_tensor *grad = after(logs, wk_exp(logs));
    grad = after(grad, wk_mul(grad, all));
    wk_error *error = wk_scatter_add_(grad, 1, wk_unsqueeze(h->target, 1), wk_neg(own));
    if (!error && h->spread) error = wk_sub_(grad, wk_mul(h->spread, column));
    return wk_failed(error) ? (wk_tensor *)error : grad;
}

/* sum += grad^T input, in tiles that stay in the cache, and not through a second tensor of the weight's size. */
static wk_error *add_weight_gradient(wk_tensor *sum, const wk_tensor *grad, const wk_tensor *input) {
    int64_t classes = wk_size(sum, 0), tile = part_length(sum, larger(TILE_ELEMENTS / larger(wk_size(sum, 1), 1), 256));
    wk_error *error = NULL;
    for (int64_t start = 0; start < classes && !error; start += tile) {
        wk_scope scope = wk_scope_begin();
        int64_t count = smaller(tile, classes - start);
        wk_tensor *part = wk_mm(wk_t(wk_narrow(grad, 1, start, count)), input);
        error = scope_return_error(scope, wk_add_(rows_of(sum, start, count), part));
    }
    return error;
}

static wk_error *add_chunk(const head *whole, int64_t start, int64_t count, const wk_tensor *scale,
                           const totals *sums) {
    head h = *whole;
    h.input = rows_of(h.input, start, count);
    h.target = rows_of(h.target, start, count);
    h.share = rows_of(h.share, start, count);
    wk_tensor *logs = wk_linear(h.input, h.weight, h.bias);
    logs = after(logs, wk_log_softmax(logs, 1));
    wk_error *error = sums->losses ? wk_add_(rows_of(sums->losses, start, count), losses_of(&h, logs)) : NULL;
    if (error || !scale) return error;

    wk_tensor *grad = logit_gradient(&h, logs, rows_of(scale, start, count));
    if (sums->grads[INPUT]) error = wk_add_(rows_of(sums->grads[INPUT], start, count), times_weight(grad, h.weight));
    if (!error && sums->grads[WEIGHT]) error = add_weight_gradient(sums->grads[WEIGHT], grad, h.input);
    if (!error && sums->grads[BIAS]) error = wk_add_(sums->grads[BIAS], wk_sum(grad, WK_DIMS(0), false));
    return error;
}

static wk_tensor *zeros_for(const head *h, const wk_tensor *model) {
    return wk_zeros(wk_shape_of(model), wk_dtype_of(h->input), wk_device_of(h->input));
}

/* With a `scale`, also the gradients that are needed. If it fails, so do all the results. */
static totals run_chunks(const head *h, bool with_losses, const wk_tensor *scale, const bool *needs) {
    const wk_tensor *operands[] = {h->input, h->weight, h->bias};
    totals sums = {with_losses ? zeros_for(h, h->share) : NULL};
    void *failure = NULL;
    for (int i = 0; i < DIFFERENTIABLE; i++) {
        if (is_failure(operands[i])) failure = (void *)operands[i];
        if (scale && needs[i]) sums.grads[i] = zeros_for(h, operands[i]);
        if (is_failure(sums.grads[i])) failure = sums.grads[i];
    }
    int64_t rows = wk_size(h->input, 0);
    int64_t most = part_length(h->input, larger(CHUNK_LOGITS / larger(wk_size(h->weight, 0), 1), FEWEST_CHUNK_ROWS));
    for (int64_t start = 0, left = (rows + most - 1) / most; left > 0 && !wk_failed(failure); left--) {
        int64_t count = (rows - start + left - 1) / left;
        wk_scope scope = wk_scope_begin();
        failure = scope_return_error(scope, add_chunk(h, start, count, scale, &sums));
        start += count;
    }
    return wk_failed(failure) ? (totals){failure, {failure, failure, failure}} : sums;
}

static void head_gradient(const backward *b) {
    bool is_prepared = *(const bool *)b->attributes;
    if (is_prepared && !wk_is_grad_enabled()) {
        for (size_t i = 0; i < DIFFERENTIABLE; i++)
            if (b->needs[i]) b->grads[i] = wk_mul(saved_extra(b, i), b->grad);
        return;
    }
    head h = {saved_input(b, INPUT),  saved_input(b, WEIGHT), saved_input(b, BIAS),
              saved_input(b, TARGET), saved_input(b, SHARE),  saved_input(b, SPREAD)};
    totals sums = run_chunks(&h, false, wk_expand(b->grad, input_shape(b, TARGET)), b->needs);
    for (size_t i = 0; i < DIFFERENTIABLE; i++)
        if (b->needs[i]) b->grads[i] = sums.grads[i];
}

/* Each row's loss, or their sum. */
static wk_tensor *head_loss(const head *h, bool summed) {
    op_call call;
    if (!OP_BEGIN(&call, OP, {"input", h->input}, {"linear_weight", h->weight, .blocks = true},
                  {"linear_bias", h->bias, OPTIONAL}, {"target", h->target}, {"share", h->share},
                  {"spread", h->spread, OPTIONAL}))
        return op_end(&call, NULL);
    bool needs[] = {wk_requires_grad(h->input), wk_requires_grad(h->weight), wk_requires_grad(h->bias)};
    bool is_prepared = summed && call.tracked;
    op_pause_recording(&call);
    wk_tensor *ones = is_prepared ? wk_ones_like(h->share, WK_AUTO, NULL) : NULL;
    totals sums = run_chunks(h, true, ones, needs);
    wk_tensor *result = summed ? wk_sum(sums.losses, WK_ALL_DIMS, false) : sums.losses;
    if (!op_ok(&call, result)) return op_end(&call, NULL);
    gradient_rule rule = {head_gradient, SAVE_INPUTS, ATTRIBUTES(is_prepared),
                          .extras = {sums.grads[INPUT], sums.grads[WEIGHT], sums.grads[BIAS]}};
    return op_end(&call, op_record(&call, result, &rule));
}

/* ---- The public operation ---- */

/* Ends the call. `h` has the operands as the user gave them. */
static wk_tensor *loss_in_chunks(op_call *call, head h, const wk_cross_entropy_options *o, wk_dtype dtype) {
    wk_dims shape = wk_shape_of(h.target);
    int64_t rows = wk_numel(h.target), classes = size_of(h.weight, 0);
    const wk_device *where = device_handle(call->device);
    wk_tensor *target = wk_flatten(h.target, 0, -1);
    wk_tensor *counted = device_has_data(call->device)
                             ? wk_flatten(wk_nonzero(loss_counted(target, o->ignore_index)), 0, -1)
                             : wk_arange(NULL, wk_int(rows), NULL, WK_I64, where);
    h.input = widened(wk_index_select(rank_of(h.input) == 1 ? wk_unsqueeze(h.input, 0) : h.input, 0, counted), dtype);
    h.target = wk_index_select(target, 0, counted);
    if (!op_ok(call, h.input) || !op_ok(call, h.target)) return op_end(call, NULL);

    wk_tensor *by_class = o->weight ? wk_cast(wk_detach(o->weight), dtype_of(h.input))
                                    : wk_ones(WK_DIMS(classes), dtype_of(h.input), where);
    wk_tensor *weights = wk_gather(by_class, 0, h.target);
    h.share = times(weights, 1 - o->label_smoothing);
    if (o->label_smoothing > 0) h.spread = times(by_class, o->label_smoothing / (double)larger(classes, 1));
    /* With no rows the mean is 0 / 0, whose infinite gradient must meet no prepared zeros. */
    wk_tensor *losses = head_loss(&h, o->reduction != WK_REDUCE_NONE && size_of(h.target, 0) > 0);
    if (o->reduction == WK_REDUCE_NONE)
        losses = wk_reshape(wk_index_add(wk_zeros(WK_DIMS(rows), dtype_of(h.input), where), 0, counted, losses), shape);
    return loss_end(call, losses, weights, o->reduction, dtype);
}

static wk_tensor *loss_of_whole_logits(const head *h, const wk_cross_entropy_options *o, wk_dtype dtype) {
    wk_dims outputs = wk_shape_of(h->weight);
    outputs.count--;
    wk_tensor *logits =
        wk_linear(widened(h->input, dtype), wk_flatten(h->weight, 0, -2), h->bias ? wk_flatten(h->bias, 0, -1) : NULL);
    return wk_cast(wk_cross_entropy(wk_unflatten(logits, -1, outputs), h->target, o), dtype);
}

static bool check_shapes(op_call *call, const head *h) {
    if (rank_of(h->input) < 1 || rank_of(h->input) > 2)
        return op_fail(call, WK_ERROR_SHAPE, "the input must be (in) or (batch, in); flatten it: wk_flatten(x, 0, -2)");
    if (rank_of(h->weight) < 2 || (rank_of(h->weight) > 2 && rank_of(h->input) == 1))
        return op_fail(call, WK_ERROR_SHAPE, "linear_weight must be (classes, in), or for a batch (classes, ..., in)");
    if (size_of(h->input, -1) != size_of(h->weight, -1))
        return op_fail(call, WK_ERROR_SHAPE, "the input has %" PRId64 " features but linear_weight takes %" PRId64,
                       size_of(h->input, -1), size_of(h->weight, -1));
    wk_dims outputs = wk_shape_of(h->weight), bias = wk_shape_of(h->bias);
    outputs.count--;
    if (h->bias && !dims_equal(&outputs, &bias))
        return op_fail(call, WK_ERROR_SHAPE, "linear_bias must have the shape %s", dims_text(outputs).text);
    return true;
}

/* Anything else is for wk_cross_entropy to take or to refuse. */
static bool has_one_class_for_each_row(const head *h) {
    if (rank_of(h->weight) != 2 || !dtype_is_integer(dtype_of(h->target))) return false;
    if (rank_of(h->input) == 1) return rank_of(h->target) == 0;
    return rank_of(h->target) == 1 && size_of(h->target, 0) == size_of(h->input, 0);
}

wk_tensor *wk_linear_cross_entropy(const wk_tensor *input, const wk_tensor *linear_weight, const wk_tensor *target,
                                   const wk_tensor *linear_bias, const wk_cross_entropy_options *options) {
    wk_cross_entropy_options o = WK_CROSS_ENTROPY_DEFAULTS;
    void *failure = options_read(&o, sizeof o, options, OP);
    if (failure) return failure;
    op_call call;
    wk_dtype dtype;
    head h = {input, linear_weight, linear_bias, target};
    if (!OP_BEGIN(&call, OP, {"input", input}, {"linear_weight", linear_weight, .blocks = true},
                  {"linear_bias", linear_bias, OPTIONAL}, {"target", target}, {"weight", o.weight, OPTIONAL}) ||
        !op_product_dtype(&call, (unsigned)dtype_is_block(dtype_of(linear_weight)) << 1 | 1u << 3 | 1u << 4, &dtype) ||
        !loss_check_reduction(&call, o.reduction) || !check_shapes(&call, &h) ||
        !loss_check_classes(&call, &o, size_of(linear_weight, 0)))
        return op_end(&call, NULL);
    if (!dtype_is_float(dtype))
        return op_refuse(&call, WK_ERROR_DTYPE, "the operands must be floats; cast them: wk_cast(x, WK_F32)");
    if (has_one_class_for_each_row(&h) && !wk_requires_grad(o.weight)) return loss_in_chunks(&call, h, &o, dtype);
    return op_end(&call, loss_of_whole_logits(&h, &o, dtype));
}
