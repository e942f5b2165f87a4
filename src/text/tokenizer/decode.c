/* Ids to text. Decoding all at once and streaming are one routine, so they cannot differ. */
#include "tensor/tensor.h"
#include "text/tokenizer/tokenizer.h"

typedef struct {
    const tokenizer_parts *parts;
    bool skip_special;
    decoder_state progress;
} decoding;

static bool is_skipped(const decoding *self, span token) {
    const added_token *added = self->skip_special ? added_token_by_content(&self->parts->added, token) : NULL;
    return added && added->special;
}

/* The text that these ids complete. The decoding moves on only if that succeeds. */
static wk_text *decode(decoding *self, const int64_t *ids, size_t count, bool last, const char *op) {
    for (size_t i = 0; i < count; i++)
        if (ids[i] < 0) return fail(WK_ERROR_INDEX, op, "the id %lld is negative", (long long)ids[i]);
    decoder_run run;
    decoder_run_begin(&run, &self->parts->decoder, &self->progress);
    for (size_t i = 0; i < count; i++) {
        span token;
        if (tokenizer_spelling(self->parts, ids[i], &token) && !is_skipped(self, token)) decoder_run_add(&run, token);
    }
    return decoder_run_end(&run, last);
}

static void *check_ids(const wk_tensor *ids, const char *op) {
    void *failure = handle_check(ids, &tensor_class, op, "ids");
    if (failure) return failure;
    wk_dtype dtype = wk_dtype_of(ids);
    if (wk_dtype_is_float(dtype) || dtype == WK_BOOL)
        return fail(WK_ERROR_DTYPE, op, "ids must be integers, not %s", wk_dtype_name(dtype));
    if (wk_dim(ids) > 1)
        return fail(WK_ERROR_SHAPE, op, "ids must have one axis, not the shape %s", dims_text(wk_shape_of(ids)).text);
    return NULL;
}

wk_text *wk_tokenizer_decode(const wk_tokenizer *tokenizer, const wk_tensor *ids, bool skip_special_tokens) {
    const char *op = "tokenizer_decode";
    void *failure = handle_check(tokenizer, &tokenizer_class, op, "tokenizer");
    if (failure || (failure = check_ids(ids, op))) return failure;
    size_t count = (size_t)wk_numel(ids);
    int64_t *values = memory_zeroed(count, sizeof *values);
    if (!values) return fail_out_of_memory();
    decoding state = {.parts = handle_object(tokenizer), .skip_special = skip_special_tokens};
    wk_error *error = wk_read(ids, values, count, WK_I64);
    wk_text *result = error ? fail_within(error, op, "reading ids") : decode(&state, values, count, true, op);
    wk_release(error);
    buffer_free(&state.progress.bytes);
    memory_free(values);
    return result;
}

typedef struct {
    object object;
    decoding state;
} decode_stream;

static void destroy_stream(void *memory) {
    decode_stream *self = memory;
    object_release(self->state.parts);
    buffer_free(&self->state.progress.bytes);
}

static const object_class stream_class = {"decode_stream", sizeof(decode_stream), destroy_stream};

wk_decode_stream *wk_decode_stream_new(const wk_tokenizer *tokenizer, bool skip_special_tokens) {
    void *failure = handle_check(tokenizer, &tokenizer_class, "decode_stream_new", "tokenizer");
    if (failure) return failure;
    decode_stream *self = object_new(&stream_class);
    if (self) self->state = (decoding){object_retain(handle_object(tokenizer)), skip_special_tokens};
    return handle_new(self);
}

static wk_text *decode_streamed(wk_decode_stream *stream, const int64_t *id, const char *op) {
    void *failure = handle_check(stream, &stream_class, op, "stream");
    if (failure) return failure;
    decode_stream *self = handle_object(stream);
    return decode(&self->state, id, id ? 1 : 0, !id, op);
}

wk_text *wk_decode_stream_push(wk_decode_stream *stream, int64_t id) {
    return decode_streamed(stream, &id, "decode_stream_push");
}

wk_text *wk_decode_stream_finish(wk_decode_stream *stream) {
    return decode_streamed(stream, NULL, "decode_stream_finish");
}
