/* Strings and numbers as a template writes them, which is as Python does. The text ends with a NUL. */
#include "text/jinja/lexer.h"

/* 16 or more for what is no digit. */
static int digit_value(char c) {
    if (c >= '0' && c <= '9') return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : 16;
}

/* Appends the character of up to `most` digits, and returns their number. */
static size_t read_code(engine *e, buffer *out, const char *digits, int base, size_t least, size_t most) {
    uint32_t code = 0;
    size_t count = 0;
    for (; count < most && digit_value(digits[count]) < base; count++)
        code = code * (uint32_t)base + (uint32_t)digit_value(digits[count]);
    if (count < least) engine_refuse(e, "an escape in a string needs %zu hexadecimal digits", least);
    else if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000))
        engine_refuse(e, "the escape for U+%04X is not a character", code);
    else utf8_append(out, code);
    return count;
}

/* Appends what the text after a backslash means, and returns how much of it that took. */
static size_t read_escape(engine *e, buffer *out, const char *text) {
    static const char letters[] = "abfnrtv\\'\"", meanings[] = "\a\b\f\n\r\t\v\\'\"";
    const char *letter = *text ? strchr(letters, *text) : NULL;
    size_t digits = *text == 'x' ? 2 : *text == 'u' ? 4 : *text == 'U' ? 8 : 0;
    if (digits) return 1 + read_code(e, out, text + 1, 16, digits, digits);
    if (digit_value(*text) < 8) return read_code(e, out, text, 8, 1, 3);
    if (*text == '\n') return 1;
    if (*text == 'N' || *text & 0x80)
        engine_refuse(e, "a backslash before N, or before a character that is not ASCII, is not supported");
    buffer_append_byte(out, letter ? meanings[letter - letters] : '\\');
    return letter != NULL;
}

value read_string_literal(engine *e, span text, size_t *length) {
    buffer out = {0};
    size_t at = 1;
    while (at < text.length && text.data[at] != text.data[0]) {
        char next = text.data[at++];
        if (next == '\\') at += read_escape(e, &out, text.data + at);
        else buffer_append_byte(&out, next);
    }
    if (at == text.length) engine_refuse(e, "this string is never closed");
    *length = at + (at < text.length);
    return string_value(engine_take(e, &out));
}

/* Appends the digits from `at` on, which single underscores may part, and returns their end. */
static size_t read_digits(buffer *out, const char *text, size_t at, int base) {
    for (;; at++) {
        if (digit_value(text[at]) < base) buffer_append_byte(out, text[at]);
        else if (text[at] != '_' || digit_value(text[at + 1]) >= base) return at;
    }
}

static size_t read_fraction_and_exponent(buffer *out, const char *text, size_t at) {
    if (text[at] == '.' && digit_value(text[at + 1]) < 10) {
        buffer_append_byte(out, '.');
        at = read_digits(out, text, at + 1, 10);
    }
    if ((text[at] | 0x20) != 'e') return at;
    size_t digits = at + 1 + (text[at + 1] == '+' || text[at + 1] == '-');
    if (digit_value(text[digits]) >= 10) return at;
    buffer_append(out, text + at, digits - at);
    return read_digits(out, text, digits, 10);
}

value read_number_literal(engine *e, span text, bool after_dot, size_t *length) {
    int prefix = text.data[0] == '0' ? text.data[1] | 0x20 : 0;
    int base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 10;
    if (base != 10 && digit_value(text.data[2]) >= base) base = 10;
    buffer out = {0};
    size_t whole = read_digits(&out, text.data, base == 10 ? 0 : 2, base);
    *length = base != 10 || after_dot ? whole : read_fraction_and_exponent(&out, text.data, whole);
    span digits = engine_take(e, &out);
    if (*length > whole) return float_value(text_to_double(digits.data, NULL));
    int64_t number = 0;
    for (size_t i = 0; i < digits.length; i++)
        if (__builtin_mul_overflow(number, base, &number) ||
            __builtin_add_overflow(number, digit_value(digits.data[i]), &number))
            return integer_overflow(e);
    return integer_value(number);
}
