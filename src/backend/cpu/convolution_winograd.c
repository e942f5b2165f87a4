/* 3 x 3 convolution by Winograd's F(2x2, 3x3), which takes 16 products for a tile of 2 x 2 places instead of 36. Its
 * factors are 1 and 1/2, so it is about as accurate as the plain sum; the larger tiles are not. It would turn an
 * infinity into NaN, so it declines once a result is not finite.
 *
 * Here a box's places are tiles. Each term of a tile has its own matrix product, over the channels or over the tiles.
 */
#include "backend/cpu/convolution.h"
#include "base/memory.h"
#include <stdatomic.h>
#include <string.h>

enum {
    BOX_TILES = 64,
    BLOCK_WIDTH = 64,         /* of the weight, in features and in channels */
    CACHED_FLOATS = 80 << 10, /* more terms than this are used for several panels while they are in the cache */
    LINE_FLOATS = 16,
};

/* The sizes of a task's scratch space, and where its parts start. */
typedef struct {
    const correlation *c;
    const boxes *boxes;
    int64_t width, tile_stride, image_term, panel_term; /* the strides among the terms of the image and of a panel */
    size_t corners, places, targets, tile_starts, counting, staged, panel, image, terms, sums, bytes;
    atomic_bool not_finite;
} workspace;

static bool cut_tiles(boxes *all, const correlation *c) {
    window_axis axes[BOX_AXES];
    memcpy(axes, c->axes, sizeof axes);
    for (window_axis *a = axes + 2; a < axes + BOX_AXES; a++)
        a->kernel = 4, a->stride = 2, a->places = divide_up(a->places, 2);
    return boxes_cut(all, axes, BOX_TILES, 1);
}

/* For this many channels at once, and `panels` panels of terms. */
static void lay_out(workspace *w, int64_t channels, int64_t panels) {
    int64_t tiles = w->boxes->places, width = w->width = ISA_PICK(window_panels)->panel_width;
    w->tile_stride = round_up(channels, width) | LINE_FLOATS;
    w->image_term = (tiles * w->tile_stride) | LINE_FLOATS;
    w->panel_term = ((tiles + SPARE_OFFSETS) * width) | LINE_FLOATS;
    w->corners = reserve_scratch(&w->bytes, tiles + SPARE_OFFSETS, sizeof(int64_t));
    w->places = reserve_scratch(&w->bytes, 4 * tiles, sizeof(int64_t));
    w->targets = reserve_scratch(&w->bytes, 4 * tiles + SPARE_OFFSETS, sizeof(int64_t));
    w->tile_starts = reserve_scratch(&w->bytes, tiles + SPARE_OFFSETS, sizeof(int64_t));
    w->counting = reserve_scratch(&w->bytes, channels + SPARE_OFFSETS, sizeof(int64_t));
    w->staged = reserve_scratch(&w->bytes, staged_floats(w->boxes, width), sizeof(float));
    w->panel = reserve_scratch(&w->bytes, larger(w->boxes->plane, BLOCK_WIDTH * WINOGRAD_TAPS) * width, sizeof(float));
    w->image = reserve_scratch(&w->bytes, WINOGRAD_TERMS * w->image_term, sizeof(float));
    w->terms = reserve_scratch(&w->bytes, panels * WINOGRAD_TERMS * w->panel_term, sizeof(float));
    atomic_init(&w->not_finite, false);
}

static void list_evenly(int64_t *offsets, int64_t count, int64_t apart) {
    list_offsets(offsets, (const int64_t[]){1, 1, 1, count}, (const int64_t[]){0, 0, 0, apart}, 0);
}

/* Fills the image's terms, and the tables that a product reads them by. */
static void transform_image(const workspace *w, void *scratch, const planes *image, int64_t channels, const box *b) {
    const panel_kernels *kernels = ISA_PICK(window_panels);
    float *staged = scratch_at(scratch, w->staged), *panel = scratch_at(scratch, w->panel);
    int64_t *corners = scratch_at(scratch, w->corners), pitch = w->boxes->pitch[2];
    list_places(corners, w->boxes, b);
    list_evenly(scratch_at(scratch, w->tile_starts), b->places, w->tile_stride);
    list_evenly(scratch_at(scratch, w->counting), channels, 1);
    for (int64_t first = 0; first < channels; first += w->width) {
        int64_t count = smaller(w->width, channels - first);
        planes some = from_channel(image, 0, 0, first);
        kernels->stage(staged, &some, count, w->boxes, b, 0);
        kernels->gather(panel, staged, w->boxes->plane, count, NULL, corners[b->places - 1] + 3 * pitch + 4);
        ISA_PICK(winograd_f32)
            ->from_image((float *)scratch_at(scratch, w->image) + first, w->image_term, w->tile_stride, panel, corners,
                         b->places, pitch, count);
    }
}

