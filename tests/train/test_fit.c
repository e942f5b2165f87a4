/* The training loop and its checkpoints. */
#include "base/blocks.h"
#include "base/file.h"
#include "support/support.h"
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXAMPLES = 50, INPUTS = 4, HIDDEN = 16 };

typedef struct {
    wk_weights *weights;
    wk_layer *first, *second;
    wk_optimizer *optimizer;
    wk_loader *loader, *validation;
    wk_fit_options options;
    double dropout;
    int64_t stop_at, nan_at, kill_at, steps_seen;
} experiment;

static wk_tensor *loss_of(const wk_list *batch, wk_metrics *metrics, void *user) {
    const experiment *e = user;
    wk_tensor *hidden = wk_dropout(wk_tanh(wk_forward(e->first, wk_list_get(batch, 0))), e->dropout,
                                   wk_weights_is_training(e->weights));
    wk_tensor *guess = wk_forward(e->second, hidden), *label = wk_list_get(batch, 1);
    wk_metrics_add(metrics, "error", wk_l1_loss(guess, label, WK_REDUCE_MEAN));
    wk_tensor *loss = wk_mse_loss(guess, label, WK_REDUCE_MEAN);
    return e->nan_at && e->steps_seen + 1 == e->nan_at ? wk_mul(loss, wk_float(NAN)) : loss;
}

static bool on_step(const wk_fit_progress *progress, void *user) {
    experiment *e = user;
    e->steps_seen = progress->step;
    if (progress->step == e->kill_at) raise(SIGKILL);
    return progress->step != e->stop_at;
}

/* Learns the sum of the inputs, from f64 labels. */
static experiment prepare(int64_t batch_size, double dropout) {
    wk_manual_seed(11);
    wk_tensor *x = wk_randn(WK_DIMS(EXAMPLES, INPUTS), WK_F32, NULL);
    wk_dataset *data = wk_dataset_from_tensors(WK_LIST(x, wk_cast(wk_sum(x, WK_DIMS(1), true), WK_F64)));
    experiment e = {wk_weights_new(WK_F32, NULL), .options = WK_FIT_DEFAULTS, .dropout = dropout};
    e.first = wk_nn_linear(wk_weights_sub(e.weights, "first"), INPUTS, HIDDEN, true);
    e.second = wk_nn_linear(wk_weights_sub(e.weights, "second"), HIDDEN, 1, true);
    e.optimizer = wk_adamw(wk_weights_trainable(e.weights),
                           &(wk_adamw_options){sizeof(wk_adamw_options), 0.03, 0.9, 0.99, 1e-8, 0.01});
    e.loader = wk_loader_new(data, &(wk_loader_options){sizeof(wk_loader_options), batch_size, true});
    e.validation = wk_loader_new(data, &(wk_loader_options){sizeof(wk_loader_options), 16});
    e.options.display = WK_DISPLAY_NONE;
    e.options.on_step = on_step;
    return e;
}

static wk_config *fit(experiment *e) { return wk_fit(e->weights, e->optimizer, e->loader, loss_of, e, &e->options); }

static wk_tensor *first_weight(const experiment *e) { return wk_weights_get_raw(e->weights, "first.weight"); }

static wk_text *content_of(const char *path) {
    buffer content = {0};
    assert_ok(file_read_all(path, 1 << 24, &content, "test"));
    return buffer_to_text(&content);
}

static void assert_same_files(const char *path, const char *other) {
    wk_text *ours = content_of(path), *theirs = content_of(other);
    assert_int_equal(wk_text_length(ours), wk_text_length(theirs));
    assert_memory_equal(wk_text_data(ours), wk_text_data(theirs), wk_text_length(ours));
}

