/* The filters of resizing, as tables of which old entries each new one takes and with what weights.
 * Coordinates follow PyTorch's, down to their rounding, since that decides which entries are taken. */
#include "ops/resample.h"
#include "ops/windows.h"
#include <math.h>

/* The old entries from `first` that a new one takes. Those beyond an end stand for the entry at that end. */
typedef struct {
    int64_t first, count;
    double center; /* what the weights are measured from; each filter has its own use for it */
} footprint;

static double rounded(const resampling *r, double value) { return r->single ? (float)value : value; }

/* The distance between new entries, in old ones. */
static double step_of(const resampling *r) {
    if (r->align_corners) return r->to > 1 ? rounded(r, (double)(r->from - 1) / (double)(r->to - 1)) : 0;
    return rounded(r, r->factor > 0 ? 1 / r->factor : (double)r->from / (double)r->to);
}

static int64_t clamped(const resampling *r, int64_t entry) { return larger(0, smaller(entry, r->from - 1)); }

static footprint nearest_footprint(const resampling *r, double i) {
    double at = rounded(r, (r->filter == FILTER_NEAREST ? i : i + 0.5) * step_of(r));
    return (footprint){(int64_t)at, 1};
}

static footprint narrow_footprint(const resampling *r, double i) {
    double at = rounded(r, r->align_corners ? i * step_of(r) : (i + 0.5) * step_of(r) - 0.5);
    if (r->filter == FILTER_CUBIC) return (footprint){(int64_t)floor(at) - 1, 4, at};
    at = fmax(at, 0);
    return (footprint){(int64_t)at, 2, at};
}

static footprint wide_footprint(const resampling *r, double i) {
    int lobes = 1 + (int)(r->filter - FILTER_WIDE_LINEAR);
    double center = rounded(r, (i + 0.5) * step_of(r)), reach = rounded(r, lobes * fmax(step_of(r), 1));
    int64_t first = larger((int64_t)(rounded(r, center - reach) + 0.5), 0);
    int64_t end = smaller((int64_t)(rounded(r, center + reach) + 0.5), r->from);
    return (footprint){first, larger(end - first, 0), center};
}

/* floor(i * from / to) and the remainder, without the product. Sizes that fit in memory keep the rest in range. */
static int64_t scaled_down(const resampling *r, int64_t i, bool *exact) {
    uint64_t part = (uint64_t)i * (uint64_t)(r->from % r->to);
    *exact = part % (uint64_t)r->to == 0;
    return i * (r->from / r->to) + (int64_t)(part / (uint64_t)r->to);
}

static footprint adaptive_footprint(const resampling *r, int64_t i) {
    bool exact;
    int64_t first = scaled_down(r, i, &exact), end = scaled_down(r, i + 1, &exact);
    return (footprint){first, end + !exact - first};
}

static footprint covered_footprint(const resampling *r, double i) {
    double step = step_of(r), start = i * step;
    int64_t first = (int64_t)start;
    if (r->filter == FILTER_COVERED)
        return (footprint){first, smaller((int64_t)ceil(start + step), r->from) - first, start};
    double beyond =
        (float)(i + 1 - (double)(first + 1) / step); /* how far the new entry reaches past the first old one */
    return (footprint){first, 2, (double)first + (beyond > 0 ? beyond - floor(beyond) : 0)};
}

static footprint footprint_of(const resampling *r, int64_t i) {
    if (r->filter <= FILTER_NEAREST_EXACT) return nearest_footprint(r, (double)i);
    if (r->filter <= FILTER_CUBIC) return narrow_footprint(r, (double)i);
    if (r->filter <= FILTER_WIDE_LANCZOS) return wide_footprint(r, (double)i);
    return r->filter == FILTER_ADAPTIVE ? adaptive_footprint(r, i) : covered_footprint(r, (double)i);
}

/* Keys's cubic, whose slope at a distance of 1 is `slope`: -0.75 in OpenCV and PyTorch, -0.5 in Pillow. */
static double cubic(double x, double slope) {
    if (x <= 1) return (1 - x) * (1 + x - (slope + 2) * x * x);
    return x < 2 ? slope * (x - 1) * (x - 2) * (x - 2) : 0;
}

static double sinc(double x) { return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x); }

/* An old entry's weight, before the weights of a footprint are scaled to add up to 1. */
static double weight_of(const resampling *r, const footprint *f, int64_t entry) {
    double at = (double)entry, near = fabs(at - f->center), wide = fabs(at + 0.5 - f->center) / fmax(step_of(r), 1);
    switch (r->filter) {
    case FILTER_LINEAR:
    case FILTER_COVERED_GROW: return 1 - near;
    case FILTER_CUBIC: return cubic(near, -0.75);
    case FILTER_WIDE_LINEAR: return fmax(1 - wide, 0);
    case FILTER_WIDE_CUBIC: return cubic(wide, -0.5);
    case FILTER_WIDE_LANCZOS: return wide < 3 ? sinc(wide) * sinc(wide / 3) : 0;
    case FILTER_COVERED: return fmin(at + 1, f->center + step_of(r)) - fmax(at, f->center);
    default: return 1;
    }
}

