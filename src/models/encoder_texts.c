/* Running an encoder on texts: sorting them by length, batching them, and putting the results back in order. */
#include "base/failure.h"
#include "base/integers.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/options.h"
#include "models/embedder.h"
#include "models/encoder_calls.h"
#include <inttypes.h>
#include <stdlib.h>

/* Each batch reads and packs all the weights, which costs about as much as this many positions. */
enum { BATCH_COST = 48 };

typedef struct {
    size_t index;
    int64_t length;
} entry;

typedef struct {
    const char *op;
    wk_tensor *(*compute)(const wk_model *, const wk_tensor *ids, const wk_tensor *mask, const wk_tensor *types);
    const wk_model *model;
    const wk_tokenizer *tokenizer;
    const char *const *texts; /* either these or the pairs */
    const wk_text_pair *pairs;
    size_t count;
    wk_encoder_options options;

    entry *order;       /* the longest first */
    wk_text_pair *rows; /* room for a batch */
} job;

static const wk_encoder_options default_options = WK_ENCODER_DEFAULTS;

void wk_encoder_options_init(wk_encoder_options *options, size_t size) {
    options_init(options, size, &default_options);
}

/* The ids, types and mask of these texts. */
static wk_list *encode(const job *self, const entry *chosen, size_t count, int64_t max_length) {
    for (size_t i = 0; i < count; i++) {
        wk_text_pair *row = &self->rows[i];
        *row = self->pairs ? self->pairs[chosen[i].index] : (wk_text_pair){self->texts[chosen[i].index]};
        if (!row->text) return fail(WK_ERROR_ARGUMENT, self->op, "it is NULL");
        if (!self->options.prompt) continue;
        buffer joined = {0};
        buffer_append_text(&joined, self->options.prompt);
        buffer_append_text(&joined, row->text);
        wk_text *text = buffer_to_text(&joined);
        if (is_failure(text)) return (wk_list *)text;
        row->text = wk_text_data(text);
    }
    wk_encode_batch_options options = WK_ENCODE_BATCH_DEFAULTS;
    options.max_length = max_length;
    options.min_length = 1;
    options.pad_id = facts_of(self->model)->pad_id;
    return wk_tokenizer_encode_batch(self->tokenizer, self->rows, count, &options);
}

static int longest_first(const void *left, const void *right) {
    const entry *a = left, *b = right;
    return a->length != b->length ? (a->length < b->length) - (a->length > b->length)
                                  : (a->index > b->index) - (a->index < b->index);
}

/* Only the lengths are kept: encoding a text again costs little beside running it. */
static void *sort_by_length(job *self) {
    size_t cut = 0, first_cut = 0;
    for (size_t i = 0; i < self->count; i++) {
        wk_scope scope = wk_scope_begin();
        self->order[i].index = i;
        wk_tensor *ids = wk_list_get(encode(self, &self->order[i], 1, 0), 0);
        if (is_failure(ids))
            return wk_scope_return(scope, fail_within(ids, self->op, "text %zu of %zu", i + 1, self->count));
        if (wk_size(ids, 1) > self->options.max_length && !cut++) first_cut = i;
        self->order[i].length = smaller(wk_size(ids, 1), self->options.max_length);
        wk_scope_end(scope);
    }
    if (cut)
        log_warning("%zu of %zu texts had more than %" PRId64 " tokens and lost the rest; the first is text %zu", cut,
                    self->count, self->options.max_length, first_cut + 1);
    qsort(self->order, self->count, sizeof *self->order, longest_first);
    return NULL;
}

/* How many texts from `first` on run together: more join until their padding would cost more than another batch. */
static size_t batch_size(const job *self, const entry *first) {
    size_t count = 1;
    for (int64_t padding = 0; first + count < self->order + self->count; count++) {
        padding += first->length - first[count].length;
        if (padding > BATCH_COST || (int64_t)(count + 1) * first->length > self->options.batch_tokens) break;
    }
    return count;
}

static wk_error *run_batch(const job *self, const entry *first, size_t count, wk_list *results) {
    wk_scope scope = wk_scope_begin();
    wk_list *batch = encode(self, first, count, self->options.max_length);
    /* A text of no tokens counts as one position, which is padding. */
    bool is_padded = first[count - 1].length < first->length || first[count - 1].length == 1;
    wk_tensor *result = self->compute(self->model, wk_list_get(batch, 0), is_padded ? wk_list_get(batch, 2) : NULL,
                                      wk_list_get(batch, 1));
    return scope_return_error(scope, wk_list_append(results, result));
}

