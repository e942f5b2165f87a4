/* Finding a model's files: on disk, then in the cache, then on the hub. */
#include "base/log.h"
#include "base/memory.h"
#include "base/options.h"
#include "io/checkpoint.h"
#include "io/gguf.h"
#include "io/hub_repository.h"
#include <string.h>

#define OP HUB_OP

/* Python trusts the marks in the first folder for good, so a mirror's bare 404 is noted in the second. */
#define SURE_MARKS ".no_exist"
#define UNSURE_MARKS ".no_exist_unconfirmed"

/* ---- The cache ---- */

typedef enum { UNKNOWN, PRESENT, ABSENT } presence;

static char *path_at_commit(const repository *self, const char *area, const char *file) {
    return path_format("%s/%s/%s%s%s", self->folder, area, self->commit, *file ? "/" : "", file);
}

static char *ref_path(const repository *self) { return path_format("%s/refs/%s", self->folder, self->revision); }

/* Copies the commit that the cache has for the revision, or "". A damaged ref counts as none. */
static void *read_ref(const repository *self, char commit[COMMIT_DIGITS + 1]) {
    buffer text = {0};
    char *path = ref_path(self);
    void *failure = path ? NULL : fail_out_of_memory();
    if (is_hexadecimal(self->revision, COMMIT_DIGITS)) buffer_append_text(&text, self->revision);
    else if (path && file_kind_of(path) == FILE_REGULAR) failure = file_read_all(path, JSON_MAX_BYTES, &text, OP);
    if (!failure && text.failed) failure = fail_out_of_memory();
    buffer_truncate(&text, strcspn(buffer_text(&text), " \r\n"));
    *commit = '\0';
    if (is_hexadecimal(buffer_text(&text), COMMIT_DIGITS)) memcpy(commit, buffer_text(&text), COMMIT_DIGITS + 1);
    buffer_free(&text);
    memory_free(path);
    return failure;
}

/* Called last, so that an update that is cut short leaves the older commit in use. */
static void *write_ref(const repository *self) {
    char cached[COMMIT_DIGITS + 1];
    void *failure = read_ref(self, cached);
    if (failure || !*self->commit || strcmp(cached, self->commit) == 0) return failure;
    char *path = ref_path(self);
    failure = path ? folders_make_for(path, OP) : fail_out_of_memory();
    if (!failure) failure = file_write_all(path, self->commit, COMMIT_DIGITS, OP);
    memory_free(path);
    return failure;
}

static void *look_in_cache(const repository *self, const char *file, presence *found) {
    static const char *const areas[] = {"snapshots", SURE_MARKS, UNSURE_MARKS};
    size_t trusted = self->options.refresh ? 2 : 3;
    *found = UNKNOWN;
    for (size_t i = 0; *self->commit && i < trusted && *found == UNKNOWN; i++) {
        char *path = path_at_commit(self, areas[i], file);
        if (!path) return fail_out_of_memory();
        if (file_kind_of(path) == FILE_REGULAR) *found = i == 0 ? PRESENT : ABSENT;
        memory_free(path);
    }
    return NULL;
}

/* A mark only saves a request, so a cache that cannot take it is no failure. */
static void mark_absent(const repository *self, const char *file, bool is_sure) {
    char *path = *self->commit ? path_at_commit(self, is_sure ? SURE_MARKS : UNSURE_MARKS, file) : NULL;
    void *failure = path ? folders_make_for(path, OP) : NULL;
    if (path && !failure) failure = file_write_all(path, "", 0, OP);
    wk_release(failure);
    memory_free(path);
}

/* The link is relative, so that the cache can be moved. */
static void *link_to_blob(const repository *self, const char *file, const char *etag) {
    buffer target = {0};
    for (const char *slash = file; (slash = strchr(slash, '/')); slash++) buffer_append_text(&target, "../");
    buffer_format(&target, "../../blobs/%s", etag);
    char *path = path_at_commit(self, "snapshots", file);
    void *failure = path && !target.failed ? folders_make_for(path, OP) : fail_out_of_memory();
    if (!failure) failure = file_link(path, target.data, OP);
    memory_free(path);
    buffer_free(&target);
    return failure;
}

/* ---- One file ---- */

