/* Advice to the operating system about pages of memory. */
#include "base/pages.h"
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

void pages_forget(void *data, size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)data % page;
    if (data && bytes >= lead + page) madvise((char *)data + lead, (bytes - lead) / page * page, MADV_DONTNEED);
}