/* Lists the targets of the places that the tiles cover, and returns their count. Each tile's four places are numbered
 * among those; one past the response's edge gets the count. */
static int64_t list_covered(const workspace *w, void *scratch, const box *tiles) {
    box b = *tiles;
    for (int i = 2; i < BOX_AXES; i++) {
        b.start[i] *= 2;
        b.extent[i] = smaller(2 * b.extent[i], w->c->axes[i].places - b.start[i]);
    }
    list_targets(scratch_at(scratch, w->targets), &w->c->response, &b);
    int64_t *places = scratch_at(scratch, w->places), height = b.extent[2], width = b.extent[3];
    int64_t count = b.extent[0] * b.extent[1] * height * width;
    for (int64_t first = 0; first < count; first += height * width)
        for (int64_t y = 0; y < height; y += 2)
            for (int64_t x = 0; x < width; x += 2)
                for (int i = 0; i < 4; i++)
                    *places++ =
                        y + i / 2 < height && x + i % 2 < width ? first + (y + i / 2) * width + x + i % 2 : count;
    return count;
}

/* ---- Toward a response ---- */

typedef struct {
    workspace space;
    boxes boxes;
    packed_weight packed;
    int64_t panels_per_task, parts, panels_at_once;
} responding;

static void respond_with_panels(responding *r, void *scratch, int64_t group, int64_t first, int64_t count,
                                int64_t tiles, int64_t covered) {
    const workspace *w = &r->space;
    const correlation *c = w->c;
    const panel_kernels *kernels = ISA_PICK(window_panels);
    const float *weights = r->packed.data + (group * r->packed.panels + first) * r->packed.floats;
    float *terms = scratch_at(scratch, w->terms), *panel = scratch_at(scratch, w->panel);
    for (int64_t term = 0; term < WINOGRAD_TERMS; term++) {
        for (int64_t p = 0; p < count; p++) {
            kernels->multiply(&(gathered_product){terms + (p * WINOGRAD_TERMS + term) * w->panel_term, NULL,
                                                  (float *)scratch_at(scratch, w->image) + term * w->image_term,
                                                  weights + p * r->packed.floats + term * r->packed.term_stride,
                                                  scratch_at(scratch, w->tile_starts), scratch_at(scratch, w->counting),
                                                  tiles, c->channels, c->features - (first + p) * w->width});
        }
    }
    for (int64_t p = 0; p < count; p++) {
        int64_t feature = (first + p) * w->width;
        if (!ISA_PICK(winograd_f32)
                 ->to_response(panel, scratch_at(scratch, w->places), terms + p * WINOGRAD_TERMS * w->panel_term,
                               w->panel_term, tiles, weights + (p + 1) * r->packed.floats - w->width,
                               smaller(w->width, c->features - feature)))
            atomic_store(&r->space.not_finite, true);
        kernels->scatter(panel, from_channel(&c->response, group, c->features, feature).data,
                         c->response.channel_stride, smaller(w->width, c->features - feature),
                         scratch_at(scratch, w->targets), covered);
    }
}

static void respond_in_box(void *context, int64_t task, void *scratch) {
    responding *r = context;
    const correlation *c = r->space.c;
    int64_t first = task % r->parts * r->panels_per_task, end = smaller(first + r->panels_per_task, r->packed.panels);
    int64_t group = task / r->parts / r->boxes.count;
    box b = box_at(&r->boxes, task / r->parts % r->boxes.count);
    planes image = from_channel(&c->image, group, c->channels, 0);
    transform_image(&r->space, scratch, &image, c->channels, &b);
    int64_t covered = list_covered(&r->space, scratch, &b);
    for (; first < end; first += r->panels_at_once)
        respond_with_panels(r, scratch, group, first, smaller(r->panels_at_once, end - first), b.places, covered);
}

