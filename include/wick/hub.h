/* Finding a model: on disk, in the cache that Python's huggingface_hub shares, or on the Hugging Face hub.
 *
 * A model is a folder, a file, or a name such as "org/name", "org/name/file.gguf" or either with "@revision". A path
 * that exists wins over a name. What is in the cache is used with no request to the hub, unless `refresh` is set. */
#pragma once
#include <wick/tensor.h>

WK_BEGIN_DECLARATIONS

/** How far one file's download has come. Later releases may add fields at the end. */
typedef struct {
    const char *file; /* its name in the repository */
    uint64_t done;    /* bytes on disk, those of an earlier attempt included */
    uint64_t total;   /* 0 if the hub has not said */
} wk_hub_progress;

/** The options of wk_hub_resolve and wk_hub_file. */
typedef struct {
    size_t size;
    const char *revision; /* a branch, tag or commit; NULL for the one after @, or else "main" */
    const char *cache;    /* NULL for HF_HUB_CACHE, HF_HOME/hub, XDG_CACHE_HOME/huggingface/hub, or that in ~/.cache */
    const char *token;    /* NULL for HF_TOKEN, or else the file that `hf auth login` writes; "" for none */
    /* Called on the caller's thread as bytes arrive, and about once a second during any wait. Returning false stops
     * with WK_ERROR_CANCELLED, and the next call resumes the file. May be NULL. */
    bool (*progress)(const wk_hub_progress *progress, void *user);
    void *user;
    int32_t offline; /* if not 0, use the cache alone, as HF_HUB_OFFLINE=1 does */
    int32_t refresh; /* if not 0, ask the hub whether a branch or tag has moved since it was cached */
} wk_hub_options;
/* clang-format off */
#define WK_HUB_DEFAULTS {sizeof(wk_hub_options), NULL, NULL, NULL, NULL, NULL, 0, 0}
/* clang-format on */

/** Sets `options`, of `size` bytes, to WK_HUB_DEFAULTS. */
WK_API void wk_hub_options_init(wk_hub_options *options, size_t size);

/** The local folder that holds a model: a folder itself, the folder that a file is in, or a name's folder in the cache.
 * For a name it downloads what is not there yet of config.json and the weights, which must exist, and of
 * the generation settings, the tokenizer and the chat template. A GGUF file holds all these, so for one the result is
 * its own path, as it is for a folder with one such file and no config.json. */
WK_API wk_text *wk_hub_resolve(const char *model, const wk_hub_options *options);

/** The local path of one of a model's files, such as "tokenizer.json", downloaded if need be; or NULL if the model has
 * no such file. */
WK_API wk_text *wk_hub_file(const char *model, const char *file, const wk_hub_options *options);

WK_END_DECLARATIONS
