/* The profiler's spans and sums. Each thread has its own stack of open spans; all share the rows and the trace. */
#include "base/clock.h"
#include "base/file.h"
#include "base/locks.h"
#include "base/memory.h"
#include "base/profile_report.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ROWS = 4096,
    DEEPEST = 32,            /* a span below this counts as part of the one above it */
    TRACE_BYTES = 200 << 20, /* about a million events, and near the most that the viewers open */
    LONGEST_FOLDER = 4096,
};

bool profiling;

typedef struct {
    const void *key;
    profile_row *row, *owner; /* the same, but for a step */
    uint64_t start, inside;   /* `inside`: the time of the spans in it, and of recording them */
    size_t allocated, peak;
} open_span;

static _Thread_local struct {
    int depth, number;
    open_span spans[DEEPEST];
} stack;

static char *trace_path; /* NULL without a trace */
static long process;
static bool forked;
static uint64_t started;
static _Atomic int threads;

/* Guarded by LOCK_PROFILE. */
static profile_row *rows; /* ROWS by open addressing, and then one for the names that found no room */
static size_t row_count;
static buffer trace;
static uint64_t events_lost;

static uint64_t now(void) { return (uint64_t)clock_nanoseconds(); }

/* ---- Spans ---- */

/* A long name is cut between two characters. */
static size_t kept_length(const char *name) {
    size_t length = strnlen(name, PROFILE_NAME_BYTES - 1);
    while (length && (name[length] & 0xc0) == 0x80) length--;
    return length;
}

static profile_row *row_for(const profile_row *owner, span_kind kind, const char *name) {
    size_t length = kept_length(name);
    uint64_t hash = (uintptr_t)owner / sizeof *owner + kind;
    for (size_t i = 0; i < length; i++) hash = hash * 31 + (unsigned char)name[i];
    for (;; hash++) {
        profile_row *row = &rows[hash % ROWS];
        if (!row->name[0]) {
            if (!length || row_count == ROWS * 3 / 4) return &rows[ROWS];
            row_count++;
            *row = (profile_row){owner, kind};
            memcpy(row->name, name, length);
        }
        if (row->owner == owner && row->kind == kind && memcmp(row->name, name, length) == 0 && !row->name[length])
            return row;
    }
}

void profile_begin(const void *key, span_kind kind, const char *name) {
    if (stack.depth == DEEPEST) return;
    open_span *outer = stack.depth ? &stack.spans[stack.depth - 1] : NULL;
    uint64_t entered = outer ? now() : 0;
    profile_row *owner = kind == SPAN_STEP && outer ? outer->owner : NULL;
    lock_take(LOCK_PROFILE);
    profile_row *row = row_for(owner, kind, name);
    lock_give(LOCK_PROFILE);
    open_span *span = &stack.spans[stack.depth++];
    *span = (open_span){key, row, row->owner ? owner : row, now()};
    if (outer) outer->inside += span->start - entered;
}

void profile_allocation(size_t bytes, size_t in_use) {
    if (!stack.depth) return;
    open_span *span = &stack.spans[stack.depth - 1];
    span->allocated += bytes;
    if (in_use > span->peak) span->peak = in_use;
}

static void add_to_row(profile_row *row, const open_span *span, uint64_t length) {
    row->nanoseconds += length - span->inside;
    row->allocated += span->allocated;
    if (span->peak > row->peak) row->peak = span->peak;
}

static void add_to_trace(const trace_event *event) {
    size_t before = trace.length;
    if (before < TRACE_BYTES && !trace.failed) trace_add(&trace, event);
    if (before < TRACE_BYTES && !trace.failed) return;
    buffer_truncate(&trace, before);
    events_lost++;
}

