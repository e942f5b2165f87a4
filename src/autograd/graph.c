/* Making and freeing nodes, and what they save. */
#include "autograd/graph.h"
#include "base/failure.h"
#include "base/locks.h"
#include "base/memory.h"
#include "base/thread_state.h"
#include <string.h>

static _Atomic uint64_t next_sequence;

void slot_fill(slot *self, const tensor *t, bool save) {
    *self = (slot){.deferred = -1};
    if (!t) return;
    self->view = t->view;
    self->view.storage = save ? object_retain(t->view.storage) : NULL;
    self->device = t->view.storage->device;
    self->source = requires_grad(t) ? object_retain(t->autograd) : NULL;
    self->output = t->output;
    self->is_number = t->is_number;
    self->version = t->view.storage->version;
}

static void slot_drop_data(slot *self) {
    object_release(self->view.storage);
    self->view.storage = NULL;
}

static void slot_drop_source(slot *self) {
    object_release(self->source);
    self->source = NULL;
}

void slot_clear(slot *self) {
    slot_drop_data(self);
    slot_drop_source(self);
}

static size_t slot_count(const node *self) { return self->input_count + self->extra_count + self->output_count; }

static slot *slot_at(const node *self, size_t index) {
    size_t held = self->input_count + self->extra_count;
    return index < held ? &self->inputs[index] : &self->outputs[index - held].slot;
}

void node_drop_saved(node *self) {
    for (size_t i = 0; i < slot_count(self); i++) {
        slot *each = slot_at(self, i);
        slot_drop_data(each);
        if (each->deferred >= 0 && (size_t)each->deferred < self->region->collected_count)
            slot_drop_data(&self->region->collected[each->deferred]);
        each->deferred = -1;
    }
    object_release(self->region);
    self->region = NULL;
}

/* Freeing a node frees its inputs' nodes, and so on down a chain of any length. To keep the stack flat, a destructor
 * that runs inside another only queues its node's block, and the outermost empties the queue. */
static _Thread_local struct {
    bool busy;
    node *queue;
} dying;

static void release_fields(node *self) {
    node_drop_saved(self);
    for (size_t i = 0; i < slot_count(self); i++) slot_drop_source(slot_at(self, i));
    for (size_t i = 0; i < self->output_count; i++) object_release(self->outputs[i].grad);
    object_release(self->owner);
}

static void node_destroy(void *target) {
    /* The object's own memory is freed when this returns, so the fields move to the room kept for them in the block. */
    const node *original = target;
    if (!original->inputs) return;
    node *moved = (node *)original->inputs - 1;
    memcpy(moved, original, sizeof *moved);
    moved->next_dying = dying.queue;
    dying.queue = moved;
    if (dying.busy) return;

    dying.busy = true;
    while (dying.queue) {
        node *next = dying.queue;
        dying.queue = next->next_dying;
        release_fields(next);
        block_free(next, next->block_size);
    }
    dying.busy = false;
}

static const object_class node_class = {"node", sizeof(node), node_destroy};

/* The caller fills every slot. */
static node *node_new(size_t inputs, size_t extras, size_t outputs, size_t attributes_size) {
    size_t size = sizeof(node) + (inputs + extras) * sizeof(slot) + outputs * sizeof(node_output) + attributes_size;
    node *self = object_new(&node_class), *block = self ? block_allocate(size) : NULL;
    if (!block) {
        object_release(self);
        return NULL;
    }
    self->sequence = atomic_fetch_add_explicit(&next_sequence, 1, memory_order_relaxed);
    self->input_count = inputs;
    self->extra_count = extras;
    self->output_count = outputs;
    self->inputs = (slot *)(block + 1);
    self->outputs = (node_output *)(self->inputs + inputs + extras);
    self->attributes = self->outputs + outputs;
    self->block_size = size;
    return self;
}

static void fill_output(node *self, size_t index, const tensor *t, bool save) {
    node_output *output = &self->outputs[index];
    slot_fill(&output->slot, t, save);
    slot_drop_source(&output->slot);
    output->slot.is_result = true;
    output->slot.output = (int)index;
    output->keeps_grad = false;
    output->grad = NULL;
}

bool graph_make_leaf(tensor *t) {
    node *self = node_new(0, 0, 1, 0);
    if (!self) return false;
    self->name = "leaf";
    fill_output(self, 0, t, false);
    t->autograd = &self->object;
    t->output = 0;
    return true;
}

static void collect(region *self, const slot *saved) {
    if (!memory_reserve(&self->collected, &self->collected_capacity, self->collected_count + 1, sizeof(slot))) {
        self->out_of_memory = true;
        return;
    }
    slot *copy = &self->collected[self->collected_count++];
    *copy = *saved;
    copy->source = NULL;
    object_retain(copy->view.storage);
}

static void defer_saved(node *self, region *checkpoint) {
    for (size_t i = 0; i < slot_count(self); i++) {
        slot *each = slot_at(self, i);
        if (!each->view.storage) continue;
        if (checkpoint->replaying) {
            collect(checkpoint, each);
            continue;
        }
        slot_drop_data(each);
        each->deferred = checkpoint->deferred_count++;
        if (!self->region) self->region = object_retain(checkpoint);
    }
}

static void fill_extra(node *self, size_t index, const node_recipe *recipe) {
    slot *extra = &self->inputs[self->input_count + index];
    slot_fill(extra, recipe->extras[index], true);
    for (size_t i = 0; i < recipe->result_count; i++) {
        if (!recipe->extras[index] || recipe->extras[index] != recipe->results[i]) continue;
        slot_drop_source(extra);
        extra->is_result = true;
        extra->output = (int)i;
    }
}

