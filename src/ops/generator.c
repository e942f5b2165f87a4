/* Generators: a seed, and a position that each draw takes as its Philox stream. */
#include "ops/random.h"

typedef struct {
    object object;
    _Atomic uint64_t seed, position;
} generator_object;

static const object_class generator_class = {"generator", sizeof(generator_object), NULL};

static generator_object default_generator;
static _Thread_local random_replay *innermost_replay;

static generator_object *generator_of(const wk_generator *generator) {
    return generator ? handle_object(generator) : &default_generator;
}

static void *check_generator(const wk_generator *generator, const char *op) {
    return generator ? handle_check(generator, &generator_class, op, "generator") : NULL;
}

static wk_generator_state state_of(const generator_object *self) {
    return (wk_generator_state){atomic_load(&self->seed), atomic_load(&self->position)};
}

static void set_state(generator_object *self, wk_generator_state state) {
    atomic_store(&self->seed, state.seed);
    atomic_store(&self->position, state.position);
}

wk_generator *wk_generator_new(uint64_t seed) {
    generator_object *self = object_new(&generator_class);
    if (self) set_state(self, (wk_generator_state){seed, 0});
    return handle_new(self);
}

wk_error *wk_generator_get_state(const wk_generator *generator, wk_generator_state *state) {
    void *failure = check_generator(generator, "generator_get_state");
    if (failure) return as_error(failure);
    if (!state) return as_error(fail(WK_ERROR_ARGUMENT, "generator_get_state", "state is NULL"));
    *state = generator ? state_of(generator_of(generator)) : random_mark();
    return NULL;
}

wk_error *wk_generator_set_state(wk_generator *generator, wk_generator_state state) {
    void *failure = check_generator(generator, "generator_set_state");
    if (failure) return as_error(failure);
    if (!generator && innermost_replay) innermost_replay->state = state;
    else set_state(generator_of(generator), state);
    return NULL;
}

void wk_manual_seed(uint64_t seed) {
    if (innermost_replay) innermost_replay->state = (wk_generator_state){seed, 0};
    else set_state(&default_generator, (wk_generator_state){seed, 0});
}

wk_generator_state random_mark(void) {
    return innermost_replay ? innermost_replay->state : state_of(&default_generator);
}

void random_replay_begin(random_replay *replay, wk_generator_state mark) {
    *replay = (random_replay){mark, innermost_replay};
    innermost_replay = replay;
}

void random_replay_end(random_replay *replay) { innermost_replay = replay->outer; }

bool op_generator(op_call *call, const wk_generator *generator) {
    return op_ok(call, check_generator(generator, call->name));
}

static wk_generator_state take_position(wk_generator *generator) {
    if (!generator && innermost_replay)
        return (wk_generator_state){innermost_replay->state.seed, innermost_replay->state.position++};
    generator_object *self = generator_of(generator);
    return (wk_generator_state){atomic_load(&self->seed), atomic_fetch_add(&self->position, 1)};
}

wk_tensor *op_draw(op_call *call, wk_generator *generator, random_kind kind, wk_dtype dtype, const wk_dims *shape) {
    wk_tensor *out = op_empty(call, dtype, shape);
    if (!op_should_run(call, out)) return out;
    wk_generator_state state = take_position(generator);
    random_job job = {kind, state.seed, state.position, view_of(out)};
    op_status(call, call->device->backend->random(call->device, &job));
    return out;
}
