/* Fine-tuning: wk_fit with a language model's loss and AdamW, between the checks of the folder and the result. */
#include "base/options.h"
#include "io/config.h"
#include "io/json.h"
#include "models/fingerprint.h"
#include "models/model.h"
#include "models/run_folder.h"
#include "nn/adapter.h"
#include "train/cluster.h"
#include "train/metrics.h"
#include "train/settings.h"
#include <inttypes.h>
#include <string.h>

static const wk_finetune_options finetune_defaults = WK_FINETUNE_DEFAULTS;
static const setting finetune_settings[] = {COUNT(wk_finetune_options, lora_rank, 0),
                                            AMOUNT(wk_finetune_options, lora_alpha),
                                            COUNT(wk_finetune_options, epochs, 0),
                                            COUNT(wk_finetune_options, steps, 0),
                                            SETTING(wk_finetune_options, batch_size, FIELD_INT64, 1, INT32_MAX),
                                            COUNT(wk_finetune_options, accumulation, 1),
                                            AMOUNT(wk_finetune_options, lr),
                                            AMOUNT(wk_finetune_options, weight_decay),
                                            AMOUNT(wk_finetune_options, max_grad_norm),
                                            COUNT(wk_finetune_options, warmup_steps, 0),
                                            COUNT(wk_finetune_options, validate_every, 0),
                                            COUNT(wk_finetune_options, save_every, 0),
                                            {0}};
static const char *const schedule_names[] = {
    [WK_SCHEDULE_CONSTANT] = "constant", [WK_SCHEDULE_LINEAR] = "linear", [WK_SCHEDULE_COSINE] = "cosine"};

void wk_finetune_options_init(wk_finetune_options *options, size_t size) {
    options_init(options, size, &finetune_defaults);
}

wk_tensor *wk_model_batch_loss(const wk_list *batch, wk_metrics *metrics, void *model) {
    if (is_failure(batch)) return (wk_tensor *)wk_ref(batch);
    if (wk_list_count(batch) != 2)
        return fail(WK_ERROR_ARGUMENT, "model_batch_loss", "a batch must be two tensors, ids and labels, not %zu",
                    wk_list_count(batch));
    wk_scope scope = wk_scope_begin();
    wk_tensor *labels = wk_list_get(batch, 1), *loss = wk_model_loss(model, wk_list_get(batch, 0), labels);
    if (is_failure(loss)) return wk_scope_return(scope, loss);
    wk_tensor *predicted = wk_ne(wk_narrow(labels, 1, 1, wk_size(labels, 1) - 1), wk_int(WK_NO_LABEL));
    double count;
    wk_error *error = wk_read(wk_sum(predicted, WK_ALL_DIMS, false), &count, 1, WK_F64);
    if (wk_failed(error)) return (wk_scope_return)(scope, error);
    if (metrics) wk_metrics_set_weight(metrics, count);
    return wk_scope_return(scope, loss);
}

typedef struct {
    op_call *call;
    wk_finetune_options options;
    wk_model *model;
    wk_weights *weights;
    wk_loader *loader, *validation;
    wk_optimizer *optimizer;
    int64_t total_steps, trained_parameters;
    bool leads; /* this rank writes */
    run_folder folder;
} tuning;

/* ---- The plan: nothing is changed yet ---- */

