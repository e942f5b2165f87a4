/* Which methods each type has, and those of dicts, lists and loops. Every method that Python has must be known by name,
 * because it hides a dict's key and passes `is defined`. */
#include "text/jinja/builtins.h"

static value run_get(engine *e, const invocation *call) {
    const value *found = dict_find(e, call->subject, call->at[0]);
    if (found) return *found;
    return call->at[1].kind == VALUE_ABSENT ? none_value() : call->at[1];
}

enum { VIEW_KEYS, VIEW_VALUES, VIEW_ITEMS };

static value run_view(engine *e, const invocation *call) {
    value dict = call->subject, view = call->variant == VIEW_ITEMS ? dict_items(e, dict) : empty_value(VALUE_VIEW);
    for (size_t i = (size_t)call->variant; call->variant != VIEW_ITEMS && i < dict.count; i += 2)
        value_append(e, &view, dict.items[i]);
    view.kind = VALUE_VIEW;
    return view;
}

static value run_copy(engine *e, const invocation *call) {
    (void)e;
    return call->subject;
}

/* count, and with `variant` index. */
static value run_search(engine *e, const invocation *call) {
    int64_t count = 0;
    for (size_t i = 0; i < call->subject.count && engine_step(e, 1); i++) {
        if (!value_equal(e, call->subject.items[i], call->at[0])) continue;
        if (call->variant) return integer_value((int64_t)i);
        count++;
    }
    if (call->variant) engine_refuse(e, "index found no such item");
    return integer_value(count);
}

static value run_cycle(engine *e, const invocation *call) {
    if (!call->positional.count) {
        engine_refuse(e, "cycle needs values");
        return no_value();
    }
    size_t index = (size_t)value_attribute(e, call->subject, span_of("index0")).integer;
    return call->positional.items[index % call->positional.count];
}

static const builtin dict_methods[] = {
    {"get", run_get, 0, 1, {"key", "default"}},
    {"keys", run_view, VIEW_KEYS},
    {"values", run_view, VIEW_VALUES},
    {"items", run_view, VIEW_ITEMS},
    {"copy", run_copy},
    {NULL},
};

static const builtin list_methods[] = {
    {"count", run_search, false, 1, {"value"}},
    {"index", run_search, true, 1, {"value"}},
    {"copy", run_copy},
    {NULL},
};

static const builtin loop_methods[] = {{"cycle", run_cycle, 0, ANY_ARGUMENTS}, {NULL}};

static const struct {
    const builtin *supported;
    const char *lacking;
    const char *changing; /* the sandbox that transformers uses makes these undefined */
} methods[VALUE_BUILTIN + 1] = {
    [VALUE_STRING] = {string_methods,
                      "casefold center encode expandtabs format_map index isalnum isalpha isascii isdecimal isdigit "
                      "isidentifier islower isnumeric isprintable istitle isupper ljust maketrans partition rindex "
                      "rjust rpartition swapcase translate zfill",
                      ""},
    [VALUE_LIST] = {list_methods, "", "append clear extend insert pop remove reverse sort"},
    [VALUE_TUPLE] = {list_methods, "", ""},
    [VALUE_DICT] = {dict_methods, "fromkeys", "clear pop popitem setdefault update"},
    [VALUE_LOOP] = {loop_methods, "changed", ""},
};

value method_of(engine *e, value receiver, span name) {
    if (!methods[receiver.kind].supported) return (value){VALUE_ABSENT};
    if (is_one_of(methods[receiver.kind].changing, name)) return undefined_value(name);
    const builtin *function = builtin_find(methods[receiver.kind].supported, name);
    if (!function) function = builtin_lacking(e, methods[receiver.kind].lacking, name);
    value *kept = function ? engine_allocate(e, sizeof *kept) : NULL;
    if (!kept) return (value){VALUE_ABSENT};
    *kept = receiver;
    return (value){VALUE_BUILTIN, .function = function, .receiver = kept};
}
