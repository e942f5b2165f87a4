/* Finding a model, with a progress bar for what must be downloaded, and loading it. */
#include "loading.h"
#include "interrupt.h"
#include "output.h"
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 24, LONGEST_SHOWN_NAME = 26 };

typedef struct {
    bool on_terminal;
    char file[256];   /* the one in progress */
    int64_t drawn_at; /* when the bar was last drawn, in tenths of a second; 0 for never */
} progress_display;

static void draw_bar(progress_display *self, const wk_hub_progress *progress) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    int64_t now = 1 + (int64_t)time.tv_sec * 10 + time.tv_nsec / 100000000;
    if (now == self->drawn_at) return;
    self->drawn_at = now;

    char bar[BAR_WIDTH + 1] = {0};
    double share = progress->total ? fmin((double)progress->done / (double)progress->total, 1) : 0;
    for (int i = 0; i < BAR_WIDTH; i++) bar[i] = i < (int)(share * BAR_WIDTH) ? '#' : '-';
    fprintf(stderr, "\r\033[K[%s] %3d%% %s of %s ", bar, (int)(share * 100), bytes_label(progress->done).text,
            progress->total ? bytes_label(progress->total).text : "?");
    write_escaped(stderr, progress->file, strnlen(progress->file, LONGEST_SHOWN_NAME), false);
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
    if (display.drawn_at) fputs("\r\033[K", stderr);
    return was_interrupted() && !wk_failed(folder) ? wk_fail(WK_ERROR_CANCELLED, "hub", "interrupted") : folder;
}

static wk_model *load_base(const char *name, placement where, bool audit) {
    wk_set_threads((int)where.threads);
    wk_device *device = wk_device_open(where.device ? where.device : "cpu");
    if (wk_failed(device)) return (wk_model *)device;
    if (!audit && strcmp(wk_device_name(device), "meta") == 0)
        return wk_fail(WK_ERROR_DEVICE, "device", "meta has no data to compute with; `wick check` runs a model there");
    if (where.memory_limit > 0) wk_set_memory_limit(device, (size_t)(where.memory_limit * 1e9));
    wk_text *folder = find_model(name);
    wk_model_options options = WK_MODEL_DEFAULTS;
    options.device = audit ? wk_device_open("meta") : device;
    options.dtype = where.dtype == WK_AUTO ? wk_device_preferred_dtype(device) : where.dtype;
    options.audit = audit;
    options.quantize = where.quantize;
    return wk_failed(folder) ? (wk_model *)folder : wk_model_load_with(name, &options);
}

/* The settings of a folder that holds adapters and no model, or a failure for one that will when its training ends.
 * NULL for any other name. */
static wk_config *adapter_settings(const char *name) {
    char text[4096];
    snprintf(text, sizeof text, "%s/config.json", name);
    if (access(text, F_OK) == 0) return NULL;
    snprintf(text, sizeof text, "%s/adapter_config.json", name);
    if (access(text, F_OK) == 0) return wk_config_open(text);
    snprintf(text, sizeof text, "%s/training/run.json", name);
    if (access(text, F_OK) != 0) return NULL;
    snprintf(text, sizeof text, "%s holds an unfinished run; finish it with `wick finetune ... --resume`", name);
    return wk_fail(WK_ERROR_IO, "model_load", text);
}

/* Adapters are not merged, so the weights stay mapped and as narrow as they are stored. */
static wk_model *load_with_adapters(const char *name, placement where, bool audit) {
    wk_config *settings = where.adapter ? NULL : adapter_settings(name);
    if (settings) {
        where.adapter = name;
        name = wk_config_string(settings, "base_model_name_or_path");
    }
    wk_error *error = settings ? wk_config_check(settings) : NULL;
    if (error) return (wk_model *)error;
    wk_model *model = load_base(name, where, audit);
    if (wk_failed(model) || !where.adapter) return model;
    error = wk_lora_load(wk_model_weights(model), where.adapter, false);
    return error ? (wk_model *)error : model;
}

wk_model *load_any_model(const char *name, placement where) { return load_with_adapters(name, where, false); }

wk_model *audit_model(const char *name, placement where) { return load_with_adapters(name, where, true); }

static wk_model *wrong_verb(const wk_model *model, const char *job) {
    bool has_labels = wk_model_label_count(model) > 0;
    const char *what = "is a language model; use `wick run`";
    if (wk_model_kind_of(model) == WK_MODEL_TEXT_ENCODER)
        what = has_labels ? "is an encoder of text; use `wick embed` or `wick classify --text`"
                          : "is an encoder of text with no labels; use `wick embed`";
    if (wk_model_kind_of(model) == WK_MODEL_IMAGE_ENCODER)
        what = has_labels ? "is an encoder of images; use `wick classify`" : "is an encoder of images with no labels";
    char text[256];
    snprintf(text, sizeof text, "this %s cannot %s: it %s", wk_model_type(model), job, what);
    return wk_fail(WK_ERROR_ARGUMENT, "model_load", text);
}

int report_wrong_verb(const wk_model *model, const char *job) { return report_failure(wrong_verb(model, job)); }

wk_model *load_model(const char *name, placement where) {
    wk_model *model = load_any_model(name, where);
    return wk_model_kind_of(model) > WK_MODEL_LANGUAGE ? wrong_verb(model, "continue a text") : model;
}
