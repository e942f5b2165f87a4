/* The CPU's convolution: a job as correlations, the choice of a method, and what the methods share. */
#include "backend/cpu/convolution.h"
#include "backend/cpu/cpu.h"
#include "base/memory.h"
#include <string.h>
#include <wick/modes.h>

enum {
    FEW_FEATURES = 4,      /* of a group: these would leave most of a vector across the features idle */
    MOST_PHASES = 64,      /* with more, each is too small a job */
    WINOGRAD_WIDTH = 16,   /* with fewer channels or features, the transforms cost more than they save */
    WINOGRAD_PLACES = 192, /* likewise for the weight's transform */
    SEGMENT_PRODUCTS = 1 << 24,
    WEIGHT_TASKS = 32,
    SUMMED_PIECE = 4096,
};

/* ---- Toward a response ---- */

int64_t list_weights(int64_t *offsets, const correlation *c) {
    int64_t extent[BOX_AXES] = {c->channels};
    for (int i = 1; i < BOX_AXES; i++) extent[i] = c->axes[i].kernel;
    return list_offsets(offsets, extent, c->weight_strides, 0);
}

void pack_bias(float *row, const correlation *c, int64_t group, int64_t first) {
    for (int64_t f = 0, width = ISA_PICK(window_panels)->panel_width; f < width; f++)
        row[f] = c->bias && first + f < c->features ? c->bias[group * c->features + first + f] : 0;
}

typedef struct {
    const correlation *c;
    const packed_weight *packed;
    const int64_t *offsets;
    int64_t steps;
} packing;

static void pack_panel(void *context, int64_t task, void *scratch) {
    const packing *p = context;
    const correlation *c = p->c;
    const panel_kernels *kernels = ISA_PICK(window_panels);
    int64_t width = kernels->panel_width, group = task / p->packed->panels, first = task % p->packed->panels * width;
    int64_t features = smaller(width, c->features - first);
    float *panel = p->packed->data + task * p->packed->floats, *bias = panel + p->packed->floats - width;
    const float *weight = c->weight + group * c->group_stride + first * c->feature_stride;
    kernels->gather(scratch ? scratch : panel, weight, c->feature_stride, features, p->offsets, p->steps);
    if (scratch)
        ISA_PICK(winograd_f32)->from_taps(panel, p->packed->term_stride, scratch, c->channels, c->flipped, features);
    pack_bias(bias, c, group, first);
}

bool pack_weight(packed_weight *packed, const correlation *c, int64_t taps, bool transformed) {
    int64_t width = ISA_PICK(window_panels)->panel_width, steps = c->channels * taps;
    packed->panels = divide_up(c->features, width);
    packed->term_stride = (c->channels | 1) * width;
    packed->floats = (transformed ? WINOGRAD_TERMS * packed->term_stride : steps * width) + width;
    packed->bytes = 0;
    reserve_scratch(&packed->bytes, c->groups * packed->panels * packed->floats, sizeof(float));
    size_t table = reserve_scratch(&packed->bytes, steps + SPARE_OFFSETS, sizeof(int64_t));
    packed->data = block_allocate(packed->bytes);
    if (!packed->data) return false;
    list_weights(scratch_at(packed->data, table), c);
    packing p = {c, packed, scratch_at(packed->data, table), steps};
    if (run_in_shares(c->groups * packed->panels, transformed ? steps * width * sizeof(float) : 0, pack_panel, &p))
        return true;
    block_free(packed->data, packed->bytes);
    return false;
}

int64_t panels_per_task(const packed_weight *packed, const correlation *c, const boxes *all) {
    enum { TASKS_PER_THREAD = 4 };
    int64_t threads = wk_get_threads();
    return threads == 1 ? packed->panels
                        : divide_up(packed->panels, divide_up(TASKS_PER_THREAD * threads, c->groups * all->count));
}

/* ---- Toward a weight ---- */

void cut_weight(weight_plan *plan, int64_t most_features, int64_t feature_unit, int64_t most_channels) {
    const correlation *c = plan->c;
    plan->features = round_up(divide_up(c->features, divide_up(c->features, most_features)), feature_unit);
    plan->channels = divide_up(c->channels, divide_up(c->channels, larger(most_channels, 1)));
    plan->feature_blocks = divide_up(c->features, plan->features);
    plan->channel_blocks = divide_up(c->channels, plan->channels);
}

