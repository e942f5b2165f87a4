/* The maxima of sliding windows, and their gradient. Every plane is one of a batch with a single channel. */
#include "backend/cpu/cpu.h"
#include "backend/cpu/window_kernels.h"
#include "base/shares.h"
#include <math.h>
#include <stdatomic.h>
#include <string.h>

enum { BOX_PLACES = 1024, TASK_ELEMENTS = 1 << 15, SHORTEST_ROW = 3 };

typedef struct {
    boxes boxes;
    planes image, maxima;
    int64_t *indices, boxes_per_task;
    size_t sites, origins, taps, shifts, staged, bytes; /* in the scratch space */
    atomic_bool met_lowest;
} pooling;

/* Lists where the first tap of each site lies in its plane, and how far each other tap lies from the first. */
static void list_positions(const pooling *p, const box *b, void *scratch) {
    int64_t kernel[BOX_AXES] = {1}, apart[BOX_AXES] = {0}, first = 0;
    planes starts = {NULL};
    for (int i = 1; i < BOX_AXES; i++) {
        const window_axis *a = &p->boxes.axes[i];
        kernel[i] = a->kernel;
        apart[i] = a->dilation * p->image.strides[i];
        starts.strides[i] = a->stride * p->image.strides[i];
        first -= a->before * p->image.strides[i];
    }
    list_offsets(scratch_at(scratch, p->shifts), kernel, apart, 0);
    site *origins = scratch_at(scratch, p->origins);
    int64_t count = list_sites(origins, &p->boxes, b, &starts, ISA_PICK(window_panels)->lanes, true);
    for (int64_t i = 0; i < count; i++) origins[i].target += first;
}

static void pool_boxes(void *context, int64_t task, void *scratch) {
    pooling *p = context;
    const panel_kernels *kernels = ISA_PICK(window_panels);
    site_windows w = {scratch_at(scratch, p->staged), scratch_at(scratch, p->sites), scratch_at(scratch, p->taps),
                      .tap_count = p->boxes.taps, .stride = p->boxes.axes[LAST_AXIS].stride};
    list_taps(scratch_at(scratch, p->taps), &p->boxes, 1, false);
    box listed = {{0}};
    for (int64_t number = task * p->boxes_per_task; number < smaller((task + 1) * p->boxes_per_task, p->boxes.count);
         number++) {
        box b = box_at(&p->boxes, number), in_plane = b;
        in_plane.start[0] = 0;
        if (memcmp(&in_plane, &listed, sizeof listed) != 0) {
            listed = in_plane;
            w.site_count =
                list_sites(scratch_at(scratch, p->sites), &p->boxes, &listed, &p->maxima, kernels->lanes, true);
            list_positions(p, &listed, scratch);
        }
        kernels->stage(scratch_at(scratch, p->staged), &p->image, 1, &p->boxes, &b, -INFINITY);
        int64_t first = b.start[0] * p->maxima.strides[0];
        if (ISA_PICK(window_sites)
                ->maxima(p->maxima.data + first, p->indices ? p->indices + first : NULL, &w,
                         scratch_at(scratch, p->origins), scratch_at(scratch, p->shifts)))
            atomic_store(&p->met_lowest, true);
    }
}

static status pool(pooling *p, const window_axis *axes) {
    double padded = 1;
    for (int i = 1; i < BOX_AXES; i++)
        padded *= (double)(axes[i].before + axes[i].size + axes[i].after + 16 * axes[i].stride);
    if (axes[LAST_AXIS].places < SHORTEST_ROW || padded > INT32_MAX || !boxes_cut(&p->boxes, axes, BOX_PLACES, 1))
        return STATUS_DECLINED;
    p->boxes_per_task = divide_up(TASK_ELEMENTS, p->boxes.plane);
    p->sites = reserve_scratch(&p->bytes, p->boxes.places + SPARE_OFFSETS, sizeof(site));
    p->origins = reserve_scratch(&p->bytes, p->boxes.places + SPARE_OFFSETS, sizeof(site));
    p->taps = reserve_scratch(&p->bytes, p->boxes.taps + SPARE_OFFSETS, sizeof(int64_t));
    p->shifts = reserve_scratch(&p->bytes, p->boxes.taps + SPARE_OFFSETS, sizeof(int64_t));
    p->staged = reserve_scratch(&p->bytes, staged_floats(&p->boxes, 1), sizeof(float));
    atomic_init(&p->met_lowest, false);
    if (!run_in_shares(divide_up(p->boxes.count, p->boxes_per_task), p->bytes, pool_boxes, p)) return STATUS_NO_MEMORY;
    /* The padding ties with -infinity, but must not be named. */
    bool starts_outside = axes[1].before > 0 || axes[2].before > 0 || axes[3].before > 0;
    return p->met_lowest && starts_outside ? STATUS_DECLINED : STATUS_OK;
}

typedef struct {
    const pooling *p;
    int64_t planes, planes_per_task;
} unpooling;

static void unpool_planes(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const unpooling *u = context;
    int64_t size = u->p->image.channel_stride, places = u->p->maxima.channel_stride;
    for (int64_t plane = task * u->planes_per_task; plane < smaller((task + 1) * u->planes_per_task, u->planes);
         plane++) {
        float *sums = u->p->image.data + plane * size;
        const float *terms = u->p->maxima.data + plane * places;
        const int64_t *indices = u->p->indices + plane * places;
        memset(sums, 0, (size_t)size * sizeof(float));
        for (int64_t i = 0; i < places; i++)
            if ((uint64_t)indices[i] < (uint64_t)size) sums[indices[i]] += terms[i];
    }
}

status cpu_max_pool(device *self, const max_pool_job *job) {
    (void)self;
    int64_t count = 1;
    for (int i = 0; i < job->image->rank - job->windows->count; i++) count *= job->image->shape[i];
    window_axis axes[BOX_AXES];
    box_axes(axes, count, job->windows);
    pooling p = {.image = planes_of(view_data(job->image), 1, axes, false),
                 .maxima = planes_of(view_data(job->maxima), 1, axes, true),
                 .indices = job->indices ? view_data(job->indices) : NULL};
    if (!job->backward) return pool(&p, axes);
    unpooling u = {&p, count, divide_up(TASK_ELEMENTS, p.image.channel_stride)};
    run_in_shares(divide_up(count, u.planes_per_task), 0, unpool_planes, &u);
    return STATUS_OK;
}
