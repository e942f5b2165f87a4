/* Activation checkpointing. autograd/graph.h tells how a region defers what its operations save. */
#include "autograd/graph.h"
#include "base/thread_state.h"
#include "ops/random.h"

typedef struct {
    region region;
    wk_function function;
    void *user;
    void (*release)(void *user);
    slot *inputs;
    size_t input_count;
    wk_generator_state random;
    wk_policy promotion, broadcasting;
} checkpoint;

static void checkpoint_destroy(void *target) {
    checkpoint *self = target;
    region_clear(&self->region);
    for (size_t i = 0; i < self->input_count; i++) slot_clear(&self->inputs[i]);
    memory_free(self->inputs);
    if (self->release) self->release(self->user);
}

static const object_class checkpoint_class = {"checkpoint", sizeof(checkpoint), checkpoint_destroy};

static wk_list *run(checkpoint *self, const wk_list *inputs, bool recorded) {
    wk_scope scope = wk_scope_begin();
    if (!scope.id) return fail_out_of_memory();
    thread_modes *modes = &this_thread()->modes;
    *modes = (thread_modes){self->promotion,  self->broadcasting, recorded,
                            modes->nan_check, modes->error_path,  .region = recorded ? self : NULL};
    wk_list *results = self->function(inputs, self->user);
    void *failure = handle_check(results, &list_class, "checkpoint", "the function's result");
    return wk_scope_return(scope, failure ? failure : results);
}

static void *replay(region *target) {
    checkpoint *self = (checkpoint *)target;
    op_call call;
    op_begin(&call, "checkpoint", NULL, 0);
    wk_list *inputs = wk_list_of(NULL, 0);
    for (size_t i = 0; i < self->input_count; i++)
        op_append(&call, inputs, slot_restore(&self->inputs[i], NULL, "checkpoint"));
    if (op_ok(&call, inputs)) {
        random_replay draws;
        random_replay_begin(&draws, self->random);
        op_ok(&call, run(self, inputs, true));
        random_replay_end(&draws);
    }
    return op_end(&call, NULL);
}

wk_list *wk_checkpoint(wk_function function, const wk_list *inputs, void *user, void (*release)(void *user)) {
    op_call call;
    op_begin(&call, "checkpoint", NULL, 0);
    call.watches_nan = false; /* the function's own calls do */
    checkpoint *self = object_new(&checkpoint_class);
    if (self) {
        const thread_modes *modes = &this_thread()->modes;
        self->region.replay = replay;
        self->function = function;
        self->user = user;
        self->release = release;
        self->random = random_mark();
        self->promotion = modes->promotion;
        self->broadcasting = modes->broadcasting;
        self->inputs = memory_zeroed(wk_list_count(inputs), sizeof *self->inputs);
    } else if (release) {
        release(user);
    }
    op_add_list(&call, inputs);
    if (!function) op_fail(&call, WK_ERROR_ARGUMENT, "the function is NULL");
    wk_list *results = NULL;
    if (!self || !self->inputs) {
        op_status(&call, STATUS_NO_MEMORY);
    } else if (function && !call.failure) {
        for (; self->input_count < call.list->count; self->input_count++)
            slot_fill(&self->inputs[self->input_count], call.list->items[self->input_count], true);
        results = run(self, inputs, wk_is_grad_enabled());
    }
    object_release(self);
    return op_end(&call, results);
}
