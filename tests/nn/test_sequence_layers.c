/* Attention, transformers and recurrent layers: values worked out from their formulas, and refusals. */
#include "support/support.h"

static wk_weights *new_weights(void) { return wk_weights_new(WK_F64, NULL); }
static wk_tensor *noise(wk_dims shape) { return sample(shape, WK_F64, -1, 1, 1); }
static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

/* One head of width 1, whose projections change nothing. */
static wk_layer *plain_attention(void) {
    wk_weights *weights = new_weights();
    assert_ok(wk_weights_set(weights, "in_proj_weight", wk_ones(WK_DIMS(3, 1), WK_F64, NULL)));
    assert_ok(wk_weights_set(weights, "out_proj.weight", wk_ones(WK_DIMS(1, 1), WK_F64, NULL)));
    return wk_nn_multihead_attention(weights, 1, 1, NULL);
}

TEST(attention_mixes_the_values_that_no_mask_hides) {
    wk_layer *layer = plain_attention();
    wk_tensor *query = wk_ones(WK_DIMS(2, 1), WK_F64, NULL), *key = TENSOR(WK_F64, WK_DIMS(2, 1), 0, log(3));
    wk_tensor *value = TENSOR(WK_F64, WK_DIMS(2, 1), 4, 8);
    assert_values_near(wk_attention_weights(layer, query, key, NULL), 1e-12, 0.25, 0.75, 0.25, 0.75);
    assert_values_near(wk_forward_attention(layer, query, key, value, NULL), 1e-12, 7, 7);
    wk_masks masks = WK_MASKS_DEFAULTS;
    masks.attn_mask = TENSOR(WK_F64, WK_DIMS(2, 2), 0, 0, log(3), 0);
    assert_values_near(wk_forward_attention(layer, query, key, value, &masks), 1e-12, 7, 6);
    masks.is_causal = true;
    assert_values_near(wk_forward_attention(layer, query, key, value, &masks), 1e-12, 4, 6);
    masks.key_padding_mask = TENSOR(WK_BOOL, WK_DIMS(2), 1, 0);
    assert_values_near(wk_forward_attention(layer, query, key, value, &masks), 1e-12, 0, 8);
}

TEST(bad_attention_is_refused) {
    assert_refused(wk_nn_multihead_attention(new_weights(), 6, 4, NULL), WK_ERROR_ARGUMENT, "num_heads (4)", "(6)");
    assert_refused(wk_nn_multihead_attention(new_weights(), 6, 0, NULL), WK_ERROR_ARGUMENT, "num_heads (0)");
    assert_refused(wk_nn_multihead_attention(new_weights(), INT64_MAX, 1, NULL), WK_ERROR_ARGUMENT, "embed_dim");
    wk_layer *layer = wk_nn_multihead_attention(new_weights(), 4, 2, NULL);
    wk_tensor *x = noise(WK_DIMS(3, 2, 4)), *longer = noise(WK_DIMS(5, 2, 4)), *alone = noise(WK_DIMS(3, 1, 4));
    assert_refused(wk_forward(layer, noise(WK_DIMS(3, 2, 5))), WK_ERROR_SHAPE, "(length, batch, 4)", "[3, 2, 5]");
    assert_refused(wk_forward_attention(layer, x, x, longer, NULL), WK_ERROR_SHAPE, "3 keys", "5 values");
    assert_refused(wk_forward_attention(layer, x, alone, alone, NULL), WK_ERROR_SHAPE, "batch of 2", "the key of 1");
    assert_refused(wk_forward_attention(layer, x, x, NULL, NULL), WK_ERROR_ARGUMENT, "value");
    assert_refused(wk_forward_attention(wk_nn_flatten(0, 1), x, x, x, NULL), WK_ERROR_ARGUMENT, "not multi-head");
    assert_refused(wk_attention_weights(NULL, x, x, NULL), WK_ERROR_ARGUMENT, "layer");
    wk_masks masks = WK_MASKS_DEFAULTS;
    masks.key_padding_mask = wk_ones(WK_DIMS(2, 3), WK_I64, NULL); /* transformers' kind, where 1 means the opposite */
    assert_refused(wk_forward_attention(layer, x, x, x, &masks), WK_ERROR_DTYPE, "true hides");
    masks.key_padding_mask = wk_ones(WK_DIMS(3, 2), WK_BOOL, NULL);
    assert_refused(wk_forward_attention(layer, x, x, x, &masks), WK_ERROR_SHAPE, "key_padding_mask must be [2, 3]");
    masks.attn_mask = noise(WK_DIMS(2, 3, 3));
    assert_refused(wk_forward_attention(layer, x, x, x, &masks), WK_ERROR_SHAPE, "[3, 3] or [4, 3, 3]");
}

