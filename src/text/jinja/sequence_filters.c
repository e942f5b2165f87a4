/* The filters that go through a value's items. */
#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

static value path_key(span part) {
    int64_t index = 0;
    for (size_t i = 0; i < part.length; i++) {
        if (part.data[i] < '0' || part.data[i] > '9' || i == 18) return string_value(part);
        index = 10 * index + (part.data[i] - '0');
    }
    return part.length ? integer_value(index) : string_value(part);
}

/* The item's attribute at a path such as "function.name"; with no path, the item. */
static value follow_path(engine *e, value item, value path, value otherwise) {
    if (value_is_omitted(path)) return item;
    for (size_t start = 0, end = 0; end != NOT_FOUND; start = end + 1) {
        bool is_text = path.kind == VALUE_STRING;
        end = is_text ? string_find(e, path.text, span_of("."), start) : NOT_FOUND;
        item = value_item(
            e, item, is_text ? path_key(span_part(path.text, start, end == NOT_FOUND ? path.text.length : end)) : path);
        if (item.kind == VALUE_UNDEFINED && !value_is_omitted(otherwise)) item = otherwise;
    }
    return item;
}

static value attributes_of(engine *e, value list, value path, value otherwise) {
    value found = empty_value(VALUE_LIST);
    for (size_t i = 0; i < list.count; i++) value_append(e, &found, follow_path(e, list.items[i], path, otherwise));
    return found;
}

/* What items are compared by: an attribute, in lower case unless `case_sensitive`. */
static value keys_of(engine *e, value list, value path, value case_sensitive) {
    value keys = attributes_of(e, list, path, none_value());
    for (size_t i = 0; i < keys.count && !value_is_true(case_sensitive); i++)
        if (keys.items[i].kind == VALUE_STRING)
            keys.items[i].text = string_change_case(e, keys.items[i].text, CASE_LOWER);
    return keys;
}

static value run_length(engine *e, const invocation *call) {
    return integer_value((int64_t)value_length(e, call->subject));
}

static value run_list(engine *e, const invocation *call) { return value_items(e, call->subject); }

static value run_items(engine *e, const invocation *call) {
    if (call->subject.kind == VALUE_UNDEFINED) return boxed_value(e, VALUE_ITERATOR, empty_value(VALUE_LIST));
    if (call->subject.kind != VALUE_DICT) return refuse_value(e, "items needs a dict, not", call->subject);
    return boxed_value(e, VALUE_ITERATOR, dict_items(e, call->subject));
}

/* first and last; `variant` is whether it is the last. */
static value run_end_item(engine *e, const invocation *call) {
    bool is_iterator = call->subject.kind == VALUE_ITERATOR;
    if (is_iterator && call->variant) return refuse_value(e, "last needs a list, not", call->subject);
    value list = value_items(e, call->subject);
    if (!list.count) return undefined_value(span_of("an item of an empty sequence"));
    if (is_iterator) *call->subject.cell = (value){VALUE_LIST, .items = list.items + 1, .count = list.count - 1};
    return list.items[call->variant ? list.count - 1 : 0];
}

static value run_reverse(engine *e, const invocation *call) {
    value_kind kind = call->subject.kind;
    value source = kind == VALUE_STRING ? call->subject : value_items(e, call->subject);
    value reversed = value_slice(e, source, none_value(), none_value(), integer_value(-1));
    return kind == VALUE_STRING || kind == VALUE_ITERATOR ? reversed : boxed_value(e, VALUE_ITERATOR, reversed);
}

static value run_join(engine *e, const invocation *call) {
    span separator = call->at[0].kind == VALUE_ABSENT ? span_of("") : value_text(e, call->at[0]);
    value list = attributes_of(e, value_items(e, call->subject), call->at[1], none_value());
    draft out = {0};
    for (size_t i = 0; i < list.count; i++) {
        if (i) draft_write(e, &out, separator);
        value_write(e, &out, list.items[i]);
    }
    return string_value(draft_finish(e, &out));
}

static value run_sum(engine *e, const invocation *call) {
    value list = attributes_of(e, value_items(e, call->subject), call->at[0], none_value());
    value total = call->at[1].kind == VALUE_ABSENT ? integer_value(0) : call->at[1];
    for (size_t i = 0; i < list.count; i++) total = value_combine(e, OPERATOR_ADD, total, list.items[i]);
    return total;
}

static value run_sort(engine *e, const invocation *call) {
    value list = value_items(e, call->subject), path = call->at[2];
    if (path.kind == VALUE_STRING && string_find(e, path.text, span_of(","), 0) != NOT_FOUND)
        engine_refuse(e, "sort by several attributes is not supported");
    /* Jinja wraps each key in a list, so keys that are equal need no order: all may be undefined. */
    value keys = keys_of(e, list, path, call->at[1]), wrapped = empty_value(VALUE_LIST);
    for (size_t i = 0; i < keys.count; i++)
        value_append(e, &wrapped, (value){VALUE_LIST, .items = &keys.items[i], .count = 1});
    return sorted_by(e, list, wrapped, value_is_true(call->at[0]));
}

