/* The tiny models of tests/fixtures/make_models.py, and altered copies of them. A model is named by its folder there.
 * Strings are valid until the test ends. */
#pragma once
#include "support/support.h"

enum { TINY_COUNT = 3, TINY_VOCABULARY = 288, TINY_NEW_TOKENS = 24 };
extern const char *const tiny_names[TINY_COUNT];
#define TINY_PROMPT "the cat na\xC3\xAFve \xE7\x8C\xAB"

const char *formatted(const char *format, ...) PRINTF_LIKE(1, 2);
wk_text *read_whole(const char *path);
void write_whole(const char *path, const void *bytes, size_t length);

const char *tiny_folder(const char *name);
wk_model *tiny_model(const char *name);

/* What transformers computed, by its name in the script. */
wk_tensor *expected(const char *name, const char *tensor);

/* A new folder with a copy of the model, in whose config.json `settings` (such as "\"a\": 1", or NULL) win. */
const char *tiny_copy(const char *name, const char *settings);

/* Replaces a file in such a folder. */
void put_file(const char *folder, const char *file, const char *text);

/* Rewrites the weights in such a folder: without the names that contain `dropped`, without the `prefix` of those that
 * have it, and with `tensor` as `added`. Each may be NULL. */
typedef struct {
    const char *dropped, *prefix, *added;
    const wk_tensor *tensor;
} weight_edit;
void edit_weights(const char *folder, weight_edit edit);

/* From now on warnings are gathered here, one to a line. */
const char *gather_warnings(void);
