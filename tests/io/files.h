/* What the tests of src/io share: files in the scratch folder, and captured warnings. */
#pragma once
#include "base/file.h"
#include "support/support.h"

/* Each writes a file in the scratch folder, with any folders on the way, and returns its path. */
const char *put_bytes(const char *name, const void *bytes, size_t length);
const char *put_text(const char *name, const char *text);

/* A safetensors file made by hand. In `header` a ' stands for a ". Without `data`, the bytes are zeros. */
const char *put_safetensors(const char *name, const char *header, const void *data, size_t length);

/* The file's bytes, valid until the scope ends. */
wk_text *content_of(const char *path);

size_t count_entries(const char *folder);

/* Collects warnings from now on, in the returned string. */
const char *capture_warnings(void);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);