static wk_transformer_options small(void) {
    wk_transformer_options options = WK_TRANSFORMER_DEFAULTS;
    options.dim_feedforward = 8;
    options.dropout = 0;
    return options;
}

TEST(a_causal_transformer_does_not_see_ahead) {
    wk_transformer_options options = small();
    wk_layer *encoder = wk_nn_transformer_encoder(new_weights(), 4, 2, 2, &options);
    wk_layer *decoder = wk_nn_transformer_decoder(new_weights(), 4, 2, 2, &options);
    wk_masks causal = WK_MASKS_DEFAULTS;
    causal.is_causal = true;
    wk_tensor *x = noise(WK_DIMS(5, 2, 4)), *start = wk_narrow(x, 0, 0, 3), *memory = noise(WK_DIMS(2, 2, 4));
    assert_close(wk_narrow(wk_forward_encoder(encoder, x, &causal), 0, 0, 3),
                 wk_forward_encoder(encoder, start, &causal), 1e-12);
    assert_close(wk_narrow(wk_forward_decoder(decoder, x, memory, &causal, NULL), 0, 0, 3),
                 wk_forward_decoder(decoder, start, memory, &causal, NULL), 1e-12);
    wk_tensor *change = wk_sub(wk_narrow(wk_forward(encoder, x), 0, 0, 3), wk_forward(encoder, start));
    assert_true(wk_item(wk_amax(change, WK_ALL_DIMS, false)) > 1e-3);
}

TEST(bad_transformers_are_refused) {
    wk_transformer_options options = small();
    wk_layer *encoder = wk_nn_transformer_encoder(new_weights(), 4, 2, 1, &options);
    wk_layer *decoder = wk_nn_transformer_decoder(new_weights(), 4, 2, 1, &options);
    wk_tensor *x = noise(WK_DIMS(3, 4));
    assert_refused(wk_forward(decoder, x), WK_ERROR_ARGUMENT, "wk_forward_decoder");
    assert_refused(wk_forward_decoder(decoder, x, NULL, NULL, NULL), WK_ERROR_ARGUMENT, "memory is NULL");
    assert_refused(wk_forward_decoder(encoder, x, x, NULL, NULL), WK_ERROR_ARGUMENT, "not a transformer decoder");
    assert_refused(wk_forward_encoder(decoder, x, NULL), WK_ERROR_ARGUMENT, "not a transformer encoder");
    assert_refused(wk_forward_decoder(decoder, x, noise(WK_DIMS(3, 5)), NULL, NULL), WK_ERROR_SHAPE,
                   "layers.0.multihead_attn");
    assert_refused(wk_nn_transformer_encoder_layer(new_weights(), 4, 3, NULL), WK_ERROR_ARGUMENT, "nhead (3)");
    assert_refused(wk_nn_transformer_encoder(new_weights(), 4, 2, 0, NULL), WK_ERROR_ARGUMENT, "num_layers");
    options.final_norm = true;
    assert_refused(wk_nn_transformer_decoder_layer(new_weights(), 4, 2, &options), WK_ERROR_ARGUMENT, "final_norm");
}

/* A cell of size 1, in which gate g gets g times the input plus the hidden state, counting from 1. */
static wk_weights *counting_gates(int64_t gates) {
    wk_weights *weights = new_weights();
    wk_tensor *counts = wk_arange(wk_int(1), wk_int(gates + 1), NULL, WK_F64, NULL);
    assert_ok(wk_weights_set(weights, "weight_ih_l0", wk_unsqueeze(counts, 1)));
    assert_ok(wk_weights_set(weights, "weight_hh_l0", wk_ones(WK_DIMS(gates, 1), WK_F64, NULL)));
    return weights;
}

