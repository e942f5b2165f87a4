/* Typed access to the fields of tokenizer.json, with messages that say where a field is. */
#include "text/tokenizer/fields.h"

void loading_refuse(loading *self, wk_error_kind kind, const char *reason, ...) {
    if (self->failure) return;
    buffer text = {0};
    va_list arguments;
    va_start(arguments, reason);
    buffer_format_list(&text, reason, arguments);
    va_end(arguments);
    self->failure = text.failed ? fail_out_of_memory() : fail(kind, "tokenizer", "%s: %s", self->part, text.data);
    buffer_free(&text);
}

void loading_adopt(loading *self, void *failure) {
    if (failure) loading_refuse(self, wk_error_kind_of(failure), "%s", wk_error_reason(failure));
    wk_release(failure);
}

const json *field_required(loading *self, const json *members, const char *key, json_kind kind) {
    const json *value = json_get(members, key);
    if (json_is(value, kind)) return value;
    if (!value) loading_refuse(self, WK_ERROR_FORMAT, "\"%s\" is missing", key);
    else
        loading_refuse(self, WK_ERROR_FORMAT, "\"%s\" must be %s, not %s", key, json_kind_name(kind),
                       json_kind_name(json_kind_of(value)));
    return NULL;
}

const json *field_optional(loading *self, const json *members, const char *key, json_kind kind) {
    return json_present(json_get(members, key)) ? field_required(self, members, key, kind) : NULL;
}

bool field_flag(loading *self, const json *members, const char *key, bool otherwise) {
    const json *value = field_optional(self, members, key, JSON_BOOL);
    return value ? json_is_true(value) : otherwise;
}

int32_t field_count(loading *self, const json *members, const char *key, int32_t otherwise) {
    const json *value = field_optional(self, members, key, JSON_NUMBER);
    int64_t count = otherwise;
    if (!value || (json_integer(value, &count) && count >= 0 && count <= INT32_MAX)) return (int32_t)count;
    loading_refuse(self, WK_ERROR_FORMAT, "\"%s\" must be an integer from 0 to %d", key, INT32_MAX);
    return otherwise;
}

uint32_t field_character(loading *self, const json *members, const char *key) {
    span text = span_of_json(field_required(self, members, key, JSON_STRING));
    if (utf8_count(text) == 1) return utf8_next(text, &(size_t){0});
    loading_refuse(self, WK_ERROR_FORMAT, "\"%s\" must be one character, not \"%.*s\"", key, SHOWN(text));
    return 0;
}

int field_choice(loading *self, const json *members, const char *key, const char *const *names, int otherwise) {
    const json *value = field_optional(self, members, key, JSON_STRING);
    for (int i = 0; names[i]; i++)
        if (json_equals(value, names[i])) return i;
    if (value)
        loading_refuse(self, WK_ERROR_FORMAT, "the %s \"%.*s\" is not supported", key, SHOWN(span_of_json(value)));
    return otherwise;
}

void field_pattern(loading *self, const json *step, pattern **out) {
    const json *written = field_required(self, step, "pattern", JSON_OBJECT);
    bool literal = json_get(written, "String");
    span source = span_of_json(field_required(self, written, literal ? "String" : "Regex", JSON_STRING));
    if (!self->failure) loading_adopt(self, pattern_compile(out, source, literal ? PATTERN_STRING : PATTERN_REGEX));
}

span loading_copy(loading *self, span text) {
    char *copy = memory_copy_text(text.data, text.length);
    return (span){copy, loading_allocated(self, copy) ? text.length : 0};
}

span field_text(loading *self, const json *members, const char *key) {
    return loading_copy(self, span_of_json(field_required(self, members, key, JSON_STRING)));
}

void check_token_length(loading *self, span token, int most) {
    if (token.length > (size_t)most)
        loading_refuse(self, WK_ERROR_LIMIT, "the token \"%.*s...\" is longer than %d bytes", SHOWN(token), most);
}

int32_t field_id(loading *self, const json *value, span token) {
    /* The margin leaves room to number the added tokens. */
    enum { MAX_ID = 1 << 30 };
    int64_t id = -1;
    if (json_integer(value, &id) && id >= 0 && id <= MAX_ID) return (int32_t)id;
    loading_refuse(self, id > MAX_ID ? WK_ERROR_LIMIT : WK_ERROR_FORMAT,
                   "the id of \"%.*s\" must be an integer from 0 to %d", SHOWN(token), MAX_ID);
    return 0;
}

/* The depth of the recursion is JSON_MAX_DEPTH at most. */
static void add_steps(loading *self, step_list *steps, const json *step, const char *children) {
    if (!field_required(self, step, "type", JSON_STRING)) return;
    if (step_is(step, "Sequence")) {
        for (const json *child = json_first(field_required(self, step, children, JSON_ARRAY)); child;
             child = json_next(child))
            add_steps(self, steps, child, children);
    } else if (steps->count == MAX_STEPS) {
        loading_refuse(self, WK_ERROR_LIMIT, "there are more than %d steps", MAX_STEPS);
    } else {
        steps->at[steps->count++] = step;
    }
}

step_list field_steps(loading *self, const json *root, const char *part, const char *children) {
    step_list steps = {0};
    self->part = part;
    const json *step = field_optional(self, root, part, JSON_OBJECT);
    if (step) add_steps(self, &steps, step, children);
    return steps;
}

void step_refuse(loading *self, const json *step, const char *known) {
    span type = span_of_json(json_get(step, "type"));
    loading_refuse(self, WK_ERROR_FORMAT, "the type \"%.*s\" is not supported (supported: %s)", SHOWN(type), known);
}
