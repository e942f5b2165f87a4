/* gather and scatter.
 *
 * Both walk the index's shape. One tensor, `direct`, has that shape too: a gather's result or a scatter's source. In
 * the other, `picked`, the index supplies the position along the axis. The walk is cut into tiles, and a tile into runs
 * that go along the axis or across it. A run across a broadcast index is one row, and moves as a whole.
 *
 * Each element of a scatter's result is written by one task, in order: either a tile spans the whole axis, or the rows
 * that go to one place are chained, and the tile that holds the first of them does them all. */
#include "backend/cpu/convert.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/gather_runs.h"
#include "backend/cpu/kernels/combine.h"
#include "backend/cpu/plan.h"
#include "backend/cpu/spread.h"
#include "base/memory.h"
#include "base/shares.h"
#include <stdatomic.h>

enum {
    SHORT_RUN = 8, /* under this, a run costs more to set up than to do */
    LONG_ROW = 64,
    SCATTER_ROW = 256,      /* the narrowest strip of a row that is worth a task of its own */
    TASK_ELEMENTS = 32768,  /* some microseconds */
    ACCUMULATORS = 1 << 20, /* in one task's scratch space, unless a single column needs more */
};

/* ---- The walk ---- */

/* One axis of the walk, and the step that it takes in each tensor. `slot` is the step among a tile's accumulators. */
typedef struct {
    int64_t size, direct, index, picked, slot;
} loop;

typedef struct {
    spread direct, picked, slots;
    const int64_t *picks; /* one for each element, or one for all */
    int64_t pick_count, count;
} run;

/* A row's place among those with the same index. */
typedef struct {
    int64_t next; /* or 0 */
    bool follows;
} chain_link;

typedef struct walk walk;
typedef void run_action(walk *w, const run *r);

struct walk {
    const view *direct, *index, *picked;
    int64_t limit, pick_stride; /* the picked axis's size and stride */
    bool wrap;

    loop along, across, outer[WK_MAX_RANK];
    int outer_count;
    bool runs_across;
    int64_t tile_along, tile_across, tile_count, tiles_per_task;

    run_action *passes[3]; /* each goes over a whole tile before the next */
    combiner combine;
    bool accumulates;
    chain_link *chains; /* for each position along the axis, or NULL */
    atomic_bool faulty;
    int64_t bad_index;
};

/* Plans the axes other than `axis` in the order of `result`, which is the direct or the picked view. */
static void plan_loops(walk *w, int axis, const view *result) {
    view rest[] = {*w->direct, *w->index, *w->picked};
    for (int v = 0; v < 3; v++) view_remove_axis(&rest[v], axis);
    plan others;
    plan_make(&others, (const view *[]){&rest[result == w->direct ? 0 : 2], &rest[0], &rest[1], &rest[2]}, 4,
              PLAN_MEMORY_ORDER);
    for (int i = 0; i < others.rank; i++) {
        loop next = {others.shape[i], others.strides[1][i], others.strides[2][i], others.strides[3][i], 1};
        *(i == 0 ? &w->across : &w->outer[w->outer_count++]) = next;
    }
    w->along = (loop){w->index->shape[axis], w->direct->strides[axis], w->index->strides[axis]};
    w->runs_across = others.strides[0][0] < result->strides[axis];
    if (smaller(w->along.size, w->across.size) < SHORT_RUN) w->runs_across = w->across.size > w->along.size;
}

/* How many of `size` things fit `times` times in `budget`, and at least one. */
static int64_t fitting(int64_t size, int64_t times, int64_t budget) {
    return larger(smaller(size, budget / larger(times, 1)), 1);
}

