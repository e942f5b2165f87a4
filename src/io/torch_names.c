/* The allow-list of a checkpoint's pickle. */
#include "io/torch_names.h"
#include "base/memory.h"
#include <string.h>

#define DTYPE(name, dtype, bytes)                                                                                      \
    { "torch." name, ROLE_DTYPE, dtype, bytes, name }
#define STORED_DTYPE(storage, name, dtype, bytes)                                                                      \
    {"torch." storage "Storage", ROLE_STORAGE, dtype, bytes, name}, DTYPE(name, dtype, bytes)

/* clang-format off */
static const torch_name known_names[] = {
    {"torch._utils._rebuild_tensor", ROLE_TENSOR},
    {"torch._utils._rebuild_tensor_v2", ROLE_TENSOR},
    {"torch._utils._rebuild_tensor_v3", ROLE_TYPED_TENSOR},
    {"torch._utils._rebuild_parameter", ROLE_PARAMETER},
    {"torch._utils._rebuild_parameter_with_state", ROLE_PARAMETER},
    {"torch._tensor._rebuild_from_type_v2", ROLE_WITH_STATE},
    {"torch.Tensor", ROLE_CLASS},
    {"torch.storage.UntypedStorage", ROLE_STORAGE, WK_U8, 1, "uint8"},
    STORED_DTYPE("Bool", "bool", WK_BOOL, 1),
    STORED_DTYPE("Byte", "uint8", WK_U8, 1),
    STORED_DTYPE("Char", "int8", WK_I8, 1),
    STORED_DTYPE("Short", "int16", WK_I16, 2),
    STORED_DTYPE("Int", "int32", WK_I32, 4),
    STORED_DTYPE("Long", "int64", WK_I64, 8),
    STORED_DTYPE("Half", "float16", WK_F16, 2),
    STORED_DTYPE("BFloat16", "bfloat16", WK_BF16, 2),
    STORED_DTYPE("Float", "float32", WK_F32, 4),
    STORED_DTYPE("Double", "float64", WK_F64, 8),
    STORED_DTYPE("ComplexFloat", "complex64", WK_AUTO, 8),
    STORED_DTYPE("ComplexDouble", "complex128", WK_AUTO, 16),
    DTYPE("uint16", WK_U16, 2),
    DTYPE("uint32", WK_U32, 4),
    DTYPE("uint64", WK_U64, 8),
    DTYPE("float8_e4m3fn", WK_F8E4M3, 1),
    DTYPE("float8_e5m2", WK_F8E5M2, 1),
    DTYPE("float8_e4m3fnuz", WK_AUTO, 1),
    DTYPE("float8_e5m2fnuz", WK_AUTO, 1),
    DTYPE("float8_e8m0fnu", WK_AUTO, 1),
    DTYPE("float4_e2m1fn_x2", WK_AUTO, 1),
    DTYPE("complex32", WK_AUTO, 4),
    {"torch.Size"}, {"torch.device"}, {"_codecs.encode"},
    {"builtins.set"}, {"builtins.bytes"}, {"builtins.bytearray"}, {"builtins.complex"},
    {"__builtin__.set"}, {"__builtin__.bytes"}, {"__builtin__.bytearray"}, {"__builtin__.complex"},
};
/* clang-format on */

const void *torch_find_name(const char *name) {
    for (size_t i = 0; i < COUNT_OF(known_names); i++)
        if (strcmp(name, known_names[i].name) == 0) return &known_names[i];
    return NULL;
}

const torch_name *torch_name_of(const pickle_value *value) {
    for (size_t i = 0; value->kind == PICKLE_NAME && i < COUNT_OF(known_names); i++)
        if (value->callee == &known_names[i]) return &known_names[i];
    return NULL;
}

const torch_name *torch_name_as(const pickle_value *value, torch_role wanted) {
    const torch_name *row = torch_name_of(value);
    return row && row->role == wanted ? row : NULL;
}

/* ---- Storages: ("storage", type, key, device, count[, None or (key, offset, count) for a part of it]) ---- */

bool torch_bytes_of(const pickle_value *count, int element_bytes, uint64_t *bytes) {
    int64_t product;
    if (!pickle_is_size(count) || __builtin_mul_overflow(count->integer, element_bytes, &product)) return false;
    *bytes = (uint64_t)product;
    return true;
}

bool torch_storage_of(const pickle_value *reference, torch_storage *held) {
    if (reference->kind != PICKLE_PERSISTENT || reference->count < 5) return false;
    pickle_value *const *id = reference->items;
    const torch_name *type = torch_name_as(id[1], ROLE_STORAGE);
    if (!pickle_equals(id[0], "storage") || !type || id[2]->kind != PICKLE_TEXT || id[2]->length > TORCH_LONGEST_KEY)
        return false;
    *held = (torch_storage){id[2], type->bytes, .type = type};
    if (!torch_bytes_of(id[4], type->bytes, &held->bytes)) return false;
    if (reference->count == 5 || id[5]->kind == PICKLE_NONE) return true;
    return id[5]->kind == PICKLE_TUPLE && id[5]->count == 3 &&
           torch_bytes_of(id[5]->items[1], type->bytes, &held->start);
}
