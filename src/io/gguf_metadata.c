/* The values of a GGUF file's keys, whose extent gguf_read.c has checked. */
#include "base/memory.h"
#include "io/config.h"
#include "io/gguf.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { SETTING_ITEMS = 8 };

const gguf_entry *gguf_find(const gguf_header *self, const char *key) {
    return name_table_get(&self->by_key, key, strlen(key));
}

static uint64_t take_bits(const char **at, size_t bytes) {
    *at += bytes;
    return number_at(*at - bytes, bytes);
}

static gguf_items array_at(const char *at) {
    gguf_items items = {.type = (gguf_type)take_bits(&at, 4)};
    items.count = (size_t)take_bits(&at, 8);
    items.next = at;
    return items;
}

bool gguf_items_of(const gguf_entry *entry, gguf_items *items) {
    if (!entry || entry->type != GGUF_ARRAY) return false;
    *items = array_at(entry->value);
    return true;
}

span gguf_next_string(gguf_items *items) {
    size_t length = (size_t)take_bits(&items->next, 8);
    items->next += length;
    return (span){items->next - length, length};
}

span gguf_find_string(const gguf_header *self, const char *key) {
    const gguf_entry *entry = gguf_find(self, key);
    if (!entry || entry->type != GGUF_STRING) return (span){"", 0};
    return gguf_next_string(&(gguf_items){GGUF_STRING, 1, entry->value});
}

static bool is_signed(gguf_type type) {
    return type == GGUF_I8 || type == GGUF_I16 || type == GGUF_I32 || type == GGUF_I64;
}

bool gguf_type_is_integer(gguf_type type) { return type <= GGUF_I32 || type == GGUF_U64 || type == GGUF_I64; }

int64_t gguf_next_integer(gguf_items *items) {
    size_t bytes = gguf_type_size(items->type);
    uint64_t bits = take_bits(&items->next, bytes), sign = is_signed(items->type) ? UINT64_C(1) << (8 * bytes - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

double gguf_next_real(gguf_items *items) {
    union {
        uint64_t bits;
        float f32;
        double f64;
    } value = {take_bits(&items->next, gguf_type_size(items->type))};
    return items->type == GGUF_F32 ? value.f32 : value.f64;
}

/* ---- As JSON ---- */

/* With the fewest digits that give the number back, so that an f32 of 1e-5 reads as the 1e-5 that it was made from. */
static void write_real(buffer *out, double value, bool is_f32) {
    if (!isfinite(value)) {
        buffer_append_text(out, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        return;
    }
    size_t start = out->length;
    json_write_real(out, value, is_f32);
    if (!out->failed && !strpbrk(out->data + start, ".e")) buffer_append_text(out, ".0");
}

static void write_scalar(buffer *out, gguf_items *items) {
    if (items->type == GGUF_STRING) {
        span text = gguf_next_string(items);
        json_write_string(out, text.data, text.length);
        return;
    }
    gguf_type type = items->type;
    if (type == GGUF_F32 || type == GGUF_F64) write_real(out, gguf_next_real(items), type == GGUF_F32);
    else if (type == GGUF_BOOL) buffer_append_text(out, gguf_next_integer(items) ? "true" : "false");
    else if (is_signed(type)) buffer_format(out, "%" PRId64, gguf_next_integer(items));
    else buffer_format(out, "%" PRIu64, (uint64_t)gguf_next_integer(items));
}

/* Writes the next item. Nothing can follow an array that was cut short, whose end is not known: that gives false. */
static bool write_item(buffer *out, gguf_items *items, size_t most_items) {
    if (items->type != GGUF_ARRAY) {
        write_scalar(out, items);
        return true;
    }
    gguf_items inner = array_at(items->next);
    bool is_whole = true;
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < inner.count && is_whole && out->length <= JSON_MAX_BYTES; i++) {
        if (i && i < most_items) buffer_append_byte(out, ',');
        is_whole = i < most_items && write_item(out, &inner, most_items);
    }
    buffer_append_byte(out, ']');
    items->next = inner.next;
    return is_whole && out->length <= JSON_MAX_BYTES;
}

void gguf_write_json(buffer *out, const gguf_header *self, size_t most_items) {
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < self->count && out->length <= JSON_MAX_BYTES; i++) {
        const gguf_entry *entry = &self->entries[i];
        if (i) buffer_append_byte(out, ',');
        json_write_string(out, entry->key.data, entry->key.length);
        buffer_append_byte(out, ':');
        write_item(out, &(gguf_items){entry->type, 1, entry->value}, most_items);
    }
    buffer_append_byte(out, '}');
}

wk_config *gguf_settings(const tensor_file *file) {
    buffer text = {0};
    gguf_write_json(&text, file->gguf, SETTING_ITEMS);
    return config_of_buffer(&text, file->path);
}

bool gguf_is_model(const tensor_file *file) {
    static const char ending[] = ".block_count";
    for (size_t i = 0; file && file->gguf && i < file->gguf->count; i++) {
        span key = file->gguf->entries[i].key;
        size_t tail = sizeof ending - 1;
        if (key.length > tail && memcmp(key.data + key.length - tail, ending, tail) == 0) return true;
    }
    return false;
}
