/* Convolution as products of a staged box, read through tables of offsets, with panels of features. Toward a response
 * the places are the rows and the taps are summed over; toward a weight it is the other way round. */
#include "backend/cpu/convolution.h"
#include "base/memory.h"

enum { BOX_PLACES = 400, BLOCK_FEATURES = 128, BLOCK_ROWS = 320 };

/* Where the parts of a task's scratch space start. */
typedef struct {
    size_t places, targets, taps, offsets, panel, sums, staged, bytes;
} layout;

static layout lay_out(const boxes *all, int64_t channels, int64_t sums) {
    layout at = {0};
    at.places = reserve_scratch(&at.bytes, all->places + SPARE_OFFSETS, sizeof(int64_t));
    at.targets = reserve_scratch(&at.bytes, all->places + SPARE_OFFSETS, sizeof(int64_t));
    at.taps = reserve_scratch(&at.bytes, channels * all->taps + SPARE_OFFSETS, sizeof(int64_t));
    at.offsets = reserve_scratch(&at.bytes, channels * all->taps + SPARE_OFFSETS, sizeof(int64_t));
    at.panel =
        reserve_scratch(&at.bytes, (all->places + SPARE_OFFSETS) * ISA_PICK(window_panels)->panel_width, sizeof(float));
    at.sums = reserve_scratch(&at.bytes, sums, sizeof(float));
    at.staged = reserve_scratch(&at.bytes, staged_floats(all, channels), sizeof(float));
    return at;
}

typedef struct {
    const correlation *c;
    boxes boxes;
    packed_weight packed; /* with no data, if there is only one box */
    int64_t panels_per_task, parts;
    layout at;
} responding;

/* A weight that one box alone uses is packed a chain at a time, and never leaves the nearest cache. `p` is all but the
 * panel and the start. */
static void multiply_while_packing(const responding *r, void *scratch, gathered_product p, int64_t group,
                                   int64_t feature) {
    const correlation *c = r->c;
    const panel_kernels *kernels = ISA_PICK(window_panels);
    const float *weight = c->weight + group * c->group_stride + feature * c->feature_stride;
    const int64_t *offsets = scratch_at(scratch, r->at.offsets), *taps = p.steps, steps = p.step_count;
    float *bias = scratch_at(scratch, r->at.sums), *panel = bias + kernels->panel_width;
    pack_bias(bias, c, group, feature);
    p.start = bias, p.panel = panel, p.upcoming_stride = c->feature_stride;
    for (int64_t done = 0; done < steps; done += CHAIN_STEPS, p.start = p.sums) {
        p.steps = taps + done;
        p.step_count = smaller(CHAIN_STEPS, steps - done);
        p.upcoming = done + CHAIN_STEPS < steps && !c->flipped ? weight + offsets[done + CHAIN_STEPS] : NULL;
        kernels->gather(panel, weight, c->feature_stride, p.features, offsets + done, p.step_count);
        kernels->multiply(&p);
    }
}

static void respond_in_box(void *context, int64_t task, void *scratch) {
    const responding *r = context;
    const correlation *c = r->c;
    const panel_kernels *kernels = ISA_PICK(window_panels);
    int64_t first = task % r->parts * r->panels_per_task, group = task / r->parts / r->boxes.count;
    int64_t *places = scratch_at(scratch, r->at.places), *targets = scratch_at(scratch, r->at.targets);
    int64_t *taps = scratch_at(scratch, r->at.taps), width = kernels->panel_width, steps = c->channels * r->boxes.taps;
    float *staged = scratch_at(scratch, r->at.staged), *sums = scratch_at(scratch, r->at.panel);

    box b = box_at(&r->boxes, task / r->parts % r->boxes.count);
    planes image = from_channel(&c->image, group, c->channels, 0);
    kernels->stage(staged, &image, c->channels, &r->boxes, &b, 0);
    list_places(places, &r->boxes, &b);
    list_targets(targets, &c->response, &b);
    list_taps(taps, &r->boxes, c->channels, c->flipped);
    if (!r->packed.data) list_weights(scratch_at(scratch, r->at.offsets), c);
    for (int64_t p = first; p < smaller(first + r->panels_per_task, r->packed.panels); p++) {
        int64_t features = smaller(width, c->features - p * width);
        gathered_product product = {sums, NULL, staged, NULL, places, taps, b.places, steps, features};
        if (r->packed.data) {
            product.panel = r->packed.data + (group * r->packed.panels + p) * r->packed.floats;
            product.start = product.panel + steps * width;
            kernels->multiply(&product);
        } else {
            multiply_while_packing(r, scratch, product, group, p * width);
        }
        kernels->scatter(sums, from_channel(&c->response, group, c->features, p * width).data,
                         c->response.channel_stride, features, targets, b.places);
    }
}

