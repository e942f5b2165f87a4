/* Reading the values of a scanned document, and writing JSON. */
#include "io/json.h"
#include "base/utf8.h"
#include <string.h>

_Static_assert(sizeof(json) <= 12, "a large tokenizer's memory is mostly these");

const char *json_kind_name(json_kind kind) {
    static const char *const names[] = {"absent",   "null",   "true or false", "a number",
                                        "a string", "a list", "an object"};
    return names[kind];
}

static bool has_text(const json *value, const char *text, size_t length) {
    return json_is(value, JSON_STRING) && value->length == length && memcmp(value->text, text, length) == 0;
}

bool json_equals(const json *value, const char *text) { return has_text(value, text, strlen(text)); }

const json *json_get(const json *members, const char *key) {
    if (!json_is(members, JSON_OBJECT)) return NULL;
    size_t length = strlen(key);
    const json *found = NULL;
    for (const json *member = json_first(members); member; member = json_next_key(member))
        if (has_text(member, key, length)) found = member;
    return json_value_of(found);
}

const json *json_at(const json *value, size_t index) {
    if (index >= json_count(value)) return NULL;
    size_t width = value->kind == JSON_OBJECT ? 2 : 1;
    const json *item = json_first(value);
    if (value->span == 1 + json_count(value) * width) return item + index * width; /* nothing nests in it */
    while (index--) item = width == 2 ? json_next_key(item) : json_next(item);
    return item;
}

bool json_integer(const json *value, int64_t *out) {
    if (!json_is(value, JSON_NUMBER)) return false;
    bool negative = value->text[0] == '-';
    uint64_t size = 0, largest = (uint64_t)INT64_MAX + negative;
    for (size_t i = negative; i < value->length; i++) {
        unsigned digit = (unsigned)(value->text[i] - '0');
        if (digit > 9 || size > (largest - digit) / 10) return false;
        size = size * 10 + digit;
    }
    *out = negative && size > 0 ? -(int64_t)(size - 1) - 1 : (int64_t)size;
    return true;
}

bool json_real(const json *value, double *out) {
    if (!json_is(value, JSON_NUMBER)) return false;
    char *end; /* the scanner saw a delimiter after the number, so the conversion stops there */
    *out = text_to_double(value->text, &end);
    return true;
}

static void write_escape(buffer *out, unsigned char byte) {
    static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt", digits[] = "0123456789abcdef";
    const char *meaning = byte ? strchr(meanings, byte) : NULL;
    if (meaning) buffer_append(out, (char[]){'\\', letters[meaning - meanings]}, 2);
    else if (byte < ' ') buffer_append(out, (char[]){'\\', 'u', '0', '0', digits[byte / 16], digits[byte % 16]}, 6);
    else buffer_append_text(out, "\xEF\xBF\xBD");
}

void json_write_string(buffer *out, const char *text, size_t length) {
    buffer_append_byte(out, '"');
    size_t written = 0;
    for (size_t at = 0; at < length;) {
        unsigned char byte = (unsigned char)text[at];
        size_t plain = byte < ' ' || byte == '"' || byte == '\\' ? 0 : utf8_character_length(text + at, length - at);
        at += plain;
        if (plain) continue;
        buffer_append(out, text + written, at - written);
        write_escape(out, byte);
        written = ++at;
    }
    if (written < length) buffer_append(out, text + written, length - written);
    buffer_append_byte(out, '"');
}

/* %g drops the zeros at the end, so fewer digits need not be tried. */
void json_write_real(buffer *out, double value, bool is_f32) {
    size_t start = out->length;
    for (int digits = is_f32 ? 7 : 15; digits <= 17 && !out->failed; digits++) {
        buffer_truncate(out, start);
        buffer_format(out, "%.*g", digits, value);
        double read = out->failed ? value : text_to_double(out->data + start, NULL);
        if (is_f32 ? (float)read == (float)value : read == value) break;
    }
}

/* The recursion is no deeper than JSON_MAX_DEPTH. */
void json_write(buffer *out, const json *value) {
    switch (json_kind_of(value)) {
    case JSON_ABSENT: buffer_append_text(out, "null"); return;
    case JSON_STRING: json_write_string(out, value->text, value->length); return;
    case JSON_ARRAY:
    case JSON_OBJECT: break;
    default: buffer_append(out, value->text, value->length); return;
    }
    bool is_object = value->kind == JSON_OBJECT;
    buffer_append_byte(out, is_object ? '{' : '[');
    size_t position = 0;
    for (const json *part = json_first(value); part; part = json_next(part), position++) {
        if (position > 0) buffer_append_byte(out, is_object && position % 2 ? ':' : ',');
        json_write(out, part);
    }
    buffer_append_byte(out, is_object ? '}' : ']');
}