static void end_innermost(const span_facts *facts) {
    const open_span *span = &stack.spans[--stack.depth];
    uint64_t length = now() - span->start;
    buffer operands = {0};
    if (trace_path && facts) facts->describe(span->key, &operands);
    if (!stack.number) stack.number = ++threads;

    lock_take(LOCK_PROFILE);
    span->row->calls++;
    add_to_row(span->row, span, length);
    if (span->owner != span->row) add_to_row(span->owner, span, length);
    if (trace_path)
        add_to_trace(&(trace_event){span->row, span->start, length, process, stack.number,
                                    operands.failed ? "" : buffer_text(&operands), facts});
    lock_give(LOCK_PROFILE);

    buffer_free(&operands);
    if (stack.depth) stack.spans[stack.depth - 1].inside += now() - span->start;
}

void profile_end(const void *key, const span_facts *facts) {
    int depth = stack.depth;
    while (depth && stack.spans[depth - 1].key != key) depth--;
    while (depth && stack.depth >= depth) end_innermost(stack.depth == depth ? facts : NULL);
}

/* ---- The start and the end of the process ---- */

/* A child of fork must not replace its parent's trace. */
static char *own_trace_path(void) {
    const char *name = path_name(trace_path), *mark = strstr(name, "%p");
    if (mark) return path_format("%.*s%ld%s", (int)(mark - trace_path), trace_path, process, mark + 2);
    return forked ? path_format("%s.%ld", trace_path, process) : path_format("%s", trace_path);
}

/* The user's log function is not called, since at exit it may be gone, as Python's is. */
static void write_trace(buffer *events, uint64_t lost) {
    wk_scope scope = wk_scope_begin();
    events->failed = false; /* what it holds is whole events */
    trace_end(events);
    char *path = own_trace_path();
    void *failure =
        !path || events->failed ? fail_out_of_memory() : file_write_all(path, events->data, events->length, "profile");
    if (failure) fprintf(stderr, "wick: warning: the trace is lost: %s\n", wk_error_message(failure));
    else if (lost) fprintf(stderr, "wick: wrote a trace to %s; its last %llu events did not fit\n", path, 0ULL + lost);
    else fprintf(stderr, "wick: wrote a trace to %s\n", path);
    memory_free(path);
    wk_scope_end(scope);
}

static void report(void) {
    buffer table = {0};
    lock_take(LOCK_PROFILE);
    profile_table(&table, rows, ROWS + 1, now() - started);
    buffer events = trace;
    uint64_t lost = events_lost;
    trace = (buffer){0};
    lock_give(LOCK_PROFILE);

    fflush(stdout); /* the program's own last words come first */
    fputs(table.failed ? "wick: warning: the profile is lost for lack of memory\n" : buffer_text(&table), stderr);
    if (events.length) write_trace(&events, lost);
    buffer_free(&events);
    buffer_free(&table);
}

/* The rows keep their names, for the spans that are open. */
static void start_afresh_in_child(void) {
    for (profile_row *row = rows; row <= rows + ROWS; row++)
        row->calls = row->nanoseconds = row->allocated = row->peak = 0;
    buffer_free(&trace);
    events_lost = 0;
    process = (long)getpid();
    forked = true;
    started = now();
}

/* The program may change its folder before it exits. */
static char *whole_path(const char *path) {
    char folder[LONGEST_FOLDER];
    return path[0] != '/' && getcwd(folder, sizeof folder) ? path_join(folder, path) : path_format("%s", path);
}

void profile_start(void) {
    const char *setting = getenv("WICK_PROFILE");
    if (!setting || !*setting || strcmp(setting, "0") == 0) return;
    bool traced = strcmp(setting, "1") != 0;
    rows = memory_zeroed(ROWS + 1, sizeof *rows);
    if (traced) trace_path = whole_path(setting);
    if (!rows || (traced && !trace_path) || atexit(report) != 0) {
        fputs("wick: warning: WICK_PROFILE is ignored for lack of memory\n", stderr);
        return;
    }
    rows[ROWS] = (profile_row){.name = "(others)"};
    pthread_atfork(NULL, NULL, start_afresh_in_child);
    process = (long)getpid();
    started = now();
    profiling = true;
}
