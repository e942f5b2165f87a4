/* The tokenizer's API and errors. Expected ids come from `tokenizers` (fixtures/make_tokenizer.py), or follow
 * from vocabularies of a few tokens. */
#include "support/support.h"
#include "text/inputs.h"
#include <pthread.h>

#ifdef WICK_HAVE_TEXT

#define FOLDER FIXTURES "/text"
#define REPLACEMENT "\xEF\xBF\xBD"
#define SMALL_MODEL "\"model\": {\"type\": \"BPE\", \"vocab\": {\"a\": 0, \"b\": 1, \"ab\": 2}, \"merges\": [\"a b\"]}"

static void assert_text(const wk_text *text, const char *expected, size_t length) {
    assert_ok(text);
    assert_int_equal(wk_text_length(text), length);
    assert_memory_equal(wk_text_data(text), expected, length + 1);
}

static void assert_says(const wk_text *text, const char *expected) { assert_text(text, expected, strlen(expected)); }

TEST(ids_and_text_are_those_of_the_reference) {
    wk_tokenizer *tokenizer = wk_tokenizer_open(FOLDER);
    json_document expected;
    assert_ok(json_read_file(&expected, FOLDER "/expected.json", "test"));
    assert_true(json_count(expected.root) > 10);
    wk_encode_options plain;
    wk_encode_options_init(&plain, sizeof plain);
    plain.add_special_tokens = 0;
    plain.split_special_tokens = 1;
    for (const json *row = json_first(expected.root); row; row = json_next(row)) {
        const json *text = json_get(row, "text"), *decoded = json_get(row, "decoded"),
                   *skipped = json_get(row, "skipped");
        wk_tensor *ids = wk_tokenizer_encode(tokenizer, json_string(text), json_length(text), NULL);
        assert_int_equal(wk_dtype_of(ids), WK_I64);
        assert_close(ids, integers_of(json_get(row, "ids")), 0);
        assert_close(wk_tokenizer_encode(tokenizer, json_string(text), json_length(text), &plain),
                     integers_of(json_get(row, "plain_ids")), 0);
        assert_text(wk_tokenizer_decode(tokenizer, ids, false), json_string(decoded), json_length(decoded));
        assert_text(wk_tokenizer_decode(tokenizer, wk_cast(ids, WK_I32), true), json_string(skipped),
                    json_length(skipped));
    }
    json_free(&expected);
}

TEST(each_step_is_that_of_the_reference) {
    json_document steps;
    assert_ok(json_read_file(&steps, FOLDER "/steps.json", "test"));
    assert_true(json_count(steps.root) > 10);
    for (const json *row = json_first(steps.root); row; row = json_next(row)) {
        buffer file = {0};
        json_write(&file, json_get(row, "tokenizer"));
        wk_tokenizer *tokenizer = wk_tokenizer_parse(file.data, file.length);
        buffer_free(&file);
        wk_tensor *ids = encode(tokenizer, json_string(json_get(row, "text")));
        assert_close(ids, integers_of(json_get(row, "ids")), 0);
        assert_says(wk_tokenizer_decode(tokenizer, ids, false), json_string(json_get(row, "decoded")));
    }
    json_free(&steps);
}

TEST(strip_takes_from_the_end_of_each_token_or_of_the_whole) {
#define STRIP "{'type': 'Strip', 'content': 'b', 'start': 0, 'stop': 1}"
    wk_tensor *ids = TENSOR(WK_I64, WK_DIMS(3), 2, 2, 1);
    assert_says(wk_tokenizer_decode(tokenizer_of("{" SMALL_MODEL ", 'decoder': " STRIP "}"), ids, false), "aa");
    wk_tokenizer *fusing =
        tokenizer_of("{" SMALL_MODEL ", 'decoder': {'type': 'Sequence', 'decoders': [{'type': 'Fuse'}, " STRIP "]}}");
    assert_says(wk_tokenizer_decode(fusing, ids, false), "abab");
}

TEST(tokens_are_looked_up_both_ways) {
    wk_tokenizer *tokenizer = tokenizer_of("{" SMALL_MODEL ", \"added_tokens\": [{\"id\": 3, \"content\": \"<x>\"}]}");
    assert_int_equal(wk_tokenizer_vocab_size(tokenizer), 4);
    assert_int_equal(wk_tokenizer_token_to_id(tokenizer, "ab"), 2);
    assert_int_equal(wk_tokenizer_token_to_id(tokenizer, "<x>"), 3);
    assert_int_equal(wk_tokenizer_token_to_id(tokenizer, "ba"), -1);
    assert_says(wk_tokenizer_id_to_token(tokenizer, 2), "ab");
    assert_says(wk_tokenizer_id_to_token(tokenizer, 3), "<x>");
    assert_refused(wk_tokenizer_id_to_token(tokenizer, 4), WK_ERROR_INDEX, "id 4");
    assert_refused(wk_tokenizer_id_to_token(tokenizer, -1), WK_ERROR_INDEX, "id -1");
}

