/* A model's tokenizer and chat templates, as GGUF's keys. */
#pragma once
#include "io/gguf.h"

/* What the model itself says about its tokens. */
typedef struct {
    int64_t vocabulary;
    int64_t bos_id; /* or -1 */
    const int64_t *eos_ids;
    size_t eos_count;
} token_facts;

/* Adds the keys for the files in `folder`, or those of a model with no tokenizer if it is "" or has none. Refuses a
 * tokenizer that a reader of the keys would run differently. Gives NULL or a failure, and leaves handles in the scope.
 */
void *gguf_put_tokenizer(gguf_builder *out, const char *folder, const token_facts *facts, const char *op);
