/* Elements as bits: moving them, and reading them as integers. */
#pragma once
#include "common.h"

FORMULA_FUNCTION bool is_float(int dtype) { return dtype >= WK_F8E4M3; }
FORMULA_FUNCTION bool is_signed(int dtype) { return dtype >= WK_I8 && dtype <= WK_I64; }

FORMULA_FUNCTION int size_of(int dtype) { return 1 << (int)((uint64_t)DTYPE_SIZE_BITS >> 2 * dtype & 3); }

FORMULA_FUNCTION uint64_t load_bits(operand from, int64_t index) {
    switch (size_of(from.dtype)) {
    case 1: return from.data[index];
    case 2: return ((GLOBAL uint16_t *)from.data)[index];
    case 4: return ((GLOBAL uint32_t *)from.data)[index];
    default: return ((GLOBAL uint64_t *)from.data)[index];
    }
}

FORMULA_FUNCTION void store_bits(operand to, int64_t index, uint64_t bits) {
    switch (size_of(to.dtype)) {
    case 1: to.data[index] = (uint8_t)bits; break;
    case 2: ((GLOBAL uint16_t *)to.data)[index] = (uint16_t)bits; break;
    case 4: ((GLOBAL uint32_t *)to.data)[index] = (uint32_t)bits; break;
    default: ((GLOBAL uint64_t *)to.data)[index] = bits;
    }
}

FORMULA_FUNCTION GLOBAL int64_t *as_i64(operand of) { return (GLOBAL int64_t *)of.data; }

/* What an integer or bool dtype keeps of a number, widened again. */
FORMULA_FUNCTION uint64_t wrapped(uint64_t bits, int dtype) {
    int spare = 64 - 8 * size_of(dtype);
    if (dtype == WK_BOOL) return bits != 0;
    return is_signed(dtype) ? (uint64_t)((int64_t)(bits << spare) >> spare) : bits << spare >> spare;
}

/* An entry of an index tensor. Unless it is then under `limit`, it is out of range. */
FORMULA_FUNCTION uint64_t load_index(operand from, int64_t index, bool wraps, int64_t limit) {
    int64_t entry = (int64_t)wrapped(load_bits(from, index), from.dtype);
    return (uint64_t)(wraps && is_signed(from.dtype) && entry < 0 && entry >= -limit ? entry + limit : entry);
}

FORMULA_FUNCTION void report_index(GLOBAL fault_record *fault, GIVEN origin *from, operand index, uint64_t entry,
                                   int64_t limit) {
    fault->spoiled_call = from->call;
    if (!claim(&fault->claimed)) return;
    fault->is_signed = is_signed(index.dtype);
    fault->index = (int64_t)entry;
    fault->limit = limit;
    for (int i = 0; i < NAME_WORDS; i++) fault->name[i] = from->name[i];
}
