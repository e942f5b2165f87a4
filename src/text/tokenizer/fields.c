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

int32_t field_id(loading *self, const json *value, span token) {
    /* The margin leaves room to number the added tokens. */
    enum { MAX_ID = 1 << 30 };
    int64_t id;
    if (json_integer(value, &id) && id >= 0 && id <= MAX_ID) return (int32_t)id;
    loading_refuse(self, WK_ERROR_FORMAT, "the id of \"%.*s\" must be an integer from 0 to %d", SHOWN(token), MAX_ID);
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
