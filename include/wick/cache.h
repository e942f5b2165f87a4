/* The cache of attention keys and values, with which a language model continues a sequence. It serves one thread at a
 * time. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** An empty cache of attention keys and values. It takes memory only as it grows. */
WK_API wk_cache *wk_cache_new(void);

/** The number of positions that the cache holds, which is that of its layer 0. A failed or NULL cache gives 0. */
WK_API int64_t wk_cache_length(const wk_cache *cache);

/** Forgets all but the first `length` positions, if there are more. It needs no memory, and keeps what it has for
 * reuse. Refuses a negative length. */
WK_API WK_MUST_USE wk_error *wk_cache_truncate(wk_cache *cache, int64_t length);

/** The two results of wk_cache_update. If the call fails, both are failed handles. */
typedef struct {
    wk_tensor *key, *value;
} wk_key_value;

/** For a model of your own: appends `key` and `value` (batch, heads, positions, width) to those of layer number
 * `layer`, and gives all that the layer then holds, as views with no gradient that a later truncation may overwrite.
 * Refuses another dtype, device or size (but for positions) than the layer holds; the layer is then unchanged. */
WK_API wk_key_value wk_cache_update(wk_cache *cache, int64_t layer, const wk_tensor *key, const wk_tensor *value);

WK_END_DECLARATIONS
