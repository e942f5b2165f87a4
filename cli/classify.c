/* wick classify: the likeliest labels of images or texts. */
#include "json.h"
#include "loading.h"
#include "output.h"
#include "texts.h"
#include "verbs.h"
#include <stdlib.h>

enum { IMAGES_AT_ONCE = 8 };

typedef struct {
    const char *model, *text, *pair;
    text_request inputs; /* texts, or the paths of images */
    int64_t top;
    bool json;
    placement where;
} request;

static void begin_results(const request *self) {
    if (!self->json) return;
    json_begin_object(NULL);
    json_begin_array("results");
}

static void end_results(const request *self) {
    if (!self->json) return;
    json_end_array();
    json_end_object();
}

static void print_label(const request *self, const wk_model *model, int64_t id, float score) {
    wk_text *name = wk_model_label(model, id);
    if (self->json) {
        json_begin_object(NULL);
        json_integer("id", id);
        json_string("label", wk_text_data(name));
        json_number("score", score);
        json_end_object();
    } else {
        printf("  %.4f  ", (double)score);
        print_name(wk_text_data(name), 0);
        putchar('\n');
    }
    wk_release(name);
}

/* A result for each row of the logits. False, after a complaint, if there are none. */
static bool print_results(const request *self, const wk_model *model, const char *const *names,
                          const wk_tensor *logits) {
    float *sound = read_result(logits);
    if (!sound) return false;
    free(sound);
    /* Scores that round to 0 or 1 would tie. */
    int64_t top = self->top < wk_size(logits, 1) ? self->top : wk_size(logits, 1);
    wk_tensor *order = wk_topk(logits, top, 1, true).indices;
    float *scores = read_result(wk_gather(wk_model_scores(model, logits), 1, order));
    float *ids = scores ? read_result(order) : NULL;
    for (int64_t row = 0; ids && row < wk_size(logits, 0); row++) {
        if (self->json) {
            json_begin_object(NULL);
            json_string("input", names[row]);
            json_begin_array("labels");
        } else {
            print_name(names[row], 0);
            putchar('\n');
        }
        for (int64_t i = row * top; i < (row + 1) * top; i++) print_label(self, model, (int64_t)ids[i], scores[i]);
        if (!self->json) continue;
        json_end_array();
        json_end_object();
    }
    bool printed = ids != NULL;
    free(scores);
    free(ids);
    return printed;
}

static int classify_texts(const request *self, const wk_model *model) {
    const text_request *texts = &self->inputs;
    wk_text_pair *rows = calloc(texts->count, sizeof *rows);
    if (!rows) return report_failure(wk_fail(WK_ERROR_MEMORY, "classify", "out of memory"));
    for (size_t i = 0; i < texts->count; i++) rows[i] = (wk_text_pair){texts->items[i], self->pair};
    wk_tensor *logits =
        wk_classify(model, wk_tokenizer_open(wk_model_path(model)), rows, texts->count, &texts->options);
    free(rows);
    float *sound = read_result(logits);
    if (!sound) return STATUS_FAILED;
    free(sound);
    begin_results(self);
    bool printed = print_results(self, model, texts->items, logits);
    end_results(self);
    return printed ? STATUS_OK : STATUS_FAILED;
}

/* Runs the images from `*next` on, as far as they can be read and have one size. One that cannot be read is reported
 * and passed over, and sets `*status`. False if there is no use in going on. */
static bool classify_batch(const request *self, const wk_model *model, const wk_image_options *steps, size_t *next,
                           int *status) {
    const wk_tensor *images[IMAGES_AT_ONCE];
    const char *names[IMAGES_AT_ONCE] = {0};
    size_t count = 0;
    for (; *next < self->inputs.count && count < IMAGES_AT_ONCE; ++*next) {
        const char *path = self->inputs.items[*next];
        wk_tensor *image = wk_image_read(path), *pixels = wk_image_preprocess(image, steps);
        if (wk_failed(image)) *status = report_failure(image);
        else if (wk_failed(pixels)) complain("%s: %s", path, wk_error_reason(pixels));
        wk_release(image);
        if (wk_failed(pixels)) {
            *status = STATUS_FAILED;
            continue;
        }
        if (count && (wk_size(pixels, 1) != wk_size(images[0], 1) || wk_size(pixels, 2) != wk_size(images[0], 2)))
            break;
        names[count] = path;
        images[count++] = pixels;
    }
    if (!count) return true;
    if (print_results(self, model, names, wk_model_logits(model, wk_stack(wk_list_of(images, count), 0), NULL, NULL)))
        return self->json || flush_output();
    *status = STATUS_FAILED;
    return false;
}

static int classify_images(const request *self, const wk_model *model) {
    wk_image_options steps = WK_IMAGE_DEFAULTS;
    wk_error *error = wk_image_options_load(&steps, wk_model_path(model));
    if (error) return report_failure(error);
    int status = STATUS_OK;
    begin_results(self);
    bool goes_on = true;
    for (size_t next = 0; goes_on && next < self->inputs.count;) {
        wk_scope scope = wk_scope_begin();
        goes_on = classify_batch(self, model, &steps, &next, &status);
        wk_scope_end(scope);
    }
    end_results(self);
    return status;
}

static int classify(const request *self, bool of_texts) {
    wk_model *model = load_any_model(self->model, self->where);
    if (wk_failed(model)) return report_failure(model);
    wk_model_kind kind = wk_model_kind_of(model);
    if (kind == WK_MODEL_LANGUAGE || !wk_model_label_count(model)) return report_wrong_verb(model, "classify");
    if (of_texts == (kind == WK_MODEL_TEXT_ENCODER)) return (of_texts ? classify_texts : classify_images)(self, model);
    complain(of_texts ? "this %s reads images: name their files, without --text or --file"
                      : "this %s reads text: give it with --text or --file",
             wk_model_type(model));
    return STATUS_FAILED;
}

int verb_classify(int count, char **arguments) {
    request self = {.inputs = {{"IMAGE"}, .options = WK_ENCODER_DEFAULTS}, .top = 5};
    self.inputs.options.progress = show_count;
    const option options[] = {
        {"--text", "TEXT...", "label these texts, and not images", .text = &self.text, .is_input = true},
        TEXT_OPTIONS(&self.inputs),
        {"--pair", "TEXT", "the second text of each pair, for a model that compares two", .text = &self.pair},
        {"--top", "N", "how many labels to print for each (default: 5)", .integer = &self.top, .least = 1,
         .most = INT32_MAX},
        ADAPTER_OPTION(&self.where),
        PLACEMENT_OPTIONS(&self.where),
        JSON_OPTION(&self.json),
    };
    const syntax verb = {
        "classify", "MODEL",           "Prints the likeliest labels of JPEG and PNG files, or of texts.\n" MODEL_HELP,
        options,    COUNT_OF(options), &self.inputs.given};
    int status;
    if (!parse_arguments(&verb, count, arguments, &self.model, &status)) return status;
    bool of_texts = self.text || self.inputs.file;
    if (!of_texts && !self.inputs.given.count) {
        complain("give an IMAGE, --text or --file; see `wick classify --help`");
        return STATUS_USAGE;
    }
    if (!of_texts && (self.pair || self.inputs.options.max_length)) {
        complain("%s goes with --text or --file", self.pair ? "--pair" : "--max-length");
        return STATUS_USAGE;
    }
    status = gather_texts(&self.inputs) ? classify(&self, of_texts) : STATUS_FAILED;
    free_texts(&self.inputs);
    return status;
}