TEST(a_pair_may_hold_a_space_and_whole_words_may_come_first) {
    assert_values(
        encode(tokenizer_of("{\"model\": {\"vocab\": {\"a\": 0, \" \": 1, \" a\": 2}, \"merges\": [[\" \", \"a\"]]}}"),
               "a a"),
        0, 2);
#define NO_MERGES "\"vocab\": {\"a\": 0, \"b\": 1, \"ab\": 2}, \"merges\": []"
    assert_values(encode(tokenizer_of("{\"model\": {" NO_MERGES "}}"), "ab"), 0, 1);
    assert_values(encode(tokenizer_of("{\"model\": {" NO_MERGES ", \"ignore_merges\": true}}"), "ab"), 2);
}

TEST(a_character_with_no_token_is_dropped_or_unknown) {
    assert_values(encode(tokenizer_of("{" SMALL_MODEL "}"), "axb"), 2);
    assert_values(encode(tokenizer_of("{\"model\": {" NO_MERGES ", \"unk_token\": \"ab\"}}"), "axyb"), 0, 2, 2, 1);
    assert_values(
        encode(tokenizer_of("{\"model\": {" NO_MERGES ", \"unk_token\": \"ab\", \"fuse_unk\": true}}"), "axyb"), 0, 2,
        1);
    assert_refused(encode(tokenizer_of("{\"model\": {" NO_MERGES ", \"unk_token\": \"<u>\"}}"), "x"), WK_ERROR_FORMAT,
                   "<u>");
}

TEST(unigram_falls_back_on_bytes_if_it_has_them_all) {
    wk_tokenizer *tokenizer = tokenizer_of("{'model': {'unk_id': 0, 'byte_fallback': true, 'vocab': "
                                           "[['?', 0], ['a', -1], ['<0xC3>', -1], ['<0xA9>', -1]]}}");
    assert_values(encode(tokenizer, "éaè"), 2, 3, 1, 0);
}

TEST(a_stream_gives_whole_characters) {
    wk_tokenizer *tokenizer = wk_tokenizer_open(FOLDER "/tokenizer.json");
    /* These three spell the bytes of the euro sign. */
    int64_t first = wk_tokenizer_token_to_id(tokenizer, "â"), second = wk_tokenizer_token_to_id(tokenizer, "Ĥ");
    int64_t third = wk_tokenizer_token_to_id(tokenizer, "¬"), letter = wk_tokenizer_token_to_id(tokenizer, "a");
    int64_t special = wk_tokenizer_token_to_id(tokenizer, "</s>");
    wk_decode_stream *decoder = wk_decode_stream_new(tokenizer, true);
    wk_release(tokenizer);
    assert_says(wk_decode_stream_push(decoder, first), "");
    assert_says(wk_decode_stream_push(decoder, second), "");
    assert_says(wk_decode_stream_push(decoder, special), "");
    assert_says(wk_decode_stream_push(decoder, 1000000), "");
    assert_refused(wk_decode_stream_push(decoder, -1), WK_ERROR_INDEX, "-1");
    assert_says(wk_decode_stream_push(decoder, third), "€");

    assert_says(wk_decode_stream_push(decoder, third), REPLACEMENT);
    assert_says(wk_decode_stream_push(decoder, first), "");
    assert_says(wk_decode_stream_push(decoder, second), "");
    assert_says(wk_decode_stream_push(decoder, letter), REPLACEMENT "a");
    assert_says(wk_decode_stream_push(decoder, first), "");
    assert_says(wk_decode_stream_finish(decoder), REPLACEMENT);
    assert_says(wk_decode_stream_finish(decoder), "");
}

TEST(streamed_pieces_join_to_the_whole) {
    const wk_tokenizer *tokenizers[] = {wk_tokenizer_open(FOLDER), tokenizer_of("{" SMALL_MODEL "}")};
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        const wk_tokenizer *tokenizer = tokenizers[round % 2];
        bool skip = round % 3 == 0;
        wk_decode_stream *decoder = wk_decode_stream_new(tokenizer, skip);
        int64_t ids[40];
        buffer joined = {0};
        for (size_t i = 0; i <= COUNT_OF(ids); i++) {
            bool more = i < COUNT_OF(ids);
            if (more) ids[i] = (int64_t)(next_random(&seed) % (uint64_t)(wk_tokenizer_vocab_size(tokenizer) + 1));
            wk_text *piece = more ? wk_decode_stream_push(decoder, ids[i]) : wk_decode_stream_finish(decoder);
            buffer_append(&joined, wk_text_data(piece), wk_text_length(piece));
        }
        assert_text(wk_tokenizer_decode(tokenizer, wk_from_data(ids, WK_DIMS(40), WK_I64, NULL), skip),
                    buffer_text(&joined), joined.length);
        buffer_free(&joined);
    }
}

