/* The object behind wk_chat_template. */
#pragma once
#include "text/jinja/syntax.h"
#include <wick/chat.h>

typedef struct {
    object object;
    engine memory; /* owns what the fields below point to */
    const node *statements;
    /* The source of the template for conversations with tools, or one with no data. It is parsed when it is needed, so
     * that a construct that wick lacks there costs only the users of tools. */
    span tool_source;
    value special_tokens; /* a dict */
} chat_program;

extern const object_class chat_template_class;

/* wk_chat_template_render. If `marks` is not NULL it gets a byte for each of the prompt's: 1 if that came from a
 * message, a tool or a document, and else 0. Free it either way. */
wk_text *chat_render(const wk_chat_template *chat_template, const wk_chat_message *messages, size_t count,
                     bool add_generation_prompt, const char *variables, buffer *marks);

/* Shows each of a folder's templates, unparsed, and each of its special tokens. Gives NULL or a failure of `op`. */
typedef void (*chat_visitor)(void *context, span name, span text);
void *chat_settings_visit(const char *folder, chat_visitor take_template, chat_visitor take_token, void *context,
                          const char *op);
