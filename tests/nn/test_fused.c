/* The fused forwards give the bits, the gradients and the errors of the separate calls. */
#include "ops/op.h"
#include "support/support.h"

enum { LAYERS = 4 };

typedef struct {
    int64_t rows, in, out[LAYERS]; /* the first two layers have one width */
    wk_dtype input, stored;
    bool transposed, bias;
} setup;

typedef struct {
    wk_weights *weights;
    const wk_layer *layers[LAYERS];
    wk_tensor *x, *residual;
} network;

static network network_of(const setup *s) {
    network n = {wk_weights_new(s->input, NULL)};
    for (size_t i = 0; i < LAYERS; i++) {
        wk_weights *own = wk_weights_at(n.weights, i);
        wk_dims shape = s->transposed ? WK_DIMS(s->in, s->out[i]) : WK_DIMS(s->out[i], s->in);
        assert_ok(wk_weights_set(own, "weight", sample(shape, s->stored, -0.3, 0.3, i)));
        assert_ok(wk_weights_set(own, "bias", sample(WK_DIMS(s->out[i]), s->stored, -1, 1, 10 + i)));
        n.layers[i] =
            (s->transposed ? wk_nn_linear_transposed : wk_nn_linear)(own, s->in, s->out[i], s->bias && i != 1);
    }
    n.x = sample(WK_DIMS(1, s->rows, s->in), s->input, -1, 1, 20);
    n.residual = sample(WK_DIMS(1, s->rows, s->out[0]), s->input, -1, 1, 21);
    return n;
}

static void assert_same(const wk_tensor *t, const wk_tensor *expected) {
    assert_ok(expected);
    assert_tensor(t, wk_dtype_of(expected), wk_shape_of(expected));
    assert_close(t, expected, 0);
}

static void check_network(const network *n) {
    wk_tensor *plain[LAYERS];
    for (int i = 0; i < LAYERS; i++) plain[i] = wk_forward(n->layers[i], n->x);
    for (size_t count = 0; count <= LAYERS; count++) {
        wk_list *each = wk_forward_each(n->layers, count, n->x);
        assert_ok(each);
        assert_int_equal(wk_list_count(each), count);
        for (size_t i = 0; i < count; i++) assert_same(wk_list_get(each, i), plain[i]);
    }
    const wk_tensor *activated[] = {wk_relu(plain[0]), wk_silu(plain[0]), wk_gelu(plain[0], WK_GELU_NONE),
                                    wk_gelu(plain[0], WK_GELU_TANH)};
    for (wk_activation_kind kind = 0; kind < COUNT_OF(activated); kind++) {
        assert_same(wk_forward_activated(n->layers[0], n->x, kind), activated[kind]);
        assert_same(wk_forward_gated(n->layers[0], n->layers[1], n->x, kind),
                    kind == WK_ACTIVATION_SILU ? wk_swiglu(plain[0], plain[1]) : wk_mul(activated[kind], plain[1]));
    }
    assert_same(wk_forward_residual(n->layers[0], n->x, n->residual), wk_add(n->residual, plain[0]));
}

static const setup setups[] = {
    {1, 300, {333, 333, 70, 5}, WK_F32, WK_BF16, false, false},
    {3, 130, {700, 700, 129, 20}, WK_F32, WK_F32, true, true},
    {16, 33, {17, 17, 1, 40}, WK_F16, WK_F16, false, true},
    {70, 40, {150, 150, 65, 17}, WK_BF16, WK_BF16, false, true},
    {540, 9, {200, 200, 3, 64}, WK_F32, WK_F16, true, false},
    {300, 20, {270, 270, 30, 64}, WK_F32, WK_F32, false, true},
    {5, 7, {9, 9, 4, 2}, WK_F64, WK_F64, false, true},
    {0, 7, {9, 9, 4, 2}, WK_F32, WK_F32, false, true},
    {2, 0, {9, 9, 0, 2}, WK_F32, WK_F32, false, true},
};

TEST(the_values_are_those_of_the_separate_calls) {
    wk_set_grad_enabled(false);
    for (size_t i = 0; i < 2 * COUNT_OF(setups); i++) {
        wk_scope scope = wk_scope_begin();
        wk_set_threads(i % 2 ? 3 : 1);
        network n = network_of(&setups[i / 2]);
        check_network(&n);
        wk_scope_end(scope);
    }
    wk_set_threads(0);
}

