/* Cutting the places of sliding windows into boxes, for convolution and pooling.
 *
 * What a box's windows cover is staged: copied, with its padding, into scratch space. Tap t of place p then lies at
 * place_offsets[p] + tap_offsets[t], whatever the strides, dilations and edges, and no element is repeated. */
#pragma once
#include "base/integers.h"
#include "tensor/layer_jobs.h"

/* The batch, as an axis with one tap, and then the spatial axes. Those that a job lacks have size 1. */
enum { BOX_AXES = SPATIAL_AXES + 1, LAST_AXIS = BOX_AXES - 1 };

/* An image or a response. */
typedef struct {
    float *data;
    int64_t channel_stride, strides[BOX_AXES];
} planes;

typedef struct {
    window_axis axes[BOX_AXES]; /* `before` may be negative, and `after` is not used */
    int64_t extent[BOX_AXES];   /* of a whole box, in places */
    int64_t pitch[BOX_AXES];    /* the strides of a staged channel */
    int64_t count, places, taps;
    int64_t plane; /* from one staged channel to the next */
} boxes;

typedef struct {
    int64_t start[BOX_AXES], extent[BOX_AXES], places;
} box;

/* A vector of neighbouring places, of which the first `count` are in the box. */
typedef struct {
    int64_t staged, target, count;
} site;

void box_axes(window_axis axes[BOX_AXES], int64_t batch, const windows *w);

/* A contiguous tensor whose spatial axes have the sizes, or else the places. */
planes planes_of(float *data, int64_t channels, const window_axis axes[BOX_AXES], bool of_places);

/* Cuts boxes of at most this many places, and fewer if `channels` staged ones would not stay in the cache. False if
 * the windows are so sparse that staging does not pay. */
bool boxes_cut(boxes *all, const window_axis axes[BOX_AXES], int64_t most_places, int64_t channels);

box box_at(const boxes *all, int64_t number);

/* How many floats staging this many channels takes, with room for the vectors that pass its end. */
int64_t staged_floats(const boxes *all, int64_t channels);

/* A table of offsets has this many spare entries, which repeat its last, so that a kernel can work in whole tiles. */
enum { SPARE_OFFSETS = 6 };

/* first + the sum of index * stride, for each index of `extent` in row-major order. Returns how many there are. */
int64_t list_offsets(int64_t *offsets, const int64_t extent[BOX_AXES], const int64_t strides[BOX_AXES], int64_t first);

/* Of a box's places in a staged channel, and in a channel of `target`. */
void list_places(int64_t *offsets, const boxes *all, const box *b);
void list_targets(int64_t *offsets, const planes *target, const box *b);

/* Of each tap of each staged channel; with `flipped`, the taps are in reverse order. */
void list_taps(int64_t *offsets, const boxes *all, int64_t channels, bool flipped);

/* With `overlap`, a row's last site moves back so as to be whole. There are no more sites than places. */
int64_t list_sites(site *sites, const boxes *all, const box *b, const planes *target, int64_t lanes, bool overlap);

/* Reserves part of a scratch space whose size is `*bytes` so far, and returns where that part starts. */
static inline size_t reserve_scratch(size_t *bytes, int64_t count, size_t size) {
    size_t start = *bytes;
    *bytes += (size_t)round_up(count * (int64_t)size, 64);
    return start;
}

static inline void *scratch_at(void *scratch, size_t start) { return (char *)scratch + start; }
