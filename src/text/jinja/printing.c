/* Writing values exactly as Python does, since a model was trained on that text. */
#include "text/jinja/printing.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"
#include "text/unicode.h"
#include <math.h>
#include <stdlib.h>

/* Whether "d.ddde+x" is this number. More numbers round down to a power of two than up to it, so there the digits just
 * above the nearest may serve; they are then left in place. */
static bool reads_back(char *digits, double number) {
    if (text_to_double(digits, NULL) == number) return true;
    int exponent;
    char *last = strchr(digits, 'e') - 1;
    if (fabs(frexp(number, &exponent)) != 0.5 || *last == '9') return false;
    ++*last;
    return text_to_double(digits, NULL) == number;
}

/* The fewest digits that read back as the same number, with an exponent outside [1e-4, 1e16). */
static void append_float(buffer *out, double number) {
    size_t start = out->length;
    int decimals = -1;
    do {
        buffer_truncate(out, start);
        buffer_format(out, "%.*e", ++decimals, number);
        if (out->failed) return;
    } while (decimals < 16 && !reads_back(out->data + start, number));
    long exponent = strtol(strchr(out->data + start, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16) return;
    buffer_truncate(out, start);
    buffer_format(out, "%.*f", decimals > exponent ? decimals - (int)exponent : 1, number);
}

static void write_scalar(engine *e, buffer *out, value v, bool as_json) {
    const char *word = NULL;
    if (v.kind == VALUE_NONE) word = as_json ? "null" : "None";
    else if (v.kind == VALUE_BOOL) word = as_json ? (v.integer ? "true" : "false") : (v.integer ? "True" : "False");
    else if (v.kind == VALUE_INTEGER) buffer_format(out, "%lld", (long long)v.integer);
    else if (isnan(v.real)) word = as_json ? "NaN" : "nan";
    else if (isinf(v.real)) word = &(as_json ? "-Infinity" : "-inf")[v.real > 0];
    else if (engine_step(e, 100)) append_float(out, v.real);
    engine_write_text(e, out, word ? word : "");
}

static bool is_scalar(value v) { return v.kind == VALUE_NONE || value_is_number(v); }

/* ---- repr ---- */

static void write_quoted(engine *e, buffer *out, span text) {
    if (!engine_scan(e, 8 * text.length) || !string_needs_tables(e, text, "quoting")) return;
    char quote = memchr(text.data, '\'', text.length) && !memchr(text.data, '"', text.length) ? '"' : '\'';
    buffer_append_byte(out, quote);
    for (size_t at = 0; at < text.length;) {
        uint32_t code = utf8_next(text, &at);
        if (code == '\\' || code == (uint32_t)quote) buffer_format(out, "\\%c", (char)code);
        else if (code == '\n' || code == '\r' || code == '\t')
            buffer_append_text(out, code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t");
        else if (unicode_is_printable(code)) utf8_append(out, code);
        else if (code < 0x100) buffer_format(out, "\\x%02x", code);
        else if (code < 0x10000) buffer_format(out, "\\u%04x", code);
        else buffer_format(out, "\\U%08x", code);
    }
    engine_write(e, out, (span){&quote, 1});
}

static void write_repr(engine *e, buffer *out, value v);

static void write_container(engine *e, buffer *out, value v) {
    const char *brackets = v.kind == VALUE_LIST ? "[]" : v.kind == VALUE_TUPLE ? "()" : "{}";
    engine_write(e, out, (span){brackets, 1});
    for (size_t i = 0; i < v.count && !e->failure; i++) {
        if (i) engine_write_text(e, out, v.kind == VALUE_DICT && i % 2 ? ": " : ", ");
        write_repr(e, out, v.items[i]);
    }
    if (v.kind == VALUE_TUPLE && v.count == 1) engine_write_text(e, out, ",");
    engine_write_text(e, out, brackets + 1);
}

static void write_repr(engine *e, buffer *out, value v) {
    if (!engine_enter(e)) return;
    if (is_scalar(v)) write_scalar(e, out, v, false);
    else if (v.kind == VALUE_STRING) write_quoted(e, out, v.text);
    else if (v.kind == VALUE_UNDEFINED) engine_write_text(e, out, "Undefined");
    else if (v.kind == VALUE_LIST || v.kind == VALUE_TUPLE || v.kind == VALUE_DICT) write_container(e, out, v);
    else refuse_value(e, "wick does not print", v);
    engine_leave(e);
}

void value_write(engine *e, buffer *out, value v) {
    if (v.kind == VALUE_STRING) engine_write(e, out, v.text);
    else if (v.kind != VALUE_UNDEFINED) write_repr(e, out, v);
}

span value_text(engine *e, value v) {
    if (v.kind == VALUE_STRING) return v.text;
    buffer out = {0};
    value_write(e, &out, v);
    return engine_take(e, &out);
}

/* ---- JSON ---- */

typedef struct {
    engine *e;
    const json_style *style;
    buffer out;
    int level;
} json_printer;

static void write_json_string(json_printer *self, span text) {
    buffer quoted = {0};
    if (engine_scan(self->e, 8 * text.length)) json_write_string(&quoted, text.data, text.length);
    text = quoted.failed ? span_of("") : span_of_buffer(&quoted);
    self->out.failed |= quoted.failed;
    size_t at = 0;
    while (self->style->ensure_ascii && at < text.length) {
        uint32_t code = utf8_next(text, &at);
        if (code < 0x7F) buffer_append_byte(&self->out, (char)code);
        else if (code < 0x10000) buffer_format(&self->out, "\\u%04x", code);
        else buffer_format(&self->out, "\\u%04x\\u%04x", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
    }
    engine_write(self->e, &self->out, span_part(text, at, text.length));
    buffer_free(&quoted);
}

static void start_line(json_printer *self) {
    if (!self->style->indented) return;
    engine_write_text(self->e, &self->out, "\n");
    for (int i = 0; i < self->level; i++) engine_write(self->e, &self->out, self->style->indent);
}

static void write_json(json_printer *self, value v);

static void write_json_member(json_printer *self, value key, value item) {
    if (key.kind != VALUE_STRING && !is_scalar(key)) refuse_value(self->e, "a key in JSON cannot be", key);
    const char *quote = key.kind == VALUE_STRING ? "" : "\"";
    engine_write_text(self->e, &self->out, quote);
    write_json(self, key);
    engine_write_text(self->e, &self->out, quote);
    engine_write(self->e, &self->out, self->style->key_separator);
    write_json(self, item);
}

static void write_json_container(json_printer *self, value v) {
    bool is_dict = v.kind == VALUE_DICT;
    value items = is_dict ? dict_items(self->e, v) : v;
    if (is_dict && self->style->sort_keys) items = sorted_by(self->e, items, value_items(self->e, v), false);
    engine_write_text(self->e, &self->out, is_dict ? "{" : "[");
    self->level++;
    for (size_t i = 0; i < items.count && !self->e->failure; i++) {
        if (i) engine_write(self->e, &self->out, self->style->item_separator);
        start_line(self);
        if (is_dict) write_json_member(self, items.items[i].items[0], items.items[i].items[1]);
        else write_json(self, items.items[i]);
    }
    self->level--;
    if (items.count) start_line(self);
    engine_write_text(self->e, &self->out, is_dict ? "}" : "]");
}

static void write_json(json_printer *self, value v) {
    if (!engine_enter(self->e)) return;
    if (is_scalar(v)) write_scalar(self->e, &self->out, v, true);
    else if (v.kind == VALUE_STRING) write_json_string(self, v.text);
    else if (v.kind == VALUE_LIST || v.kind == VALUE_TUPLE || v.kind == VALUE_DICT) write_json_container(self, v);
    else refuse_value(self->e, "tojson cannot write", v);
    engine_leave(self->e);
}

span value_to_json(engine *e, value v, const json_style *style) {
    json_printer self = {e, style};
    write_json(&self, v);
    return engine_take(e, &self.out);
}
