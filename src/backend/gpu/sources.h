/* The kernels' sources, which the build embeds, and how one program is put together from them. */
#pragma once
#include "base/buffer.h"

/* Each kernel's file in kernels/, and the compute types that it is compiled for. One that only moves bits takes i64. */
#define KERNELS(X)                                                                                                     \
    X(map, FOR_ALL)                                                                                                    \
    X(move, FOR_I64)                                                                                                   \
    X(random, FOR_I64)                                                                                                 \
    X(reduce, FOR_ALL)                                                                                                 \
    X(scan, FOR_ALL)                                                                                                   \
    X(sort, FOR_I64)                                                                                                   \
    X(gather, FOR_I64)                                                                                                 \
    X(scatter, FOR_ALL)                                                                                                \
    X(product_tiled, FOR_SUMS)                                                                                         \
    X(product_few_rows, FOR_SUMS)                                                                                      \
    X(softmax, FOR_F32)                                                                                                \
    X(norm, FOR_F32)                                                                                                   \
    X(rotary, FOR_F32)                                                                                                 \
    X(attention, FOR_F32)                                                                                              \
    X(attention_join, FOR_F32)                                                                                         \
    X(update, FOR_F32)                                                                                                 \
    X(decode, FOR_F32)

enum {
    FOR_F32 = 1 << WK_F32,
    FOR_I64 = 1 << WK_I64,
    FOR_SUMS = FOR_F32 | FOR_I64 | 1 << WK_F64, /* u64 wraps to the same bits as i64 */
    FOR_ALL = FOR_SUMS | 1 << WK_U64,
};

#define KERNEL_CONSTANT(name, computes) KERNEL_##name,
typedef enum { KERNELS(KERNEL_CONSTANT) KERNEL_COUNT } kernel_name;

const char *kernel_text(kernel_name kernel);

/* A kernel that is not specialized serves any dtypes and choices (kernels/arguments.h). */
typedef struct {
    kernel_name kernel;
    wk_dtype compute;
    bool specialized;
    uint64_t dtypes, choices;
} kernel_key;

/* Appends the lines that set one program apart from the others. */
void program_settings(buffer *text, const kernel_key *key, bool has_f64);

/* Appends the whole program, which includes nothing. */
void program_source(buffer *text, const kernel_key *key, bool has_f64, const char *prelude);

/* Changes whenever what program_source adds to the settings does. */
extern const char embedded_sources_digest[];

typedef struct {
    const char *path; /* below src/; NULL ends the list */
    const unsigned char *text;
} embedded_source;

extern const embedded_source embedded_sources[];
