/* The backward pass: visits the nodes from the newest to the oldest, which is an order in which each comes after all
 * that use it. Nothing recurses, and the graph is only read, so passes on several threads may share leaves. */
#include "autograd/engine.h"
#include "base/failure.h"
#include "base/memory.h"
#include "base/profile.h"
#include "base/thread_state.h"

typedef struct {
    node *node;
    size_t first_sum; /* its outputs' gradients start here in `sums` */
    size_t waiting;   /* inputs of other nodes that have yet to send it a gradient */
    bool runs;        /* its rule leads to something wanted */
    bool wanted;      /* it has an output whose gradient is asked for or kept */
} visit;

typedef struct {
    const backward_pass *pass;
    const engine_operations *operations;
    visit *visits; /* newest first */
    size_t visit_count, visit_capacity;
    tensor **sums;
    size_t sum_count;
    bool nan_check;
} engine;

/* ---- Finding the nodes, with a heap that gives the newest first ---- */

typedef struct {
    node **items;
    size_t count, capacity;
} node_heap;

static bool heap_push(node_heap *heap, node *item) {
    if (!memory_reserve(&heap->items, &heap->capacity, heap->count + 1, sizeof *heap->items)) return false;
    size_t at = heap->count++;
    for (; at && heap->items[(at - 1) / 2]->sequence < item->sequence; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = item;
    return true;
}

static node *heap_pop(node_heap *heap) {
    node *top = heap->items[0], *last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count && heap->items[child + 1]->sequence > heap->items[child]->sequence) child++;
        if (heap->items[child]->sequence <= last->sequence) break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
    return top;
}

static bool find_nodes(engine *self) {
    node_heap heap = {0};
    bool fine = true;
    for (size_t i = 0; fine && i < self->pass->outputs->count; i++)
        fine = heap_push(&heap, node_of(self->pass->outputs->items[i]));
    for (const node *previous = NULL; fine && heap.count;) {
        node *next = heap_pop(&heap);
        if (next == previous) continue;
        previous = next;
        fine = memory_reserve(&self->visits, &self->visit_capacity, self->visit_count + 1, sizeof(visit));
        if (!fine) break;
        /* Retained, since a user's rule could drop the last tensor that holds the graph. */
        self->visits[self->visit_count++] = (visit){object_retain(next), self->sum_count};
        self->sum_count += next->output_count;
        for (size_t i = 0; fine && i < next->input_count; i++)
            if (next->inputs[i].source) fine = heap_push(&heap, next->inputs[i].source);
    }
    memory_free(heap.items);
    return fine && (self->sums = memory_zeroed(self->sum_count, sizeof *self->sums));
}

/* NULL for NULL, and for a node that no output depends on. */
static visit *visit_of(const engine *self, const node *wanted) {
    size_t low = 0, high = wanted ? self->visit_count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (self->visits[middle].node == wanted) return &self->visits[middle];
        if (self->visits[middle].node->sequence > wanted->sequence) low = middle + 1;
        else high = middle;
    }
    return NULL;
}

static bool takes_gradient(const visit *v) { return v && (v->runs || v->wanted); }

static void mark_what_is_needed(engine *self) {
    const tensor_list *inputs = self->pass->inputs;
    for (size_t i = 0; inputs && i < inputs->count; i++) {
        visit *v = visit_of(self, node_of(inputs->items[i]));
        if (v) v->wanted = true;
    }
    for (size_t i = self->visit_count; i-- > 0;) {
        visit *v = &self->visits[i];
        for (size_t j = 0; !inputs && j < v->node->output_count; j++) v->wanted |= v->node->outputs[j].keeps_grad;
        for (size_t j = 0; j < v->node->input_count; j++) {
            visit *source = visit_of(self, v->node->inputs[j].source);
            if (!takes_gradient(source)) continue;
            v->runs = true;
            source->waiting++;
        }
    }
}

/* ---- Adding gradients up. These run in a scope, and return NULL or a failure. ---- */

/* Whether nothing but the one reference to `t` can see its elements, so that they may be changed or given away. */
static bool is_exclusive(const tensor *t) {
    const storage *memory = t->view.storage;
    return t->object.references == 1 && !t->autograd && !memory->borrowed && !memory->read_only &&
           (!t->base || t->base->object.references == 1) && memory->object.references == (t->base ? 2 : 1) &&
           view_is_contiguous(&t->view) && (size_t)(view_count(&t->view) * dtype_size(t->view.dtype)) == memory->bytes;
}

static void *add_to(const engine *self, tensor **sum, const wk_tensor *more) {
    if (is_failure(more)) return (void *)more;
    if (*sum && is_exclusive(*sum) && !requires_grad(tensor_of(more)))
        return self->operations->add_in_place(handle_share(*sum), more);
    const wk_tensor *total = *sum ? self->operations->add(handle_share(*sum), more) : more;
    if (is_failure(total)) return (void *)total;
    object_release(*sum);
    *sum = object_retain(tensor_of(total));
    return NULL;
}

/* Adds `sum` to the gradient that the output keeps. The kept one is taken out while it grows, so that another thread
 * can only put its own beside it, never write to it. */
static void *keep(const engine *self, node_output *output, tensor *sum, bool last_use) {
    bool ours = last_use && is_exclusive(sum);
    wk_tensor *more = ours ? handle_new(tensor_new(&sum->view)) : handle_share(sum);
    for (;;) {
        tensor *kept = exchange_grad(output, NULL);
        void *failure = NULL;
        if (kept) {
            failure = self->operations->add_in_place(handle_share(kept), more);
        } else {
            if (!ours) more = self->operations->contiguous_copy(more);
            if (is_failure(more)) return more;
            kept = object_retain(tensor_of(more));
        }
        tensor *other = exchange_grad(output, kept);
        if (!other || failure) {
            object_release(other);
            return failure;
        }
        more = handle_new(other);
        ours = true;
    }
}

