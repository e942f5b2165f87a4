/* The JSON scanner: one pass, with no recursion. The NUL after the text stops every loop, so none counts bytes. */
#include "base/file.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "io/formats.h"
#include "io/json.h"
#include <string.h>

typedef struct {
    char *at;
    const char *end, *line_start;
    size_t line;
    json *values;
    size_t count, capacity;
    uint32_t open[JSON_MAX_DEPTH]; /* the arrays and objects that have not ended */
    int depth;
    bool too_deep;
    size_t finished;     /* the value that ended last */
    const char *problem; /* NULL after a stop for lack of memory, or at a limit */
} scanner;

static bool stop(scanner *self, const char *problem) {
    self->problem = problem;
    return false;
}

static void skip_space(scanner *self) {
    char *at = self->at;
    for (;; at++) {
        if (*at == ' ') continue;
        if (*at == '\n') {
            self->line++;
            self->line_start = at + 1;
        } else if (*at != '\t' && *at != '\r') break;
    }
    self->at = at;
}

static bool push(scanner *self, json_kind kind, const char *text, size_t length) {
    if (self->count == JSON_MAX_VALUES) return false;
    if (self->count == self->capacity && !memory_reserve(&self->values, &self->capacity, self->count + 1, sizeof(json)))
        return false;
    self->finished = self->count;
    self->values[self->count++] = (json){.text = text, .length = (uint32_t)length, .kind = kind};
    return true;
}

/* ---- Strings ---- */

/* The code unit of a "\uXXXX", or -1. */
static int32_t code_unit(const char *at) {
    if (at[0] != '\\' || at[1] != 'u') return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int letter = at[i] | 0x20;
        if (at[i] >= '0' && at[i] <= '9') unit = unit * 16 + (at[i] - '0');
        else if (letter >= 'a' && letter <= 'f') unit = unit * 16 + (letter - 'a' + 10);
        else return -1;
    }
    return unit;
}

/* No escape is shorter than what it stands for, so `*out` never passes the scanner. */
static bool scan_escape(scanner *self, char **out) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = self->at[1] ? strchr(letters, self->at[1]) : NULL;
    if (letter) {
        *(*out)++ = meanings[letter - letters];
        self->at += 2;
        return true;
    }
    int32_t code = code_unit(self->at);
    if (code < 0) return stop(self, "a backslash must start an escape, such as \\\\ or \\u00e9");
    if (code >= 0xD800 && code < 0xE000) {
        int32_t low = code < 0xDC00 ? code_unit(self->at + 6) : -1;
        if (low < 0xDC00 || low >= 0xE000) return stop(self, "half of a surrogate pair is not a character");
        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
        self->at += 6;
    }
    self->at += 6;
    *out += utf8_put(*out, (uint32_t)code);
    return true;
}

static bool scan_string(scanner *self) {
    char *start = self->at + 1, *at = start, *out = start;
    while (*at != '"') {
        if ((signed char)*at >= ' ' && *at != '\\') {
            *out++ = *at++;
            continue;
        }
        self->at = at;
        if (*at == '\\') {
            if (!scan_escape(self, &out)) return false;
            at = self->at;
            continue;
        }
        if ((unsigned char)*at < ' ')
            return stop(self, "a string lacks its closing quote, or holds a control character");
        size_t length = utf8_character_length(at, (size_t)(self->end - at));
        if (!length) return stop(self, "the text is not UTF-8");
        while (length--) *out++ = *at++;
    }
    *out = '\0';
    self->at = at + 1;
    return push(self, JSON_STRING, start, (size_t)(out - start));
}

/* ---- Other scalars ---- */

static bool skip_digits(scanner *self) {
    char *start = self->at, *at = start;
    while (*at >= '0' && *at <= '9') at++;
    self->at = at;
    return at > start || stop(self, "expected a digit");
}

static bool scan_number(scanner *self) {
    const char *start = self->at;
    if (*self->at == '-') self->at++;
    if (*self->at == '0') self->at++;
    else if (!skip_digits(self)) return false;
    if (*self->at == '.') {
        self->at++;
        if (!skip_digits(self)) return false;
    }
    if (*self->at == 'e' || *self->at == 'E') {
        self->at += self->at[1] == '+' || self->at[1] == '-' ? 2 : 1;
        if (!skip_digits(self)) return false;
    }
    return push(self, JSON_NUMBER, start, (size_t)(self->at - start));
}

static bool scan_scalar(scanner *self) {
    static const struct {
        const char *text;
        json_kind kind;
    } words[] = {{"true", JSON_BOOL},  {"false", JSON_BOOL},      {"null", JSON_NULL},
                 {"NaN", JSON_NUMBER}, {"Infinity", JSON_NUMBER}, {"-Infinity", JSON_NUMBER}};
    char *start = self->at;
    if (*start == '"') return scan_string(self);
    if ((*start >= '0' && *start <= '9') || (*start == '-' && start[1] != 'I')) return scan_number(self);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t length = strlen(words[i].text);
        if (strncmp(start, words[i].text, length) != 0) continue;
        self->at += length;
        return push(self, words[i].kind, start, length);
    }
    return stop(self, "expected a value");
}

/* ---- Structure ---- */

static json *innermost(const scanner *self) { return &self->values[self->open[self->depth - 1]]; }
static char closer_of(const json *container) { return container->kind == JSON_OBJECT ? '}' : ']'; }

