/* Serves the tokenizer and chat-template API to the tests in Python, over standard input and output.
 * A request is three fields (verb, flag, data) and a reply two (status, data). A field is its length in decimal, a
 * newline and its bytes. Ids travel as native int64. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/wick.h>

typedef struct {
    char *data;
    size_t length;
} field;

static bool read_field(field *out) {
    char line[32];
    if (!fgets(line, sizeof line, stdin)) return false;
    free(out->data);
    out->length = strtoul(line, NULL, 10);
    out->data = calloc(out->length + 1, 1);
    return out->data && fread(out->data, 1, out->length, stdin) == out->length;
}

static void reply(const char *status, const void *data, size_t length) {
    printf("%zu\n%s%zu\n", strlen(status), status, length);
    if (length) fwrite(data, 1, length, stdout);
}

static void reply_status(const void *result) {
    const char *message = wk_error_message(result);
    reply(wk_failed(result) ? "error" : result ? "ok" : "absent", message, strlen(message));
}

static void reply_text(const wk_text *text) {
    if (wk_failed(text)) reply_status(text);
    else reply("ok", wk_text_data(text), wk_text_length(text));
}

static void reply_integers(wk_tensor *values) {
    void *data;
    wk_error *error = wk_data(values, &data);
    if (error) reply_status(error);
    else reply("ok", data, (size_t)wk_numel(values) * sizeof(int64_t));
}

static void encode(const wk_tokenizer *tokenizer, const char *flags, field text) {
    wk_encode_options options = WK_ENCODE_DEFAULTS;
    options.add_special_tokens = strchr(flags, 'a') != NULL;
    options.split_special_tokens = strchr(flags, 's') != NULL;
    reply_integers(wk_tokenizer_encode(tokenizer, text.data, text.length, &options));
}

/* `settings` are the options' numbers in order, and `texts` each end with a NUL. One reply for each tensor. */
static void encode_batch(const wk_tokenizer *tokenizer, char *settings, field texts) {
    int64_t v[11];
    for (size_t i = 0; i < sizeof v / sizeof *v; i++) v[i] = strtoll(settings, &settings, 10);
    wk_encode_batch_options options = {sizeof options,  (int32_t)v[0], (int32_t)v[1], v[2], (wk_truncation)v[3],
                                       (int32_t)v[4],   v[5],          v[6],          v[7], (int32_t)v[8],
                                       (wk_offsets)v[9]};
    bool has_pairs = v[10];
    wk_text_pair *rows = calloc(texts.length + 1, sizeof *rows);
    size_t count = 0;
    for (const char *at = texts.data; rows && at < texts.data + texts.length; at += strlen(at) + 1) {
        if (has_pairs && count && !rows[count - 1].pair) rows[count - 1].pair = at;
        else rows[count++].text = at;
    }
    wk_list *tensors = wk_tokenizer_encode_batch(tokenizer, rows, count, &options);
    if (wk_failed(tensors)) reply_status(tensors);
    for (size_t i = 0; i < wk_list_count(tensors); i++) reply_integers(wk_list_get(tensors, i));
    free(rows);
}

/* One reply for each id, and one for the end. */
static void stream(wk_decode_stream *decoder, const int64_t *ids, size_t count) {
    for (size_t i = 0; i < count; i++) reply_text(wk_decode_stream_push(decoder, ids[i]));
    reply_text(wk_decode_stream_finish(decoder));
}

/* Replies, and keeps `opened` in the place of `old`. */
static void *hold(void *old, void *opened) {
    reply_status(opened);
    wk_release(old);
    return wk_keep(opened);
}

int main(void) {
    wk_tokenizer *tokenizer = NULL;
    wk_chat_template *chat = NULL;
    field verb = {0}, flag = {0}, data = {0};
    while (read_field(&verb) && read_field(&flag) && read_field(&data)) {
        wk_scope scope = wk_scope_begin();
        const int64_t *ids = (const void *)data.data;
        size_t count = data.length / sizeof *ids;
        if (!strcmp(verb.data, "tokenizer")) tokenizer = hold(tokenizer, wk_tokenizer_parse(data.data, data.length));
        else if (!strcmp(verb.data, "open")) tokenizer = hold(tokenizer, wk_tokenizer_open(data.data));
        else if (!strcmp(verb.data, "batch")) encode_batch(tokenizer, flag.data, data);
        else if (!strcmp(verb.data, "encode")) encode(tokenizer, flag.data, data);
        else if (!strcmp(verb.data, "decode"))
            reply_text(
                wk_tokenizer_decode(tokenizer, wk_from_data(ids, WK_DIMS((int64_t)count), WK_I64, NULL), flag.length));
        else if (!strcmp(verb.data, "stream")) stream(wk_decode_stream_new(tokenizer, flag.length), ids, count);
        else if (!strcmp(verb.data, "template")) chat = hold(chat, wk_chat_template_parse(data.data, data.length));
        else if (!strcmp(verb.data, "folder"))
            chat = hold(chat, wk_chat_template_open(data.data, flag.length ? flag.data : NULL));
        else reply_text(wk_chat_template_render(chat, NULL, 0, flag.length, data.data));
        fflush(stdout);
        wk_scope_end(scope);
    }
    wk_release(tokenizer);
    wk_release(chat);
    free(verb.data);
    free(flag.data);
    free(data.data);
    return wk_live_handles() != 0;
}
