/* The functions that every template can see. */
#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"
#include <time.h>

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
    enum { LONGEST_MESSAGE = 1000 };
    span message = value_text(e, call->at[0]);
    while (message.length > LONGEST_MESSAGE) utf8_previous(message, &message.length);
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
    span given = expect_string(e, call->at[0], call->name), format = engine_copy(e, given);
    time_t seconds = time(NULL);
    struct tm now = {0};
    if (!localtime_r(&seconds, &now)) engine_refuse(e, "the local time is not known");
    draft out = {0};
    for (size_t at = 0; at < format.length && engine_step(e, 1); at++) {
        if (format.data[at] != '%') {
            buffer_append_byte(&out.bytes, format.data[at]);
            continue;
        }
        bool padded = format.data[at + 1] != '-';
        at += padded ? 1 : 2;
        append_time_field(e, &out.bytes, &now, format.data[at], padded);
    }
    if (marks_in(e, given)) draft_mark(&out, 0);
    return string_value(draft_finish(e, &out));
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
