/* Building, comparing and walking values. */
#include "text/jinja/value.h"
#include <math.h>

const char *value_type(value v) {
    static const char *const names[] = {
        "nothing", "Undefined", "NoneType", "bool",      "int",       "float", "str",   "list",     "tuple",
        "range",   "dict view", "dict",     "generator", "namespace", "loop",  "macro", "function",
    };
    return names[v.kind];
}

value refuse_value(engine *e, const char *action, value v) {
    if (v.kind == VALUE_UNDEFINED) engine_refuse(e, "'%.*s' is undefined", SHOWN(v.text));
    else engine_refuse(e, "%s a value of type %s", action, value_type(v));
    return no_value();
}

value integer_overflow(engine *e) {
    engine_fail(e, WK_ERROR_LIMIT, "an integer does not fit in 64 bits");
    return no_value();
}

span expect_string(engine *e, value v, const char *purpose) {
    if (v.kind == VALUE_STRING) return v.text;
    engine_refuse(e, "%s needs a str, not %s", purpose, value_type(v));
    return span_of("");
}

int64_t expect_integer(engine *e, value v, const char *purpose) {
    if (value_is_integer(v)) return v.integer;
    engine_refuse(e, "%s needs an int, not %s", purpose, value_type(v));
    return 0;
}

value boxed_value(engine *e, value_kind kind, value content) {
    value *cell = engine_allocate(e, sizeof *cell);
    if (!cell) return no_value();
    *cell = content;
    return (value){kind, .cell = cell};
}

value pair_value(engine *e, value first, value second) {
    value pair = empty_value(VALUE_TUPLE);
    value_append(e, &pair, first);
    value_append(e, &pair, second);
    return pair;
}

void value_append(engine *e, value *list, value item) {
    if (!engine_step(e, 1)) return;
    /* The room is not stored: it is the next power of two, from 2 on. */
    size_t count = list->count;
    if (count != 1 && !(count & (count - 1))) {
        value *items = engine_allocate(e, (count ? 2 * count : 2) * sizeof *items);
        if (!items) return;
        if (count) memcpy(items, list->items, count * sizeof *items);
        list->items = items;
    }
    list->items[list->count++] = item;
}

value *dict_find(engine *e, value dict, value key) {
    if (key.kind == VALUE_LIST || key.kind == VALUE_DICT) refuse_value(e, "a key cannot be", key);
    engine_step(e, dict.count / 16);
    for (size_t i = 0; i + 1 < dict.count && !e->failure; i += 2)
        if (value_equal(e, dict.items[i], key)) return &dict.items[i + 1];
    return NULL;
}

void dict_set(engine *e, value *dict, value key, value item) {
    value *known = dict_find(e, *dict, key);
    if (known) {
        *known = item;
        return;
    }
    size_t count = dict->count;
    value_append(e, dict, key);
    value_append(e, dict, item);
    if (e->failure) dict->count = count;
}

value dict_items(engine *e, value dict) {
    value list = empty_value(VALUE_LIST);
    for (size_t i = 0; i < dict.count; i += 2) value_append(e, &list, pair_value(e, dict.items[i], dict.items[i + 1]));
    return list;
}

bool value_is_true(value v) {
    if (v.kind <= VALUE_NONE) return false;
    if (value_is_number(v)) return value_real(v) != 0;
    if (v.kind == VALUE_STRING) return v.text.length;
    return v.kind > VALUE_DICT || v.count;
}

static int order_numbers(value a, value b) {
    if (value_is_integer(a) && value_is_integer(b)) return (a.integer > b.integer) - (a.integer < b.integer);
    double first = value_real(a), second = value_real(b);
    return isnan(first) || isnan(second) ? ORDER_NONE : (first > second) - (first < second);
}

/* The number of items from the start that are equal. */
static size_t common_items(engine *e, value a, value b) {
    size_t same = 0;
    while (same < a.count && same < b.count && engine_step(e, 1) && value_equal(e, a.items[same], b.items[same]))
        same++;
    return same;
}

static bool same_members(engine *e, value a, value b) {
    for (size_t i = 0; i < a.count; i += 2) {
        const value *other = dict_find(e, b, a.items[i]);
        if (!other || !engine_step(e, 1) || !value_equal(e, a.items[i + 1], *other)) return false;
    }
    return true;
}

