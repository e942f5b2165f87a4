/* A user's own operation, with its gradient. */
#include "autograd/graph.h"
#include "base/options.h"
#include "base/thread_state.h"
#include "ops/op.h"
#include <string.h>

static const wk_custom_gradient custom_defaults = WK_CUSTOM_GRADIENT_DEFAULTS;

void wk_custom_gradient_init(wk_custom_gradient *gradient, size_t size) {
    options_init(gradient, size, &custom_defaults);
}

typedef struct {
    object object;
    wk_custom_gradient gradient;
    char *name;
} custom;

static void custom_destroy(void *target) {
    custom *self = target;
    if (self->gradient.release) self->gradient.release(self->gradient.user);
    memory_free(self->name);
}

static const object_class custom_class = {"custom gradient", sizeof(custom), custom_destroy};

static void custom_gradient(const backward *b) {
    const node *n = b->node;
    op_call call;
    op_begin(&call, n->name, NULL, 0);
    wk_list *grads = wk_list_of(NULL, 0), *saved = wk_list_of(NULL, 0);
    for (size_t i = 0; i < n->output_count; i++) {
        const slot *result = &n->outputs[i].slot;
        op_append(&call, grads,
                  b->all_grads[i] ? b->all_grads[i]
                                  : wk_zeros(result_shape(b, i), result->view.dtype, device_handle(result->device)));
    }
    for (size_t i = 0; i < n->extra_count; i++) op_append(&call, saved, saved_extra(b, i));
    op_ok(&call, saved);
    /* The lists outlive this call's scope, since the gradients that the user makes must. */
    grads = wk_keep(grads);
    saved = wk_keep(saved);
    void *failure = op_end(&call, NULL);

    for (size_t i = 0; failure && i < n->input_count; i++) b->grads[i] = failure;
    if (!failure) {
        /* The user's calls are the outermost again, and are judged and worded as such. */
        const wk_custom_gradient *theirs = &((const custom *)n->owner)->gradient;
        thread_modes before = this_thread()->modes;
        this_thread()->modes.call = NULL;
        theirs->backward(grads, saved, b->needs, b->grads, theirs->user);
        this_thread()->modes = before;
    }
    wk_release(grads);
    wk_release(saved);
}

/* A result's history must be the only one of its memory: through an input or another result, a write in place would
 * change its values unseen. */
static wk_tensor *own_tensor(op_call *call, const tensor *result, const tensor_list *earlier) {
    bool shared = false;
    for (size_t i = 0; i < call->list->count; i++) shared |= call->list->items[i]->view.storage == result->view.storage;
    for (size_t i = 0; i < earlier->count; i++) shared |= earlier->items[i]->view.storage == result->view.storage;
    wk_tensor *alias = op_alias(call, &result->view);
    return shared && call->tracked ? wk_clone(alias) : alias;
}

static void record_custom(op_call *call, custom *rule, const tensor_list *given, const tensor_list *results,
                          const tensor_list *saved) {
    size_t count = saved ? saved->count : 0;
    tensor **extras = memory_zeroed(count, sizeof *extras);
    for (size_t i = 0; extras && i < count; i++) {
        extras[i] = saved->items[i];
        for (size_t j = 0; j < given->count; j++)
            if (saved->items[i] == given->items[j] && results->items[j]->view.storage == given->items[j]->view.storage)
                extras[i] = results->items[j];
    }
    if (!extras ||
        !graph_record(&(node_recipe){rule->name, &(gradient_rule){custom_gradient}, call->list->items, extras,
                                     results->items, call->list->count, count, results->count, &rule->object}))
        op_status(call, STATUS_NO_MEMORY);
    memory_free(extras);
}

wk_list *wk_attach_gradient(const wk_list *results, const wk_list *inputs, const wk_list *saved,
                            const wk_custom_gradient *gradient) {
    op_call call;
    wk_custom_gradient theirs = custom_defaults;
    op_begin(&call, "attach_gradient", NULL, 0);
    op_ok(&call, options_read(&theirs, sizeof theirs, gradient, call.name));
    custom *rule = object_new(&custom_class);
    if (rule) {
        const char *name = theirs.name ? theirs.name : "a custom operation";
        rule->gradient = theirs;
        rule->name = memory_copy_text(name, strlen(name));
    } else if (theirs.release) {
        theirs.release(theirs.user);
    }
    if (op_list(&call, results, "results") && op_add_list(&call, inputs) && saved) op_list(&call, saved, "saved");
    if (!rule || !rule->name) op_status(&call, STATUS_NO_MEMORY);
    if (!theirs.backward) op_fail(&call, WK_ERROR_ARGUMENT, "the gradient has no backward function");

    wk_list *out = wk_list_of(NULL, 0);
    for (size_t i = 0; op_ok(&call, out) && i < list_of(results)->count; i++)
        op_append(&call, out, own_tensor(&call, list_of(results)->items[i], list_of(out)));
    if (rule && !call.failure && call.tracked)
        record_custom(&call, rule, list_of(results), list_of(out), saved ? list_of(saved) : NULL);
    object_release(rule);
    return op_end(&call, out);
}
