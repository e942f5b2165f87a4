/* The map primitive: finding a job's kernel, and the dtypes that its operands pass through. */
#include "backend/cpu/convert.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/map_tiles.h"
#include <string.h>

static const bool gives_truth[FORMULA_COUNT] = {
#define PREDICATE(name, ...) [FORMULA_##name] = true,
#define REAL(...)
#define INTEGER REAL
#define ANY REAL
#define BOTH REAL
#define DIVISION REAL
#include "backend/formulas/all.def"
};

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

static void find_twin(map_work *work, const map_job *job) {
    int twin = job->formula == FORMULA_add     ? FORMULA_shift
               : job->formula == FORMULA_mul   ? FORMULA_scale
               : job->formula == FORMULA_clamp ? FORMULA_hardtanh
                                               : FORMULA_copy;
    /* A narrow float is scaled by an f32 in registers. */
    wk_dtype dtype = work->twin_dtype = job->out->dtype;
    bool is_narrow_scale =
        twin == FORMULA_scale && job->dtype == WK_F32 && dtype_is_narrow_float(dtype) && job->inputs[0]->dtype == dtype;
    bool is_wide = dtype == job->dtype && (dtype == WK_F32 || dtype == WK_F64);
    work->twin = twin != FORMULA_copy && (is_wide || is_narrow_scale) ? find_kernel(twin, dtype) : NULL;
}

static status evaluate(const map_job *job, map_kernel *kernel, wk_dtype compute, wk_dtype result) {
    map_work work;
    work.kernel = kernel;
    find_twin(&work, job);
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

status cpu_map(device *self, const map_job *job) {
    (void)self;
    if (job->formula == FORMULA_copy) return copy(job->out, job->inputs[0], view_data(job->inputs[0]));
    if (job->formula == FORMULA_fill) return fill(job);
    status done = STATUS_DECLINED;
    bool truth = gives_truth[job->formula];
    wk_dtype working = job->dtype;
    map_kernel *kernel = job->out->dtype == (truth ? WK_BOOL : working) ? find_kernel(job->formula, working) : NULL;
    if (kernel) done = evaluate_directly(job, kernel);
    else if (!(kernel = find_kernel(job->formula, working = dtype_compute(working)))) return STATUS_DEVICE_FAULT;
    return done == STATUS_DECLINED ? evaluate(job, kernel, working, truth ? WK_BOOL : working) : done;
}