static size_t count_in(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

TEST(it_learns_validates_logs_and_plots) {
    experiment e = prepare(10, 0);
    e.options.epochs = 40;
    e.options.validation = e.validation;
    e.options.log_path = scratch_path("run/metrics.jsonl");
    e.options.plot_path = scratch_path("run/loss.svg");
    wk_config *result = fit(&e), *validation = wk_config_sub(result, "validation");
    assert_ok(result);
    assert_string_equal(wk_config_string(result, "stopped"), "finished");
    assert_int_equal(wk_config_int(result, "steps"), 200);
    assert_true(wk_config_float(validation, "loss") < 0.05); /* the labels' variance is 4 */

    /* Batches of 16, 16, 16 and 2 must give the mean over the examples. */
    wk_list *all = wk_loader_next(prepare(EXAMPLES, 0).loader);
    assert_values_near(loss_of(all, NULL, &e), 1e-6, wk_config_float(validation, "loss"));
    assert_true(wk_config_float(validation, "weight") == EXAMPLES && wk_config_float(validation, "error") > 0);
    assert_true(wk_config_float(wk_evaluate(e.weights, e.validation, loss_of, &e), "loss") ==
                wk_config_float(validation, "loss"));
    assert_true(wk_weights_is_training(e.weights));

    const char *log = wk_text_data(content_of(e.options.log_path));
    assert_int_equal(count_in(log, "\n"), 240);
    assert_int_equal(count_in(log, "validation"), 40);
    assert_int_equal(wk_config_int(wk_config_parse(log, strcspn(log, "\n")), "step"), 1);
    assert_int_equal(count_in(wk_text_data(content_of(e.options.plot_path)), "<polyline"), 3);
}

TEST(only_blocks_that_lie_idle_go_back_to_the_system) {
    enum { ODD = 1 << 20, USUAL = 1 << 18 };
    block_trim();
    block_free(block_allocate(ODD), ODD);
    for (int round = 0; round < 3; round++) {
        block_free(block_allocate(USUAL), USUAL);
        assert_int_equal(block_trim_idle(), RECYCLE_BLOCKS && round == 1 ? ODD : 0);
    }

    experiment e = prepare(10, 0);
    e.options.steps = 40;
    block_free(block_allocate(ODD), ODD);
    assert_ok(fit(&e));
    assert_true(block_trim_idle() + block_trim_idle() < USUAL);
}

TEST(accumulated_batches_equal_one_large_batch) {
    experiment whole = prepare(24, 0), parts = prepare(8, 0); /* an epoch ends with 2 examples in both */
    whole.options.epochs = parts.options.epochs = 2;
    parts.options.accumulation = 3;
    assert_int_equal(wk_config_int(fit(&whole), "steps"), 6);
    assert_int_equal(wk_config_int(fit(&parts), "steps"), 6);
    assert_close(first_weight(&parts), first_weight(&whole), 1e-5);

    experiment uneven = prepare(20, 0), all = prepare(EXAMPLES, 0);
    uneven.options.accumulation = 3;
    assert_true(fabs(wk_config_float(fit(&uneven), "loss") - wk_config_float(fit(&all), "loss")) < 1e-6);
    assert_close(first_weight(&uneven), first_weight(&all), 1e-5);
}

TEST(early_stopping_keeps_the_best_weights) {
    experiment e = prepare(10, 0), after_one = prepare(10, 0);
    e.options.epochs = 50;
    e.options.validation = e.validation;
    e.options.monitor = "error";
    e.options.maximize = true; /* so that learning only makes it worse */
    e.options.patience = 2;
    e.options.best_path = scratch_path("best.safetensors");
    wk_config *result = fit(&e);
    assert_string_equal(wk_config_string(result, "stopped"), "early");
    assert_int_equal(wk_config_int(result, "steps"), 15);
    assert_int_equal(wk_config_int(result, "best_step"), 5);
    assert_ok(fit(&after_one));
    assert_ok(wk_weights_load(e.weights, e.options.best_path));
    assert_close(first_weight(&e), first_weight(&after_one), 0);
}

/* With everything that a checkpoint must carry: dropout, a schedule, clipping, accumulation and validation. */
static experiment elaborate(const char *name) {
    experiment e = prepare(7, 0.2);
    char path[64];
    snprintf(path, sizeof path, "%s.checkpoint", name);
    e.options.checkpoint_path = scratch_path(path);
    snprintf(path, sizeof path, "%s.jsonl", name);
    e.options.log_path = scratch_path(path);
    e.options.steps = 23;
    e.options.accumulation = 3;
    e.options.max_grad_norm = 1;
    e.options.validation = e.validation;
    e.options.save_every = 4;
    e.options.resume = true;
    assert_ok(
        wk_optimizer_set_schedule(e.optimizer, &(wk_schedule){sizeof(wk_schedule), WK_SCHEDULE_COSINE, 3, 23, 1}));
    return e;
}

TEST(a_killed_or_stopped_run_ends_like_an_unbroken_one) {
    experiment unbroken = elaborate("unbroken");
    assert_ok(fit(&unbroken));
    pid_t child = fork();
    if (child == 0) {
        experiment doomed = elaborate("broken");
        doomed.kill_at = 11;
        _exit(wk_failed(fit(&doomed)));
    }
    int outcome;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_true(WIFSIGNALED(outcome));

    const int64_t stops[] = {14, 0, 0}, starts[] = {8, 14, 23};
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        wk_set_threads(1 + (int)i);
        experiment e = elaborate("broken");
        e.stop_at = stops[i];
        wk_manual_seed(99);
        wk_config *result = fit(&e);
        assert_ok(result);
        assert_int_equal(wk_config_int(result, "resumed_from"), starts[i]);
        assert_string_equal(wk_config_string(result, "stopped"), stops[i] ? "interrupted" : "finished");
    }
    assert_same_files(scratch_path("broken.checkpoint"), unbroken.options.checkpoint_path);
    assert_same_files(scratch_path("broken.jsonl"), unbroken.options.log_path);
}

