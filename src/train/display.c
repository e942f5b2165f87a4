/* The training display: a bar and a loss curve that are drawn over on a terminal, and plain lines elsewhere. */
#include "train/display.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { CHART_ROWS = 5, LEVELS = 8, LABEL_WIDTH = 10, MOST_COLUMNS = 100, LEAST_COLUMNS = 40 };

static const double live_seconds = 0.1, line_seconds = 10;

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static bool locale_is_utf8(void) {
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value && *value) return strstr(value, "UTF-8") || strstr(value, "utf8") || strstr(value, "utf-8");
    }
    return false;
}

void display_start(display *self, wk_display kind, int64_t first_step) {
    const char *terminal = getenv("TERM");
    bool capable = isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
    *self = (display){kind == WK_DISPLAY_NONE,
                      kind == WK_DISPLAY_AUTO && capable,
                      locale_is_utf8(),
                      0,
                      seconds_now(),
                      -INFINITY,
                      first_step};
}

static int terminal_columns(void) {
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? (int)smaller(size.ws_col, MOST_COLUMNS) : 80;
}

static void append_duration(buffer *out, double seconds) {
    int64_t whole = (int64_t)fmin(seconds + 0.5, 1e9);
    if (whole >= 3600)
        buffer_format(out, "%" PRId64 ":%02d:%02d", whole / 3600, (int)(whole / 60 % 60), (int)(whole % 60));
    else buffer_format(out, "%d:%02d", (int)(whole / 60), (int)(whole % 60));
}

static void append_time(const display *self, const wk_fit_progress *p, bool last, buffer *out) {
    double spent = seconds_now() - self->started;
    bool ahead = !last && p->step > self->first_step;
    append_duration(out,
                    ahead ? spent / (double)(p->step - self->first_step) * (double)(p->total_steps - p->step) : spent);
    buffer_append_text(out, ahead ? " left" : " spent");
}

static void append_figures(const wk_fit_progress *p, buffer *out) {
    buffer_format(out, "step %" PRId64 "/%" PRId64 "  epoch %.2f  loss %.4g  lr %.3g", p->step, p->total_steps,
                  p->epoch, p->loss, p->lr);
}

static void append_chart(const display *self, const curve *losses, int columns, buffer *out) {
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}, *const plain[] = {" ", "_", "_",
                                                                                                         ".", ".", "o",
                                                                                                         "o", "#", "#"};
    point points[MOST_COLUMNS];
    size_t count = curve_thin(losses, points, (size_t)(columns - LABEL_WIDTH - 2));
    double low = count ? points[0].loss : 0, high = low;
    for (size_t i = 0; i < count; i++) low = fmin(low, points[i].loss), high = fmax(high, points[i].loss);
    for (int row = CHART_ROWS - 1; row >= 0; row--) {
        if (row == 0 || row == CHART_ROWS - 1) buffer_format(out, "%*.4g ", LABEL_WIDTH, row ? high : low);
        else buffer_format(out, "%*s ", LABEL_WIDTH, "");
        for (size_t i = 0; i < count; i++) {
            double share = (points[i].loss - low) / (high - low),
                   level = 1 + (share >= 0 ? share : 0) * (CHART_ROWS * LEVELS - 1) - row * LEVELS;
            buffer_append_text(out, (self->unicode ? blocks : plain)[(int)fmin(fmax(level, 0), LEVELS)]);
        }
        buffer_append_byte(out, '\n');
    }
}

static void append_live(display *self, const wk_fit_progress *p, const curve *losses, bool last, buffer *out) {
    /* No line may wrap, or the cursor would not find its way back. */
    int columns = terminal_columns();
    self->lines = 1;
    if (columns >= LEAST_COLUMNS) {
        append_chart(self, losses, columns, out);
        int width = columns - 26,
            done = p->total_steps ? (int)((double)width * fmin((double)p->step / (double)p->total_steps, 1)) : width;
        for (int i = 0; i < width; i++)
            buffer_append_text(out, self->unicode ? (i < done ? "━" : "·") : (i < done ? "=" : "."));
        buffer_format(out, " %3d%%  ", 100 * done / width);
        append_time(self, p, last, out);
        buffer_append_byte(out, '\n');
        self->lines += CHART_ROWS + 1;
    }
    size_t start = out->length;
    append_figures(p, out);
    buffer_truncate(out, start + (size_t)columns - 1);
}

/* Starts a piece of output by wiping the live display. */
static buffer wiped(display *self) {
    buffer out = {0};
    if (self->lines) buffer_format(&out, "\r\033[%dA\033[J", self->lines);
    self->lines = 0;
    return out;
}

static void show(buffer *out) {
    buffer_append_byte(out, '\n');
    if (!out->failed) fputs(out->data, stderr);
    buffer_free(out);
}

void display_progress(display *self, const wk_fit_progress *progress, const curve *losses, bool last) {
    double now = seconds_now();
    if (self->quiet || (!last && now - self->last_shown < (self->live ? live_seconds : line_seconds))) return;
    self->last_shown = now;
    buffer out = wiped(self);
    if (self->live) {
        append_live(self, progress, losses, last, &out);
    } else {
        append_figures(progress, &out);
        buffer_append_text(&out, "  ");
        append_time(self, progress, last, &out);
    }
    show(&out);
}

void display_validation(display *self, int64_t step, const wk_metrics *metrics, bool is_best) {
    if (self->quiet) return;
    buffer out = wiped(self);
    buffer_format(&out, "step %" PRId64 "  validation loss %.4g", step, metrics_mean(metrics, 0));
    for (int i = 1; i <= metrics->count; i++)
        buffer_format(&out, "  %s %.4g", metrics->names[i], metrics_mean(metrics, i));
    if (is_best) buffer_append_text(&out, "  (best)");
    show(&out);
    if (self->live) self->last_shown = -INFINITY;
}