/* Counts one more item in the innermost container; in an object it scans the key and the colon. */
static bool begin_item(scanner *self) {
    innermost(self)->length++;
    if (innermost(self)->kind == JSON_ARRAY) return true;
    if (*self->at != '"') return stop(self, "expected a key in double quotes");
    if (!scan_string(self)) return false;
    skip_space(self);
    if (*self->at != ':') return stop(self, "expected ':'");
    self->at++;
    return true;
}

static void close_container(scanner *self) {
    self->finished = self->open[--self->depth];
    self->values[self->finished].span = (uint32_t)(self->count - self->finished);
    self->at++;
}

/* Opens containers until one value is whole: a scalar or an empty container. */
static bool scan_down(scanner *self) {
    for (;;) {
        skip_space(self);
        if (*self->at != '[' && *self->at != '{') return scan_scalar(self);
        if ((self->too_deep = self->depth == JSON_MAX_DEPTH)) return false;
        if (!push(self, *self->at == '[' ? JSON_ARRAY : JSON_OBJECT, NULL, 0)) return false;
        self->open[self->depth++] = (uint32_t)self->finished;
        self->at++;
        skip_space(self);
        if (*self->at == closer_of(innermost(self))) {
            close_container(self);
            return true;
        }
        if (!begin_item(self)) return false;
    }
}

/* Closes containers until another item begins or none is open. */
static bool scan_up(scanner *self) {
    for (;;) {
        skip_space(self);
        if (self->depth > 0 && *self->at == ',') {
            self->at++;
            skip_space(self);
            if (*self->at == closer_of(innermost(self)))
                return stop(self, "there must be no comma after the last item");
            return begin_item(self);
        }
        self->values[self->finished].is_last = true;
        if (self->depth == 0) return self->at == self->end || stop(self, "there is more after the end of the value");
        char closer = closer_of(innermost(self));
        if (*self->at != closer) return stop(self, closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
        close_container(self);
    }
}

/* What people put in by hand gets its own name. */
static const char *problem_of(const scanner *self) {
    if (self->at == self->end) return "the text ends too early";
    if (*self->at == '#' || strncmp(self->at, "//", 2) == 0 || strncmp(self->at, "/*", 2) == 0)
        return "JSON has no comments";
    if (strncmp(self->at, "```", 3) == 0) return "a Markdown fence is not part of JSON";
    return self->problem;
}

static void *fail_to_scan(const scanner *self, const char *name, const char *op) {
    if (self->too_deep)
        return fail(WK_ERROR_LIMIT, op, "%s has lists and objects that nest more than %d deep, at line %zu", name,
                    JSON_MAX_DEPTH, self->line);
    if (!self->problem && self->count == JSON_MAX_VALUES)
        return fail(WK_ERROR_LIMIT, op, "%s has more than the limit of %d keys and values", name, JSON_MAX_VALUES);
    if (!self->problem) return fail_out_of_memory();
    if (self->count == 0) {
        const char *format = format_recognize(self->at, (size_t)(self->end - self->at));
        if (format) return fail(WK_ERROR_FORMAT, op, "%s is not JSON but %s", name, format);
        if (self->at == self->end && self->at == self->line_start)
            return fail(WK_ERROR_FORMAT, op, "%s is empty", name);
    }
    return fail(WK_ERROR_FORMAT, op, "%s is not valid JSON at line %zu, column %zu: %s", name, self->line,
                (size_t)(self->at - self->line_start) + 1, problem_of(self));
}

static void *fail_too_long(const char *name, const char *op) {
    return fail(WK_ERROR_LIMIT, op, "%s is longer than the limit of %d bytes", name, JSON_MAX_BYTES);
}

static void *parse(json_document *document, buffer *text, size_t line, const char *name, const char *op) {
    if (!text->data) text->data = memory_copy_text("", 0);
    *document = (json_document){.text = text->data};
    size_t length = text->length;
    void *failure = text->failed || !text->data ? fail_out_of_memory() : NULL;
    *text = (buffer){0};
    if (!failure && length > JSON_MAX_BYTES) failure = fail_too_long(name, op);
    if (!failure && document->text) {
        char *start = document->text + (strncmp(document->text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
        scanner self = {.at = start, .end = document->text + length, .line_start = start, .line = line};
        bool sound;
        do sound = scan_down(&self) && scan_up(&self);
        while (sound && self.depth > 0);
        document->root = self.values;
        if (!sound) failure = fail_to_scan(&self, name, op);
    }
    if (failure) json_free(document);
    return failure;
}

void *json_parse_buffer(json_document *document, buffer *text, const char *name, const char *op) {
    return parse(document, text, 1, name, op);
}

void *json_parse_part(json_document *document, const char *text, size_t length, size_t line, const char *name,
                      const char *op) {
    *document = (json_document){0};
    if (length > JSON_MAX_BYTES) return fail_too_long(name, op);
    buffer copy = {0};
    if (length > 0) buffer_append(&copy, text, length);
    return parse(document, &copy, line, name, op);
}

void *json_parse(json_document *document, const char *text, size_t length, const char *name, const char *op) {
    return json_parse_part(document, text, length, 1, name, op);
}

void *json_read_file(json_document *document, const char *path, const char *op) {
    buffer text = {0};
    void *failure = file_read_all(path, JSON_MAX_BYTES, &text, op);
    if (!failure) return json_parse_buffer(document, &text, path, op);
    buffer_free(&text);
    *document = (json_document){0};
    return failure;
}

void json_free(json_document *document) {
    memory_free(document->root);
    memory_free(document->text);
    *document = (json_document){0};
}
