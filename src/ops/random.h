/* Drawing from generators, and repeating the default generator's draws, as activation checkpointing must:
 *
 *     wk_generator_state mark = random_mark();     before the first run
 *     ...
 *     random_replay replay;                        around the second
 *     random_replay_begin(&replay, mark);
 *     ...
 *     random_replay_end(&replay);
 *
 * A replay belongs to its thread and leaves the default generator alone. It repeats the first run exactly, unless
 * another thread drew from the default generator during that run. Replays nest. */
#pragma once
#include "ops/op.h"

typedef struct random_replay {
    wk_generator_state state;
    struct random_replay *outer;
} random_replay;

/* Where this thread's next draw from the default generator would come from. */
wk_generator_state random_mark(void);

void random_replay_begin(random_replay *replay, wk_generator_state mark);
void random_replay_end(random_replay *replay);

/* Whether the call is sound and `generator` is NULL or a generator. */
bool op_generator(op_call *call, const wk_generator *generator);

/* A new tensor on the call's device, filled by one draw. `dtype` is u64 for RANDOM_BITS, and else f32 or f64. */
wk_tensor *op_draw(op_call *call, wk_generator *generator, random_kind kind, wk_dtype dtype, const wk_dims *shape);

/* Refuses a dtype that is not a float; `what` names its owner. */
bool op_random_float(op_call *call, const char *what, wk_dtype dtype);
