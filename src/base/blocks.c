/* Recycled blocks. Small ones stay with their thread (blocks.h). Larger ones go to one cache for the process, so that a
 * steady loop takes no page faults. The cache has three bounds: with the blocks in use it stays within a quarter (and
 * SLACK) above the most that was ever in use, or twice a small such peak, and within the CPU's cap; and alone it stays
 * within an eighth of the usable memory. */
#include "base/blocks.h"
#include "base/allowance.h"
#include "base/locks.h"
#include "base/pages.h"
#include <stdlib.h>
#include <sys/mman.h>

enum {
    MAPPED_FROM = 128 << 10, /* these come straight from the kernel, and so really go back to it */
    HUGE_FROM = 8 << 20,     /* in a smaller block, a huge page that is only partly used wastes too large a share */
    SLACK = 8 << 20,
    /* An image network has a few large blocks of each size, which a quarter cannot hold. */
    DOUBLED_UP_TO = 256 << 20,
    STEPS = 4, /* size classes in each doubling, so a block is at most a quarter too large */
    CLASSES = 64 * STEPS,
};

typedef struct ring_link {
    struct ring_link *older, *newer;
} ring_link;

/* Lies at the start of a cached block. */
typedef struct {
    ring_link by_age, by_class;
    size_t bytes, round;
} cached_block;

/* Guarded by LOCK_BLOCKS. */
static struct {
    ring_link all, classes[CLASSES];
    size_t cached, in_use, peak, cap, ceiling;
    size_t round; /* counts the calls of block_trim_idle */
} cache;

void *block_from_system(size_t bytes) {
    void *block = NULL;
    if (RECYCLE_BLOCKS && bytes >= MAPPED_FROM) {
        block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (block == MAP_FAILED) return NULL; /* NOLINT(performance-no-int-to-ptr): in the macro */
        if (bytes >= HUGE_FROM) pages_prefer_huge(block, bytes);
        return block;
    }
    return posix_memalign(&block, BLOCK_ALIGNMENT, bytes ? bytes : 1) == 0 ? block : NULL;
}

void block_to_system(void *block, size_t bytes) {
    if (RECYCLE_BLOCKS && bytes >= MAPPED_FROM) munmap(block, bytes);
    else free(block);
}

void small_blocks_trim(thread_state *state) {
    for (int i = 0; i < SMALL_CLASSES; i++) {
        while (state->small_blocks[i]) {
            void **block = state->small_blocks[i];
            state->small_blocks[i] = *block;
            free(block);
        }
        state->small_counts[i] = 0;
    }
}

/* Rounds `*bytes` up to its class's size. */
static ring_link *class_of(size_t *bytes) {
    int power = 63 - __builtin_clzll(*bytes - 1);
    size_t step = ((size_t)1 << power) / STEPS, steps = (*bytes - 1) / step + 1;
    *bytes = steps * step;
    return &cache.classes[(size_t)power * STEPS + steps - STEPS - 1];
}

static bool ring_is_empty(const ring_link *ring) { return !ring->newer || ring->newer == ring; }

static void ring_add(ring_link *ring, ring_link *item) {
    if (!ring->newer) ring->older = ring->newer = ring;
    *item = (ring_link){ring->older, ring};
    ring->older->newer = item;
    ring->older = item;
}

static void ring_remove(ring_link *item) {
    item->older->newer = item->newer;
    item->newer->older = item->older;
}

static cached_block *take(cached_block *block) {
    ring_remove(&block->by_age);
    ring_remove(&block->by_class);
    cache.cached -= block->bytes;
    return block;
}

static void shrink_to(size_t bytes) {
    while (cache.cached > bytes) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): take has unlinked the block that the last turn freed */
        cached_block *oldest = take((cached_block *)cache.all.newer);
        block_to_system(oldest, oldest->bytes);
    }
}

static void keep_under_ceiling(size_t in_use) {
    if (cache.ceiling) shrink_to(cache.ceiling > in_use ? cache.ceiling - in_use : 0);
}

void block_set_ceiling(size_t bytes) {
    lock_take(LOCK_BLOCKS);
    cache.ceiling = bytes;
    keep_under_ceiling(cache.in_use);
    lock_give(LOCK_BLOCKS);
}

static void *fresh_block(size_t bytes) {
    void *block = block_from_system(bytes);
    if (!block) {
        shrink_to(0);
        block = block_from_system(bytes);
        if (!block) return NULL;
    }
    size_t in_use = cache.in_use + bytes;
    if (in_use > cache.peak) cache.peak = in_use;
    size_t spare = cache.peak < DOUBLED_UP_TO ? cache.peak : DOUBLED_UP_TO;
    shrink_to(cache.peak + (spare > cache.peak / 4 ? spare : cache.peak / 4) + SLACK - in_use);
    keep_under_ceiling(in_use);
    return block;
}

void *block_allocate(size_t bytes) {
    if (bytes <= SMALL_BLOCK_LIMIT) return small_block_allocate(this_thread(), bytes);
    if (bytes > PTRDIFF_MAX / 2 || fault_strikes(FAULT_ALLOCATE)) return NULL;
    if (!RECYCLE_BLOCKS) return block_from_system(bytes);

    ring_link *ring = class_of(&bytes);
    lock_take(LOCK_BLOCKS);
    void *block = ring_is_empty(ring) ? fresh_block(bytes)
                                      : take((cached_block *)((char *)ring->older - offsetof(cached_block, by_class)));
    if (block) cache.in_use += bytes;
    if (cache.in_use > cache.peak) cache.peak = cache.in_use;
    lock_give(LOCK_BLOCKS);
    return block;
}

static size_t cache_cap(void) {
    if (!cache.cap) {
        int64_t usable = usable_memory();
        cache.cap = usable ? (size_t)(usable / 8) : (size_t)1 << 30;
    }
    return cache.cap;
}

void block_free(void *block, size_t bytes) {
    if (!block) return;
    if (bytes <= SMALL_BLOCK_LIMIT) {
        small_block_free(this_thread(), block, bytes);
        return;
    }
    if (!RECYCLE_BLOCKS) {
        block_to_system(block, bytes);
        return;
    }
    ring_link *ring = class_of(&bytes);
    cached_block *cached = block;
    cached->bytes = bytes;
    lock_take(LOCK_BLOCKS);
    cached->round = cache.round;
    ring_add(&cache.all, &cached->by_age);
    ring_add(ring, &cached->by_class);
    cache.in_use -= bytes;
    cache.cached += bytes;
    shrink_to(cache_cap());
    lock_give(LOCK_BLOCKS);
}

void block_trim(void) {
    small_blocks_trim(this_thread());
    lock_take(LOCK_BLOCKS);
    shrink_to(0);
    cache.peak = cache.in_use;
    lock_give(LOCK_BLOCKS);
}

size_t block_trim_idle(void) {
    lock_take(LOCK_BLOCKS);
    size_t idle = 0;
    for (ring_link *at = cache.all.newer; idle < cache.cached && ((cached_block *)at)->round != cache.round;
         at = at->newer)
        idle += ((cached_block *)at)->bytes;
    shrink_to(cache.cached - idle);
    cache.round++;
    lock_give(LOCK_BLOCKS);
    return idle;
}
