/* cpu_map and its plan over random layouts, against a walk of one element at a time. */
#include "backend/cpu/convert.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/isa.h"
#include "backend/cpu/plan.h"
#include "backend/formula.h"
#include "support/support.h"

typedef struct {
    storage memory;
    view view;
} array;

static uint64_t seed = 7;
static int64_t below(int64_t limit) { return (int64_t)(next_random(&seed) % (uint64_t)limit); }

/* Sizes on both sides of each tile's and vector's, with about `budget` elements at most. */
static wk_dims random_shape(int64_t budget) {
    static const int64_t sizes[] = {1, 2, 3, 4, 7, 8, 9, 16, 31, 32, 33, 64, 65, 127, 128, 130, 1023, 1025, 16385};
    wk_dims shape = {(int)below(6)};
    for (int axis = 0; axis < shape.count; axis++) {
        int64_t size = sizes[below(COUNT_OF(sizes))];
        shape.at[axis] = size <= budget ? size : 1 + below(budget < 3 ? budget : 3);
        budget /= shape.at[axis];
    }
    for (int axis = shape.count - 1; axis > 0; axis--) {
        int64_t other = below(axis + 1), size = shape.at[axis];
        shape.at[axis] = shape.at[other];
        shape.at[other] = size;
    }
    return shape;
}

/* Half of the arrays are contiguous. The others have their axes in any order, with gaps. */
static void make_array(array *a, const wk_dims *shape, wk_dtype dtype, bool may_broadcast) {
    int skipped = may_broadcast && below(4) == 0 ? (int)below(shape->count + 1) : 0, rank = shape->count - skipped;
    bool plain = below(2);
    a->view = (view){&a->memory, below(3), dtype, rank};
    int order[WK_MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) {
        int place = plain ? i : (int)below(i + 1);
        order[i] = order[place];
        order[place] = rank - 1 - i;
    }
    int64_t extent = 1;
    for (int i = 0; i < rank; i++) {
        int axis = order[i];
        a->view.shape[axis] = may_broadcast && below(6) == 0 ? 1 : shape->at[axis + skipped];
        if (!plain && below(5) == 0) extent += 1;
        a->view.strides[axis] = may_broadcast && below(12) == 0 ? 0 : extent;
        extent *= a->view.shape[axis];
    }
    extent += a->view.offset;
    a->memory.bytes = (size_t)(extent * dtype_size(dtype));
    a->memory.data = memory_allocate(a->memory.bytes);
    for (int64_t i = 0; i < extent; i++) {
        double value = (double)below(10);
        cpu_convert((char *)a->memory.data + i * dtype_size(dtype), dtype, 1, &value, WK_F64, 1, 1);
    }
}

/* The element that a view, broadcast to `shape`, has at a row-major position. */
static char *element_at(const view *v, const wk_dims *shape, int64_t position) {
    int64_t offset = 0;
    for (int from_end = 1; from_end <= v->rank; from_end++) {
        int64_t size = shape->at[shape->count - from_end];
        if (v->shape[v->rank - from_end] != 1) offset += position % size * v->strides[v->rank - from_end];
        position /= size;
    }
    return (char *)view_data(v) + offset * dtype_size(v->dtype);
}

static double value_at(const view *v, const wk_dims *shape, int64_t position) {
    double value = NAN;
    cpu_convert(&value, WK_F64, 1, element_at(v, shape, position), v->dtype, 1, 1);
    return value;
}

/* Every value is a whole number from 0 to 255, which each of the dtypes below holds. */
static double expected_at(const map_job *job, const wk_dims *shape, int64_t position) {
    double x[MAP_INPUTS] = {0};
    for (int i = 0; i < MAP_INPUTS && job->inputs[i]; i++) x[i] = value_at(job->inputs[i], shape, position);
    switch (job->formula) {
    case FORMULA_copy: return x[0];
    case FORMULA_fill: return 2;
    case FORMULA_iota: return 2 + 3 * (double)position;
    case FORMULA_add: return x[0] + x[1];
    case FORMULA_lt: return x[0] < x[1];
    default: return x[0] + 2 * x[1] * x[2];
    }
}

