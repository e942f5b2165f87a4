/* Whole pages of memory, and advice to the operating system about them. */
#include "base/pages.h"
#include "base/fault.h"
#include "base/locks.h"
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LARGE_PAGE = 2 << 20, SPARE_BYTES = 32 << 20, HEADER_BYTES = 64 };

/* What is left of the last mapping. Guarded by LOCK_BLOCKS. */
static char *spare;
static size_t spare_bytes;

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

void pages_forget(void *data, size_t bytes) {
    size_t page = page_size(), lead = -(uintptr_t)data % page;
    if (data && bytes >= lead + page) madvise((char *)data + lead, (bytes - lead) / page * page, MADV_DONTNEED);
}

static bool map_more(size_t bytes) {
    char *fresh = mmap(NULL, bytes + SPARE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED) return false; /* NOLINT(performance-no-int-to-ptr): in the macro */
    if (spare_bytes) munmap(spare, spare_bytes);
    size_t lead = -(uintptr_t)fresh % LARGE_PAGE;
    if (lead) munmap(fresh, lead);
    spare = fresh + lead;
    spare_bytes = bytes + SPARE_BYTES - lead;
#ifdef MADV_HUGEPAGE
    madvise(spare, spare_bytes, MADV_HUGEPAGE);
#endif
    return true;
}

/* A piece starts with its size, and is unmapped by itself. */
void *pages_allocate(size_t bytes) {
    if (bytes > PTRDIFF_MAX / 2 || fault_strikes(FAULT_ALLOCATE)) return NULL;
    bytes += HEADER_BYTES;
    bytes += -bytes % page_size();
    lock_take(LOCK_BLOCKS);
    char *piece = bytes <= spare_bytes || map_more(bytes) ? spare : NULL;
    if (piece) {
        spare += bytes;
        spare_bytes -= bytes;
    }
    lock_give(LOCK_BLOCKS);
    if (!piece) return NULL;
    *(size_t *)piece = bytes;
    return piece + HEADER_BYTES;
}

void pages_free(void *data) {
    char *piece = (char *)data - HEADER_BYTES;
    munmap(piece, *(size_t *)piece);
}

void pages_prefer_huge(void *data, size_t bytes) {
#ifdef MADV_HUGEPAGE
    madvise(data, bytes, MADV_HUGEPAGE);
#else
    (void)data, (void)bytes;
#endif
}
