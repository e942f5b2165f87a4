/* An input of several texts, with the byte 0xFF between them, which UTF-8 never has. */
#pragma once
#include "base/utf8.h"

#define NEXT_PART "\xFF"

/* Cuts the first text off `rest`, and gives a copy that ends with a NUL and lasts as long as the scope. */
static inline span take_part(span *rest) {
    const char *end = memchr(rest->data, NEXT_PART[0], rest->length);
    size_t length = end ? (size_t)(end - rest->data) : rest->length;
    span part = {wk_text_data(text_new(rest->data, length)), length};
    *rest = span_part(*rest, length + (end != NULL), rest->length);
    return part;
}

static inline span span_of_text(const wk_text *text) { return (span){wk_text_data(text), wk_text_length(text)}; }
