/* Finding a tokenizer's files. Whatever they are, the result is the tokenizer.json that says the same. */
#pragma once
#include "text/tokenizer/fields.h"

typedef struct {
    json_document description;
    json_document settings, special_tokens; /* tokenizer_config.json and special_tokens_map.json; each may be empty */
    char *name;                             /* for messages */
    const char *where;                      /* what follows it there, or NULL */
} tokenizer_files;

/* Returns NULL or a failure. Free the files either way. */
void *tokenizer_files_read(tokenizer_files *self, const char *path, const char *op);
void tokenizer_files_free(tokenizer_files *self);

/* The special token that the settings give under a name such as "pad_token": a string or an object; or NULL. */
const json *special_token_setting(const tokenizer_files *self, const char *name);

/* The text of such a string or object, or an empty one. */
span token_content(const json *token);

/* A setting's spelling, or an empty one. */
span special_token_of(const tokenizer_files *self, const char *name);

/* Reads an object from a folder's file, or leaves the document empty if there is no such file. */
void *read_folder_json(json_document *document, const char *folder, const char *name, const char *op);

/* Appends the tokenizer.json for a folder with a vocab.txt, or else with a vocab.json and a merges.txt. */
void describe_vocabulary_files(buffer *out, loading *load, const tokenizer_files *files, const char *folder,
                               bool is_word_piece);
