/* Attributes, items and slices. Strings are indexed by character. */
#include "text/jinja/builtins.h"
#include "text/jinja/evaluate.h"

/* Each of these two gives VALUE_ABSENT for what is not there. */
static value own_attribute(engine *e, value owner, span name) {
    if (owner.kind == VALUE_LOOP) return loop_attribute(e, owner, name);
    if (owner.kind != VALUE_NAMESPACE) return method_of(e, owner, name);
    const value *found = dict_find(e, *owner.cell, string_value(name));
    return found ? *found : (value){VALUE_ABSENT};
}

/* The byte offset of a character, or of the end. */
static size_t offset_of(span text, int64_t index) {
    size_t at = 0;
    for (; index > 0; index--) utf8_next(text, &at);
    return at;
}

static value own_item(engine *e, value owner, value key) {
    if (owner.kind == VALUE_DICT && key.kind != VALUE_LIST && key.kind != VALUE_DICT) {
        const value *found = dict_find(e, owner, key);
        if (found) return *found;
    } else if (value_is_integer(key) && (value_is_indexed(owner) || owner.kind == VALUE_STRING)) {
        int64_t length = (int64_t)value_length(e, owner), index = key.integer + (key.integer < 0 ? length : 0);
        if (index < 0 || index >= length) return (value){VALUE_ABSENT};
        if (owner.kind != VALUE_STRING) return owner.items[index];
        size_t start = offset_of(owner.text, index), end = start;
        utf8_next(owner.text, &end);
        return string_value(span_part(owner.text, start, end));
    }
    return (value){VALUE_ABSENT};
}

value value_attribute(engine *e, value owner, span name) {
    if (owner.kind == VALUE_UNDEFINED) return refuse_value(e, "", owner);
    value found = own_attribute(e, owner, name);
    if (found.kind == VALUE_ABSENT) found = own_item(e, owner, string_value(name));
    return found.kind == VALUE_ABSENT ? undefined_value(name) : found;
}

value value_item(engine *e, value owner, value key) {
    if (owner.kind == VALUE_UNDEFINED) return refuse_value(e, "", owner);
    value found = own_item(e, owner, key);
    if (found.kind == VALUE_ABSENT && key.kind == VALUE_STRING) found = own_attribute(e, owner, key.text);
    if (found.kind != VALUE_ABSENT) return found;
    buffer name = {0};
    if (value_is_integer(key)) buffer_format(&name, "item %lld of a %s", (long long)key.integer, value_type(owner));
    else if (key.kind != VALUE_STRING) buffer_format(&name, "an item of a %s", value_type(owner));
    return undefined_value(key.kind == VALUE_STRING ? key.text : engine_take(e, &name));
}

/* A slice's end as a position from -1 or 0 up to the last or past it, by the direction. */
static int64_t slice_bound(engine *e, value bound, int64_t length, bool backward, bool is_start) {
    int64_t lowest = backward ? -1 : 0, highest = length + lowest;
    if (value_is_omitted(bound)) return is_start == backward ? highest : lowest;
    int64_t index = expect_integer(e, bound, "a slice");
    if (index < 0) index += length;
    return index < lowest ? lowest : index > highest ? highest : index;
}

value value_slice(engine *e, value owner, value start, value stop, value step) {
    bool is_string = owner.kind == VALUE_STRING;
    if (!is_string && !value_is_indexed(owner)) return refuse_value(e, "cannot slice", owner);
    int64_t stride = value_is_omitted(step) ? 1 : expect_integer(e, step, "a slice");
    if (!stride) engine_refuse(e, "a slice's step cannot be zero");
    int64_t length = (int64_t)value_length(e, owner);
    int64_t first = slice_bound(e, start, length, stride < 0, true),
            end = slice_bound(e, stop, length, stride < 0, false);
    if (e->failure) return no_value();
    if (is_string && stride == 1)
        return string_value(
            span_part(owner.text, offset_of(owner.text, first), offset_of(owner.text, end > first ? end : first)));

    value all = value_items(e, owner), list = empty_value(owner.kind);
    draft text = {0};
    if (stride > length) stride = length + 1; /* so that the position cannot overflow */
    if (stride < -length) stride = -length - 1;
    for (int64_t at = first; (stride > 0 ? at < end : at > end) && !e->failure; at += stride) {
        if (is_string) draft_write(e, &text, all.items[at].text);
        else value_append(e, &list, all.items[at]);
    }
    return is_string ? string_value(draft_finish(e, &text)) : list;
}
