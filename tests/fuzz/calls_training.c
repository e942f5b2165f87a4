/* The table of fuzz_calls for gradients, layers, optimizers and the cache. */
#include "fuzz/calls.h"

/* ---- Functions of the program's own, of which the later ones misbehave ---- */

static void *any_manner(void) {
    static char manners[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return &PICK(manners);
}

static wk_list *own_function(const wk_list *inputs, void *manner) {
    wk_tensor *first = wk_list_get(inputs, 0), *last = wk_list_get(inputs, wk_list_count(inputs) - 1);
    switch (*(char *)manner) {
    case 0: return WK_LIST(wk_mul(wk_tanh(first), last));
    case 1: return WK_LIST(wk_dropout(wk_exp(first), 0.5, true), last);
    case 2: return wk_checkpoint(own_function, WK_LIST(wk_sin(first), last), (char *)manner - 2, NULL);
    case 3: return wk_gradients(WK_LIST(wk_sum(wk_square(first), WK_ALL_DIMS, false)), WK_LIST(first), NULL);
    case 4: wk_release(wk_sigmoid_(first)); return WK_LIST(wk_square(first));
    case 5: return WK_LIST(wk_mul(first, current.own->tensors[0])); /* another tensor when it runs again */
    case 6: return (wk_list *)first;
    default: return NULL;
    }
}

static void own_backward(const wk_list *grads, const wk_list *saved, const bool *needed, wk_tensor **input_grads,
                         void *manner) {
    if (!needed[0]) return;
    wk_tensor *grad = wk_list_get(grads, 0);
    switch (*(char *)manner) {
    case 0: input_grads[0] = grad; break;
    case 1: input_grads[0] = wk_mul(grad, wk_list_get(saved, 0)); break;
    case 2: input_grads[0] = wk_list_get(saved, 0); break;
    case 3: input_grads[0] = wk_int(1); break;
    case 4: input_grads[0] = (wk_tensor *)wk_neg_(grad); break;
    case 5: input_grads[0] = (wk_tensor *)wk_list_of(NULL, 0); break;
    default: break;
    }
}

static wk_tensor *own_layer(const wk_tensor *input, void *manner) {
    return wk_list_get(own_function(WK_LIST(input), manner), 0);
}

/* ---- Gradients ---- */

static wk_error *backward_from_sum(const wk_tensor *t) { return wk_backward(wk_sum(t, WK_ALL_DIMS, false)); }

/* With respect to the pooled tensors, twice over. */
static wk_list *second_order(const wk_tensor *t) {
    wk_list *inputs = wk_list_of(NULL, 0);
    for (int i = POOLED_TENSORS - 1; i > 0; i--)
        if (wk_requires_grad(current.own->tensors[i])) wk_release(wk_list_append(inputs, current.own->tensors[i]));
    current.has_history = true;
    wk_backward_options options = {sizeof options, WK_LIST(t), true, true, true};
    wk_list *grads = wk_gradients(WK_LIST(t), inputs, &options);
    for (size_t i = 0; i < wk_list_count(grads); i++)
        if (wk_numel(wk_list_get(grads, i)) <= MOST_ELEMENTS) wk_release(backward_from_sum(wk_list_get(grads, i)));
    return grads;
}

static wk_list *small_doubles(void) {
    wk_tensor *t = wk_detach(wk_cast(any_within(8), WK_F64));
    wk_release(wk_requires_grad_(t, true));
    return WK_LIST(t);
}

#define BACKWARD_OPTIONS OPTIONS(wk_backward_options, FLAG ? NULL : any_list(), FLAG, FLAG, FLAG)

static void gradient_calls(void) {
    CALL((T), wk_backward);
    CALL((T), second_order);
    CALL((V, FLAG), wk_requires_grad_);
    CALL_PLAIN((V), wk_requires_grad, wk_is_leaf);
    CALL((V), wk_grad_of);
    CALL((V, O), wk_set_grad);
    CALL((V), wk_retain_grad);
    CALL((any_list(), BACKWARD_OPTIONS), wk_backward_with);
    CALL((any_list(), any_list(), BACKWARD_OPTIONS), wk_gradients);
    CALL((own_function, any_list(), any_manner(), NULL), wk_checkpoint);
    CALL((any_list(), any_list(), FLAG ? any_list() : NULL,
          OPTIONS(wk_custom_gradient, "own", own_backward, any_manner(), NULL)),
         wk_attach_gradient);
    CALL((own_function, small_doubles(), any_manner(), OPTIONS(wk_gradcheck_options, R, R, R, I)), wk_gradcheck);
}

/* ---- Layers ---- */

static wk_weights *new_weights(void) {
    wk_release(current.own->weights);
    current.own->weights = wk_keep(wk_weights_new(any_dtype(), current.own->device));
    return or_unsound(current.own->weights);
}

static wk_layer *any_layer(void) { return or_unsound(current.own->layers[any_byte() % POOLED_LAYERS]); }

/* Mostly the last size of the tensors that are easiest to come by. */
static int64_t any_width(void) { return FLAG ? I : stretched(4); }

#define W new_weights()
#define L any_layer()
#define F any_width()
#define MASKS OPTIONS(wk_masks, O, O, FLAG)
#define TRANSFORMER_OPTIONS OPTIONS(wk_transformer_options, I, R, R, FLAG ? L : NULL, FLAG, FLAG, FLAG, FLAG)

static void layer_calls(void) {
    CALL((W, F, I, FLAG), wk_nn_linear, wk_nn_linear_transposed);
    CALL((W, F, I, FLAG ? I : WK_NONE), wk_nn_embedding);
    CALL((W, F, I, D, D, D, OPTIONS(wk_conv_options, D, FLAG ? D : WK_DIMS(0), I, any_choice(4), FLAG)), wk_nn_conv1d,
         wk_nn_conv2d, wk_nn_conv3d, wk_nn_conv_transpose1d, wk_nn_conv_transpose2d, wk_nn_conv_transpose3d);
    CALL((W, any_shape(), R, FLAG), wk_nn_layer_norm);
    CALL((W, any_shape(), R), wk_nn_rms_norm);
    CALL((W, I, F, R, FLAG), wk_nn_group_norm);
    CALL((W, F, OPTIONS(wk_batch_norm_options, R, R, FLAG, FLAG)), wk_nn_batch_norm);
    CALL((W, F, OPTIONS(wk_instance_norm_options, R, R, FLAG, FLAG)), wk_nn_instance_norm1d, wk_nn_instance_norm2d,
         wk_nn_instance_norm3d);
    CALL((W, R), wk_nn_dropout, wk_nn_channel_dropout);
    CALL((D, POOL_OPTIONS), wk_nn_max_pool1d, wk_nn_max_pool2d, wk_nn_max_pool3d, wk_nn_avg_pool1d, wk_nn_avg_pool2d,
         wk_nn_avg_pool3d);
    CALL((D), wk_nn_adaptive_avg_pool1d, wk_nn_adaptive_avg_pool2d, wk_nn_adaptive_avg_pool3d);
    CALL((A, A), wk_nn_flatten);
    CALL((FLAG ? NULL : wk_silu), wk_nn_activation);
    CALL((any_choice(2)), wk_nn_gelu);
    CALL((R), wk_nn_leaky_relu);
    CALL((W, I, R), wk_nn_prelu);
    CALL((own_layer, any_manner(), NULL), wk_nn_function);
    CALL((W, (const wk_layer *[]){L, L}, any_byte() % 3), wk_nn_sequential);
    CALL((W, F, I, OPTIONS(wk_multihead_options, F, F, R, FLAG, FLAG, FLAG, FLAG)), wk_nn_multihead_attention);
    CALL((W, F, I, TRANSFORMER_OPTIONS), wk_nn_transformer_encoder_layer, wk_nn_transformer_decoder_layer);
    CALL((W, F, I, I, TRANSFORMER_OPTIONS), wk_nn_transformer_encoder, wk_nn_transformer_decoder);
    CALL((W, F, I, OPTIONS(wk_recurrent_options, I, FLAG ? I : 0, R, FLAG, FLAG, FLAG, FLAG)), wk_nn_rnn, wk_nn_lstm,
         wk_nn_gru);
}

typedef enum { LINEAR, ATTENTION, ENCODER, DECODER, RECURRENT } layer_kind;

/* In a program that has made no layer yet, one of the kind that the call takes. */
static wk_layer *layer_like(layer_kind kind) {
    if (current.own->layers[0]) return any_layer();
    wk_transformer_options small = WK_TRANSFORMER_DEFAULTS;
    small.dim_feedforward = 3;
    int64_t width = stretched(4);
    switch (kind) {
    case LINEAR: return wk_nn_linear(W, width, width, true);
    case ATTENTION: return wk_nn_multihead_attention(W, width, stretched(2), NULL);
    case ENCODER: return wk_nn_transformer_encoder_layer(W, width, 1, &small);
    case DECODER: return wk_nn_transformer_decoder_layer(W, width, 1, &small);
    default: return wk_nn_lstm(W, width, stretched(3), NULL);
    }
}

static wk_weights *any_weights(void) {
    if (!current.own->weights) got_layer(layer_like(LINEAR));
    return or_unsound(current.own->weights);
}

static void forward_calls(void) {

    CALL(((const wk_layer *[]){layer_like(LINEAR), layer_like(LINEAR), L, L}, any_byte() % 5, any_steps()),
         wk_forward_each);
    CALL((layer_like(LINEAR), any_steps(), any_choice(4)), wk_forward_activated);
    CALL((layer_like(LINEAR), layer_like(LINEAR), any_steps(), any_choice(4)), wk_forward_gated);
    CALL((layer_like(LINEAR), any_steps(), T), wk_forward_residual);
    CALL((layer_like(LINEAR), any_steps(), O, any_choice(4)), wk_forward_normalized);
    CALL((layer_like(ATTENTION), T, T, T, MASKS), wk_forward_attention);
    CALL((layer_like(ATTENTION), T, T, MASKS), wk_attention_weights);
    CALL((layer_like(ENCODER), any_steps(), MASKS), wk_forward_encoder);
    CALL((layer_like(DECODER), any_steps(), T, MASKS, MASKS), wk_forward_decoder);
    CALL((layer_like(RECURRENT), any_steps(), O, O, FLAG ? X : NULL), wk_forward_recurrent);
    CALL_PLAIN((any_weights(), FLAG), wk_weights_set_training);
    CALL((any_weights(), "*", FLAG), wk_weights_set_trainable);
    CALL((any_weights(), OPTIONS(wk_lora_options, I, R, R, FLAG, FLAG ? "*" : NULL)), wk_lora_add);
    CALL((any_weights()), wk_lora_merge);
}

/* ---- Optimizers and the cache ---- */

static wk_list *any_parameters(void) {
    current.has_history = true;
    return FLAG ? wk_weights_trainable(current.own->weights) : any_list();
}

static wk_optimizer *any_optimizer(void) {
    current.has_history = true;
    if (!current.own->optimizer) got_optimizer(wk_adam(WK_LIST(current.own->tensors[POOLED_TENSORS - 1]), NULL));
    return or_unsound(current.own->optimizer);
}

static const char *any_setting(void) {
    static const char *const names[] = {"lr", "momentum", "eps", "amsgrad", "centered", "weight_decay", "", NULL};
    return PICK(names);
}

static wk_error *stored_and_restored(wk_optimizer *optimizer) {
    wk_weights *state = wk_weights_new(WK_F32, any_device());
    wk_error *error = wk_optimizer_store(optimizer, state);
    return error ? error : wk_optimizer_restore(optimizer, state);
}

static wk_cache *any_cache(void) {
    current.has_history = true;
    return or_unsound(current.own->cache);
}

#define KEYS (FLAG ? V : wk_unsqueeze(any_image(2, 3), 0))
#define P any_parameters()
#define SCHEDULE OPTIONS(wk_schedule, any_choice(5), I, I, I, R, R, R)

static void optimizer_calls(void) {
    CALL((P, OPTIONS(wk_sgd_options, R, R, R, R, FLAG)), wk_sgd);
    CALL((P, OPTIONS(wk_adam_options, R, R, R, R, R, FLAG)), wk_adam);
    CALL((P, OPTIONS(wk_adamw_options, R, R, R, R, R, FLAG)), wk_adamw);
    CALL((P, OPTIONS(wk_rmsprop_options, R, R, R, R, R, FLAG)), wk_rmsprop);
    CALL((P, OPTIONS(wk_adagrad_options, R, R, R, R, R)), wk_adagrad);
    CALL((P, OPTIONS(wk_muon_options, R, R, R, FLAG, R, R, R, R, any_choice(3), I)), wk_muon);
    CALL((any_optimizer()), wk_optimizer_zero_grad, stored_and_restored);
    CALL((any_optimizer()), wk_optimizer_parameters);
    CALL((any_optimizer(), FLAG ? any_optimizer() : wk_adam(P, NULL)), wk_optimizer_add_groups);
    CALL((any_optimizer(), (size_t)I - 1, any_setting(), R), wk_optimizer_set);
    CALL((any_optimizer(), SCHEDULE), wk_optimizer_set_schedule);
    CALL_PLAIN((any_optimizer()), wk_optimizer_steps);
    CALL_PLAIN((any_optimizer()), wk_optimizer_group_count);
    CALL_PLAIN((any_optimizer(), (size_t)I - 1, any_setting()), wk_optimizer_get);
    CALL_PLAIN((any_optimizer(), (size_t)I - 1), wk_optimizer_lr);
    CALL_PLAIN((SCHEDULE, I), wk_schedule_factor);
    CALL((P, R, R), wk_clip_grad_norm_);
    CALL((P, R), wk_clip_grad_value_);
    CALL((any_cache(), I, KEYS, KEYS), wk_cache_update);
    CALL((any_cache(), I), wk_cache_truncate);
    CALL_PLAIN((any_cache()), wk_cache_length);
}

static void change_modes(unsigned modes) { current.own->modes = (uint8_t)modes; }

void training_calls(void) {
    CALL((L, any_steps()), wk_forward);
    CALL((T), backward_from_sum);
    CALL((current.own->optimizer), wk_optimizer_step);
    gradient_calls();
    CALL_PLAIN((any_byte()), change_modes);
    layer_calls();
    forward_calls();
    optimizer_calls();
}
