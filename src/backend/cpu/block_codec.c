/* Decoding, encoding and copying matrices of blocks, some rows to a task. */
#include "backend/cpu/block_dtypes.h"
#include "backend/cpu/block_kernels.h"
#include "backend/cpu/block_panels.h"
#include "backend/cpu/convert.h"
#include "base/parallel.h"
#include <string.h>

enum { TASK_ELEMENTS = 1 << 15, CHUNK = 1024 };

/* Whole panels, so that a thread reads or writes all of each cache line. */
static int64_t rows_per_task(int64_t width) { return round_up(divide_up(TASK_ELEMENTS, width), PANEL_ROWS); }
static int64_t task_count(const view *matrix) { return divide_up(matrix->shape[0], rows_per_task(matrix->shape[1])); }

/* ---- Reading ---- */

static void decode_rows(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const decode_job *job = context;
    const view *blocks = job->blocks;
    block_decoder *decode = ISA_PICK(block_codecs)->decode[blocks->dtype];
    const int64_t *index = job->index ? view_data(job->index) : NULL;
    int64_t width = job->out->shape[1], each = rows_per_task(width);
    uint8_t space[2 * CHUNK];
    for (int64_t row = task * each; row < smaller((task + 1) * each, job->out->shape[0]); row++)
        for (int64_t column = 0; column < width; column += CHUNK) {
            int64_t at = blocks->offset + (index ? index[row] : row) * blocks->strides[0] + column;
            int64_t count = smaller(CHUNK, width - column) / dtype_block_length(blocks->dtype);
            decode((float *)view_data(job->out) + row * width + column, blocks_at(blocks, at, count, space), count);
        }
}

status cpu_decode(device *self, const decode_job *job) {
    (void)self;
    for (int64_t i = 0; job->index && i < job->index->shape[0]; i++) {
        int64_t row = ((const int64_t *)view_data(job->index))[i];
        if (row >= 0 && row < job->blocks->shape[0]) continue;
        *job->bad_index = row;
        return STATUS_BAD_INDEX;
    }
    parallel_run(task_count(job->out), 0, decode_rows, (void *)job);
    return STATUS_OK;
}

void cpu_copy_blocks(uint8_t *out, const view *blocks) {
    int64_t width = blocks->shape[blocks->rank - 1], pitch = dtype_bytes(blocks->dtype, width);
    for (int64_t row = 0, rows = view_count(blocks) / width; row < rows; row++, out += pitch) {
        int64_t at = blocks->offset, rest = row;
        for (int axis = blocks->rank - 2; axis >= 0; rest /= blocks->shape[axis--])
            at += rest % blocks->shape[axis] * blocks->strides[axis];
        memmove(out, blocks_at(blocks, at, width / dtype_block_length(blocks->dtype), out), (size_t)pitch);
    }
}

/* ---- Writing ---- */

bool cpu_can_encode(wk_dtype dtype) { return block_codecs_portable.encode[dtype] != NULL; }

typedef struct {
    const view *blocks, *in;
} encoding;

static void encode_row(uint8_t *to, wk_dtype dtype, const view *in, int64_t row) {
    block_encoder *encode = ISA_PICK(block_codecs)->encode[dtype];
    float values[CHUNK];
    for (int64_t column = 0; column < in->shape[1]; column += CHUNK) {
        int64_t length = smaller(CHUNK, in->shape[1] - column), at = row * in->strides[0] + column * in->strides[1];
        cpu_convert(values, WK_F32, 1, (char *)view_data(in) + at * dtype_size(in->dtype), in->dtype, in->strides[1],
                    length);
        encode(to + dtype_bytes(dtype, column), values, length / dtype_block_length(dtype));
    }
}

/* The scratch space holds a panel's rows between encoding and packing. */
static void encode_rows(void *context, int64_t task, void *scratch) {
    const view *blocks = ((const encoding *)context)->blocks, *in = ((const encoding *)context)->in;
    wk_dtype dtype = blocks->dtype;
    int64_t width = in->shape[1], each = rows_per_task(width), pitch = dtype_bytes(dtype, width);
    for (int64_t first = task * each; first < smaller((task + 1) * each, in->shape[0]); first += PANEL_ROWS) {
        int64_t count = smaller(PANEL_ROWS, in->shape[0] - first), from_pitch = pitch;
        uint8_t *to = (uint8_t *)view_bytes(blocks) + first * pitch, *from = scratch;
        if (in->dtype == dtype) {
            from_pitch = dtype_bytes(dtype, in->strides[0]);
            from = (uint8_t *)view_bytes(in) + first * from_pitch;
        } else {
            for (int64_t row = 0; row < count; row++) encode_row(from + row * pitch, dtype, in, first + row);
        }
        if (blocks->storage->panel_width) blocks_pack(to, from, count, from_pitch, pitch / dtype_size(dtype), dtype);
        else
            for (int64_t row = 0; row < count; row++) memcpy(to + row * pitch, from + row * from_pitch, (size_t)pitch);
    }
}

status cpu_encode(const view *blocks, const view *in) {
    int64_t staged = in->dtype == blocks->dtype ? 0 : smaller(PANEL_ROWS, in->shape[0]);
    size_t scratch_bytes = (size_t)dtype_bytes(blocks->dtype, staged * in->shape[1]);
    return parallel_run(task_count(in), scratch_bytes, encode_rows, &(encoding){blocks, in}) ? STATUS_OK
                                                                                             : STATUS_NO_MEMORY;
}
