/* A repository's name, and the environment variables that huggingface_hub reads. */
#include "base/memory.h"
#include "base/options.h"
#include "io/hub_repository.h"
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define OP HUB_OP

enum { MOST_NAME_BYTES = 96, MOST_TOKEN_BYTES = 1 << 16, SECONDS_IN_A_DAY = 86400 };

static const wk_hub_options defaults = WK_HUB_DEFAULTS;

void wk_hub_options_init(wk_hub_options *options, size_t size) { options_init(options, size, &defaults); }

/* ---- The environment ---- */

/* An empty variable counts as unset. */
static const char *setting(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static const char *setting_or(const char *variable, const char *older_variable) {
    return setting(variable) ? setting(variable) : setting(older_variable);
}

static bool is_on(const char *value) {
    static const char *const words[] = {"1", "on", "yes", "true"};
    for (size_t i = 0; value && i < COUNT_OF(words); i++)
        if (strcasecmp(value, words[i]) == 0) return true;
    return false;
}

long setting_seconds(const char *variable, long fallback) {
    const char *value = setting(variable);
    long seconds = value ? strtol(value, NULL, 10) : 0;
    return seconds <= 0 ? fallback : seconds < SECONDS_IN_A_DAY ? seconds : SECONDS_IN_A_DAY;
}

/* `path` and `rest` joined, with a leading ~ expanded as Python does: in a Dockerfile or a .env file no shell has. */
static char *expanded(const char *path, const char *rest) {
    const char *home = path[0] == '~' && (path[1] == '/' || !path[1]) ? setting("HOME") : NULL;
    return path_format("%s%s%s", home ? home : "", home ? path + 1 : path, rest);
}

/* Sets `*path` to `given` if there is one, or else to `name` in huggingface_hub's home folder if there is that. */
static void *path_in_home(const char *given, const char *name, char **path) {
    const char *base = given, *middle = "";
    if (!base && (base = setting("HF_HOME"))) middle = "/";
    if (!base && (base = setting("XDG_CACHE_HOME"))) middle = "/huggingface/";
    if (!base && (base = setting("HOME"))) middle = "/.cache/huggingface/";
    if (!base) return NULL;
    char *folder = expanded(base, middle);
    *path = folder ? path_format("%s%s", folder, given ? "" : name) : NULL;
    memory_free(folder);
    return *path ? NULL : fail_out_of_memory();
}

/* The token goes into a header, and never into a message. */
static void *keep_token(repository *self, const char *text, const char *source) {
    if (strncmp(text, "\xEF\xBB\xBF", 3) == 0) text += 3;
    text += strspn(text, " \t\r\n");
    size_t length = 0;
    while (text[length] > ' ' && text[length] <= '~') length++;
    if (text[length + strspn(text + length, " \t\r\n")])
        return fail(WK_ERROR_ARGUMENT, OP, "the token in %s has a space or a character that no token has", source);
    return length == 0 || (self->token = memory_copy_text(text, length)) ? NULL : fail_out_of_memory();
}

void *repository_read_token(repository *self) {
    if (self->options.token) return keep_token(self, self->options.token, "the options");
    if (is_on(setting("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) return NULL;
    const char *token = setting_or("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN");
    if (token) return keep_token(self, token, "HF_TOKEN");
    char *path = NULL;
    buffer text = {0};
    void *failure = path_in_home(setting("HF_TOKEN_PATH"), "token", &path);
    if (path && file_kind_of(path) == FILE_REGULAR) failure = file_read_all(path, MOST_TOKEN_BYTES, &text, OP);
    if (path && !failure) failure = keep_token(self, buffer_text(&text), path);
    buffer_free(&text);
    memory_free(path);
    return failure;
}

/* ---- Names ---- */

bool is_hexadecimal(const char *text, size_t digits) {
    return strspn(text, "0123456789abcdef") == digits && text[digits] == '\0';
}

/* The hub's rules for one side of the slash. "--" would make two repositories share a folder in the cache. */
static bool is_name_part(const char *part, size_t length) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    return length > 0 && length <= MOST_NAME_BYTES && strspn(part, allowed) == length && !strchr("-.", part[0]) &&
           !strchr("-.", part[length - 1]) && !strstr(part, "--") && !strstr(part, "..");
}

static bool is_repository_name(const char *name) {
    const char *slash = strchr(name, '/'), *last = slash ? slash + 1 : name;
    if (path_ends_with(name, ".safetensors") || path_ends_with(name, ".json")) return false; /* a mistyped path */
    return (!slash || is_name_part(name, (size_t)(slash - name))) && is_name_part(last, strlen(last));
}

/* Cuts the file off "org/name/file.gguf". It is false for such a name with no repository, or no plain path after it. */
static bool split_gguf_name(repository *self) {
    char *slash = strchr(self->name, '/');
    if (slash) slash = strchr(slash + 1, '/');
    if (!slash || !path_stays_inside(slash + 1, strlen(slash + 1))) return false;
    *slash = '\0';
    self->gguf_file = slash + 1;
    return true;
}

static void *read_name(repository *self, const char *model) {
    size_t length = strcspn(model, "@");
    const char *named = model[length] ? model + length + 1 : NULL, *revision = self->options.revision;
    if (!(self->name = memory_copy_text(model, length))) return fail_out_of_memory();
    if ((path_ends_with(self->name, ".gguf") && !split_gguf_name(self)) || !is_repository_name(self->name))
        return fail(WK_ERROR_IO, OP, "there is no file or folder \"%s\", and it is not a model's name such as org/name",
                    model);
    if (named && revision && strcmp(named, revision) != 0)
        return fail(WK_ERROR_ARGUMENT, OP, "%s names one revision, and the options another: %s", model, revision);
    if (!revision) revision = named ? named : "main";
    if (!path_stays_inside(revision, strlen(revision)))
        return fail(WK_ERROR_ARGUMENT, OP, "\"%s\" is not a branch, a tag or a commit", revision);
    return (self->revision = memory_copy_text(revision, strlen(revision))) ? NULL : fail_out_of_memory();
}

static void *find_folders(repository *self) {
    const char *given = self->options.cache;
    char *cache = NULL;
    void *failure =
        path_in_home(given && *given ? given : setting_or("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), "hub", &cache);
    if (!cache) return failure ? failure : fail(WK_ERROR_IO, OP, "HOME is not set; set HF_HOME to a folder for models");
    const char *last = path_name(self->name);
    bool has_owner = last != self->name;
    char *own =
        path_format("models--%.*s%s%s", (int)(last - self->name) - has_owner, self->name, has_owner ? "--" : "", last);
    self->folder = path_join(cache, own);
    self->lock_folder = own ? path_format("%s/.locks/%s", cache, own) : NULL;
    memory_free(own);
    memory_free(cache);
    return self->folder && self->lock_folder ? NULL : fail_out_of_memory();
}

void *repository_open(repository *self, const char *model, const wk_hub_options *options) {
    *self = (repository){.options = *options};
    self->options.offline |= is_on(setting_or("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"));
    void *failure = read_name(self, model);
    if (failure || (failure = find_folders(self))) return failure;
    const char *endpoint = setting("HF_ENDPOINT") ? setting("HF_ENDPOINT") : "https://huggingface.co";
    size_t length = strlen(endpoint);
    while (length > 0 && endpoint[length - 1] == '/') length--;
    return (self->endpoint = memory_copy_text(endpoint, length)) ? NULL : fail_out_of_memory();
}

void repository_close(repository *self) {
    http_client_close(&self->client);
    char *strings[] = {self->name, self->revision, self->endpoint, self->folder, self->lock_folder, self->token};
    for (size_t i = 0; i < COUNT_OF(strings); i++) memory_free(strings[i]);
}
