/* The graph: a node for each recorded operation and for each leaf. A tensor's `autograd` slot holds its node, and a
 * node holds the nodes of its inputs. Nodes hold no tensors but gradients, so there are no cycles. */
#pragma once
#include "autograd/rule.h"

typedef struct region region;

/* A tensor as a node remembers it. */
typedef struct {
    view view; /* its storage is set only while it is saved; its dtype is WK_AUTO if it was absent */
    device *device;
    node *source; /* its node if it required a gradient, or NULL */
    int output;   /* which result of `source` it is, or of this node if `is_result` */
    bool is_result, is_number;
    uint64_t version; /* of the storage, when saved */
    int64_t deferred; /* its place among what a checkpoint computes again, or -1 */
} slot;

typedef struct {
    slot slot;
    bool keeps_grad; /* a leaf that requires a gradient, or after wk_retain_grad */
    tensor *grad;    /* guarded by LOCK_GRADIENTS */
} node_output;

struct node {
    object object;
    const char *name;
    uint64_t sequence;                   /* above that of every node that it holds */
    void (*gradient)(const backward *b); /* NULL for a leaf */
    size_t input_count, extra_count, output_count;
    slot *inputs; /* the extras follow them, in the block that also has the outputs and attributes */
    node_output *outputs;
    void *attributes;
    size_t block_size;
    object *owner;  /* what the name or the attributes point into, or NULL */
    region *region; /* the checkpoint that its saved tensors are deferred to, or NULL */
    node *next_dying;
};

/* What a new node is made from. The arrays may hold NULLs. */
typedef struct {
    const char *name;
    const gradient_rule *rule;
    tensor *const *inputs, *const *extras, *const *results;
    size_t input_count, extra_count, result_count;
    object *owner;
} node_recipe;

/* Makes the node and gives it to each float result. False without memory. */
bool graph_record(const node_recipe *recipe);

/* Gives a tensor with no node that of a leaf, which requires no gradient yet. False without memory. */
bool graph_make_leaf(tensor *t);

static inline node *node_of(const tensor *t) { return (node *)t->autograd; }
static inline node_output *output_of(const tensor *t) { return &node_of(t)->outputs[t->output]; }

static inline bool requires_grad(const tensor *t) {
    return t->autograd && (node_of(t)->gradient || node_of(t)->outputs->keeps_grad);
}

/* A view's `revision` if it was made, with gradients disabled, of a tensor that requires one. */
#define CUT_FROM_BASE UINT64_MAX

/* Whether the view's base was given a new history, by a write in place, since the view got its own. */
static inline bool is_stale_view(const tensor *t) { return t->base && t->revision < t->base->revision; }

/* Replaces the gradient that an output keeps, taking over the reference to `grad` and giving up that to the old one. */
tensor *exchange_grad(node_output *output, tensor *grad);

/* Remembers `t` in a slot, and with `save` its data too. */
void slot_fill(slot *self, const tensor *t, bool save);
void slot_clear(slot *self);

/* A handle to what the slot saved, with its history; a failed one that names `user` if it is gone or was changed. */
wk_tensor *slot_restore(const slot *self, const node *owner, const char *user);

/* Frees what the node saved. */
void node_drop_saved(node *self);

/* ---- Checkpoints ----
 * While a region is the thread's (thread_modes), new nodes save nothing and only number what they would have. When one
 * of those is wanted, `replay` runs the function again, and this time the region collects them in the same order. */
struct region {
    object object;
    void *(*replay)(region *self); /* NULL, or a failure in the current scope */
    bool replaying, replayed, out_of_memory;
    int64_t deferred_count;
    uint64_t versions; /* the sum over the operands that required a gradient: it shows a parameter's change */
    slot *collected;
    size_t collected_count, collected_capacity;
};

/* Frees what the region collected; for its destructor. */
void region_clear(region *self);
