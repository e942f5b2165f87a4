/* Running a loss function over batches, and averaging what it reports. */
#pragma once
#include "ops/op.h"

enum { MOST_METRICS = 16, METRIC_NAME_BYTES = 64 };

/* Start from {0}. Entry 0 is the loss. */
struct wk_metrics {
    char names[1 + MOST_METRICS][METRIC_NAME_BYTES];
    int count; /* beside the loss */
    struct {
        double sum, weight;
    } totals[1 + MOST_METRICS];

    /* Of the batch at hand. */
    double values[1 + MOST_METRICS], weight;
    bool given[1 + MOST_METRICS];
    void *failure; /* kept */
};

typedef struct {
    wk_loader *loader;
    wk_loss_function loss;
    void *user;
} objective;

/* The loss of the loader's next batch, which is added to the totals; `self->weight` is then how much it counted. NULL
 * if the call failed. */
wk_tensor *metrics_run_batch(op_call *call, wk_metrics *self, const objective *what);

/* Sums the totals over the ranks. Every rank must call it, also after a failure. */
bool metrics_gather(op_call *call, wk_metrics *self, const wk_cluster *cluster);

/* The totals of one whole epoch, on all ranks, in evaluation mode. */
bool metrics_evaluate(op_call *call, wk_metrics *self, wk_weights *weights, const objective *what);

/* The entry with this name, or -1. */
int metrics_find(const wk_metrics *self, const char *name);

static inline double metrics_mean(const wk_metrics *self, int entry) {
    return self->totals[entry].sum / self->totals[entry].weight;
}

/* Appends the means as the members of a JSON object. */
void metrics_write(const wk_metrics *self, buffer *out);

/* Appends a number as JSON: null if it is not finite. */
void write_number(buffer *out, double value);
