/* UTF-8, as RFC 3629 has it: no long forms, no surrogates, nothing past U+10FFFF. */
#include "unicode.h"

static size_t encoded_length(uint32_t code) { return code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4; }

size_t utf8_read(const char *bytes, size_t length, uint32_t *code) {
    unsigned char first = (unsigned char)bytes[0];
    size_t count = first < 0x80 ? 1 : first < 0xC0 ? 0 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : first < 0xF8 ? 4 : 0;
    *code = count == 1 ? first : first & (0x7FU >> count);
    if (count == 0 || count > length) return 0;
    for (size_t i = 1; i < count; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 0;
        *code = *code << 6 | (uint32_t)(bytes[i] & 0x3F);
    }
    return encoded_length(*code) == count && !is_surrogate(*code) && *code <= 0x10FFFF ? count : 0;
}