weight_block weight_block_at(const weight_plan *plan, int64_t task) {
    const correlation *c = plan->c;
    int64_t channel = task % plan->channel_blocks * plan->channels, rest = task / plan->channel_blocks;
    int64_t feature = rest % plan->feature_blocks * plan->features;
    int64_t group = rest / plan->feature_blocks % c->groups, segment = rest / plan->feature_blocks / c->groups;
    return (weight_block){from_channel(&c->image, group, c->channels, channel),
                          from_channel(&c->response, group, c->features, feature),
                          smaller(plan->features, c->features - feature),
                          smaller(plan->channels, c->channels - channel),
                          segment * plan->boxes_per_segment,
                          smaller((segment + 1) * plan->boxes_per_segment, plan->boxes.count),
                          plan->partials + segment * plan->weight_size + group * c->group_stride +
                              feature * c->feature_stride + channel * c->weight_strides[0]};
}

static inline void add_block(float *restrict to, const float *restrict from) {
    for (int i = 0; i < 16; i++) to[i] += from[i];
}

static void add_segments(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const weight_plan *plan = context;
    int64_t first = task * SUMMED_PIECE, count = smaller(SUMMED_PIECE, plan->weight_size - first);
    float *sums = plan->c->weight + first;
    memcpy(sums, plan->partials + first, (size_t)count * sizeof(float));
    for (int64_t segment = 1; segment < plan->segments; segment++) {
        const float *terms = plan->partials + segment * plan->weight_size + first;
        int64_t i = 0;
        for (; i + 16 <= count; i += 16) add_block(sums + i, terms + i);
        for (; i < count; i++) sums[i] += terms[i];
    }
}

status sum_weight(weight_plan *plan, size_t scratch_bytes, parallel_task *task, void *context) {
    enum { MOVE_PRODUCTS = 32 }; /* as costly as staging or packing an element */
    const correlation *c = plan->c;
    int64_t blocks = c->groups * plan->feature_blocks * plan->channel_blocks, taps = plan->boxes.taps;
    int64_t products =
        plan->features * plan->channels * taps + MOVE_PRODUCTS * (plan->features + plan->channels * taps);
    int64_t segments = plan->boxes.count / divide_up(SEGMENT_PRODUCTS, plan->boxes.places * products);
    segments = larger(smaller(round_up(segments, 2), smaller(divide_up(WEIGHT_TASKS, blocks), plan->boxes.count)), 1);
    plan->boxes_per_segment = divide_up(plan->boxes.count, segments);
    plan->segments = divide_up(plan->boxes.count, plan->boxes_per_segment);
    plan->weight_size = c->groups * c->group_stride;
    plan->partials = c->weight;
    if (plan->segments == 1) return run_in_shares(blocks, scratch_bytes, task, context) ? STATUS_OK : STATUS_NO_MEMORY;

    size_t bytes = (size_t)(plan->segments * plan->weight_size) * sizeof(float);
    plan->partials = block_allocate(bytes);
    bool ran = plan->partials && run_in_shares(blocks * plan->segments, scratch_bytes, task, context);
    if (ran) run_in_shares(divide_up(plan->weight_size, SUMMED_PIECE), 0, add_segments, plan);
    block_free(plan->partials, bytes);
    return ran ? STATUS_OK : STATUS_NO_MEMORY;
}

/* ---- Choosing a method ---- */

static bool suits_winograd(const correlation *c) {
    for (const window_axis *a = c->axes + 2; a < c->axes + BOX_AXES; a++)
        if (a->kernel != 3 || a->stride != 1 || a->dilation != 1 || a->places < 4) return false;
    int64_t places = c->axes[0].places * c->axes[1].places * c->axes[2].places * c->axes[3].places;
    return c->axes[1].kernel == 1 && smaller(c->channels, c->features) >= WINOGRAD_WIDTH && places >= WINOGRAD_PLACES;
}

static bool suits_sites(const correlation *c) { return c->features <= FEW_FEATURES && c->axes[LAST_AXIS].places > 1; }

static status respond(const correlation *c) {
    status done = suits_winograd(c) ? respond_by_winograd(c) : STATUS_DECLINED;
    return done != STATUS_DECLINED ? done : suits_sites(c) ? respond_by_sites(c) : respond_by_panels(c);
}

static status correlate(const correlation *c) {
    status done = suits_winograd(c) ? correlate_by_winograd(c) : STATUS_DECLINED;
    return done != STATUS_DECLINED ? done : suits_sites(c) ? correlate_by_sites(c) : correlate_by_panels(c);
}

/* ---- Toward an image ---- */

/* Turns one axis of `turned` into that of the image's entries phase, phase + stride... Each of those meets the same few
 * taps of the forward axis `a`. False if it meets none. */