bool value_equal(engine *e, value a, value b) {
    if (value_is_number(a) && value_is_number(b)) return order_numbers(a, b) == 0;
    if (a.kind != b.kind) return false;
    if (a.kind <= VALUE_NONE) return true;
    if (a.kind == VALUE_STRING)
        return a.text.length == b.text.length && engine_scan(e, a.text.length) && span_equal(a.text, b.text);
    if (a.kind > VALUE_DICT) return a.cell == b.cell; /* the first pointer of each such kind is its identity */
    if (a.kind == VALUE_VIEW) refuse_value(e, "without |list, wick cannot compare", a);
    if (a.count != b.count || !engine_enter(e)) return false;
    bool equal = a.kind == VALUE_DICT ? same_members(e, a, b) : common_items(e, a, b) == a.count;
    engine_leave(e);
    return equal;
}

int value_order(engine *e, value a, value b) {
    while (a.kind == b.kind && (a.kind == VALUE_LIST || a.kind == VALUE_TUPLE) && engine_step(e, 1)) {
        size_t same = common_items(e, a, b);
        if (same == a.count || same == b.count) return (a.count > b.count) - (a.count < b.count);
        a = a.items[same];
        b = b.items[same];
    }
    if (value_is_number(a) && value_is_number(b)) return order_numbers(a, b);
    if (a.kind == VALUE_STRING && b.kind == VALUE_STRING && engine_scan(e, a.text.length)) {
        int order = span_compare(a.text, b.text);
        return (order > 0) - (order < 0);
    }
    engine_refuse(e, "there is no order between %s and %s", value_type(a), value_type(b));
    return ORDER_NONE;
}

size_t value_length(engine *e, value v) {
    if (v.kind == VALUE_STRING) return engine_scan(e, v.text.length) ? utf8_count(v.text) : 0;
    if (v.kind >= VALUE_LIST && v.kind <= VALUE_DICT) return v.kind == VALUE_DICT ? v.count / 2 : v.count;
    if (v.kind != VALUE_UNDEFINED) refuse_value(e, "cannot take the length of", v);
    return 0;
}

value value_items(engine *e, value v) {
    value list = empty_value(VALUE_LIST);
    if (v.kind == VALUE_STRING) {
        for (size_t start = 0, end = 0; start < v.text.length && !e->failure; start = end) {
            utf8_next(v.text, &end);
            value_append(e, &list, string_value(span_part(v.text, start, end)));
        }
    } else if (v.kind == VALUE_DICT) {
        for (size_t i = 0; i < v.count; i += 2) value_append(e, &list, v.items[i]);
    } else if (v.kind == VALUE_ITERATOR) {
        list = *v.cell;
        v.cell->count = 0;
    } else if (v.kind >= VALUE_LIST && v.kind <= VALUE_VIEW) {
        list.items = v.items;
        list.count = v.count;
    } else if (v.kind != VALUE_UNDEFINED) {
        refuse_value(e, "cannot iterate over", v);
    }
    return list;
}

static value number_from_json(engine *e, const json *source) {
    value number = integer_value(0);
    if (json_integer(source, &number.integer)) return number;
    span text = engine_copy(e, (span){json_number_text(source), json_length(source)});
    if (strspn(text.data, "-0123456789") == text.length) return integer_overflow(e);
    number = float_value(0);
    json_real(source, &number.real);
    return number;
}

/* The depth of the recursion is JSON_MAX_DEPTH at most. */
value value_from_json(engine *e, const json *source) {
    value made = empty_value(json_is(source, JSON_ARRAY) ? VALUE_LIST : VALUE_DICT);
    switch (json_kind_of(source)) {
    case JSON_BOOL: return bool_value(json_is_true(source));
    case JSON_NUMBER: return number_from_json(e, source);
    case JSON_STRING: return string_value((span){json_string(source), json_length(source)});
    case JSON_ARRAY:
        for (const json *item = json_first(source); item; item = json_next(item))
            value_append(e, &made, value_from_json(e, item));
        return made;
    case JSON_OBJECT:
        for (const json *key = json_first(source); key; key = json_next_key(key))
            dict_set(e, &made, value_from_json(e, key), value_from_json(e, json_value_of(key)));
        return made;
    default: return none_value();
    }
}
