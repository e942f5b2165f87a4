/* The values of a template, which behave as Python's do. They live in the engine's memory, and only a namespace and an
 * iterator ever change. A function that fails gives an undefined value. */
#pragma once
#include "io/json.h"
#include "text/jinja/draft.h"

typedef enum {
    VALUE_ABSENT,    /* an argument that was not given; a template never sees one */
    VALUE_UNDEFINED, /* `text` is the name that was looked for */
    VALUE_NONE,
    VALUE_BOOL, /* in `integer` */
    VALUE_INTEGER,
    VALUE_FLOAT,
    VALUE_STRING,
    VALUE_LIST,
    VALUE_TUPLE,
    VALUE_RANGE,
    VALUE_VIEW,     /* what a dict's items(), keys() and values() give */
    VALUE_DICT,     /* `items` holds key, value, key, value; `count` counts both */
    VALUE_ITERATOR, /* what map and select give: always true, and used up by reading; `cell` is the list that is left */
    VALUE_NAMESPACE, /* `cell` is a dict */
    VALUE_LOOP,
    VALUE_MACRO,
    VALUE_BUILTIN, /* a function, or a method with its `receiver` */
} value_kind;

typedef struct value {
    value_kind kind;
    union {
        int64_t integer;
        double real;
        span text;
        struct {
            struct value *items;
            size_t count;
        };
        struct value *cell;
        struct loop_state *loop;
        struct {
            const struct node *definition;
            struct frame *home;
        };
        struct {
            const struct builtin *function;
            const struct value *receiver;
        };
    };
} value;

static inline value undefined_value(span name) { return (value){VALUE_UNDEFINED, .text = name}; }
static inline value no_value(void) { return undefined_value(span_of("")); }
static inline value none_value(void) { return (value){VALUE_NONE}; }
static inline value bool_value(bool truth) { return (value){VALUE_BOOL, .integer = truth}; }
static inline value integer_value(int64_t number) { return (value){VALUE_INTEGER, .integer = number}; }
static inline value float_value(double number) { return (value){VALUE_FLOAT, .real = number}; }
static inline value string_value(span text) { return (value){VALUE_STRING, .text = text}; }
static inline value text_value(const char *text) { return string_value(span_of(text)); }
static inline value empty_value(value_kind kind) { return (value){kind, .items = NULL, .count = 0}; }

static inline bool value_is_integer(value v) { return v.kind == VALUE_BOOL || v.kind == VALUE_INTEGER; }
static inline bool value_is_number(value v) { return value_is_integer(v) || v.kind == VALUE_FLOAT; }
static inline bool value_is_indexed(value v) { return v.kind >= VALUE_LIST && v.kind <= VALUE_RANGE; }
static inline bool value_is_omitted(value v) { return v.kind == VALUE_ABSENT || v.kind == VALUE_NONE; }
static inline double value_real(value number) {
    return number.kind == VALUE_FLOAT ? number.real : (double)number.integer;
}

/* Python's name for the type. */
const char *value_type(value v);

/* Fails with "<action> <type>", or with the name of an undefined value. */
value refuse_value(engine *e, const char *action, value v);
value integer_overflow(engine *e);

/* Each gives the value, after a failure if it has another type; `purpose` is the subject of the message. */
span expect_string(engine *e, value v, const char *purpose);
int64_t expect_integer(engine *e, value v, const char *purpose);

/* A namespace or an iterator over `content`. */
value boxed_value(engine *e, value_kind kind, value content);

value pair_value(engine *e, value first, value second);

/* Adds to a list or the like that began as empty_value and is still being built. */
void value_append(engine *e, value *list, value item);

/* The value of a key, or NULL. */
value *dict_find(engine *e, value dict, value key);

/* Sets a key of a dict that is still being built. */
void dict_set(engine *e, value *dict, value key, value item);

/* The (key, value) tuples of a dict, as a list. */
value dict_items(engine *e, value dict);

bool value_is_true(value v);
bool value_equal(engine *e, value a, value b);

/* Negative, zero or positive; ORDER_NONE if a NaN takes part. Refuses types that have no order. */
enum { ORDER_NONE = 2 };
int value_order(engine *e, value a, value b);

/* len() */
size_t value_length(engine *e, value v);

/* What a loop over the value would see, as a list. It uses an iterator up. */
value value_items(engine *e, value v);

/* The value refers to the document's strings. */
value value_from_json(engine *e, const json *source);
