/* The map primitive.
 *
 * A kernel sees only contiguous runs of its own type. The plan's innermost axes are cut into tiles. An operand
 * whose tile already is such a run is used where it lies; any other is gathered and converted in a buffer that stays in
 * the cache, and is not gathered again while the tile stays the same, as that of a number or a bias does. */
#include "backend/cpu/convert.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/map_kernels.h"
#include "backend/cpu/plan.h"
#include "backend/cpu/tile.h"
#include "base/shares.h"
#include <stdatomic.h>
#include <string.h>
#include <wick/modes.h>

enum {
    TILE_ELEMENTS = 1024,
    STREAMED_BYTES = 2048, /* of a long row at a time: so few that the operands' loads from memory overlap */
    TASK_ELEMENTS = 16384,
    TASKS_PER_THREAD = 8, /* beyond these, tasks grow: starting one costs a buffer for each single value */
    MOST_GROWTH = 8,
    LONG_ROW = 128,          /* from here on, a call for each row costs less than gathering rows */
    SHORTEST_COPIED_ROW = 8, /* a copy of shorter ones passes over its tile once for each column */
    /* An operand that lies across the output is taken in squares, which fill a buffer or else a task. */
    BUFFERED_SIDE = 32,
    COPIED_SIDE = 128,
};

typedef struct {
    _Alignas(64) unsigned char bytes[TILE_ELEMENTS * 8];
} tile_buffer;

