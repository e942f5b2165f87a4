/* The training loop. */
#include "train/fit.h"
#include "base/options.h"
#include "base/thread_state.h"
#include "io/config.h"
#include "train/cluster.h"
#include "train/loader.h"
#include "train/optimizer.h"
#include <inttypes.h>

/* A validation and an epoch's short last batch leave blocks of sizes that no ordinary step takes again. */
enum { STEPS_BETWEEN_TRIMS = 16 };

static const wk_fit_options fit_defaults = WK_FIT_DEFAULTS;
static const setting fit_settings[] = {COUNT(wk_fit_options, epochs, 0),
                                       COUNT(wk_fit_options, steps, 0),
                                       COUNT(wk_fit_options, accumulation, 1),
                                       AMOUNT(wk_fit_options, max_grad_norm),
                                       COUNT(wk_fit_options, validate_every, 0),
                                       COUNT(wk_fit_options, patience, 0),
                                       COUNT(wk_fit_options, save_every, 0),
                                       SETTING(wk_fit_options, display, FIELD_ENUM, 0, WK_DISPLAY_NONE),
                                       {0}};

void wk_fit_options_init(wk_fit_options *options, size_t size) { options_init(options, size, &fit_defaults); }

static double epochs_done(const fit_run *self) {
    return (double)wk_loader_position(self->training.loader) / (double)wk_loader_length(self->training.loader);
}

static double last_loss(const curve *c) { return c->count ? c->points[c->count - 1].loss : NAN; }

static bool add_point(fit_run *self, curve *c, double loss) {
    if (!memory_reserve(&c->points, &c->capacity, c->count + 1, sizeof(point)))
        return op_status(self->call, STATUS_NO_MEMORY);
    c->points[c->count++] = (point){(double)self->history.step, loss};
    return true;
}

/* ---- A step ---- */

/* Runs the step's batches, and leaves the gradient of their weighted mean loss over all ranks. Each counts relative to
 * the first, so that a step of one batch needs no scaling at all. */
static bool accumulate(fit_run *self, wk_metrics *metrics, const wk_list *parameters) {
    op_call *call = self->call;
    int64_t length = wk_loader_length(self->training.loader);
    int64_t batches = smaller(self->options.accumulation, length - wk_loader_position(self->training.loader) % length);
    double unit = 0;
    for (int64_t i = 0; !call->failure && i < batches; i++) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *loss = metrics_run_batch(call, metrics, &self->training);
        if (loss && metrics->weight > 0 && isfinite(metrics->values[0])) {
            if (unit == 0) unit = metrics->weight;
            op_ok(call, wk_backward(metrics->weight == unit ? loss : wk_mul(loss, wk_float(metrics->weight / unit))));
        }
        call->failure = wk_scope_return(scope, call->failure);
    }
    if (!metrics_gather(call, metrics, self->cluster)) return false;
    double total = metrics->totals[0].weight;
    if (total > 0 && !isfinite(metrics_mean(metrics, 0)))
        return op_fail(call, WK_ERROR_ARGUMENT,
                       "the loss is %s at step %" PRId64
                       "; lower the learning rate, or look for the cause with wk_set_nan_check",
                       isnan(metrics_mean(metrics, 0)) ? "NaN" : "infinite", self->history.step + 1);
    return cluster_sum_gradients(call, self->cluster, parameters, total > 0 ? unit / total : 1);
}

static void log_step(fit_run *self, const wk_metrics *metrics, double lr, double norm) {
    buffer line = {0};
    buffer_format(&line, "{\"step\": %" PRId64 ", \"epoch\": %.6g, \"lr\": %.9g, ", self->history.step,
                  epochs_done(self), lr);
    if (!isnan(norm)) buffer_format(&line, "\"grad_norm\": %.9g, ", norm);
    metrics_write(metrics, &line);
    buffer_append_byte(&line, '}');
    fit_log(self, &line);
}

