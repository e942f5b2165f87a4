/* What must hold for every kind of layer. tests/reference holds their values against PyTorch's. */
#include "support/support.h"

typedef enum {
    CONV1D,
    CONV2D,
    CONV3D,
    TRANSPOSED1D,
    TRANSPOSED2D,
    TRANSPOSED3D,
    BATCH_NORM,
    INSTANCE_NORM,
    GROUP_NORM,
    PRELU,
    POOLS,
    ATTENTION,
    ENCODER,
    DECODER,
    RNN,
    LSTM,
    GRU,
    KINDS
} kind;

static wk_tensor *decode_from_itself(const wk_tensor *input, void *decoder) {
    return wk_forward_decoder(decoder, input, input, NULL, NULL);
}

static void release_layer(void *layer) { wk_release((wk_layer *)layer); }

static wk_layer *sequence_layer(kind which, wk_weights *w) {
    wk_multihead_options attention = WK_MULTIHEAD_DEFAULTS;
    attention.add_bias_kv = attention.add_zero_attn = true;
    wk_transformer_options transformer = WK_TRANSFORMER_DEFAULTS;
    transformer.dim_feedforward = 3;
    transformer.dropout = 0;
    transformer.final_norm = which == ENCODER;
    wk_recurrent_options recurrent = WK_RECURRENT_DEFAULTS;
    recurrent.num_layers = which == RNN ? 2 : 1;
    recurrent.bidirectional = which == GRU;
    recurrent.proj_size = which == LSTM ? 2 : 0;
    switch (which) {
    case ATTENTION: return wk_nn_multihead_attention(w, 4, 2, &attention);
    case ENCODER: return wk_nn_transformer_encoder(w, 4, 2, 1, &transformer);
    case DECODER: {
        wk_layer *decoder = wk_keep(wk_nn_transformer_decoder_layer(w, 4, 2, &transformer));
        return wk_nn_function(decode_from_itself, decoder, release_layer);
    }
    default: return (which == RNN ? wk_nn_rnn : which == LSTM ? wk_nn_lstm : wk_nn_gru)(w, 4, 3, &recurrent);
    }
}

static wk_layer *layer_of(kind which, wk_weights *w) {
    wk_dims one = WK_DIMS(1), two = WK_DIMS(2);
    wk_conv_options reflected = WK_CONV_DEFAULTS;
    reflected.padding_mode = WK_PAD_REFLECT;
    wk_instance_norm_options tracked = WK_INSTANCE_NORM_DEFAULTS;
    tracked.affine = tracked.track_running_stats = true;
    switch (which) {
    case CONV1D: return wk_nn_conv1d(w, 2, 3, two, one, WK_DIMS(WK_PADDING_SAME), &reflected);
    case CONV2D: return wk_nn_conv2d(w, 2, 3, two, two, one, NULL);
    case CONV3D: return wk_nn_conv3d(w, 2, 3, two, two, one, NULL);
    case TRANSPOSED1D: return wk_nn_conv_transpose1d(w, 2, 3, two, two, one, NULL);
    case TRANSPOSED2D: return wk_nn_conv_transpose2d(w, 2, 3, two, one, one, NULL);
    case TRANSPOSED3D: return wk_nn_conv_transpose3d(w, 2, 3, two, one, WK_DIMS(0, 1, 1), NULL);
    case BATCH_NORM: return wk_nn_batch_norm(w, 2, NULL);
    case INSTANCE_NORM: return wk_nn_instance_norm1d(w, 2, &tracked);
    case GROUP_NORM: return wk_nn_group_norm(w, 1, 2, 1e-5, true);
    case PRELU: return wk_nn_prelu(w, 2, 0.25);
    case POOLS:
        return WK_SEQUENTIAL(w, wk_nn_prelu(wk_weights_at(w, 0), 1, 0.5), wk_nn_max_pool1d(two, NULL),
                             wk_nn_adaptive_avg_pool1d(WK_DIMS(3)), wk_nn_avg_pool1d(two, NULL), wk_nn_flatten(1, -1),
                             wk_nn_gelu(WK_GELU_NONE), wk_nn_leaky_relu(0.1), wk_nn_activation(wk_tanh),
                             wk_nn_dropout(w, 0), wk_nn_channel_dropout(w, 0));
    default: return sequence_layer(which, w);
    }
}

