/* Copies of strided blocks, for each size of element. */
#include "backend/cpu/tile.h"
#include <stddef.h>
#include <string.h>

/* Inlined into one function for each size, where the size is a constant and each memcpy of it one move. */
#define SIZED static inline __attribute__((always_inline))

enum { SHORT_ROW = 8 };

SIZED void copy_row(char *restrict to, int64_t to_stride, const char *restrict from, int64_t from_stride, int64_t count,
                    int64_t size) {
    if (to_stride == 1 && from_stride == 1) {
        memcpy(to, from, (size_t)(count * size));
    } else if (to_stride == 1 && from_stride == 0) {
        for (int64_t i = 0; i < count; i++) memcpy(to + i * size, from, (size_t)size);
    } else {
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * to_stride * size, from + i * from_stride * size, (size_t)size);
    }
}

SIZED void copy_tile(char *to, const int64_t *to_strides, const char *from, const int64_t *from_strides,
                     const int64_t *shape, int64_t size) {
    /* Starting a row costs as much as several elements, so very short rows give way to the longest axis. */
    int inner = shape[0] >= SHORT_ROW ? 0 : shape[1] >= shape[2] ? 1 : 2;
    if (shape[inner] < shape[0]) inner = 0;
    int middle = inner == 0 ? 1 : 0, outer = inner == 2 ? 1 : 2;
    for (int64_t k = 0; k < shape[outer]; k++)
        for (int64_t j = 0; j < shape[middle]; j++)
            copy_row(to + (k * to_strides[outer] + j * to_strides[middle]) * size, to_strides[inner],
                     from + (k * from_strides[outer] + j * from_strides[middle]) * size, from_strides[inner],
                     shape[inner], size);
}

#define COPY_OF_SIZE(size)                                                                                             \
    static void copy_##size(void *to, const int64_t *to_strides, const void *from, const int64_t *from_strides,        \
                            const int64_t *shape) {                                                                    \
        copy_tile(to, to_strides, from, from_strides, shape, size);                                                    \
    }
COPY_OF_SIZE(1)
COPY_OF_SIZE(2)
COPY_OF_SIZE(4)
COPY_OF_SIZE(8)

const tile_kernels ISA_NAME(tile_copies) = {{[1] = copy_1, [2] = copy_2, [4] = copy_4, [8] = copy_8}};