/* False if the ranks have failed together. A failure of this rank alone is left for their next agreement. */
static bool take_step(fit_run *self, double lr) {
    op_call *call = self->call;
    wk_metrics metrics = {0};
    wk_list *parameters = wk_optimizer_parameters(self->optimizer);
    op_ok(call, parameters);
    op_ok(call, wk_optimizer_zero_grad(self->optimizer));
    if (!accumulate(self, &metrics, parameters)) return false;

    parameter norm = real_parameter(NAN);
    if (self->options.max_grad_norm > 0 &&
        op_parameter(call, wk_clip_grad_norm_(parameters, self->options.max_grad_norm, 2), &norm) &&
        !isfinite(norm.real))
        op_fail(call, WK_ERROR_ARGUMENT,
                "the gradient is not finite at step %" PRId64
                "; lower the learning rate, or look for the cause with wk_set_nan_check",
                self->history.step + 1);
    if (call->failure || !op_ok(call, wk_optimizer_step(self->optimizer))) return true;
    self->history.step++;
    if (metrics.totals[0].weight > 0) add_point(self, &self->history.training, metrics_mean(&metrics, 0));
    log_step(self, &metrics, lr, norm.real);
    display_add_step(&self->display, &metrics, self->total_steps);
    op_ok(call, wk_optimizer_zero_grad(self->optimizer));
    return true;
}

/* ---- Validation ---- */

static bool validation_is_due(const fit_run *self) {
    const wk_fit_options *o = &self->options;
    if (!o->validation) return false;
    bool ends_epoch = wk_loader_position(self->training.loader) % wk_loader_length(self->training.loader) == 0;
    return self->history.step == self->total_steps ||
           (o->validate_every ? self->history.step % o->validate_every == 0 : ends_epoch);
}

static bool validate(fit_run *self) {
    op_call *call = self->call;
    const wk_fit_options *o = &self->options;
    fit_history *h = &self->history;
    wk_metrics metrics = {0};
    if (!fit_share_weights(self, false)) return false;
    display_validating(&self->display);
    metrics_evaluate(call, &metrics, self->weights,
                     &(objective){o->validation, self->training.loss, self->training.user});
    int entry = metrics_find(&metrics, o->monitor ? o->monitor : "loss");
    if (entry < 0)
        op_fail(call, WK_ERROR_ARGUMENT, "the loss function records no metric \"%s\" to monitor", o->monitor);
    if (!cluster_agree(call, self->cluster) || entry < 0) return false;

    double value = metrics_mean(&metrics, entry);
    bool is_best = !isnan(value) && (!h->best_step || (o->maximize ? value > h->best : value < h->best));
    h->stale_validations = is_best ? 0 : h->stale_validations + 1;
    if (is_best) h->best = value, h->best_step = h->step;
    if (is_best && self->leads && o->best_path) op_ok(call, wk_weights_save(self->weights, o->best_path));
    add_point(self, &h->validation, metrics_mean(&metrics, 0));

    buffer line = {0};
    buffer_truncate(&h->last_validation, 0);
    metrics_write(&metrics, &h->last_validation);
    if (h->last_validation.failed) op_status(call, STATUS_NO_MEMORY);
    buffer_format(&line, "{\"step\": %" PRId64 ", \"validation\": {%s}}", h->step, buffer_text(&h->last_validation));
    fit_log(self, &line);
    fit_plot(self);
    display_validation(&self->display, h->step, &metrics, is_best);
    return cluster_agree(call, self->cluster);
}

/* ---- The loop ---- */

static bool lost_patience(const fit_run *self) {
    return self->options.patience && self->history.stale_validations >= self->options.patience;
}

static bool is_over(const fit_run *self) { return self->history.step >= self->total_steps || lost_patience(self); }

/* Whether the user wants the run to go on, on every rank. */
static bool ask_user(fit_run *self, const wk_fit_progress *progress) {
    wk_scope scope = wk_scope_begin();
    if (scope.id) this_thread()->modes.call = NULL;
    double stops = self->options.on_step && !self->options.on_step(progress, self->training.user);
    wk_scope_end(scope);
    return cluster_sum_numbers(self->call, self->cluster, &stops, 1) && stops == 0;
}

/* One step and all that follows it. Returns whether there is to be another. */
static bool advance(fit_run *self) {
    const fit_history *h = &self->history;
    double lr = wk_optimizer_lr(self->optimizer, 0);
    if (!take_step(self, lr) || !cluster_agree(self->call, self->cluster) ||
        (validation_is_due(self) && !validate(self)))
        return false;

    wk_fit_progress progress = {h->step, self->total_steps,        epochs_done(self), last_loss(&h->training),
                                lr,      last_loss(&h->validation)};
    bool goes_on = ask_user(self, &progress) && !is_over(self);
    if (self->call->failure) return false;
    display_progress(&self->display, &progress, &h->training, !goes_on);
    bool saves = !goes_on || (self->options.save_every && h->step % self->options.save_every == 0);
    return (!saves || fit_save(self)) && goes_on;
}

