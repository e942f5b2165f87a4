/* Copies of strided blocks, for each size of element. */
#include "backend/cpu/tile.h"
#include "vector.h"

/* Inlined into one function for each size, where the size is a constant and each memcpy of it one move. */
#define SIZED SPECIALIZED

enum { SHORT_ROW = 8, LONG_ROW = 4096, MOST_INLINE_BYTES = 256 };

/* For at least a vector. The last one overlaps the one before. */
SPECIALIZED void copy_vectors(char *to, const char *from, int64_t bytes) {
    const int64_t last = bytes - VECTOR_BYTES;
    for (int64_t at = 0; at < last; at += VECTOR_BYTES) {
        vector_store(to + at, vector_load(from + at));
        __asm__ volatile(""); /* or the compiler would call memcpy */
    }
    vector_store(to + last, vector_load(from + last));
}

SIZED void copy_row(char *restrict to, int64_t to_stride, const char *restrict from, int64_t from_stride, int64_t count,
                    int64_t size) {
    if (to_stride == 1 && from_stride == 1) {
        if (count * size >= VECTOR_BYTES && count * size <= MOST_INLINE_BYTES) copy_vectors(to, from, count * size);
        else memcpy(to, from, (size_t)(count * size));
    } else if (to_stride == 1 && from_stride == -1) {
        for (int64_t i = 0; i < count; i++) memcpy(to + i * size, from - i * size, (size_t)size);
    } else if (to_stride == 1 && from_stride == 0 && count >= LONG_ROW &&
               memcmp(from, (char[8]){0}, (size_t)size) == 0) {
        memset(to, 0, (size_t)(count * size));
    } else if (to_stride == 1 && from_stride == 0) {
        for (int64_t i = 0; i < count; i++) memcpy(to + i * size, from, (size_t)size);
    } else {
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * to_stride * size, from + i * from_stride * size, (size_t)size);
    }
}

/* The side of a square that is transposed at once. Its rows are whole cache lines where the tile allows. */
SIZED int64_t square_side(int64_t size) { return size == 1 ? 32 : 64 / size; }

/* Interleaves the halves of a run, which compilers do with vector shuffles. */
SIZED void riffle(char *restrict to, const char *restrict from, int64_t count, int64_t size) {
    for (int64_t i = 0; i < count / 2; i++) {
        memcpy(to + 2 * i * size, from + i * size, (size_t)size);
        memcpy(to + (2 * i + 1) * size, from + (count / 2 + i) * size, (size_t)size);
    }
}

/* A square of 4-byte elements, as many vectors at a time as a vector has lanes. */
SIZED void transpose_in_registers(char *to, int64_t to_stride, const char *from, int64_t from_stride) {
    ROLLED for (int64_t row = 0; row < square_side(4); row += LANES) {
        ROLLED for (int64_t column = 0; column < square_side(4); column += LANES) {
            vector lines[LANES];
            UNROLLED for (int i = 0; i < LANES; i++) lines[i] =
                vector_load(from + ((column + i) * from_stride + row) * 4);
            vector_transpose(lines);
            UNROLLED for (int i = 0; i < LANES; i++) vector_store(to + ((row + i) * to_stride + column) * 4, lines[i]);
        }
    }
}

/* A riffle rotates the bits of each element's index by one, so log2(side) of them exchange its row and column. */
SIZED void transpose_square(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t size) {
    const int64_t side = square_side(size), row = side * size;
    _Alignas(64) char squares[2][2048];
    /* The processor foresees no walk across so many rows. These are the lines of squares soon to come. */
    for (int64_t i = 0; i < side; i++) {
        __builtin_prefetch(to + (i * to_stride + 2 * side) * size, 1, 2);
        __builtin_prefetch(from + (i * from_stride + side) * size, 0, 2);
    }
    if (size == 4) {
        transpose_in_registers(to, to_stride, from, from_stride);
        return;
    }
    if (size == 8) {
        ROLLED for (int64_t i = 0; i < side; i++, to += to_stride * size, from += size) {
            UNROLLED for (int j = 0; j < side; j++) memcpy(to + j * size, from + j * from_stride * size, 8);
        }
        return;
    }
    int current = 0;
    for (int64_t i = 0; i < side; i++) memcpy(squares[0] + i * row, from + i * from_stride * size, (size_t)row);
    for (int64_t done = 1; done < side; done *= 2, current ^= 1)
        riffle(squares[current ^ 1], squares[current], side * side, size);
    for (int64_t i = 0; i < side; i++) memcpy(to + i * to_stride * size, squares[current] + i * row, (size_t)row);
}

/* For a target that is contiguous along axis 0 and a source along axis 1. The last squares overlap those before. */
SIZED void transpose_tile(char *to, int64_t to_stride, const char *from, int64_t from_stride, const int64_t *shape,
                          int64_t size) {
    const int64_t side = square_side(size);
    for (int64_t next_row = 0; next_row < shape[1]; next_row += side) {
        for (int64_t next_column = 0; next_column < shape[0]; next_column += side) {
            int64_t row = smaller(next_row, shape[1] - side), column = smaller(next_column, shape[0] - side);
            transpose_square(to + (row * to_stride + column) * size, to_stride,
                             from + (column * from_stride + row) * size, from_stride, size);
        }
    }
}

SIZED void copy_tile(char *to, const int64_t *to_strides, const char *from, const int64_t *from_strides,
                     const int64_t *shape, int64_t size) {
    if (to_strides[0] == 1 && from_strides[0] > 1 && from_strides[1] == 1 &&
        smaller(shape[0], shape[1]) >= square_side(size)) {
        for (int64_t k = 0; k < shape[2]; k++)
            transpose_tile(to + k * to_strides[2] * size, to_strides[1], from + k * from_strides[2] * size,
                           from_strides[0], shape, size);
        return;
    }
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

SIZED void copy_runs(char *to, const char *from, const copied_run *runs, int64_t count, int64_t size) {
    for (const copied_run *run = runs; run < runs + count; run++) {
        const char *source = from + run->first * size;
        const int64_t bytes = run->length * size, step = run->step * size;
        if (bytes >= VECTOR_BYTES && step == size) {
            copy_vectors(to, source, bytes);
        } else if (bytes >= VECTOR_BYTES) {
            copy_row(to, 1, source, run->step, run->length, size);
        } else {
            for (int64_t at = 0; at < bytes; at += size, source += step) {
                memcpy(to + at, source, (size_t)size);
                __asm__ volatile(""); /* too short to vectorize */
            }
        }
        to += bytes;
    }
}

#define COPY_OF_SIZE(size)                                                                                             \
    static void runs_##size(void *to, const void *from, const copied_run *runs, int64_t count) {                       \
        copy_runs(to, from, runs, count, size);                                                                        \
    }                                                                                                                  \
    static void copy_##size(void *to, const int64_t *to_strides, const void *from, const int64_t *from_strides,        \
                            const int64_t *shape) {                                                                    \
        copy_tile(to, to_strides, from, from_strides, shape, size);                                                    \
    }
COPY_OF_SIZE(1)
COPY_OF_SIZE(2)
COPY_OF_SIZE(4)
COPY_OF_SIZE(8)

const tile_kernels ISA_NAME(tile_copies) = {{[1] = copy_1, [2] = copy_2, [4] = copy_4, [8] = copy_8},
                                            {[1] = runs_1, [2] = runs_2, [4] = runs_4, [8] = runs_8}};
