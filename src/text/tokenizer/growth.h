/* How much longer a tokenizer's steps may make a text. A few of them, each doubling it, would fill any memory. */
#pragma once
#include "base/failure.h"

/* Real steps reach 22 times: NFKC and then ByteLevel, on U+FDFA. */
enum { MAX_GROWTH = 32, GROWTH_SLACK = 64 };

static inline size_t growth_limit(size_t length) { return MAX_GROWTH * length + GROWTH_SLACK; }

static inline void *fail_overgrown(const char *op, const char *part) {
    return fail(WK_ERROR_LIMIT, op, "the tokenizer's %s makes a text more than %d times as long", part, MAX_GROWTH);
}
