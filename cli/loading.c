/* Finding a model, with a progress bar for what must be downloaded, and loading it. */
#include "loading.h"
#include "interrupt.h"
#include "output.h"
#include <string.h>
#include <unistd.h>

enum { BAR_WIDTH = 24, LONGEST_SHOWN_NAME = 28 };

typedef struct {
    bool on_terminal;
    char file[256], shown[128]; /* the file in progress, and what the bar last said */
} progress_display;

static void draw_bar(progress_display *self, const wk_hub_progress *progress) {
    char bar[BAR_WIDTH + 1] = {0}, line[sizeof self->shown];
    double share = progress->total ? fmin((double)progress->done / (double)progress->total, 1) : 0;
    for (int i = 0; i < BAR_WIDTH; i++) bar[i] = i < (int)(share * BAR_WIDTH) ? '#' : '-';
    snprintf(line, sizeof line, "[%s] %3d%% %.10s of %.10s", bar, (int)(share * 100), bytes_label(progress->done).text,
             progress->total ? bytes_label(progress->total).text : "?");
    if (strcmp(line, self->shown) == 0) return;
    memcpy(self->shown, line, sizeof line);
    fprintf(stderr, "\r\033[K%s ", line);
    write_escaped(stderr, progress->file, strnlen(progress->file, LONGEST_SHOWN_NAME - 2), false);
}

static bool show_progress(const wk_hub_progress *progress, void *user) {
    progress_display *self = user;
    /* The hub also calls while it waits for a server, before there is anything to show. */
    if (progress->done == 0 && progress->total == 0) return !was_interrupted();
    if (strncmp(self->file, progress->file, sizeof self->file - 1) != 0) {
        snprintf(self->file, sizeof self->file, "%s", progress->file);
        if (!self->on_terminal) complain("downloading %s", progress->file);
    }
    if (self->on_terminal) draw_bar(self, progress);
    return !was_interrupted();
}

wk_text *find_model(const char *name) {
    progress_display display = {.on_terminal = isatty(STDERR_FILENO)};
    wk_hub_options options = WK_HUB_DEFAULTS;
    options.progress = show_progress;
    options.user = &display;
    catch_interrupt(NULL);
    wk_text *folder = wk_hub_resolve(name, &options);
    stop_catching_interrupt();
    if (*display.shown) fputs("\r\033[K", stderr);
    return was_interrupted() && !wk_failed(folder) ? wk_fail(WK_ERROR_CANCELLED, "hub", "interrupted") : folder;
}

wk_model *load_model(const char *name, placement where) {
    wk_set_threads((int)where.threads);
    wk_device *device = wk_device_open(where.device ? where.device : "cpu");
    if (wk_failed(device)) return (wk_model *)device;
    if (strcmp(wk_device_name(device), "meta") == 0)
        return wk_fail(WK_ERROR_DEVICE, "device", "meta has no data to compute with; `wick check` runs a model there");
    wk_text *folder = find_model(name);
    return wk_failed(folder) ? (wk_model *)folder : wk_model_load(name, where.dtype, device);
}
