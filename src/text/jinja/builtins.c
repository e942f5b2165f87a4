/* Finding a builtin and binding its arguments, and the functions that every template can see. */
#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"
#include <time.h>

const builtin *builtin_find(const builtin *table, span name) {
    for (; table->name && name.length; table++)
        if (table->name[0] == name.data[0] && span_is(name, table->name)) return table;
    return NULL;
}

bool is_one_of(const char *names, span name) {
    for (size_t length; *names; names += length + (names[length] == ' ')) {
        length = strcspn(names, " ");
        if (span_equal(name, (span){names, length})) return true;
    }
    return false;
}

const builtin *builtin_lacking(engine *e, const char *names, span name) {
    builtin *made = is_one_of(names, name) ? engine_allocate(e, sizeof *made) : NULL;
    if (made) made->name = engine_copy(e, name).data;
    return made;
}

static void bind_arguments(engine *e, const builtin *function, invocation *call) {
    size_t count = 0, named_used = 0;
    for (; count < MAX_PARAMETERS && function->parameters[count]; count++) {
        const char *name = function->parameters[count];
        bool by_position = count < call->positional.count;
        const value *given = by_position ? &call->positional.items[count] : dict_find(e, call->named, text_value(name));
        named_used += given && !by_position;
        if (given) call->at[count] = *given;
        else if ((int)count < function->required) engine_refuse(e, "%s needs the argument '%s'", call->name, name);
    }
    if (call->positional.count > count)
        engine_refuse(e, "%s is given %zu arguments, and wick supports %zu", call->name, call->positional.count, count);
    for (size_t i = 0; i < call->named.count && 2 * named_used != call->named.count; i += 2) {
        size_t at = call->positional.count;
        while (at < count && !span_is(call->named.items[i].text, function->parameters[at])) at++;
        if (at >= count)
            engine_refuse(e, "%s does not take the argument '%.*s' here", call->name, SHOWN(call->named.items[i].text));
    }
}

value builtin_call(engine *e, const builtin *function, value subject, value positional, value named) {
    invocation call = {function->name, function->variant, subject, .positional = positional, .named = named};
    if (!function->run) {
        engine_refuse(e, "%s() is not supported", function->name);
        return no_value();
    }
    if (function->required != ANY_ARGUMENTS) bind_arguments(e, function, &call);
    if (!engine_enter(e)) return no_value();
    value result = function->run(e, &call);
    engine_leave(e);
    return e->failure ? no_value() : result;
}

value apply_filter(engine *e, span name, value subject, value positional, value named) {
    const builtin *function = builtin_find(scalar_filters, name);
    if (!function) function = builtin_find(sequence_filters, name);
    if (function) return builtin_call(e, function, subject, positional, named);
    engine_refuse(e, "the filter '%.*s' is not supported", SHOWN(name));
    return no_value();
}

value apply_test(engine *e, span name, value subject, value positional, value named) {
    const builtin *function = builtin_find(predicates, name);
    if (function) return builtin_call(e, function, subject, positional, named);
    engine_refuse(e, "the test '%.*s' is not supported", SHOWN(name));
    return no_value();
}

/* ---- Global functions ---- */

static value run_range(engine *e, const invocation *call) {
    enum { MAX_RANGE = 100000 }; /* as in Jinja's sandbox */
    bool has_start = call->at[1].kind != VALUE_ABSENT;
    int64_t at = has_start ? expect_integer(e, call->at[0], "range") : 0;
    int64_t stop = expect_integer(e, call->at[has_start], "range");
    int64_t step = call->at[2].kind == VALUE_ABSENT ? 1 : expect_integer(e, call->at[2], "range");
    if (!step) engine_refuse(e, "range's step cannot be zero");
    value list = empty_value(VALUE_RANGE);
    while ((step > 0 ? at < stop : at > stop) && !e->failure) {
        if (list.count == MAX_RANGE) engine_fail(e, WK_ERROR_LIMIT, "a range has more than %d items", MAX_RANGE);
        value_append(e, &list, integer_value(at));
        if (__builtin_add_overflow(at, step, &at)) break;
    }
    return list;
}

static value run_dict(engine *e, const invocation *call) {
    value dict = empty_value(VALUE_DICT), source = call->positional.count ? call->positional.items[0] : dict;
    if (call->positional.count > 1) engine_refuse(e, "%s takes one argument without a name at most", call->name);
    if (source.kind == VALUE_UNDEFINED) return refuse_value(e, "", source);
    value pairs = source.kind == VALUE_DICT ? dict_items(e, source) : value_items(e, source);
    for (size_t i = 0; i < pairs.count && !e->failure; i++) {
        value pair = value_items(e, pairs.items[i]);
        if (pair.count == 2) dict_set(e, &dict, pair.items[0], pair.items[1]);
        else engine_refuse(e, "%s needs pairs of a key and a value", call->name);
    }
    for (size_t i = 0; i < call->named.count; i += 2)
        dict_set(e, &dict, call->named.items[i], call->named.items[i + 1]);
    return dict;
}

