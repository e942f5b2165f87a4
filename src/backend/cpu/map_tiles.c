/* A map in tiles.
 *
 * A kernel sees only contiguous runs of its own type. The plan's innermost axes are cut into tiles. An operand
 * whose tile already is such a run is used where it lies; any other is gathered and converted in a buffer that stays in
 * the cache, and is not gathered again while the tile stays the same, as that of a number or a bias does. */
#include "backend/cpu/map_tiles.h"
#include "backend/cpu/convert.h"
#include "base/integers.h"
#include "base/shares.h"
#include <string.h>
#include <wick/modes.h>

enum {
    STREAMED_BYTES = 2048, /* of a long row at a time: so few that the operands' loads from memory overlap */
    TASKS_PER_THREAD = 8,  /* beyond these, tasks grow: starting one costs a buffer for each single value */
    MOST_GROWTH = 8,
    LONG_ROW = 128,          /* from here on, a call for each row costs less than gathering rows */
    SHORTEST_COPIED_ROW = 8, /* a copy of shorter ones passes over its tile once for each column */
    /* An operand that lies across the output is taken in squares, which fill a buffer or else a task. */
    BUFFERED_SIDE = 32,
    COPIED_SIDE = 128,
};

static bool is_raw_copy(const map_work *work) {
    return !work->kernel && work->streams[0].stored == work->streams[1].stored;
}

/* ---- One tile ---- */

typedef struct {
    int64_t shape[TILE_RANK], count;
    int64_t packed[TILE_RANK]; /* its strides in a buffer */
} tile;

static bool is_packed(const stream *s, const tile *t) {
    for (int axis = 0; axis < TILE_RANK; axis++)
        if (t->shape[axis] != 1 && s->strides[axis] != t->packed[axis]) return false;
    return s->data != NULL;
}

static char *address(const stream *s, int64_t offset) { return s->data + offset * dtype_size(s->stored); }

static tile_copy *copier(const stream *s) { return ISA_PICK(tile_copies)->of_size[dtype_size(s->stored)]; }

static void gather(void *to, const stream *s, int64_t offset, const tile *t) {
    if (s->data) {
        copier(s)(to, t->packed, address(s, offset), s->strides, t->shape);
        return;
    }
    int64_t *positions = to;
    for (int64_t k = 0; k < t->shape[2]; k++)
        for (int64_t j = 0; j < t->shape[1]; j++)
            for (int64_t i = 0; i < t->shape[0]; i++)
                *positions++ = offset + k * s->strides[2] + j * s->strides[1] + i * s->strides[0];
}

static bool is_one_value(const stream *s, const tile *t) {
    for (int axis = 0; axis < TILE_RANK; axis++)
        if (t->shape[axis] != 1 && s->strides[axis] != 0) return false;
    return s->data != NULL;
}

/* An input's tile as a run of its working dtype: where it lies, or in `own`. */
static const void *load(const stream *s, int64_t offset, const tile *t, tile_buffer *own, tile_buffer *spare) {
    int conversions = s->stored == s->working ? 0 : s->rounded == s->working ? 1 : 2;
    if (conversions && is_one_value(s, t)) {
        cpu_convert(spare, s->rounded, 1, address(s, offset), s->stored, 1, 1);
        cpu_convert(own, s->working, 1, spare, s->rounded, 0, t->count);
        return own;
    }
    void *gathered = conversions == 1 ? spare : own;
    const void *run = gathered;
    if (is_packed(s, t)) run = address(s, offset);
    else gather(gathered, s, offset, t);
    if (conversions == 0) return run;
    cpu_convert(conversions == 1 ? own : spare, s->rounded, 1, run, s->stored, 1, t->count);
    if (conversions == 2) cpu_convert(own, s->working, 1, spare, s->rounded, 1, t->count);
    return own;
}

/* One element of an input whose working dtype is f32 or f64. */
static double value_at(const stream *s, int64_t offset) {
    union {
        float f32;
        double f64;
    } rounded;
    const void *value = address(s, offset);
    if (s->stored != s->working) {
        cpu_convert(&rounded, s->working, 1, value, s->stored, 1, 1);
        value = &rounded;
    }
    return s->working == WK_F32 ? *(const float *)value : *(const double *)value;
}

static void store(const stream *s, int64_t offset, const tile *t, const void *run, tile_buffer *spare) {
    if (is_packed(s, t)) {
        cpu_convert(address(s, offset), s->stored, 1, run, s->working, 1, t->count);
        return;
    }
    if (s->stored != s->working) {
        cpu_convert(spare, s->stored, 1, run, s->working, 1, t->count);
        run = spare;
    }
    copier(s)(address(s, offset), s->strides, run, t->packed, t->shape);
}