static void plan_tiles(walk *w, bool whole_axis) {
    if (whole_axis) {
        int64_t strip = larger(fitting(w->across.size, w->along.size, TASK_ELEMENTS), w->runs_across ? SCATTER_ROW : 1);
        if (w->accumulates) strip = fitting(strip, w->limit, ACCUMULATORS);
        w->tile_along = w->along.size;
        w->tile_across = fitting(w->across.size, 1, strip);
    } else if (w->runs_across) {
        w->tile_across = fitting(w->across.size, 1, TASK_ELEMENTS);
        w->tile_along = fitting(w->along.size, w->tile_across, TASK_ELEMENTS);
    } else {
        w->tile_along = fitting(w->along.size, 1, TASK_ELEMENTS);
        w->tile_across = fitting(w->across.size, w->tile_along, TASK_ELEMENTS);
    }
    w->tile_count = divide_up(w->along.size, w->tile_along) * divide_up(w->across.size, w->tile_across);
    for (int i = 0; i < w->outer_count; i++) w->tile_count *= w->outer[i].size;
    w->tiles_per_task = fitting(w->tile_count, w->tile_along * w->tile_across, TASK_ELEMENTS);
}

/* A position is a loop's steps added up. */
static inline loop advanced(loop at, const loop *by, int64_t steps) {
    return (loop){0, at.direct + by->direct * steps, at.index + by->index * steps, at.picked + by->picked * steps,
                  at.slot + by->slot * steps};
}

/* The indices as i64, counted from the start of the axis: where they lie if possible, or else in `space`. */
static const int64_t *load_picks(const walk *w, int64_t offset, int64_t stride, int64_t count, int64_t *space) {
    const char *first = (const char *)view_data(w->index) + offset * dtype_size(w->index->dtype);
    if (w->index->dtype == WK_I64 && !w->wrap && (stride == 1 || count == 1)) return (const int64_t *)first;
    cpu_convert(space, WK_I64, 1, first, w->index->dtype, stride, count);
    if (w->wrap)
        for (int64_t j = 0; j < count; j++) space[j] += space[j] < 0 && space[j] >= -w->limit ? w->limit : 0;
    return space;
}

static inline spread picked_spread(char *base, int size, const run *r, int64_t pick_stride, int64_t stride) {
    if (r->pick_count == 1) return (spread){base + r->picks[0] * pick_stride * size, NULL, 0, stride};
    return (spread){base, r->picks, pick_stride, stride};
}

static void walk_line(walk *w, loop start, const loop *line, run_action *action, char *slots) {
    int size = dtype_size(w->direct->dtype), slot_size = dtype_size(dtype_compute(w->direct->dtype));
    int64_t space[RUN_LENGTH];
    for (int64_t done = 0; done < line->size; done += RUN_LENGTH) {
        loop at = advanced(start, line, done);
        run r = {.count = smaller(line->size - done, RUN_LENGTH)};
        r.pick_count = line->index == 0 ? 1 : r.count;
        r.picks = load_picks(w, at.index, line->index, r.pick_count, space);
        r.direct = (spread){(char *)view_data(w->direct) + at.direct * size, NULL, 0, line->direct};
        r.picked =
            picked_spread((char *)view_data(w->picked) + at.picked * size, size, &r, w->pick_stride, line->picked);
        if (w->accumulates)
            r.slots =
                picked_spread(slots + at.slot * slot_size, slot_size, &r, w->chains ? 0 : w->tile_across, line->slot);
        action(w, &r);
    }
}

/* Takes the next part of `*tile`'s number as a piece of this loop, and moves `*at` to that piece's start. */
static loop tile_piece(const loop *whole, int64_t length, int64_t *tile, loop *at) {
    int64_t pieces = divide_up(whole->size, length), start = *tile % pieces * length;
    *tile /= pieces;
    *at = advanced(*at, whole, start);
    loop piece = *whole;
    piece.size = smaller(length, whole->size - start);
    return piece;
}

/* Does the chains that start at `count` positions from `first`. `at` is at position 0. */
static void walk_chains(walk *w, loop at, const loop *row, int64_t first, int64_t count, char *slots) {
    for (int64_t head = first; head < first + count; head++) {
        if (w->chains[head].follows) continue;
        if (w->accumulates) walk_line(w, advanced(at, &w->along, head), row, w->passes[0], slots);
        int64_t i = head;
        do walk_line(w, advanced(at, &w->along, i), row, w->passes[w->accumulates], slots);
        while ((i = w->chains[i].next) != 0);
        if (w->accumulates) walk_line(w, advanced(at, &w->along, head), row, w->passes[2], slots);
    }
}

