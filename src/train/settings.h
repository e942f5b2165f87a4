/* The fields of an options struct by name, so that one table serves their checks, wk_optimizer_set and checkpoints. */
#pragma once
#include "ops/op.h"

typedef enum { FIELD_DOUBLE, FIELD_INT64, FIELD_ENUM } field_type;

typedef struct {
    const char *name; /* NULL ends a table */
    size_t offset;
    double lowest, highest;
    bool below_highest; /* the highest itself is out of range */
    field_type type;
} setting;

/* clang-format off */
#define SETTING(options, field, kind, ...) {#field, offsetof(options, field), __VA_ARGS__, .type = (kind)}
/* clang-format on */
#define AMOUNT(options, field) SETTING(options, field, FIELD_DOUBLE, 0, INFINITY, true)
#define FRACTION(options, field) SETTING(options, field, FIELD_DOUBLE, 0, 1, true)
#define COUNT(options, field, lowest) SETTING(options, field, FIELD_INT64, lowest, 0x1p53)
#define FLAG(options, field) SETTING(options, field, FIELD_INT64, -0x1p53, 0x1p53)

/* NULL if the table has none of this name. */
const setting *setting_named(const setting *table, const char *name);

double setting_get(const setting *self, const void *options);

/* These refuse a value out of range. */
bool setting_set(op_call *call, const setting *self, void *options, double value);
bool settings_check(op_call *call, const setting *table, const void *options);

/* To and from weights, as one 0-d f64 tensor for each. One that is not stored keeps its value: it may be newer. */
bool settings_store(op_call *call, const setting *table, const void *options, wk_weights *into);
bool settings_restore(op_call *call, const setting *table, void *options, wk_weights *from);

/* The number stored under this name, which must be there. */
bool stored_number(op_call *call, wk_weights *from, const char *name, parameter *out);

/* The same for a count, which is neither negative nor absurd. */
bool stored_count(op_call *call, wk_weights *from, const char *name, int64_t *count);

bool store_integer(op_call *call, wk_weights *into, const char *name, int64_t value);