/* What a task keeps from one tile to the next. */
typedef struct {
    tile tile;
    const void *runs[MAP_INPUTS];
    int64_t offsets[MAP_INPUTS]; /* of the runs, or -1 */
    tile_buffer inputs[MAP_INPUTS], result, spare;
} workspace;

static bool map_tile(const map_work *work, const int64_t *offsets, workspace *space) {
    const stream *out = &work->streams[0], *inputs = out + 1;
    const tile *t = &space->tile;
    if (is_raw_copy(work)) {
        copier(out)(address(out, offsets[0]), out->strides, address(inputs, offsets[1]), inputs->strides, t->shape);
        return true;
    }
    parameter values[MAP_PARAMETERS];
    const parameter *parameters = work->parameters;
    if (work->twin && work->kernel == work->twin) {
        memset(values, 0, sizeof values);
        for (int i = work->run_count + 1; i < work->stream_count; i++)
            values[i - 2].real = value_at(out + i, offsets[i]);
        if (work->twin_in_place)
            return work->twin(address(out, offsets[0]), (const void *[]){address(inputs, offsets[1])}, values,
                              t->count);
        parameters = values;
    }
    for (int i = 0; i < MAP_INPUTS && i < work->run_count; i++) {
        if (space->offsets[i] == offsets[i + 1]) continue;
        space->offsets[i] = offsets[i + 1];
        space->runs[i] = load(&inputs[i], offsets[i + 1], t, &space->inputs[i], &space->spare);
    }
    const void *result = space->runs[0];
    if (work->kernel) {
        if (out->stored == out->working && is_packed(out, t))
            return work->kernel(address(out, offsets[0]), space->runs, parameters, t->count);
        if (!work->kernel(&space->result, space->runs, parameters, t->count)) return false;
        result = &space->result;
    }
    store(out, offsets[0], t, result, &space->spare);
    return true;
}

/* Tiles at the far edges are smaller, and what was loaded for another shape is of no use. */
static void shape_tile(workspace *space, const int64_t *shape) {
    tile *t = &space->tile;
    t->count = 1;
    for (int axis = 0; axis < TILE_RANK; axis++) {
        t->shape[axis] = shape[axis];
        t->packed[axis] = t->count;
        t->count *= shape[axis];
    }
    for (int i = 0; i < MAP_INPUTS; i++) {
        space->runs[i] = NULL;
        space->offsets[i] = -1;
    }
}

/* The end of a row can do with the start of what was loaded for a longer piece. */
static void reshape_tile(workspace *space, const int64_t *shape) {
    tile *t = &space->tile;
    if (t->count == t->shape[0] && shape[0] < t->count && shape[1] * shape[2] == 1) t->count = t->shape[0] = shape[0];
    else shape_tile(space, shape);
}

static void map_task(void *context, int64_t task, void *scratch) {
    (void)scratch;
    map_work *work = context;
    workspace space;
    shape_tile(&space, work->tile);
    int64_t first = task * work->tiles_per_task, count = smaller(work->tiles_per_task, work->tile_count - first);
    plan_cursor at;
    for (plan_seek(&work->grid, &at, 0, first); count > 0; count--, plan_step(&work->grid, &at, 0)) {
        int64_t shape[TILE_RANK];
        bool same = true;
        for (int axis = 0; axis < TILE_RANK; axis++) {
            shape[axis] = smaller(work->tile[axis], work->shape[axis] - at.index[axis] * work->tile[axis]);
            same &= shape[axis] == space.tile.shape[axis];
        }
        if (!same) reshape_tile(&space, shape);
        if (!map_tile(work, at.offsets, &space)) atomic_store(&work->divided_by_zero, true);
    }
}

/* ---- Cutting the work into tiles ---- */

/* The axis along which some input is contiguous, if that input is far from contiguous along the innermost; or 0. */
static int crossing_axis(const plan *loops) {
    for (int v = 1; v < loops->view_count; v++)
        for (int axis = 1; axis < loops->rank && loops->strides[v][0] > 1; axis++)
            if (loops->strides[v][axis] == 1) return axis;
    return 0;
}

/* How much of a long row makes a tile. */
static int64_t row_piece(const map_work *work) {
    bool buffered = false, converted = false, refilled = false;
    int widest = 1;
    for (int v = 0; v <= work->run_count; v++) {
        const stream *s = &work->streams[v];
        bool repeats = work->grid.strides[v][0] == 0;
        buffered |= !s->data || work->grid.strides[v][0] != 1;
        refilled |= repeats && work->grid.strides[v][1] != 0;
        converted |= s->stored != s->working && !repeats;
        widest = (int)larger(widest, s->data ? dtype_size(s->working) : 8);
    }
    if (converted && (work->kernel || buffered)) return smaller(STREAMED_BYTES / widest, TILE_ELEMENTS);
    if (refilled) return (int64_t)sizeof(tile_buffer) / 2 / widest;
    return buffered ? (int64_t)sizeof(tile_buffer) / widest : TASK_ELEMENTS;
}