bool graph_record(const node_recipe *recipe) {
    const gradient_rule *rule = recipe->rule;
    node *self = node_new(recipe->input_count, recipe->extra_count, recipe->result_count, rule->attributes_size);
    if (!self) return false;
    self->name = recipe->name;
    self->gradient = rule->gradient;
    self->owner = object_retain(recipe->owner);
    if (rule->attributes_size) memcpy(self->attributes, rule->attributes, rule->attributes_size);

    for (size_t i = 0; i < recipe->input_count; i++) {
        bool save = i < 16 ? rule->saves & SAVE_INPUT(i) : (rule->saves & SAVE_INPUTS) == SAVE_INPUTS;
        slot_fill(&self->inputs[i], recipe->inputs[i], save);
    }
    for (size_t i = 0; i < recipe->extra_count; i++) fill_extra(self, i, recipe);
    for (size_t i = 0; i < recipe->result_count; i++)
        fill_output(self, i, recipe->results[i], rule->saves & SAVE_RESULT);
    region *checkpoint = this_thread()->modes.region;
    if (checkpoint) defer_saved(self, checkpoint);

    for (size_t i = 0; i < recipe->result_count; i++) {
        tensor *result = recipe->results[i];
        if (!result || !dtype_is_float(result->view.dtype)) continue;
        object_release(result->autograd);
        result->autograd = object_retain(self);
        result->output = (int)i;
    }
    object_release(self);
    return true;
}

tensor *exchange_grad(node_output *output, tensor *grad) {
    lock_take(LOCK_GRADIENTS);
    tensor *old = output->grad;
    output->grad = grad;
    lock_give(LOCK_GRADIENTS);
    return old;
}

void region_clear(region *self) {
    for (size_t i = 0; i < self->collected_count; i++) slot_clear(&self->collected[i]);
    memory_free(self->collected);
    self->collected = NULL;
    self->collected_count = self->collected_capacity = 0;
}

/* Sets `*data` to the slot that the replay filled in place of `wanted`. NULL, or a failure. */
static void *recompute(region *self, const slot *wanted, const slot **data) {
    if (!self->replayed) {
        uint64_t versions = self->versions;
        self->versions = 0;
        self->replaying = true;
        self->out_of_memory = false;
        void *failure = self->replay(self);
        if (!failure && self->out_of_memory) failure = fail_out_of_memory();
        if (!failure && self->versions != versions)
            failure = fail(WK_ERROR_AUTOGRAD, "backward",
                           "a tensor that a checkpointed function reads was changed in place after it ran");
        self->versions = versions;
        self->replayed = !failure;
        if (failure) {
            region_clear(self);
            return failure;
        }
    }
    if (self->collected_count == (size_t)self->deferred_count) {
        *data = &self->collected[wanted->deferred];
        wk_dims then = view_shape(&wanted->view), now = view_shape(&(*data)->view);
        if ((*data)->view.dtype == wanted->view.dtype && dims_equal(&then, &now)) return NULL;
    }
    return fail(WK_ERROR_AUTOGRAD, "backward", "a checkpointed function did other operations when it ran again");
}

static void *refuse_saved(const slot *self, const char *user, const char *what, const char *fix) {
    buffer reason = {0};
    buffer_format(&reason, "a tensor that %s saved (%s%s) %s", user, dtype_name(self->view.dtype),
                  dims_text(view_shape(&self->view)).text, what);
    void *failure = reason.failed ? fail_out_of_memory()
                                  : fail_with(&(failure_facts){WK_ERROR_AUTOGRAD, "backward", reason.data, fix});
    buffer_free(&reason);
    return failure;
}

wk_tensor *slot_restore(const slot *self, const node *owner, const char *user) {
    if (self->view.dtype == WK_AUTO) return NULL;
    const slot *data = self;
    void *failure = self->deferred >= 0 ? recompute(owner->region, self, &data) : NULL;
    if (failure) return failure;
    if (!data->view.storage)
        return refuse_saved(self, user, "was freed by an earlier backward pass", "set retain_graph in that pass");
    if (data->view.storage->version != self->version)
        return refuse_saved(self, user, "was changed in place since", "change a copy (wk_clone) instead");

    tensor *t = tensor_new(&data->view);
    if (t) {
        t->is_number = self->is_number;
        t->autograd = object_retain(self->is_result && dtype_is_float(self->view.dtype) ? owner : self->source);
        t->output = self->output;
    }
    return handle_new(t);
}

wk_tensor *saved_input(const backward *b, size_t input) {
    return slot_restore(&b->node->inputs[input], b->node, b->node->name);
}

wk_tensor *saved_extra(const backward *b, size_t index) {
    return index < b->node->extra_count ? saved_input(b, b->node->input_count + index) : NULL;
}

wk_tensor *saved_result(const backward *b) { return slot_restore(&b->node->outputs->slot, b->node, b->node->name); }

wk_dims input_shape(const backward *b, size_t input) { return view_shape(&b->node->inputs[input].view); }

wk_dtype input_dtype(const backward *b, size_t input) { return b->node->inputs[input].view.dtype; }

size_t result_count(const backward *b) { return b->node->output_count; }

wk_dims result_shape(const backward *b, size_t result) { return view_shape(&b->node->outputs[result].slot.view); }
