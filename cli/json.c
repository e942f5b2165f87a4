/* The JSON writer. It escapes every control character, so its output is also safe on a terminal. */
#include "json.h"
#include "unicode.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int depth;
static bool needs_comma;

static void write_quoted(const char *bytes, size_t length) {
    putchar('"');
    for (size_t at = 0, size; at < length; at += size ? size : 1) {
        uint32_t code;
        size = utf8_read(bytes + at, length - at, &code);
        if (size == 0) fputs("\\ufffd", stdout);
        else if (code == '"' || code == '\\') printf("\\%c", (char)code);
        else if (code == '\n') fputs("\\n", stdout);
        else if (is_control(code)) printf("\\u%04x", (unsigned)code);
        else fwrite(bytes + at, 1, size, stdout);
    }
    putchar('"');
}

static void begin_value(const char *key) {
    if (needs_comma) fputs(", ", stdout);
    if (key) printf("\"%s\": ", key);
    needs_comma = true;
}

static void open_bracket(const char *key, char bracket) {
    begin_value(key);
    putchar(bracket);
    needs_comma = false;
    depth++;
}

static void close_bracket(char bracket) {
    putchar(bracket);
    needs_comma = --depth > 0;
    if (depth == 0) putchar('\n');
}

void json_begin_object(const char *key) { open_bracket(key, '{'); }
void json_end_object(void) { close_bracket('}'); }
void json_begin_array(const char *key) { open_bracket(key, '['); }
void json_end_array(void) { close_bracket(']'); }

static void write_literal(const char *key, const char *literal) {
    begin_value(key);
    fputs(literal, stdout);
}

void json_bytes(const char *key, const char *bytes, size_t length) {
    begin_value(key);
    write_quoted(bytes, length);
}

void json_string(const char *key, const char *text) { json_bytes(key, text, strlen(text)); }

void json_bool(const char *key, bool value) { write_literal(key, value ? "true" : "false"); }

void json_integer(const char *key, int64_t value) {
    begin_value(key);
    printf("%" PRId64, value);
}

void json_integers(const char *key, const int64_t *values, size_t count) {
    json_begin_array(key);
    for (size_t i = 0; i < count; i++) json_integer(NULL, values[i]);
    json_end_array();
}

void json_number(const char *key, double value) {
    char text[32];
    snprintf(text, sizeof text, "%.6g", value);
    write_literal(key, isfinite(value) ? text : "null");
}

void json_floats(const char *key, const float *values, size_t count) {
    json_begin_array(key);
    for (size_t i = 0; i < count; i++) {
        char text[32];
        snprintf(text, sizeof text, "%.9g", (double)values[i]);
        write_literal(NULL, isfinite(values[i]) ? text : "null");
    }
    json_end_array();
}

void json_shape(const char *key, wk_dims shape) {
    if (shape.count < 0) write_literal(key, "null");
    else json_integers(key, shape.at, (size_t)shape.count);
}

/* The length of the word here, if it is one of the numbers that Python writes and JSON lacks. */
static size_t non_finite_length(const char *text) {
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strncmp(text, words[i], strlen(words[i])) == 0) return strlen(words[i]);
    return 0;
}

void json_document(const wk_text *text) {
    const char *at = wk_text_data(text), *end = at + wk_text_length(text);
    for (bool in_string = false; at < end;) {
        uint32_t code = 0;
        size_t word = in_string ? 0 : non_finite_length(at), size = utf8_read(at, (size_t)(end - at), &code);
        if (code == '\\' || !size) size++; /* with what it escapes, which may be a quote */
        if (word) fputs("null", stdout);
        else if (is_control(code)) printf("\\u%04x", (unsigned)code);
        else fwrite(at, 1, size, stdout);
        in_string ^= code == '"';
        at += word ? word : size;
    }
    putchar('\n');
}
