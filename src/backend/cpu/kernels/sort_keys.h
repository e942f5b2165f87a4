/* Kernels that turn values into sort keys: unsigned integers in the same order, with both zeros equal and every NaN
 * equal and the largest. `flip` is XORed in; all ones reverses the order. */
#pragma once
#include "backend/cpu/isa.h"
#include <stdint.h>

typedef struct {
    uint64_t key;
    int64_t index;
} sort_entry;

typedef void key_kernel(uint64_t *keys, const void *values, int64_t count, uint64_t flip);

typedef struct {
    key_kernel *f32, *f64, *i64, *u64;

    /* Writes an entry for each key that is at most `limit`, where keys[0] has `index`, and returns how many. `entries`
     * has room for `count`. */
    int64_t (*select)(sort_entry *entries, const uint64_t *keys, int64_t count, int64_t index, uint64_t limit);
} sort_key_table;

ISA_DECLARE(sort_key_table, sort_key_kernels);
