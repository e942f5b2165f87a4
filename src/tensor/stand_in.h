/* Stand-ins: how an operation that knows only plain dtypes sees a tensor of a block dtype.
 *
 * The operation's frame decodes the tensor, and until its scope ends tensor_of gives this thread the decoded one in the
 * other's place. The tensor and its handles do not change, so other threads go on seeing the blocks. */
#pragma once
#include <stdbool.h>

struct tensor;

/* False without memory. */
bool stand_in_add(struct tensor *original, struct tensor *decoded);

/* The tensor's stand-in, or the tensor itself if it has none. */
__attribute__((pure, cold)) struct tensor *stand_in_for(struct tensor *original);

/* What the tensor stands in for, or else the tensor itself, which may be NULL. */
const struct tensor *stand_in_original(const struct tensor *t);
