/* Fits a curve to noisy measurements, with a loop of its own. The measurements are doubles, as they come from most
 * files, and the network computes in f32: the loss takes the two as they are. */
#include <stdio.h>
#include <wick/wick.h>

enum { ROWS = 1024, HIDDEN = 32, EPOCHS = 40 };

static const double noise = 0.1;

typedef struct {
    wk_tensor *inputs; /* f32 (rows, 1) */
    wk_tensor *labels; /* f64 (rows, 1) */
} measurements;

static measurements measure(void) {
    wk_tensor *x = wk_sub(wk_mul(wk_rand(WK_DIMS(ROWS, 1), WK_F64, NULL), wk_float(4)), wk_float(2));
    wk_tensor *errors = wk_mul(wk_randn(WK_DIMS(ROWS, 1), WK_F64, NULL), wk_float(noise));
    return (measurements){wk_cast(x, WK_F32), wk_add(wk_sin(wk_mul(x, wk_float(2))), errors)};
}

static wk_error *train_an_epoch(const wk_layer *model, wk_optimizer *optimizer, wk_loader *loader) {
    wk_error *error = NULL;
    for (bool more = true; more && !error;) {
        wk_scope step = wk_scope_begin();
        wk_list *batch = wk_loader_next(loader); /* NULL ends an epoch */
        more = batch != NULL;
        if (more) {
            wk_tensor *guess = wk_forward(model, wk_list_get(batch, 0));
            error = wk_backward(wk_mse_loss(guess, wk_list_get(batch, 1), WK_REDUCE_MEAN));
            if (!error) error = wk_optimizer_step(optimizer);
            if (!error) error = wk_optimizer_zero_grad(optimizer);
        }
        error = wk_scope_return(step, error);
    }
    return error;
}

/* The root mean square error on measurements that training never saw. */
static wk_tensor *fit_and_test(void) {
    measurements training = measure(), test = measure();
    wk_loader_options batches = WK_LOADER_DEFAULTS;
    batches.batch_size = 32;
    batches.shuffle = true;
    wk_loader *loader = wk_loader_new(wk_dataset_from_tensors(WK_LIST(training.inputs, training.labels)), &batches);

    wk_weights *weights = wk_weights_new(WK_F32, NULL);
    wk_layer *hidden = wk_nn_linear(wk_weights_sub(weights, "hidden"), 1, HIDDEN, true);
    wk_layer *output = wk_nn_linear(wk_weights_sub(weights, "output"), HIDDEN, 1, true);
    wk_layer *model = WK_SEQUENTIAL(weights, hidden, wk_nn_activation(wk_tanh), output);

    wk_adamw_options adamw = WK_ADAMW_DEFAULTS;
    adamw.lr = 0.05;
    wk_optimizer *optimizer = wk_adamw(wk_weights_trainable(weights), &adamw);
    wk_schedule schedule = WK_SCHEDULE_DEFAULTS;
    schedule.kind = WK_SCHEDULE_COSINE;
    schedule.total_steps = EPOCHS * wk_loader_length(loader);

    wk_error *error = wk_optimizer_set_schedule(optimizer, &schedule);
    for (int epoch = 0; !error && epoch < EPOCHS; epoch++) error = train_an_epoch(model, optimizer, loader);
    if (error) return (wk_tensor *)error;

    wk_set_grad_enabled(false);
    return wk_sqrt(wk_mse_loss(wk_forward(model, test.inputs), test.labels, WK_REDUCE_MEAN));
}

int main(void) {
    wk_scope scope = wk_scope_begin();
    wk_manual_seed(0);
    wk_tensor *result = fit_and_test();
    bool failed = wk_failed(result);
    if (failed) fprintf(stderr, "%s\n", wk_error_message(result));
    else printf("test error %.3f, where the noise alone is %.3f\n", wk_item(result), noise);
    wk_scope_end(scope);
    return failed;
}
