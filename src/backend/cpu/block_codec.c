/* Decoding and encoding matrices of blocks, some rows to a task. */
#include "backend/cpu/block_dtypes.h"
#include "backend/cpu/block_kernels.h"
#include "backend/cpu/convert.h"
#include "base/parallel.h"

enum { TASK_ELEMENTS = 1 << 15, CHUNK = 1024 };

static int64_t rows_per_task(const view *matrix) { return divide_up(TASK_ELEMENTS, matrix->shape[1]); }
static int64_t task_count(const view *matrix) { return divide_up(matrix->shape[0], rows_per_task(matrix)); }

static uint8_t *block_at(const view *blocks, int64_t row, int64_t column) {
    return (uint8_t *)view_bytes(blocks) + dtype_bytes(blocks->dtype, row * blocks->strides[0] + column);
}

static void decode_rows(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const decode_job *job = context;
    wk_dtype dtype = job->blocks->dtype;
    block_decoder *decode = ISA_PICK(block_codecs)->decode[dtype];
    const int64_t *index = job->index ? view_data(job->index) : NULL;
    int64_t width = job->out->shape[1], each = rows_per_task(job->out);
    for (int64_t row = task * each; row < smaller((task + 1) * each, job->out->shape[0]); row++)
        decode((float *)view_data(job->out) + row * width, block_at(job->blocks, index ? index[row] : row, 0),
               width / dtype_block_length(dtype));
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

bool cpu_can_encode(wk_dtype dtype) { return block_codecs_portable.encode[dtype] != NULL; }

typedef struct {
    const view *blocks, *in;
} encoding;

static void encode_rows(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const view *blocks = ((const encoding *)context)->blocks, *in = ((const encoding *)context)->in;
    block_encoder *encode = ISA_PICK(block_codecs)->encode[blocks->dtype];
    int64_t width = in->shape[1], each = rows_per_task(in);
    float values[CHUNK];
    for (int64_t row = task * each; row < smaller((task + 1) * each, in->shape[0]); row++)
        for (int64_t column = 0; column < width; column += CHUNK) {
            int64_t length = smaller(CHUNK, width - column), at = row * in->strides[0] + column * in->strides[1];
            cpu_convert(values, WK_F32, 1, (char *)view_data(in) + at * dtype_size(in->dtype), in->dtype,
                        in->strides[1], length);
            encode(block_at(blocks, row, column), values, length / dtype_block_length(blocks->dtype));
        }
}

void cpu_encode(const view *blocks, const view *in) {
    parallel_run(task_count(in), 0, encode_rows, &(encoding){blocks, in});
}
