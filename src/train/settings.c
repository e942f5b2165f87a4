/* Options by name. */
#include "train/settings.h"
#include <string.h>

const setting *setting_named(const setting *table, const char *name) {
    for (; name && table->name; table++)
        if (strcmp(table->name, name) == 0) return table;
    return NULL;
}

double setting_get(const setting *self, const void *options) {
    const void *field = (const char *)options + self->offset;
    if (self->type == FIELD_DOUBLE) return *(const double *)field;
    return self->type == FIELD_INT64 ? (double)*(const int64_t *)field : *(const int *)field;
}

static bool check_value(op_call *call, const setting *self, double value) {
    if (self->type != FIELD_DOUBLE && value != floor(value))
        return op_fail(call, WK_ERROR_ARGUMENT, "%s is %g, but must be a whole number", self->name, value);
    if (value >= self->lowest && (self->below_highest ? value < self->highest : value <= self->highest))
        return !call->failure;
    if (self->lowest < -0x1p52)
        return op_fail(call, WK_ERROR_ARGUMENT, "%s is %g, which is out of range", self->name, value);
    if (self->highest > 0x1p52)
        return op_fail(call, WK_ERROR_ARGUMENT, "%s is %g, but must be finite and at least %g", self->name, value,
                       self->lowest);
    return op_fail(call, WK_ERROR_ARGUMENT, "%s is %g, but must be from %g to %s%g", self->name, value, self->lowest,
                   self->below_highest ? "less than " : "", self->highest);
}

bool setting_set(op_call *call, const setting *self, void *options, double value) {
    if (!check_value(call, self, value)) return false;
    void *field = (char *)options + self->offset;
    if (self->type == FIELD_DOUBLE) *(double *)field = value;
    else if (self->type == FIELD_INT64) *(int64_t *)field = (int64_t)value;
    else *(int *)field = (int)value;
    return true;
}

bool settings_check(op_call *call, const setting *table, const void *options) {
    for (; table->name; table++) check_value(call, table, setting_get(table, options));
    return !call->failure;
}

bool settings_store(op_call *call, const setting *table, const void *options, wk_weights *into) {
    for (; !call->failure && table->name; table++)
        op_ok(call, wk_weights_set(into, table->name, wk_cast(wk_float(setting_get(table, options)), WK_F64)));
    return !call->failure;
}

bool stored_number(op_call *call, wk_weights *from, const char *name, parameter *out) {
    return op_parameter(call, wk_weights_get_raw(from, name), out);
}

bool settings_restore(op_call *call, const setting *table, void *options, wk_weights *from) {
    for (parameter value; op_ok(call, from) && table->name; table++)
        if (wk_weights_has(from, table->name) && stored_number(call, from, table->name, &value))
            setting_set(call, table, options, value.real);
    return !call->failure;
}

bool store_integer(op_call *call, wk_weights *into, const char *name, int64_t value) {
    return op_ok(call, wk_weights_set(into, name, wk_cast(wk_int(value), WK_I64)));
}

bool stored_count(op_call *call, wk_weights *from, const char *name, int64_t *count) {
    parameter value;
    if (!stored_number(call, from, name, &value)) return false;
    *count = value.integer;
    return (value.real >= 0 && value.real < 0x1p53) ||
           op_fail(call, WK_ERROR_FORMAT, "%s.%s is %g, which is no count", wk_weights_prefix(from), name, value.real);
}
