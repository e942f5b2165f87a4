/* Visible Latin-1 characters stand for themselves. The other 68 bytes (0 to 32, 127 to 160 and 173) take U+0100 on. */
#include "text/tokenizer/byte_level.h"

static uint32_t character_of(unsigned char byte) {
    if (byte <= 32) return 0x100u + byte;
    if (byte >= 127 && byte <= 160) return 0x121u + (byte - 127u);
    return byte == 173 ? 0x143 : byte;
}

/* -1 outside the alphabet. */
static int byte_of(uint32_t code) {
    if (code < 0x100) return character_of((unsigned char)code) == code ? (int)code : -1;
    if (code < 0x121) return (int)code - 0x100;
    if (code < 0x143) return (int)code - 0x121 + 127;
    return code == 0x143 ? 173 : -1;
}

void byte_level_encode(buffer *out, span bytes) {
    unsigned char chunk[256];
    for (size_t at = 0; at < bytes.length;) {
        size_t length = 0;
        for (; at < bytes.length && length + 2 <= sizeof chunk; at++) {
            uint32_t code = character_of((unsigned char)bytes.data[at]);
            if (code >= 0x80) chunk[length++] = 0xC0 | code >> 6;
            chunk[length++] = code < 0x80 ? code : 0x80 | (code & 0x3F);
        }
        buffer_append(out, chunk, length);
    }
}

void byte_level_decode(buffer *out, span token) {
    size_t start = out->length;
    for (size_t at = 0; at < token.length;) {
        int byte = byte_of(utf8_next(token, &at));
        if (byte < 0) {
            buffer_truncate(out, start);
            buffer_append_span(out, token);
            return;
        }
        buffer_append_byte(out, (char)byte);
    }
}
