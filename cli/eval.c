/* wick eval: a language model's loss and perplexity on a file. */
#include "data_file.h"
#include "json.h"
#include "loading.h"
#include "output.h"
#include "verbs.h"
#include <inttypes.h>
#include <unistd.h>

typedef struct {
    const char *model;
    data_request data;
    wk_loader_options batches;
    bool json;
    placement where;
} request;

typedef struct {
    wk_model *model;
    wk_loader *loader;
    bool shows;
} evaluation;

static wk_tensor *loss_with_progress(const wk_list *batch, wk_metrics *metrics, void *user) {
    const evaluation *self = user;
    if (self->shows)
        fprintf(stderr, "\rbatch %" PRId64 "/%" PRId64, wk_loader_position(self->loader),
                wk_loader_length(self->loader));
    return wk_model_batch_loss(batch, metrics, self->model);
}

static void print_result(const request *self, double loss, const wk_dataset *data, int64_t tokens) {
    if (!self->json) {
        printf("loss %.4f  perplexity %.6g  over %" PRId64 " tokens\n", loss, exp(loss), tokens);
        return;
    }
    json_begin_object(NULL);
    json_number("loss", loss);
    json_number("perplexity", exp(loss));
    json_data_summary("data", data);
    json_end_object();
}

static int evaluate(request *self) {
    wk_cluster *cluster = wk_cluster_open();
    if (wk_failed(cluster)) return report_failure(cluster);
    bool leads = wk_cluster_rank(cluster) == 0;
    wk_model *model = load_model(self->model, self->where);
    wk_dataset *data = read_data(&self->data, self->data.path, model, !leads);
    self->batches.cluster = cluster;
    evaluation run = {model, wk_loader_new(data, &self->batches), leads && isatty(STDERR_FILENO)};
    wk_error *error = wk_cluster_agree(cluster, run.loader);
    if (error) return report_shared_failure(cluster, error);

    wk_config *result = wk_evaluate(wk_model_weights(model), run.loader, loss_with_progress, &run);
    if (run.shows) fputs("\r\033[K", stderr);
    if (!wk_failed(result) && !wk_config_has(result, "loss"))
        result = wk_fail(WK_ERROR_ARGUMENT, "eval", "the loss is not finite: the weights are damaged, or overflow");
    if ((error = wk_cluster_agree(cluster, result))) return report_shared_failure(cluster, error);
    if (leads) print_result(self, wk_config_float(result, "loss"), data, wk_config_int(result, "weight"));
    return STATUS_OK;
}

int verb_eval(int count, char **arguments) {
    request self = {.data = {.options = WK_CORPUS_DEFAULTS}, .batches = WK_LOADER_DEFAULTS};
    self.batches.batch_size = 4;
    const option options[] = {
        DATA_OPTIONS(&self.data),
        {"--batch-size", "N", "examples at a time (default: 4)", .integer = &self.batches.batch_size, .least = 1,
         .most = INT32_MAX},
        ADAPTER_OPTION(&self.where),
        PLACEMENT_OPTIONS(&self.where),
        JSON_OPTION(&self.json),
    };
    const syntax eval = {"eval", "MODEL",
                         "Prints a language model's mean loss and perplexity on a file.\n" MODEL_HELP "\n" DATA_HELP,
                         options, COUNT_OF(options)};
    int status;
    if (!parse_arguments(&eval, count, arguments, &self.model, &status)) return status;
    return check_data_request(&self.data) ? evaluate(&self) : STATUS_USAGE;
}
