/* Validating, counting and writing UTF-8. */
#include "text/utf8.h"
#include "base/failure.h"

int span_compare(span a, span b) {
    int order = memcmp(a.data, b.data, a.length < b.length ? a.length : b.length);
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

int span_shown_length(span text) {
    size_t length = 80;
    if (text.length <= length) return (int)text.length;
    while (length && utf8_continues(text.data[length])) length--;
    return (int)length;
}

utf8_state utf8_examine(span bytes, size_t *length) {
    const unsigned char *at = (const unsigned char *)bytes.data;
    *length = 1;
    if (at[0] < 0x80) return UTF8_WHOLE;
    if (at[0] < 0xC2 || at[0] > 0xF4) return UTF8_INVALID;
    size_t whole = at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
    /* The second byte's range shuts out overlong forms, surrogates and what lies past U+10FFFF. */
    unsigned low = at[0] == 0xE0 ? 0xA0 : at[0] == 0xF0 ? 0x90 : 0x80;
    unsigned high = at[0] == 0xED ? 0x9F : at[0] == 0xF4 ? 0x8F : 0xBF;
    for (; *length < whole; ++*length, low = 0x80, high = 0xBF) {
        if (*length == bytes.length) return UTF8_UNFINISHED;
        if (at[*length] < low || at[*length] > high) return UTF8_INVALID;
    }
    return UTF8_WHOLE;
}

void *utf8_check(span text, wk_error_kind kind, const char *op, const char *name) {
    for (size_t at = 0, length; at < text.length; at += length) {
        if (utf8_examine(span_part(text, at, text.length), &length) != UTF8_WHOLE)
            return fail(kind, op, "%s is not UTF-8: byte 0x%02X at offset %zu starts no whole character", name,
                        (unsigned char)text.data[at], at);
    }
    return NULL;
}

size_t utf8_count(span text) {
    size_t count = 0;
    for (size_t at = 0; at < text.length; at++) count += !utf8_continues(text.data[at]);
    return count;
}

void utf8_append(buffer *out, uint32_t code) {
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    size_t more = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    unsigned char bytes[4];
    for (size_t i = more; i; i--, code >>= 6) bytes[i] = 0x80 | (code & 0x3F);
    bytes[0] = leads[more] | code;
    buffer_append(out, bytes, more + 1);
}
