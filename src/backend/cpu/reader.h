/* Reading runs of a view as dense runs of a compute type, by way of the dtype that an operation works in. */
#pragma once
#include "backend/cpu/axis_group.h"
#include "backend/cpu/convert.h"

typedef struct {
    const view *in;
    wk_dtype through, compute;
} reader;

/* Whether runs with this stride can be used where they lie. */
static inline bool reads_in_place(const reader *from, int64_t stride) {
    return stride == 1 && from->in->dtype == from->compute && from->through == from->compute;
}

/* Converts `count` elements into `to`. */
static inline void read_run(const reader *from, void *to, int64_t offset, int64_t stride, int64_t count) {
    const view *in = from->in;
    if (from->through == in->dtype || from->through == from->compute) {
        cpu_convert(to, from->compute, 1, element_at(in, offset), in->dtype, stride, count);
        return;
    }
    enum { PIECE = 256 };
    uint64_t rounded[PIECE];
    for (int64_t done = 0; done < count; done += PIECE) {
        int64_t piece = count - done < PIECE ? count - done : PIECE;
        cpu_convert(rounded, from->through, 1, element_at(in, offset + done * stride), in->dtype, stride, piece);
        cpu_convert((char *)to + done * dtype_size(from->compute), from->compute, 1, rounded, from->through, 1, piece);
    }
}

/* The run where it lies if that will do, or else converted into `spare`. */
static inline const void *borrow_run(const reader *from, void *spare, int64_t offset, int64_t stride, int64_t count) {
    if (reads_in_place(from, stride)) return element_at(from->in, offset);
    read_run(from, spare, offset, stride, count);
    return spare;
}
