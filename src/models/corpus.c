/* Reading a user's file into examples: telling its format, and its plain texts. */
#include "base/integers.h"
#include "base/memory.h"
#include "base/options.h"
#include "io/records.h"
#include "models/examples.h"
#include "models/model.h"
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define refuse(...) fail(WK_ERROR_FORMAT, CORPUS_OP, __VA_ARGS__)

enum { MOST_KEYS_SHOWN = 6 };

static const wk_corpus_options corpus_defaults = WK_CORPUS_DEFAULTS;

void wk_corpus_options_init(wk_corpus_options *options, size_t size) { options_init(options, size, &corpus_defaults); }

/* A text's ids, ended so that the model learns where a text stops. */
static wk_tensor *encode_ended(const example_maker *self, const char *text, size_t length) {
    wk_tensor *ids = wk_tokenizer_encode(self->tokenizer, text, length, NULL);
    int64_t count = wk_numel(ids);
    if (is_failure(ids) || self->eos_id < 0) return ids;
    wk_tensor *end = wk_from_data(&self->eos_id, WK_DIMS(1), WK_I64, NULL);
    wk_tensor *last = count ? wk_narrow(ids, 0, count - 1, 1) : ids;
    if (is_failure(last)) return last;
    return shared_ids(last, end) ? ids : wk_cat(WK_LIST(ids, end), 0);
}

/* ---- One long text ---- */

/* Each piece starts with the last token of the one before, so every token is predicted once. Before that comes the
 * token with which the tokenizer starts any text, since a model that has one does badly without it. */
static void *add_pieces(const example_maker *self, const char *text, size_t length) {
    while (length && text[length - 1] == '\n') length--;
    while (length && *text == '\n') text++, length--;
    if (strspn(text, " \t\n") >= length) return NULL;
    wk_tensor *ids = encode_ended(self, text, length), *marks = wk_tokenizer_encode(self->tokenizer, "", 0, NULL);
    if (is_failure(ids) || is_failure(marks)) return is_failure(ids) ? ids : marks;
    int64_t count = wk_numel(ids), most = self->into->max_length, marked = smaller(shared_ids(ids, marks), most - 2);
    void *failure = NULL;
    for (int64_t start = 0, taken = 1; !failure && start + 1 < count; start += taken - 1) {
        wk_scope scope = wk_scope_begin();
        int64_t lead = start ? marked : 0;
        taken = smaller(most - lead, count - start);
        wk_tensor *piece = wk_cat(WK_LIST(wk_narrow(ids, 0, 0, lead), wk_narrow(ids, 0, start, taken)), 0);
        wk_tensor *labels = no_labels(piece);
        failure = label_span(labels, piece, lead + 1, lead + taken);
        failure = (wk_scope_return)(scope, failure ? failure : examples_add(self->into, piece, labels));
    }
    return failure;
}

/* ---- Records ---- */

static void *check_string(const json *value, const char *key) {
    if (!value) return refuse("the record has no \"%s\"", key);
    return json_string(value) ? NULL : refuse("\"%s\" is %s, not a string", key, json_kind_name(json_kind_of(value)));
}

static void *add_text(const example_maker *self, const json *text) {
    void *failure = check_string(text, "text");
    if (failure) return failure;
    if (!json_length(text)) {
        self->into->skipped++;
        return NULL;
    }
    wk_tensor *ids = encode_ended(self, json_string(text), json_length(text));
    return examples_add(self->into, ids, ids);
}

static void *add_completion(const example_maker *self, const json *prompt, const json *completion) {
    void *failure = check_string(prompt, "prompt");
    if (failure || (failure = check_string(completion, "completion"))) return failure;
    buffer whole = {0};
    buffer_append(&whole, json_string(prompt), json_length(prompt));
    buffer_append(&whole, json_string(completion), json_length(completion));
    wk_tensor *ids = whole.failed ? fail_out_of_memory() : encode_ended(self, buffer_text(&whole), whole.length);
    buffer_free(&whole);
    wk_tensor *given = wk_tokenizer_encode(self->tokenizer, json_string(prompt), json_length(prompt), NULL);
    wk_tensor *labels = no_labels(ids);
    failure = is_failure(given) ? given : label_span(labels, ids, shared_ids(given, ids), wk_numel(ids));
    return failure ? failure : examples_add(self->into, ids, labels);
}

static void *fail_unknown_keys(const json *record) {
    buffer keys = {0};
    size_t count = 0;
    for (const json *key = json_first(record); key && count < MOST_KEYS_SHOWN; key = json_next_key(key))
        buffer_format(&keys, "%s\"%.40s\"", count++ ? ", " : "", json_string(key));
    void *failure = refuse("the record needs \"text\", \"messages\", or \"prompt\" and \"completion\", but has %s%s",
                           count ? buffer_text(&keys) : "no key", json_count(record) > count ? ", ..." : "");
    buffer_free(&keys);
    return failure;
}