static const bool gives_truth[FORMULA_COUNT] = {
#define PREDICATE(name, ...) [FORMULA_##name] = true,
#define REAL(...)
#define INTEGER REAL
#define ANY REAL
#define BOTH REAL
#define DIVISION REAL
#include "backend/formulas/all.def"
};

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
    map_kernel *twin;   /* NULL, or one that takes the second input as a parameter, which long rows of one value do */
    const parameter *parameters;
    int stream_count;
    stream streams[PLAN_VIEWS]; /* the output is first */
    int64_t shape[TILE_RANK], tile[TILE_RANK];
    plan grid; /* each of its steps is a tile */
    int64_t tile_count, tiles_per_task;
    atomic_bool divided_by_zero;
} map_work;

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
    if (work->twin) {
        const void *value = address(&inputs[1], offsets[2]);
        parameter given[MAP_PARAMETERS] = {{out->stored == WK_F32 ? *(const float *)value : *(const double *)value}};
        return work->twin(address(out, offsets[0]), (const void *[]){address(inputs, offsets[1])}, given, t->count);
    }
    for (int i = 0; i < MAP_INPUTS && i + 1 < work->stream_count; i++) {
        if (space->offsets[i] == offsets[i + 1]) continue;
        space->offsets[i] = offsets[i + 1];
        space->runs[i] = load(&inputs[i], offsets[i + 1], t, &space->inputs[i], &space->spare);
    }
    const void *result = space->runs[0];
    if (work->kernel) {
        if (out->stored == out->working && is_packed(out, t))
            return work->kernel(address(out, offsets[0]), space->runs, work->parameters, t->count);
        if (!work->kernel(&space->result, space->runs, work->parameters, t->count)) return false;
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
    for (int v = 0; v < work->stream_count && !work->twin; v++) {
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

static status map_in_tiles(map_work *work, const view *const *views) {
    plan *grid = &work->grid;
    plan_make(grid, views, work->stream_count, PLAN_MEMORY_ORDER);
    if (grid->shape[0] < LONG_ROW || grid->strides[0][0] != 1 || grid->strides[1][0] != 1 || grid->strides[2][0] != 0)
        work->twin = NULL;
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

/* The number of elements of a contiguous view, or 0 for any other. */
static int64_t flat_count(const view *v) {
    int64_t count = 1;
    for (int axis = v->rank - 1; axis >= 0; axis--) {
        if (v->strides[axis] != count && v->shape[axis] != 1) return 0;
        count *= v->shape[axis];
    }
    return count;
}

/* Small work on contiguous views and single values is one tile, and needs no plan. */
static status map_streams(map_work *work, const view *const *views) {
    int64_t count = flat_count(views[0]);
    if (count == 0 || count > TILE_ELEMENTS) return map_in_tiles(work, views);
    for (int v = 0; v < work->stream_count; v++) {
        int64_t its = flat_count(views[v]);
        if (its != count && its != 1) return map_in_tiles(work, views);
        work->streams[v].strides[0] = its == count;
    }
    work->twin = NULL;
    workspace space;
    shape_tile(&space, (const int64_t[]){count, 1, 1});
    return map_tile(work, (const int64_t[PLAN_VIEWS]){0}, &space) ? STATUS_OK : STATUS_DIVIDE_BY_ZERO;
}

/* ---- The kinds of job ---- */

static status copy(const view *out, const view *in, void *in_data) {
    if (in_data == view_data(out) && views_equal(out, in)) return STATUS_OK;
    map_work work;
    work.kernel = work.twin = NULL;
    work.stream_count = 2;
    work.streams[0] = (stream){view_data(out), out->dtype, in->dtype, in->dtype};
    work.streams[1] = (stream){in_data, in->dtype, in->dtype, in->dtype};
    return map_streams(&work, (const view *[]){out, in});
}

static status fill(const map_job *job) {
    wk_dtype compute = dtype_compute(job->dtype);
    const parameter *p = &job->parameters[0];
    float single = (float)p->real;
    const void *value = compute == WK_F32 ? &single : compute == WK_F64 ? &p->real : (const void *)&p->integer;
    _Alignas(8) unsigned char element[8];
    cpu_convert(element, job->out->dtype, 1, value, compute, 1, 1);
    return copy(job->out, &(view){.dtype = job->out->dtype}, element);
}

static map_kernel *either(const map_kernels *quick, const map_kernels *usual, int formula) {
    return quick->formulas[formula] ? quick->formulas[formula] : usual->formulas[formula];
}

/* The kernel for runs of this dtype. Only a compute type has one for every formula. */
static map_kernel *find_kernel(int formula, wk_dtype dtype) {
    switch (dtype) {
    case WK_F32: return either(ISA_PICK(map_quick_f32), ISA_PICK(map_f32), formula);
    case WK_F64: return either(ISA_PICK(map_quick_f64), ISA_PICK(map_f64), formula);
    case WK_I64: return ISA_PICK(map_i64)->formulas[formula];
    case WK_U64: return ISA_PICK(map_u64)->formulas[formula];
    case WK_BOOL: return ISA_PICK(map_bool)->formulas[formula];
    case WK_U8: return either(ISA_PICK(map_quick_bytes), ISA_PICK(map_u8), formula);
    case WK_I8: return either(ISA_PICK(map_quick_bytes), ISA_PICK(map_i8), formula);
    case WK_I16: return ISA_PICK(map_i16)->formulas[formula];
    case WK_I32: return either(ISA_PICK(map_quick_i32), ISA_PICK(map_i32), formula);
    case WK_BF16: return ISA_PICK(map_bf16)->formulas[formula];
    case WK_F16: return ISA_PICK(map_f16)->formulas[formula];
    default: return NULL;
    }
}

static map_kernel *twin_for(const map_job *job) {
    if (job->formula != FORMULA_add && job->formula != FORMULA_mul) return NULL;
    wk_dtype dtype = job->dtype;
    bool alike = job->out->dtype == dtype && job->inputs[0]->dtype == dtype && job->inputs[1]->dtype == dtype;
    if (!alike || (dtype != WK_F32 && dtype != WK_F64)) return NULL;
    return find_kernel(job->formula == FORMULA_add ? FORMULA_shift : FORMULA_scale, dtype);
}

static status evaluate(const map_job *job, map_kernel *kernel, wk_dtype compute, wk_dtype result) {
    map_work work;
    work.kernel = kernel;
    work.twin = twin_for(job);
    work.parameters = job->parameters;
    work.streams[0] = (stream){view_data(job->out), job->out->dtype, result, result};
    const view *views[PLAN_VIEWS] = {job->out};
    int count = 1;
    view positions;
    if (job->formula == FORMULA_iota) {
        wk_dims shape = view_shape(job->out);
        view_set_contiguous(&positions, &shape);
        views[count] = &positions;
        work.streams[count++] = (stream){NULL, WK_I64, compute, compute};
    }
    for (; count <= MAP_INPUTS && job->inputs[count - 1]; count++) {
        const view *in = views[count] = job->inputs[count - 1];
        bool exact = in->dtype == job->dtype || in->dtype == WK_BOOL;
        work.streams[count] = (stream){view_data(in), in->dtype, exact ? compute : job->dtype, compute};
    }
    work.stream_count = count;
    return map_streams(&work, views);
}

/* A run of one value, which is converted once. */
static const void *repeated(tile_buffer *run, const view *single, wk_dtype compute, int64_t count) {
    cpu_convert(run, compute, 1, view_data(single), single->dtype, 1, 1);
    int size = dtype_size(compute);
    if (size <= 1) memcpy(run->bytes + 1, run->bytes, 1);
    if (size <= 2) memcpy(run->bytes + 2, run->bytes, 2);
    if (size <= 4) memcpy(run->bytes + 4, run->bytes, 4);
    uint64_t word;
    memcpy(&word, run->bytes, sizeof word);
    for (int64_t at = 8, end = count * size; at < end; at += 8) memcpy(run->bytes + at, &word, 8);
    return run;
}

/* The commonest small job needs only the kernel: each input is a single value, or lies as the kernel wants it.
 * STATUS_DECLINED for any other. */
static status evaluate_directly(const map_job *job, map_kernel *kernel) {
    int64_t count = flat_count(job->out);
    if (count == 0 || count > TASK_ELEMENTS || !job->inputs[0]) return STATUS_DECLINED;
    const void *runs[MAP_INPUTS];
    tile_buffer values[MAP_INPUTS];
    for (int i = 0; i < MAP_INPUTS && job->inputs[i]; i++) {
        const view *in = job->inputs[i];
        if (in->dtype == job->dtype && flat_count(in) == count) runs[i] = view_data(in);
        else if (in->rank == 0 && count <= TILE_ELEMENTS) runs[i] = repeated(&values[i], in, job->dtype, count);
        else return STATUS_DECLINED;
    }
    return kernel(view_data(job->out), runs, job->parameters, count) ? STATUS_OK : STATUS_DIVIDE_BY_ZERO;
}

/* A narrow float times one f32 value is its `scale`, which has a kernel of its own. */
static status scale_narrow(const map_job *job) {
    wk_dtype dtype = job->out->dtype;
    map_kernel *kernel = job->inputs[0]->dtype == dtype ? find_kernel(FORMULA_scale, dtype) : NULL;
    if (!kernel || job->dtype != WK_F32 || view_count(job->inputs[1]) != 1) return STATUS_DECLINED;
    float factor;
    cpu_convert(&factor, WK_F32, 1, view_data(job->inputs[1]), job->inputs[1]->dtype, 1, 1);
    return evaluate(&(map_job){FORMULA_scale, dtype, job->out, {job->inputs[0]}, {{factor}}}, kernel, dtype, dtype);
}

/* Some formulas have a twin that takes the later operands as parameters, where they need no buffer. */
static status with_parameters(const map_job *job, int twin) {
    wk_dtype dtype = job->dtype;
    if ((dtype != WK_F32 && dtype != WK_F64) || view_count(job->out) <= TILE_ELEMENTS) return STATUS_DECLINED;
    map_job plain = {twin, dtype, job->out, {job->inputs[0]}};
    for (int i = 1; i < MAP_INPUTS && job->inputs[i]; i++) {
        const view *in = job->inputs[i];
        for (int axis = 0; axis < in->rank; axis++)
            if (in->shape[axis] != 1 && in->strides[axis] != 0) return STATUS_DECLINED;
        _Alignas(8) unsigned char rounded[8];
        cpu_convert(rounded, dtype, 1, view_data(in), in->dtype, 1, 1);
        cpu_convert(&plain.parameters[i - 1].real, WK_F64, 1, rounded, dtype, 1, 1);
    }
    return evaluate(&plain, find_kernel(twin, dtype), dtype, dtype);
}

status cpu_map(device *self, const map_job *job) {
    (void)self;
    if (job->formula == FORMULA_copy) return copy(job->out, job->inputs[0], view_data(job->inputs[0]));
    if (job->formula == FORMULA_fill) return fill(job);
    status done = STATUS_DECLINED;
    if (job->formula == FORMULA_mul && job->dtype != job->out->dtype && dtype_is_narrow_float(job->out->dtype) &&
        (done = scale_narrow(job)) != STATUS_DECLINED)
        return done;
    if (job->formula == FORMULA_mul) done = with_parameters(job, FORMULA_scale);
    if (job->formula == FORMULA_add) done = with_parameters(job, FORMULA_shift);
    if (job->formula == FORMULA_clamp) done = with_parameters(job, FORMULA_hardtanh);
    if (done != STATUS_DECLINED) return done;
    bool truth = gives_truth[job->formula];
    wk_dtype working = job->dtype;
    map_kernel *kernel = job->out->dtype == (truth ? WK_BOOL : working) ? find_kernel(job->formula, working) : NULL;
    if (kernel) done = evaluate_directly(job, kernel);
    else if (!(kernel = find_kernel(job->formula, working = dtype_compute(working)))) return STATUS_DEVICE_FAULT;
    return done == STATUS_DECLINED ? evaluate(job, kernel, working, truth ? WK_BOOL : working) : done;
}
