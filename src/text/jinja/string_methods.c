/* The methods of strings. */
#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

value run_strip(engine *e, const invocation *call) {
    span text = value_text(e, call->subject);
    string_side side = (string_side)call->variant;
    if (!value_is_omitted(call->at[0]))
        return string_value(string_strip_characters(e, text, expect_string(e, call->at[0], call->name), side));
    span stripped = string_strip(text, side);
    engine_scan(e, text.length - stripped.length);
    return string_value(stripped);
}

value run_change_case(engine *e, const invocation *call) {
    return string_value(string_change_case(e, value_text(e, call->subject), (letter_case)call->variant));
}

/* The text without `affix` on that side, if it is there. */
static bool remove_affix(engine *e, span *text, value affix, const invocation *call) {
    span wanted = expect_string(e, affix, call->name);
    if (wanted.length > text->length || !engine_scan(e, wanted.length)) return false;
    size_t rest = text->length - wanted.length, start = call->variant == SIDE_LEFT ? 0 : rest;
    if (!span_equal(wanted, span_part(*text, start, start + wanted.length))) return false;
    *text = (span){text->data + (call->variant == SIDE_LEFT ? wanted.length : 0), rest};
    return true;
}

static value run_has_affix(engine *e, const invocation *call) {
    span text = call->subject.text;
    value choices = call->at[0];
    if (choices.kind != VALUE_TUPLE) return bool_value(remove_affix(e, &text, choices, call));
    for (size_t i = 0; i < choices.count && engine_step(e, 1); i++)
        if (remove_affix(e, &text, choices.items[i], call)) return bool_value(true);
    return bool_value(false);
}

static value run_remove_affix(engine *e, const invocation *call) {
    span text = call->subject.text;
    remove_affix(e, &text, call->at[0], call);
    return string_value(text);
}

/* Where the first or the last separator lies; an empty one stands for a white-space character. False if none does. */
static bool find_separator(engine *e, span text, span separator, string_side side, size_t *start, size_t *end) {
    if (separator.length) {
        *start =
            side == SIDE_LEFT ? string_find(e, text, separator, 0) : string_find_last(e, text, separator, text.length);
        *end = *start + separator.length;
        return *start != NOT_FOUND;
    }
    for (*start = *end = side == SIDE_LEFT ? 0 : text.length; side == SIDE_LEFT ? *end < text.length : *start > 0;) {
        if (string_is_space(side == SIDE_LEFT ? utf8_next(text, end) : utf8_previous(text, start))) return true;
        if (side == SIDE_LEFT) *start = *end;
        else *end = *start;
    }
    return false;
}

/* split and rsplit; `variant` is the side that they start from. */
static value run_split(engine *e, const invocation *call) {
    string_side side = (string_side)call->variant;
    bool by_space = value_is_omitted(call->at[0]);
    span rest = call->subject.text, separator = by_space ? span_of("") : expect_string(e, call->at[0], call->name);
    if (!by_space && !separator.length) engine_refuse(e, "%s's separator is empty", call->name);
    int64_t most = call->at[1].kind == VALUE_ABSENT ? -1 : expect_integer(e, call->at[1], call->name);
    value parts = empty_value(VALUE_LIST);
    for (engine_scan(e, rest.length); !e->failure; most -= most > 0) {
        if (by_space) rest = string_strip(rest, side);
        size_t start, end;
        if (!most || !find_separator(e, rest, separator, side, &start, &end)) break;
        span before = span_part(rest, 0, start), after = span_part(rest, end, rest.length);
        value_append(e, &parts, string_value(side == SIDE_LEFT ? before : after));
        rest = side == SIDE_LEFT ? after : before;
    }
    if (!by_space || rest.length) value_append(e, &parts, string_value(rest));
    return side == SIDE_LEFT ? parts : value_slice(e, parts, none_value(), none_value(), integer_value(-1));
}

static value run_splitlines(engine *e, const invocation *call) {
    value lines = empty_value(VALUE_LIST);
    engine_scan(e, call->subject.text.length);
    for (span rest = call->subject.text; rest.length && !e->failure;) {
        span line = string_next_line(&rest);
        if (value_is_true(call->at[0])) line.length = (size_t)(rest.data - line.data);
        value_append(e, &lines, string_value(line));
    }
    return lines;
}

static value run_replace(engine *e, const invocation *call) {
    int64_t count = call->at[2].kind == VALUE_ABSENT ? -1 : expect_integer(e, call->at[2], call->name);
    return string_value(string_replace(e, call->subject.text, expect_string(e, call->at[0], call->name),
                                       expect_string(e, call->at[1], call->name), count));
}