static bool check_options(tuning *self) {
    op_call *call = self->call;
    wk_finetune_options *o = &self->options;
    if (isnan(o->lr)) o->lr = o->lora_rank ? 2e-4 : 5e-5;
    if (!settings_check(call, finetune_settings, o)) return false;
    if (!o->lora_rank && (o->lora_alpha != 0 || o->lora_dropout != 0 || o->lora_targets))
        op_fail(call, WK_ERROR_ARGUMENT, "`lora_alpha`, `lora_dropout` and `lora_targets` need a `lora_rank`");
    if (o->lora_alpha == 0) o->lora_alpha = 2 * (double)o->lora_rank;
    if ((size_t)o->schedule >= COUNT_OF(schedule_names) || !schedule_names[o->schedule])
        op_fail(call, WK_ERROR_ARGUMENT, "the schedule must be constant, linear or cosine");
    if (o->save_dtype && (o->lora_rank || o->save_dtype < WK_F16 || o->save_dtype > WK_F64))
        op_fail(call, WK_ERROR_ARGUMENT, "`save_dtype` is f16, bf16, f32 or f64, and only for a whole model");
    if (o->resume && o->overwrite) op_fail(call, WK_ERROR_ARGUMENT, "`resume` and `overwrite` exclude each other");
    if (o->validate_every && !o->validation) op_fail(call, WK_ERROR_ARGUMENT, "`validate_every` needs `validation`");
    if (!o->steps && !o->epochs) op_fail(call, WK_ERROR_ARGUMENT, "`steps` and `epochs` are both 0");
    if (o->lora_rank && adapters_present(self->weights))
        op_fail(call, WK_ERROR_ARGUMENT,
                "the model has adapters already; train new ones on its base model, or all weights with no `lora_rank`");
    if (!o->lora_rank && wk_weights_dtype(self->weights) == WK_F16)
        op_fail(call, WK_ERROR_DTYPE, "weights cannot be trained in f16, where their gradients vanish; use f32");
    return !call->failure;
}

static bool plan_batches(tuning *self, const wk_dataset *data) {
    const wk_finetune_options *o = &self->options;
    wk_loader_options batches = WK_LOADER_DEFAULTS;
    batches.batch_size = o->batch_size;
    batches.cluster = o->cluster;
    batches.prefetch = 0; /* a batch takes microseconds, and a step seconds */
    if (o->validation) op_ok(self->call, self->validation = wk_loader_new(o->validation, &batches));
    batches.shuffle = o->shuffle;
    batches.seed = o->seed;
    if (!op_ok(self->call, self->loader = wk_loader_new(data, &batches))) return false;
    self->total_steps = o->steps;
    if (!o->steps && __builtin_mul_overflow(o->epochs, divide_up(wk_loader_length(self->loader), o->accumulation),
                                            &self->total_steps))
        return op_fail(self->call, WK_ERROR_LIMIT, "%" PRId64 " epochs are too many steps to count", o->epochs);
    return o->warmup_steps < self->total_steps ||
           op_fail(self->call, WK_ERROR_ARGUMENT, "`warmup_steps` is %" PRId64 ", but the whole run has only %" PRId64,
                   o->warmup_steps, self->total_steps);
}

/* All that decides the result. The batch is that of all ranks, so that a run may go on with another number of them. */
static bool describe(tuning *self, const wk_dataset *data) {
    const wk_finetune_options *o = &self->options;
    wk_text *model = model_fingerprint(self->model), *examples = dataset_fingerprint(data);
    op_ok(self->call, model);
    if (!op_ok(self->call, examples)) return false;
    buffer text = {0};
    buffer_format(&text,
                  "{\"model\": \"%s\", \"data\": \"%s\", \"dtype\": \"%s\", \"lora_rank\": %" PRId64
                  ", \"lora_alpha\": %.15g, \"lora_dropout\": %.15g, \"lora_targets\": ",
                  wk_text_data(model), wk_text_data(examples), wk_dtype_name(wk_weights_dtype(self->weights)),
                  o->lora_rank, o->lora_alpha, o->lora_dropout);
    json_write_string(&text, o->lora_targets ? o->lora_targets : "", o->lora_targets ? strlen(o->lora_targets) : 0);
    buffer_format(&text,
                  ", \"batch_size\": %" PRId64 ", \"accumulation\": %" PRId64 ", \"steps\": %" PRId64
                  ", \"shuffle\": %s, \"seed\": %" PRIu64 ", \"lr\": %.15g, \"weight_decay\": %.15g"
                  ", \"max_grad_norm\": %.15g, \"warmup_steps\": %" PRId64 ", \"schedule\": \"%s\"}\n",
                  o->batch_size * wk_cluster_size(o->cluster), o->accumulation, self->total_steps,
                  o->shuffle ? "true" : "false", o->seed, o->lr, o->weight_decay, o->max_grad_norm, o->warmup_steps,
                  schedule_names[o->schedule]);
    wk_text *description = buffer_to_text(&text);
    self->folder.description = wk_text_data(description);
    return op_ok(self->call, description);
}

