/* Standard input, from whichever Unicode encoding it is in to plain UTF-8. */
#include "input.h"
#include "output.h"
#include "unicode.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_INPUT = 16 << 20 };

typedef struct {
    const char *name, *mark;
    size_t mark_length, unit;
    bool big_endian;
} encoding;

/* UTF-32's little-endian mark starts with UTF-16's, so it comes first. The last entry matches anything. */
static const encoding encodings[] = {
    {"UTF-32", "\xFF\xFE\0\0", 4, 4, false}, {"UTF-32", "\0\0\xFE\xFF", 4, 4, true},
    {"UTF-16", "\xFF\xFE", 2, 2, false},     {"UTF-16", "\xFE\xFF", 2, 2, true},
    {"UTF-8", "\xEF\xBB\xBF", 3, 1, false},  {"UTF-8", "", 0, 1, false},
};

static uint32_t read_unit(const encoding *form, const char *bytes) {
    uint32_t unit = 0;
    for (size_t i = 0; i < form->unit; i++)
        unit = unit << 8 | (unsigned char)bytes[form->big_endian ? i : form->unit - 1 - i];
    return unit;
}

/* As utf8_read, in any of the encodings. */
static size_t read_character(const encoding *form, const char *bytes, size_t length, uint32_t *code) {
    if (form->unit == 1) return utf8_read(bytes, length, code);
    if (length < form->unit) return 0;
    *code = read_unit(form, bytes);
    if (!is_surrogate(*code)) return *code <= 0x10FFFF ? form->unit : 0;
    uint32_t low = form->unit == 2 && length >= 4 ? read_unit(form, bytes + 2) : 0;
    if (*code >= 0xDC00 || low < 0xDC00 || !is_surrogate(low)) return 0;
    *code = 0x10000 + ((*code - 0xD800) << 10) + (low - 0xDC00);
    return 4;
}

/* `text` has room for twice `length` bytes and a NUL. */
static bool convert(const char *bytes, size_t length, char *text) {
    const encoding *form = encodings;
    while (length < form->mark_length || memcmp(bytes, form->mark, form->mark_length) != 0) form++;
    size_t written = 0;
    uint32_t code = 0, previous = 0;
    for (size_t at = form->mark_length, size; at < length; at += size, previous = code) {
        if (!(size = read_character(form, bytes + at, length - at, &code))) {
            complain("standard input is not valid %s at byte %zu; save it as UTF-8", form->name, at);
            return false;
        }
        if (code == 0) {
            complain("standard input has a NUL at byte %zu, as UTF-16 without a byte-order mark does; save it as UTF-8",
                     at);
            return false;
        }
        if (code != '\n' || previous != '\r') written += utf8_write(code == '\r' ? '\n' : code, text + written);
    }
    while (written && text[written - 1] == '\n') written--;
    text[written] = '\0';
    return true;
}

char *read_standard_input(void) {
    char *bytes = malloc(LONGEST_INPUT + 1);
    size_t length = bytes ? fread(bytes, 1, LONGEST_INPUT + 1, stdin) : 0;
    int error = errno;
    char *text = malloc(2 * length + 1);
    bool converted = false;
    if (!bytes || !text) complain("out of memory");
    else if (ferror(stdin)) complain("cannot read standard input: %s", strerror(error));
    else if (length > LONGEST_INPUT) complain("standard input is longer than %d MiB", LONGEST_INPUT >> 20);
    else converted = convert(bytes, length, text);
    free(bytes);
    if (converted) return text;
    free(text);
    return NULL;
}
