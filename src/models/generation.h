/* What a conversation needs of its generations. Each function takes one that has not failed to start. */
#pragma once
#include <wick/wick.h>

/* Makes the generation end as if the model's context were this one, which must hold the prompt. */
void generation_narrow_context(wk_generation *generation, int64_t context);

typedef struct {
    const int64_t *at; /* the prompt, then the output; valid as long as the generation */
    int64_t prompt_count, count;
} generated_ids;

/* Cancels the generation unless it has ended, so that it never touches its cache again. */
generated_ids generation_end(wk_generation *generation);
