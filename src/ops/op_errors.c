/* Wording a call's errors and warnings. */
#include "ops/op_errors.h"
#include "base/log.h"
#include <stdio.h>
#include <string.h>

enum { LISTED_OPERANDS = 8 };

/* The operands of the user's call, as fields and as text. */
typedef struct {
    wk_operand_info operands[OP_OPERANDS + LISTED_OPERANDS];
    char names[LISTED_OPERANDS][16];
    size_t count;
    buffer text;
} description;

static bool spans_devices(const op_call *call) {
    for (size_t i = 0; i < op_input_count(call); i++) {
        const tensor *t = op_input(call, i);
        if (t && !goes_with_any_device(t) && t->view.storage->device != call->device) return true;
    }
    return false;
}

static void describe(const op_call *call, description *out) {
    bool with_devices = spans_devices(call);
    size_t named = (size_t)call->operand_count,
           shown = (size_t)smaller((int64_t)op_input_count(call), call->operand_count + LISTED_OPERANDS);
    for (size_t i = 0; i < shown; i++) {
        const tensor *t = stand_in_original(op_input(call, i));
        if (!t) continue;
        if (i >= named) snprintf(out->names[i - named], sizeof out->names[0], "tensor %d", (int)(i - named));
        wk_operand_info *info = &out->operands[out->count++];
        *info = (wk_operand_info){i < named ? call->operands[i].name : out->names[i - named],
                                  t->view.storage->device->name, view_shape(&t->view), t->view.dtype};
        buffer_format(&out->text, "%s%s ", out->count > 1 ? ", " : "", info->name);
        if (t->is_number)
            buffer_append_text(&out->text, dtype_is_float(info->dtype) ? "a float"
                                           : info->dtype == WK_BOOL    ? "a bool"
                                                                       : "an integer");
        else buffer_format(&out->text, "%s%s", dtype_name(info->dtype), dims_text(info->shape).text);
        if (with_devices && !t->is_number) buffer_format(&out->text, " on %s", info->device);
    }
    if (shown < op_input_count(call)) buffer_format(&out->text, " and %zu more", op_input_count(call) - shown);
}

void op_describe_operands(const void *call, buffer *text) {
    description operands = {.count = 0};
    describe(call, &operands);
    *text = operands.text;
}

/* Words a failure or, with WK_ERROR_NONE, a warning. */
static void PRINTF_LIKE(3, 0) report(op_call *call, wk_error_kind kind, const char *format, va_list arguments) {
    const op_call *users = op_users_call(call);
    description operands = {.count = 0};
    describe(users, &operands);
    buffer reason = {0};
    buffer_format_list(&reason, format, arguments);
    char *fix = reason.data && !reason.failed ? strstr(reason.data, "; ") : NULL;
    if (fix) {
        *fix = '\0';
        fix += 2;
    }
    if (reason.failed || operands.text.failed) {
        if (kind) call->failure = fail_out_of_memory();
    } else if (kind) {
        call->failure = fail_with(&(failure_facts){kind, users->name, buffer_text(&reason), fix,
                                                   buffer_text(&operands.text), operands.operands, operands.count});
    } else {
        log_warning_once("%s: %s (%s)%s%s", users->name, buffer_text(&reason), buffer_text(&operands.text),
                         fix ? "; " : "", fix ? fix : "");
    }
    buffer_free(&reason);
    buffer_free(&operands.text);
}

bool op_fail(op_call *call, wk_error_kind kind, const char *reason, ...) {
    va_list arguments;
    va_start(arguments, reason);
    if (!call->failure) report(call, kind, reason, arguments);
    va_end(arguments);
    return false;
}

void *op_refuse(op_call *call, wk_error_kind kind, const char *reason, ...) {
    va_list arguments;
    va_start(arguments, reason);
    if (!call->failure) report(call, kind, reason, arguments);
    va_end(arguments);
    return op_end(call, NULL);
}

void op_warn(op_call *call, const char *reason, ...) {
    va_list arguments;
    va_start(arguments, reason);
    report(call, WK_ERROR_NONE, reason, arguments);
    va_end(arguments);
}
