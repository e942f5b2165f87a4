/* Short ways to write the inputs of the tests of text. Each result lasts as long as the current scope. */
#pragma once
#include "io/json.h"
#include "support/support.h"

/* start, then middle `count` times, then end. */
static inline const char *repeated(const char *start, const char *middle, size_t count, const char *end) {
    buffer text = {0};
    buffer_append_text(&text, start);
    for (size_t i = 0; i < count; i++) buffer_append_text(&text, middle);
    buffer_append_text(&text, end);
    return wk_text_data(buffer_to_text(&text));
}

/* The tokenizer of a tokenizer.json in which ' stands for ". */
static inline wk_tokenizer *tokenizer_of(const char *source) {
    buffer text = {0};
    buffer_append_text(&text, source);
    for (char *quote = text.data; quote && (quote = strchr(quote, '\''));) *quote = '"';
    wk_tokenizer *tokenizer = wk_tokenizer_parse(buffer_text(&text), text.length);
    buffer_free(&text);
    return tokenizer;
}

static inline wk_tensor *encode(const wk_tokenizer *tokenizer, const char *text) {
    return wk_tokenizer_encode(tokenizer, text, strlen(text), NULL);
}

static inline wk_tensor *integers_of(const json *list) {
    int64_t values[512], count = 0;
    assert_true(json_is(list, JSON_ARRAY) && json_count(list) <= COUNT_OF(values));
    for (const json *each = json_first(list); each; each = json_next(each))
        assert_true(json_integer(each, &values[count++]));
    return wk_from_data(values, WK_DIMS(count), WK_I64, NULL);
}