static void walk_tiles(void *context, int64_t task, void *scratch) {
    walk *w = context;
    int64_t end = smaller((task + 1) * w->tiles_per_task, w->tile_count);
    for (int64_t number = task * w->tiles_per_task; number < end; number++) {
        int64_t tile = number;
        loop at = {0};
        loop along = tile_piece(&w->along, w->tile_along, &tile, &at);
        loop across = tile_piece(&w->across, w->tile_across, &tile, &at);
        for (int i = 0; i < w->outer_count; i++) tile_piece(&w->outer[i], 1, &tile, &at);
        at.slot = 0;
        if (w->chains) {
            int64_t first = number % divide_up(w->along.size, w->tile_along) * w->tile_along;
            walk_chains(w, advanced(at, &along, -first), &across, first, along.size, scratch);
            continue;
        }
        const loop *line = w->runs_across ? &across : &along, *lines = w->runs_across ? &along : &across;
        for (int pass = 0; pass < 3 && w->passes[pass]; pass++)
            for (int64_t i = 0; i < lines->size; i++)
                walk_line(w, advanced(at, lines, i), line, w->passes[pass], scratch);
    }
}

static int64_t task_count(const walk *w) { return divide_up(w->tile_count, w->tiles_per_task); }

static void walk_init(walk *w, const index_job *job, const view *direct, const view *index, const view *picked) {
    *w = (walk){.direct = direct, .index = index, .picked = picked};
    w->limit = picked->shape[job->axis];
    w->pick_stride = picked->strides[job->axis];
    /* A u64 that reads as a negative i64 is just too large. */
    w->wrap = job->wrap && dtype_table[index->dtype].kind == KIND_SIGNED;
}

/* ---- Checking the indices ---- */

static void check_run(walk *w, const run *r) {
    uint64_t highest; /* which a negative index is */
    combine_kernels_for(WK_U64)->fold_rows(COMBINE_MAX, &highest, r->picks, 1, 0, r->pick_count);
    if (highest >= (uint64_t)w->limit) atomic_store_explicit(&w->faulty, true, memory_order_relaxed);
}

static void find_fault(walk *w, const run *r) {
    for (int64_t j = 0; j < r->pick_count && !w->faulty; j++) {
        w->bad_index = r->picks[j];
        w->faulty = (uint64_t)r->picks[j] >= (uint64_t)w->limit;
    }
}

static bool indices_valid(const index_job *job, int64_t limit) {
    view distinct = *job->index;
    for (int i = 0; i < distinct.rank; i++)
        if (distinct.strides[i] == 0) distinct.shape[i] = 1;
    walk w;
    walk_init(&w, job, &distinct, &distinct, &distinct);
    w.limit = limit;
    w.pick_stride = 0;
    plan_loops(&w, job->axis, &distinct);
    plan_tiles(&w, false);
    w.passes[0] = check_run;
    run_in_shares(task_count(&w), 0, walk_tiles, &w);
    if (!w.faulty) return true;

    /* Again on this thread alone, so that the same index is always named. */
    w.faulty = false;
    w.passes[0] = find_fault;
    for (int64_t task = 0; !w.faulty && task < task_count(&w); task++) walk_tiles(&w, task, NULL);
    *job->bad_index = w.bad_index;
    return false;
}

/* ---- Gathering and scattering ---- */

static void take_run(walk *w, const run *r) {
    move_spread(r->direct, r->picked, r->count, dtype_size(w->direct->dtype));
}
static void put_run(walk *w, const run *r) {
    move_spread(r->picked, r->direct, r->count, dtype_size(w->direct->dtype));
}
static void combine_run(walk *w, const run *r) {
    combine_spread(w->combine, w->direct->dtype, r->picked, r->direct, r->count);
}

