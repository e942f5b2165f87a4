/* Growing strings, wk_text, and numbers as text. */
#include "base/buffer.h"
#include "base/failure.h"
#include "base/memory.h"
#include <inttypes.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

static locale_t c_locale;
static pthread_once_t c_locale_once = PTHREAD_ONCE_INIT;

static void make_c_locale(void) { c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

/* Returns the locale to give back to uselocale. If none could be made, both calls change nothing. */
static locale_t use_c_locale(void) {
    pthread_once(&c_locale_once, make_c_locale);
    return uselocale(c_locale);
}

double text_to_double(const char *text, char **end) {
    locale_t host = use_c_locale();
    double value = strtod(text, end);
    uselocale(host);
    return value;
}

static bool make_room(buffer *self, size_t more) {
    if (!self->failed &&
        (more > PTRDIFF_MAX || !memory_reserve(&self->data, &self->capacity, self->length + more + 1, 1)))
        self->failed = true;
    return !self->failed;
}

void buffer_append(buffer *self, const void *bytes, size_t length) {
    if (!make_room(self, length)) return;
    if (length) memcpy(self->data + self->length, bytes, length);
    self->length += length;
    self->data[self->length] = '\0';
}

void buffer_append_text(buffer *self, const char *text) { buffer_append(self, text, strlen(text)); }

void buffer_append_byte(buffer *self, char byte) { buffer_append(self, &byte, 1); }

void buffer_append_dims(buffer *self, const int64_t *values, int count) {
    buffer_append_text(self, dims_text(wk_dims_of(values, (size_t)count)).text);
}

void buffer_format_list(buffer *self, const char *format, va_list arguments) {
    locale_t host = use_c_locale();
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    if (length < 0) self->failed = true;
    else if (make_room(self, (size_t)length))
        self->length += (size_t)vsnprintf(self->data + self->length, (size_t)length + 1, format, again);
    va_end(again);
    uselocale(host);
}

void buffer_format(buffer *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(self, format, arguments);
    va_end(arguments);
}

void buffer_truncate(buffer *self, size_t length) {
    if (length >= self->length) return;
    self->length = length;
    self->data[length] = '\0';
}

void buffer_free(buffer *self) {
    memory_free(self->data);
    *self = (buffer){0};
}

wk_dims wk_dims_of(const int64_t *values, size_t count) {
    if (count > WK_MAX_RANK || (count && !values)) return (wk_dims){WK_MAX_RANK + 1, {0}};
    wk_dims dims = {(int)count, {0}};
    for (size_t i = 0; i < count; i++) dims.at[i] = values[i];
    return dims;
}

wk_dims wk_all_dims(void) { return WK_ALL_DIMS; }

short_text dims_text(wk_dims dims) {
    if (dims.count < 0 || dims.count > WK_MAX_RANK) return (short_text){"[...]"};
    short_text out = {"["};
    size_t at = 1;
    for (int i = 0; i < dims.count; i++)
        at += (size_t)snprintf(out.text + at, sizeof out.text - at, "%s%" PRId64, i ? ", " : "", dims.at[i]);
    out.text[at] = ']';
    return out;
}

typedef struct {
    object object;
    buffer bytes;
} text_object;

static void text_destroy(void *self) { buffer_free(&((text_object *)self)->bytes); }

static const object_class text_class = {"text", sizeof(text_object), text_destroy};

wk_text *buffer_to_text(buffer *self) {
    text_object *text = self->failed ? NULL : object_new(&text_class);
    if (text) text->bytes = *self;
    else buffer_free(self);
    *self = (buffer){0};
    return handle_new(text);
}

wk_text *text_new(const char *bytes, size_t length) {
    buffer copy = {0};
    buffer_append(&copy, bytes, length);
    return buffer_to_text(&copy);
}

const char *wk_text_data(const wk_text *text) {
    return handle_is(text, &text_class) ? buffer_text(&((text_object *)handle_object(text))->bytes) : "";
}

size_t wk_text_length(const wk_text *text) {
    return handle_is(text, &text_class) ? ((text_object *)handle_object(text))->bytes.length : 0;
}
