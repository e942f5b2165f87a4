/* Finding a builtin and binding its arguments. */
#include "text/jinja/builtins.h"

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
