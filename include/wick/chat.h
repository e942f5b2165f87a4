/* Chat templates: the Jinja programs with which a model turns a conversation into its prompt, rendered as transformers
 * renders them. docs/text.md lists what is supported, and the limits. Threads may share a template. */
#pragma once
#include <wick/error.h>

WK_BEGIN_DECLARATIONS

/** The chat template of the model in `folder`, which may be a GGUF file, or NULL if the model has none.
 * chat_template.jinja wins over the template in tokenizer_config.json; the special tokens of that file (bos_token,
 * eos_token, ...) become variables. `name` picks one of several named templates; NULL means "default", or "tool_use" if
 * there is one and tools are given. Refuses an unknown name, and a template that is malformed or has a tag that wick
 * lacks, with the line. */
WK_API wk_chat_template *wk_chat_template_open(const char *folder, const char *name);

/** A chat template from `length` bytes of source, with no special tokens. Refuses what wk_chat_template_open does. */
WK_API wk_chat_template *wk_chat_template_parse(const char *source, size_t length);

/** One turn of a conversation. Both strings are UTF-8. */
typedef struct {
    const char *role; /* "system", "user", "assistant", ... */
    const char *content;
} wk_chat_message;

/** The prompt for `count` messages; encode it with add_special_tokens set to 0. `add_generation_prompt` ends it with
 * the opening of the assistant's turn. Messages and variables are only ever data: nothing in them is evaluated. But as
 * in transformers, the text does not tell a special token in a message from the template's own; for messages that you
 * do not trust, use wk_chat_prompt_ids.
 *
 * `variables` is NULL, or a JSON object of further variables, such as {"tools": [...], "enable_thinking": false}. For
 * messages with more fields (tool calls, lists of parts), give a `count` of 0 and put "messages" there.
 *
 * Refuses text that is not UTF-8, no messages, and a conversation that the template itself refuses, with the template's
 * words. A filter, test or method that wick lacks is refused when it is reached, with its name and line. */
WK_API wk_text *wk_chat_template_render(const wk_chat_template *chat_template, const wk_chat_message *messages,
                                        size_t count, bool add_generation_prompt, const char *variables);

WK_END_DECLARATIONS
