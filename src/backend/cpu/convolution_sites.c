/* Convolution with few features in a group, such as a depthwise one: each feature on its own, along the last axis. */
#include "backend/cpu/convolution.h"
#include <string.h>

enum { BOX_PLACES = 4096, TASK_PRODUCTS = 1 << 18, BLOCK_CHANNELS = 4 };

/* Where the parts of a task's scratch space start. */
typedef struct {
    size_t sites, taps, offsets, weights, staged, bytes;
} layout;

static layout lay_out(const boxes *all, int64_t channels) {
    layout at = {0};
    int64_t rows = all->places / all->extent[LAST_AXIS], lanes = ISA_PICK(window_panels)->lanes;
    at.sites =
        reserve_scratch(&at.bytes, rows * divide_up(all->extent[LAST_AXIS], lanes) + SPARE_OFFSETS, sizeof(site));
    at.taps = reserve_scratch(&at.bytes, channels * all->taps + SPARE_OFFSETS, sizeof(int64_t));
    at.offsets = reserve_scratch(&at.bytes, channels * all->taps + SPARE_OFFSETS, sizeof(int64_t));
    at.weights = reserve_scratch(&at.bytes, channels * all->taps, sizeof(float));
    at.staged = reserve_scratch(&at.bytes, staged_floats(all, channels), sizeof(float));
    return at;
}

static site_windows windows_in(void *scratch, const layout *at, const correlation *c, const boxes *all,
                               int64_t channels) {
    list_taps(scratch_at(scratch, at->taps), all, channels, c->flipped);
    return (site_windows){scratch_at(scratch, at->staged),
                          scratch_at(scratch, at->sites),
                          scratch_at(scratch, at->taps),
                          0,
                          channels * all->taps,
                          c->axes[LAST_AXIS].stride,
                          c->response.strides[LAST_AXIS]};
}

typedef struct {
    const correlation *c;
    boxes boxes;
    int64_t groups_per_task, parts;
    layout at;
} responding;

static void respond_in_box(void *context, int64_t task, void *scratch) {
    const responding *r = context;
    const correlation *c = r->c;
    const panel_kernels *kernels = ISA_PICK(window_panels);
    box b = box_at(&r->boxes, task / r->parts);
    site_windows w = windows_in(scratch, &r->at, c, &r->boxes, c->channels);
    w.site_count = list_sites(scratch_at(scratch, r->at.sites), &r->boxes, &b, &c->response, kernels->lanes, true);
    int64_t *offsets = scratch_at(scratch, r->at.offsets), first = task % r->parts * r->groups_per_task;
    float *weights = scratch_at(scratch, r->at.weights);
    list_weights(offsets, c);
    for (int64_t group = first; group < smaller(first + r->groups_per_task, c->groups); group++) {
        planes image = from_channel(&c->image, group, c->channels, 0);
        kernels->stage(scratch_at(scratch, r->at.staged), &image, c->channels, &r->boxes, &b, 0);
        for (int64_t f = 0; f < c->features; f++) {
            const float *weight = c->weight + group * c->group_stride + f * c->feature_stride;
            for (int64_t t = 0; t < w.tap_count; t++) weights[t] = weight[offsets[t]];
            ISA_PICK(window_sites)
                ->weigh(from_channel(&c->response, group, c->features, f).data, &w, weights,
                        c->bias ? c->bias[group * c->features + f] : 0);
        }
    }
}

status respond_by_sites(const correlation *c) {
    responding r = {c};
    if (!boxes_cut(&r.boxes, c->axes, BOX_PLACES, c->channels)) return STATUS_DECLINED;
    r.groups_per_task = divide_up(TASK_PRODUCTS, r.boxes.places * (r.boxes.taps + 4) * c->channels * c->features);
    r.parts = divide_up(c->groups, r.groups_per_task);
    r.at = lay_out(&r.boxes, c->channels);
    return run_in_shares(r.boxes.count * r.parts, r.at.bytes, respond_in_box, &r) ? STATUS_OK : STATUS_NO_MEMORY;
}

typedef struct {
    weight_plan plan;
    layout at;
} correlating;

static void correlate_block(void *context, int64_t task, void *scratch) {
    const correlating *r = context;
    const correlation *c = r->plan.c;
    const panel_kernels *kernels = ISA_PICK(window_panels);
    weight_block block = weight_block_at(&r->plan, task);
    site_windows w = windows_in(scratch, &r->at, c, &r->plan.boxes, block.channels);
    for (int64_t f = 0; f < block.features; f++)
        memset(block.sums + f * c->feature_stride, 0, (size_t)w.tap_count * sizeof(float));
    for (int64_t number = block.first_box; number < block.end_box; number++) {
        box b = box_at(&r->plan.boxes, number);
        kernels->stage(scratch_at(scratch, r->at.staged), &block.image, block.channels, &r->plan.boxes, &b, 0);
        w.site_count =
            list_sites(scratch_at(scratch, r->at.sites), &r->plan.boxes, &b, &c->response, kernels->lanes, false);
        for (int64_t f = 0; f < block.features; f++)
            ISA_PICK(window_sites)
                ->correlate(block.sums + f * c->feature_stride, &w,
                            block.response.data + f * c->response.channel_stride);
    }
}

status correlate_by_sites(const correlation *c) {
    correlating r = {{c}};
    cut_weight(&r.plan, c->features, 1, BLOCK_CHANNELS);
    if (!boxes_cut(&r.plan.boxes, c->axes, BOX_PLACES, r.plan.channels)) return STATUS_DECLINED;
    r.at = lay_out(&r.plan.boxes, r.plan.channels);
    return sum_weight(&r.plan, r.at.bytes, correlate_block, &r);
}
