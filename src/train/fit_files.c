/* The files of a training run: its checkpoint, log and plot. The loop's own state is the checkpoint's "extra". */
#include "train/cluster.h"
#include "train/fit.h"
#include "train/settings.h"
#include <string.h>

static const setting history_settings[] = {COUNT(fit_history, step, 0),
                                           COUNT(fit_history, best_step, 0),
                                           COUNT(fit_history, stale_validations, 0),
                                           COUNT(fit_history, log_bytes, 0),
                                           SETTING(fit_history, best, FIELD_DOUBLE, -INFINITY, INFINITY),
                                           {0}};

void fit_log(fit_run *self, buffer *line) {
    buffer_append_byte(line, '\n');
    if (self->log.descriptor >= 0 && !self->call->failure &&
        op_ok(self->call, line->failed ? fail_out_of_memory() : file_append(&self->log, line->data, line->length)))
        self->history.log_bytes += (int64_t)line->length;
    buffer_free(line);
}

void fit_plot(fit_run *self) {
    if (!self->leads || !self->options.plot_path) return;
    buffer image = {0};
    curves_plot(&self->history.training, &self->history.validation, &image);
    op_ok(self->call, image.failed
                          ? fail_out_of_memory()
                          : file_write_all(self->options.plot_path, image.data, image.length, self->call->name));
    buffer_free(&image);
}

bool fit_share_weights(fit_run *self, bool parameters) {
    op_call *call = self->call;
    if (wk_cluster_size(self->cluster) == 1) return !call->failure;
    wk_list *shared = wk_list_of(NULL, 0);
    const char *name;
    for (size_t i = 0; !call->failure && (name = wk_weights_name_at(self->weights, i)); i++) {
        wk_weight_info info = {sizeof info};
        if (op_ok(call, wk_weights_info(self->weights, name, &info)) &&
            (info.is_buffer || (parameters && (info.is_trainable || !*info.file))) && info.dtype)
            op_append(call, shared, wk_weights_get_raw(self->weights, name));
    }
    return cluster_agree(call, self->cluster) && op_ok(call, wk_cluster_broadcast_(self->cluster, shared));
}

/* ---- Saving ---- */

static void store_text(op_call *call, wk_weights *into, const char *name, const char *text) {
    op_ok(call, wk_weights_set(into, name, wk_from_data(text, WK_DIMS(text ? (int64_t)strlen(text) : 0), WK_U8, NULL)));
}

static void store_curve(op_call *call, wk_weights *into, const char *name, const curve *c) {
    op_ok(call, wk_weights_set(into, name, wk_from_data(c->points, WK_DIMS((int64_t)c->count, 2), WK_F64, NULL)));
}

/* The default generator of every rank, as (ranks, 2). */
static wk_tensor *gather_random(fit_run *self) {
    wk_generator_state state = {0};
    op_ok(self->call, wk_generator_get_state(NULL, &state));
    wk_tensor *all = wk_zeros(WK_DIMS(wk_cluster_size(self->cluster), 2), WK_I64, NULL);
    op_ok(self->call, wk_copy_(wk_select(all, 0, wk_cluster_rank(self->cluster)),
                               wk_from_data((uint64_t[]){state.seed, state.position}, WK_DIMS(2), WK_I64, NULL)));
    if (cluster_agree(self->call, self->cluster)) op_ok(self->call, wk_cluster_sum_(self->cluster, WK_LIST(all)));
    return all;
}

static wk_training_state state_of(const fit_run *self, wk_weights *extra) {
    return (wk_training_state){sizeof(wk_training_state), self->weights, self->optimizer, self->training.loader, extra};
}

bool fit_save(fit_run *self) {
    op_call *call = self->call;
    const fit_history *h = &self->history;
    if (self->options.checkpoint_path && self->saved_step != h->step) {
        fit_share_weights(self, false);
        wk_weights *extra = wk_weights_new(WK_F64, NULL);
        op_ok(call, wk_weights_set(extra, "random", gather_random(self)));
        settings_store(call, history_settings, h, extra);
        store_curve(call, extra, "training_loss", &h->training);
        store_curve(call, extra, "validation_loss", &h->validation);
        store_text(call, extra, "last_validation", h->last_validation.data);
        store_text(call, extra, "description", self->options.description);
        wk_training_state state = state_of(self, extra);
        if (self->leads && !call->failure) op_ok(call, wk_training_save(&state, self->options.checkpoint_path));
        self->saved_step = h->step;
    }
    fit_plot(self);
    return cluster_agree(call, self->cluster);
}

/* ---- Resuming ---- */

static void restore_text(op_call *call, wk_weights *from, const char *name, buffer *text) {
    wk_tensor *bytes = wk_contiguous(wk_expect(wk_weights_get_raw(from, name), WK_DIMS(-1), WK_U8));
    if (op_ok(call, bytes)) buffer_append(text, view_data(view_of(bytes)), (size_t)count_of(bytes));
    if (text->failed) op_status(call, STATUS_NO_MEMORY);
}