/* A table that was exported has every column in every record, with null where it does not apply. */
static void *add_record(const example_maker *self, const json *record) {
    if (json_is(record, JSON_STRING)) return add_text(self, record);
    if (!json_is(record, JSON_OBJECT))
        return refuse("the record is %s, not an object", json_kind_name(json_kind_of(record)));
    const json *text = json_get(record, "text"), *messages = json_get(record, "messages");
    const json *prompt = json_get(record, "prompt"), *completion = json_get(record, "completion");
    if (json_present(messages) || (messages && !text && !completion)) return add_conversation(self, record);
    if (json_present(completion) || (completion && !text)) return add_completion(self, prompt, completion);
    return text ? add_text(self, text) : fail_unknown_keys(record);
}

static void *add_records(const example_maker *self, const char *text, const char *path) {
    record_reader reader = records_begin(text, path, CORPUS_OP);
    void *failure = NULL;
    for (bool more = true; more && !failure;) {
        wk_scope scope = wk_scope_begin();
        json_document record;
        failure = records_next(&reader, &record);
        more = record.root != NULL;
        if (more && (failure = add_record(self, record.root))) failure = records_blame(&reader, failure);
        self->into->records += more;
        json_free(&record);
        failure = (wk_scope_return)(scope, failure);
    }
    return failure;
}

/* ---- The file ---- */

static bool has_extension(const char *path, const char *extension) {
    size_t length = strlen(path), wanted = strlen(extension);
    if (length > 3 && strcasecmp(path + length - 3, ".gz") == 0) length -= 3;
    return length >= wanted && strncasecmp(path + length - wanted, extension, wanted) == 0;
}

static void *add_file(const example_maker *self, const char *path, wk_corpus_format format) {
    wk_text *content = wk_text_read(path);
    if (is_failure(content)) return content;
    const char *text = wk_text_data(content);
    if (format == WK_CORPUS_AUTO && (has_extension(path, ".jsonl") || has_extension(path, ".json") ||
                                     has_extension(path, ".ndjson") || records_recognize(text)))
        format = WK_CORPUS_JSON;
    if (format == WK_CORPUS_AUTO && (has_extension(path, ".csv") || has_extension(path, ".tsv")))
        return refuse("%s is a table; save it as JSON Lines, or set `format` to text to learn it commas and all", path);
    void *failure =
        format == WK_CORPUS_JSON ? add_records(self, text, path) : add_pieces(self, text, wk_text_length(content));
    if (failure || self->into->count) return failure;
    if (!self->into->cut) return refuse("%s holds no text to predict", path);
    return fail(WK_ERROR_LIMIT, CORPUS_OP,
                "no example in %s has anything to predict within %" PRId64 " tokens; raise `max_length`", path,
                self->into->max_length);
}

static wk_dataset *read_corpus(const char *path, const wk_model *model, const wk_tokenizer *tokenizer,
                               const wk_chat_template *chat_template, const wk_corpus_options *given) {
    wk_corpus_options options = corpus_defaults;
    void *failure = model_check_language(model, CORPUS_OP);
    if (failure || (failure = options_read(&options, sizeof options, given, CORPUS_OP))) return failure;
    if (!path || !tokenizer) return fail(WK_ERROR_ARGUMENT, CORPUS_OP, "%s is NULL", path ? "tokenizer" : "path");
    if (is_failure(tokenizer)) return (wk_dataset *)tokenizer;
    if ((unsigned)options.format > WK_CORPUS_JSON)
        return fail(WK_ERROR_ARGUMENT, CORPUS_OP, "there is no format %d", (int)options.format);
    const model_object *network = handle_object(model);
    examples all = {.max_length = smaller(options.max_length, network->sizes.context),
                    .vocabulary = network->sizes.vocabulary};
    if (all.max_length < 2)
        return fail(WK_ERROR_ARGUMENT, CORPUS_OP, "max_length is %" PRId64 ", but an example needs two tokens",
                    all.max_length);

    /* A small model that was made from a large one's settings may name a token that it lacks. */
    bool has_eos = network->eos_count && network->eos_ids[0] < all.vocabulary;
    example_maker maker = {&all, tokenizer, chat_template, has_eos ? network->eos_ids[0] : -1};
    if (!(failure = add_file(&maker, path, options.format))) return examples_to_dataset(&all);
    examples_free(&all);
    return failure;
}

wk_dataset *wk_corpus_open(const char *path, const wk_model *model, const wk_tokenizer *tokenizer,
                           const wk_chat_template *chat_template, const wk_corpus_options *options) {
    wk_scope scope = wk_scope_begin();
    return wk_scope_return(scope, read_corpus(path, model, tokenizer, chat_template, options));
}
