/* Strings with a length, and the UTF-8 in them. Text is validated once, where it enters; the rest trusts it. */
#pragma once
#include "base/buffer.h"
#include <string.h>
#include <wick/error.h>

/* Bytes that someone else owns. They may hold NULs, and need not end with one. */
typedef struct {
    const char *data;
    size_t length;
} span;

static inline span span_of(const char *text) { return (span){text, strlen(text)}; }
static inline span span_of_buffer(const buffer *bytes) { return (span){buffer_text(bytes), bytes->length}; }
static inline span span_part(span whole, size_t start, size_t end) { return (span){whole.data + start, end - start}; }
static inline bool span_equal(span a, span b) { return a.length == b.length && !memcmp(a.data, b.data, a.length); }
static inline bool span_is(span a, const char *text) { return span_equal(a, span_of(text)); }
static inline void buffer_append_span(buffer *out, span text) { buffer_append(out, text.data, text.length); }

/* Orders by bytes, which for UTF-8 is by code points. */
int span_compare(span a, span b);

/* For messages, with "%.*s": at most the first 80 bytes, cut between characters. */
#define SHOWN(text) span_shown_length(text), (text).data
int span_shown_length(span text);

/* The length of the character that starts `text`, of which `available` bytes (at least one) may be read; 0 if it is cut
 * short, overlong, a surrogate or past U+10FFFF. */
static inline size_t utf8_character_length(const char *text, size_t available) {
    const unsigned char *bytes = (const unsigned char *)text;
    unsigned lead = bytes[0];
    if (lead < 0x80) return 1;
    size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (lead < 0xC2 || lead > 0xF4 || length > available) return 0;
    unsigned lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    unsigned highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    if (bytes[1] < lowest || bytes[1] > highest) return 0;
    for (size_t i = 2; i < length; i++)
        if ((bytes[i] & 0xC0) != 0x80) return 0;
    return length;
}

typedef enum { UTF8_WHOLE, UTF8_INVALID, UTF8_UNFINISHED } utf8_state;

/* Judges the sequence that starts `bytes`, which is not empty, and sets its length. An invalid one is the longest start
 * of a valid sequence, or else one byte: the unit that becomes one U+FFFD. */
utf8_state utf8_examine(span bytes, size_t *length);

bool utf8_is_valid(span text);

/* NULL for valid text, or else a failure of this kind that calls the text `name` and gives the offset. */
void *utf8_check(span text, wk_error_kind kind, const char *op, const char *name);

static inline bool utf8_continues(char byte) { return (byte & 0xC0) == 0x80; }

/* The character of valid text at `*at`, which moves past it. */
static inline uint32_t utf8_next(span text, size_t *at) {
    uint32_t code = (unsigned char)text.data[(*at)++];
    if (code < 0x80) return code;
    int more = code < 0xE0 ? 1 : code < 0xF0 ? 2 : 3;
    for (code &= 0x3Fu >> more; more; more--) code = code << 6 | (text.data[(*at)++] & 0x3F);
    return code;
}

/* The character of valid text that ends at `*at`, which moves to its start. */
static inline uint32_t utf8_previous(span text, size_t *at) {
    do --*at;
    while (utf8_continues(text.data[*at]));
    size_t start = *at;
    return utf8_next(text, &start);
}

/* The number of characters in valid text. */
size_t utf8_count(span text);

/* Writes a code point, and returns how many bytes that took: 1 to 4. */
static inline size_t utf8_put(char *out, uint32_t code) {
    static const unsigned char leads[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, code >>= 6) out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(leads[length] | code);
    return length;
}

void utf8_append(buffer *out, uint32_t code);

/* Appends the text with each control character, and each byte that is not UTF-8, written as \x1b. */
void buffer_append_printable(buffer *out, const char *text);

/* Whether that would change nothing. */
bool text_is_printable(const char *text);
