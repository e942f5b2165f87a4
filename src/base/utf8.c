/* Validating, counting and writing UTF-8. */
#include "base/utf8.h"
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
    if ((*length = utf8_character_length(bytes.data, bytes.length))) return UTF8_WHOLE;
    *length = 1;
    unsigned char lead = (unsigned char)bytes.data[0];
    if (lead < 0xC2 || lead > 0xF4) return UTF8_INVALID;
    /* Two or more bytes start a character if any continuation bytes would finish it. */
    char finished[4] = {bytes.data[0], '\x80', '\x80', '\x80'};
    for (; *length < bytes.length; ++*length) {
        finished[*length] = bytes.data[*length];
        if (!utf8_character_length(finished, sizeof finished)) return UTF8_INVALID;
    }
    return UTF8_UNFINISHED;
}

static size_t valid_length(span text) {
    size_t at = 0;
    for (size_t step; at < text.length && (step = utf8_character_length(text.data + at, text.length - at));) at += step;
    return at;
}

bool utf8_is_valid(span text) { return valid_length(text) == text.length; }

void *utf8_check(span text, wk_error_kind kind, const char *op, const char *name) {
    size_t at = valid_length(text);
    if (at == text.length) return NULL;
    return fail(kind, op, "%s is not UTF-8: byte 0x%02X at offset %zu starts no whole character", name,
                (unsigned char)text.data[at], at);
}

size_t utf8_count(span text) {
    size_t count = 0;
    for (size_t at = 0; at < text.length; at++) count += !utf8_continues(text.data[at]);
    return count;
}

void utf8_append(buffer *out, uint32_t code) {
    char bytes[4];
    buffer_append(out, bytes, utf8_put(bytes, code));
}

/* How many bytes from the start are characters on which no terminal acts, as it may on C0, DEL and C1. */
static size_t printable_length(span text) {
    size_t at = 0;
    for (size_t next = 0; at < text.length && utf8_character_length(text.data + at, text.length - at); at = next) {
        uint32_t code = utf8_next(text, &next);
        if (code < 0x20 || (code >= 0x7F && code < 0xA0)) break;
    }
    return at;
}

bool text_is_printable(const char *text) { return !text[printable_length(span_of(text))]; }

void buffer_append_printable(buffer *out, const char *text) {
    for (span rest = span_of(text); rest.length;) {
        size_t at = printable_length(rest);
        buffer_append(out, rest.data, at);
        if (at == rest.length) return;
        bool is_character = utf8_character_length(rest.data + at, rest.length - at) > 0;
        buffer_format(out, "\\x%02x", is_character ? (unsigned)utf8_next(rest, &at) : (unsigned char)rest.data[at++]);
        rest = span_part(rest, at, rest.length);
    }
}
