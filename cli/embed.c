/* wick embed: a vector for each text. */
#include "json.h"
#include "loading.h"
#include "output.h"
#include "texts.h"
#include "verbs.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *model, *out;
    text_request texts;
    bool json;
    placement where;
} request;

static void print_json(const request *self, const float *values, size_t dimension) {
    json_begin_object(NULL);
    json_integer("count", (int64_t)self->texts.count);
    json_integer("dimension", (int64_t)dimension);
    if (self->out) json_string("path", self->out);
    json_begin_array("embeddings");
    for (size_t i = 0; i < self->texts.count; i++) json_floats(NULL, values + i * dimension, dimension);
    json_end_array();
    json_end_object();
}

static void print_text(const request *self, const float *values, size_t dimension) {
    if (self->out) {
        print_name(self->out, 0);
        printf(": f32[%zu, %zu]\n", self->texts.count, dimension);
        return;
    }
    for (size_t i = 0; i < self->texts.count * dimension; i++)
        printf("%.9g%c", (double)values[i], (i + 1) % dimension ? ' ' : '\n');
}

static wk_error *save(const wk_tensor *embeddings, const char *path) {
    wk_weights *file = wk_weights_new(WK_F32, NULL);
    wk_error *error = wk_weights_set(file, "embeddings", wk_cast(embeddings, WK_F32));
    return error ? error : wk_weights_save(file, path);
}

/* Known before the work, which may be long. */
static bool can_write(const char *path) {
    char folder[4096] = ".";
    const char *slash = strrchr(path, '/');
    if (slash) snprintf(folder, sizeof folder, "%.*s/", (int)(slash - path), path);
    if (access(folder, W_OK) == 0) return true;
    complain("cannot write %s: its folder is missing or read-only", path);
    return false;
}

static int embed(const request *self) {
    wk_model *model = load_any_model(self->model, self->where);
    if (wk_failed(model)) return report_failure(model);
    if (wk_model_kind_of(model) != WK_MODEL_TEXT_ENCODER) return report_wrong_verb(model, "embed a text");
    wk_tokenizer *tokenizer = wk_tokenizer_open(wk_model_path(model));
    wk_tensor *embeddings = wk_embed(model, tokenizer, self->texts.items, self->texts.count, &self->texts.options);
    if (wk_failed(embeddings)) return report_failure(embeddings);
    float *values = read_result(embeddings);
    if (!values) return STATUS_FAILED;
    wk_error *error = self->out ? save(embeddings, self->out) : NULL;
    if (!error) (self->json ? print_json : print_text)(self, values, (size_t)wk_size(embeddings, 1));
    free(values);
    return error ? report_failure(error) : STATUS_OK;
}

static bool has_known_ending(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && (strcmp(dot, ".npy") == 0 || strcmp(dot, ".npz") == 0 || strcmp(dot, ".safetensors") == 0);
}

int verb_embed(int count, char **arguments) {
    request self = {.texts = {{"TEXT"}, .options = WK_ENCODER_DEFAULTS}};
    self.texts.options.progress = show_count;
    const option options[] = {
        TEXT_OPTIONS(&self.texts),
        {"--prompt", "TEXT", "put this before each text, such as \"query: \"", .text = &self.texts.options.prompt},
        {"--out", "FILE", "write the vectors to NAME.npy, .npz or .safetensors", .text = &self.out},
        ADAPTER_OPTION(&self.where),
        PLACEMENT_OPTIONS(&self.where),
        JSON_OPTION(&self.json),
    };
    const syntax verb = {
        "embed",
        "MODEL",
        "Prints a vector for each text, one to a line, as sentence-transformers computes it.\n" MODEL_HELP,
        options,
        COUNT_OF(options),
        &self.texts.given};
    int status;
    if (!parse_arguments(&verb, count, arguments, &self.model, &status)) return status;
    if (!self.texts.given.count && !self.texts.file) {
        complain("give a TEXT or --file; see `wick embed --help`");
        return STATUS_USAGE;
    }
    if (self.out && !has_known_ending(self.out)) {
        complain("--out must end in .npy, .npz or .safetensors, which %s does not", self.out);
        return STATUS_USAGE;
    }
    status = (!self.out || can_write(self.out)) && gather_texts(&self.texts) ? embed(&self) : STATUS_FAILED;
    free_texts(&self.texts);
    return status;
}
