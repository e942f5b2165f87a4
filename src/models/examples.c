/* Holding a corpus's examples, at four bytes a token, and making padded batches of them. */
#include "models/examples.h"
#include "base/integers.h"
#include "base/memory.h"
#include "io/config.h"
#include "train/dataset.h"
#include <inttypes.h>

/* The elements of a contiguous i64 tensor on the CPU; NULL if it failed. */
static int64_t *elements(const wk_tensor *t) { return is_failure(t) ? NULL : (int64_t *)view_data(view_of(t)); }

int64_t shared_ids(const wk_tensor *first, const wk_tensor *second) {
    const int64_t *ours = elements(first), *theirs = elements(second);
    int64_t count = 0, most = ours && theirs ? smaller(wk_numel(first), wk_numel(second)) : 0;
    while (count < most && ours[count] == theirs[count]) count++;
    return count;
}

wk_tensor *no_labels(const wk_tensor *ids) { return wk_full_like(ids, wk_int(WK_NO_LABEL), WK_AUTO, NULL); }

void *label_span(wk_tensor *labels, const wk_tensor *ids, int64_t start, int64_t end) {
    if (is_failure(ids) || is_failure(labels)) return is_failure(ids) ? wk_ref(ids) : labels;
    for (int64_t i = start; i < end; i++) elements(labels)[i] = elements(ids)[i];
    return NULL;
}

void *examples_add(examples *self, const wk_tensor *ids, const wk_tensor *labels) {
    if (is_failure(ids) || is_failure(labels)) return wk_ref(is_failure(ids) ? ids : labels);
    int64_t whole = wk_numel(ids), length = smaller(whole, self->max_length), predicted = 0;
    if (!memory_reserve(&self->tokens, &self->token_capacity, self->token_count + (size_t)length, sizeof(int32_t)) ||
        !memory_reserve(&self->ends, &self->capacity, self->count + 1, sizeof(size_t)))
        return fail_out_of_memory();
    for (int64_t i = 0; i < length; i++) {
        int64_t id = elements(ids)[i];
        if (id >= self->vocabulary)
            return fail(WK_ERROR_INDEX, CORPUS_OP,
                        "the text has token %" PRId64 ", but the model knows only %" PRId64 " tokens", id,
                        self->vocabulary);
        bool labelled = i > 0 && elements(labels)[i] != WK_NO_LABEL;
        self->tokens[self->token_count + (size_t)i] = (int32_t)(labelled ? id : ~id);
        predicted += labelled;
    }
    self->cut += whole > length;
    self->cut_tokens += whole - length;
    self->labels += predicted;
    if (predicted) self->ends[self->count++] = self->token_count += (size_t)length;
    else self->skipped++;
    return NULL;
}

void examples_free(examples *self) {
    memory_free(self->tokens);
    memory_free(self->ends);
    *self = (examples){0};
}

static size_t start_of(const examples *self, int64_t index) { return index ? self->ends[index - 1] : 0; }

static int64_t length_of(const examples *self, int64_t index) {
    return (int64_t)(self->ends[index] - start_of(self, index));
}

/* The padding is token 0, which no earlier position sees and no label asks for. */
static wk_list *fetch_examples(const int64_t *indices, size_t count, void *user) {
    const examples *self = user;
    int64_t width = 0;
    for (size_t row = 0; row < count; row++) width = larger(width, length_of(self, indices[row]));
    wk_tensor *ids = wk_zeros(WK_DIMS((int64_t)count, width), WK_I64, NULL), *labels = no_labels(ids);
    for (size_t row = 0; !is_failure(labels) && row < count; row++) {
        const int32_t *tokens = self->tokens + start_of(self, indices[row]);
        for (int64_t i = 0, at = (int64_t)row * width; i < length_of(self, indices[row]); i++, at++) {
            elements(ids)[at] = tokens[i] < 0 ? ~tokens[i] : tokens[i];
            if (tokens[i] >= 0) elements(labels)[at] = tokens[i];
        }
    }
    return WK_LIST(ids, labels);
}

static void release_examples(void *user) {
    examples_free(user);
    memory_free(user);
}

wk_dataset *examples_to_dataset(examples *self) {
    examples *kept = memory_allocate(sizeof *kept);
    if (!kept) {
        examples_free(self);
        return fail_out_of_memory();
    }
    *kept = *self;
    *self = (examples){0};
    return wk_dataset_from_function((int64_t)kept->count, fetch_examples, kept, release_examples);
}

wk_config *wk_corpus_summary(const wk_dataset *corpus) {
    static const char op[] = "corpus_summary";
    void *failure = handle_check(corpus, &dataset_class, op, "corpus");
    if (failure) return failure;
    const dataset *data = handle_object(corpus);
    if (data->fetch != fetch_examples) return fail(WK_ERROR_ARGUMENT, op, "the dataset is not from wk_corpus_open");
    const examples *self = data->user;
    buffer text = {0};
    buffer_format(&text,
                  "{\"records\": %" PRId64 ", \"examples\": %zu, \"tokens\": %zu, \"labels\": %" PRId64
                  ", \"max_length\": %" PRId64 ", \"cut\": %" PRId64 ", \"cut_tokens\": %" PRId64
                  ", \"skipped\": %" PRId64 "}",
                  self->records, self->count, self->token_count, self->labels, self->max_length, self->cut,
                  self->cut_tokens, self->skipped);
    return config_of_buffer(&text, "the text");
}