/* Fills one column of the tables (taps, to). A tap that it does not need names entry `from`, where a zero is put: a
 * weight of 0 alone would turn an infinity into NaN. */
static void fill_column(const resampling *r, int64_t i, int64_t taps, int64_t *entries, double *weights) {
    footprint f = footprint_of(r, i);
    double total = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        entries[tap * r->to] = tap < f.count ? clamped(r, f.first + tap) : r->from;
        weights[tap * r->to] = tap < f.count ? weight_of(r, &f, f.first + tap) : 0;
        total += weights[tap * r->to];
    }
    for (int64_t tap = 0; tap < taps && total != 0; tap++) weights[tap * r->to] /= total;
    for (int64_t tap = 0; tap < taps && r->filter >= FILTER_COVERED; tap++) /* OpenCV's weights are f32 */
        weights[tap * r->to] = (float)weights[tap * r->to];
}

/* Rounds the weights to as many binary places as let the largest fit an int16_t, and at most 22. Taps that name one
 * entry, at an end, are merged first. */
static void quantize(const int64_t *entries, double *weights, int64_t taps, int64_t columns) {
    double largest = 0;
    for (int64_t i = taps * columns - 1; i >= 0; i--) {
        if (i >= columns && entries[i] == entries[i - columns]) weights[i - columns] += weights[i], weights[i] = 0;
        largest = fmax(largest, weights[i]);
    }
    int places = 0;
    while (places < 22 && round(ldexp(largest, places + 1)) <= INT16_MAX) places++;
    for (int64_t i = 0; i < taps * columns; i++) weights[i] = ldexp(round(ldexp(weights[i], places)), -places);
}

static wk_tensor *round_to_byte(const wk_tensor *input) {
    return wk_clamp(wk_floor(wk_add(input, wk_float(0.5))), wk_int(0), wk_int(UINT8_MAX));
}

/* The sum over the taps of weights * input[entries], along `axis`, counted from the end. */
static wk_tensor *weighted_sum(const wk_tensor *input, int axis, const wk_tensor *entries, const wk_tensor *weights) {
    enum { FEW_TAPS = 6 };
    if (is_failure(entries)) return wk_ref(entries);
    int64_t taps = wk_size(entries, 0);
    weights = wk_cast(weights, wk_dtype_of(input));
    for (int i = -1; i > axis; i--) weights = wk_unsqueeze(weights, -1);
    if (taps > FEW_TAPS) {
        wk_tensor *taken =
            wk_unflatten(wk_index_select(input, axis, wk_flatten(entries, 0, -1)), axis, wk_shape_of(entries));
        return wk_sum(wk_mul(taken, weights), WK_DIMS(axis - 1), false);
    }
    wk_tensor *sum = NULL;
    for (int64_t tap = 0; tap < taps; tap++) {
        wk_tensor *taken = wk_index_select(input, axis, wk_select(entries, 0, tap)), *before = sum;
        wk_tensor *weight = wk_select(weights, 0, tap);
        sum = before ? wk_addcmul(before, taken, weight, NULL) : wk_mul(taken, weight);
        wk_release(before);
        wk_release(taken);
    }
    return sum;
}

wk_tensor *resample(op_call *call, const wk_tensor *input, int axis, const resampling *r) {
    if (!op_ok(call, input)) return NULL;
    if (!op_should_run(call, input)) { /* with no values, any size takes no tables */
        wk_dims shape = wk_shape_of(input);
        shape.at[shape.count + axis] = r->to;
        return contiguous_copy(wk_expand(wk_narrow(input, axis, 0, 1), shape));
    }
    /* Refuses a size beyond memory before the loop below would go through it. */
    wk_release(host_table(call, WK_I64, WK_DIMS(r->to)));
    int64_t taps = 1, fewest = INT64_MAX;
    for (int64_t i = 0; i < r->to && op_ok(call, NULL); i++) {
        int64_t count = footprint_of(r, i).count;
        taps = larger(taps, count);
        fewest = smaller(fewest, count);
    }
    wk_tensor *entries = host_table(call, WK_I64, WK_DIMS(taps, r->to)),
              *weights = host_table(call, WK_F64, WK_DIMS(taps, r->to));
    if (!entries || !weights) return NULL;
    int64_t *entry_data = view_data(view_of(entries));
    double *weight_data = view_data(view_of(weights));
    for (int64_t i = 0; i < r->to; i++) fill_column(r, i, taps, entry_data + i, weight_data + i);
    if (r->fixed_point) quantize(entry_data, weight_data, taps, r->to);

    const wk_device *where = device_handle(call->device);
    entries = wk_to_device(entries, where);
    if (can_weigh_entries(input)) return weigh_entries(input, axis, entries, wk_to_device(weights, where));
    if (r->filter <= FILTER_NEAREST_EXACT) return wk_index_select(input, axis, wk_select(entries, 0, 0));
    if (fewest < taps) {
        wk_dims pad = {-2 * axis};
        pad.at[pad.count - 1] = 1;
        input = wk_pad(input, pad, WK_PAD_CONSTANT, NULL);
    }
    wk_tensor *result = weighted_sum(input, axis, entries, wk_to_device(weights, where));
    return r->fixed_point ? round_to_byte(result) : result;
}
