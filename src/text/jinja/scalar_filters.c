/* The filters that take a value as a whole: text, numbers and JSON. */
#include "text/jinja/builtins.h"
#include "text/jinja/lexer.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"
#include <math.h>

static value run_default(engine *e, const invocation *call) {
    (void)e;
    bool missing =
        call->subject.kind == VALUE_UNDEFINED || (value_is_true(call->at[1]) && !value_is_true(call->subject));
    if (!missing) return call->subject;
    return call->at[0].kind == VALUE_ABSENT ? text_value("") : call->at[0];
}

static value run_string(engine *e, const invocation *call) { return string_value(value_text(e, call->subject)); }

static value run_replace(engine *e, const invocation *call) {
    int64_t count = value_is_omitted(call->at[2]) ? -1 : expect_integer(e, call->at[2], call->name);
    return string_value(
        string_replace(e, value_text(e, call->subject), value_text(e, call->at[0]), value_text(e, call->at[1]), count));
}

/* A string as it is, or so many spaces. */
static span indentation(engine *e, value width, const char *purpose) {
    if (width.kind == VALUE_STRING) return width.text;
    return value_text(
        e, value_combine(e, OPERATOR_MULTIPLY, text_value(" "), integer_value(expect_integer(e, width, purpose))));
}

static value run_indent(engine *e, const invocation *call) {
    span indent = indentation(e, call->at[0].kind == VALUE_ABSENT ? integer_value(4) : call->at[0], call->name);
    span rest = value_text(e, value_combine(e, OPERATOR_ADD, call->subject, text_value("\n")));
    draft out = {0};
    for (bool first = true; rest.length && !e->failure; first = false) {
        span line = string_next_line(&rest);
        if (!first) draft_write_text(e, &out, "\n");
        if (first ? value_is_true(call->at[1]) : line.length || value_is_true(call->at[2]))
            draft_write(e, &out, indent);
        draft_write(e, &out, line);
    }
    return string_value(draft_finish(e, &out));
}

/* transformers puts json.dumps in the place of Jinja's own, which escapes HTML. */
static value run_tojson(engine *e, const invocation *call) {
    json_style style = {value_is_true(call->at[0]), value_is_true(call->at[3]), !value_is_omitted(call->at[1])};
    if (style.indented) style.indent = indentation(e, call->at[1], "tojson's indent");
    style.item_separator = span_of(style.indented ? "," : ", ");
    style.key_separator = span_of(": ");
    if (!value_is_omitted(call->at[2])) {
        value separators = value_items(e, call->at[2]);
        if (separators.count != 2) return refuse_value(e, "tojson needs two separators, not this", call->at[2]);
        style.item_separator = expect_string(e, separators.items[0], "a separator");
        style.key_separator = expect_string(e, separators.items[1], "a separator");
    }
    return string_value(value_to_json(e, call->subject, &style));
}

static value run_abs(engine *e, const invocation *call) {
    if (!value_is_number(call->subject)) return refuse_value(e, "abs does not take", call->subject);
    if (signbit(value_real(call->subject))) return value_negate(e, call->subject);
    return call->subject.kind == VALUE_FLOAT ? call->subject : integer_value(call->subject.integer);
}

/* The decimal number that a string spells, or None. */
static value number_in(engine *e, span text) {
    engine_scan(e, text.length);
    text = string_change_case(e, string_strip(text, SIDE_BOTH), CASE_LOWER);
    bool negative = text.data[0] == '-';
    span digits = span_part(text, negative || text.data[0] == '+', text.length);
    if (is_one_of("inf infinity nan", digits))
        return float_value(digits.data[0] == 'n' ? NAN : negative ? -INFINITY : INFINITY);
    if (!digits.length || strspn(digits.data, "0123456789_.e+-") != digits.length) return none_value();
    value number = none_value();
    size_t length = 0;
    if (digits.data[0] >= '0' && digits.data[0] <= '9') number = read_number_literal(e, digits, false, &length);
    if (length == digits.length) return negative ? value_negate(e, number) : number;
    char *end; /* a float may also start or end with its point */
    number = float_value(text_to_double(text.data, &end));
    return end == text.data + text.length ? number : none_value();
}

/* int and float; `variant` is the kind that is wanted. */
static value run_to_number(engine *e, const invocation *call) {
    value number = call->subject.kind == VALUE_STRING ? number_in(e, call->subject.text) : call->subject;
    bool whole = call->variant == VALUE_INTEGER;
    if (number.kind == VALUE_UNDEFINED) return refuse_value(e, "", number);
    if (!value_is_number(number) || (whole && isnan(value_real(number))))
        return call->at[0].kind != VALUE_ABSENT ? call->at[0] : whole ? integer_value(0) : float_value(0);
    if (!whole) return float_value(value_real(number));
    if (value_is_integer(number)) return integer_value(number.integer);
    return fabs(number.real) < 0x1p63 ? integer_value((int64_t)number.real) : integer_overflow(e);
}

const builtin scalar_filters[] = {
    {"default", run_default, 0, 0, {"default_value", "boolean"}},
    {"d", run_default, 0, 0, {"default_value", "boolean"}},
    {"string", run_string},
    {"trim", run_strip, SIDE_BOTH, 0, {"chars"}},
    {"lower", run_change_case, CASE_LOWER},
    {"upper", run_change_case, CASE_UPPER},
    {"capitalize", run_change_case, CASE_CAPITALIZE},
    {"title", run_change_case, CASE_JINJA_TITLE},
    {"replace", run_replace, 0, 2, {"old", "new", "count"}},
    {"indent", run_indent, 0, 0, {"width", "first", "blank"}},
    {"tojson", run_tojson, 0, 0, {"ensure_ascii", "indent", "separators", "sort_keys"}},
    {"abs", run_abs},
    {"int", run_to_number, VALUE_INTEGER, 0, {"default"}},
    {"float", run_to_number, VALUE_FLOAT, 0, {"default"}},
    {NULL},
};
