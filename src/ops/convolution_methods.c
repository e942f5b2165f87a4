/* Computing a convolution: by a device's kernel, or as matrix products with the columns of an image's windows. The
 * columns repeat each element once for every tap, so they are made for a piece of the response at a time. */
#include "backend/formula.h"
#include "ops/convolution.h"
#include "ops/fused.h"

/* Enough for a product to run at full speed, and few enough to stay in the cache between being made and being read. */
enum { PIECE_ELEMENTS = 1 << 20, PIECE_PLACES = 512 };

wk_dims convolution_shape(const convolution *c, role which) {
    wk_dims shape = which == WEIGHT ? WK_DIMS(c->features, c->channels / c->groups)
                                    : WK_DIMS(c->batch, which == IMAGE ? c->channels : c->features);
    for (const window_axis *a = c->windows.axes; a < c->windows.axes + c->windows.count; a++)
        shape.at[shape.count++] = which == IMAGE ? a->size : which == WEIGHT ? a->kernel : a->places;
    return shape;
}

/* ---- Pieces ---- */

/* The tensors in the order in which the products see them, each with one more axis for a piece's batch:
 * windows (channels, taps..., batch, places...) and response (features, batch, places...). */
typedef struct {
    op_call *call;
    const convolution *c;
    wk_dtype working;
    const wk_tensor *image, *response; /* that the views are of */
    view windows, responses;
    wk_tensor *weight; /* (groups, features / groups, channels / groups * taps) */
    const wk_tensor *bias;
} workspace;

static void move_batch_before_places(view *v, int spatial) {
    int64_t size = v->shape[0], stride = v->strides[0];
    view_remove_axis(v, 0);
    view_insert_axis(v, v->rank - spatial, size, stride);
}

/* A part of a tensor as a matrix for each group, with a column for each place, in the working dtype. */
static wk_tensor *as_matrices(const workspace *s, const wk_tensor *of, const view *part, int64_t rows) {
    wk_dims shape = view_shape(part), matrices = WK_DIMS(s->c->groups, rows, view_count(part) / (s->c->groups * rows));
    view direct = *part;
    if (part->dtype == s->working && view_reshape(&direct, &matrices) && direct.strides[2] == 1)
        return op_view(s->call, of, &direct);
    wk_tensor *copy = op_empty(s->call, s->working, &shape);
    if (op_ok(s->call, copy)) op_copy_into(s->call, view_of(copy), op_view(s->call, of, part));
    return wk_view(copy, matrices);
}

static void convolve_piece(const workspace *s, const view *windows_part, const view *responses_part) {
    int64_t features = size_of(s->weight, 1), column = size_of(s->weight, 2);
    wk_tensor *columns = s->c->wanted == IMAGE ? NULL : as_matrices(s, s->image, windows_part, column);
    wk_tensor *responses = s->c->wanted == RESPONSE ? NULL : as_matrices(s, s->response, responses_part, features);
    if (s->c->wanted == WEIGHT) {
        op_ok(s->call, wk_add_(s->weight, wk_matmul(responses, wk_mT(columns))));
    } else if (s->c->wanted == IMAGE) {
        columns = wk_reshape(wk_matmul(wk_mT(s->weight), responses), view_shape(windows_part));
        if (!op_ok(s->call, columns)) return;
        /* The batch goes back to the front, where add_to_windows expects it. */
        view to = *windows_part;
        int batch = to.rank - s->c->windows.count - 1;
        for (int axis = batch; axis > 0; axis--) view_transpose(&to, axis, axis - 1);
        add_to_windows(s->call, &to, wk_movedim(columns, WK_DIMS(batch), WK_DIMS(0)), &s->c->windows);
    } else {
        responses = wk_reshape(wk_matmul(s->weight, columns), view_shape(responses_part));
        if (!s->bias) op_copy_into(s->call, responses_part, responses);
        else op_map_into(s->call, responses_part, &(mapping){FORMULA_add, s->working, {responses, s->bias}});
    }
}

