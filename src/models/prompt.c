/* The template tells which bytes of the prompt came from a message, and the tokenizer finds no special token there. */
#include "text/chat_template.h"
#include "text/tokenizer/encode.h"
#include <wick/generation.h>

wk_tensor *wk_chat_prompt_ids(const wk_chat_template *chat_template, const wk_tokenizer *tokenizer,
                              const wk_chat_message *messages, size_t count, const char *variables) {
    if (!chat_template)
        return fail(WK_ERROR_ARGUMENT, "chat_prompt_ids",
                    "chat_template is NULL: for a model that has none, encode plain text instead");
    wk_scope scope = wk_scope_begin();
    buffer marks = {0};
    wk_text *prompt = chat_render(chat_template, messages, count, true, variables, &marks);
    span text = {wk_text_data(prompt), wk_text_length(prompt)};
    wk_tensor *ids = is_failure(prompt) ? (void *)prompt : encode_marked(tokenizer, text, marks.data);
    buffer_free(&marks);
    return wk_scope_return(scope, ids);
}
