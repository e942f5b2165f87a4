/* The heap, behind fault injection. */
#include "base/memory.h"
#include "base/fault.h"
#include <stdlib.h>
#include <string.h>

static bool may_allocate(size_t count, size_t size, size_t *bytes) {
    return !__builtin_mul_overflow(count, size, bytes) && *bytes <= PTRDIFF_MAX && !fault_strikes(FAULT_ALLOCATE);
}

void *memory_allocate(size_t bytes) { return may_allocate(bytes, 1, &bytes) ? malloc(bytes ? bytes : 1) : NULL; }

void *memory_zeroed(size_t count, size_t size) {
    size_t bytes;
    return may_allocate(count, size, &bytes) ? calloc(bytes ? bytes : 1, 1) : NULL;
}

void memory_free(void *memory) { free(memory); }

char *memory_copy_text(const char *text, size_t length) {
    char *copy = length < SIZE_MAX ? memory_allocate(length + 1) : NULL;
    if (!copy) return NULL;
    if (length) memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

bool memory_reserve(void *array, size_t *capacity, size_t needed, size_t size) {
    if (needed <= *capacity) return true;
    size_t wanted = *capacity < 4 ? 8 : *capacity * 2, bytes;
    if (wanted < needed) wanted = needed;
    if (!may_allocate(wanted, size, &bytes)) return false;

    void *items;
    memcpy(&items, array, sizeof items);
    items = realloc(items, bytes ? bytes : 1);
    if (!items) return false;
    memcpy(array, &items, sizeof items);
    *capacity = wanted;
    return true;
}