static bool take_phase(correlation *turned, int axis, const window_axis *a, int64_t phase) {
    int64_t first = 0, apart = 1;
    while (first < a->kernel && (phase + a->before - first * a->dilation) % a->stride != 0) first++;
    while (apart * a->dilation % a->stride != 0) apart++;
    window_axis *own = &turned->axes[axis];
    *own = (window_axis){a->places, divide_up(a->kernel - first, apart), 1, apart * a->dilation / a->stride,
                         .places = divide_up(a->size - phase, a->stride)};
    own->before = (own->kernel - 1) * own->dilation - (phase + a->before - first * a->dilation) / a->stride;
    turned->response.data += phase * turned->response.strides[axis];
    turned->response.strides[axis] *= a->stride;
    if (first == a->kernel) return false;
    turned->weight += first * turned->weight_strides[axis];
    turned->weight_strides[axis] *= apart;
    return true;
}

/* Only for an image whose entries all start as the bias. */
static void fill_image(const correlation *c) {
    int64_t channels = c->groups * c->channels;
    for (int64_t plane = 0; plane < c->axes[0].size * channels; plane++) {
        float *to = c->image.data + plane * c->image.channel_stride;
        if (!c->bias) memset(to, 0, (size_t)c->image.channel_stride * sizeof(float));
        for (int64_t i = 0; c->bias && i < c->image.channel_stride; i++) to[i] = c->bias[plane % channels];
    }
}

static bool phase_of(correlation *turned, const correlation *c, int64_t number) {
    *turned = *c;
    turned->channels = c->features, turned->features = c->channels;
    turned->image = c->response, turned->response = c->image;
    turned->feature_stride = c->weight_strides[0], turned->weight_strides[0] = c->feature_stride;
    turned->flipped = true;
    bool has_taps = true;
    for (int i = LAST_AXIS; i > 0; i--) {
        int64_t phases = smaller(c->axes[i].stride, c->axes[i].size);
        has_taps &= take_phase(turned, i, &c->axes[i], number % phases);
        number /= phases;
    }
    return has_taps;
}

static status spread_to_image(const correlation *c) {
    int64_t phases = 1;
    for (int i = 1; i < BOX_AXES; i++) {
        if (c->axes[i].stride > MOST_PHASES) return STATUS_DECLINED;
        phases *= smaller(c->axes[i].stride, c->axes[i].size);
    }
    if (phases > MOST_PHASES) return STATUS_DECLINED;
    correlation turned;
    bool whole = true;
    for (int64_t phase = 0; phase < phases; phase++) whole &= phase_of(&turned, c, phase);
    if (!whole) fill_image(c);
    status done = STATUS_OK;
    for (int64_t phase = 0; phase < phases && done == STATUS_OK; phase++)
        if (phase_of(&turned, c, phase)) done = respond(&turned);
    return done;
}

static bool is_plain(const window_axis *a) {
    return a->kernel == 1 && a->stride == 1 && a->before == 0 && a->size == a->places;
}

/* Where the last spatial axes have one tap, they are one long row. */
static void join_plain_axes(window_axis axes[BOX_AXES]) {
    window_axis *last = &axes[LAST_AXIS];
    for (window_axis *a = last - 1; a > axes && is_plain(a) && is_plain(last); a--) {
        last->size = last->places *= a->size;
        a->size = a->places = 1;
    }
}

status cpu_convolution(device *self, const convolution_job *job) {
    (void)self;
    correlation c = {.groups = job->groups,
                     .channels = job->weight->shape[1],
                     .features = job->weight->shape[0] / job->groups,
                     .bias = job->bias ? view_data(job->bias) : NULL,
                     .weight = view_data(job->weight)};
    box_axes(c.axes, job->image->shape[0], job->windows);
    join_plain_axes(c.axes);
    c.image = planes_of(view_data(job->image), c.groups * c.channels, c.axes, false);
    c.response = planes_of(view_data(job->response), c.groups * c.features, c.axes, true);
    int64_t stride = 1;
    for (int i = LAST_AXIS; i >= 0; i--) {
        c.weight_strides[i] = stride;
        stride *= i > 0 ? c.axes[i].kernel : c.channels;
    }
    c.feature_stride = stride;
    c.group_stride = stride * c.features;
    return job->wanted == CONVOLVE_RESPONSE ? respond(&c)
           : job->wanted == CONVOLVE_WEIGHT ? correlate(&c)
                                            : spread_to_image(&c);
}