TEST(a_nan_loss_leaves_the_last_good_checkpoint) {
    experiment good = elaborate("good");
    good.stop_at = 8;
    assert_ok(fit(&good));
    experiment e = elaborate("nan");
    e.options.validation = NULL;
    e.options.plot_path = scratch_path("nan.svg");
    e.nan_at = 11;
    assert_refused(fit(&e), WK_ERROR_ARGUMENT, "the loss is NaN at step 11");
    assert_int_equal(count_in(wk_text_data(content_of(e.options.plot_path)), "<circle"), 10);
    assert_values(wk_all(wk_isfinite(first_weight(&e)), WK_ALL_DIMS, false), 1);

    wk_training_state state = {sizeof state, e.weights};
    assert_ok(wk_fill_(wk_select(wk_detach(first_weight(&e)), 0, 3), wk_float(NAN)));
    assert_refused(wk_training_save(&state, e.options.checkpoint_path), WK_ERROR_ARGUMENT, "first.weight holds a NaN");
    assert_ok(wk_training_load(&state, e.options.checkpoint_path));
    assert_close(first_weight(&e), first_weight(&good), 0);
}

TEST(a_checkpoint_of_another_run_is_refused_with_no_change) {
    experiment saved = elaborate("run");
    saved.options.description = "lr 0.03";
    assert_ok(fit(&saved));
    const char *path = saved.options.checkpoint_path;

    experiment e = elaborate("run"), other_batches = prepare(8, 0);
    wk_tensor *before = wk_clone(wk_detach(first_weight(&e)));
    assert_refused(fit(&e), WK_ERROR_FORMAT, "another run", "lr 0.03");
    e.options.resume = false;
    assert_refused(fit(&e), WK_ERROR_ARGUMENT, "would be overwritten");
    wk_training_state state = {sizeof state, e.weights, e.optimizer, other_batches.loader};
    assert_refused(wk_training_load(&state, path), WK_ERROR_FORMAT, "batch_size was 7, and is 8");
    state = (wk_training_state){sizeof state, e.weights, wk_sgd(wk_weights_trainable(e.weights), NULL)};
    assert_refused(wk_training_load(&state, path), WK_ERROR_FORMAT, "sgd");
    state = (wk_training_state){sizeof state, wk_weights_sub(e.weights, "first")};
    assert_refused(wk_training_load(&state, path), WK_ERROR_FORMAT, "another model");
    assert_close(first_weight(&e), before, 0);

    wk_weights *file = wk_weights_open(path, WK_F32, NULL);
    assert_ok(wk_weights_set(file, "wick_checkpoint_version", wk_cast(wk_int(2), WK_I64)));
    assert_ok(wk_weights_save(file, path));
    assert_refused(wk_training_load(&state, path), WK_ERROR_FORMAT, "format 2", "newer wick");
    assert_ok(wk_weights_save(e.weights, path));
    assert_refused(wk_training_load(&state, path), WK_ERROR_FORMAT, "no checkpoint");
}

TEST(frozen_weights_stay_out_of_a_checkpoint) {
    assert_ok(wk_weights_save(prepare(1, 0).weights, scratch_path("base.safetensors")));
    wk_weights *weights = wk_weights_open(scratch_path("base.safetensors"), WK_F32, NULL);
    assert_ok(wk_weights_get(weights, "first.weight", WK_ALL_DIMS));
    assert_ok(wk_zero_(wk_weights_get(weights, "first.bias", WK_ALL_DIMS)));
    assert_ok(wk_weights_set_trainable(weights, "second.*", true));
    assert_ok(wk_training_save(&(wk_training_state){sizeof(wk_training_state), weights}, scratch_path("state")));
    wk_weights *stored = wk_weights_sub(wk_weights_open(scratch_path("state"), WK_F32, NULL), "weights");
    assert_true(!wk_weights_has(stored, "first.weight") && wk_weights_has(stored, "first.bias") &&
                wk_weights_has(stored, "second.weight"));
}

static wk_tensor *misbehave(const wk_list *batch, wk_metrics *metrics, void *user) {
    int how = *(int *)user;
    if (how == 0) return wk_matmul(wk_list_get(batch, 0), wk_list_get(batch, 0));
    if (how == 2) wk_metrics_add(metrics, "loss", wk_int(1));
    if (how == 3) wk_metrics_set_weight(metrics, -1);
    if (how == 5)
        wk_metrics_add(metrics, "a name that is longer than the sixty-three bytes that a name may have", wk_int(1));
    return how == 1 ? wk_list_get(batch, 0) : wk_float(1);
}

