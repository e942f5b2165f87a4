/* The fast path of memory.h's recycled blocks, for the base layer's own hot code: one free list for each multiple of
 * 64 bytes up to 1 KiB, in the thread's state. */
#pragma once
#include "base/fault.h"
#include "base/memory.h"
#include "base/thread_state.h"

/* AddressSanitizer can only see a use after free if blocks are really freed. */
#if defined(__SANITIZE_ADDRESS__)
#define RECYCLE_BLOCKS false
#elif defined(__has_feature)
#define RECYCLE_BLOCKS (!__has_feature(address_sanitizer))
#else
#define RECYCLE_BLOCKS true
#endif

enum { SMALL_BLOCK_LIMIT = SMALL_CLASSES * BLOCK_ALIGNMENT, SMALL_BLOCKS_KEPT = 512 };

void *block_from_system(size_t bytes);
void block_to_system(void *block, size_t bytes);
void small_blocks_trim(thread_state *state);

/* Blocks are kept for reuse only while they and those in use take less than this; 0 for no such bound. */
void block_set_ceiling(size_t bytes);

static inline size_t small_class(size_t bytes) { return bytes ? (bytes - 1) / BLOCK_ALIGNMENT : 0; }

static inline void *small_block_allocate(thread_state *state, size_t bytes) {
    if (fault_strikes(FAULT_ALLOCATE)) return NULL;
    size_t size_class = small_class(bytes);
    void **block = state->small_blocks[size_class];
    if (!block) return block_from_system(RECYCLE_BLOCKS ? (size_class + 1) * BLOCK_ALIGNMENT : bytes);
    state->small_blocks[size_class] = *block;
    state->small_counts[size_class]--;
    return block;
}

static inline void small_block_free(thread_state *state, void *block, size_t bytes) {
    size_t size_class = small_class(bytes);
    if (!RECYCLE_BLOCKS || state->small_counts[size_class] == SMALL_BLOCKS_KEPT) {
        block_to_system(block, bytes);
        return;
    }
    *(void **)block = state->small_blocks[size_class];
    state->small_blocks[size_class] = block;
    state->small_counts[size_class]++;
}
