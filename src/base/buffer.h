/* A growing string of bytes. Start from {0}. Running out of memory is remembered, so check `failed` once at the end. */
#pragma once
#include <stdarg.h>
#include <wick/types.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

typedef struct {
    char *data; /* ends with a NUL once anything was appended */
    size_t length, capacity;
    bool failed;
} buffer;

void buffer_append(buffer *self, const void *bytes, size_t length);
void buffer_append_text(buffer *self, const char *text);
void buffer_append_byte(buffer *self, char byte);
void buffer_append_dims(buffer *self, const int64_t *values, int count); /* "[2, 3]" */

/* Numbers are written as in the C locale, whatever the host program has set. */
void buffer_format(buffer *self, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_format_list(buffer *self, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

void buffer_truncate(buffer *self, size_t length);
void buffer_free(buffer *self);

static inline const char *buffer_text(const buffer *self) { return self->data ? self->data : ""; }

/* Hands the bytes over to a new wk_text, or gives the out-of-memory failure. Either way the buffer is then empty. */
wk_text *buffer_to_text(buffer *self);

/* A wk_text with a copy of these bytes. */
wk_text *text_new(const char *bytes, size_t length);

/* strtod in the C locale. */
double text_to_double(const char *text, char **end);

/* A shape for a message, as in `fail(..., "%s", dims_text(shape).text)`. */
typedef struct {
    char text[WK_MAX_RANK * 22 + 4];
} short_text;
short_text dims_text(wk_dims dims);
