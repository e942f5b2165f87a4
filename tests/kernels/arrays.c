/* See arrays.h. */
#include "arrays.h"
#include "backend/cpu/convert.h"
#include "base/integers.h"
#include "support/each_isa.h"
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_MAPPINGS = 64 };

static struct {
    storage storage;
    char *start;
    size_t length;
} mappings[MOST_MAPPINGS];
static int mapping_count;
static uint64_t random_state = 1;

static storage *guarded_storage(int64_t bytes) {
    assert_true(mapping_count < MOST_MAPPINGS);
    int64_t page = sysconf(_SC_PAGESIZE), usable = round_up(bytes, page);
    char *start = mmap(NULL, (size_t)(usable + page), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(start != MAP_FAILED);
    assert_int_equal(mprotect(start + usable, (size_t)page, PROT_NONE), 0);
    memset(start, 0xff, (size_t)usable);
    mappings[mapping_count].start = start;
    mappings[mapping_count].length = (size_t)(usable + page);
    mappings[mapping_count].storage.data = start + usable - bytes;
    return &mappings[mapping_count++].storage;
}

void release_arrays(void) {
    for (int i = 0; i < mapping_count; i++) munmap(mappings[i].start, mappings[i].length);
    mapping_count = 0;
}

double *new_doubles(int64_t count) { return guarded_storage(count * (int64_t)sizeof(double))->data; }

view new_array(wk_dims shape, wk_dtype dtype, layout how) {
    view v = {.dtype = dtype, .rank = shape.count};
    int last = shape.count - 1;
    int64_t stride = how == LAYOUT_SPREAD ? 2 : 1;
    for (int i = last; i >= 0; i--) {
        int axis = how == LAYOUT_COLUMNS && last > 0 && i >= last - 1 ? 2 * last - 1 - i : i;
        v.shape[axis] = shape.at[axis];
        v.strides[axis] = stride;
        stride *= shape.at[axis] + (how == LAYOUT_PADDED_ROWS && i >= last - 1 ? 3 : 0);
    }
    v.storage = guarded_storage(view_extent(&v) * dtype_size(dtype));
    return v;
}

void *element_at(const view *v, int64_t position) {
    int64_t offset = 0;
    for (int axis = v->rank - 1; axis >= 0; position /= v->shape[axis--])
        offset += position % v->shape[axis] * v->strides[axis];
    return (char *)view_data(v) + offset * dtype_size(v->dtype);
}

void set_element(const view *v, int64_t position, double value) {
    cpu_convert(element_at(v, position), v->dtype, 1, &value, WK_F64, 1, 1);
}

static view array_of(wk_dims shape, wk_dtype dtype, layout how, double low, double high, bool whole) {
    view v = new_array(shape, dtype, how);
    int64_t count = view_count(&v), width = shape.at[shape.count - 1];
    double *row = new_doubles(width);
    for (int64_t first = 0; first < count; first += width) {
        for (int64_t i = 0; i < width; i++) {
            row[i] = low + (high - low) * (double)(next_random(&random_state) >> 11) * 0x1p-53;
            if (whole) row[i] = floor(row[i]);
        }
        cpu_convert(element_at(&v, first), dtype, v.strides[v.rank - 1], row, WK_F64, 1, width);
    }
    return v;
}

view random_array(wk_dims shape, wk_dtype dtype, layout how, double low, double high) {
    return array_of(shape, dtype, how, low, high, false);
}

view whole_array(wk_dims shape, wk_dtype dtype, layout how) { return array_of(shape, dtype, how, -3, 4, true); }

double *values_of(const view *v) {
    int64_t count = view_count(v), width = v->shape[v->rank - 1];
    double *values = new_doubles(count);
    for (int64_t first = 0; first < count; first += width)
        cpu_convert(values + first, WK_F64, 1, element_at(v, first), v->dtype, v->strides[v->rank - 1], width);
    return values;
}

view broadcast(view v, wk_dims shape) {
    view_broadcast(&v, &shape);
    return v;
}

double rounding_error(double value, wk_dtype dtype) {
    double least_normal = dtype == WK_F8E4M3 ? 0x1p-6 : dtype == WK_F16 || dtype == WK_F8E5M2 ? 0x1p-14 : 0x1p-126;
    return fmax(fabs(value), least_normal) * dtype_table[dtype].epsilon / 2;
}

static void check_result(const kernel_case *c) {
    const double *values = values_of(c->out);
    for (int64_t i = 0, count = view_count(c->out); i < count; i++) {
        double expected = c->expected[i], allowed = c->allowed && isfinite(expected) ? c->allowed[i] : 0;
        if (isnan(expected) ? isnan(values[i]) : values[i] == expected || fabs(values[i] - expected) <= allowed)
            continue;
        fail_msg("%s, %s: element %lld is %.17g, not %.17g within %.3g", c->label, cpu_isa_name(cpu_isa_in_use()),
                 (long long)i, values[i], expected, allowed);
    }
}

static void run_on_threads(const kernel_case *c, int threads, size_t bytes) {
    memset(view_data(c->out), 0x55, bytes);
    wk_set_threads(threads);
    status result = c->run(c->job);
    wk_set_threads(0);
    if (result != STATUS_OK) fail_msg("%s: status %d", c->label, result);
}

void check_kernel(const kernel_case *c) {
    size_t bytes = (size_t)(view_extent(c->out) * dtype_size(c->out->dtype));
    void *first = guarded_storage((int64_t)bytes)->data;
    FOR_EACH_ISA {
        run_on_threads(c, 1, bytes);
        check_result(c);
        memcpy(first, view_data(c->out), bytes);
        run_on_threads(c, 3, bytes);
        if (memcmp(first, view_data(c->out), bytes) != 0)
            fail_msg("%s, %s: three threads give other bits than one", c->label, cpu_isa_name(isa));
    }
}

void check_allocation_failures(status (*run)(const void *job), const void *job) {
    wk_set_threads(1);
    for (int64_t nth = 1;; nth++) {
        fault_arm(FAULT_ALLOCATE, nth);
        status result = run(job);
        bool struck = fault_disarm(FAULT_ALLOCATE);
        assert_int_equal(result, struck ? STATUS_NO_MEMORY : STATUS_OK);
        assert_true(struck || nth > 1);
        if (!struck) break;
    }
    wk_set_threads(0);
}
