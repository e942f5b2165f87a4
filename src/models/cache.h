/* What generation tells a cache. */
#pragma once
#include <wick/wick.h>

/* Makes the buffers grow to this many positions in one step when they next grow, and not chunk by chunk. */
void cache_expect(wk_cache *cache, int64_t positions);