static value run_find(engine *e, const invocation *call) {
    span text = call->subject.text, wanted = expect_string(e, call->at[0], call->name);
    size_t at =
        call->variant == SIDE_LEFT ? string_find(e, text, wanted, 0) : string_find_last(e, text, wanted, text.length);
    return integer_value(at == NOT_FOUND ? -1 : (int64_t)value_length(e, string_value(span_part(text, 0, at))));
}

static value run_count(engine *e, const invocation *call) {
    span text = call->subject.text, wanted = expect_string(e, call->at[0], call->name);
    if (!wanted.length) return integer_value((int64_t)value_length(e, call->subject) + 1);
    int64_t count = 0;
    for (size_t at = 0; (at = string_find(e, text, wanted, at)) != NOT_FOUND; at += wanted.length) count++;
    return integer_value(count);
}

static value run_join(engine *e, const invocation *call) {
    value list = value_items(e, call->at[0]);
    draft out = {0};
    for (size_t i = 0; i < list.count; i++) {
        if (i) draft_write(e, &out, call->subject.text);
        draft_write(e, &out, expect_string(e, list.items[i], call->name));
    }
    return string_value(draft_finish(e, &out));
}

static value run_isspace(engine *e, const invocation *call) {
    span text = call->subject.text;
    return bool_value(engine_scan(e, text.length) && text.length && !string_strip(text, SIDE_LEFT).length);
}

/* The argument that {}, {0} or {name} stands for. */
static value format_field(engine *e, const invocation *call, span field, size_t *next) {
    const value *found = NULL;
    bool one_digit = field.length == 1 && field.data[0] >= '0' && field.data[0] <= '9';
    if (field.length && !one_digit) {
        found = dict_find(e, call->named, string_value(field));
    } else {
        size_t index = one_digit ? (size_t)(field.data[0] - '0') : (*next)++;
        if (index < call->positional.count) found = &call->positional.items[index];
    }
    if (found) return *found;
    engine_refuse(e, "format has no argument for {%.*s}; only {}, {0} and {name} are supported", SHOWN(field));
    return no_value();
}

static value run_format(engine *e, const invocation *call) {
    span text = call->subject.text;
    draft out = {0};
    for (size_t at = 0, next = 0; at < text.length && !e->failure; at++) {
        bool is_brace = text.data[at] == '{' || text.data[at] == '}';
        if (!is_brace || (at + 1 < text.length && text.data[at + 1] == text.data[at])) {
            draft_write(e, &out, span_part(text, at, at + 1));
            at += is_brace;
            continue;
        }
        size_t end = text.data[at] == '{' ? string_find(e, text, span_of("}"), at) : NOT_FOUND;
        if (end == NOT_FOUND) engine_refuse(e, "format's string has a single '%c'", text.data[at]);
        else value_write(e, &out, format_field(e, call, span_part(text, at + 1, end), &next));
        at = end;
    }
    return string_value(draft_finish(e, &out));
}

const builtin string_methods[] = {
    {"strip", run_strip, SIDE_BOTH, 0, {"chars"}},
    {"lstrip", run_strip, SIDE_LEFT, 0, {"chars"}},
    {"rstrip", run_strip, SIDE_RIGHT, 0, {"chars"}},
    {"lower", run_change_case, CASE_LOWER},
    {"upper", run_change_case, CASE_UPPER},
    {"capitalize", run_change_case, CASE_CAPITALIZE},
    {"title", run_change_case, CASE_TITLE},
    {"startswith", run_has_affix, SIDE_LEFT, 1, {"prefix"}},
    {"endswith", run_has_affix, SIDE_RIGHT, 1, {"suffix"}},
    {"removeprefix", run_remove_affix, SIDE_LEFT, 1, {"prefix"}},
    {"removesuffix", run_remove_affix, SIDE_RIGHT, 1, {"suffix"}},
    {"split", run_split, SIDE_LEFT, 0, {"sep", "maxsplit"}},
    {"rsplit", run_split, SIDE_RIGHT, 0, {"sep", "maxsplit"}},
    {"splitlines", run_splitlines, 0, 0, {"keepends"}},
    {"replace", run_replace, 0, 2, {"old", "new", "count"}},
    {"find", run_find, SIDE_LEFT, 1, {"sub"}},
    {"rfind", run_find, SIDE_RIGHT, 1, {"sub"}},
    {"count", run_count, 0, 1, {"sub"}},
    {"join", run_join, 0, 1, {"iterable"}},
    {"isspace", run_isspace},
    {"format", run_format, 0, ANY_ARGUMENTS},
    {NULL},
};