static wk_config *summary(const fit_run *self) {
    const fit_history *h = &self->history;
    buffer text = {0};
    buffer_format(&text,
                  "{\"stopped\": \"%s\", \"steps\": %" PRId64 ", \"resumed_from\": %" PRId64
                  ", \"epochs\": %.17g, \"loss\": ",
                  h->step >= self->total_steps ? "finished"
                  : lost_patience(self)        ? "early"
                                               : "interrupted",
                  h->step, self->resumed_from, epochs_done(self));
    write_number(&text, last_loss(&h->training));
    if (h->last_validation.length) buffer_format(&text, ", \"validation\": {%s}", h->last_validation.data);
    if (h->best_step) {
        buffer_format(&text, ", \"best_step\": %" PRId64 ", \"best\": ", h->best_step);
        write_number(&text, h->best);
    }
    buffer_append_byte(&text, '}');
    return config_of_buffer(&text, "the text");
}

static void check_arguments(fit_run *self, const wk_fit_options *given) {
    op_call *call = self->call;
    wk_fit_options *o = &self->options;
    op_ok(call, wk_weights_device(self->weights));
    op_ok(call, handle_check(self->optimizer, &optimizer_class, call->name, "the optimizer"));
    op_ok(call, handle_check(self->training.loader, &loader_class, call->name, "the loader"));
    if (!self->training.loss) op_fail(call, WK_ERROR_ARGUMENT, "the loss function is NULL");
    if (!op_ok(call, options_read(o, sizeof *o, given, call->name)) || !settings_check(call, fit_settings, o)) return;
    if (o->validation) op_ok(call, handle_check(o->validation, &loader_class, call->name, "the validation loader"));
    if (!o->validation && (o->patience || o->best_path || o->validate_every || o->monitor))
        op_fail(call, WK_ERROR_ARGUMENT, "patience, monitor, best_path and validate_every need a validation loader");
    if (!o->checkpoint_path && (o->save_every || o->resume))
        op_fail(call, WK_ERROR_ARGUMENT, "save_every and resume need a checkpoint_path");
    self->total_steps = o->steps;
    if (!o->steps &&
        __builtin_mul_overflow(o->epochs, divide_up(wk_loader_length(self->training.loader), o->accumulation),
                               &self->total_steps))
        op_fail(call, WK_ERROR_LIMIT, "%" PRId64 " epochs are too many steps to count", o->epochs);
}

/* Ranks that were seeded alike would drop out alike. */
static void separate_random_streams(fit_run *self) {
    wk_generator_state state;
    if (self->leads || !op_ok(self->call, wk_generator_get_state(NULL, &state))) return;
    state.seed += (uint64_t)wk_cluster_rank(self->cluster) << 32;
    op_ok(self->call, wk_generator_set_state(NULL, state));
}

wk_config *wk_fit(wk_weights *weights, wk_optimizer *optimizer_held, wk_loader *loader, wk_loss_function loss,
                  void *user, const wk_fit_options *options) {
    op_call call;
    if (!op_begin_on(&call, "fit", NULL)) return op_end(&call, NULL);
    fit_run self = {&call, fit_defaults, weights, optimizer_held, {loader, loss, user}, .log = {.descriptor = -1}};
    self.cluster = handle_is(loader, &loader_class) ? loader_cluster(loader) : NULL;
    self.leads = wk_cluster_rank(self.cluster) == 0;
    check_arguments(&self, options);
    separate_random_streams(&self);
    if (!cluster_agree(&call, self.cluster)) return op_end(&call, NULL);

    bool was_training = wk_weights_set_training(weights, true);
    wk_set_grad_enabled(true);
    bool goes_on = fit_open_files(&self) && fit_share_weights(&self, !self.resumed_from) && !is_over(&self);
    display_start(&self.display, self.leads ? self.options.display : WK_DISPLAY_NONE, self.history.step);
    while (goes_on) {
        wk_scope scope = wk_scope_begin();
        goes_on = advance(&self);
        call.failure = wk_scope_return(scope, call.failure);
        if (self.history.step % STEPS_BETWEEN_TRIMS == 0) block_trim_idle();
    }
    wk_weights_set_training(weights, was_training);
    if (call.failure && self.history.step > self.resumed_from) fit_plot(&self); /* it shows how the run went wrong */

    wk_config *result = call.failure ? NULL : summary(&self);
    file_close(&self.log);
    memory_free(self.history.training.points);
    memory_free(self.history.validation.points);
    buffer_free(&self.history.last_validation);
    return op_end(&call, result);
}