static wk_tensor *in_given_order(const job *self, const wk_tensor *sorted) {
    int64_t *places = memory_zeroed(self->count, sizeof *places);
    if (!places) return fail_out_of_memory();
    for (size_t i = 0; i < self->count; i++) places[self->order[i].index] = (int64_t)i;
    wk_tensor *index = wk_from_data(places, WK_DIMS((int64_t)self->count), WK_I64, NULL);
    memory_free(places);
    return is_failure(sorted) ? wk_ref(sorted) : wk_index_select(sorted, 0, wk_to_device(index, wk_device_of(sorted)));
}

static wk_tensor *run_sorted(const job *self) {
    wk_list *results = wk_list_of(NULL, 0);
    for (size_t done = 0; done < self->count;) {
        size_t count = batch_size(self, self->order + done);
        wk_error *error = run_batch(self, self->order + done, count, results);
        if (wk_failed(error)) return (wk_tensor *)error;
        done += count;
        if (self->options.progress && !self->options.progress(done, self->count, self->options.user))
            return fail(WK_ERROR_CANCELLED, self->op, "stopped after %zu of %zu texts", done, self->count);
    }
    return in_given_order(self, wk_cat(results, 0));
}

static void *take_options(job *self, const wk_encoder_options *given) {
    const model_object *model = handle_object(self->model);
    wk_encoder_options *options = &self->options;
    *options = default_options;
    void *failure = options_read(options, sizeof *options, given, self->op);
    if (failure) return failure;
    if (!self->tokenizer) return fail(WK_ERROR_ARGUMENT, self->op, "tokenizer is NULL");
    if (is_failure(self->tokenizer)) return wk_ref(self->tokenizer);
    if (!self->count || (!self->texts && !self->pairs)) return fail(WK_ERROR_ARGUMENT, self->op, "there are no texts");
    if (options->max_length < 0 || options->max_length > model->sizes.context)
        return fail(WK_ERROR_ARGUMENT, self->op,
                    "max_length is %" PRId64 ", but must be from 0 to the model's context of %" PRId64,
                    options->max_length, model->sizes.context);
    if (options->batch_tokens < 1)
        return fail(WK_ERROR_ARGUMENT, self->op, "batch_tokens must be at least 1, not %" PRId64,
                    options->batch_tokens);
    if (!options->max_length) options->max_length = model->longest_text;
    return NULL;
}

static void *take_prompt(job *self) {
    const void *held = ((const model_object *)handle_object(self->model))->embedder;
    if (!held || is_failure(held)) return wk_ref(held);
    const embedder *modules = handle_object(held);
    if (!self->options.prompt) self->options.prompt = modules->prompt;
    if (modules->pools_prompt || !self->options.prompt || !*self->options.prompt) return NULL;
    return fail(WK_ERROR_FORMAT, self->op,
                "the model's Pooling has include_prompt false, which is supported only with an empty prompt");
}

static wk_tensor *run_job(job *self) {
    wk_set_grad_enabled(false);
    self->order = memory_zeroed(self->count, sizeof *self->order);
    self->rows = memory_zeroed(self->count, sizeof *self->rows);
    wk_tensor *result;
    if (!self->order || !self->rows) result = fail_out_of_memory();
    else if (!(result = sort_by_length(self))) result = run_sorted(self);
    memory_free(self->order);
    memory_free(self->rows);
    return result;
}

wk_tensor *wk_embed(const wk_model *model, const wk_tokenizer *tokenizer, const char *const *texts, size_t count,
                    const wk_encoder_options *options) {
    wk_scope scope = wk_scope_begin();
    job self = {"embed", wk_model_embeddings, model, tokenizer, .texts = texts, .count = count};
    void *failure = encoder_check(model, true, self.op);
    if (!failure) failure = take_options(&self, options);
    if (!failure) failure = take_prompt(&self);
    return wk_scope_return(scope, failure ? (wk_tensor *)failure : run_job(&self));
}

wk_tensor *wk_classify(const wk_model *model, const wk_tokenizer *tokenizer, const wk_text_pair *rows, size_t count,
                       const wk_encoder_options *options) {
    wk_scope scope = wk_scope_begin();
    job self = {"classify", wk_model_logits, model, tokenizer, .pairs = rows, .count = count};
    void *failure = encoder_check(model, true, self.op);
    if (!failure && facts_of(model)->head_kind != HEAD_WHOLE)
        failure = fail(WK_ERROR_ARGUMENT, self.op,
                       "this %s does not label whole texts: its class must end in ForSequenceClassification",
                       wk_model_type(model));
    if (!failure) failure = take_options(&self, options);
    return wk_scope_return(scope, failure ? (wk_tensor *)failure : run_job(&self));
}