static void drop_sums(engine *self, const visit *v) {
    for (size_t i = 0; i < v->node->output_count; i++) {
        object_release(self->sums[v->first_sum + i]);
        self->sums[v->first_sum + i] = NULL;
    }
}

/* Once all of a node's gradients have arrived: adds them to those that it keeps. */
static void *deliver(engine *self, const visit *v) {
    if (self->pass->inputs) return NULL;
    wk_scope scope = wk_scope_begin();
    void *failure = NULL;
    for (size_t i = 0; !failure && i < v->node->output_count; i++) {
        tensor *sum = self->sums[v->first_sum + i];
        if (sum && v->node->outputs[i].keeps_grad) failure = keep(self, &v->node->outputs[i], sum, !v->runs);
    }
    if (!v->runs) drop_sums(self, v);
    return wk_scope_return(scope, failure);
}

/* ---- Running the rules ---- */

static void *send_to_inputs(engine *self, const node *n, const backward *b, bool watches_nan) {
    for (size_t i = 0; i < n->input_count; i++) {
        if (!b->needs[i]) continue;
        const slot *input = &n->inputs[i];
        wk_tensor *grad = self->operations->conform(b->grads[i], input, n->name);
        if (watches_nan && self->operations->has_nan(grad))
            return fail(WK_ERROR_AUTOGRAD, "backward", "the gradient of %s made a NaN, for its input %s%s", n->name,
                        dtype_name(input->view.dtype), dims_text(view_shape(&input->view)).text);
        const visit *source = visit_of(self, input->source);
        void *failure = add_to(self, &self->sums[source->first_sum + (size_t)input->output], grad);
        if (failure) return failure;
    }
    return NULL;
}

static void *run_rule(engine *self, const visit *v) {
    const node *n = v->node;
    size_t handles = n->input_count + n->output_count, bytes = handles * sizeof(wk_tensor *) + n->input_count;
    wk_tensor **grads = block_allocate(bytes);
    if (!grads) return fail_out_of_memory();
    wk_tensor **arrived = grads + n->input_count;
    bool *needs = (bool *)(grads + handles), any = false, watches_nan = self->nan_check;

    wk_scope scope = wk_scope_begin();
    void *failure = NULL;
    for (size_t i = 0; i < n->input_count; i++) {
        grads[i] = NULL;
        needs[i] = takes_gradient(visit_of(self, n->inputs[i].source));
    }
    for (size_t i = 0; i < n->output_count; i++) {
        tensor *sum = self->sums[v->first_sum + i];
        arrived[i] = sum ? handle_share(sum) : NULL;
        if (is_failure(arrived[i])) failure = arrived[i];
        any |= sum != NULL;
        watches_nan = watches_nan && !(sum && self->operations->has_nan(arrived[i]));
    }
    if (any && !failure) {
        backward b = {arrived[0], needs, grads, n->input_count, n->attributes, n, (const wk_tensor *const *)arrived};
        if (profiling) profile_begin(&b, SPAN_GRADIENT, n->name);
        n->gradient(&b);
        if (profiling) profile_end(&b, NULL);
        failure = send_to_inputs(self, n, &b, watches_nan);
    }
    block_free(grads, bytes);
    return wk_scope_return(scope, failure);
}

static void *visit_node(engine *self, visit *v) {
    void *failure = deliver(self, v);
    if (failure || !v->runs) return failure;
    if ((failure = run_rule(self, v))) return failure;
    if (!self->pass->inputs || !v->wanted) drop_sums(self, v);
    if (!self->pass->retain_graph) node_drop_saved(v->node);

    /* Leaves are the oldest nodes. Serving each as soon as it is complete frees its sum long before its turn. */
    for (size_t i = 0; !failure && i < v->node->input_count; i++) {
        visit *source = visit_of(self, v->node->inputs[i].source);
        if (takes_gradient(source) && --source->waiting == 0 && !source->runs) failure = deliver(self, source);
    }
    return failure;
}

static tensor **sum_of(const engine *self, const tensor *t) {
    const visit *v = visit_of(self, node_of(t));
    return v ? &self->sums[v->first_sum + (size_t)t->output] : NULL;
}

static void *seed(engine *self) {
    wk_scope scope = wk_scope_begin();
    void *failure = NULL;
    for (size_t i = 0; !failure && i < self->pass->outputs->count; i++)
        failure = add_to(self, sum_of(self, self->pass->outputs->items[i]), handle_share(self->pass->grads->items[i]));
    return wk_scope_return(scope, failure);
}

void *engine_run(const backward_pass *pass) {
    engine self = {pass, pass->operations, .nan_check = this_thread()->modes.nan_check};
    void *failure = NULL;
    if (find_nodes(&self)) {
        mark_what_is_needed(&self);
        failure = seed(&self);
        for (size_t i = 0; !failure && i < self.visit_count; i++) failure = visit_node(&self, &self.visits[i]);
        for (size_t i = 0; !failure && pass->inputs && i < pass->inputs->count; i++) {
            tensor **sum = sum_of(&self, pass->inputs->items[i]);
            if (!list_push(pass->results, sum ? *sum : NULL)) failure = fail_out_of_memory();
        }
    } else {
        failure = fail_out_of_memory();
    }
    for (size_t i = 0; self.sums && i < self.sum_count; i++) object_release(self.sums[i]);
    for (size_t i = 0; i < self.visit_count; i++) object_release(self.visits[i].node);
    memory_free(self.sums);
    memory_free(self.visits);
    return failure;
}