static value run_dictsort(engine *e, const invocation *call) {
    if (call->subject.kind != VALUE_DICT) return refuse_value(e, "dictsort needs a dict, not", call->subject);
    span by = call->at[1].kind == VALUE_ABSENT ? span_of("key") : expect_string(e, call->at[1], call->name);
    if (!is_one_of("key value", by)) engine_refuse(e, "dictsort sorts by 'key' or 'value', not '%.*s'", SHOWN(by));
    value pairs = dict_items(e, call->subject);
    value keys = keys_of(e, pairs, integer_value(span_is(by, "value")), call->at[0]);
    return sorted_by(e, pairs, keys, value_is_true(call->at[2]));
}

/* min and max; `variant` is the order that wins. */
static value run_extreme(engine *e, const invocation *call) {
    value list = value_items(e, call->subject), keys = keys_of(e, list, call->at[1], call->at[0]);
    if (!keys.count) return undefined_value(span_of("an item of an empty sequence"));
    size_t best = 0;
    for (size_t i = 1; i < keys.count; i++)
        if (value_order(e, keys.items[i], keys.items[best]) == call->variant) best = i;
    return list.items[best];
}

static value run_unique(engine *e, const invocation *call) {
    value list = value_items(e, call->subject), keys = keys_of(e, list, call->at[1], call->at[0]);
    value seen = empty_value(VALUE_DICT), kept = empty_value(VALUE_LIST);
    for (size_t i = 0; i < keys.count; i++) {
        size_t before = seen.count;
        dict_set(e, &seen, keys.items[i], none_value());
        if (seen.count > before) value_append(e, &kept, list.items[i]);
    }
    return boxed_value(e, VALUE_ITERATOR, kept);
}

/* To map and select, a false value such as none is an empty sequence. */
static value items_if_true(engine *e, value subject) {
    return value_is_true(subject) ? value_items(e, subject) : empty_value(VALUE_LIST);
}

static value arguments_from(value positional, size_t first) {
    return (value){VALUE_LIST, .items = positional.items + first, .count = positional.count - first};
}

static value run_map(engine *e, const invocation *call) {
    value list = items_if_true(e, call->subject), mapped = empty_value(VALUE_LIST);
    if (call->positional.count) {
        span filter = expect_string(e, call->positional.items[0], call->name);
        for (size_t i = 0; i < list.count; i++)
            value_append(e, &mapped,
                         apply_filter(e, filter, list.items[i], arguments_from(call->positional, 1), call->named));
    } else {
        const value *path = dict_find(e, call->named, text_value("attribute"));
        const value *otherwise = dict_find(e, call->named, text_value("default"));
        if (!path || call->named.count > (otherwise ? 4u : 2u))
            engine_refuse(e, "map takes a filter, or attribute and default");
        else mapped = attributes_of(e, list, *path, otherwise ? *otherwise : none_value());
    }
    return boxed_value(e, VALUE_ITERATOR, mapped);
}

enum { SELECT_REJECTS = 1, SELECT_BY_ATTRIBUTE = 2 };

static value run_select(engine *e, const invocation *call) {
    size_t test = call->variant & SELECT_BY_ATTRIBUTE ? 1 : 0; /* its place among the arguments */
    if (call->positional.count < test) {
        engine_refuse(e, "%s needs the name of an attribute", call->name);
        return no_value();
    }
    value list = items_if_true(e, call->subject), kept = empty_value(VALUE_LIST);
    for (size_t i = 0; i < list.count && engine_step(e, 1); i++) {
        value verdict = test ? follow_path(e, list.items[i], call->positional.items[0], none_value()) : list.items[i];
        if (call->positional.count > test)
            verdict = apply_test(e, expect_string(e, call->positional.items[test], call->name), verdict,
                                 arguments_from(call->positional, test + 1), call->named);
        if (value_is_true(verdict) != (call->variant & SELECT_REJECTS)) value_append(e, &kept, list.items[i]);
    }
    return boxed_value(e, VALUE_ITERATOR, kept);
}

const builtin sequence_filters[] = {
    {"length", run_length},
    {"count", run_length},
    {"list", run_list},
    {"items", run_items},
    {"first", run_end_item, false},
    {"last", run_end_item, true},
    {"reverse", run_reverse},
    {"join", run_join, 0, 0, {"d", "attribute"}},
    {"sum", run_sum, 0, 0, {"attribute", "start"}},
    {"sort", run_sort, 0, 0, {"reverse", "case_sensitive", "attribute"}},
    {"dictsort", run_dictsort, 0, 0, {"case_sensitive", "by", "reverse"}},
    {"min", run_extreme, -1, 0, {"case_sensitive", "attribute"}},
    {"max", run_extreme, 1, 0, {"case_sensitive", "attribute"}},
    {"unique", run_unique, 0, 0, {"case_sensitive", "attribute"}},
    {"map", run_map, 0, ANY_ARGUMENTS},
    {"select", run_select, 0, ANY_ARGUMENTS},
    {"reject", run_select, SELECT_REJECTS, ANY_ARGUMENTS},
    {"selectattr", run_select, SELECT_BY_ATTRIBUTE, ANY_ARGUMENTS},
    {"rejectattr", run_select, SELECT_BY_ATTRIBUTE | SELECT_REJECTS, ANY_ARGUMENTS},
    {NULL},
};
