/* A stable sort of keyed entries. */
#pragma once
#include "backend/cpu/kernels/sort_keys.h"

/* Puts at least the first `wanted` in order of key, using `spare`, which is as long. Returns whichever of the two holds
 * the result. */
sort_entry *sort_entries(sort_entry *entries, sort_entry *spare, int64_t count, int64_t wanted);

/* Of `count` entries, those that would lie from `first` up to `end` in order; there is at least one. */
typedef struct {
    int64_t count, first, end;
} ranks;

/* Drops most of the entries that are not wanted, and returns the wanted ones' ranks among the rest. */
ranks narrow_entries(sort_entry *entries, ranks wanted);
