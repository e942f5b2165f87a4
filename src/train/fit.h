/* One run of wk_fit. fit.c is the loop, and fit_files.c what it writes and resumes from. */
#pragma once
#include "base/file.h"
#include "train/display.h"

/* What a checkpoint must hold of the loop itself. */
typedef struct {
    int64_t step, best_step, stale_validations, log_bytes;
    double best;
    curve training, validation;
    buffer last_validation; /* as JSON */
} fit_history;

typedef struct {
    op_call *call;
    wk_fit_options options;
    wk_weights *weights;
    wk_optimizer *optimizer;
    objective training;
    const wk_cluster *cluster;
    bool leads; /* this rank shows and writes */
    fit_history history;
    int64_t total_steps, resumed_from, saved_step;
    open_file log;
    display display;
} fit_run;

/* Every rank calls these, also after a failure, and they fail on all or none. */

/* Resumes from the checkpoint if there is one to resume from, and opens the log. */
bool fit_open_files(fit_run *self);

/* Writes the checkpoint and the plot, where they are asked for. */
bool fit_save(fit_run *self);

/* Gives every rank the weights of rank 0: its buffers, and with `parameters` what is trained too. */
bool fit_share_weights(fit_run *self, bool parameters);

/* These do nothing on the other ranks. */
void fit_log(fit_run *self, buffer *line); /* adds the newline, and frees it */
void fit_plot(fit_run *self);