/* Compares all of the output's memory, so that a write into a gap shows too. */
static void check_job(const map_job *job, const storage *memory, const wk_dims *shape, int trial) {
    char *wanted = memory_allocate(memory->bytes);
    memcpy(wanted, memory->data, memory->bytes);
    for (int64_t i = 0, count = view_count(job->out); i < count; i++) {
        double value = expected_at(job, shape, i);
        cpu_convert(wanted + (element_at(job->out, shape, i) - (char *)memory->data), job->out->dtype, 1, &value,
                    WK_F64, 1, 1);
    }
    assert_int_equal(cpu_map(NULL, job), STATUS_OK);
    bool equal = memcmp(wanted, memory->data, memory->bytes) == 0;
    memory_free(wanted);
    if (!equal) fail_msg("trial %d of formula %d differs on %s", trial, job->formula, cpu_isa_name(cpu_isa_in_use()));
}

static void run_trial(int trial) {
    static const wk_dtype dtypes[] = {WK_F32, WK_F32, WK_F64, WK_BF16, WK_F16, WK_U8, WK_I32, WK_I64, WK_U64};
    static const int kinds[][2] = {{FORMULA_copy, 1}, {FORMULA_copy, 1}, {FORMULA_fill, 0},   {FORMULA_iota, 0},
                                   {FORMULA_add, 2},  {FORMULA_lt, 2},   {FORMULA_addcmul, 3}};
    const int *kind = kinds[below(COUNT_OF(kinds))];
    wk_dims shape = random_shape(trial % 8 == 0 ? 40000 : 3000);
    map_job job = {kind[0], dtypes[below(COUNT_OF(dtypes))], .parameters = {{2, 2}, {3, 3}}};
    if (job.formula == FORMULA_iota) job.dtype = trial % 2 ? WK_I64 : WK_F64;
    array arrays[1 + MAP_INPUTS];
    bool mixed = below(2);
    size_t inputs = (size_t)kind[1];
    for (size_t i = 0; i <= inputs; i++) {
        wk_dtype dtype = mixed ? dtypes[below(COUNT_OF(dtypes))] : job.dtype;
        if (job.formula == FORMULA_iota && dtype == WK_U8) dtype = WK_I32;
        make_array(&arrays[i], &shape, i == 0 && job.formula == FORMULA_lt && !mixed ? WK_BOOL : dtype, i > 0);
        if (i > 0) job.inputs[i - 1] = &arrays[i].view;
    }
    job.out = &arrays[0].view;
    if (inputs > 0 && below(5) == 0) job.inputs[0] = job.out;
    check_job(&job, &arrays[0].memory, &shape, trial);
    for (size_t i = 0; i <= inputs; i++) memory_free(arrays[i].memory.data);
}

TEST(any_layout_and_mix_of_dtypes) {
    cpu_isa before = cpu_isa_in_use();
    for (int trial = 0; trial < 1500; trial++) {
        if (cpu_isa_supported(trial % ISA_COUNT)) cpu_isa_use(trial % ISA_COUNT);
        run_trial(trial);
    }
    cpu_isa_use(before);
}

TEST(transposed_copies_keep_every_bit) {
    static const wk_dtype dtypes[] = {WK_F8E5M2, WK_BF16, WK_F32, WK_F64};
    enum { ROWS = 131, COLUMNS = 150 };
    static uint64_t from[ROWS * COLUMNS], to[ROWS * COLUMNS];
    for (size_t i = 0; i < COUNT_OF(from); i++) from[i] = next_random(&seed);
    for (size_t d = 0; d < COUNT_OF(dtypes); d++) {
        view in = {&(storage){.data = from}, 0, dtypes[d], 2, {ROWS, COLUMNS}, {1, ROWS}};
        view out = {&(storage){.data = to}, 0, dtypes[d], 2, {ROWS, COLUMNS}, {COLUMNS, 1}};
        assert_int_equal(cpu_map(NULL, &(map_job){FORMULA_copy, dtypes[d], &out, {&in}}), STATUS_OK);
        wk_dims shape = view_shape(&out);
        for (int i = 0; i < ROWS * COLUMNS; i++)
            assert_memory_equal(element_at(&out, &shape, i), element_at(&in, &shape, i), dtype_size(dtypes[d]));
    }
}

