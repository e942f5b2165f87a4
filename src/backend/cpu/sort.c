/* Sorting and top-k. Each line along the axis becomes entries of a key and an index, which one task sorts.
 *
 * When only the first k are wanted, entries collect in a small buffer. Each time that fills, it is sorted and cut to k,
 * and from then on only keys below the k-th are let in; for most data, few are. */
#include "backend/cpu/cpu.h"
#include "backend/cpu/reader.h"
#include "backend/cpu/sort_entries.h"
#include "base/shares.h"
#include <string.h>

enum { TASK_ELEMENTS = 1 << 13, BLOCK = 256, FEWEST_CANDIDATES = 32 };

typedef struct {
    const sort_job *job;
    const sort_key_table *kernels;
    key_kernel *make_keys;
    reader input;
    axis_group lines;
    int64_t length, wanted, lines_in_task;
    int64_t crowded;  /* this many entries are cut to `wanted` */
    int64_t capacity; /* of each of the two buffers of entries */
} sorting;

typedef struct {
    uint64_t loaded[BLOCK], keys[BLOCK];
    sort_entry entries[];
} workspace;

/* Returns the line's entries in order, from the first that is needed to the last that is wanted. */
static const sort_entry *order_line(const sorting *s, int64_t offset, workspace *space) {
    sort_entry *entries = space->entries, *spare = entries + s->capacity;
    int64_t held = 0, stride = s->job->in->strides[s->job->axis];
    uint64_t limit = UINT64_MAX;
    for (int64_t position = 0; position < s->length; position += BLOCK) {
        if (held >= s->crowded) {
            const sort_entry *sorted = sort_entries(entries, spare, held, s->wanted);
            held = s->wanted;
            if (sorted[held - 1].key == 0) return sorted + s->job->unneeded;
            limit = sorted[held - 1].key - 1;
            if (sorted != entries) memcpy(entries, sorted, held * sizeof *entries);
        }
        int64_t count = smaller(BLOCK, s->length - position);
        const void *values = borrow_run(&s->input, space->loaded, offset + position * stride, stride, count);
        s->make_keys(space->keys, values, count, s->job->descending ? UINT64_MAX : 0);
        held += s->kernels->select(entries + held, space->keys, count, position, limit);
    }
    ranks left = narrow_entries(entries, (ranks){held, s->job->unneeded, s->wanted});
    return sort_entries(entries, spare, left.count, left.end) + left.first;
}

/* Values are copied from the input, not rebuilt from keys, so that zeros and NaNs keep their bits. */
static inline void copy_in_order(const sorting *s, char *to, const char *from, const sort_entry *order, size_t size) {
    int64_t to_step = s->job->out->strides[s->job->axis] * size, from_step = s->job->in->strides[s->job->axis] * size;
    for (int64_t i = s->job->unneeded, count = s->wanted; i < count; i++)
        memcpy(to + i * to_step, from + order++->index * from_step, size);
}

static void store_line(const sorting *s, const int64_t offsets[GROUP_OPERANDS], const sort_entry *order) {
    const sort_job *job = s->job;
    int64_t *indices = element_at(job->indices, offsets[GROUP_INDICES]), stride = job->indices->strides[job->axis];
    for (int64_t first = job->unneeded, i = first, count = s->wanted; i < count; i++)
        indices[i * stride] = order[i - first].index;
    char *to = element_at(job->out, offsets[GROUP_OUT]);
    const char *from = element_at(job->in, offsets[GROUP_IN]);
    switch (dtype_size(job->in->dtype)) {
    case 1: copy_in_order(s, to, from, order, 1); break;
    case 2: copy_in_order(s, to, from, order, 2); break;
    case 4: copy_in_order(s, to, from, order, 4); break;
    default: copy_in_order(s, to, from, order, 8); break;
    }
}

static void sort_task(void *context, int64_t task, void *scratch) {
    const sorting *s = context;
    for (int64_t line = task * s->lines_in_task; line < smaller(s->lines.count, (task + 1) * s->lines_in_task);
         line++) {
        int64_t offsets[GROUP_OPERANDS];
        group_offsets(&s->lines, line, offsets);
        store_line(s, offsets, order_line(s, offsets[GROUP_IN], scratch));
    }
}

static key_kernel *key_kernel_for(const sort_key_table *kernels, wk_dtype compute) {
    if (dtype_is_float(compute)) return compute == WK_F32 ? kernels->f32 : kernels->f64;
    return compute == WK_I64 ? kernels->i64 : kernels->u64;
}

status cpu_sort(device *self, const sort_job *job) {
    (void)self;
    sorting s = {.job = job, .kernels = ISA_PICK(sort_key_kernels)};
    s.input = (reader){job->in, job->in->dtype, dtype_compute(job->in->dtype)};
    s.make_keys = key_kernel_for(s.kernels, s.input.compute);
    group_axes(&s.lines, (const view *[]){job->in, job->out, job->indices}, ~(1u << job->axis), PLAN_MEMORY_ORDER);
    s.length = job->in->shape[job->axis];
    s.wanted = job->out->shape[job->axis];
    s.lines_in_task = divide_up(TASK_ELEMENTS, s.length);
    s.crowded = s.wanted > s.length / 4 ? s.length : 2 * s.wanted + FEWEST_CANDIDATES;
    s.capacity = smaller(s.length, s.crowded + BLOCK);
    if ((uint64_t)s.capacity > SIZE_MAX / 4 / sizeof(sort_entry)) return STATUS_NO_MEMORY;
    size_t bytes = sizeof(workspace) + 2 * s.capacity * sizeof(sort_entry);
    return run_in_shares(divide_up(s.lines.count, s.lines_in_task), bytes, sort_task, &s) ? STATUS_OK
                                                                                          : STATUS_NO_MEMORY;
}
