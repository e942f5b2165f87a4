/* What a training run shows on standard error. */
#pragma once
#include "train/curve.h"
#include "train/metrics.h"

typedef struct {
    bool quiet, live, unicode;
    int lines;                  /* that the live display now takes */
    double started, last_shown; /* seconds */
    int64_t first_step;
} display;

void display_start(display *self, wk_display kind, int64_t first_step);

/* Shows the progress, unless it was only just shown and this is not the `last` time. */
void display_progress(display *self, const wk_fit_progress *progress, const curve *losses, bool last);

/* A line that stays. */
void display_validation(display *self, int64_t step, const wk_metrics *metrics, bool is_best);
