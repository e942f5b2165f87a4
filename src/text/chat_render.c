/* A conversation as the variables that transformers gives a chat template. */
#include "base/memory.h"
#include "text/chat_template.h"
#include "text/jinja/evaluate.h"
#include <stdio.h>

static span message_field(engine *e, const char *text, const char *field, size_t index) {
    char name[64];
    snprintf(name, sizeof name, "the %s of message %zu", field, index);
    if (!text) engine_fail(e, WK_ERROR_ARGUMENT, "%s is NULL", name);
    else if (!e->failure) e->failure = utf8_check(span_of(text), WK_ERROR_ARGUMENT, e->op, name);
    return span_of(text ? text : "");
}

/* Some templates build a special token around the role, so a plain word is not marked. */
static value role_value(engine *e, span role) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    for (size_t i = 0; i < role.length; i++)
        if (!memchr(letters, role.data[i], sizeof letters - 1)) return string_value(marked_text(e, role));
    return string_value(role);
}

static value plain_messages(engine *e, const wk_chat_message *messages, size_t count) {
    value list = empty_value(VALUE_LIST);
    for (size_t i = 0; i < count && !e->failure; i++) {
        value message = empty_value(VALUE_DICT);
        dict_set(e, &message, text_value("role"), role_value(e, message_field(e, messages[i].role, "role", i)));
        span content = marked_text(e, message_field(e, messages[i].content, "content", i));
        dict_set(e, &message, text_value("content"), string_value(content));
        value_append(e, &list, message);
    }
    return list;
}

/* Fields that are null are dropped, and reasoning under any of its names is there under the two that templates read. */
static value tidied_message(engine *e, value given) {
    static const char *const reasoning_names[] = {"reasoning_content", "thinking", "reasoning"};
    const value *reasoning = NULL;
    for (size_t i = 0; i < COUNT_OF(reasoning_names) && !reasoning; i++) {
        reasoning = dict_find(e, given, text_value(reasoning_names[i]));
        if (reasoning && reasoning->kind == VALUE_NONE) reasoning = NULL;
    }
    value message = empty_value(VALUE_DICT);
    if (reasoning) dict_set(e, &message, text_value("thinking"), *reasoning);
    for (size_t i = 0; i < given.count; i += 2)
        if (given.items[i + 1].kind != VALUE_NONE) dict_set(e, &message, given.items[i], given.items[i + 1]);
    if (reasoning) dict_set(e, &message, text_value("reasoning_content"), *reasoning);
    return message;
}

/* Marks every string in a value that was made of JSON, and so is nested no deeper than that may be. */
static void mark_strings(engine *e, value *target) {
    if (target->kind == VALUE_STRING) *target = string_value(marked_text(e, target->text));
    for (size_t i = 0; (target->kind == VALUE_LIST || target->kind == VALUE_DICT) && i < target->count; i++)
        mark_strings(e, &target->items[i]);
}

static void mark_fields(engine *e, value dict, bool is_message) {
    for (size_t i = 0; i < dict.count; i += 2) {
        value *field = &dict.items[i + 1];
        if (is_message && span_is(dict.items[i].text, "role") && field->kind == VALUE_STRING)
            *field = role_value(e, field->text);
        else mark_strings(e, field);
        mark_strings(e, &dict.items[i]);
    }
}

/* The variable's value, which must be a list of objects, with their strings marked; None if it is absent or null. */
static value list_of_objects(engine *e, value variables, const char *name) {
    const value *list = dict_find(e, variables, text_value(name));
    if (!list || list->kind == VALUE_NONE) return none_value();
    bool sound = list->kind == VALUE_LIST;
    for (size_t i = 0; sound && i < list->count; i++) sound = list->items[i].kind == VALUE_DICT;
    if (!sound) engine_fail(e, WK_ERROR_ARGUMENT, "\"%s\" must be a list of objects", name);
    for (size_t i = 0; sound && e->keeps_marks && i < list->count; i++)
        mark_fields(e, list->items[i], strcmp(name, "messages") == 0);
    return sound ? *list : none_value();
}

static value conversation(engine *e, const wk_chat_message *messages, size_t count, value given) {
    value rich = list_of_objects(e, given, "messages"), list = plain_messages(e, messages, count);
    if (count && rich.kind != VALUE_NONE)
        engine_fail(e, WK_ERROR_ARGUMENT, "messages are given twice; with \"messages\" in variables, count must be 0");
    for (size_t i = 0; rich.kind == VALUE_LIST && i < rich.count; i++)
        value_append(e, &list, tidied_message(e, rich.items[i]));
    if (!list.count) engine_fail(e, WK_ERROR_ARGUMENT, "the conversation has no messages");
    return list;
}

static void set_all(engine *e, value *dict, value members) {
    for (size_t i = 0; i < members.count; i += 2) dict_set(e, dict, members.items[i], members.items[i + 1]);
}

static void render(engine *e, const chat_program *self, value given, value messages, bool add_generation_prompt,
                   draft *out) {
    value variables = empty_value(VALUE_DICT), tools = list_of_objects(e, given, "tools");
    if (dict_find(e, given, text_value("add_generation_prompt")))
        engine_fail(e, WK_ERROR_ARGUMENT, "add_generation_prompt is an argument, and cannot be in variables too");
    set_all(e, &variables, self->special_tokens);
    set_all(e, &variables, given);
    dict_set(e, &variables, text_value("messages"), messages);
    dict_set(e, &variables, text_value("tools"), tools);
    dict_set(e, &variables, text_value("documents"), list_of_objects(e, given, "documents"));
    dict_set(e, &variables, text_value("add_generation_prompt"), bool_value(add_generation_prompt));

    bool for_tools = tools.kind != VALUE_NONE && self->tool_source.data;
    template_render(e, for_tools ? template_parse(e, self->tool_source) : self->statements, variables, out);
    if (e->keeps_marks) draft_fill_marks(out);
    engine_allocated(e, !out->marks.failed);
}

wk_text *chat_render(const wk_chat_template *chat_template, const wk_chat_message *messages, size_t count,
                     bool add_generation_prompt, const char *variables, buffer *marks) {
    const char *op = "chat_template_render";
    if (!chat_template) return fail(WK_ERROR_ARGUMENT, op, "chat_template is NULL: the model has no chat template");
    void *failure = handle_check(chat_template, &chat_template_class, op, "chat_template");
    if (failure) return failure;
    if (count && !messages) return fail(WK_ERROR_ARGUMENT, op, "messages is NULL");
    if (!variables) variables = "{}";
    json_document document;
    if ((failure = json_parse(&document, variables, strlen(variables), "variables", op))) return failure;

    engine e = {.op = op, .keeps_marks = marks};
    value given = empty_value(VALUE_DICT);
    if (json_is(document.root, JSON_OBJECT)) given = value_from_json(&e, document.root);
    else
        engine_fail(&e, WK_ERROR_ARGUMENT, "variables must be a JSON object, not %s",
                    json_kind_name(json_kind_of(document.root)));
    draft out = {0};
    render(&e, handle_object(chat_template), given, conversation(&e, messages, count, given), add_generation_prompt,
           &out);
    wk_text *result = e.failure ? e.failure : buffer_to_text(&out.bytes);
    buffer_free(&out.bytes);
    if (marks) *marks = out.marks;
    engine_free(&e);
    json_free(&document);
    return result;
}

wk_text *wk_chat_template_render(const wk_chat_template *chat_template, const wk_chat_message *messages, size_t count,
                                 bool add_generation_prompt, const char *variables) {
    return chat_render(chat_template, messages, count, add_generation_prompt, variables, NULL);
}
