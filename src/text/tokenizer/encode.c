/* Text to ids: added tokens, the normalizer, the added tokens that are normalized, the pre-tokenizer, the model and the
 * post-processor. */
#include "base/options.h"
#include "text/tokenizer/tokenizer.h"
#include <wick/creation.h>

/* All that one call changes, so that the tokenizer is only read. */
typedef struct {
    const tokenizer_parts *parts;
    bool skip_special;
    normalizer_scratch normalized;
    word_splitter splitter;
    bpe_scratch merging;
    id_list ids;
} encoding;

static void *encode_word(void *context, span word) {
    encoding *self = context;
    return bpe_encode(&self->parts->model, &self->merging, word, &self->ids);
}

/* Adds the ids of a set's tokens, and has `encode_plain` add those of the text between them. */
static void *encode_around(encoding *self, const token_set *set, span text, void *(*encode_plain)(encoding *, span)) {
    token_scan scan = {.set = set, .text = text, .skip_special = self->skip_special};
    span plain;
    int32_t id;
    while (token_scan_next(&scan, &plain, &id)) {
        void *failure = encode_plain(self, plain);
        if (failure) return failure;
        if (id != NO_TOKEN) id_list_add(&self->ids, id);
    }
    return self->ids.failed ? fail_out_of_memory() : NULL;
}

static void *encode_normalized(encoding *self, span text) { return word_splitter_run(&self->splitter, text); }

static void *encode_raw(encoding *self, span text) {
    if (!normalizer_run(&self->parts->normalizer, &self->normalized, &text)) return fail_out_of_memory();
    return encode_around(self, &self->parts->added.normalized, text, encode_normalized);
}

static wk_tensor *finish(const encoding *self, bool add_special_tokens) {
    const post_processor *last = &self->parts->post_processor;
    size_t count = post_processor_run(last, &self->ids, add_special_tokens, NULL);
    wk_scope scope = wk_scope_begin();
    wk_tensor *result = wk_empty(WK_DIMS((int64_t)count), WK_I64, NULL);
    void *data;
    wk_error *error = wk_data(result, &data);
    if (wk_failed(error)) return (wk_scope_return)(scope, error);
    post_processor_run(last, &self->ids, add_special_tokens, data);
    return wk_scope_return(scope, result);
}

void wk_encode_options_init(wk_encode_options *options, size_t size) {
    options_init(options, size, &(wk_encode_options)WK_ENCODE_DEFAULTS);
}

wk_tensor *wk_tokenizer_encode(const wk_tokenizer *tokenizer, const char *text, size_t length,
                               const wk_encode_options *options) {
    const char *op = "tokenizer_encode";
    wk_encode_options chosen = WK_ENCODE_DEFAULTS;
    span whole = {text ? text : "", length};
    void *failure = handle_check(tokenizer, &tokenizer_class, op, "tokenizer");
    if (!failure) failure = options_read(&chosen, sizeof chosen, options, op);
    if (!failure && !text && length) failure = fail(WK_ERROR_ARGUMENT, op, "text is NULL");
    if (!failure) failure = utf8_check(whole, WK_ERROR_ARGUMENT, op, "the text");
    if (failure) return failure;

    encoding self = {.parts = handle_object(tokenizer), .skip_special = chosen.split_special_tokens};
    self.splitter = (word_splitter){.steps = &self.parts->pre_tokenizer, .take_word = encode_word, .context = &self};
    failure = encode_around(&self, &self.parts->added.raw, whole, encode_raw);
    normalizer_scratch_free(&self.normalized);
    word_splitter_free(&self.splitter);
    bpe_scratch_free(&self.merging);
    wk_tensor *result = failure ? failure : finish(&self, chosen.add_special_tokens);
    memory_free(self.ids.at);
    return result;
}
