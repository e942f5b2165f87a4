/* A model in GGUF, seen as the folder that transformers would have: its keys are translated into that folder's JSON
 * files, so that there is one way to read a configuration, a tokenizer and a chat template.
 * A function that returns `void *` gives NULL or a failure, which names the file's own keys. */
#pragma once
#include "io/gguf.h"
#include "io/gguf_llama.h"

/* Appends what the file `name`, such as "config.json", would hold; nothing if there would be no such file. */
void *gguf_folder_file(const char *path, const char *name, buffer *text, const char *op);

/* The same, parsed. Where there would be no such file the document is empty. */
void *gguf_folder_document(const char *path, const char *name, json_document *document, const char *op);

/* The same for "config.json" or "generation_config.json". */
wk_config *gguf_folder_config(const char *path, const char *name);

/* ---- The keys of the tokenizer ---- */

#define GGUF_TOKENIZER(key) "tokenizer.ggml." key
#define GGUF_TEMPLATE "tokenizer.chat_template"

typedef enum { TOKEN_NORMAL = 1, TOKEN_UNKNOWN, TOKEN_CONTROL, TOKEN_USER_DEFINED, TOKEN_UNUSED } gguf_token_type;

/* transformers' name for each special token, and the key of its id. It ends with NULLs. */
typedef struct {
    const char *name, *key;
} gguf_special_token;
extern const gguf_special_token gguf_special_tokens[];

/* The keys of the ids that end a text. */
enum { GGUF_STOP_KEYS = 3 };
extern const char *const gguf_stop_keys[GGUF_STOP_KEYS];

/* GGUF does not describe a pre-tokenizer, but names one that its reader must know. Each is a series of patterns whose
 * matches are isolated, before the bytes are spelled as characters. */
enum { MOST_SPLITS = 4 };
typedef struct {
    const char *names[8]; /* the first is the one to write */
    const char *patterns[MOST_SPLITS];
    bool ignore_merges, adds_bos;
} gguf_splitter;

/* It ends with one that has no name. */
extern const gguf_splitter gguf_splitters[];

/* The pattern that a ByteLevel step implies. */
#define GPT2_WORDS "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

/* ---- Between the translators. Each records what it refuses in `settings`. ---- */

typedef struct {
    const tensor_file *file;
    const wk_config *settings;
    buffer *out;
    const llama_family *family; /* the first of them for a file of none, whose config.json is refused */
} gguf_translation;

/* A key of the family of `self`, valid to the end of the statement. */
#define FAMILY_KEY(ending) llama_key(self->family, ending).text

void translation_refuse(const gguf_translation *self, const char *key, const char *reason, ...) PRINTF_LIKE(3, 4);

/* Appends the size under `key`, from 1 to `most`, as `setting`, and returns it. With a `fallback` of 0 it is required.
 */
int64_t translate_size(const gguf_translation *self, const char *setting, const char *key, int64_t fallback,
                       int64_t most);

void translate_rotation(const gguf_translation *self, int64_t head_width, int64_t context);
void translate_tokenizer(const gguf_translation *self);
void translate_tokenizer_config(const gguf_translation *self);

/* The id under this key, or -1 if it is absent or is not below `count`. */
int64_t translated_id(const gguf_translation *self, const char *key, int64_t count);

/* The id of the token that is spelled so, or -1. */
int64_t gguf_token_id(const gguf_header *header, const char *spelling);
