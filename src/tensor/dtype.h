/* The table of dtypes, and promotion. */
#pragma once
#include <wick/types.h>

/* DTYPE_COUNT ends the plain dtypes, which kernels work on. The block dtypes follow them. */
enum { DTYPE_COUNT = WK_F64 + 1, DTYPE_ROWS = WK_Q6_K + 1 };

typedef enum { KIND_BOOL, KIND_UNSIGNED, KIND_SIGNED, KIND_FLOAT, KIND_BLOCK } dtype_kind;

typedef struct {
    const char *name, *torch_name, *constant; /* "bf16", "bfloat16", "WK_BF16" */
    int size;                                 /* of an element, or of a block */
    dtype_kind kind;
    wk_dtype compute;       /* what kernels work in: f32, f64, i64, or u64 for u64 alone */
    double lowest, highest; /* finite; rounded, for 64-bit integers */
    double epsilon;         /* the gap above 1; 0 for integers */
    int64_t block_shift;    /* a block holds 1 << block_shift elements; backend/block_formats.h decodes them */
} dtype_traits;

extern const dtype_traits dtype_table[DTYPE_ROWS];

/* A valid dtype is a plain one, which a result may be asked to have. */
static inline bool dtype_valid(wk_dtype dtype) { return dtype >= WK_BOOL && dtype <= WK_F64; }
static inline bool dtype_is_block(wk_dtype dtype) { return dtype >= WK_Q8_0 && dtype <= WK_Q6_K; }
static inline bool dtype_is_known(wk_dtype dtype) { return dtype_valid(dtype) || dtype_is_block(dtype); }

/* The dtype in which operations see the values. */
static inline wk_dtype dtype_decoded(wk_dtype dtype) { return dtype_is_block(dtype) ? WK_F32 : dtype; }

/* These take a known dtype. */
static inline int dtype_size(wk_dtype dtype) { return dtype_table[dtype].size; }
static inline const char *dtype_name(wk_dtype dtype) { return dtype_table[dtype].name; }
static inline wk_dtype dtype_compute(wk_dtype dtype) { return dtype_table[dtype].compute; }
static inline bool dtype_is_float(wk_dtype dtype) { return dtype_table[dtype].kind == KIND_FLOAT; }
static inline bool dtype_is_integer(wk_dtype dtype) { return dtype >= WK_U8 && dtype <= WK_I64; }
static inline bool dtype_is_narrow_float(wk_dtype dtype) { return dtype_is_float(dtype) && dtype_size(dtype) < 4; }
static inline int dtype_block_length(wk_dtype dtype) { return 1 << dtype_table[dtype].block_shift; }
static inline int dtype_alignment(wk_dtype dtype) { return dtype_is_block(dtype) ? 1 : dtype_size(dtype); }

/* The bytes of `count` elements, which are whole blocks. */
static inline int64_t dtype_bytes(wk_dtype dtype, int64_t count) {
    return (count >> dtype_table[dtype].block_shift) * dtype_size(dtype);
}

/* The result of a float function: the dtype itself if it is a float, else f32. */
static inline wk_dtype dtype_or_float(wk_dtype dtype) { return dtype_is_float(dtype) ? dtype : WK_F32; }

/* What the steps of a composed float operation work in, so that its result is rounded once: f32 or f64. */
static inline wk_dtype dtype_working_float(wk_dtype dtype) { return dtype == WK_F64 ? WK_F64 : WK_F32; }

/* Bools, integers and floats, in the order in which they promote: 0, 1, 2. */
static inline int dtype_category(wk_dtype dtype) { return dtype_is_float(dtype) ? 2 : dtype != WK_BOOL; }