void namespace_set(engine *e, value owner, value name, value item) {
    if (name.kind == VALUE_STRING && name.text.length && name.text.data[0] == '_')
        engine_refuse(e, "a namespace cannot hold '%.*s', which starts with an underscore", SHOWN(name.text));
    dict_set(e, owner.cell, name, item);
}

static value run_namespace(engine *e, const invocation *call) {
    value dict = run_dict(e, call), made = boxed_value(e, VALUE_NAMESPACE, empty_value(VALUE_DICT));
    for (size_t i = 0; !e->failure && i < dict.count; i += 2) namespace_set(e, made, dict.items[i], dict.items[i + 1]);
    return made;
}

static value run_raise_exception(engine *e, const invocation *call) {
    span message = value_text(e, call->at[0]);
    engine_fail(e, WK_ERROR_ARGUMENT, "the template refuses these messages: %.*s", (int)message.length, message.data);
    return no_value();
}

/* Python's datetime.now() is local time with no zone, and Python leaves LC_TIME as C, so the names are English. */
static void append_time_field(engine *e, buffer *out, const struct tm *now, char letter, bool padded) {
    static const char *const days[] = {"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"};
    static const char *const months[] = {"January", "February", "March",     "April",   "May",      "June",
                                         "July",    "August",   "September", "October", "November", "December"};
    static const char letters[] = "YydmHIMSj";
    const int year = now->tm_year + 1900, numbers[] = {year,
                                                       year % 100,
                                                       now->tm_mday,
                                                       now->tm_mon + 1,
                                                       now->tm_hour,
                                                       (now->tm_hour + 11) % 12 + 1,
                                                       now->tm_min,
                                                       now->tm_sec,
                                                       now->tm_yday + 1};
    const char *numeric = letter ? strchr(letters, letter) : NULL;
    if (numeric) buffer_format(out, "%0*d", !padded ? 1 : letter == 'j' ? 3 : 2, numbers[numeric - letters]);
    else if (letter == 'A' || letter == 'a') buffer_format(out, "%.*s", letter == 'a' ? 3 : 9, days[now->tm_wday]);
    else if (letter == 'B' || letter == 'b') buffer_format(out, "%.*s", letter == 'b' ? 3 : 9, months[now->tm_mon]);
    else if (letter == 'e') buffer_format(out, "%*d", padded ? 2 : 1, now->tm_mday);
    else if (letter == 'p') buffer_append_text(out, now->tm_hour < 12 ? "AM" : "PM");
    else if (letter == 'F') buffer_format(out, "%d-%02d-%02d", year, now->tm_mon + 1, now->tm_mday);
    else if (letter == 'T') buffer_format(out, "%02d:%02d:%02d", now->tm_hour, now->tm_min, now->tm_sec);
    else if (letter == '%') buffer_append_byte(out, '%');
    else if (letter != 'z' && letter != 'Z')
        engine_refuse(e, "strftime_now does not support %%%c", letter > ' ' && letter < 0x7F ? letter : '?');
}

static value run_strftime_now(engine *e, const invocation *call) {
    span format = engine_copy(e, expect_string(e, call->at[0], call->name));
    time_t seconds = time(NULL);
    struct tm now = {0};
    if (!localtime_r(&seconds, &now)) engine_refuse(e, "the local time is not known");
    buffer out = {0};
    for (size_t at = 0; at < format.length && engine_step(e, 1); at++) {
        if (format.data[at] != '%') {
            buffer_append_byte(&out, format.data[at]);
            continue;
        }
        bool padded = format.data[at + 1] != '-';
        at += padded ? 1 : 2;
        append_time_field(e, &out, &now, format.data[at], padded);
    }
    return string_value(engine_take(e, &out));
}

value global_function(engine *e, span name) {
    static const builtin functions[] = {
        {"range", run_range, 0, 1, {"start", "stop", "step"}},
        {"dict", run_dict, 0, ANY_ARGUMENTS},
        {"namespace", run_namespace, 0, ANY_ARGUMENTS},
        {"raise_exception", run_raise_exception, 0, 1, {"message"}},
        {"strftime_now", run_strftime_now, 0, 1, {"format"}},
        {NULL},
    };
    const builtin *function = builtin_find(functions, name);
    if (!function) function = builtin_lacking(e, "cycler joiner lipsum", name);
    return function ? (value){VALUE_BUILTIN, .function = function, .receiver = NULL} : undefined_value(name);
}
