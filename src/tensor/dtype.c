/* The table of dtypes, and promotion. */
#include "tensor/dtype.h"
#include <float.h>
#include <string.h>

const dtype_traits dtype_table[DTYPE_ROWS] = {
    [WK_AUTO] = {"auto", "auto", "WK_AUTO"},
    [WK_BOOL] = {"bool", "bool", "WK_BOOL", 1, KIND_BOOL, WK_I64, 0, 1},
    [WK_U8] = {"u8", "uint8", "WK_U8", 1, KIND_UNSIGNED, WK_I64, 0, UINT8_MAX},
    [WK_U16] = {"u16", "uint16", "WK_U16", 2, KIND_UNSIGNED, WK_I64, 0, UINT16_MAX},
    [WK_U32] = {"u32", "uint32", "WK_U32", 4, KIND_UNSIGNED, WK_I64, 0, UINT32_MAX},
    [WK_U64] = {"u64", "uint64", "WK_U64", 8, KIND_UNSIGNED, WK_U64, 0, 0x1p64},
    [WK_I8] = {"i8", "int8", "WK_I8", 1, KIND_SIGNED, WK_I64, INT8_MIN, INT8_MAX},
    [WK_I16] = {"i16", "int16", "WK_I16", 2, KIND_SIGNED, WK_I64, INT16_MIN, INT16_MAX},
    [WK_I32] = {"i32", "int32", "WK_I32", 4, KIND_SIGNED, WK_I64, INT32_MIN, INT32_MAX},
    [WK_I64] = {"i64", "int64", "WK_I64", 8, KIND_SIGNED, WK_I64, -0x1p63, 0x1p63},
    [WK_F8E4M3] = {"f8e4m3", "float8_e4m3fn", "WK_F8E4M3", 1, KIND_FLOAT, WK_F32, -448, 448, 0x1p-3},
    [WK_F8E5M2] = {"f8e5m2", "float8_e5m2", "WK_F8E5M2", 1, KIND_FLOAT, WK_F32, -57344, 57344, 0x1p-2},
    [WK_F16] = {"f16", "float16", "WK_F16", 2, KIND_FLOAT, WK_F32, -65504, 65504, 0x1p-10},
    [WK_BF16] = {"bf16", "bfloat16", "WK_BF16", 2, KIND_FLOAT, WK_F32, -0x1.fep127, 0x1.fep127, 0x1p-7},
    [WK_F32] = {"f32", "float32", "WK_F32", 4, KIND_FLOAT, WK_F32, -FLT_MAX, FLT_MAX, FLT_EPSILON},
    [WK_F64] = {"f64", "float64", "WK_F64", 8, KIND_FLOAT, WK_F64, -DBL_MAX, DBL_MAX, DBL_EPSILON},
    [WK_Q8_0] = {"q8_0", "q8_0", "WK_Q8_0", 34, KIND_BLOCK, WK_F32, .block_shift = 5},
    [WK_Q4_0] = {"q4_0", "q4_0", "WK_Q4_0", 18, KIND_BLOCK, WK_F32, .block_shift = 5},
    [WK_Q4_1] = {"q4_1", "q4_1", "WK_Q4_1", 20, KIND_BLOCK, WK_F32, .block_shift = 5},
    [WK_Q5_0] = {"q5_0", "q5_0", "WK_Q5_0", 22, KIND_BLOCK, WK_F32, .block_shift = 5},
    [WK_Q5_1] = {"q5_1", "q5_1", "WK_Q5_1", 24, KIND_BLOCK, WK_F32, .block_shift = 5},
    [WK_Q4_K] = {"q4_k", "q4_k", "WK_Q4_K", 144, KIND_BLOCK, WK_F32, .block_shift = 8},
    [WK_Q5_K] = {"q5_k", "q5_k", "WK_Q5_K", 176, KIND_BLOCK, WK_F32, .block_shift = 8},
    [WK_Q6_K] = {"q6_k", "q6_k", "WK_Q6_K", 210, KIND_BLOCK, WK_F32, .block_shift = 8},
};

const char *wk_dtype_name(wk_dtype dtype) {
    return dtype_is_known(dtype) || dtype == WK_AUTO ? dtype_name(dtype) : "invalid";
}

wk_dtype wk_dtype_from_name(const char *name) {
    for (int i = WK_BOOL; name && i < DTYPE_ROWS; i++)
        if (strcmp(name, dtype_table[i].name) == 0 || strcmp(name, dtype_table[i].torch_name) == 0) return (wk_dtype)i;
    return WK_AUTO;
}

size_t wk_dtype_size(wk_dtype dtype) { return dtype_is_known(dtype) ? (size_t)dtype_size(dtype) : 0; }

size_t wk_dtype_block_length(wk_dtype dtype) { return dtype_is_known(dtype) ? (size_t)dtype_block_length(dtype) : 0; }

bool wk_dtype_is_float(wk_dtype dtype) { return dtype_valid(dtype) && dtype_is_float(dtype); }

static wk_dtype first_of(dtype_kind kind, int size) {
    for (int i = WK_BOOL; i < DTYPE_COUNT; i++)
        if (dtype_table[i].kind == kind && dtype_table[i].size == size) return (wk_dtype)i;
    return WK_AUTO;
}

wk_dtype wk_promote_types(wk_dtype first, wk_dtype second) {
    first = dtype_decoded(first);
    second = dtype_decoded(second);
    if (!dtype_valid(first) || !dtype_valid(second)) return WK_AUTO;
    if (first == second) return first;
    if (dtype_category(first) != dtype_category(second))
        return dtype_category(first) > dtype_category(second) ? first : second;

    const dtype_traits *a = &dtype_table[first], *b = &dtype_table[second];
    wk_dtype wider = a->size > b->size ? first : second;
    if (a->kind == b->kind) return a->size == b->size ? first_of(KIND_FLOAT, 2 * a->size) : wider;

    /* A signed type holds an unsigned one only if it is wider. */
    if (a->size != b->size && dtype_table[wider].kind == KIND_SIGNED) return wider;
    return first_of(KIND_SIGNED, 2 * dtype_size(wider));
}
