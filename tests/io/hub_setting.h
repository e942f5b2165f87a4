/* The mock hub with one model, and a cache in the scratch folder. */
#pragma once
#include "files.h"
#include "mock_hub.h"
#include <stdlib.h>

#define REPOSITORY "hub/models--org--model/"
#define SNAPSHOT REPOSITORY "snapshots/" COMMIT_ONE

/* The checksums are from Python's hashlib. */
#define WEIGHTS "0123456789abcdefghijklmnopqrstuvwxyz"
#define WEIGHTS_SUM "74e7e5bb9d22d6db26bf76946d40fff3ea9f0346b884fd0694920fccfad15e33"
#define CONFIG_SUM "9e26dfeeb6e641a33dae4961196235bdb965b21b"
#define PARTIAL REPOSITORY "blobs/" WEIGHTS_SUM ".incomplete"

enum { CONFIG_FILE, WEIGHTS_FILE, TOKENIZER_FILE, NEXT_FILE };

static inline void start(void) {
    const char *variables[] = {
        "HF_HUB_CACHE",           "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE",         "HF_TOKEN",
        "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH",         "XDG_CACHE_HOME", "HF_HUB_DISABLE_IMPLICIT_TOKEN"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) unsetenv(variables[i]);
    setenv("HOME", scratch_path("home"), 1);
    setenv("HF_HOME", scratch_path("."), 1);
    mock_start();
    mock.files[CONFIG_FILE] = (mock_file){"config.json", "{}"};
    mock.files[WEIGHTS_FILE] = (mock_file){"model.safetensors", WEIGHTS};
    mock.files[TOKENIZER_FILE] = (mock_file){"tokenizer.json", "[]"};
}

static inline wk_text *resolve(void) { return wk_hub_resolve("org/model", NULL); }

static inline bool exists(const char *name) { return file_exists(scratch_path(name)); }
static inline const char *text_in(const char *name) { return wk_text_data(content_of(scratch_path(name))); }

static inline void assert_ends(const wk_text *path, const char *ending) {
    assert_ok(path);
    if (!path_ends_with(wk_text_data(path), ending)) fail_msg("%s does not end with %s", wk_text_data(path), ending);
}

static inline void assert_resolves(void) {
    assert_ends(resolve(), SNAPSHOT);
    assert_string_equal(text_in(SNAPSHOT "/model.safetensors"), WEIGHTS);
    assert_false(exists(PARTIAL));
}