status respond_by_winograd(const correlation *c) {
    responding r = {{c, &r.boxes}};
    if (!cut_tiles(&r.boxes, c)) return STATUS_DECLINED;
    if (!pack_weight(&r.packed, c, WINOGRAD_TAPS, true)) return STATUS_NO_MEMORY;
    bool cached = WINOGRAD_TERMS * r.boxes.places * c->channels <= CACHED_FLOATS;
    r.panels_at_once = cached ? 1 : BLOCK_WIDTH / ISA_PICK(window_panels)->panel_width;
    r.panels_per_task = panels_per_task(&r.packed, c, &r.boxes);
    r.parts = divide_up(r.packed.panels, r.panels_per_task);
    lay_out(&r.space, c->channels, r.panels_at_once);
    bool ran = run_in_shares(c->groups * r.boxes.count * r.parts, r.space.bytes, respond_in_box, &r);
    block_free(r.packed.data, r.packed.bytes);
    return !ran ? STATUS_NO_MEMORY : r.space.not_finite ? STATUS_DECLINED : STATUS_OK;
}

/* ---- Toward a weight ---- */

typedef struct {
    workspace space;
    weight_plan plan;
    int64_t sum_term;
} correlating;

static float *sums_of(const correlating *r, void *scratch, int64_t feature) {
    return (float *)scratch_at(scratch, r->space.sums) + feature / r->space.width * WINOGRAD_TERMS * r->sum_term;
}

static void correlate_box(const correlating *r, void *scratch, const weight_block *block, int64_t number) {
    const workspace *w = &r->space;
    const panel_kernels *kernels = ISA_PICK(window_panels);
    float *terms = scratch_at(scratch, w->terms), *panel = scratch_at(scratch, w->panel);
    box b = box_at(w->boxes, number);
    transform_image(w, scratch, &block->image, block->channels, &b);
    int64_t covered = list_covered(w, scratch, &b), stride = block->response.channel_stride;
    memset(panel + covered * w->width, 0, (size_t)w->width * sizeof(float));
    for (int64_t first = 0; first < block->features; first += w->width) {
        int64_t features = smaller(w->width, block->features - first);
        kernels->gather(panel, block->response.data + first * stride, stride, features, scratch_at(scratch, w->targets),
                        covered);
        ISA_PICK(winograd_f32)
            ->from_response(terms, w->panel_term, panel, scratch_at(scratch, w->places), b.places, features);
        for (int64_t term = 0; term < WINOGRAD_TERMS; term++) {
            float *sums = sums_of(r, scratch, first) + term * r->sum_term;
            kernels->multiply(&(gathered_product){sums, number > block->first_box ? sums : NULL,
                                                  (float *)scratch_at(scratch, w->image) + term * w->image_term,
                                                  terms + term * w->panel_term, scratch_at(scratch, w->counting),
                                                  scratch_at(scratch, w->tile_starts), block->channels, b.places,
                                                  features});
        }
    }
}

static void correlate_block(void *context, int64_t task, void *scratch) {
    correlating *r = context;
    weight_block block = weight_block_at(&r->plan, task);
    for (int64_t number = block.first_box; number < block.end_box; number++) correlate_box(r, scratch, &block, number);
    float *taps = scratch_at(scratch, r->space.panel);
    int64_t stride = r->plan.c->feature_stride;
    for (int64_t first = 0; first < block.features; first += r->space.width) {
        if (!ISA_PICK(winograd_f32)
                 ->to_taps(taps, sums_of(r, scratch, first), r->sum_term, block.channels,
                           smaller(r->space.width, block.features - first)))
            atomic_store(&r->space.not_finite, true);
        ISA_PICK(window_panels)
            ->scatter(taps, block.sums + first * stride, stride, smaller(r->space.width, block.features - first), NULL,
                      block.channels * WINOGRAD_TAPS);
    }
}

status correlate_by_winograd(const correlation *c) {
    correlating r = {{c, &r.plan.boxes}, {c}};
    if (!cut_tiles(&r.plan.boxes, c)) return STATUS_DECLINED;
    cut_weight(&r.plan, BLOCK_WIDTH, ISA_PICK(window_panels)->panel_width, BLOCK_WIDTH);
    lay_out(&r.space, r.plan.channels, 1);
    r.sum_term = ((r.plan.channels + SPARE_OFFSETS) * r.space.width) | LINE_FLOATS;
    r.space.sums =
        reserve_scratch(&r.space.bytes, r.plan.features / r.space.width * WINOGRAD_TERMS * r.sum_term, sizeof(float));
    status done = sum_weight(&r.plan, r.space.bytes, correlate_block, &r);
    return done == STATUS_OK && r.space.not_finite ? STATUS_DECLINED : done;
}
