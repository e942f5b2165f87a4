/* All of the library's allocation. Every function that allocates can fail, by NULL or false, and fault.h can make it.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* ---- The heap, for tables and strings. A size of 0 gives a valid pointer. ---- */

void *memory_allocate(size_t bytes);
void *memory_zeroed(size_t count, size_t size); /* also fails if the product overflows */
void memory_free(void *memory);

/* `length` bytes and a NUL after them. */
char *memory_copy_text(const char *text, size_t length);

/* Makes room for `needed` items of `size` bytes, growing by doubling. `array` is the address of the pointer to the
 * items. On failure the array is unchanged. */
bool memory_reserve(void *array, size_t *capacity, size_t needed, size_t size);

/* ---- Recycled blocks, for what a hot loop makes again and again: handles, tensors, their data and scratch space. ----
 */

enum { BLOCK_ALIGNMENT = 64 };

void *block_allocate(size_t bytes);
void block_free(void *block, size_t bytes); /* `bytes` as allocated; NULL is fine */

/* Gives the recycled blocks of the process, and this thread's small ones, back to the system. */
void block_trim(void);

/* Gives back the recycled blocks that have lain unused since before the last call, and returns their bytes. It is for a
 * loop that knows its own period, and so which blocks were left by an odd turn. */
size_t block_trim_idle(void);