TEST(one_value_acts_as_a_tensor_full_of_it) {
    const double values[] = {0.1, -3, INFINITY, NAN};
    for (size_t i = 0; i < 2 * COUNT_OF(values); i++) {
        wk_tensor *x = sample(WK_DIMS(3, 701), i % 2 ? WK_F32 : WK_F64, -4, 4, i), *one = wk_float(values[i / 2]);
        wk_tensor *full = wk_full(wk_shape_of(x), one, wk_dtype_of(x), NULL);
        assert_close(wk_mul(x, one), wk_mul(x, full), 0);
        assert_close(wk_clamp(x, one, wk_int(2)), wk_minimum(wk_maximum(x, full), wk_int(2)), 0);
    }
}

TEST(halves_give_the_rounded_result_of_f32) {
    wk_tensor *(*const operations[])(const wk_tensor *, const wk_tensor *) = {wk_add, wk_sub,     wk_mul,
                                                                              wk_div, wk_maximum, wk_minimum};
    for (size_t i = 0; i < 2 * COUNT_OF(operations); i++) {
        wk_dtype dtype = i % 2 ? WK_BF16 : WK_F16;
        wk_tensor *a = wk_log(sample(WK_DIMS(189), dtype, -1, 9, 1)),
                  *b = wk_log(sample(WK_DIMS(189), dtype, -1, 9, 2));
        assert_close(operations[i / 2](a, b), wk_cast(operations[i / 2](wk_cast(a, WK_F32), wk_cast(b, WK_F32)), dtype),
                     0);
    }
}

TEST(a_zero_divisor_is_reported_from_any_task) {
    enum { COUNT = 50000 };
    static int32_t divisors[COUNT], quotients[COUNT];
    for (int i = 0; i < COUNT; i++) divisors[i] = 1 + i;
    view in = {&(storage){.data = divisors}, 0, WK_I32, 1, {COUNT}, {1}};
    view out = {&(storage){.data = quotients}, 0, WK_I32, 1, {COUNT}, {1}};
    map_job job = {FORMULA_floor_divide, WK_I32, &out, {&in, &in}};
    assert_int_equal(cpu_map(NULL, &job), STATUS_OK);
    divisors[COUNT - 1] = 0;
    assert_int_equal(cpu_map(NULL, &job), STATUS_DIVIDE_BY_ZERO);
}

TEST(a_plan_reorders_and_merges_axes) {
    const view out = {.rank = 4, .shape = {5, 1, 3, 4}, .strides = {1, 77, 20, 5}};
    const view bias = {.rank = 2, .shape = {3, 4}, .strides = {4, 1}};
    plan loops;
    plan_make(&loops, (const view *[]){&out, &bias}, 2, PLAN_MEMORY_ORDER);
    assert_int_equal(loops.rank, 2);
    assert_memory_equal(loops.shape, ((int64_t[]){5, 12, 1}), 3 * sizeof(int64_t));
    assert_memory_equal(loops.strides[0], ((int64_t[]){1, 5, 0}), 3 * sizeof(int64_t));
    assert_memory_equal(loops.strides[1], ((int64_t[]){0, 1, 0}), 3 * sizeof(int64_t));

    plan_make(&loops, (const view *[]){&out, &bias}, 2, PLAN_ROW_MAJOR);
    assert_memory_equal(loops.shape, ((int64_t[]){12, 5, 1}), 3 * sizeof(int64_t));
    plan_cursor at;
    plan_seek(&loops, &at, 0, 23);
    assert_memory_equal(at.offsets, ((int64_t[]){56, 11}), 2 * sizeof(int64_t));
    plan_step(&loops, &at, 0);
    assert_memory_equal(at.offsets, ((int64_t[]){2, 0}), 2 * sizeof(int64_t));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(any_layout_and_mix_of_dtypes),
        CASE(transposed_copies_keep_every_bit),
        CASE(one_value_acts_as_a_tensor_full_of_it),
        CASE(halves_give_the_rounded_result_of_f32),
        CASE(a_zero_divisor_is_reported_from_any_task),
        CASE(a_plan_reorders_and_merges_axes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
