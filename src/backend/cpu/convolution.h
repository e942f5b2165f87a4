/* What the methods of the CPU's convolution share. convolution.c turns a job into correlations and picks a method. */
#pragma once
#include "backend/cpu/window_kernels.h"
#include "base/shares.h"

/* response = bias + the weighted sum of each window of the image. The gradient of an image is such a sum too, of the
 * response's windows with the weight's taps in reverse. */
typedef struct {
    window_axis axes[BOX_AXES];
    int64_t groups, channels, features; /* the last two, of one group */
    planes image, response;
    const float *bias; /* or NULL */
    float *weight;
    int64_t group_stride, feature_stride, weight_strides[BOX_AXES]; /* the last: of the channels, and of the taps */
    bool flipped;
} correlation;

/* Each makes the response, or else the weight, which is then contiguous. Any may decline. */
status respond_by_panels(const correlation *c);
status respond_by_sites(const correlation *c);
status respond_by_winograd(const correlation *c);
status correlate_by_panels(const correlation *c);
status correlate_by_sites(const correlation *c);
status correlate_by_winograd(const correlation *c);

/* From this channel of this group on. */
static inline planes from_channel(const planes *all, int64_t group, int64_t group_size, int64_t channel) {
    planes rest = *all;
    rest.data += (group * group_size + channel) * all->channel_stride;
    return rest;
}

/* ---- Toward a response ---- */

/* Where each tap of each channel lies in one feature of the weight. Returns how many there are. */
int64_t list_weights(int64_t *offsets, const correlation *c);

/* A panel's row of the bias, from feature `first` of a group. */
void pack_bias(float *row, const correlation *c, int64_t group, int64_t first);

/* The weight as panels with a row for each tap of each channel, or with `transformed` for each of Winograd's terms of
 * each, and then a row for the bias. Each panel of each group takes `floats`. */
typedef struct {
    float *data;
    int64_t panels, floats, term_stride;
    size_t bytes;
} packed_weight;

bool pack_weight(packed_weight *packed, const correlation *c, int64_t taps, bool transformed);

/* How many panels a task takes, so that every thread has work. No sum depends on that. */
int64_t panels_per_task(const packed_weight *packed, const correlation *c, const boxes *all);

/* ---- Toward a weight. A task sums one block of it over one segment of the boxes. ---- */

typedef struct {
    const correlation *c;
    boxes boxes;
    int64_t features, channels; /* of the largest block */
    int64_t feature_blocks, channel_blocks, boxes_per_segment, segments, weight_size;
    float *partials; /* a weight for each segment */
} weight_plan;

typedef struct {
    planes image, response; /* from the block's first channel and feature */
    int64_t features, channels, first_box, end_box;
    float *sums; /* the block's corner in its segment's weight */
} weight_block;

/* Cuts blocks of at most these sizes; that of the features is then a multiple of `feature_unit`. */
void cut_weight(weight_plan *plan, int64_t most_features, int64_t feature_unit, int64_t most_channels);

/* Runs the tasks, with `context`, and adds up the segments in order. The plan's boxes are cut. */
status sum_weight(weight_plan *plan, size_t scratch_bytes, parallel_task *task, void *context);

weight_block weight_block_at(const weight_plan *plan, int64_t task);
