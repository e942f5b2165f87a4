/* wick finetune: trains a language model, or adapters for it, on a file. */
#define _XOPEN_SOURCE 700
#include "data_file.h"
#include "json.h"
#include "loading.h"
#include "output.h"
#include "verbs.h"
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *model, *out, *validation, *schedule;
    data_request data;
    wk_finetune_options options;
    int64_t seed;
    bool in_order, resume, overwrite, json;
    placement where;
} request;

/* ---- Stopping on request ---- */

static atomic_bool asked_to_stop, display_is_live;

/* The live display counts its lines to draw over them, so there the notice must add none. */
static void on_signal(int signal_number) {
    static const char notice[] = "wick: saving after this step; a second Ctrl-C quits without that\n";
    asked_to_stop = true;
    int saved_errno = errno;
    ssize_t written = signal_number == SIGINT ? write(STDERR_FILENO, notice, sizeof notice - 1 - display_is_live) : 0;
    (void)written;
    errno = saved_errno;
}

/* SIGTERM is how a job scheduler, a container's end or mpirun asks, and they may ask twice. */
static void catch_signals(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(SIGTERM, &action, NULL);
    action.sa_flags |= SA_RESETHAND;
    sigaction(SIGINT, &action, NULL);
}

static bool goes_on(const wk_fit_progress *progress, void *user) {
    (void)progress, (void)user;
    const char *terminal = getenv("TERM");
    display_is_live = isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
    return !asked_to_stop;
}

/* ---- The run ---- */

static void print_object(const request *self, const wk_config *summary, const wk_dataset *data) {
    static const char *const counts[] = {"steps", "total_steps", "resumed_from", "trained_parameters"};
    json_begin_object(NULL);
    json_string("out", self->out);
    json_string("stopped", wk_config_string(summary, "stopped"));
    for (size_t i = 0; i < COUNT_OF(counts); i++) json_integer(counts[i], wk_config_int(summary, counts[i]));
    json_number("epochs", wk_config_float(summary, "epochs"));
    json_number("loss", wk_config_float_or(summary, "loss", NAN));
    json_number("validation_loss", wk_config_float_or(wk_config_sub(summary, "validation"), "loss", NAN));
    json_data_summary("data", data);
    json_end_object();
}

static void print_result(const request *self, const wk_config *summary) {
    int64_t steps = wk_config_int(summary, "steps");
    printf("%s %s for %" PRId64 " step%s, to a last loss of %.4f: ", self->options.lora_rank ? "adapters" : "model",
           wk_config_int(summary, "resumed_from") == steps ? "already trained" : "trained", steps,
           steps == 1 ? "" : "s", wk_config_float_or(summary, "loss", NAN));
    print_name(self->out, 0);
    putchar('\n');
}

/* An adapter names its model, and is used from other folders than this one. */
static wk_config *train(request *self, wk_model *model, const wk_dataset *data) {
    char *whole_path = realpath(self->model, NULL);
    self->options.base_model = whole_path ? whole_path : self->model;
    self->options.on_step = goes_on;
    catch_signals();
    wk_config *summary = wk_finetune(model, data, self->out, &self->options);
    free(whole_path);
    return summary;
}

static int finetune(request *self) {
    wk_cluster *cluster = wk_cluster_open();
    if (wk_failed(cluster)) return report_failure(cluster);
    bool leads = wk_cluster_rank(cluster) == 0;
    self->options.cluster = cluster;
    wk_model *model = load_model(self->model, self->where);
    wk_dataset *data = read_data(&self->data, self->data.path, model, !leads);
    if (self->validation && !wk_failed(data))
        self->options.validation = read_data(&self->data, self->validation, model, !leads);
    wk_error *error = wk_cluster_agree(cluster, wk_failed(data) ? data : self->options.validation);
    if (error) return report_shared_failure(cluster, error);

    wk_config *summary = train(self, model, data);
    if (wk_failed(summary)) return report_shared_failure(cluster, summary);
    int64_t steps = wk_config_int(summary, "steps"), total = wk_config_int(summary, "total_steps");
    if (leads && self->json) print_object(self, summary, data);
    else if (leads && steps == total) print_result(self, summary);
    if (steps == total) return STATUS_OK;
    if (leads)
        complain("saved at step %" PRId64 " of %" PRId64 "; to go on, give the same command %s", steps, total,
                 self->overwrite ? "with --resume in place of --overwrite" : "with --resume");
    return STATUS_INTERRUPTED;
}

/* ---- The arguments ---- */