static bool plan(tuning *self, const wk_dataset *data, const char *folder) {
    const wk_finetune_options *o = &self->options;
    if (!folder || !*folder) return op_fail(self->call, WK_ERROR_ARGUMENT, "the folder is NULL or empty");
    self->folder.path = folder;
    self->folder.model_folder = wk_model_path(self->model);
    self->folder.for_adapters = o->lora_rank != 0;
    self->folder.resume = o->resume != 0;
    self->folder.overwrite = o->overwrite != 0;
    return op_ok(self->call, self->weights = wk_model_weights(self->model)) && check_options(self) &&
           plan_batches(self, data) && describe(self, data) && op_ok(self->call, run_folder_locate(&self->folder));
}

/* Ranks on several machines each read their own files, which may differ. */
static bool ranks_are_alike(tuning *self) {
    double hash = 0;
    for (const char *c = self->folder.description; c && *c; c++) hash = fmod(hash * 257 + (unsigned char)*c, 1e9 + 7);
    double sum = hash;
    const wk_cluster *cluster = self->options.cluster;
    if (!cluster_sum_numbers(self->call, cluster, &sum, 1)) return false;
    if (sum != hash * wk_cluster_size(cluster))
        op_fail(self->call, WK_ERROR_ARGUMENT, "the ranks differ in their model, their data or their settings");
    return cluster_agree(self->call, cluster); /* one rank's hash may be the mean of the others' */
}

/* ---- Training ---- */

static bool choose_parameters(tuning *self) {
    const wk_finetune_options *o = &self->options;
    wk_manual_seed(o->seed);
    if (!o->lora_rank)
        return (!adapters_present(self->weights) || op_ok(self->call, wk_lora_merge(self->weights))) &&
               op_ok(self->call, wk_weights_set_trainable(self->weights, "*", true));
    wk_lora_options lora = WK_LORA_DEFAULTS;
    lora.rank = o->lora_rank;
    lora.alpha = o->lora_alpha;
    lora.dropout = o->lora_dropout;
    lora.targets = o->lora_targets;
    return op_ok(self->call, wk_lora_add(self->weights, &lora));
}

static bool make_optimizer(tuning *self) {
    op_call *call = self->call;
    const wk_finetune_options *o = &self->options;
    wk_list *all = wk_weights_trainable(self->weights), *matrices = wk_list_of(NULL, 0), *rest = wk_list_of(NULL, 0);
    for (size_t i = 0; op_ok(call, all) && i < wk_list_count(all); i++) {
        wk_tensor *t = wk_list_get(all, i);
        op_append(call, wk_dim(t) > 1 ? matrices : rest, t);
        self->trained_parameters += wk_numel(t);
    }
    wk_adamw_options adamw = WK_ADAMW_DEFAULTS;
    adamw.lr = o->lr;
    adamw.weight_decay = o->weight_decay;
    if (!op_ok(call, self->optimizer = wk_adamw(matrices, &adamw))) return false;
    adamw.weight_decay = 0;
    if (wk_list_count(rest)) op_ok(call, wk_optimizer_add_groups(self->optimizer, wk_adamw(rest, &adamw)));
    wk_schedule schedule = WK_SCHEDULE_DEFAULTS;
    schedule.kind = o->schedule;
    schedule.warmup_steps = o->warmup_steps;
    schedule.total_steps = self->total_steps;
    return op_ok(call, wk_optimizer_set_schedule(self->optimizer, &schedule));
}

static wk_tensor *batch_loss(const wk_list *batch, wk_metrics *metrics, void *user) {
    return wk_model_batch_loss(batch, metrics, ((tuning *)user)->model);
}

static bool after_step(const wk_fit_progress *progress, void *user) {
    const wk_finetune_options *o = &((tuning *)user)->options;
    return !o->on_step || o->on_step(progress, o->user);
}

