/* The training display: a bar and a loss curve that are drawn over on a terminal, and plain lines elsewhere. */
#include "train/display.h"
#include "base/clock.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { CHART_ROWS = 5, LEVELS = 8, LABEL_WIDTH = 10, MOST_COLUMNS = 100, LEAST_COLUMNS = 40 };
enum { BESIDE_BAR = 38, LEAST_BAR = 10 };

static const double live_seconds = 0.1, line_seconds = 10;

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
                      clock_seconds(),
                      -INFINITY,
                      first_step};
}

void display_add_step(display *self, const wk_metrics *step, int64_t total_steps) {
    wk_metrics *recent = &self->recent;
    double window = fmin(fmax((double)total_steps / 50, 1), 100), kept = 1 - 1 / window; /* a fiftieth of the run */
    for (int i = 0; i <= step->count; i++) {
        int entry = i ? metrics_find(recent, step->names[i]) : 0;
        if (!(step->totals[i].weight > 0) || (entry < 0 && recent->count == MOST_METRICS)) continue;
        if (entry < 0) memcpy(recent->names[entry = ++recent->count], step->names[i], METRIC_NAME_BYTES);
        if (!isfinite(recent->totals[entry].sum)) recent->totals[entry].sum = recent->totals[entry].weight = 0;
        recent->totals[entry].sum = kept * recent->totals[entry].sum + step->totals[i].sum;
        recent->totals[entry].weight = kept * recent->totals[entry].weight + step->totals[i].weight;
    }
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
    double spent = clock_seconds() - self->started;
    double pace = spent / (double)larger(p->step - self->first_step, 1);
    append_duration(out, last ? spent : pace * (double)(p->total_steps - p->step));
    buffer_append_text(out, last ? " spent" : " left");
    if (pace >= 1) buffer_format(out, "  %.1f s/step", pace);
    else if (pace > 0) buffer_format(out, "  %.*f steps/s", pace > 0.1, 1 / pace);
}

static void append_means(const wk_metrics *metrics, buffer *out) {
    for (int i = 0; i <= metrics->count; i++)
        buffer_format(out, "  %s %#.4g", i ? metrics->names[i] : "loss", metrics_mean(metrics, i));
}

static void append_figures(const display *self, const wk_fit_progress *p, buffer *out) {
    buffer_format(out, "step %" PRId64 "/%" PRId64 "  epoch %.2f", p->step, p->total_steps, p->epoch);
    append_means(&self->recent, out);
    buffer_format(out, "  lr %.3g", p->lr);
}

/* Keeps at most `room` bytes from `start` on, and cuts no character in two. */
static void cut_line(buffer *out, size_t start, size_t room) {
    size_t end = start + room;
    while (end > start && end < out->length && (out->data[end] & 0xc0) == 0x80) end--;
    buffer_truncate(out, end);
}

static void append_chart(const display *self, const curve *losses, int columns, buffer *out) {
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}, *const plain[] = {" ", "_", "_",
                                                                                                         ".", ".", "o",
                                                                                                         "o", "#", "#"};
    point points[MOST_COLUMNS];
    size_t count = curve_thin(losses, points, (size_t)(columns - LABEL_WIDTH - 2));
    double low = count ? points[0].loss : 0, high = low;
    for (size_t i = 0; i < count; i++) low = fmin(low, points[i].loss), high = fmax(high, points[i].loss);
    bool by_ratio = low > 0; /* or the first few steps would take nearly all the height */
    double labels[] = {low, by_ratio ? sqrt(low) * sqrt(high) : low / 2 + high / 2, high};
    for (int row = CHART_ROWS - 1; row >= 0; row--) {
        if (row % 2 == 0) buffer_format(out, "%*.3g ", LABEL_WIDTH, labels[row / 2]);
        else buffer_format(out, "%*s ", LABEL_WIDTH, "");
        for (size_t i = 0; i < count; i++) {
            double share =
                by_ratio ? log(points[i].loss / low) / log(high / low) : (points[i].loss - low) / (high - low);
            double level = 1 + (share >= 0 ? share : 0) * (CHART_ROWS * LEVELS - 1) - row * LEVELS;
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
        double share = p->total_steps ? fmin((double)p->step / (double)p->total_steps, 1) : 1;
        int width = (int)larger(columns - BESIDE_BAR, LEAST_BAR), done = (int)(width * share);
        for (int i = 0; i < width; i++)
            buffer_append_text(out, self->unicode ? (i < done ? "━" : "·") : (i < done ? "=" : "."));
        size_t end_of_bar = out->length;
        buffer_format(out, " %3d%%  ", (int)(100 * share));
        append_time(self, p, last, out);
        cut_line(out, end_of_bar, (size_t)(columns - width - 1));
        buffer_append_byte(out, '\n');
        self->lines += CHART_ROWS + 1;
    }
    size_t start = out->length;
    append_figures(self, p, out);
    cut_line(out, start, (size_t)columns - 1);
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
    double now = clock_seconds();
    if (self->quiet || (!last && now - self->last_shown < (self->live ? live_seconds : line_seconds))) return;
    self->last_shown = now;
    buffer out = wiped(self);
    if (self->live) {
        append_live(self, progress, losses, last, &out);
    } else {
        append_figures(self, progress, &out);
        buffer_append_text(&out, "  ");
        append_time(self, progress, last, &out);
    }
    show(&out);
}

void display_validating(display *self) {
    if (!self->live) return;
    fputs("validating\n", stderr);
    self->lines++;
}

void display_validation(display *self, int64_t step, const wk_metrics *metrics, bool is_best) {
    if (self->quiet) return;
    buffer out = wiped(self);
    buffer_format(&out, "step %" PRId64 "  validation", step);
    append_means(metrics, &out);
    if (is_best) buffer_append_text(&out, "  (best)");
    show(&out);
    if (self->live) self->last_shown = -INFINITY;
}