/* Leaves `*found` PRESENT or ABSENT. */
static void *fetch(repository *self, const char *file, presence *found) {
    void *failure = look_in_cache(self, file, found);
    if (failure || *found != UNKNOWN) return failure;
    if (self->options.offline)
        return fail(WK_ERROR_IO, OP, "%s of %s is not in the cache (%s), and offline mode (HF_HUB_OFFLINE) is on", file,
                    self->name, self->folder);
    remote_file remote;
    if ((failure = repository_ask(self, file, &remote))) return failure;
    if ((failure = look_in_cache(self, file, found)) || *found == PRESENT) return failure; /* the commit may be news */
    *found = remote.exists ? PRESENT : ABSENT;
    if (!remote.exists) mark_absent(self, file, remote.is_sure);
    else if (!(failure = repository_download(self, file, &remote))) failure = link_to_blob(self, file, remote.etag);
    return failure;
}

static void *fetch_required(repository *self, const char *file) {
    presence found;
    void *failure = fetch(self, file, &found);
    if (failure || found == PRESENT) return failure;
    return fail(WK_ERROR_IO, OP, "%s has no %s", self->name, file);
}

/* For a request that the cache can do without: a failure of the network becomes a warning, and no more are made. */
static void *go_offline_after(repository *self, void *failure) {
    if (wk_error_kind_of(failure) != WK_ERROR_IO) return failure;
    log_warning("using %s as it is in the cache (HF_HUB_OFFLINE=1 does so at once): %s", self->name,
                wk_error_reason(failure));
    wk_release(failure);
    self->options.offline = true;
    self->options.refresh = false;
    return NULL;
}

/* Starts from the cached commit or, to refresh it, from the one that the hub gives for `file`. */
static void *choose_commit(repository *self, const char *file) {
    char cached[COMMIT_DIGITS + 1];
    void *failure = read_ref(self, cached);
    if (self->options.offline) self->options.refresh = false;
    if (!failure && *cached && self->options.refresh && strcmp(cached, self->revision) != 0) {
        remote_file remote;
        failure = go_offline_after(self, repository_ask(self, file, &remote));
    }
    if (!*self->commit) memcpy(self->commit, cached, sizeof cached);
    return failure;
}

/* ---- A model ---- */

static void *fetch_shards(repository *self, const char *index_name) {
    char *path = path_at_commit(self, "snapshots", index_name);
    shard_index index = {0};
    void *failure = path ? shard_index_read(&index, path, OP) : fail_out_of_memory();
    for (size_t i = 0; !failure && i < index.count; i++) failure = fetch_required(self, index.files[i]);
    shard_index_free(&index);
    memory_free(path);
    return failure;
}

typedef struct {
    const char *whole, *index;
} weights_names;

static void *is_cached(const repository *self, weights_names names, bool *cached) {
    presence whole = UNKNOWN, index = UNKNOWN;
    void *failure = look_in_cache(self, names.whole, &whole);
    if (!failure) failure = look_in_cache(self, names.index, &index);
    *cached = whole == PRESENT || index == PRESENT;
    return failure;
}

static void *fetch_named_weights(repository *self, weights_names names, bool *found) {
    presence whole = UNKNOWN, index = UNKNOWN;
    void *failure = look_in_cache(self, names.index, &index);
    if (!failure)
        failure = index == PRESENT ? look_in_cache(self, names.whole, &whole) : fetch(self, names.whole, &whole);
    if (!failure && whole != PRESENT) failure = fetch(self, names.index, &index);
    *found = whole == PRESENT || index == PRESENT;
    return failure || whole == PRESENT || index != PRESENT ? failure : fetch_shards(self, names.index);
}

/* Safetensors comes first, unless the cache has PyTorch's files alone. */
static void *fetch_weights(repository *self) {
    static const weights_names safetensors = {CHECKPOINT_FILE, CHECKPOINT_INDEX}, torch = {TORCH_FILE, TORCH_INDEX};
    bool has_safetensors = false, has_torch = false, found = false;
    void *failure = is_cached(self, safetensors, &has_safetensors);
    if (!failure && !has_safetensors) failure = is_cached(self, torch, &has_torch);
    if (!failure && !has_torch) failure = fetch_named_weights(self, safetensors, &found);
    if (!failure && !found) failure = fetch_named_weights(self, torch, &found);
    if (failure || found) return failure;
    return fail(WK_ERROR_FORMAT, OP,
                "%s has neither " CHECKPOINT_FILE " nor " TORCH_FILE ", nor an index of their shards; for a GGUF file, "
                "name it as %s/FILE.gguf",
                self->name, self->name);
}

