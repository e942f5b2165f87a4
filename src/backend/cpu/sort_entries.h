/* A stable sort of keyed entries. */
#pragma once
#include "backend/cpu/kernels/sort_keys.h"

/* Puts at least the first `wanted` in order of key, using `spare`, which is as long. Returns whichever of the two holds
 * the result. */
sort_entry *sort_entries(sort_entry *entries, sort_entry *spare, int64_t count, int64_t wanted);