static bool parse_request(request *self, int count, char **arguments, int *status) {
    wk_finetune_options *o = &self->options;
    const option options[] = {
        DATA_OPTIONS(&self->data),
        {"--out", "DIR", "the folder for the result (required)", .text = &self->out},
        {"--lora-rank", "R", "train LoRA adapters of this rank, not the weights", .integer = &o->lora_rank,
         .most = 65536},
        {"--lora-alpha", "A", "the adapters count A / R times (default: twice the rank)", .number = &o->lora_alpha,
         .least = 1e-6, .most = 1e6},
        {"--lora-dropout", "P", "dropout before the adapters (default: 0)", .number = &o->lora_dropout, .most = 0.99},
        {"--lora-targets", "NAMES", "layers to adapt, such as q_proj,v_proj (default: all in the blocks)",
         .text = &o->lora_targets},
        {"--epochs", "N", "passes over the data (default: 1)", .integer = &o->epochs, .least = 1, .most = INT32_MAX},
        {"--steps", "N", "how long to train, in place of --epochs", .integer = &o->steps, .least = 1,
         .most = INT32_MAX},
        {"--batch-size", "N", "examples in a batch, for each process (default: 4)", .integer = &o->batch_size,
         .least = 1, .most = INT32_MAX},
        {"--accumulation", "N", "batches in a step (default: 1)", .integer = &o->accumulation, .least = 1,
         .most = INT32_MAX},
        {"--lr", "X", "the highest learning rate (default: 5e-5, or 2e-4 for adapters)", .number = &o->lr,
         .most = 1e30},
        {"--schedule", "KIND", "linear, cosine or constant (default: linear)", .text = &self->schedule},
        {"--warmup-steps", "N", "steps over which the rate first rises (default: 0)", .integer = &o->warmup_steps,
         .most = INT32_MAX},
        {"--weight-decay", "X", "AdamW's decay of matrices (default: 0)", .number = &o->weight_decay, .most = 1e6},
        {"--max-grad-norm", "X", "clip gradients to this norm; 0 is off (default: 1)", .number = &o->max_grad_norm,
         .most = 1e30},
        {"--seed", "S", "of the order, the adapters' start and dropout (default: 0)", .integer = &self->seed,
         .most = 9007199254740991.0},
        {"--no-shuffle", NULL, "take the examples in the file's order", .flag = &self->in_order},
        {"--validation", "FILE", "data to measure the loss on, after each epoch", .text = &self->validation},
        {"--validate-every", "N", "do that every N steps instead", .integer = &o->validate_every, .most = INT32_MAX},
        {"--save-every", "N", "steps between checkpoints; 0 is off (default: 100)", .integer = &o->save_every,
         .most = INT32_MAX},
        {"--save-dtype", "TYPE", "write a whole model in this dtype (default: as trained)", .dtype = &o->save_dtype},
        {"--resume", NULL, "go on with the run in DIR, if there is one", .flag = &self->resume},
        {"--overwrite", NULL, "start anew, and replace what DIR holds", .flag = &self->overwrite},
        PLACEMENT_OPTIONS(&self->where),
        JSON_OPTION(&self->json),
    };
    const syntax finetune = {"finetune", "MODEL",
                             "Trains a language model on a file, into a folder that transformers or PEFT loads.\n"
                             "Ctrl-C saves the run, and --resume goes on with it.\n" MODEL_HELP "\n" DATA_HELP,
                             options, COUNT_OF(options)};
    return parse_arguments(&finetune, count, arguments, &self->model, status);
}

static bool choose_schedule(request *self) {
    static const struct {
        const char *name;
        wk_schedule_kind kind;
    } schedules[] = {
        {"linear", WK_SCHEDULE_LINEAR}, {"cosine", WK_SCHEDULE_COSINE}, {"constant", WK_SCHEDULE_CONSTANT}};
    for (size_t i = 0; i < COUNT_OF(schedules); i++) {
        self->options.schedule = schedules[i].kind;
        if (strcmp(self->schedule, schedules[i].name) == 0) return true;
    }
    complain("--schedule takes linear, cosine or constant, not \"%s\"", self->schedule);
    return false;
}

static const char *mistake_in(const request *self) {
    const wk_finetune_options *o = &self->options;
    if (!self->out || !*self->out) return "--out DIR is missing";
    if (o->steps && o->epochs) return "--steps and --epochs exclude each other";
    if (self->resume && self->overwrite) return "--resume and --overwrite exclude each other";
    if (o->validate_every && !self->validation) return "--validate-every needs --validation FILE";
    if (o->lora_rank) return o->save_dtype ? "--save-dtype is for a whole model, not for adapters" : NULL;
    if (self->where.quantize) return "--quantize needs --lora-rank: quantized weights cannot be trained";
    bool for_adapters = o->lora_alpha != 0 || o->lora_dropout != 0 || o->lora_targets;
    return for_adapters ? "--lora-alpha, --lora-dropout and --lora-targets need --lora-rank" : NULL;
}

int verb_finetune(int count, char **arguments) {
    request self = {.schedule = "linear", .data = {.options = WK_CORPUS_DEFAULTS}, .options = WK_FINETUNE_DEFAULTS};
    wk_finetune_options *o = &self.options;
    o->epochs = 0;
    int status;
    if (!parse_request(&self, count, arguments, &status)) return status;
    if (!check_data_request(&self.data) || !choose_schedule(&self)) return STATUS_USAGE;
    if (mistake_in(&self)) {
        complain("%s", mistake_in(&self));
        return STATUS_USAGE;
    }
    if (!o->epochs) o->epochs = 1;
    o->seed = (uint64_t)self.seed;
    o->shuffle = !self.in_order;
    o->resume = self.resume;
    o->overwrite = self.overwrite;
    /* A device may prefer bf16, in which most of a step's small changes to a weight would round away. */
    if (!o->lora_rank && !self.where.dtype) self.where.dtype = WK_F32;
    return finetune(&self);
}
