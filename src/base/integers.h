/* Small helpers for sizes. */
#pragma once
#include <stdint.h>

/* For a value that is not negative and a positive divisor. */
static inline int64_t divide_up(int64_t value, int64_t divisor) { return value / divisor + (value % divisor != 0); }
static inline int64_t round_up(int64_t value, int64_t multiple) { return divide_up(value, multiple) * multiple; }
static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
