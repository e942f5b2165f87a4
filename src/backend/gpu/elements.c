/* The jobs in which each element stands alone: map, random, the rotary embedding and an optimizer's step. */
#include "backend/cpu/convert.h"
#include "backend/devices.h"
#include "backend/formula.h"
#include "backend/gpu/gpu.h"
#include <string.h>

_Static_assert(FORMULA_COUNT <= 256, "a formula is a choice of one byte");

static const bool divides[FORMULA_COUNT] = {
#define DIVISION(name, ...) [FORMULA_##name] = true,
#define REAL(...)
#define INTEGER REAL
#define ANY REAL
#define BOTH REAL
#define PREDICATE REAL
#include "backend/formulas/all.def"
};

static bool is_constant(const view *v) { return v && v->storage->device == &cpu_device; }

/* The bits of one element in another dtype. */
static uint64_t converted(const void *element, wk_dtype from, wk_dtype to) {
    union {
        uint8_t of_1;
        uint16_t of_2;
        uint32_t of_4;
        uint64_t of_8;
    } bits = {0};
    cpu_convert(&bits, to, 1, element, from, 1, 1);
    int size = dtype_size(to);
    return size == 1 ? bits.of_1 : size == 2 ? bits.of_2 : size == 4 ? bits.of_4 : bits.of_8;
}

/* The loops' views are `views`, and the operands those of them that have storage. */
static status launch_map(gpu *self, launch *what, map_arguments *arguments, const view *const *views) {
    for (int i = 0; i < LOOP_OPERANDS; i++) what->operands[i] = views[i] && views[i]->storage ? views[i] : NULL;
    what->choices[MAP_RANK] = make_loops(arguments->loops, views, LOOP_OPERANDS, 0, false);
    what->work = arguments->count = view_count(views[0]);
    what->groups = divide_up(arguments->count, MAP_SPAN);
    return gpu_launch(self, what, arguments, sizeof *arguments);
}

/* From `in`, which has out's dtype, or else the constant. */
static status move(gpu *self, const view *out, const view *in, uint64_t constant) {
    map_arguments arguments = {.constants = {constant}};
    return launch_map(self, &(launch){KERNEL_move, WK_I64}, &arguments, (const view *[LOOP_OPERANDS]){out, in});
}

static status fill(gpu *self, const map_job *job) {
    wk_dtype compute = dtype_compute(job->dtype);
    const parameter *p = &job->parameters[0];
    float single = (float)p->real;
    const void *value = compute == WK_F32 ? &single : compute == WK_F64 ? &p->real : (const void *)&p->integer;
    return move(self, job->out, NULL, converted(value, compute, job->out->dtype));
}

static uint64_t constant_input(const view *in, wk_dtype through) {
    uint64_t element;
    cpu_convert(&element, through, 1, view_data(in), in->dtype, 1, 1);
    return converted(&element, through, dtype_compute(through));
}

static status evaluate(gpu *self, const map_job *job) {
    wk_dtype compute = dtype_compute(job->dtype);
    map_arguments arguments = {0};
    const view *views[LOOP_OPERANDS] = {job->out};
    for (int i = 0; i < MAP_INPUTS; i++) {
        if (is_constant(job->inputs[i])) arguments.constants[i] = constant_input(job->inputs[i], job->dtype);
        else views[i + 1] = job->inputs[i];
    }
    if (NEEDS_HOST(self, job->dtype, views[0], views[1], views[2], views[3])) return host_map(self, job);
    for (int i = 0; i < MAP_PARAMETERS; i++) arguments.parameters[i] = value_bits(job->parameters[i], compute);

    view positions = {.storage = NULL};
    if (job->formula == FORMULA_iota) {
        wk_dims shape = view_shape(job->out);
        view_set_contiguous(&positions, &shape);
        views[1] = &positions;
    }
    /* An integer division must fail before anything uses its result, so a divisor on the device costs a wait. */
    bool refuses_zero = divides[job->formula] && !dtype_is_float(compute), waits = refuses_zero && views[2];
    if (refuses_zero && !waits && arguments.constants[1] == 0) return STATUS_DIVIDE_BY_ZERO;
    if (waits) arguments.call = current_origin().call;
    launch what = {KERNEL_map, compute, .choices = {[MAP_FORMULA] = job->formula, [MAP_DTYPE] = job->dtype}};
    TRY(launch_map(self, &what, &arguments, views));
    return waits ? gpu_check_division(self, arguments.call) : STATUS_OK;
}

