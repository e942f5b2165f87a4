/* Writing values exactly as Python does, since a model was trained on that text. */
#include "text/jinja/printing.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"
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
static void append_float(engine *e, buffer *out, double number) {
    enum { STEPS_PER_DIGIT = 50 };
    size_t start = out->length;
    int decimals = -1;
    do {
        buffer_truncate(out, start);
        buffer_format(out, "%.*e", ++decimals, number);
        if (out->failed || !engine_step(e, STEPS_PER_DIGIT)) return;
    } while (decimals < 16 && !reads_back(out->data + start, number));
    long exponent = strtol(strchr(out->data + start, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16) return;
    buffer_truncate(out, start);
    buffer_format(out, "%.*f", decimals > exponent ? decimals - (int)exponent : 1, number);
}

static void write_scalar(engine *e, draft *out, value v, bool as_json) {
    const char *word = NULL;
    if (v.kind == VALUE_NONE) word = as_json ? "null" : "None";
    else if (v.kind == VALUE_BOOL) word = as_json ? (v.integer ? "true" : "false") : (v.integer ? "True" : "False");
    else if (v.kind == VALUE_INTEGER) buffer_format(&out->bytes, "%lld", (long long)v.integer);
    else if (isnan(v.real)) word = as_json ? "NaN" : "nan";
    else if (isinf(v.real)) word = &(as_json ? "-Infinity" : "-inf")[v.real > 0];
    else append_float(e, &out->bytes, v.real);
    draft_write_text(e, out, word ? word : "");
}

static bool is_scalar(value v) { return v.kind == VALUE_NONE || value_is_number(v); }

/* Writes a string in quotes, with `escape` appending what stands for a character, if anything does. */
static void write_quoted(engine *e, draft *out, span text, char quote, bool (*escape)(buffer *, uint32_t, char)) {
    enum { STEPS_PER_ESCAPE = 4 };
    if (!engine_scan(e, 8 * text.length)) return;
    const char *marks = marks_in(e, text);
    draft_write(e, out, (span){&quote, 1});
    buffer escaped = {0};
    size_t copied = 0;
    for (size_t start = 0, end = 0; start < text.length && !e->failure; start = end) {
        if (!escape(&escaped, utf8_next(text, &end), quote)) continue;
        draft_write(e, out, span_part(text, copied, start));
        size_t written = out->bytes.length;
        if (engine_allocated(e, !escaped.failed)) draft_write(e, out, span_of_buffer(&escaped));
        if (marks && marks[start]) draft_mark(out, written);
        engine_step(e, STEPS_PER_ESCAPE);
        buffer_truncate(&escaped, 0);
        copied = end;
    }
    draft_write(e, out, span_part(text, copied, text.length));
    draft_write(e, out, (span){&quote, 1});
    buffer_free(&escaped);
}

/* The escapes of one letter. Python's repr has the first three, and JSON all five. */
static bool escape_briefly(buffer *out, uint32_t code, char quote, size_t known) {
    static const char controls[] = "\n\r\t\b\f", letters[] = "nrtbf";
    const char *control = code < ' ' ? memchr(controls, (int)code, known) : NULL;
    if (!control && code != '\\' && code != (uint32_t)quote) return false;
    buffer_append(out, (char[]){'\\', control ? letters[control - controls] : (char)code}, 2);
    return true;
}

/* ---- repr ---- */

static bool escape_for_repr(buffer *out, uint32_t code, char quote) {
    if (escape_briefly(out, code, quote, 3)) return true;
    if (unicode_is_printable(code)) return false;
    if (code < 0x100) buffer_format(out, "\\x%02x", code);
    else if (code < 0x10000) buffer_format(out, "\\u%04x", code);
    else buffer_format(out, "\\U%08x", code);
    return true;
}

static void write_string_repr(engine *e, draft *out, span text) {
    if (!string_needs_tables(e, text, "quoting")) return;
    char quote = memchr(text.data, '\'', text.length) && !memchr(text.data, '"', text.length) ? '"' : '\'';
    write_quoted(e, out, text, quote, escape_for_repr);
}

static void write_repr(engine *e, draft *out, value v);

static void write_container(engine *e, draft *out, value v) {
    const char *brackets = v.kind == VALUE_LIST ? "[]" : v.kind == VALUE_TUPLE ? "()" : "{}";
    draft_write(e, out, (span){brackets, 1});
    for (size_t i = 0; i < v.count && !e->failure; i++) {
        if (i) draft_write_text(e, out, v.kind == VALUE_DICT && i % 2 ? ": " : ", ");
        write_repr(e, out, v.items[i]);
    }
    if (v.kind == VALUE_TUPLE && v.count == 1) draft_write_text(e, out, ",");
    draft_write_text(e, out, brackets + 1);
}

static void write_repr(engine *e, draft *out, value v) {
    if (!engine_enter(e)) return;
    if (is_scalar(v)) write_scalar(e, out, v, false);
    else if (v.kind == VALUE_STRING) write_string_repr(e, out, v.text);
    else if (v.kind == VALUE_UNDEFINED) draft_write_text(e, out, "Undefined");
    else if (v.kind == VALUE_LIST || v.kind == VALUE_TUPLE || v.kind == VALUE_DICT) write_container(e, out, v);
    else refuse_value(e, "wick does not print", v);
    engine_leave(e);
}

void value_write(engine *e, draft *out, value v) {
    if (v.kind == VALUE_STRING) draft_write(e, out, v.text);
    else if (v.kind != VALUE_UNDEFINED) write_repr(e, out, v);
}

span value_text(engine *e, value v) {
    if (v.kind == VALUE_STRING) return v.text;
    draft out = {0};
    value_write(e, &out, v);
    return draft_finish(e, &out);
}

/* ---- JSON ---- */

typedef struct {
    engine *e;
    const json_style *style;
    draft out;
    int level;
} json_printer;

static bool escape_for_json(buffer *out, uint32_t code, char quote) {
    if (escape_briefly(out, code, quote, 5)) return true;
    if (code < ' ') buffer_format(out, "\\u%04x", code);
    return code < ' ';
}

static bool escape_for_ascii_json(buffer *out, uint32_t code, char quote) {
    if (code < 0x7F) return escape_for_json(out, code, quote);
    if (code < 0x10000) buffer_format(out, "\\u%04x", code);
    else buffer_format(out, "\\u%04x\\u%04x", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
    return true;
}

static void start_line(json_printer *self) {
    if (!self->style->indented) return;
    draft_write_text(self->e, &self->out, "\n");
    for (int i = 0; i < self->level; i++) draft_write(self->e, &self->out, self->style->indent);
}

static void write_json(json_printer *self, value v);

static void write_json_member(json_printer *self, value key, value item) {
    if (key.kind != VALUE_STRING && !is_scalar(key)) refuse_value(self->e, "a key in JSON cannot be", key);
    const char *quote = key.kind == VALUE_STRING ? "" : "\"";
    draft_write_text(self->e, &self->out, quote);
    write_json(self, key);
    draft_write_text(self->e, &self->out, quote);
    draft_write(self->e, &self->out, self->style->key_separator);
    write_json(self, item);
}

static void write_json_container(json_printer *self, value v) {
    bool is_dict = v.kind == VALUE_DICT;
    value items = is_dict ? dict_items(self->e, v) : v;
    if (is_dict && self->style->sort_keys) items = sorted_by(self->e, items, value_items(self->e, v), false);
    draft_write_text(self->e, &self->out, is_dict ? "{" : "[");
    self->level++;
    for (size_t i = 0; i < items.count && !self->e->failure; i++) {
        if (i) draft_write(self->e, &self->out, self->style->item_separator);
        start_line(self);
        if (is_dict) write_json_member(self, items.items[i].items[0], items.items[i].items[1]);
        else write_json(self, items.items[i]);
    }
    self->level--;
    if (items.count) start_line(self);
    draft_write_text(self->e, &self->out, is_dict ? "}" : "]");
}

static void write_json(json_printer *self, value v) {
    if (!engine_enter(self->e)) return;
    if (is_scalar(v)) write_scalar(self->e, &self->out, v, true);
    else if (v.kind == VALUE_STRING)
        write_quoted(self->e, &self->out, v.text, '"',
                     self->style->ensure_ascii ? escape_for_ascii_json : escape_for_json);
    else if (v.kind == VALUE_LIST || v.kind == VALUE_TUPLE || v.kind == VALUE_DICT) write_json_container(self, v);
    else refuse_value(self->e, "tojson cannot write", v);
    engine_leave(self->e);
}

span value_to_json(engine *e, value v, const json_style *style) {
    json_printer self = {e, style};
    write_json(&self, v);
    return draft_finish(e, &self.out);
}
