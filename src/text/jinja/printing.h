/* Values as text: Python's str and repr, and json.dumps. */
#pragma once
#include "text/jinja/value.h"

/* Appends str(v); an undefined value is nothing. */
void value_write(engine *e, draft *out, value v);

/* The same as a string. */
span value_text(engine *e, value v);

/* The arguments of json.dumps. */
typedef struct {
    bool ensure_ascii, sort_keys;
    bool indented; /* items are on lines of their own, even if `indent` is empty */
    span indent, item_separator, key_separator;
} json_style;

span value_to_json(engine *e, value v, const json_style *style);
