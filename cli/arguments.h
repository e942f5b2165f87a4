/* Parsing a verb's arguments, and printing its help, from one table. */
#pragma once
#include <wick/wick.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Exactly one of the targets is set, and it keeps its value unless the option is given. */
typedef struct {
    const char *name;  /* "--seed" */
    const char *value; /* how the help shows the value, such as "N"; NULL for a flag */
    const char *help;
    bool *flag;
    const char **text;
    int64_t *integer;
    double *number;
    wk_dtype *dtype;
    const wk_dtype
        *dtypes;        /* those that `dtype` may be, ending with WK_AUTO; NULL for the floats that models compute in */
    double least, most; /* the range of an integer or a number */
    bool is_input;      /* each `text` that is given also joins the verb's inputs */
} option;

/* What a verb takes after its operand. The items are gathered at the front of the arguments. */
typedef struct {
    const char *name; /* "TEXT" */
    const char **items;
    size_t count;
} inputs;

/* clang-format off */
#define JSON_OPTION(target) {"--json", NULL, "print one JSON object", .flag = (target)}
#define DTYPE_OPTION(target) \
    {"--dtype", "TYPE", "compute in f32, bf16, f16 or f64 (default: the device's best)", .dtype = (target)}
/* clang-format on */

typedef struct {
    const char *verb;
    const char *operand; /* the one that is required, such as "MODEL"; NULL if there is none */
    const char *description;
    const option *options;
    size_t option_count;
    inputs *inputs; /* NULL if the verb takes none */
} syntax;

bool is_help(const char *argument);

/* Whether the verb should go on. If not, the help or the mistake has been printed and `*status` is set. */
bool parse_arguments(const syntax *self, int count, char **arguments, const char **operand, int *status);
