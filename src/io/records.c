/* Finding where each record ends. Only its brackets and quotes are looked at here; the JSON scanner judges the rest. */
#include "io/records.h"
#include <string.h>

#define SPACE " \t\n"

bool records_recognize(const char *text) {
    text += strspn(text, SPACE);
    if (*text == '[') text += 1 + strspn(text + 1, SPACE);
    return *text == '{' && text[1 + strspn(text + 1, SPACE)] == '"';
}

record_reader records_begin(const char *text, const char *path, const char *op) {
    return (record_reader){.at = text, .line_start = text, .path = path, .op = op, .line = 1};
}

static void advance(record_reader *self) {
    if (*self->at++ != '\n') return;
    self->line++;
    self->line_start = self->at;
}

/* Files that were joined with cat have a byte-order mark, or an array's brackets, at each joint. */
static void skip_between(record_reader *self) {
    for (;;) {
        if (strncmp(self->at, "\xEF\xBB\xBF", 3) == 0) self->at += 2;
        else if (*self->at == (self->in_array ? ']' : '[')) self->in_array = !self->in_array;
        else if (!*self->at || !strchr(SPACE ",", *self->at)) return;
        advance(self);
    }
}

/* A string cannot pass the end of its line, so one that lacks its quote takes no later record with it. */
static bool skip_string(record_reader *self) {
    for (self->at++; *self->at && *self->at != '\n'; self->at++) {
        if (*self->at == '"') return true;
        if (*self->at == '\\' && self->at[1] && self->at[1] != '\n') self->at++;
    }
    return false;
}

static void skip_record(record_reader *self) {
    if (*self->at != '{' && *self->at != '[' && *self->at != '"') {
        self->at += strcspn(self->at, "\n");
        return;
    }
    size_t depth = 0;
    do {
        if (*self->at == '"' && !skip_string(self)) return;
        if (*self->at == '{' || *self->at == '[') depth++;
        if (*self->at == '}' || *self->at == ']') depth--;
        advance(self);
    } while (depth && *self->at);
}

/* Parses a bad record again at its own column, so that the message has that too. */
static void *fail_to_parse(const record_reader *self, const char *start, size_t column) {
    buffer text = {0};
    for (size_t i = 0; i < column; i++) buffer_append_byte(&text, ' ');
    buffer_append(&text, start, (size_t)(self->at - start));
    json_document record = {0};
    void *cause = text.failed ? fail_out_of_memory()
                              : json_parse_part(&record, text.data, text.length, self->record_line, "it", self->op);
    buffer_free(&text);
    json_free(&record);
    return records_blame(self, cause);
}

void *records_next(record_reader *self, json_document *record) {
    *record = (json_document){0};
    skip_between(self);
    if (!*self->at && self->in_array)
        return fail(WK_ERROR_FORMAT, self->op, "%s ends at line %zu before its array does, so it may be cut short",
                    self->path, self->line);
    if (!*self->at) return NULL;
    const char *start = self->at;
    size_t column = (size_t)(start - self->line_start);
    self->record_line = self->line;
    self->number++;
    skip_record(self);
    void *failure = json_parse(record, start, (size_t)(self->at - start), "it", self->op);
    return failure && wk_error_kind_of(failure) != WK_ERROR_MEMORY ? fail_to_parse(self, start, column) : failure;
}

void *records_blame(const record_reader *self, const void *cause) {
    if (!self->in_array) return fail_within(cause, self->op, "%s, line %zu", self->path, self->record_line);
    return fail_within(cause, self->op, "%s, line %zu (record %zu)", self->path, self->record_line, self->number);
}
