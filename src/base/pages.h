/* Advice to the operating system about pages of memory. */
#pragma once
#include <stddef.h>

/* Drops the whole pages of this part of a mapped file from the process's memory. They are read again if they are
 * touched, so nothing may have been written to them. `data` may be NULL. */
void pages_forget(void *data, size_t bytes);