/* It is (batch, 2 channels, ...), and also a sequence of 4 features. */
static wk_tensor *input_of(kind which, wk_dtype dtype) {
    wk_dims shape = which == CONV2D || which == TRANSPOSED2D   ? WK_DIMS(2, 2, 3, 4)
                    : which == CONV3D || which == TRANSPOSED3D ? WK_DIMS(1, 2, 2, 3, 3)
                                                               : WK_DIMS(3, 2, 4);
    return sample(shape, dtype, -1, 1, which);
}

static wk_tensor *loss_of(const wk_tensor *output) { return wk_sum(wk_exp(output), WK_ALL_DIMS, false); }

static wk_list *apply(const wk_list *inputs, void *layer) { return WK_LIST(wk_forward(layer, wk_list_get(inputs, 0))); }

TEST(gradients_match_finite_differences) {
    wk_manual_seed(1);
    for (kind which = 0; which < KINDS; which++) {
        wk_tensor *x = input_of(which, WK_F64);
        assert_ok(wk_requires_grad_(x, true));
        assert_ok(wk_gradcheck(apply, WK_LIST(x), layer_of(which, wk_weights_new(WK_F64, NULL)), NULL));
    }
}

/* The same values, once in f32 from the start, and once opened as BF16 and made trainable under the built layer. */
TEST(narrow_frozen_weights_compute_and_later_train_as_wide_ones) {
    const char *path = scratch_path("layer.safetensors");
    for (kind which = 0; which < KINDS; which++) {
        wk_weights *narrow = wk_weights_new(WK_BF16, NULL), *wide = wk_weights_new(WK_F32, NULL);
        assert_tensor(wk_sum(wk_forward(layer_of(which, narrow), input_of(which, WK_BF16)), WK_ALL_DIMS, false),
                      WK_BF16, WK_NO_DIMS);
        assert_ok(wk_weights_save(narrow, path));
        wk_weights *opened = wk_weights_open(path, WK_F32, NULL);
        wk_layer *from_file = layer_of(which, opened), *loaded = layer_of(which, wide);
        assert_ok(wk_weights_load(wide, path));
        wk_weights_set_training(wide, false);
        wk_tensor *x = input_of(which, WK_F32), *expected = wk_forward(loaded, x);
        assert_false(wk_requires_grad(wk_forward(from_file, x)));
        assert_close(wk_forward(from_file, x), expected, 1e-5);

        assert_ok(wk_weights_set_trainable(opened, "*", true));
        assert_ok(wk_backward(wk_add(loss_of(wk_forward(from_file, x)), loss_of(expected))));
        const char *name;
        for (size_t i = 0; (name = wk_weights_name_at(wide, i)); i++) {
            wk_tensor *ours = wk_weights_get_raw(opened, name), *theirs = wk_weights_get_raw(wide, name);
            assert_int_equal(wk_requires_grad(ours), wk_requires_grad(theirs));
            if (wk_requires_grad(theirs)) assert_close(wk_grad_of(ours), wk_grad_of(theirs), 1e-4);
        }
    }
}

TEST(meta_gives_the_shapes_of_the_cpu) {
    wk_device *meta = wk_device_open("meta");
    for (kind which = 0; which < KINDS; which++) {
        wk_tensor *x = input_of(which, WK_F32), *real = wk_forward(layer_of(which, wk_weights_new(WK_F32, NULL)), x);
        wk_tensor *checked = wk_forward(layer_of(which, wk_weights_new(WK_F32, meta)), wk_to_device(x, meta));
        assert_tensor(checked, WK_F32, wk_shape_of(real));
        assert_ok(wk_backward(loss_of(checked)));
    }
}

