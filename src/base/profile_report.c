/* The profiler's table, and its events in Chrome's trace format. */
#include "base/profile_report.h"
#include "base/memory.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_COLUMNS = 40, SHOWN_PER_MILLE = 5 /* of all the time: a step with less gets no line */ };

static const char *name_prefix(const profile_row *row) { return row->kind == SPAN_GRADIENT ? "gradient of " : ""; }

/* ---- The table ---- */

typedef struct {
    double step;
    const char *names[4];
} units;

static const units time_units = {1000, {"ns", "us", "ms", "s"}}, byte_units = {1024, {"B", "KiB", "MiB", "GiB"}};

/* Three figures or more, and a unit, to the right of `width` columns. */
static void add_amount(buffer *out, double value, const units *of, int width) {
    size_t unit = 0;
    for (; unit + 1 < COUNT_OF(of->names) && value >= of->step; unit++) value /= of->step;
    int decimals = !unit || value >= 100 ? 0 : value >= 10 ? 1 : 2;
    buffer_format(out, "%*.*f %s", width ? width - 1 - (int)strlen(of->names[unit]) : 0, decimals, value,
                  of->names[unit]);
}

static void add_line(buffer *out, const profile_row *row, uint64_t total) {
    const char *prefix = row->owner ? "  " : name_prefix(row);
    buffer_format(out, "%s%-*s %9" PRIu64, prefix, NAME_COLUMNS - (int)strlen(prefix), row->name, row->calls);
    add_amount(out, (double)row->nanoseconds, &time_units, 10);
    buffer_format(out, "%6.1f%%", total ? 100 * (double)row->nanoseconds / (double)total : 0);
    add_amount(out, (double)row->nanoseconds / (double)(row->calls ? row->calls : 1), &time_units, 10);
    add_amount(out, (double)row->allocated, &byte_units, 11);
    add_amount(out, (double)row->peak, &byte_units, 11);
    buffer_append_byte(out, '\n');
}

static int slowest_first(const void *first, const void *second) {
    const profile_row *a = *(const profile_row *const *)first, *b = *(const profile_row *const *)second;
    return a->nanoseconds == b->nanoseconds ? strcmp(a->name, b->name) : a->nanoseconds < b->nanoseconds ? 1 : -1;
}

static void add_heading(buffer *out, const profile_row *all, uint64_t elapsed) {
    buffer_append_text(out, "wick: profile: ");
    add_amount(out, (double)all->nanoseconds, &time_units, 0);
    buffer_format(out, " in %" PRIu64 " calls, over ", all->calls);
    add_amount(out, (double)elapsed, &time_units, 0);
    buffer_append_text(out, "; tensors took at most ");
    add_amount(out, (double)all->peak, &byte_units, 0);
    buffer_format(out, "\n%-*s %9s%10s%7s%10s%11s%11s\n", NAME_COLUMNS, "operation", "calls", "time", "share", "each",
                  "allocated", "peak");
}

void profile_table(buffer *out, const profile_row *rows, size_t count, uint64_t elapsed) {
    const profile_row **sorted = memory_zeroed(count, sizeof *sorted);
    out->failed |= !sorted;
    profile_row all = {0};
    size_t used = 0;
    for (const profile_row *row = rows; sorted && row < rows + count; row++) {
        /* A call that is still open, as when a callback exits, has the time of its steps but no count. */
        if (row->calls || row->nanoseconds) sorted[used++] = row;
        if (row->owner) continue;
        all.calls += row->calls;
        all.nanoseconds += row->nanoseconds;
        if (row->peak > all.peak) all.peak = row->peak;
    }
    if (used) {
        qsort(sorted, used, sizeof *sorted, slowest_first);
        add_heading(out, &all, elapsed);
    }
    for (size_t i = 0; i < used; i++) {
        if (sorted[i]->owner) continue;
        add_line(out, sorted[i], all.nanoseconds);
        for (size_t j = 0; j < used && sorted[j]->nanoseconds * 1000 >= all.nanoseconds * SHOWN_PER_MILLE; j++)
            if (sorted[j]->owner == sorted[i]) add_line(out, sorted[j], all.nanoseconds);
    }
    memory_free(sorted);
}

/* ---- The trace ---- */

static void add_escaped(buffer *out, const char *text) {
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ') buffer_format(out, "\\u%04x", *text);
        else buffer_append_byte(out, *text);
    }
}

/* The format counts in microseconds. */
static void add_time(buffer *out, const char *key, uint64_t nanoseconds) {
    buffer_format(out, ",\"%s\":%" PRIu64 ".%03d", key, nanoseconds / 1000, (int)(nanoseconds % 1000));
}

void trace_add(buffer *out, const trace_event *event) {
    static const char *const categories[] = {[SPAN_CALL] = "call", [SPAN_GRADIENT] = "gradient", [SPAN_STEP] = "step"};
    const profile_row *row = event->row;
    buffer_format(out, "%s\n{\"ph\":\"X\",\"cat\":\"%s\",\"pid\":%ld,\"tid\":%d,\"name\":\"%s",
                  out->length ? "," : "{\"traceEvents\":[", categories[row->kind], event->process, event->thread,
                  name_prefix(row));
    add_escaped(out, row->name);
    buffer_append_byte(out, '"');
    add_time(out, "ts", event->start);
    add_time(out, "dur", event->length);
    if (*event->operands) {
        buffer_append_text(out, ",\"args\":{\"operands\":\"");
        add_escaped(out, event->operands);
        buffer_append_text(out, "\"}");
    }
    buffer_append_byte(out, '}');
    if (!event->facts || row->kind != SPAN_CALL) return;
    buffer_format(out, ",\n{\"ph\":\"C\",\"pid\":%ld,\"name\":\"tensors on %s\"", event->process, event->facts->device);
    add_time(out, "ts", event->start + event->length);
    buffer_format(out, ",\"args\":{\"bytes\":%zu}}", event->facts->in_use);
}

void trace_end(buffer *out) { buffer_append_text(out, "\n],\"displayTimeUnit\":\"ns\"}\n"); }