status respond_by_panels(const correlation *c) {
    responding r = {c};
    if (!boxes_cut(&r.boxes, c->axes, BOX_PLACES, c->channels)) return STATUS_DECLINED;
    int64_t width = ISA_PICK(window_panels)->panel_width;
    r.packed.panels = divide_up(c->features, width);
    if (r.boxes.count > 1 && !pack_weight(&r.packed, c, r.boxes.taps, false)) return STATUS_NO_MEMORY;
    r.panels_per_task = panels_per_task(&r.packed, c, &r.boxes);
    r.parts = divide_up(r.packed.panels, r.panels_per_task);
    r.at = lay_out(&r.boxes, c->channels, (1 + CHAIN_STEPS) * width);
    bool ran = run_in_shares(c->groups * r.boxes.count * r.parts, r.at.bytes, respond_in_box, &r);
    block_free(r.packed.data, r.packed.bytes);
    return ran ? STATUS_OK : STATUS_NO_MEMORY;
}

typedef struct {
    weight_plan plan;
    layout at;
} correlating;

static void correlate_block(void *context, int64_t task, void *scratch) {
    const correlating *r = context;
    const boxes *all = &r->plan.boxes;
    const panel_kernels *kernels = ISA_PICK(window_panels);
    weight_block block = weight_block_at(&r->plan, task);
    int64_t *places = scratch_at(scratch, r->at.places), *targets = scratch_at(scratch, r->at.targets);
    int64_t *taps = scratch_at(scratch, r->at.taps), width = kernels->panel_width, rows = block.channels * all->taps;
    float *staged = scratch_at(scratch, r->at.staged), *panel = scratch_at(scratch, r->at.panel);

    list_taps(taps, all, block.channels, false);
    for (int64_t number = block.first_box; number < block.end_box; number++) {
        box b = box_at(all, number);
        kernels->stage(staged, &block.image, block.channels, all, &b, 0);
        list_places(places, all, &b);
        list_targets(targets, &block.response, &b);
        for (int64_t first = 0; first < block.features; first += width) {
            float *sums = (float *)scratch_at(scratch, r->at.sums) + first * (rows + SPARE_OFFSETS);
            int64_t features = smaller(width, block.features - first), stride = block.response.channel_stride;
            kernels->gather(panel, block.response.data + first * stride, stride, features, targets, b.places);
            kernels->multiply(&(gathered_product){sums, number > block.first_box ? sums : NULL, staged, panel, taps,
                                                  places, rows, b.places, features});
            stride = r->plan.c->feature_stride;
            if (number == block.end_box - 1)
                kernels->scatter(sums, block.sums + first * stride, stride, features, NULL, rows);
        }
    }
}

status correlate_by_panels(const correlation *c) {
    correlating r = {{c}};
    cut_weight(&r.plan, BLOCK_FEATURES, ISA_PICK(window_panels)->panel_width, BLOCK_ROWS / c->weight_strides[0]);
    if (!boxes_cut(&r.plan.boxes, c->axes, BOX_PLACES, r.plan.channels)) return STATUS_DECLINED;
    int64_t rows = r.plan.channels * r.plan.boxes.taps + SPARE_OFFSETS;
    r.at = lay_out(&r.plan.boxes, r.plan.channels, rows * r.plan.features);
    return sum_weight(&r.plan, r.at.bytes, correlate_block, &r);
}
