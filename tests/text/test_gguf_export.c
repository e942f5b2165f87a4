/* Writing a SentencePiece-like tokenizer and named chat templates into GGUF. The expected ids are those that
 * `tokenizers` gives for the tokenizer.json (fixtures/make_tokenizer_families.py). */
#include "base/file.h"
#include "support/support.h"
#include "text/inputs.h"
#include <unistd.h>

#ifdef WICK_HAVE_TEXT

#define FAMILIES FIXTURES "/text/families/"
#define NO_SPLITS "\"pre_tokenizer\":null"

static void put(const char *name, const char *text) {
    assert_ok(file_write_all(scratch_path(name), text, strlen(text), "test"));
}

static const char *file_text(const char *path) { return wk_text_data(wk_text_read(path)); }

static const char *replaced(const char *text, const char *old, const char *with) {
    const char *at = strstr(text, old);
    assert_non_null(at);
    return repeated(wk_text_data(text_new(text, (size_t)(at - text))), with, 1, at + strlen(old));
}

static const char *llama_with(const char *old, const char *with) {
    return replaced(file_text(FAMILIES "llama.json"), old, with);
}

/* Converts the tiny Llama, with this tokenizer.json, to out.gguf. */
static wk_error *convert(const char *tokenizer) {
    if (!file_exists(scratch_path("config.json"))) {
        put("config.json", file_text(FIXTURES "/models/llama/config.json"));
        assert_int_equal(symlink(FIXTURES "/models/llama/model.safetensors", scratch_path("model.safetensors")), 0);
    }
    put("tokenizer.json", tokenizer);
    return wk_convert(scratch_path(""), scratch_path("out.gguf"), NULL);
}

static wk_tokenizer *converted(const char *tokenizer) {
    assert_ok(convert(tokenizer));
    return wk_tokenizer_open(scratch_path("out.gguf"));
}

TEST(merges_survive_as_scores) {
    wk_tokenizer *tokenizer = converted(file_text(FAMILIES "llama.json"));
    json_document file;
    assert_ok(json_read_file(&file, FAMILIES "expected.json", "test"));
    wk_text_pair rows[5];
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        rows[i] = (wk_text_pair){json_string(json_at(json_get(file.root, "texts"), i))};
    wk_encode_batch_options options = WK_ENCODE_BATCH_DEFAULTS;
    options.pad_id = 0;
    wk_tensor *ids = wk_list_get(wk_tokenizer_encode_batch(tokenizer, rows, COUNT_OF(rows), &options), 0);
    assert_close(wk_reshape(ids, WK_DIMS(-1)), integers_of(json_first(json_get(json_get(file.root, "llama"), "alone"))),
                 0);
    json_free(&file);
}

static const char *with_metaspace(const char *settings) {
    const char *step = repeated("\"pre_tokenizer\":{\"type\":\"Metaspace\",\"replacement\":\"▁\",", settings, 1, "}");
    return replaced(llama_with("\"normalizer\"", "\"unused\""), NO_SPLITS, step);
}

static void keep_warning(const char *message, void *warnings) { buffer_append_text(warnings, message); }

TEST(metaspace_says_whether_a_space_comes_first) {
    buffer warnings = {0};
    wk_set_log_function(keep_warning, &warnings);
    wk_tokenizer *never = converted(with_metaspace("\"split\":false,\"prepend_scheme\":\"never\""));
    bool was_silent = !warnings.length;
    wk_tokenizer *first = converted(with_metaspace("\"split\":false,\"prepend_scheme\":\"first\""));
    wk_set_log_function(NULL, NULL);
    assert_true(was_silent && strstr(buffer_text(&warnings), "GGUF puts a space before every text"));
    buffer_free(&warnings);
    enum { BOS = 1, MARK = 259, A };
    assert_values(encode(never, "a"), BOS, A);
    assert_values(encode(first, "a"), BOS, MARK, A);
}

TEST(what_a_reader_would_run_differently_is_refused) {
    const char *const cases[][2] = {
        {with_metaspace("\"split\":true"), "no step but the marking of spaces"},
        {llama_with(NO_SPLITS, "\"pre_tokenizer\":{\"type\":\"Whitespace\"}"), "no step but the marking of spaces"},
        {llama_with("\"ignore_merges\":false", "\"ignore_merges\":true"), "no ignore_merges"},
        {llama_with("[\"a\",\"t\"],", ""), "would join \"a\" and \"t\""},
        {llama_with("\"single\":[", "\"single\":[{\"SpecialToken\":{\"id\":\"<s>\"}},"), "one token before a text"},
        {file_text(FAMILIES "t5.json"), "only BPE"},
        {file_text(FIXTURES "/text/tokenizer.json"), "but the model only 288"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) assert_refused(convert(cases[i][0]), WK_ERROR_FORMAT, cases[i][1]);
    assert_false(file_exists(scratch_path("out.gguf")));
}

TEST(named_templates_and_special_tokens_survive) {
    put("tokenizer_config.json",
        "{\"eos_token\": \"</s>\", \"chat_template\": {\"default\": \"a\", \"rag\": \"b{{ eos_token }}\"}}");
    assert_ok(convert(file_text(FAMILIES "llama.json")));
    wk_chat_template *chat = wk_chat_template_open(scratch_path("out.gguf"), "rag");
    assert_string_equal(wk_text_data(wk_chat_template_render(chat, &(wk_chat_message){"user", ""}, 1, true, NULL)),
                        "b</s>");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(merges_survive_as_scores),
        CASE(metaspace_says_whether_a_space_comes_first),
        CASE(what_a_reader_would_run_differently_is_refused),
        CASE(named_templates_and_special_tokens_survive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

TEST(a_build_without_text_says_so) {
    assert_refused(wk_convert(FIXTURES "/models/llama", scratch_path("out.gguf"), NULL), WK_ERROR_FORMAT,
                   "WICK_TEXT=ON");
}

int main(void) {
    const struct CMUnitTest tests[] = {CASE(a_build_without_text_says_so)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
