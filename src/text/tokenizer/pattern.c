/* Compiling and running patterns with PCRE2. */
#include "text/tokenizer/pattern.h"
#include "base/failure.h"
#include "base/memory.h"

void pattern_search_begin(pattern_search *self, const pattern *wanted, span text) {
    int64_t steps = self->steps - PATTERN_STEPS_PER_BYTE * (int64_t)text.length;
    *self = (pattern_search){.memory = self->memory, .steps = steps, .wanted = wanted, .text = text};
}

#ifdef WICK_HAVE_TEXT
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pattern {
    pcre2_general_context *allocator;
    pcre2_code *code;
};

struct match_memory {
    pcre2_match_data *data;
    pcre2_match_context *limits;
};

static void *allocate_for_pcre(size_t bytes, void *user) {
    (void)user;
    return memory_allocate(bytes);
}

static void free_for_pcre(void *memory, void *user) {
    (void)user;
    memory_free(memory);
}

static void *compile(pattern *self, span translated, span source, uint32_t options) {
    self->allocator = pcre2_general_context_create(allocate_for_pcre, free_for_pcre, NULL);
    pcre2_compile_context *context = self->allocator ? pcre2_compile_context_create(self->allocator) : NULL;
    if (!context) return fail_out_of_memory();
    pcre2_set_newline(context, PCRE2_NEWLINE_LF);
    pcre2_set_parens_nest_limit(context, MAX_PATTERN_NESTING);
    int error;
    size_t offset;
    self->code = pcre2_compile((PCRE2_SPTR)translated.data, translated.length, options, &error, &offset, context);
    pcre2_compile_context_free(context);
    if (!self->code) {
        if (error == PCRE2_ERROR_HEAP_FAILED) return fail_out_of_memory();
        PCRE2_UCHAR reason[160];
        pcre2_get_error_message(error, reason, sizeof reason);
        bool too_much = error == PCRE2_ERROR_PARENTHESES_NEST_TOO_DEEP || error == PCRE2_ERROR_PATTERN_TOO_LARGE;
        return fail(too_much ? WK_ERROR_LIMIT : WK_ERROR_FORMAT, "tokenizer",
                    "the pattern \"%.*s\" does not compile: %s", SHOWN(source), reason);
    }
    /* Where there is no JIT, or no executable memory, the interpreter gives the same matches. */
    pcre2_jit_compile(self->code, PCRE2_JIT_COMPLETE);
    return NULL;
}

static void *check_size(span source, size_t repeats) {
    if (source.length + repeats <= MAX_PATTERN_BYTES) return NULL;
    return fail(WK_ERROR_LIMIT, "tokenizer", "the pattern \"%.*s\" has more than %d bytes and counted repetitions",
                SHOWN(source), MAX_PATTERN_BYTES);
}

void *pattern_compile(pattern **out, span source, pattern_kind kind) {
    void *failure = check_size(source, 0);
    if (failure) return failure;
    *out = memory_zeroed(1, sizeof **out);
    if (!*out) return fail_out_of_memory();
    if (kind == PATTERN_STRING) return compile(*out, source, source, PCRE2_UTF | PCRE2_LITERAL);
    buffer translated = {0};
    size_t repeats = 0;
    uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NO_AUTO_CAPTURE;
    failure = pattern_translate(&translated, source, kind == PATTERN_REGEX, &repeats);
    if (!failure) failure = check_size(source, repeats);
    if (!failure) failure = compile(*out, span_of_buffer(&translated), source, options);
    buffer_free(&translated);
    return failure;
}

void pattern_free(pattern *self) {
    if (!self) return;
    pcre2_code_free(self->code);
    pcre2_general_context_free(self->allocator);
    memory_free(self);
}

/* PCRE2's own limit starts afresh at each place and overlooks plain scanning, so it bounds nothing. */
static int count_steps(pcre2_callout_block *block, void *search) {
    pattern_search *self = search;
    size_t from = block->start_match == self->attempt ? self->position : block->start_match;
    self->attempt = block->start_match;
    self->position = block->current_position;
    self->steps += 1 + (int64_t)(self->position > from ? self->position - from : from - self->position);
    return self->steps > MAX_PATTERN_STEPS ? PCRE2_ERROR_CALLOUT : 0;
}

static bool make_match_memory(pattern_search *self) {
    struct match_memory *memory = self->memory = memory_zeroed(1, sizeof *memory);
    if (!memory) return false;
    memory->data = pcre2_match_data_create(1, self->wanted->allocator);
    memory->limits = pcre2_match_context_create(self->wanted->allocator);
    if (!memory->data || !memory->limits) return false;
    pcre2_set_callout(memory->limits, count_steps, self);
    pcre2_set_match_limit(memory->limits, UINT32_MAX);
    pcre2_set_depth_limit(memory->limits, UINT32_MAX);
    pcre2_set_heap_limit(memory->limits, MAX_BACKTRACKING_BYTES >> 10);
    return true;
}

static int match(pattern_search *self) {
    if (!self->memory && !make_match_memory(self)) return PCRE2_ERROR_NOMEMORY;
    /* The text is known to be valid; checking the rest of it at each match would be quadratic. The JIT has 32 KiB of
     * the thread's stack, and a match that needs more is left to the interpreter, which uses the heap. */
    for (uint32_t options = PCRE2_NO_UTF_CHECK;; options |= PCRE2_NO_JIT) {
        int status = pcre2_match(self->wanted->code, (PCRE2_SPTR)self->text.data, self->text.length, self->next,
                                 options, self->memory->data, self->memory->limits);
        if (status != PCRE2_ERROR_JIT_STACKLIMIT) return status;
    }
}

static void *match_failure(int status) {
    if (status == PCRE2_ERROR_NOMEMORY) return fail_out_of_memory();
    const char *costly = "a pattern of the tokenizer is too costly on this text";
    if (status == PCRE2_ERROR_HEAPLIMIT)
        return fail(WK_ERROR_LIMIT, "tokenizer", "%s: it needs more than %d MiB", costly, MAX_BACKTRACKING_BYTES >> 20);
    return fail(WK_ERROR_LIMIT, "tokenizer", "%s: it takes more than %d steps, and %d for each byte", costly,
                MAX_PATTERN_STEPS, PATTERN_STEPS_PER_BYTE);
}

bool pattern_search_next(pattern_search *self) {
    for (;;) {
        int status = match(self);
        if (status < 0) {
            if (status != PCRE2_ERROR_NOMATCH) self->failure = match_failure(status);
            return false;
        }
        const size_t *found = pcre2_get_ovector_pointer(self->memory->data);
        if (!self->matched || found[1] != self->end) {
            self->matched = true;
            self->start = found[0];
            self->next = self->end = found[1];
            return true;
        }
        /* An empty match right after another does not count. */
        if (self->next == self->text.length) return false;
        utf8_next(self->text, &self->next);
    }
}

void pattern_search_free(pattern_search *self) {
    if (!self->memory) return;
    pcre2_match_data_free(self->memory->data);
    pcre2_match_context_free(self->memory->limits);
    memory_free(self->memory);
    self->memory = NULL;
}

#else /* No pattern compiles, so there is never one to search for or to free. */

void *pattern_compile(pattern **out, span source, pattern_kind kind) {
    (void)out, (void)kind;
    return fail(WK_ERROR_FORMAT, "tokenizer", "the pattern \"%.*s\" needs PCRE2, which this build lacks",
                SHOWN(source));
}

void pattern_free(pattern *self) { (void)self; }

bool pattern_search_next(pattern_search *self) {
    (void)self;
    return false;
}

void pattern_search_free(pattern_search *self) { (void)self; }
#endif