TEST(cells_follow_their_formulas_and_order_of_gates) {
    wk_recurrent_options options = WK_RECURRENT_DEFAULTS;
    options.bias = false;
    double x = 0.3, h = -0.2, c = 0.7;
    wk_tensor *input = TENSOR(WK_F64, WK_DIMS(1, 1), x), *hidden = TENSOR(WK_F64, WK_DIMS(1, 1), h);
    assert_values_near(wk_forward(wk_nn_rnn(counting_gates(1), 1, 1, &options), TENSOR(WK_F64, WK_DIMS(2, 1), x, h)),
                       1e-12, tanh(x), tanh(h + tanh(x)));

    wk_recurrent_result gru =
        wk_forward_recurrent(wk_nn_gru(counting_gates(3), 1, 1, &options), input, hidden, NULL, NULL);
    double update = sigmoid(2 * x + h);
    assert_values_near(gru.hidden, 1e-12, (1 - update) * tanh(3 * x + sigmoid(x + h) * h) + update * h);
    assert_null(gru.cell);

    wk_layer *layer = wk_nn_lstm(counting_gates(4), 1, 1, &options);
    wk_recurrent_result lstm = wk_forward_recurrent(layer, input, hidden, TENSOR(WK_F64, WK_DIMS(1, 1), c), NULL);
    double cell = sigmoid(2 * x + h) * c + sigmoid(x + h) * tanh(3 * x + h);
    assert_values_near(lstm.cell, 1e-12, cell);
    assert_values_near(lstm.output, 1e-12, sigmoid(4 * x + h) * tanh(cell));
}

static wk_layer *deep_lstm(void) {
    wk_recurrent_options options = WK_RECURRENT_DEFAULTS;
    options.num_layers = 2;
    options.bidirectional = true;
    return wk_nn_lstm(new_weights(), 2, 3, &options);
}

TEST(a_padded_sequence_gives_what_it_gives_alone) {
    wk_layer *lstm = deep_lstm();
    wk_tensor *x = noise(WK_DIMS(4, 2, 2)), *second = wk_select(x, 1, 1);
    assert_ok(wk_fill_(wk_narrow(second, 0, 2, 2), wk_float(NAN)));
    wk_recurrent_result both = wk_forward_recurrent(lstm, x, NULL, NULL, TENSOR(WK_I32, WK_DIMS(2), 4, 2));
    wk_recurrent_result alone = wk_forward_recurrent(lstm, wk_narrow(second, 0, 0, 2), NULL, NULL, NULL);
    assert_close(wk_select(both.output, 1, 1), wk_pad(alone.output, WK_DIMS(0, 0, 0, 2), WK_PAD_CONSTANT, NULL), 1e-12);
    assert_close(wk_select(both.hidden, 1, 1), alone.hidden, 1e-12);
    assert_close(wk_select(both.cell, 1, 1), alone.cell, 1e-12);
}