/* A piece is a run along one of the axes (batch, places...), with all of the axes after that one. */
static void convolve_in_pieces(const workspace *s) {
    int axes = s->c->windows.count + 1, cut = axes - 1;
    const int64_t *sizes = &s->responses.shape[1];
    int64_t widest = s->c->groups * larger(size_of(s->weight, 1), size_of(s->weight, 2));
    int64_t run = larger(PIECE_ELEMENTS / widest, PIECE_PLACES);
    for (; cut > 0 && run >= sizes[cut]; cut--) run /= sizes[cut];
    int64_t runs = divide_up(sizes[cut], run), pieces = runs;
    run = divide_up(sizes[cut], runs);
    for (int axis = 0; axis < cut; axis++) pieces *= sizes[axis];

    for (int64_t piece = 0; piece < pieces && op_ok(s->call, NULL); piece++) {
        view windows_part = s->windows, responses_part = s->responses;
        int64_t rest = piece;
        for (int axis = cut; axis >= 0; axis--) {
            int64_t length = axis == cut ? run : 1, count = axis == cut ? runs : sizes[axis],
                    start = rest % count * length;
            length = smaller(length, sizes[axis] - start);
            view_narrow(&windows_part, windows_part.rank - axes + axis, start, length);
            view_narrow(&responses_part, 1 + axis, start, length);
            rest /= count;
        }
        wk_scope scope = wk_scope_begin();
        convolve_piece(s, &windows_part, &responses_part);
        s->call->failure = wk_scope_return(scope, s->call->failure); /* one made in the scope must outlive it */
    }
}

/* ---- Windows of any size ---- */

/* The bias with an axis of size 1 for each of `count` axes after the channels. */
static wk_tensor *bias_over(const wk_tensor *bias, int count) {
    for (int i = 0; bias && i < count; i++) bias = wk_unsqueeze(bias, 1);
    return wk_ref(bias);
}

/* Fills `out`. No tensor is empty. */
static void compute(op_call *call, const convolution *c, const wk_tensor *const *given, const wk_tensor *out) {
    const windows *w = &c->windows;
    workspace s = {call, c, dtype_is_narrow_float(dtype_of(out)) ? WK_F32 : dtype_of(out)};
    wk_dims image_shape = convolution_shape(c, IMAGE);
    s.image =
        c->wanted == IMAGE ? blank_image(call, s.working, &image_shape, 2, w) : padded_image(given[IMAGE], w, NULL);
    s.response = given[RESPONSE] ? given[RESPONSE] : out;
    const wk_tensor *weight = c->wanted == WEIGHT ? wk_zeros_like(out, s.working, NULL) : given[WEIGHT];
    s.weight = wk_reshape(weight, WK_DIMS(c->groups, c->features / c->groups, -1));
    s.bias = bias_over(given[BIAS], w->count + (c->wanted == RESPONSE));
    if (!op_ok(call, s.image) || !op_ok(call, s.weight) || !op_ok(call, s.bias)) return;
    s.windows = *view_of(s.image);
    s.responses = *view_of(s.response);
    view_windows(&s.windows, w);
    move_batch_before_places(&s.windows, w->count);
    move_batch_before_places(&s.responses, w->count);
    convolve_in_pieces(&s);

    if (c->wanted == WEIGHT) op_copy_into(call, view_of(out), wk_reshape(s.weight, convolution_shape(c, WEIGHT)));
    if (c->wanted != IMAGE) return;
    view inside = *view_of(s.image);
    view_inside(&inside, w);
    wk_tensor *sums = op_view(call, s.image, &inside);
    if (!s.bias) op_copy_into(call, view_of(out), sums);
    else op_map_into(call, view_of(out), &(mapping){FORMULA_add, s.working, {sums, s.bias}});
}

/* Like compute, by the device's kernel. False if there is none for these operands. */
static bool try_kernel(op_call *call, const convolution *c, const wk_tensor *const *given, const wk_tensor *out) {
    bool narrow = dtype_is_narrow_float(dtype_of(out));
    if (!op_fusion_enabled || !call->device->backend->convolution || (dtype_of(out) != WK_F32 && !narrow)) return false;
    wk_dims shape = wk_shape_of(out);
    const wk_tensor *result = narrow ? op_empty(call, WK_F32, &shape) : out;
    const view *views[BIAS + 1] = {NULL};
    for (role which = IMAGE; which <= BIAS; which++) {
        const wk_tensor *t = which == c->wanted ? result : dense_f32(given[which]);
        if (!op_ok(call, t)) return true;
        if (t) views[which] = view_of(t);
    }
    convolution_result wanted = c->wanted == IMAGE    ? CONVOLVE_IMAGE
                                : c->wanted == WEIGHT ? CONVOLVE_WEIGHT
                                                      : CONVOLVE_RESPONSE;
    convolution_job job = {wanted, c->groups, &c->windows, views[IMAGE], views[WEIGHT], views[RESPONSE], views[BIAS]};
    if (!op_status(call, call->device->backend->convolution(call->device, &job))) return call->failure != NULL;
    if (narrow) op_copy_into(call, view_of(out), result);
    return true;
}