status gpu_copy(gpu *self, const view *out, const view *in) {
    if (is_constant(in)) return move(self, out, NULL, converted(view_data(in), in->dtype, out->dtype));
    if (in->dtype == out->dtype) return views_equal(out, in) ? STATUS_OK : move(self, out, in, 0);
    return evaluate(self, &(map_job){FORMULA_copy, in->dtype, out, {in}});
}

status gpu_map(device *base, const map_job *job) {
    gpu *self = gpu_of(base);
    if (job->formula == FORMULA_copy) return gpu_copy(self, job->out, job->inputs[0]);
    return job->formula == FORMULA_fill ? fill(self, job) : evaluate(self, job);
}

status gpu_random(device *base, const random_job *job) {
    gpu *self = gpu_of(base);
    if (NEEDS_HOST(self, job->out->dtype, NULL)) return host_random(self, job);
    random_arguments arguments = {view_count(job->out), job->seed, job->stream};
    int64_t blocks = divide_up(arguments.count, job->out->dtype == WK_F32 ? 4 : 2);
    launch what = {KERNEL_random,  WK_I64, {job->out}, {[RANDOM_KIND] = job->kind}, divide_up(blocks, GROUP),
                   arguments.count};
    return gpu_launch(self, &what, &arguments, sizeof arguments);
}

/* The first element of each pair. Returns how far on the second lies. */
static int64_t first_of_pairs(view *v, bool interleaved) {
    int last = v->rank - 1;
    int64_t stride = v->strides[last];
    v->shape[last] /= 2;
    if (interleaved) v->strides[last] *= 2;
    return interleaved ? stride : stride * v->shape[last];
}

status gpu_rotary(device *base, const rotary_job *job) {
    if (ANY_F64(job->out, job->in, job->cos, job->sin)) return STATUS_DECLINED;
    view out = *job->out, in = *job->in;
    rotary_arguments arguments = {view_count(&out) / 2};
    arguments.out_gap = first_of_pairs(&out, job->interleaved);
    arguments.in_gap = first_of_pairs(&in, job->interleaved);
    launch what = {KERNEL_rotary,
                   WK_F32,
                   {&out, &in, job->cos, job->sin},
                   .groups = divide_up(arguments.count, GROUP),
                   .work = 2 * arguments.count};
    what.choices[ROTARY_RANK] = make_loops(arguments.loops, what.operands, LOOP_OPERANDS, 0, false);
    return gpu_launch(gpu_of(base), &what, &arguments, sizeof arguments);
}

static uint64_t single_bits(double x) { return value_bits((parameter){x}, WK_F32); }

status gpu_update(device *base, const update_job *job) {
    const update_rule *rule = &job->rule;
    launch what = {KERNEL_update,
                   WK_F32,
                   {job->parameter, job->grad, job->m, job->v, job->w},
                   {[UPDATE_KIND] = rule->kind, [UPDATE_NESTEROV] = rule->nesterov}};
    for (int i = 0; i < OPERANDS; i++) {
        const view *v = what.operands[i];
        if (v && (v->dtype == WK_F64 || v->storage->device != base || !view_is_contiguous(v))) return STATUS_DECLINED;
    }
    update_arguments arguments = {
        view_count(job->parameter),  single_bits(rule->rate), single_bits(rule->decay), single_bits(rule->shrink),
        single_bits(rule->momentum), single_bits(rule->gain), single_bits(rule->keep),  single_bits(rule->square_gain),
        single_bits(rule->scale),    single_bits(rule->eps),
    };
    what.work = arguments.count;
    what.groups = divide_up(arguments.count, GROUP);
    return gpu_launch(gpu_of(base), &what, &arguments, sizeof arguments);
}
