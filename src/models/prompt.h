/* From a conversation to the ids that a model continues. */
#pragma once
#include <wick/generation.h>

/* wk_chat_prompt_ids, with the `variables` of wk_chat_template_render. */
wk_tensor *prompt_ids(const wk_chat_template *chat_template, const wk_tokenizer *tokenizer,
                      const wk_chat_message *messages, size_t count, const char *variables);