static void restore_curve(op_call *call, wk_weights *from, const char *name, curve *c) {
    wk_tensor *points = wk_expect(wk_weights_get_raw(from, name), WK_DIMS(-1, 2), WK_F64);
    size_t count = (size_t)wk_size(points, 0);
    if (!memory_reserve(&c->points, &c->capacity, count, sizeof(point))) op_status(call, STATUS_NO_MEMORY);
    else if (op_ok(call, wk_read(points, c->points, 2 * count, WK_F64))) c->count = count;
}

/* Before anything is loaded, so that a refusal changes nothing. */
static bool check_description(fit_run *self) {
    const char *path = self->options.checkpoint_path,
               *ours = self->options.description ? self->options.description : "";
    wk_weights *file = wk_weights_open(path, WK_AUTO, NULL);
    buffer theirs = {0};
    if (op_ok(self->call, file) && wk_weights_has(file, "extra.description")) {
        restore_text(self->call, file, "extra.description", &theirs);
        /* The two are quoted as they are, so they must not be split at a semicolon. */
        if (!self->call->failure && strcmp(buffer_text(&theirs), ours) != 0)
            op_ok(self->call,
                  fail(WK_ERROR_FORMAT, self->call->name, "%s is of another run: it had \"%s\", and this has \"%s\"",
                       path, buffer_text(&theirs), ours));
    }
    buffer_free(&theirs);
    return !self->call->failure;
}

static void resume(fit_run *self) {
    op_call *call = self->call;
    fit_history *h = &self->history;
    wk_weights *extra = wk_weights_new(WK_F64, NULL);
    wk_training_state state = state_of(self, extra);
    if (!check_description(self) || !op_ok(call, wk_training_load(&state, self->options.checkpoint_path))) return;
    if (!wk_weights_has(extra, "training_loss"))
        op_fail(call, WK_ERROR_FORMAT, "%s was not written by wk_fit, which cannot tell where it stands",
                self->options.checkpoint_path);
    settings_restore(call, history_settings, h, extra);
    restore_curve(call, extra, "training_loss", &h->training);
    restore_curve(call, extra, "validation_loss", &h->validation);
    restore_text(call, extra, "last_validation", &h->last_validation);
    self->resumed_from = self->saved_step = h->step;

    /* A rank that the saved run did not have keeps the stream that it started with. */
    wk_tensor *all = wk_weights_get_raw(extra, "random");
    uint64_t state_words[2];
    if (op_ok(call, all) && wk_cluster_rank(self->cluster) < wk_size(all, 0) &&
        op_ok(call, wk_read(wk_select(all, 0, wk_cluster_rank(self->cluster)), state_words, 2, WK_I64)))
        op_ok(call, wk_generator_set_state(NULL, (wk_generator_state){state_words[0], state_words[1]}));
}

/* The log keeps only what the checkpoint has seen, so that no step stands in it twice. */
static void open_log(fit_run *self) {
    op_call *call = self->call;
    const char *path = self->options.log_path;
    buffer old = {0};
    if (self->history.log_bytes && file_exists(path))
        op_ok(call, file_read_all(path, PTRDIFF_MAX / 2, &old, call->name));
    buffer_truncate(&old, (size_t)self->history.log_bytes);
    if (!call->failure && op_ok(call, file_write_all(path, buffer_text(&old), old.length, call->name)))
        op_ok(call, file_open_growing(&self->log, path, call->name));
    self->history.log_bytes = (int64_t)old.length;
    buffer_free(&old);
}

bool fit_open_files(fit_run *self) {
    op_call *call = self->call;
    const wk_fit_options *o = &self->options;
    bool found = o->checkpoint_path && file_exists(o->checkpoint_path);
    if (found && !o->resume)
        op_fail(call, WK_ERROR_ARGUMENT, "%s exists, and would be overwritten; set resume, or remove it",
                o->checkpoint_path);
    if (found && !call->failure) resume(self);

    double finders = found;
    if (!cluster_sum_numbers(call, self->cluster, &finders, 1)) return false;
    if (finders != 0 && finders != wk_cluster_size(self->cluster))
        op_fail(call, WK_ERROR_IO, "only some ranks see %s; put it on a file system that all share",
                o->checkpoint_path);

    /* A folder that cannot be made is better found now than at the first save. */
    const char *paths[] = {o->checkpoint_path, o->best_path, o->log_path, o->plot_path};
    for (size_t i = 0; self->leads && !call->failure && i < COUNT_OF(paths); i++)
        if (paths[i]) op_ok(call, folders_make_for(paths[i], call->name));
    if (self->leads && o->log_path && !call->failure) open_log(self);
    if (found) fit_plot(self); /* the run may have died between its last checkpoint and the plot */
    return cluster_agree(call, self->cluster);
}