TEST(bad_arguments_are_refused) {
    wk_tokenizer *tokenizer = wk_tokenizer_open(FOLDER);
    const char *const invalid[] = {"é\xFF",     "é\xC0\x80", "é\xED\xA0\x80", "é\xF4\x90\x80\x80",
                                   "é\xE2\x82", "é\x80",     "é\xE9 "};
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        assert_refused(encode(tokenizer, invalid[i]), WK_ERROR_ARGUMENT, "not UTF-8", "offset 2");
    assert_refused(wk_tokenizer_encode(tokenizer, NULL, 1, NULL), WK_ERROR_ARGUMENT, "text is NULL");
    assert_refused(encode(NULL, "a"), WK_ERROR_ARGUMENT, "tokenizer");
    assert_refused(wk_tokenizer_decode(tokenizer, TENSOR(WK_F32, WK_DIMS(1), 1), false), WK_ERROR_DTYPE, "f32");
    assert_refused(wk_tokenizer_decode(tokenizer, TENSOR(WK_I64, WK_DIMS(1, 1), 1), false), WK_ERROR_SHAPE, "[1, 1]");
    assert_refused(wk_tokenizer_decode(tokenizer, TENSOR(WK_I64, WK_DIMS(1), -100), false), WK_ERROR_INDEX, "-100");
    assert_refused(wk_tokenizer_open(NULL), WK_ERROR_ARGUMENT, "path");

    wk_tokenizer *missing = wk_tokenizer_open(FIXTURES);
    assert_refused(wk_tokenizer_decode(tokenizer, encode(missing, "a"), false), WK_ERROR_IO,
                   "fixtures has no tokenizer.json");
    assert_refused(wk_decode_stream_push(wk_decode_stream_new(missing, false), 0), WK_ERROR_IO, "tokenizer.json");
    assert_int_equal(wk_tokenizer_vocab_size(missing), 0);
    assert_int_equal(wk_tokenizer_token_to_id(missing, "a"), -1);
}

#define WITH(part) "{" SMALL_MODEL ", " part "}"
#define SPLIT(regex)                                                                                                   \
    WITH("\"pre_tokenizer\": {\"type\": \"Split\", \"behavior\": \"Isolated\", \"pattern\": {\"Regex\": \"" regex      \
         "\"}}")