/* ---- Windows of one tap ---- */

static bool is_pointwise(const windows *w) {
    for (const window_axis *a = w->axes; a < w->axes + w->count; a++)
        if (a->kernel != 1 || a->before || a->after) return false;
    return true;
}

/* The entries of the image that the windows meet, which `w` then describes. */
static wk_tensor *met_entries(op_call *call, const wk_tensor *image, windows *w) {
    view met = *view_of(image);
    for (int i = 0; i < w->count; i++) {
        window_axis *a = &w->axes[i];
        met.shape[2 + i] = a->size = a->places;
        if (a->places > 1) met.strides[2 + i] *= a->stride;
        a->stride = 1;
    }
    return op_view(call, image, &met);
}

/* Like compute: one product for each image and group, straight into `out`. False where the kernel does better, which
 * spreads its vectors over the features or joins the batch's places. */
static bool try_products(op_call *call, const convolution *c, const wk_tensor *const *given, const wk_tensor *out) {
    enum { FEWEST_ROWS = 16, FEWEST_PLACES = 128 };
    const wk_tensor *input = given[c->wanted == IMAGE ? RESPONSE : IMAGE];
    int64_t rows = size_of(out, 1) / c->groups, depth = wk_size(input, 1) / c->groups;
    int64_t places = count_of(out) / (c->batch * size_of(out, 1));
    for (int i = 0; i < c->windows.count; i++)
        if (c->windows.axes[i].size != c->windows.axes[i].places || c->windows.axes[i].stride != 1) return false;
    if (rows < FEWEST_ROWS || (c->batch > 1 && places < FEWEST_PLACES)) return false;
    wk_dims shape = WK_DIMS(c->batch, c->groups, rows, places);
    wk_tensor *weight = wk_reshape(given[WEIGHT], WK_DIMS(c->groups, c->features / c->groups, -1));
    weight = wk_expand(c->wanted == IMAGE ? wk_mT(weight) : weight, WK_DIMS(c->batch, c->groups, rows, depth));
    input = wk_reshape(input, WK_DIMS(c->batch, c->groups, depth, places));
    wk_tensor *bias = given[BIAS] ? wk_expand(wk_reshape(given[BIAS], WK_DIMS(c->groups, rows, 1)), shape) : NULL;
    if (!op_ok(call, weight) || !op_ok(call, input) || !op_ok(call, bias)) return true;
    view result = *view_of(out);
    view_set_contiguous(&result, &shape);
    matmul_job job = {&result, view_of(weight), view_of(input), bias ? view_of(bias) : NULL};
    op_status(call, call->device->backend->matmul(call->device, &job));
    return true;
}

void convolution_fill(op_call *call, convolution c, const wk_tensor *const *operands, const wk_tensor *out) {
    const wk_tensor *given[] = {operands[IMAGE], operands[WEIGHT], operands[RESPONSE], operands[BIAS]};
    for (role which = IMAGE; which <= RESPONSE; which++) {
        if (!given[which] || count_of(given[which]) > 0) continue;
        /* A sum of no terms. */
        op_copy_into(call, view_of(out), given[BIAS] ? bias_over(given[BIAS], c.windows.count) : wk_int(0));
        return;
    }
    if (op_fusion_enabled && is_pointwise(&c.windows)) {
        if (given[IMAGE]) given[IMAGE] = met_entries(call, given[IMAGE], &c.windows);
        if (!op_ok(call, given[IMAGE]) || (c.wanted != WEIGHT && try_products(call, &c, given, out))) return;
    }
    if (!try_kernel(call, &c, given, out)) compute(call, &c, given, out);
}
