/* UTF-8, as far as file formats need it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

static inline bool utf8_is_valid(const char *text, size_t length) {
    for (size_t at = 0, step; at < length; at += step)
        if (!(step = utf8_character_length(text + at, length - at))) return false;
    return true;
}

/* Writes a code point, and returns how many bytes that took: 1 to 4. */
static inline size_t utf8_put(char *out, uint32_t code) {
    static const unsigned char leads[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, code >>= 6) out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(leads[length] | code);
    return length;
}
