/* The two forms in which the profiler reports: a table, and a Chrome trace. */
#pragma once
#include "base/profile.h"

enum { PROFILE_NAME_BYTES = 48 };

/* The sums for one name. Those of a call or a gradient take in its steps. */
typedef struct profile_row {
    const struct profile_row *owner; /* of a step; otherwise NULL */
    span_kind kind;
    char name[PROFILE_NAME_BYTES];
    uint64_t calls, nanoseconds, allocated, peak;
} profile_row;

/* Appends the table of the rows that have calls, and nothing if there is none. `elapsed` is in nanoseconds. */
void profile_table(buffer *out, const profile_row *rows, size_t count, uint64_t elapsed);

typedef struct {
    const profile_row *row;
    uint64_t start, length; /* in nanoseconds */
    long process;
    int thread;
    const char *operands;
    const span_facts *facts; /* or NULL */
} trace_event;

/* A trace is its events, appended to an empty buffer, and then its end. */
void trace_add(buffer *out, const trace_event *event);
void trace_end(buffer *out);