TEST(bad_recurrent_layers_are_refused) {
    assert_refused(wk_nn_gru(new_weights(), 2, 0, NULL), WK_ERROR_ARGUMENT, "hidden_size");
    wk_recurrent_options options = WK_RECURRENT_DEFAULTS;
    options.proj_size = 3;
    assert_refused(wk_nn_gru(new_weights(), 2, 4, &options), WK_ERROR_ARGUMENT, "only wk_nn_lstm");
    assert_refused(wk_nn_lstm(new_weights(), 2, 3, &options), WK_ERROR_ARGUMENT, "proj_size (3)");
    options.relu = true;
    assert_refused(wk_nn_lstm(new_weights(), 2, 4, &options), WK_ERROR_ARGUMENT, "only wk_nn_rnn");

    wk_layer *lstm = deep_lstm(), *gru = wk_nn_gru(new_weights(), 2, 3, NULL);
    wk_tensor *x = noise(WK_DIMS(4, 2, 2)), *state = noise(WK_DIMS(1, 2, 3));
    assert_refused(wk_forward(lstm, noise(WK_DIMS(0, 2, 2))), WK_ERROR_SHAPE, "length of 0");
    assert_refused(wk_forward_recurrent(lstm, x, state, NULL, NULL).cell, WK_ERROR_SHAPE, "hidden", "[4, 2, 3]");
    assert_refused(wk_forward_recurrent(gru, x, NULL, state, NULL).hidden, WK_ERROR_ARGUMENT, "only an LSTM");
    assert_refused(wk_forward_recurrent(gru, x, wk_cast(state, WK_F32), NULL, NULL).output, WK_ERROR_DTYPE, "f32");
    assert_refused(wk_forward_recurrent(plain_attention(), x, NULL, NULL, NULL).cell, WK_ERROR_ARGUMENT,
                   "not recurrent");
    const struct {
        wk_tensor *lengths;
        wk_error_kind kind;
        const char *reason;
    } cases[] = {{TENSOR(WK_I64, WK_DIMS(2), 4, 0), WK_ERROR_ARGUMENT, "a length is 0"},
                 {TENSOR(WK_U8, WK_DIMS(2), 5, 1), WK_ERROR_ARGUMENT, "a length is 5"},
                 {TENSOR(WK_I64, WK_DIMS(1), 4), WK_ERROR_SHAPE, "lengths must be (batch)"},
                 {TENSOR(WK_F32, WK_DIMS(2), 4, 4), WK_ERROR_DTYPE, "integers"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(wk_forward_recurrent(gru, x, NULL, NULL, cases[i].lengths).output, cases[i].kind,
                       cases[i].reason);
}

static const void *run_with_lengths(void *lstm) {
    wk_tensor *x = wk_ones(WK_DIMS(2, 1, 1), WK_F64, NULL);
    wk_recurrent_result r = wk_forward_recurrent(lstm, x, NULL, NULL, wk_ones(WK_DIMS(1), WK_I64, NULL));
    assert_true(wk_failed(r.output) == wk_failed(r.hidden) && wk_failed(r.output) == wk_failed(r.cell));
    return r.output;
}

static const void *attend_with_masks(void *layer) {
    wk_tensor *x = wk_ones(WK_DIMS(2, 1), WK_F64, NULL);
    wk_masks masks = {sizeof masks, wk_ones(WK_DIMS(2, 2), WK_F32, NULL), wk_zeros(WK_DIMS(2), WK_BOOL, NULL), true};
    return wk_add(wk_attention_weights(layer, x, x, &masks), wk_forward_attention(layer, x, wk_neg(x), x, &masks));
}

TEST(every_allocation_may_fail) {
    assert_true(sweep_faults(FAULT_ALLOCATE, run_with_lengths, wk_nn_lstm(new_weights(), 1, 1, NULL)) > 50);
    assert_true(sweep_faults(FAULT_ALLOCATE, attend_with_masks, plain_attention()) > 50);
}

TEST(keys_and_values_of_other_widths_have_their_own_weights) {
    wk_weights *weights = wk_weights_new(WK_F32, NULL);
    wk_multihead_options options = {sizeof options, 3, 5};
    wk_layer *layer = wk_nn_multihead_attention(weights, 4, 2, &options);
    wk_tensor *value = sample(WK_DIMS(1, 5), WK_F32, -1, 1, 1);
    wk_tensor *result = wk_forward_attention(layer, sample(WK_DIMS(1, 4), WK_F32, -1, 1, 2),
                                             sample(WK_DIMS(1, 3), WK_F32, -1, 1, 3), value, NULL);
    /* A lone key gets all the weight. */
    wk_tensor *projected = wk_linear(value, wk_weights_get(weights, "v_proj_weight", WK_DIMS(4, 5)), NULL);
    assert_close(result, wk_linear(projected, wk_weights_get_raw(weights, "out_proj.weight"), NULL), 1e-6);
    assert_tensor(wk_weights_get_raw(weights, "k_proj_weight"), WK_F32, WK_DIMS(4, 3));
}

TEST(a_stack_has_at_most_4096_layers) {
    wk_weights *weights = wk_weights_new(WK_F32, wk_device_open("meta"));
    wk_recurrent_options options = WK_RECURRENT_DEFAULTS;
    options.num_layers = 4096;
    assert_ok(wk_nn_rnn(weights, 1, 1, &options));
    options.num_layers++;
    assert_refused(wk_nn_gru(weights, 1, 1, &options), WK_ERROR_LIMIT, "num_layers is 4097, and the most is 4096");
    assert_refused(wk_nn_transformer_encoder(weights, 2, 1, INT32_MAX, NULL), WK_ERROR_LIMIT, "the most is 4096");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(attention_mixes_the_values_that_no_mask_hides),
        CASE(bad_attention_is_refused),
        CASE(a_causal_transformer_does_not_see_ahead),
        CASE(bad_transformers_are_refused),
        CASE(cells_follow_their_formulas_and_order_of_gates),
        CASE(a_padded_sequence_gives_what_it_gives_alone),
        CASE(bad_recurrent_layers_are_refused),
        CASE(every_allocation_may_fail),
        CASE(keys_and_values_of_other_widths_have_their_own_weights),
        CASE(a_stack_has_at_most_4096_layers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