static void choose_tile(map_work *work) {
    plan *loops = &work->grid;
    int crossing = crossing_axis(loops);
    int64_t room = TILE_ELEMENTS, columns = loops->shape[0];
    if (crossing) {
        plan_move_axis(loops, crossing, 1);
        int64_t side = is_raw_copy(work) ? COPIED_SIDE : BUFFERED_SIDE;
        room = side * side;
        columns = smaller(columns, room / smaller(loops->shape[1], side));
    } else if (is_raw_copy(work) && columns >= SHORTEST_COPIED_ROW) {
        room = TASK_ELEMENTS; /* it needs no buffer */
        columns = smaller(columns, room);
    } else if (columns >= LONG_ROW) {
        room = columns = smaller(columns, row_piece(work));
    }
    work->tile[0] = columns;
    work->tile[1] = smaller(loops->shape[1], room / columns);
    work->tile[2] = smaller(loops->shape[2], room / (columns * work->tile[1]));
}

static void use_twin(map_work *work) {
    work->kernel = work->twin;
    work->run_count = 1;
    for (int v = 0; v < 2; v++) work->streams[v].rounded = work->streams[v].working = work->twin_dtype;
}

/* It serves if each later input is one value in all, or else in each of the long rows that will be the tiles. */
static void try_twin(map_work *work) {
    const plan *loops = &work->grid;
    bool by_rows = loops->shape[0] >= LONG_ROW && loops->strides[0][0] == 1 && loops->strides[1][0] == 1;
    for (int v = 2; v < loops->view_count; v++)
        for (int axis = 0; axis < (by_rows ? 1 : loops->rank); axis++)
            if (loops->strides[v][axis] != 0) return;
    use_twin(work);
    work->twin_in_place = by_rows && work->streams[1].stored == work->twin_dtype;
}

static status map_in_tiles(map_work *work, const view *const *views) {
    plan *grid = &work->grid;
    plan_make(grid, views, work->stream_count, PLAN_MEMORY_ORDER);
    if (work->twin) try_twin(work);
    choose_tile(work);
    for (int axis = 0; axis < TILE_RANK; axis++) {
        work->shape[axis] = grid->shape[axis];
        grid->shape[axis] = divide_up(grid->shape[axis], work->tile[axis]);
        for (int v = 0; v < work->stream_count; v++) {
            work->streams[v].strides[axis] = grid->strides[v][axis];
            grid->strides[v][axis] *= work->tile[axis];
        }
    }
    work->tile_count = 1;
    for (int axis = 0; axis < grid->rank; axis++) work->tile_count *= grid->shape[axis];
    work->tiles_per_task = TASK_ELEMENTS / (work->tile[0] * work->tile[1] * work->tile[2]);
    int64_t grown =
        smaller(divide_up(work->tile_count, TASKS_PER_THREAD * wk_get_threads()), MOST_GROWTH * work->tiles_per_task);
    work->tiles_per_task = larger(work->tiles_per_task, grown);
    atomic_init(&work->divided_by_zero, false);
    run_in_shares(divide_up(work->tile_count, work->tiles_per_task), 0, map_task, work);
    return atomic_load(&work->divided_by_zero) ? STATUS_DIVIDE_BY_ZERO : STATUS_OK;
}

/* Small work on contiguous views and single values is one tile, and needs no plan. */
status map_streams(map_work *work, const view *const *views) {
    work->run_count = work->stream_count - 1;
    work->twin_in_place = false;
    bool later_are_single = true;
    int64_t count = flat_count(views[0]);
    if (count == 0 || count > TILE_ELEMENTS) return map_in_tiles(work, views);
    for (int v = 0; v < work->stream_count; v++) {
        int64_t its = flat_count(views[v]);
        if (its != count && its != 1) return map_in_tiles(work, views);
        work->streams[v].strides[0] = its == count;
        later_are_single &= v < 2 || its == 1;
    }
    if (work->twin && later_are_single) use_twin(work);
    workspace space;
    shape_tile(&space, (const int64_t[]){count, 1, 1});
    return map_tile(work, (const int64_t[PLAN_VIEWS]){0}, &space) ? STATUS_OK : STATUS_DIVIDE_BY_ZERO;
}
