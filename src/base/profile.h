/* The profiler that WICK_PROFILE turns on. It adds up spans of time by name, and reports when the process exits.
 *
 * Call the functions for spans only while `profiling` is set. Spans nest on each thread, and any address that is unique
 * among the open ones names a span. */
#pragma once
#include "base/buffer.h"

/* Set before any thread's state is ready (thread_state.h), and never changed. */
extern bool profiling __attribute__((visibility("hidden")));

/* Reads WICK_PROFILE. For the start of the process. */
void profile_start(void);

typedef enum {
    SPAN_CALL,     /* an operation that the user called */
    SPAN_GRADIENT, /* the gradient of one */
    SPAN_STEP,     /* an operation inside either, whose time counts as theirs too */
} span_kind;

void profile_begin(const void *span, span_kind kind, const char *name);

/* What a trace tells of a span besides its time. */
typedef struct {
    void (*describe)(const void *span, buffer *operands);
    const char *device;
    size_t in_use; /* by the device's tensors */
} span_facts;

/* Also ends any span that was left open inside this one. `facts` may be NULL. */
void profile_end(const void *span, const span_facts *facts);

/* Counts a tensor's new memory toward the open span. `in_use` is then the device's whole. */
void profile_allocation(size_t bytes, size_t in_use);
