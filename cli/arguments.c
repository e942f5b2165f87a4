/* Options come as "--name value" or "--name=value", before or after the operand; "--" ends them. */
#include "arguments.h"
#include "output.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool is_help(const char *argument) { return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0; }

static void print_help(const syntax *self) {
    printf("usage: wick %s%s%s", self->verb, self->operand ? " " : "", self->operand ? self->operand : "");
    if (self->inputs) printf(" [%s...]", self->inputs->name);
    printf(" [OPTIONS]\n\n%s\n\nOptions:\n", self->description);
    for (const option *each = self->options; each < self->options + self->option_count; each++)
        printf("  %s %-*s %s\n", each->name, 22 - (int)strlen(each->name), each->value ? each->value : "", each->help);
    printf("  %-23s %s\n", "--help", "print this help");
}

static const option *find_option(const syntax *self, const char *name, size_t length) {
    for (const option *each = self->options; each < self->options + self->option_count; each++)
        if (strlen(each->name) == length && memcmp(each->name, name, length) == 0) return each;
    return NULL;
}

static bool store_number(const option *self, const char *value) {
    char *end;
    errno = 0;
    double number =
        self->integer ? (double)(*self->integer = strtoll(value, &end, 10)) : (*self->number = strtod(value, &end));
    if (end != value && !*end && !errno && number >= self->least && number <= self->most) return true;
    if (self->integer)
        complain("%s takes a whole number from %.0f to %.0f, not \"%s\"", self->name, self->least, self->most, value);
    else complain("%s takes a number from %g to %g, not \"%s\"", self->name, self->least, self->most, value);
    return false;
}

static bool store_dtype(const option *self, const char *value) {
    static const wk_dtype floats[] = {WK_F32, WK_BF16, WK_F16, WK_F64, WK_AUTO};
    const wk_dtype *choices = self->dtypes ? self->dtypes : floats;
    char list[128] = "";
    *self->dtype = wk_dtype_from_name(value);
    for (const wk_dtype *each = choices; *each; each++) {
        if (*each == *self->dtype) return true;
        size_t length = strlen(list);
        snprintf(list + length, sizeof list - length, "%s%s",
                 each == choices ? ""
                 : each[1]       ? ", "
                                 : " or ",
                 wk_dtype_name(*each));
    }
    complain("%s takes %s, not \"%s\"", self->name, list, value);
    return false;
}

/* Takes the option at `*index`, and moves past its value. */
static bool take_option(const syntax *self, int count, char **arguments, int *index) {
    const char *argument = arguments[*index];
    size_t length = strcspn(argument, "=");
    const char *value = argument[length] ? argument + length + 1 : NULL;
    const option *found = find_option(self, argument, length);
    if (!found) {
        complain("unknown option %.*s; see `wick %s --help`", (int)length, argument, self->verb);
        return false;
    }
    if (!found->flag && !value && *index + 1 < count) value = arguments[++*index];
    if (found->flag ? value != NULL : value == NULL) {
        complain("%s %s", found->name, value ? "takes no value" : "needs a value");
        return false;
    }
    if (found->is_input && self->inputs) self->inputs->items[self->inputs->count++] = value;
    if (found->flag) *found->flag = true;
    else if (found->text) *found->text = value;
    else return found->dtype ? store_dtype(found, value) : store_number(found, value);
    return true;
}

bool parse_arguments(const syntax *self, int count, char **arguments, const char **operand, int *status) {
    *status = STATUS_USAGE;
    bool options_ended = false, needs_operand = self->operand != NULL;
    if (self->inputs) self->inputs->items = (const char **)arguments;
    for (int i = 0; i < count; i++) {
        bool is_plain = options_ended || arguments[i][0] != '-';
        if (is_plain && !needs_operand && self->inputs) {
            self->inputs->items[self->inputs->count++] = arguments[i];
        } else if (is_plain) {
            if (!needs_operand) {
                complain("unexpected argument \"%s\"; see `wick %s --help`", arguments[i], self->verb);
                return false;
            }
            *operand = arguments[i];
            needs_operand = false;
        } else if (strcmp(arguments[i], "--") == 0) {
            options_ended = true;
        } else if (is_help(arguments[i])) {
            print_help(self);
            *status = STATUS_OK;
            return false;
        } else if (!take_option(self, count, arguments, &i)) {
            return false;
        }
    }
    if (needs_operand) complain("%s is missing; see `wick %s --help`", self->operand, self->verb);
    return !needs_operand;
}