static wk_config *fit(tuning *self) {
    const wk_finetune_options *o = &self->options;
    wk_fit_options options = WK_FIT_DEFAULTS;
    options.steps = self->total_steps;
    options.accumulation = o->accumulation;
    options.max_grad_norm = o->max_grad_norm;
    options.validation = self->validation;
    options.validate_every = o->validate_every;
    options.checkpoint_path = self->folder.checkpoint;
    options.save_every = o->save_every;
    options.resume = o->resume;
    options.description = self->folder.description;
    options.log_path = self->folder.log;
    options.plot_path = self->folder.plot;
    options.display = o->display;
    options.on_step = after_step;
    wk_config *result = wk_fit(self->weights, self->optimizer, self->loader, batch_loss, self, &options);
    /* The loop's advice on a run that diverges is for those who wrote the model. */
    if (!strstr(wk_error_fix(result), "wk_set_nan_check")) return result;
    return fail(wk_error_kind_of(result), FINETUNE_OP, "%s, so the run stops%s; start anew with a lower `lr`",
                wk_error_reason(result), file_exists(self->folder.checkpoint) ? ", with its last checkpoint kept" : "");
}

/* `figures` are wk_fit's, or an earlier summary. */
static wk_config *summarize(tuning *self, const wk_config *figures, int64_t resumed_from) {
    static const char *const copied[] = {"stopped", "steps", "epochs", "loss", "validation"};
    buffer text = {0};
    buffer_append_byte(&text, '{');
    for (size_t i = 0; i < COUNT_OF(copied); i++) {
        wk_text *value = wk_config_to_text(figures, copied[i]);
        if (op_ok(self->call, value) && wk_config_has(figures, copied[i]))
            buffer_format(&text, "\"%s\": %s, ", copied[i], wk_text_data(value));
    }
    buffer_format(
        &text, "\"total_steps\": %" PRId64 ", \"resumed_from\": %" PRId64 ", \"trained_parameters\": %" PRId64 "}",
        self->total_steps, resumed_from, wk_config_int_or(figures, "trained_parameters", self->trained_parameters));
    return config_of_buffer(&text, "the text");
}

static wk_error *save_result(const tuning *self) {
    const wk_finetune_options *o = &self->options;
    if (!o->lora_rank) return wk_model_save(self->model, self->folder.path, o->save_dtype);
    const char *base = o->base_model ? o->base_model : wk_model_path(self->model);
    return wk_lora_save(self->weights, self->folder.path, *base ? base : NULL);
}

/* Every rank goes through the same agreements, whatever fails on it. */
static wk_config *run(tuning *self) {
    op_call *call = self->call;
    const wk_cluster *cluster = self->options.cluster;
    bool finished = false;
    if (!ranks_are_alike(self)) return NULL;
    if (self->leads) op_ok(call, run_folder_judge(&self->folder, &finished));
    double finishers = finished;
    if (!cluster_sum_numbers(call, cluster, &finishers, 1)) return NULL;
    if (finishers != 0) {
        if (self->leads) file_remove(self->folder.checkpoint); /* of a process that died just before it did so */
        return summarize(self, wk_config_open(self->folder.summary), self->total_steps);
    }

    if (choose_parameters(self)) make_optimizer(self);
    if (!cluster_agree(call, cluster)) return NULL;
    if (self->leads) op_ok(call, run_folder_enter(&self->folder));
    if (!cluster_agree(call, cluster)) return NULL;
    wk_config *figures = fit(self);
    if (!op_ok(call, figures)) return NULL;
    wk_config *summary = summarize(self, figures, wk_config_int(figures, "resumed_from"));
    if (op_ok(call, summary) && self->leads && wk_config_int(figures, "steps") == self->total_steps &&
        op_ok(call, save_result(self)))
        op_ok(call, run_folder_finish(&self->folder, summary));
    return summary;
}

wk_config *wk_finetune(wk_model *model, const wk_dataset *data, const char *folder,
                       const wk_finetune_options *options) {
    op_call call;
    if (!op_begin_on(&call, FINETUNE_OP, NULL)) return op_end(&call, NULL);
    tuning self = {&call, finetune_defaults, model, .folder = {.lock = {.descriptor = -1}}};
    if (op_ok(&call, options_read(&self.options, sizeof self.options, options, FINETUNE_OP))) plan(&self, data, folder);
    self.leads = wk_cluster_rank(self.options.cluster) == 0;
    wk_config *summary = run(&self);
    run_folder_leave(&self.folder);
    if (summary) op_ok(&call, summary);
    if (summary) cluster_agree(&call, self.options.cluster);
    return op_end(&call, summary);
}
