/* Metrics, and evaluation. */
#include "train/metrics.h"
#include "base/thread_state.h"
#include "base/utf8.h"
#include "io/config.h"
#include "io/json.h"
#include "train/cluster.h"
#include "train/loader.h"
#include <string.h>

int metrics_find(const wk_metrics *self, const char *name) {
    for (int i = 1; i <= self->count; i++)
        if (strcmp(self->names[i], name) == 0) return i;
    return strcmp(name, "loss") == 0 ? 0 : -1;
}

/* The entry for a user's name, new if need be; -1 after failing the call. */
static int entry_for(op_call *call, wk_metrics *self, const char *name) {
    static const char *const reserved[] = {"", "loss", "weight", "step", "epoch", "lr", "grad_norm"};
    size_t length = name ? strlen(name) : 0;
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (strcmp(name ? name : "", reserved[i]) == 0)
            op_fail(call, WK_ERROR_ARGUMENT, "a metric cannot be named \"%s\"", reserved[i]);
    if (name && !text_is_printable(name))
        op_fail(call, WK_ERROR_ARGUMENT, "a metric's name must be printable UTF-8, unlike \"%s\"", name);
    if (!name || call->failure) return -1;
    if (metrics_find(self, name) > 0) return metrics_find(self, name);
    if (length >= METRIC_NAME_BYTES || self->count == MOST_METRICS) {
        op_fail(call, WK_ERROR_LIMIT, "there may be %d metrics, with names of up to %d bytes, so not \"%s\"",
                MOST_METRICS, METRIC_NAME_BYTES - 1, name);
        return -1;
    }
    memcpy(self->names[++self->count], name, length + 1);
    return self->count;
}

void wk_metrics_add(wk_metrics *self, const char *name, const wk_tensor *value) {
    if (!self || self->failure) return;
    op_call call;
    parameter number;
    int entry = OP_BEGIN(&call, "metrics_add", {"value", value}) && op_parameter(&call, value, &number)
                    ? entry_for(&call, self, name)
                    : -1;
    if (entry > 0) {
        self->values[entry] = number.real;
        self->given[entry] = true;
    }
    self->failure = wk_keep(op_end(&call, NULL));
}

void wk_metrics_set_weight(wk_metrics *self, double weight) {
    if (self) self->weight = weight;
}

static wk_tensor *call_loss(wk_metrics *self, const objective *what, const wk_list *batch) {
    const tensor_list *parts = list_of(batch);
    self->weight = parts->count && parts->items[0]->view.rank ? (double)parts->items[0]->view.shape[0] : 1;
    memset(self->given, 0, sizeof self->given);
    wk_scope scope = wk_scope_begin();
    if (scope.id) this_thread()->modes.call = NULL; /* the user's calls are worded and judged as such */
    return wk_scope_return(scope, what->loss(batch, self, what->user));
}

wk_tensor *metrics_run_batch(op_call *call, wk_metrics *self, const objective *what) {
    bool counts;
    wk_list *batch = loader_take(what->loader, &counts);
    if (!op_ok(call, batch)) return NULL;
    wk_tensor *loss = call_loss(self, what, batch);
    op_ok(call, handle_check(loss, &tensor_class, call->name, "the loss"));
    op_ok(call, self->failure);
    wk_release(self->failure);
    self->failure = NULL;
    if (!call->failure && count_of(loss) != 1)
        op_fail(call, WK_ERROR_SHAPE, "the loss has the shape %s, but must be one number; take its mean",
                dims_text(wk_shape_of(loss)).text);
    if (!(self->weight >= 0) || isinf(self->weight))
        op_fail(call, WK_ERROR_ARGUMENT, "the batch's weight is %g, but must be finite and at least 0", self->weight);
    parameter value;
    if (!op_parameter(call, loss, &value)) return NULL;

    self->values[0] = value.real;
    self->given[0] = true;
    if (!counts) self->weight = 0;
    for (int i = 0; self->weight > 0 && i <= self->count; i++) {
        if (!self->given[i]) continue;
        self->totals[i].sum += self->values[i] * self->weight;
        self->totals[i].weight += self->weight;
    }
    return loss;
}

bool metrics_gather(op_call *call, wk_metrics *self, const wk_cluster *cluster) {
    double numbers[2 * COUNT_OF(self->totals)];
    memcpy(numbers, self->totals, sizeof numbers);
    bool sound = cluster_sum_numbers(call, cluster, numbers, COUNT_OF(numbers));
    memcpy(self->totals, numbers, sizeof numbers);
    return sound;
}

bool metrics_evaluate(op_call *call, wk_metrics *self, wk_weights *weights, const objective *what) {
    int64_t position = wk_loader_position(what->loader);
    bool training = wk_weights_set_training(weights, false), recording = wk_set_grad_enabled(false);
    op_ok(call, wk_loader_seek(what->loader, 0));
    for (int64_t i = 0; !call->failure && i < wk_loader_length(what->loader); i++) {
        wk_scope scope = wk_scope_begin();
        metrics_run_batch(call, self, what);
        call->failure = wk_scope_return(scope, call->failure);
    }
    op_ok(call, wk_loader_seek(what->loader, position));
    wk_set_grad_enabled(recording);
    wk_weights_set_training(weights, training);
    return metrics_gather(call, self, loader_cluster(what->loader)) &&
           (self->totals[0].weight > 0 ||
            op_fail(call, WK_ERROR_ARGUMENT, "no batch has any weight, so there is no mean"));
}

void write_number(buffer *out, double value) {
    if (isfinite(value)) buffer_format(out, "%.17g", value);
    else buffer_append_text(out, "null");
}

void metrics_write(const wk_metrics *self, buffer *out) {
    for (int i = 0; i <= self->count; i++) {
        const char *name = i ? self->names[i] : "loss";
        json_write_string(out, name, strlen(name));
        buffer_append_text(out, ": ");
        write_number(out, metrics_mean(self, i));
        buffer_append_text(out, ", ");
    }
    buffer_format(out, "\"weight\": %.17g", self->totals[0].weight);
}

wk_config *wk_evaluate(wk_weights *weights, wk_loader *loader, wk_loss_function loss, void *user) {
    op_call call;
    if (!op_begin_on(&call, "evaluate", NULL) || !op_ok(&call, weights) ||
        !op_ok(&call, handle_check(loader, &loader_class, call.name, "the loader")))
        return op_end(&call, NULL);
    if (!loss) return op_refuse(&call, WK_ERROR_ARGUMENT, "the loss function is NULL");
    wk_metrics metrics = {0};
    if (!metrics_evaluate(&call, &metrics, weights, &(objective){loader, loss, user})) return op_end(&call, NULL);
    buffer text = {0};
    buffer_append_byte(&text, '{');
    metrics_write(&metrics, &text);
    buffer_append_byte(&text, '}');
    return op_end(&call, config_of_buffer(&text, "the text"));
}