TEST(a_bad_loss_function_ends_the_run_with_its_cause) {
    experiment e = prepare(10, 0);
    const char *causes[] = {"matmul: lhs has 4 columns", "must be one number",
                            "cannot be named \"loss\"",  "weight is -1",
                            "requires no gradient",      "up to 63 bytes"};
    for (int how = 0; how < (int)COUNT_OF(causes); how++)
        assert_non_null(strstr(wk_error_message(wk_fit(e.weights, e.optimizer, e.loader, misbehave, &how, &e.options)),
                               causes[how]));
    e.options.patience = 1;
    assert_refused(fit(&e), WK_ERROR_ARGUMENT, "need a validation loader");
}

static const void *run_briefly(void *paths) {
    experiment e = prepare(25, 0);
    e.options.checkpoint_path = ((const char **)paths)[0];
    e.options.log_path = ((const char **)paths)[1];
    e.options.plot_path = ((const char **)paths)[2];
    e.options.resume = true;
    e.options.steps = 1;
    file_remove(e.options.checkpoint_path);
    wk_config *result = fit(&e);
    return wk_failed(result) ? result : fit(&e);
}

TEST(any_allocation_or_file_call_may_fail) {
    const char *paths[] = {scratch_path("state"), scratch_path("log"), scratch_path("plot")};
    for (fault_kind kind = FAULT_ALLOCATE; kind < FAULT_KINDS; kind++)
        assert_true(sweep_faults(kind, run_briefly, paths) > 0);
}

/* The loss is 0, where the slope of a root is infinite. */
static wk_tensor *steep_loss(const wk_list *batch, wk_metrics *metrics, void *user) {
    wk_tensor *loss = loss_of(batch, metrics, user);
    return wk_sqrt(wk_sub(loss, wk_detach(loss)));
}

TEST(an_infinite_gradient_never_reaches_the_weights) {
    experiment e = prepare(10, 0);
    e.options.max_grad_norm = 1;
    assert_refused(wk_fit(e.weights, e.optimizer, e.loader, steep_loss, &e, &e.options), WK_ERROR_ARGUMENT,
                   "gradient is not finite at step 1");
    experiment untouched = prepare(10, 0);
    assert_close(first_weight(&e), first_weight(&untouched), 0);
}

TEST(what_a_run_cannot_do_is_refused) {
    experiment e = prepare(10, 0);
    e.options.resume = true;
    assert_refused(fit(&e), WK_ERROR_ARGUMENT, "need a checkpoint_path");
    e.options.checkpoint_path = scratch_path("state");
    assert_ok(wk_training_save(&(wk_training_state){sizeof(wk_training_state), e.weights, e.optimizer, e.loader},
                               e.options.checkpoint_path));
    assert_refused(fit(&e), WK_ERROR_FORMAT, "not written by wk_fit");

    wk_weights *file = wk_weights_open(e.options.checkpoint_path, WK_F32, NULL);
    assert_ok(wk_weights_set(file, "weights.second.bias", wk_ones(WK_DIMS(2), WK_F32, NULL)));
    assert_ok(wk_weights_save(file, e.options.checkpoint_path));
    assert_refused(fit(&e), WK_ERROR_FORMAT, "second.bias is f32[2], not f32[1]");

    e = prepare(10, 0);
    e.options.epochs = INT64_C(1) << 62;
    assert_refused(fit(&e), WK_ERROR_ARGUMENT, "epochs");
    e.options.epochs = 1;
    e.options.validation = e.validation;
    e.options.monitor = "accuracy";
    assert_refused(fit(&e), WK_ERROR_ARGUMENT, "no metric \"accuracy\"");
    assert_refused(wk_evaluate(e.weights, e.loader, NULL, NULL), WK_ERROR_ARGUMENT, "loss function is NULL");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(it_learns_validates_logs_and_plots),
        CASE(only_blocks_that_lie_idle_go_back_to_the_system),
        CASE(accumulated_batches_equal_one_large_batch),
        CASE(early_stopping_keeps_the_best_weights),
        CASE(a_killed_or_stopped_run_ends_like_an_unbroken_one),
        CASE(a_nan_loss_leaves_the_last_good_checkpoint),
        CASE(a_checkpoint_of_another_run_is_refused_with_no_change),
        CASE(frozen_weights_stay_out_of_a_checkpoint),
        CASE(a_bad_loss_function_ends_the_run_with_its_cause),
        CASE(any_allocation_or_file_call_may_fail),
        CASE(an_infinite_gradient_never_reaches_the_weights),
        CASE(what_a_run_cannot_do_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
