/* Text files, from whichever Unicode encoding and line ends they have to plain UTF-8. */
#include "base/failure.h"
#include "base/file.h"
#include "base/utf8.h"
#include "io/formats.h"
#include "io/gzip.h"
#include "io/numbers.h"
#include <string.h>
#include <wick/text.h>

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
    return (uint32_t)number_in_order(bytes, form->unit, form->big_endian);
}

/* The bytes that the first character takes, or 0 if they are not one. Of UTF-8, `*code` gets only the first byte. */
static size_t read_character(const encoding *form, const char *bytes, size_t length, uint32_t *code) {
    if (length < form->unit) return 0;
    *code = (unsigned char)*bytes;
    if (form->unit == 1) return utf8_character_length(bytes, length);
    *code = read_unit(form, bytes);
    if (*code < 0xD800 || *code >= 0xE000) return *code <= 0x10FFFF ? form->unit : 0;
    uint32_t low = form->unit == 2 && length >= 4 ? read_unit(form, bytes + 2) : 0;
    if (*code >= 0xDC00 || low < 0xDC00 || low >= 0xE000) return 0;
    *code = 0x10000 + ((*code - 0xD800) << 10) + (low - 0xDC00);
    return 4;
}

/* What a file that is not text is, if its start tells. */
static const char *binary_format(const char *bytes, size_t length) {
    if (length >= 4 && memcmp(bytes, "PAR1", 4) == 0) return "a Parquet file; export it as JSON Lines";
    return memchr(bytes, 0, length) ? format_recognize(bytes, length) : NULL;
}

/* `problem` is the encoding that the bytes at `at` break, or NULL for a NUL. */
static void *refuse(const char *name, const char *op, const char *problem, size_t line, size_t at) {
    if (problem)
        return fail(WK_ERROR_FORMAT, op, "%s is not valid %s at byte %zu, in line %zu; save it as UTF-8", name, problem,
                    at, line);
    return fail(WK_ERROR_FORMAT, op,
                "%s has a NUL at byte %zu, in line %zu, as UTF-16 without a byte-order mark does; save it as UTF-8",
                name, at, line);
}

static wk_text *decode(const char *bytes, size_t length, const char *name, const char *op) {
    const encoding *form = encodings;
    while (length < form->mark_length || memcmp(bytes, form->mark, form->mark_length) != 0) form++;
    buffer text = {0};
    uint32_t code = 0, previous = 0;
    for (size_t at = form->mark_length, line = 1, size; at < length; at += size, previous = code) {
        size = read_character(form, bytes + at, length - at, &code);
        if (size == 0 || code == 0) {
            buffer_free(&text);
            const char *format = form->mark_length ? NULL : binary_format(bytes, length);
            if (format) return fail(WK_ERROR_FORMAT, op, "%s is not text but %s", name, format);
            return refuse(name, op, size ? NULL : form->name, line, at);
        }
        if (code == '\n' && previous == '\r') continue;
        line += code == '\n' || code == '\r';
        if (code == '\r') buffer_append_byte(&text, '\n');
        else if (form->unit == 1) buffer_append(&text, bytes + at, size);
        else utf8_append(&text, code);
    }
    return buffer_to_text(&text);
}

wk_text *wk_text_decode(const void *bytes, size_t length, const char *name) {
    if (!bytes && length) return fail(WK_ERROR_ARGUMENT, "text_decode", "bytes is NULL");
    return decode(bytes ? bytes : "", length, name ? name : "the text", "text_decode");
}

wk_text *wk_text_read(const char *path) {
    static const char op[] = "text_read";
    if (!path) return fail(WK_ERROR_ARGUMENT, op, "path is NULL");
    buffer content = {0};
    void *failure = file_read_all(path, MOST_DATA_BYTES, &content, op);
    if (!failure) failure = gzip_inflate(&content, path, op);
    wk_text *text = failure ? failure : decode(buffer_text(&content), content.length, path, op);
    buffer_free(&content);
    return text;
}
