/* Whole pages of memory, and advice to the operating system about them. */
#pragma once
#include <stddef.h>

/* Drops the whole pages of this part of a mapped file from the process's memory. They are read again if they are
 * touched, so nothing may have been written to them. `data` may be NULL. */
void pages_forget(void *data, size_t bytes);

/* Memory for weights, which last long and are read through again and again: aligned to 64 bytes, or NULL. Each piece
 * follows the last, so that even small ones share large pages, which spare the processor most of its page-table walks.
 */
void *pages_allocate(size_t bytes);
void pages_free(void *data);

/* Asks for huge pages in an anonymous mapping, where the system has them. They save page faults and misses of the TLB.
 */
void pages_prefer_huge(void *data, size_t bytes);
