/* What a training run shows on standard error. */
#pragma once
#include "train/curve.h"
#include "train/metrics.h"

typedef struct {
    bool quiet, live, unicode;
    int lines;                  /* that the live display now takes */
    double started, last_shown; /* seconds */
    int64_t first_step;
    wk_metrics recent; /* in which each step counts for less than the next */
} display;

void display_start(display *self, wk_display kind, int64_t first_step);

/* Takes in a step's loss and metrics. One batch's jump about too much to be read, so a long run shows running means. */
void display_add_step(display *self, const wk_metrics *step, int64_t total_steps);

/* Shows the progress, unless it was only just shown and this is not the `last` time. */
void display_progress(display *self, const wk_fit_progress *progress, const curve *losses, bool last);

/* Says on a terminal why the bar is about to stand still. */
void display_validating(display *self);

/* A line that stays. */
void display_validation(display *self, int64_t step, const wk_metrics *metrics, bool is_best);
