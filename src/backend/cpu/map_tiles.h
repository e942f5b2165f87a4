/* Running a map's kernel over views of any layout and dtype. */
#pragma once
#include "backend/cpu/map_kernels.h"
#include "backend/cpu/plan.h"
#include "backend/cpu/tile.h"
#include <stdatomic.h>

enum { TILE_ELEMENTS = 1024, TASK_ELEMENTS = 16384 };

typedef struct {
    _Alignas(64) unsigned char bytes[TILE_ELEMENTS * 8];
} tile_buffer;

/* The output or an input. */
typedef struct {
    char *data;       /* NULL for iota's operand, whose elements are their own offsets */
    wk_dtype stored;  /* in memory */
    wk_dtype rounded; /* what an input passes through on its way, or else the same as `working` */
    wk_dtype working; /* for the kernel */
    int64_t strides[TILE_RANK];
} stream;

typedef struct {
    map_kernel *kernel; /* NULL for a copy */
    const parameter *parameters;
    /* NULL, or a kernel for runs of `twin_dtype` that takes the inputs after the first as its parameters. It serves
     * where each of those is one value in a whole tile, and then needs no buffer for them. */
    map_kernel *twin;
    wk_dtype twin_dtype;
    int stream_count;
    stream streams[PLAN_VIEWS]; /* the output is first */

    /* The rest is for map_streams to set. */
    int run_count;      /* the inputs that the kernel takes as runs */
    bool twin_in_place; /* the twin serves, and each of its runs lies ready */
    int64_t shape[TILE_RANK], tile[TILE_RANK];
    plan grid; /* each of its steps is a tile */
    int64_t tile_count, tiles_per_task;
    atomic_bool divided_by_zero;
} map_work;

/* Does the work. There is a view for each stream, of which only the shape and the strides count. */
status map_streams(map_work *work, const view *const *views);

/* The number of elements of a contiguous view, or 0 for any other. */
static inline int64_t flat_count(const view *v) {
    int64_t count = 1;
    for (int axis = v->rank - 1; axis >= 0; axis--) {
        if (v->strides[axis] != count && v->shape[axis] != 1) return 0;
        count *= v->shape[axis];
    }
    return count;
}
