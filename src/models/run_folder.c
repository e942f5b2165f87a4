/* The rules of a fine-tuning run's folder. */
#include "models/run_folder.h"
#include "base/memory.h"
#include "io/tensor_formats.h"
#include "models/save.h"
#include "nn/adapter.h"
#include <string.h>

#define refuse(...) fail(WK_ERROR_ARGUMENT, FINETUNE_OP, __VA_ARGS__)

/* "" without memory, and then `*failure` is set. */
static const char *inside(const char *folder, const char *name, void **failure) {
    buffer path = {0};
    buffer_format(&path, "%s%s%s", folder, path_ends_with(folder, "/") ? "" : "/", name);
    wk_text *text = buffer_to_text(&path);
    if (is_failure(text)) *failure = text;
    return wk_text_data(text);
}

void *run_folder_locate(run_folder *self) {
    void *failure = NULL;
    self->training = inside(self->path, "training", &failure);
    self->run = inside(self->training, "run.json", &failure);
    self->checkpoint = inside(self->training, "checkpoint.safetensors", &failure);
    self->log = inside(self->training, "log.jsonl", &failure);
    self->plot = inside(self->training, "loss.svg", &failure);
    self->summary = inside(self->training, "summary.json", &failure);
    self->lock_path = inside(self->training, "lock", &failure);
    return failure;
}

/* ---- Judging ---- */

/* Refuses a run.json that is not this run's, by the first thing that differs. */
static void *check_same_run(const run_folder *self) {
    wk_config *ours = wk_config_parse(self->description, strlen(self->description)), *old = wk_config_open(self->run);
    if (is_failure(ours) || is_failure(old)) return is_failure(ours) ? ours : old;
    const char *key;
    for (size_t i = 0; (key = wk_config_key_at(ours, NULL, i)); i++) {
        wk_text *now = wk_config_to_text(ours, key), *then = wk_config_to_text(old, key);
        if (is_failure(now) || is_failure(then)) return is_failure(now) ? now : then;
        if (strcmp(wk_text_data(now), wk_text_data(then)) == 0) continue;
        if (strcmp(key, "model") == 0 || strcmp(key, "data") == 0)
            return refuse("the run in %s had %s; use what it had, or `overwrite` to start anew", self->path,
                          *key == 'm' ? "another model" : "other data, or another `max_length`");
        return refuse("the run in %s had `%s` %s, not %s; use what it had, or `overwrite` to start anew", self->path,
                      key, wk_text_data(then), wk_text_data(now));
    }
    return NULL;
}

typedef struct {
    bool for_adapters, has_adapters, has_model;
    char in_the_way[256]; /* a file that the result would replace, or "" */
} contents;

static bool note_file(const char *name, void *context) {
    contents *self = context;
    bool of_adapters = strcmp(name, ADAPTER_CONFIG) == 0 || strcmp(name, ADAPTER_WEIGHTS) == 0;
    self->has_adapters |= of_adapters;
    self->has_model |= strcmp(name, "config.json") == 0;
    if ((self->for_adapters ? of_adapters : model_save_replaces(name)) &&
        (!*self->in_the_way || strcmp(name, self->in_the_way) < 0))
        memcpy(self->in_the_way, name, strnlen(name, sizeof self->in_the_way - 1) + 1);
    return true;
}

void *run_folder_judge(const run_folder *self, bool *finished) {
    *finished = false;
    if (format_by_ending(self->path))
        return refuse("%s names a file, but the result is a folder; write one, and convert that", self->path);
    if (!file_exists(self->path)) return NULL;
    if (!file_is_folder(self->path)) return refuse("%s is a file, and the result is a folder", self->path);
    if (file_is_same(self->path, self->model_folder))
        return refuse("%s is the model's own folder; choose another for the result", self->path);
    contents found = {.for_adapters = self->for_adapters};
    void *failure = folder_list(self->path, note_file, &found, FINETUNE_OP);
    if (failure) return failure;
    /* Whoever loaded a folder with both would get one of them, or the one on top of the other. */
    if (self->for_adapters ? found.has_model : found.has_adapters)
        return refuse("%s holds %s, which cannot share a folder with %s; remove it, or choose another folder",
                      self->path, self->for_adapters ? "a whole model" : "adapters",
                      self->for_adapters ? "adapters" : "a whole model");
    if (self->overwrite) return NULL;

    bool has_checkpoint = file_exists(self->checkpoint), has_summary = file_exists(self->summary);
    if (!has_checkpoint && !*found.in_the_way) return NULL;
    if (self->resume && file_exists(self->run)) {
        *finished = has_summary && *found.in_the_way;
        return check_same_run(self);
    }
    if (has_checkpoint && !has_summary)
        return refuse("%s holds an unfinished run; use `resume` to go on with it, or `overwrite` to start anew",
                      self->path);
    return refuse("%s holds %s already; use `overwrite` to replace it, or choose another folder", self->path,
                  has_summary ? "a finished result" : found.in_the_way);
}

/* ---- Using it ---- */

static bool remove_if_temporary(const char *name, void *folder) {
    char *path = strncmp(name, ".wick-", 6) == 0 && path_ends_with(name, ".tmp") ? path_join(folder, name) : NULL;
    if (path) file_remove(path);
    memory_free(path);
    return true;
}

/* A process that is killed while it writes leaves a file as large as the checkpoint, or the result. */
static void *sweep(const run_folder *self) {
    void *failure = folder_list(self->training, remove_if_temporary, (void *)self->training, FINETUNE_OP);
    if (failure || !file_exists(self->checkpoint)) return failure;
    return folder_list(self->path, remove_if_temporary, (void *)self->path, FINETUNE_OP);
}

void *run_folder_enter(run_folder *self) {
    void *failure = folders_make_for(self->lock_path, FINETUNE_OP);
    if (failure || (failure = file_open_lock(&self->lock, self->lock_path, FINETUNE_OP))) return failure;
    if (!file_try_lock(&self->lock))
        return fail(WK_ERROR_IO, FINETUNE_OP, "another process is training into %s", self->path);
    /* One that held the lock until now may have changed the answer. */
    if ((failure = run_folder_judge(self, &(bool){false})) || (failure = sweep(self))) return failure;
    file_remove(self->summary);
    if (self->overwrite) file_remove(self->checkpoint);
    return file_write_all(self->run, self->description, strlen(self->description), FINETUNE_OP);
}

void *run_folder_finish(const run_folder *self, const wk_config *summary) {
    wk_text *text = wk_config_to_text(summary, NULL);
    if (is_failure(text)) return text;
    void *failure = file_write_all(self->summary, wk_text_data(text), wk_text_length(text), FINETUNE_OP);
    if (!failure) file_remove(self->checkpoint);
    return failure;
}

void run_folder_leave(run_folder *self) { file_close(&self->lock); }