/* A dtype that is not its own compute type is combined in accumulators, one for each element that the tile could touch.
 * Only those that it does touch are loaded and stored. */
static void load_run(walk *w, const run *r) {
    convert_spread(r->slots, dtype_compute(w->direct->dtype), r->picked, w->direct->dtype, r->count);
}

static void accumulate_run(walk *w, const run *r) {
    union {
        float f32[RUN_LENGTH];
        double f64[RUN_LENGTH];
        uint64_t integers[RUN_LENGTH];
    } values;
    wk_dtype dtype = w->direct->dtype;
    cpu_convert(&values, dtype_compute(dtype), 1, r->direct.base, dtype, r->direct.stride, r->count);
    combine_spread(w->combine, dtype_compute(dtype), r->slots, (spread){(char *)&values, NULL, 0, 1}, r->count);
}

static void store_run(walk *w, const run *r) {
    convert_spread(r->picked, w->direct->dtype, r->slots, dtype_compute(w->direct->dtype), r->count);
}

status cpu_gather(device *self, const index_job *job) {
    (void)self;
    if (!indices_valid(job, job->in->shape[job->axis])) return STATUS_BAD_INDEX;
    status done = gather_in_runs(job);
    if (done == STATUS_DECLINED) done = gather_in_rows(job);
    if (done != STATUS_DECLINED) return done;
    walk w;
    walk_init(&w, job, job->out, job->index, job->in);
    plan_loops(&w, job->axis, job->out);
    plan_tiles(&w, false);
    w.passes[0] = take_run;
    run_in_shares(task_count(&w), 0, walk_tiles, &w);
    return STATUS_OK;
}

/* Chains pay where one vector of indices moves long rows, and the axis is not so long that a table of it costs more. */
static bool suits_chains(const walk *w) {
    bool vector = w->across.index == 0;
    for (int i = 0; i < w->outer_count; i++) vector &= w->outer[i].index == 0;
    return vector && w->runs_across && w->across.size >= LONG_ROW && w->limit <= view_count(w->index) / 8;
}

static bool make_chains(walk *w) {
    int64_t *latest = memory_zeroed(w->limit, sizeof *latest); /* for each index, its latest position plus one */
    w->chains = memory_zeroed(w->along.size, sizeof *w->chains);
    bool made = latest && w->chains;
    for (int64_t i = 0, space; made && i < w->along.size; i++) {
        int64_t *seen = &latest[*load_picks(w, i * w->along.index, 1, 1, &space)];
        if (*seen != 0) w->chains[*seen - 1].next = i;
        w->chains[i].follows = *seen != 0;
        *seen = i + 1;
    }
    memory_free(latest);
    return made;
}

status cpu_scatter(device *self, const index_job *job) {
    (void)self;
    if (view_count(job->index) == 0) return STATUS_OK;
    if (!indices_valid(job, job->out->shape[job->axis])) return STATUS_BAD_INDEX;
    walk w;
    walk_init(&w, job, job->in, job->index, job->out);
    wk_dtype compute = dtype_compute(job->out->dtype);
    if (job->combine == COMBINE_REPLACE) {
        w.passes[0] = put_run;
    } else {
        w.combine = job->combine;
        w.accumulates = compute != job->out->dtype;
        w.passes[0] = w.accumulates ? load_run : combine_run;
        w.passes[1] = w.accumulates ? accumulate_run : NULL;
        w.passes[2] = store_run;
    }
    plan_loops(&w, job->axis, job->out);
    bool chained = suits_chains(&w);
    plan_tiles(&w, !chained);
    size_t scratch = w.accumulates ? (size_t)((chained ? 1 : w.limit) * w.tile_across) * dtype_size(compute) : 0;
    bool done = (!chained || make_chains(&w)) && run_in_shares(task_count(&w), scratch, walk_tiles, &w);
    memory_free(w.chains);
    return done ? STATUS_OK : STATUS_NO_MEMORY;
}
