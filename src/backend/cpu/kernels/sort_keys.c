/* Sort keys for one instruction set. A float's key is the middle of the range plus or minus its magnitude's bits. */
#include "backend/cpu/kernels/sort_keys.h"
#include <string.h>

static void keys_of_f32(uint64_t *keys, const void *values, int64_t count, uint64_t flip) {
    const uint32_t sign = 1u << 31, infinity = 0x7F800000u;
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, (const float *)values + i, sizeof bits);
        uint32_t magnitude = bits & ~sign, key = bits & sign ? sign - magnitude : sign + magnitude;
        keys[i] = (magnitude > infinity ? UINT32_MAX : key) ^ (uint32_t)flip;
    }
}

static void keys_of_f64(uint64_t *keys, const void *values, int64_t count, uint64_t flip) {
    const uint64_t sign = UINT64_C(1) << 63, infinity = UINT64_C(0x7FF) << 52;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, (const double *)values + i, sizeof bits);
        uint64_t magnitude = bits & ~sign, key = bits & sign ? sign - magnitude : sign + magnitude;
        keys[i] = (magnitude > infinity ? UINT64_MAX : key) ^ flip;
    }
}

static void keys_of_u64(uint64_t *keys, const void *values, int64_t count, uint64_t flip) {
    for (int64_t i = 0; i < count; i++) keys[i] = ((const uint64_t *)values)[i] ^ flip;
}

static void keys_of_i64(uint64_t *keys, const void *values, int64_t count, uint64_t flip) {
    keys_of_u64(keys, values, count, flip ^ UINT64_C(1) << 63);
}

enum { GLANCE = 32 };

/* Few keys pass once a top-k is under way, so whole groups are dismissed at a glance. */
static bool any_within(const uint64_t *keys, uint64_t limit) {
    uint64_t found = 0;
#pragma omp simd reduction(| : found)
    for (int i = 0; i < GLANCE; i++) found |= keys[i] <= limit;
    return found;
}

static int64_t select_keys(sort_entry *entries, const uint64_t *keys, int64_t count, int64_t index, uint64_t limit) {
    int64_t selected = 0;
    for (int64_t start = 0; start < count; start += GLANCE) {
        if (start + GLANCE <= count && !any_within(keys + start, limit)) continue;
        for (int64_t i = start; i < start + GLANCE && i < count; i++) {
            entries[selected] = (sort_entry){keys[i], index + i};
            selected += keys[i] <= limit;
        }
    }
    return selected;
}

const sort_key_table ISA_NAME(sort_key_kernels) = {keys_of_f32, keys_of_f64, keys_of_i64, keys_of_u64, select_keys};
