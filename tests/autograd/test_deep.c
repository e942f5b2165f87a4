/* Whatever a loop can make deep is walked and freed on a small stack. */
#include "autograd/graphs.h"
#include <pthread.h>

/* Recursion would pass the end of the stack after a few thousand links. */
enum { STACK_BYTES = 512 << 10, MANY = 40000 };

typedef wk_tensor *link_function(wk_tensor *last);

typedef struct {
    link_function *link;
    int length;
    double value, gradient;
} chain;

/* Frees one chain as it is, and another after a backward pass. */
static void *run_chain(void *target) {
    chain *c = target;
    wk_scope scope = wk_scope_begin();
    wk_tensor *x = LEAF(0);
    for (int with_backward = 0; with_backward < 2; with_backward++) {
        wk_tensor *y = wk_keep(wk_clone(x));
        for (int i = 0; i < c->length; i++) {
            wk_scope step = wk_scope_begin();
            wk_replace(&y, wk_ref(c->link(y)));
            wk_scope_end(step);
        }
        c->value = wk_item(y);
        if (with_backward && !wk_failed(wk_backward(y))) c->gradient = wk_item(wk_grad_of(x));
        wk_release(y);
    }
    wk_scope_end(scope);
    return NULL;
}

static void *on_a_small_stack(void *(*work)(void *), void *context) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    assert_int_equal(pthread_create(&thread, &attributes, work, context), 0);
    void *result;
    pthread_join(thread, &result);
    pthread_attr_destroy(&attributes);
    return result;
}

static void check_chain(link_function *link, int length, double value, double gradient) {
    chain c = {link, length, NAN, 0};
    on_a_small_stack(run_chain, &c);
    assert_true(c.value == value && c.gradient == gradient);
}

static wk_tensor *plus_one(wk_tensor *last) { return wk_add(last, wk_int(1)); }

TEST(a_million_operations) { check_chain(plus_one, 1000000, 1000000, 1); }

static wk_tensor *viewed(wk_tensor *last) { return wk_select(wk_unsqueeze(last, 0), 0, 0); }

TEST(views_of_views) { check_chain(viewed, MANY, 0, 1); }

static wk_tensor *written_through_a_view(wk_tensor *last) {
    wk_error *error = wk_add_(wk_narrow(last, 0, 0, 1), wk_int(1));
    return error ? (wk_tensor *)error : last;
}

TEST(writes_in_place) { check_chain(written_through_a_view, MANY, MANY, 1); }

static wk_list *relu_of_one_more(const wk_list *inputs, void *user) {
    (void)user;
    return WK_LIST(wk_relu(plus_one(first(inputs))));
}

static wk_tensor *checkpointed(wk_tensor *last) {
    return first(wk_checkpoint(relu_of_one_more, WK_LIST(last), NULL, NULL));
}

TEST(checkpoints) { check_chain(checkpointed, MANY, MANY, 1); }

static wk_tensor *lent_and_taken_back(wk_tensor *last) {
    struct DLManagedTensorVersioned *managed = NULL;
    struct DLManagedTensor *legacy = NULL;
    wk_release(wk_to_dlpack(wk_detach(last), &managed));
    wk_release(wk_to_dlpack_legacy(wk_from_dlpack(managed), &legacy));
    wk_tensor *back = wk_from_dlpack_legacy(legacy);
    wk_error *error = wk_add_(back, wk_int(1));
    return error ? (wk_tensor *)error : back;
}

TEST(loans_of_loans) { check_chain(lent_and_taken_back, MANY, MANY, 0); }

static void *apply_and_free(void *layer) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *result = wk_keep(wk_forward(layer, VECTOR(-1, 2)));
    wk_release(layer);
    wk_scope_end(scope);
    return result;
}

TEST(layers_nest_up_to_their_limit) {
    wk_scope scope = wk_scope_begin();
    wk_weights *weights = wk_weights_new(WK_F64, NULL);
    wk_layer *layer = wk_nn_activation(wk_relu);
    for (int depth = 1; depth < 256; depth++) layer = WK_SEQUENTIAL(weights, layer);
    assert_refused(WK_SEQUENTIAL(weights, layer), WK_ERROR_LIMIT, "nested more than 256 deep");
    wk_transformer_options options = WK_TRANSFORMER_DEFAULTS;
    options.activation = layer;
    assert_refused(wk_nn_transformer_encoder_layer(weights, 2, 1, &options), WK_ERROR_LIMIT, "more than 256 deep");
    wk_keep(layer);
    wk_scope_end(scope);
    wk_tensor *result = on_a_small_stack(apply_and_free, layer);
    assert_values(result, 0, 2);
    wk_release(result);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_million_operations), CASE(views_of_views), CASE(writes_in_place),
        CASE(checkpoints),          CASE(loans_of_loans), CASE(layers_nest_up_to_their_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
