/* The few collective calls that a cluster needs, over MPI. A function that returns `void *` gives NULL or a failure. */
#pragma once
#include "base/failure.h"

/* Joins the processes that were started together. With a `*size` of 1 nothing else here may be called; with more,
 * transport_leave must be. */
void *transport_join(int *rank, int *size);
void transport_leave(void);

/* Sums f32, f64 or i64 elements over the ranks, in place. */
void *transport_sum(void *data, size_t count, wk_dtype dtype);

/* Replaces the bytes with rank 0's. */
void *transport_broadcast(void *data, size_t bytes);
