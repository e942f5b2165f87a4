/* Failures: every error of the library is made here. */
#include "base/failure.h"
#include "base/memory.h"
#include "base/thread_state.h"
#include "base/utf8.h"
#include <signal.h>
#include <stdlib.h>
#include <string.h>

typedef enum { PART_MESSAGE, PART_OP, PART_REASON, PART_FIX, PART_PATH, PART_COUNT } message_part;

typedef struct {
    object object;
    wk_error_kind kind;
    const char *parts[PART_COUNT];
    char *strings; /* owns the parts and the operands' names */
    wk_operand_info *operands;
    size_t operand_count;
} failure;

static void failure_destroy(void *target) {
    failure *self = target;
    memory_free(self->strings);
    memory_free(self->operands);
}

const object_class failure_class = {"failure", sizeof(failure), failure_destroy};

static failure out_of_memory = {
    {&failure_class, IMMORTAL}, WK_ERROR_MEMORY, {"allocate: out of memory", "allocate", "out of memory", "", ""}};
static handle out_of_memory_handle = {.object = &out_of_memory.object, .permanent = true};

static void trap_if_asked(void) {
    const char *action = getenv("WICK_ON_ERROR");
    if (action && strcmp(action, "trap") == 0) raise(SIGTRAP);
}

void *fail_out_of_memory(void) {
    trap_if_asked();
    return &out_of_memory_handle;
}

static void append_part(buffer *text, const char *before, const char *part, const char *after) {
    if (!part || !*part) return;
    buffer_append_text(text, before);
    buffer_append_printable(text, part);
    buffer_append_text(text, after);
}

static void write_message(buffer *text, const failure_facts *facts, const char *path) {
    append_part(text, "", facts->op, ": ");
    append_part(text, "", facts->reason, "");
    append_part(text, " (", facts->operand_text, ")");
    append_part(text, "; ", facts->fix, "");
    append_part(text, " [in ", path, "]");
    buffer_append_byte(text, '\0');
}

static void append_string(buffer *text, const char *string) {
    append_part(text, "", string, "");
    buffer_append_byte(text, '\0');
}

static const char *next_string(const char **cursor) {
    const char *string = *cursor;
    *cursor += strlen(string) + 1;
    return string;
}

void *fail_with(const failure_facts *facts) {
    const char *path = this_thread()->modes.error_path;
    buffer text = {0};
    write_message(&text, facts, path);
    const char *parts[] = {facts->op, facts->reason, facts->fix, path};
    for (size_t i = 0; i < COUNT_OF(parts); i++) append_string(&text, parts[i]);
    for (size_t i = 0; i < facts->operand_count; i++) append_string(&text, facts->operands[i].name);

    failure *self = text.failed ? NULL : object_new(&failure_class);
    if (self) self->operands = memory_zeroed(facts->operand_count, sizeof *self->operands);
    if (!self || !self->operands) {
        buffer_free(&text);
        object_release(self);
        return fail_out_of_memory();
    }
    self->kind = facts->kind;
    const char *cursor = self->strings = text.data;
    for (int i = 0; i < PART_COUNT; i++) self->parts[i] = next_string(&cursor);
    for (; self->operand_count < facts->operand_count; self->operand_count++) {
        self->operands[self->operand_count] = facts->operands[self->operand_count];
        self->operands[self->operand_count].name = next_string(&cursor);
    }
    trap_if_asked();
    return handle_new(self);
}

/* Frees `reason`. */
static void *fail_for(failure_facts facts, buffer *reason) {
    facts.reason = buffer_text(reason);
    void *held = reason->failed ? fail_out_of_memory() : fail_with(&facts);
    buffer_free(reason);
    return held;
}

void *fail(wk_error_kind kind, const char *op, const char *reason, ...) {
    buffer text = {0};
    va_list arguments;
    va_start(arguments, reason);
    buffer_format_list(&text, reason, arguments);
    va_end(arguments);
    return fail_for((failure_facts){kind, op}, &text);
}

/* The failure behind a handle, which now counts as read; NULL if it did not fail. */
static const failure *read_failure(const void *held) {
    if (!is_failure(held)) return NULL;
    atomic_store_explicit(&((handle *)held)->unread, false, memory_order_relaxed);
    return handle_object(held);
}

void *fail_within(const void *cause, const char *op, const char *context, ...) {
    const failure *inner = read_failure(cause);
    if (!inner) return NULL;
    buffer text = {0};
    va_list arguments;
    va_start(arguments, context);
    buffer_format_list(&text, context, arguments);
    va_end(arguments);
    buffer_format(&text, ": %s", inner->parts[PART_REASON]);
    return fail_for((failure_facts){inner->kind, op, .fix = inner->parts[PART_FIX], .operands = inner->operands,
                                    .operand_count = inner->operand_count},
                    &text);
}

wk_error *as_error(void *held) {
    if (held && !((handle *)held)->permanent)
        atomic_store_explicit(&((handle *)held)->unread, true, memory_order_relaxed);
    return held;
}

wk_error *scope_return_error(wk_scope scope, const void *held) {
    return as_error((wk_scope_return)(scope, is_failure(held) ? held : NULL));
}

void *wk_fail(wk_error_kind kind, const char *op, const char *reason) {
    if (kind < WK_ERROR_ARGUMENT || kind > WK_ERROR_CANCELLED) kind = WK_ERROR_ARGUMENT;
    return fail_with(&(failure_facts){kind, op ? op : "", reason ? reason : "failed"});
}

wk_error *wk_error_of(const void *held) { return is_failure(held) ? as_error((wk_ref)(held)) : NULL; }

bool(wk_failed)(const void *held) { return read_failure(held) != NULL; }

wk_error_kind(wk_error_kind_of)(const void *held) {
    const failure *self = read_failure(held);
    return self ? self->kind : WK_ERROR_NONE;
}

static const char *part_of(const void *held, message_part part) {
    const failure *self = read_failure(held);
    return self ? self->parts[part] : "";
}

const char *(wk_error_message)(const void *held) { return part_of(held, PART_MESSAGE); }
const char *(wk_error_op)(const void *held) { return part_of(held, PART_OP); }
const char *(wk_error_reason)(const void *held) { return part_of(held, PART_REASON); }
const char *(wk_error_fix)(const void *held) { return part_of(held, PART_FIX); }
const char *(wk_error_path)(const void *held) { return part_of(held, PART_PATH); }

const wk_operand_info *wk_error_operand(const void *held, size_t index) {
    const failure *self = read_failure(held);
    return self && index < self->operand_count ? &self->operands[index] : NULL;
}
