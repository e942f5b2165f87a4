/* GGUF's types of values and of tensors. Those that wick lacks are listed too, so that a file can be checked, listed
 * and copied, and an error can name them. */
#include "base/memory.h"
#include "io/gguf.h"
#include <string.h>

size_t gguf_type_size(gguf_type type) {
    static const uint8_t sizes[GGUF_TYPE_COUNT] = {
        [GGUF_U8] = 1,  [GGUF_I8] = 1,  [GGUF_U16] = 2,  [GGUF_I16] = 2,    [GGUF_U32] = 4,
        [GGUF_I32] = 4, [GGUF_F32] = 4, [GGUF_BOOL] = 1, [GGUF_STRING] = 8, [GGUF_ARRAY] = 12,
        [GGUF_U64] = 8, [GGUF_I64] = 8, [GGUF_F64] = 8};
    return sizes[type];
}

static const gguf_tensor_type types[] = {
    {"F32", 0, 1, 4, WK_F32, 0},           {"F16", 1, 1, 2, WK_F16, 1},           {"Q4_0", 2, 32, 18, WK_Q4_0, 2},
    {"Q4_1", 3, 32, 20, WK_Q4_1, -1},      {"Q5_0", 6, 32, 22, WK_Q5_0, -1},      {"Q5_1", 7, 32, 24, WK_Q5_1, -1},
    {"Q8_0", 8, 32, 34, WK_Q8_0, 7},       {"Q8_1", 9, 32, 36, WK_AUTO, -1},      {"Q2_K", 10, 256, 84, WK_AUTO, -1},
    {"Q3_K", 11, 256, 110, WK_AUTO, -1},   {"Q4_K", 12, 256, 144, WK_Q4_K, -1},   {"Q5_K", 13, 256, 176, WK_Q5_K, -1},
    {"Q6_K", 14, 256, 210, WK_Q6_K, -1},   {"Q8_K", 15, 256, 292, WK_AUTO, -1},   {"IQ2_XXS", 16, 256, 66, WK_AUTO, -1},
    {"IQ2_XS", 17, 256, 74, WK_AUTO, -1},  {"IQ3_XXS", 18, 256, 98, WK_AUTO, -1}, {"IQ1_S", 19, 256, 50, WK_AUTO, -1},
    {"IQ4_NL", 20, 32, 18, WK_AUTO, -1},   {"IQ3_S", 21, 256, 110, WK_AUTO, -1},  {"IQ2_S", 22, 256, 82, WK_AUTO, -1},
    {"IQ4_XS", 23, 256, 136, WK_AUTO, -1}, {"I8", 24, 1, 1, WK_I8, -1},           {"I16", 25, 1, 2, WK_I16, -1},
    {"I32", 26, 1, 4, WK_I32, -1},         {"I64", 27, 1, 8, WK_I64, -1},         {"F64", 28, 1, 8, WK_F64, -1},
    {"IQ1_M", 29, 256, 56, WK_AUTO, -1},   {"BF16", 30, 1, 2, WK_BF16, 32},       {"TQ1_0", 34, 256, 54, WK_AUTO, -1},
    {"TQ2_0", 35, 256, 66, WK_AUTO, -1},   {"MXFP4", 39, 32, 17, WK_AUTO, -1},    {"NVFP4", 40, 64, 36, WK_AUTO, -1},
    {"Q1_0", 41, 128, 18, WK_AUTO, -1},
};

const gguf_tensor_type *gguf_tensor_type_numbered(uint32_t number) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].number == number) return &types[i];
    return NULL;
}

const gguf_tensor_type *gguf_tensor_type_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(types[i].name, name) == 0) return &types[i];
    return NULL;
}

const gguf_tensor_type *gguf_tensor_type_of(wk_dtype dtype) {
    for (size_t i = 0; dtype && i < COUNT_OF(types); i++)
        if (types[i].dtype == dtype) return &types[i];
    return NULL;
}