TEST(the_strict_policies_do_not_judge_what_a_layer_does_inside) {
    for (kind which = 0; which < KINDS; which++) {
        wk_tensor *x = input_of(which, WK_F32);
        wk_scope scope = wk_scope_begin();
        wk_set_promotion(WK_REFUSE);
        wk_set_broadcasting(WK_REFUSE);
        assert_ok(wk_backward(loss_of(wk_forward(layer_of(which, wk_weights_new(WK_F32, NULL)), x))));
        wk_scope_end(scope);
    }
}

TEST(a_layer_keeps_all_that_it_needs_alive) {
    for (kind which = 0; which < KINDS; which++) {
        wk_scope scope = wk_scope_begin();
        wk_layer *layer = layer_of(which, wk_weights_new(WK_F32, NULL));
        wk_tensor *before = wk_keep(wk_detach(wk_forward(layer, input_of(which, WK_F32))));
        layer = wk_scope_return(scope, layer);
        assert_close(wk_forward(layer, input_of(which, WK_F32)), before, 0);
        wk_release(before);
    }
}

TEST(the_first_failure_travels_through) {
    void *failed = wk_fail(WK_ERROR_IO, "mine", "the first cause");
    for (kind which = 0; which < KINDS; which++) {
        wk_layer *layer = layer_of(which, wk_weights_new(WK_F32, NULL));
        assert_refused(wk_forward(layer_of(which, failed), input_of(which, WK_F32)), WK_ERROR_IO, "the first cause");
        assert_refused(wk_forward(layer, failed), WK_ERROR_IO, "the first cause");
        assert_refused(wk_forward(layer_of(which, NULL), input_of(which, WK_F32)), WK_ERROR_ARGUMENT, "weights");
        assert_refused(wk_forward(layer, NULL), WK_ERROR_ARGUMENT, "input is NULL");
    }
}

TEST(an_input_that_does_not_fit_is_refused_with_the_layers_path) {
    for (kind which = 0; which < KINDS; which++) {
        wk_layer *layer = layer_of(which, wk_weights_sub(wk_weights_new(WK_F32, NULL), "net"));
        wk_tensor *wrong[] = {wk_ones(WK_DIMS(5, 5, 5, 5, 5, 5), WK_F32, NULL), wk_ones(WK_NO_DIMS, WK_F32, NULL)};
        for (size_t i = 0; i < COUNT_OF(wrong); i++) {
            wk_tensor *result = wk_forward(layer, wrong[i]);
            assert_refused(result, WK_ERROR_SHAPE, "net");
            assert_memory_equal(wk_error_path(result), "net", 3);
        }
    }
}

static const void *build_and_train(void *context) {
    kind which = *(kind *)context;
    wk_tensor *x = wk_ones(which < BATCH_NORM ? WK_DIMS(1, 2, 3, 3, 3) : WK_DIMS(2, 2, 4), WK_F32, NULL);
    for (int axes = 3; which < BATCH_NORM && axes > (int)which % 3 + 1; axes--) x = wk_select(x, 2, 0);
    return wk_backward(loss_of(wk_forward(layer_of(which, wk_weights_new(WK_F32, NULL)), x)));
}

TEST(every_allocation_may_fail) {
    for (kind which = 0; which < KINDS; which++)
        assert_true(sweep_faults(FAULT_ALLOCATE, build_and_train, &which) > 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(gradients_match_finite_differences),
        CASE(narrow_frozen_weights_compute_and_later_train_as_wide_ones),
        CASE(meta_gives_the_shapes_of_the_cpu),
        CASE(the_strict_policies_do_not_judge_what_a_layer_does_inside),
        CASE(a_layer_keeps_all_that_it_needs_alive),
        CASE(the_first_failure_travels_through),
        CASE(an_input_that_does_not_fit_is_refused_with_the_layers_path),
        CASE(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
