/* Trains a small convolutional network on Fashion-MNIST (Zalando Research) to over 90% test accuracy.
 *
 *     fashion_mnist /usr/share/datasets/fashion-mnist [STEPS]
 *
 * It writes fashion.safetensors, the log fashion.jsonl and the plot fashion.svg into the current folder. */
#include <stdio.h>
#include <stdlib.h>
#include <wick/wick.h>

enum { BATCH = 64, TWO_EPOCHS = 1876 };

/* (batch, in, height, width) to (batch, out, height / 2, width / 2) */
static wk_layer *stage(wk_weights *weights, int64_t in, int64_t out) {
    wk_layer *conv = wk_nn_conv2d(wk_weights_sub(weights, "conv"), in, out, WK_DIMS(3), WK_DIMS(1), WK_DIMS(1), NULL);
    wk_layer *norm = wk_nn_batch_norm(wk_weights_sub(weights, "norm"), out, NULL);
    return WK_SEQUENTIAL(weights, conv, wk_nn_max_pool2d(WK_DIMS(2), NULL), norm, wk_nn_activation(wk_relu));
}

static wk_layer *network(wk_weights *weights) {
    wk_layer *first = stage(wk_weights_sub(weights, "first"), 1, 16);
    wk_layer *second = stage(wk_weights_sub(weights, "second"), 16, 32);
    wk_layer *hidden = wk_nn_linear(wk_weights_sub(weights, "hidden"), 32 * 7 * 7, 128, true);
    wk_layer *head = wk_nn_linear(wk_weights_sub(weights, "head"), 128, 10, true);
    return WK_SEQUENTIAL(weights, first, second, wk_nn_flatten(1, -1), hidden, wk_nn_activation(wk_relu), head);
}

/* batch: the pixels, u8 (batch, 28, 28), and the labels, u8 (batch) */
static wk_tensor *loss_of(const wk_list *batch, wk_metrics *metrics, void *model) {
    wk_tensor *images = wk_unsqueeze(wk_div(wk_list_get(batch, 0), wk_float(255)), 1);
    wk_tensor *labels = wk_cast(wk_list_get(batch, 1), WK_I64), *logits = wk_forward(model, images);
    wk_tensor *right = wk_eq(wk_argmax(logits, 1, false), labels);
    wk_metrics_add(metrics, "accuracy", wk_mean(wk_cast(right, WK_F32), WK_ALL_DIMS, false));
    return wk_cross_entropy(logits, labels, NULL);
}

static wk_loader *open_part(const char *folder, const char *part, bool shuffle) {
    char images[4096], labels[4096];
    snprintf(images, sizeof images, "%s/%s-images-idx3-ubyte.gz", folder, part);
    snprintf(labels, sizeof labels, "%s/%s-labels-idx1-ubyte.gz", folder, part);
    wk_loader_options options = WK_LOADER_DEFAULTS;
    options.batch_size = BATCH;
    options.shuffle = shuffle;
    return wk_loader_new(wk_dataset_from_tensors(WK_LIST(wk_idx_read(images), wk_idx_read(labels))), &options);
}

static wk_config *train(const char *folder, int64_t steps) {
    wk_weights *weights = wk_weights_new(WK_F32, NULL);
    wk_layer *model = network(weights);

    wk_adamw_options adamw = WK_ADAMW_DEFAULTS;
    adamw.lr = 3e-3;
    wk_optimizer *optimizer = wk_adamw(wk_weights_trainable(weights), &adamw);
    wk_schedule schedule = WK_SCHEDULE_DEFAULTS;
    schedule.kind = WK_SCHEDULE_COSINE;
    schedule.warmup_steps = steps / 20;
    schedule.total_steps = steps;
    wk_error *error = wk_optimizer_set_schedule(optimizer, &schedule);
    if (error) return (wk_config *)error;

    wk_fit_options options = WK_FIT_DEFAULTS;
    options.steps = steps;
    options.validation = open_part(folder, "t10k", false);
    options.best_path = "fashion.safetensors";
    options.log_path = "fashion.jsonl";
    options.plot_path = "fashion.svg";
    return wk_fit(weights, optimizer, open_part(folder, "train", true), loss_of, model, &options);
}

int main(int argc, char **argv) {
    int64_t steps = argc == 3 ? strtoll(argv[2], NULL, 10) : TWO_EPOCHS;
    if (argc < 2 || argc > 3 || steps < 1) {
        fprintf(stderr, "usage: %s FOLDER [STEPS]\n", argv[0]);
        return 2;
    }
    wk_scope scope = wk_scope_begin();
    wk_config *result = train(argv[1], steps);
    bool failed = wk_failed(result); /* a failure in any call above arrives here */
    if (failed) fprintf(stderr, "%s\n", wk_error_message(result));
    else printf("test accuracy %.2f%%\n", 100 * wk_config_float(wk_config_sub(result, "validation"), "accuracy"));
    wk_scope_end(scope);
    return failed;
}
