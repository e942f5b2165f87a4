/* Recognizing a file that is not what its reader expects, so that the error can say what it is. */
#pragma once
#include <stddef.h>

enum { FORMAT_PROBE_BYTES = 32 }; /* enough to recognize any */

/* What a file that starts with these bytes is, to follow "it is": "a GGUF file, which ...". NULL if it is not known. */
const char *format_recognize(const char *start, size_t length);