TEST(what_is_unsupported_or_damaged_is_named) {
    static const char *const files[][2] = {
        {"{\"model\": {\"type\": \"WordLevel\"}}", "\"WordLevel\" is not supported"},
        {"{\"model\": {" NO_MERGES ", \"dropout\": 0.1}}", "dropout"},
        {"{\"model\": {" NO_MERGES ", \"end_of_word_suffix\": \"</w>\"}}", "end_of_word_suffix"},
        {"{\"model\": {" NO_MERGES ", \"continuing_subword_prefix\": \"##\"}}", "continuing_subword_prefix"},
        {WITH("\"padding\": {\"pad_id\": -1}"), "padding: \"pad_id\" must be"},
        {WITH("\"normalizer\": {\"type\": \"Sequence\", \"normalizers\": [{\"type\": \"Nmt\"}]}"),
         "normalizer: the type \"Nmt\""},
        {WITH("\"pre_tokenizer\": {\"type\": \"UnicodeScripts\"}"), "pre_tokenizer: the type \"UnicodeScripts\""},
        {WITH("\"post_processor\": {\"type\": \"Novel\"}"), "post_processor: the type \"Novel\""},
        {WITH("\"decoder\": {\"type\": \"CTC\"}"), "decoder: the type \"CTC\""},
        {SPLIT("a\\\\Kb"), "not supported: \\Kb"},
        {SPLIT("(a"), "does not compile"},
        {"[]", "\"model\" is missing"},
        {"{\"model\": {\"vocab\": {}}}", "is not BPE, Unigram or WordPiece"},
        {"{\"model\": {\"vocab\": [], \"merges\": []}}", "\"vocab\" must be"},
        {"{\"model\": {\"vocab\": {\"a\": -1}, \"merges\": []}}", "the id of \"a\""},
        {"{\"model\": {\"vocab\": {\"a\": 0, \"a\": 1}, \"merges\": []}}", "listed twice"},
        {"{\"model\": {\"vocab\": {\"a\": 0}, \"merges\": [\"a a\"]}}", "merge 0 needs the token \"aa\""},
        {"{\"model\": {\"vocab\": {\"a\": 0}, \"merges\": [\"a a a\"]}}", "merge 0 must be two"},
        {"{\"model\": {\"vocab\": {\"a\": 0}, \"merges\": [[\"a\"]]}}", "merge 0 must be two"},
        {WITH("\"added_tokens\": [{\"content\": \"x\", \"lstrip\": 1}]"), "\"lstrip\" must be"},
        {WITH("\"pre_tokenizer\": {\"type\": \"Split\", \"behavior\": \"Odd\"}"), "\"Odd\""},
        {WITH("\"post_processor\": {\"type\": \"TemplateProcessing\", \"single\": [{\"SpecialToken\": {\"id\": "
              "\"<s>\"}}]}"),
         "lacks \"<s>\""},
        {"{\"model\": ", "line 1"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_refused(tokenizer_of(files[i][0]), WK_ERROR_FORMAT, "tokenizer.json", files[i][1]);
}

static const char mixed_text[] = "the cafe\xCC\x81\xCC\xA3 <mask> 2024 世界</s>";

/* NULL if every round trip gave the text of the first. */
static void *encode_repeatedly(void *tokenizer) {
    wk_scope scope = wk_scope_begin();
    wk_text *first = wk_tokenizer_decode(tokenizer, encode(tokenizer, mixed_text), false);
    bool same = wk_text_length(first) > 0;
    for (int i = 0; i < 500 && same; i++)
        same = !strcmp(wk_text_data(first),
                       wk_text_data(wk_tokenizer_decode(tokenizer, encode(tokenizer, mixed_text), false)));
    wk_scope_end(scope);
    return same ? NULL : tokenizer;
}

TEST(threads_share_a_tokenizer) {
    wk_tokenizer *tokenizer = wk_tokenizer_open(FOLDER);
    pthread_t threads[4];
    void *results[COUNT_OF(threads)];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, encode_repeatedly, tokenizer), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) assert_int_equal(pthread_join(threads[i], &results[i]), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) assert_null(results[i]);
}

static const void *open_and_use(void *expected) {
    wk_tokenizer *tokenizer = wk_tokenizer_open(FOLDER);
    wk_text *text = wk_tokenizer_decode(tokenizer, encode(tokenizer, mixed_text), false);
    if (wk_failed(text)) return text;
    assert_says(text, expected);
    return wk_decode_stream_push(wk_decode_stream_new(tokenizer, false), 70);
}

TEST(every_fault_is_an_error_or_harmless) {
    char expected[] = "<s>the caf\xE1\xBA\xB9\xCC\x81<mask>2024 世界</s>";
    assert_true(sweep_faults(FAULT_ALLOCATE, open_and_use, expected) > 30);
    assert_true(sweep_faults(FAULT_READ, open_and_use, expected) > 0);
}

TEST(calls_leave_only_their_results) {
    size_t before = wk_live_handles();
    wk_tokenizer *tokenizer = wk_tokenizer_open(FOLDER), *refused = tokenizer_of(SPLIT("(a"));
    wk_tensor *ids = encode(tokenizer, mixed_text);
    wk_release(wk_tokenizer_decode(tokenizer, ids, false));
    wk_release(ids);
    wk_release(refused);
    wk_release(tokenizer);
    assert_int_equal(wk_live_handles(), before);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(ids_and_text_are_those_of_the_reference),
        CASE(each_step_is_that_of_the_reference),
        CASE(strip_takes_from_the_end_of_each_token_or_of_the_whole),
        CASE(tokens_are_looked_up_both_ways),
        CASE(a_pair_may_hold_a_space_and_whole_words_may_come_first),
        CASE(a_character_with_no_token_is_dropped_or_unknown),
        CASE(unigram_falls_back_on_bytes_if_it_has_them_all),
        CASE(a_stream_gives_whole_characters),
        CASE(streamed_pieces_join_to_the_whole),
        CASE(bad_arguments_are_refused),
        CASE(what_is_unsupported_or_damaged_is_named),
        CASE(threads_share_a_tokenizer),
        CASE(every_fault_is_an_error_or_harmless),
        CASE(calls_leave_only_their_results),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

TEST(a_build_without_text_says_so) {
    assert_refused(wk_tokenizer_open(FIXTURES "/text"), WK_ERROR_FORMAT, "WICK_TEXT=ON");
    assert_refused(wk_tokenizer_parse("{}", 2), WK_ERROR_FORMAT, "WICK_TEXT=ON");
}

int main(void) {
    const struct CMUnitTest tests[] = {CASE(a_build_without_text_says_so)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
