/* From a conversation to the ids that a model continues. */
#include <wick/wick.h>

wk_tensor *wk_chat_prompt_ids(const wk_chat_template *chat_template, const wk_tokenizer *tokenizer,
                              const wk_chat_message *messages, size_t count) {
    if (!chat_template)
        return wk_fail(WK_ERROR_ARGUMENT, "chat_prompt_ids",
                       "chat_template is NULL: for a model that has none, encode plain text instead");
    wk_scope scope = wk_scope_begin();
    wk_text *prompt = wk_chat_template_render(chat_template, messages, count, true, NULL);
    if (wk_failed(prompt)) return (wk_tensor *)wk_scope_return(scope, prompt);
    wk_encode_options options = WK_ENCODE_DEFAULTS;
    options.add_special_tokens = 0;
    return wk_scope_return(scope,
                           wk_tokenizer_encode(tokenizer, wk_text_data(prompt), wk_text_length(prompt), &options));
}