TEST(the_kernel_holds_no_intermediate_result) {
    wk_set_grad_enabled(false);
    network n = network_of(&setups[0]);
    size_t before = cpu_device.in_use;
    cpu_device.peak = before;
    wk_tensor *out = wk_forward_gated(n.layers[0], n.layers[1], n.x, WK_ACTIVATION_SILU);
    assert_int_equal(cpu_device.peak - before, wk_numel(out) * 4);
}

TEST(any_layer_and_any_operand_will_do) {
    wk_set_grad_enabled(false);
    network n = network_of(&(setup){4, 20, {20, 20, 20, 20}, WK_F32, WK_F32, false, true});
    n.x = wk_transpose(sample(WK_DIMS(2, 3, 20), WK_F32, -1, 1, 1), 0, 1);
    n.residual = sample(WK_DIMS(20), WK_F64, -1, 1, 2);
    check_network(&n);
    n.x = wk_select(wk_select(n.x, 0, 0), 0, 0);
    check_network(&n);
    n.layers[1] = wk_nn_activation(wk_tanh);
    check_network(&n);
}

TEST(gradients_are_recorded) {
    network n = network_of(&setups[1]);
    assert_ok(wk_requires_grad_(n.x, true));
    wk_tensor *fused = wk_forward_gated(n.layers[0], n.layers[1], n.x, WK_ACTIVATION_SILU);
    wk_tensor *plain = wk_swiglu(wk_forward(n.layers[0], n.x), wk_forward(n.layers[1], n.x)), *grads[2];
    for (int i = 0; i < 2; i++) {
        const wk_tensor *loss = wk_sum(i ? plain : fused, WK_ALL_DIMS, false), *x = n.x;
        grads[i] = wk_list_get(wk_gradients(wk_list_of(&loss, 1), wk_list_of(&x, 1), NULL), 0);
    }
    assert_same(grads[0], grads[1]);
}

TEST(errors_name_the_layer) {
    wk_set_grad_enabled(false);
    network n = network_of(&setups[0]);
    assert_refused(wk_forward_each(n.layers, 3, n.residual), WK_ERROR_SHAPE, "0", "333 features", "takes 300");
    assert_refused(wk_forward_each(NULL, 2, n.x), WK_ERROR_ARGUMENT, "layers is NULL");
    assert_refused(wk_forward_each((const wk_layer *[]){n.layers[0], NULL}, 2, n.x), WK_ERROR_ARGUMENT, "layer");
    assert_refused(wk_forward_activated(n.layers[0], n.x, 4), WK_ERROR_ARGUMENT, "4 is no wk_activation_kind");
    assert_refused(wk_forward_activated(n.layers[0], NULL, WK_ACTIVATION_RELU), WK_ERROR_ARGUMENT, "input is NULL");
    assert_refused(wk_forward_gated(n.layers[0], n.layers[2], n.x, WK_ACTIVATION_SILU), WK_ERROR_SHAPE, "333", "70");
    assert_refused(wk_forward_residual(n.layers[0], n.x, n.x), WK_ERROR_SHAPE, "333", "300");
    assert_refused(wk_forward_residual(n.layers[0], n.x, NULL), WK_ERROR_ARGUMENT, "NULL");
    assert_refused(wk_forward_residual(n.layers[0], wk_cast(n.x, WK_F64), n.residual), WK_ERROR_DTYPE, "f64", "bf16");
}

static const void *run_all(void *context) {
    const network *n = context;
    wk_tensor *first = wk_list_get(wk_forward_each(n->layers, 3, n->x), 0);
    return wk_add(wk_forward_residual(n->layers[0], n->x, first),
                  wk_forward_gated(n->layers[0], n->layers[1], n->x, WK_ACTIVATION_GELU));
}

TEST(a_failed_allocation_is_reported) {
    wk_set_grad_enabled(false);
    network n = network_of(&setups[0]);
    assert_true(sweep_faults(FAULT_ALLOCATE, run_all, &n) > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_values_are_those_of_the_separate_calls),
        CASE(the_kernel_holds_no_intermediate_result),
        CASE(any_layer_and_any_operand_will_do),
        CASE(gradients_are_recorded),
        CASE(errors_name_the_layer),
        CASE(a_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
