/* Dtypes and shapes: the plain values that describe a tensor. */
#pragma once
#include <wick/base.h>

WK_BEGIN_DECLARATIONS

/** The type of a tensor's elements. */
typedef enum {
    WK_AUTO = 0, /* not a dtype: "the default" or "any", where a function says so */
    WK_BOOL = 1, /* one byte, 0 or 1 */
    WK_U8 = 2,
    WK_U16 = 3,
    WK_U32 = 4,
    WK_U64 = 5,
    WK_I8 = 6,
    WK_I16 = 7,
    WK_I32 = 8,
    WK_I64 = 9,
    WK_F8E4M3 = 10, /* PyTorch's float8_e4m3fn: no infinity */
    WK_F8E5M2 = 11,
    WK_F16 = 12,
    WK_BF16 = 13,
    WK_F32 = 14,
    WK_F64 = 15,

    /* GGUF's block dtypes, which quantization.h describes. */
    WK_Q8_0 = 16,
    WK_Q4_0 = 17,
    WK_Q4_1 = 18,
    WK_Q5_0 = 19,
    WK_Q5_1 = 20,
    WK_Q4_K = 21,
    WK_Q5_K = 22,
    WK_Q6_K = 23,
} wk_dtype;

/** A dtype's short name: "bool", "u8", "bf16", "q4_k", ... WK_AUTO gives "auto", and any other value "invalid". */
WK_API const char *wk_dtype_name(wk_dtype dtype);

/** The dtype with this short name or with PyTorch's ("bfloat16", "int64"), or WK_AUTO if there is none. */
WK_API wk_dtype wk_dtype_from_name(const char *name);

/** The bytes in one element or, of a block dtype, in one block; 0 if `dtype` is not a dtype. */
WK_API size_t wk_dtype_size(wk_dtype dtype);

/** How many elements share those bytes: 32 or 256 for a block dtype, 1 for any other, and 0 if it is not a dtype. */
WK_API size_t wk_dtype_block_length(wk_dtype dtype);

/** Whether `dtype` is a floating-point type. A block dtype is not. */
WK_API bool wk_dtype_is_float(wk_dtype dtype);

/** The dtype of an elementwise result of tensors of these dtypes, or WK_AUTO if no dtype holds both (u64 with a signed
 * integer). A block dtype counts as f32. */
WK_API wk_dtype wk_promote_types(wk_dtype first, wk_dtype second);

/** The most axes that a tensor may have. */
#define WK_MAX_RANK 16

/** A shape, or a list of axes. An axis may be negative, counting from the last. */
typedef struct {
    int count;
    int64_t at[WK_MAX_RANK];
} wk_dims;

/** The first `count` of `values` as a wk_dims. With more than WK_MAX_RANK, every function refuses the result. */
WK_API wk_dims wk_dims_of(const int64_t *values, size_t count);

/** WK_ALL_DIMS, for callers without macros. */
WK_API wk_dims wk_all_dims(void);

WK_END_DECLARATIONS

/* WK_DIMS(2, 3) is a shape or a list of axes; more than WK_MAX_RANK entries do not compile.
 * WK_NO_DIMS is the shape of a scalar. WK_ALL_DIMS stands for every axis. */
#ifdef __cplusplus
extern "C++" {
template <class... T> inline wk_dims wk_make_dims_(T... values) {
    static_assert(sizeof...(T) <= WK_MAX_RANK, "a tensor has at most WK_MAX_RANK axes");
    return wk_dims{static_cast<int>(sizeof...(T)), {static_cast<int64_t>(values)...}};
}
}
#define WK_DIMS(...) wk_make_dims_(__VA_ARGS__)
#define WK_NO_DIMS (wk_dims{0, {0}})
#define WK_ALL_DIMS (wk_dims{-1, {0}})
#else
#define WK_DIM_COUNT_(...) (sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
#define WK_FITS_RANK_(count) (int)sizeof(char[(count) <= WK_MAX_RANK ? (int)(count) : -1])
#define WK_DIMS(...) ((wk_dims){WK_FITS_RANK_(WK_DIM_COUNT_(__VA_ARGS__)), {__VA_ARGS__}})
#define WK_NO_DIMS ((wk_dims){0, {0}})
#define WK_ALL_DIMS ((wk_dims){-1, {0}})
#endif

/** Stands for PyTorch's None where a function documents an optional `int` or `int64_t` argument. An optional `double`
 * takes NaN, an optional dtype WK_AUTO, and an optional handle NULL. */
#define WK_NONE INT32_MIN
