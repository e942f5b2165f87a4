/* Unsigned integers of 1 to 8 bytes, as files hold them: at any alignment. */
#pragma once
#include "base/buffer.h"
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are little-endian, and are mapped as they are");

static inline uint64_t number_at(const void *at, size_t bytes) {
    uint64_t number = 0;
    memcpy(&number, at, bytes);
    return number;
}

static inline uint64_t number_in_order(const void *at, size_t bytes, bool big_endian) {
    uint64_t number = number_at(at, bytes);
    return big_endian ? __builtin_bswap64(number) >> (64 - 8 * bytes) : number;
}

static inline void append_number(buffer *out, uint64_t number, size_t bytes) { buffer_append(out, &number, bytes); }
