/* A parsed template: a tree that never changes, so that threads share it. */
#pragma once
#include "text/jinja/operators.h"

/* Each kind with the fields that it uses. A list is its first node, or NULL, and goes on through `next`. */
typedef enum {
    NODE_CONSTANT,   /* constant */
    NODE_VARIABLE,   /* name */
    NODE_LIST,       /* arguments */
    NODE_TUPLE,      /* arguments */
    NODE_DICT,       /* arguments: key, value, key, value */
    NODE_ATTRIBUTE,  /* subject.name */
    NODE_ITEM,       /* subject[other] */
    NODE_SLICE,      /* subject[three arguments] */
    NODE_CALL,       /* subject(arguments) */
    NODE_FILTER,     /* subject | name(arguments) */
    NODE_TEST,       /* subject is name(arguments) */
    NODE_KEYWORD,    /* name=subject: an argument, or a macro's parameter, whose default may be NULL */
    NODE_NOT,        /* not subject */
    NODE_SIGN,       /* operation subject */
    NODE_ARITHMETIC, /* subject operation other */
    NODE_COMPARE,    /* subject, then arguments: each has an operation and a subject */
    NODE_AND,        /* subject and other */
    NODE_OR,         /* subject or other */
    NODE_CHOICE,     /* subject if condition else other, which may be NULL */
    NODE_CAPTURE,    /* what body prints, as a string */

    NODE_PRINT, /* subject */
    NODE_IF,    /* arguments: branches, each with a body and, but for else, a condition */
    NODE_FOR,   /* for arguments (the target) in subject if condition: body, else: other */
    NODE_SET,   /* arguments (the target) = subject */
    NODE_WITH,  /* arguments (NODE_SET), then body, in a scope of their own */
    NODE_MACRO, /* name(arguments): body */
    NODE_BREAK,
    NODE_CONTINUE,
} node_kind;

typedef struct node {
    node_kind kind;
    operator_kind operation;
    int line;
    span name;
    value constant;
    struct node *subject, *other, *condition, *arguments, *body, *next;
} node;

/* The statements of a template, in the engine's memory. Check the engine for a failure. */
const node *template_parse(engine *e, span source);
