/* The table of dtypes, and promotion. */
#pragma once
#include <wick/types.h>

enum { DTYPE_COUNT = WK_F64 + 1 };

typedef enum { KIND_BOOL, KIND_UNSIGNED, KIND_SIGNED, KIND_FLOAT } dtype_kind;

typedef struct {
    const char *name, *torch_name, *constant; /* "bf16", "bfloat16", "WK_BF16" */
    int size;
    dtype_kind kind;
    wk_dtype compute;       /* what kernels work in: f32, f64, i64, or u64 for u64 alone */
    double lowest, highest; /* finite; rounded, for 64-bit integers */
    double epsilon;         /* the gap above 1; 0 for integers */
} dtype_traits;

extern const dtype_traits dtype_table[DTYPE_COUNT];

static inline bool dtype_valid(wk_dtype dtype) { return dtype >= WK_BOOL && dtype <= WK_F64; }

/* These take a valid dtype. */
static inline int dtype_size(wk_dtype dtype) { return dtype_table[dtype].size; }
static inline const char *dtype_name(wk_dtype dtype) { return dtype_table[dtype].name; }
static inline wk_dtype dtype_compute(wk_dtype dtype) { return dtype_table[dtype].compute; }
static inline bool dtype_is_float(wk_dtype dtype) { return dtype_table[dtype].kind == KIND_FLOAT; }
static inline bool dtype_is_integer(wk_dtype dtype) { return dtype != WK_BOOL && !dtype_is_float(dtype); }
static inline bool dtype_is_narrow_float(wk_dtype dtype) { return dtype_is_float(dtype) && dtype_size(dtype) < 4; }

/* The result of a float function: the dtype itself if it is a float, else f32. */
static inline wk_dtype dtype_or_float(wk_dtype dtype) { return dtype_is_float(dtype) ? dtype : WK_F32; }

/* What the steps of a composed float operation work in, so that its result is rounded once: f32 or f64. */
static inline wk_dtype dtype_working_float(wk_dtype dtype) { return dtype == WK_F64 ? WK_F64 : WK_F32; }

/* Bools, integers and floats, in the order in which they promote: 0, 1, 2. */
static inline int dtype_category(wk_dtype dtype) { return dtype_is_float(dtype) ? 2 : dtype != WK_BOOL; }
