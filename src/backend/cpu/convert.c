/* Conversion of strided runs, as a chain of contiguous steps through small buffers. */
#include "backend/cpu/convert.h"
#include "backend/cpu/map_kernels.h"
#include "backend/cpu/tile.h"
#include "base/integers.h"

enum { CHUNK = 512 };

typedef struct {
    _Alignas(64) unsigned char bytes[CHUNK * 8];
} chunk;

static void copy_run(void *to, int64_t to_stride, const void *from, int64_t from_stride, int64_t count, int size) {
    ISA_PICK(tile_copies)
        ->of_size[size](to, (const int64_t[TILE_RANK]){to_stride}, from, (const int64_t[TILE_RANK]){from_stride},
                        (const int64_t[]){count, 1, 1});
}

/* At most CHUNK contiguous elements, of different dtypes. */
static void convert_chunk(void *to, wk_dtype to_dtype, const void *from, wk_dtype from_dtype, int64_t count) {
    const convert_kernels *kernels = ISA_PICK(conversions);
    convert_kernel *direct = kernels->from_to[from_dtype][to_dtype];
    if (direct) {
        direct(to, from, count);
        return;
    }
    chunk between;
    wk_dtype via = dtype_is_narrow_float(from_dtype) || dtype_is_narrow_float(to_dtype) ? WK_F32 : WK_I64;
    kernels->from_to[from_dtype][via](&between, from, count);
    kernels->from_to[via][to_dtype](to, &between, count);
}

static void convert_in_chunks(char *to, wk_dtype to_dtype, int64_t to_stride, const char *from, wk_dtype from_dtype,
                              int64_t from_stride, int64_t count) {
    int to_size = dtype_size(to_dtype), from_size = dtype_size(from_dtype);
    chunk gathered, converted;
    if (from_stride == 0) {
        convert_chunk(&converted, to_dtype, from, from_dtype, 1);
        copy_run(to, to_stride, &converted, 0, count, to_size);
        return;
    }
    for (int64_t start = 0; start < count; start += CHUNK) {
        int64_t length = smaller(CHUNK, count - start);
        const void *source = from + start * from_stride * from_size;
        void *target = to + start * to_stride * to_size;
        if (from_stride != 1) {
            copy_run(&gathered, 1, source, from_stride, length, from_size);
            source = &gathered;
        }
        convert_chunk(to_stride == 1 ? target : &converted, to_dtype, source, from_dtype, length);
        if (to_stride != 1) copy_run(target, to_stride, &converted, 1, length, to_size);
    }
}

void cpu_convert(void *to, wk_dtype to_dtype, int64_t to_stride, const void *from, wk_dtype from_dtype,
                 int64_t from_stride, int64_t count) {
    if (count <= 0) return;
    convert_kernel *direct = ISA_PICK(conversions)->from_to[from_dtype][to_dtype];
    if (to_dtype == from_dtype) copy_run(to, to_stride, from, from_stride, count, dtype_size(to_dtype));
    else if (direct && (count == 1 || (to_stride == 1 && from_stride == 1))) direct(to, from, count);
    else convert_in_chunks(to, to_dtype, to_stride, from, from_dtype, from_stride, count);
}