/* Python fetches only what it is asked for, so a model that it cached may leave some of these unknown. */
static void *fetch_companions(repository *self) {
    static const char *const files[] = {"tokenizer.json", "tokenizer_config.json", "generation_config.json",
                                        "special_tokens_map.json", "chat_template.jinja"};
    void *failure = NULL;
    self->in_a_hurry = true;
    for (size_t i = 0; i < COUNT_OF(files) && !failure && !self->options.offline; i++) {
        presence found;
        failure = fetch(self, files[i], &found);
        if (!self->has_answered) failure = go_offline_after(self, failure);
    }
    return failure;
}

/* Takes over `path`. */
static wk_text *text_of_path(char *path) {
    wk_text *text = path ? text_new(path, strlen(path)) : fail_out_of_memory();
    memory_free(path);
    return text;
}

static wk_text *fetch_model(repository *self) {
    void *failure = choose_commit(self, "config.json");
    presence config = UNKNOWN;
    if (!failure) failure = fetch(self, "config.json", &config);
    if (!failure && config != PRESENT)
        failure = fail(WK_ERROR_IO, OP, "%s has no config.json; if it holds GGUF files, name one: %s/FILE.gguf",
                       self->name, self->name);
    if (!failure) failure = fetch_weights(self);
    if (!failure) failure = fetch_companions(self);
    if (!failure && self->has_answered) failure = write_ref(self);
    return failure ? failure : text_of_path(path_at_commit(self, "snapshots", ""));
}

static wk_text *fetch_file(repository *self, const char *file) {
    presence found = UNKNOWN;
    void *failure = choose_commit(self, file);
    if (!failure) failure = fetch(self, file, &found);
    if (!failure && self->has_answered) failure = write_ref(self);
    return failure || found != PRESENT ? failure : text_of_path(path_at_commit(self, "snapshots", file));
}

static wk_text *fetch_gguf(repository *self) {
    wk_text *path = fetch_file(self, self->gguf_file);
    return path ? path : fail(WK_ERROR_IO, OP, "%s has no %s", self->name, self->gguf_file);
}

/* A folder with no config.json stands for its weights, if they are one GGUF file. */
static wk_text *folder_or_its_gguf(const char *folder) {
    char *config = path_join(folder, "config.json"), *weights = NULL;
    void *failure = !config               ? fail_out_of_memory()
                    : file_exists(config) ? NULL
                                          : checkpoint_in_folder(folder, &weights, OP);
    memory_free(config);
    if (wk_error_kind_of(failure) == WK_ERROR_MEMORY) return failure;
    wk_release(failure); /* whoever opens the folder will say what it lacks */
    if (weights && path_ends_with(weights, GGUF_ENDING)) return text_of_path(weights);
    memory_free(weights);
    return text_new(folder, strlen(folder));
}

static wk_text *find_on_disk(const char *model, const char *file) {
    if (is_gguf(model)) return file ? NULL : text_new(model, strlen(model));
    if (!file && file_is_folder(model)) return folder_or_its_gguf(model);
    char *folder = file_is_folder(model) ? memory_copy_text(model, strlen(model)) : path_folder(model);
    if (!file) return text_of_path(folder);
    char *path = path_join(folder, file);
    memory_free(folder);
    if (!path || file_exists(path)) return text_of_path(path);
    memory_free(path);
    return NULL;
}

/* The model's folder if `file` is NULL. */
static wk_text *find(const char *model, const char *file, const wk_hub_options *given) {
    wk_hub_options options = WK_HUB_DEFAULTS;
    void *failure = options_read(&options, sizeof options, given, OP);
    if (failure) return failure;
    if (!model) return fail(WK_ERROR_ARGUMENT, OP, "the model is NULL");
    if (file_exists(model)) return find_on_disk(model, file);
    repository self;
    wk_text *found = repository_open(&self, model, &options);
    if (!found && self.gguf_file) found = file ? NULL : fetch_gguf(&self);
    else if (!found) found = file ? fetch_file(&self, file) : fetch_model(&self);
    repository_close(&self);
    return found;
}

wk_text *wk_hub_resolve(const char *model, const wk_hub_options *options) { return find(model, NULL, options); }

wk_text *wk_hub_file(const char *model, const char *file, const wk_hub_options *options) {
    if (!file || !path_stays_inside(file, strlen(file)))
        return fail(WK_ERROR_ARGUMENT, OP, "\"%s\" is not a plain path inside a model's folder", file ? file : "NULL");
    return find(model, file, options);
}
