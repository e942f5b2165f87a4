/* BERT's, RoBERTa's, T5's and Llama 2's kinds of tokenizer, the files that hold them, and batches. Expected values come
 * from `tokenizers` (fixtures/make_tokenizer_families.py), or follow from the vocabularies there. */
#include "support/support.h"
#include "text/inputs.h"
#include <stdio.h>

#ifdef WICK_HAVE_TEXT

#define FOLDER FIXTURES "/text/families/"

enum { IDS, TYPE_IDS, MASK, OFFSETS, COLUMNS };
enum { TEXTS = 5, PAIRED_LENGTH = 24 };

static const struct {
    const char *family, *path;
} sources[] = {
    {"bert", FOLDER "bert.json"},  {"bert", FOLDER "bert"},        {"roberta", FOLDER "roberta.json"},
    {"roberta", FOLDER "roberta"}, {"llama", FOLDER "llama.json"}, {"llama", FOLDER "llama.gguf"},
    {"t5", FOLDER "t5.json"},
};

static wk_list *batch_of(const wk_tokenizer *tokenizer, const json *texts, bool paired) {
    wk_text_pair rows[TEXTS];
    for (size_t i = 0; i < TEXTS; i++)
        rows[i] = (wk_text_pair){json_string(json_at(texts, i)),
                                 paired ? json_string(json_at(texts, (i + TEXTS - 1) % TEXTS)) : NULL};
    wk_encode_batch_options options;
    wk_encode_batch_options_init(&options, sizeof options);
    options.max_length = paired ? PAIRED_LENGTH : 0;
    options.pad_id = 0;
    options.offsets = WK_OFFSETS_CHARACTERS;
    return wk_tokenizer_encode_batch(tokenizer, rows, TEXTS, &options);
}

static void check_batch(const wk_list *batch, const json *expected) {
    for (size_t i = 0; i < COLUMNS; i++)
        assert_close(wk_reshape(wk_list_get(batch, i), WK_DIMS(-1)), integers_of(json_at(expected, i)), 0);
}

static void check_family(const wk_tokenizer *tokenizer, const char *family) {
    json_document file;
    assert_ok(tokenizer);
    assert_ok(json_read_file(&file, FOLDER "expected.json", "test"));
    const json *texts = json_get(file.root, "texts"), *expected = json_get(file.root, family);
    check_batch(batch_of(tokenizer, texts, false), json_get(expected, "alone"));
    check_batch(batch_of(tokenizer, texts, true), json_get(expected, "paired"));
    for (size_t i = 0; i < TEXTS; i++) {
        wk_text *text = wk_tokenizer_decode(tokenizer, encode(tokenizer, json_string(json_at(texts, i))), true);
        assert_ok(text);
        assert_string_equal(wk_text_data(text), json_string(json_at(json_get(expected, "decoded"), i)));
    }
    json_free(&file);
}

TEST(every_kind_of_file_gives_what_the_reference_does) {
    for (size_t i = 0; i < COUNT_OF(sources); i++) check_family(wk_tokenizer_open(sources[i].path), sources[i].family);
}

/* ---- Batches ---- */

TEST(rows_are_cut_and_padded_on_either_side) {
    enum { PAD, CLS = 2, SEP, E = 7, F };
    wk_tokenizer *bert = wk_tokenizer_open(FOLDER "bert");
    const wk_text_pair rows[] = {{"a c e", "f f"}, {"é", NULL}};
    wk_encode_batch_options options = WK_ENCODE_BATCH_DEFAULTS;
    options.max_length = 6;
    options.truncation = WK_TRUNCATION_ONLY_FIRST;
    options.truncate_left = options.pad_left = 1;
    options.pad_to_multiple_of = 7;
    options.offsets = WK_OFFSETS_BYTES;
    wk_list *batch = wk_tokenizer_encode_batch(bert, rows, 2, &options);
    assert_tensor(wk_list_get(batch, OFFSETS), WK_I64, WK_DIMS(2, 7, 2));
    assert_values(wk_list_get(batch, IDS), PAD, CLS, E, SEP, F, F, SEP, PAD, PAD, PAD, PAD, CLS, E, SEP);
    assert_values(wk_list_get(batch, TYPE_IDS), 0, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0);
    assert_values(wk_list_get(batch, MASK), 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1);
    assert_values(wk_select(wk_select(wk_list_get(batch, OFFSETS), 0, 1), 0, 5), 0, 2);

    options.truncation = WK_TRUNCATION_ONLY_SECOND;
    assert_refused(wk_tokenizer_encode_batch(bert, rows, 2, &options), WK_ERROR_ARGUMENT, "row 0", "only the second");
    options.max_length = 2;
    assert_refused(wk_tokenizer_encode_batch(bert, rows, 2, &options), WK_ERROR_ARGUMENT, "special tokens alone are 3");
    options.max_length = -1;
    assert_refused(wk_tokenizer_encode_batch(bert, rows, 2, &options), WK_ERROR_ARGUMENT, "max_length is -1");
    assert_tensor(wk_list_get(wk_tokenizer_encode_batch(bert, NULL, 0, NULL), MASK), WK_I64, WK_DIMS(0, 0));
}

TEST(a_bad_row_is_named) {
    wk_tokenizer *llama = wk_tokenizer_open(FOLDER "llama.json");
    const wk_text_pair uneven[] = {{"a a a"}, {"a"}}, invalid[] = {{"a"}, {"a", "\xE9"}}, absent[] = {{NULL, "a"}};
    assert_refused(wk_tokenizer_encode_batch(llama, uneven, 2, NULL), WK_ERROR_ARGUMENT, "row 1", "set pad_id");
    assert_refused(wk_tokenizer_encode_batch(llama, invalid, 2, NULL), WK_ERROR_ARGUMENT, "row 1", "second", "UTF-8");
    assert_refused(wk_tokenizer_encode_batch(llama, absent, 1, NULL), WK_ERROR_ARGUMENT, "row 0", "NULL");
    assert_refused(wk_tokenizer_encode_batch(llama, NULL, 1, NULL), WK_ERROR_ARGUMENT, "rows is NULL");
}

/* `tokenizers` starts these at 0, where the dropped characters are. */
TEST(offsets_pass_over_characters_that_are_dropped_at_the_start) {
    wk_encode_batch_options options = WK_ENCODE_BATCH_DEFAULTS;
    options.offsets = WK_OFFSETS_CHARACTERS;
    options.add_special_tokens = 0;
    wk_list *batch =
        wk_tokenizer_encode_batch(wk_tokenizer_open(FOLDER "t5.json"), &(wk_text_pair){"\1\1the."}, 1, &options);
    assert_values(wk_list_get(batch, OFFSETS), 2, 5, 5, 6);
}

TEST(a_run_of_byte_tokens_is_held_until_it_ends) {
    enum { FIRST_BYTE = 3 };
    wk_tokenizer *llama = wk_tokenizer_open(FOLDER "llama.gguf");
    wk_decode_stream *decoder = wk_decode_stream_new(llama, true);
    int64_t the = wk_tokenizer_token_to_id(llama, "▁the");
    assert_string_equal(wk_text_data(wk_decode_stream_push(decoder, the)), "the");
    assert_string_equal(wk_text_data(wk_decode_stream_push(decoder, FIRST_BYTE + 0xC3)), "");
    assert_string_equal(wk_text_data(wk_decode_stream_push(decoder, FIRST_BYTE + 0xB1)), "");
    assert_string_equal(wk_text_data(wk_decode_stream_push(decoder, the)), "ñ the");
    assert_string_equal(wk_text_data(wk_decode_stream_push(decoder, FIRST_BYTE + 0xC3)), "");
    assert_string_equal(wk_text_data(wk_decode_stream_finish(decoder)), "\xEF\xBF\xBD");
}

/* ---- Files ---- */

static void put(const char *name, const char *bytes, size_t length) {
    FILE *file = fopen(scratch_path(name), "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, length, file), length);
    assert_int_equal(fclose(file), 0);
}

#define PUT(name, literal) put(name, literal, sizeof(literal) - 1)
#define SPECIAL_LINES "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n"

TEST(a_vocabulary_is_read_as_editors_save_it) {
    PUT("vocab.txt", "\xEF\xBB\xBF[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\n[MASK]\r\na \r\nA\r\n\r\n");
    assert_values(encode(wk_tokenizer_open(scratch_path("")), "[PAD]a A"), 2, 0, 5, 5, 3);
    PUT("tokenizer_config.json", "{\"do_lower_case\": false}");
    assert_values(encode(wk_tokenizer_open(scratch_path("")), "a A"), 2, 5, 6, 3);
    PUT("added_tokens.json", "{\"zz\": 8, \"yy\": 7}");
    assert_values(encode(wk_tokenizer_open(scratch_path("")), "zz yy"), 2, 8, 7, 3);
}

TEST(a_folder_that_cannot_be_read_says_why) {
    const char *folder = scratch_path("");
    PUT("spiece.model", "");
    assert_refused(wk_tokenizer_open(folder), WK_ERROR_FORMAT, "spiece.model", "SentencePiece's own format");
    PUT("vocab.json", "{\"a\": 0}");
    assert_refused(wk_tokenizer_open(folder), WK_ERROR_IO, "merges.txt");
    PUT("merges.txt", "");
    assert_refused(wk_tokenizer_open(folder), WK_ERROR_FORMAT, "merges.txt: it is empty");
    PUT("vocab.txt", SPECIAL_LINES "\na\n");
    assert_refused(wk_tokenizer_open(folder), WK_ERROR_FORMAT, "vocab.txt", "line 6 is blank");
    assert_refused(wk_tokenizer_open(scratch_path("vocab.txt")), WK_ERROR_ARGUMENT, "open its folder");
    PUT("vocab.txt", "a\n");
    assert_refused(wk_tokenizer_open(folder), WK_ERROR_FORMAT, "lacks the cls_token \"[CLS]\"");
    PUT("vocab.txt", SPECIAL_LINES);
    PUT("tokenizer_config.json", "{\"tokenizer_class\": \"BertJapaneseTokenizer\"}");
    assert_refused(wk_tokenizer_open(folder), WK_ERROR_FORMAT, "BertJapaneseTokenizer");
}

#define UNIGRAM(rest) "{\"model\": {\"type\": \"Unigram\", \"vocab\": [[\"a\", -1]]}" rest "}"
#define MAP(text) UNIGRAM(", \"normalizer\": {\"type\": \"Precompiled\", \"precompiled_charsmap\": \"" text "\"}")

TEST(a_damaged_step_is_named) {
    static const char *const files[][2] = {
        {"{\"model\": {\"type\": \"Unigram\", \"vocab\": [[\"a\", NaN]]}}", "item 0"},
        {"{\"model\": {\"type\": \"Unigram\", \"vocab\": [[\"a\", 0]], \"unk_id\": 1}}", "\"unk_id\" is 1"},
        {"{\"model\": {\"type\": \"WordPiece\", \"vocab\": {}}}", "\"unk_token\" is missing"},
        {MAP("?"), "not base64"},
        {MAP("AAEAAA=="), "cut short"},
        {MAP("AAAAAP8="), "not UTF-8"},
        {UNIGRAM(", \"pre_tokenizer\": {\"type\": \"Metaspace\", \"replacement\": \"ab\"}"), "\"replacement\""},
        {UNIGRAM(", \"decoder\": {\"type\": \"Sequence\", \"decoders\": [{\"type\": \"Fuse\"}, {\"type\": "
                 "\"ByteFallback\"}]}"),
         "ByteFallback is not supported after Fuse"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_refused(tokenizer_of(files[i][0]), WK_ERROR_FORMAT, files[i][1]);
    assert_refused(encode(tokenizer_of(UNIGRAM("")), "b"), WK_ERROR_FORMAT, "unknown token");
    assert_values(encode(tokenizer_of(MAP("BAAAAP////8=")), "aa"), 0, 0); /* its one unit points outside the table */
}

/* ---- Faults ---- */

static wk_text *use(const char *path) {
    wk_tokenizer *tokenizer = wk_tokenizer_open(path);
    wk_encode_batch_options options = WK_ENCODE_BATCH_DEFAULTS;
    options.offsets = WK_OFFSETS_BYTES;
    const wk_text_pair row = {"the cafe\xCC\x81\xCC\xA3, 世界", "cats</s>"};
    wk_list *batch = wk_tokenizer_encode_batch(tokenizer, &row, 1, &options);
    return wk_tokenizer_decode(tokenizer, wk_select(wk_list_get(batch, IDS), 0, 0), false);
}

typedef struct {
    const char *path;
    const wk_text *undisturbed;
} trial;

static const void *use_again(void *context) {
    const trial *self = context;
    wk_text *text = use(self->path);
    if (!wk_failed(text)) assert_string_equal(wk_text_data(text), wk_text_data(self->undisturbed));
    return text;
}

TEST(every_fault_is_an_error_or_harmless) {
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        trial each = {sources[i].path, use(sources[i].path)};
        assert_true(sweep_faults(FAULT_ALLOCATE, use_again, &each) > 30);
        assert_true(sweep_faults(FAULT_READ, use_again, &each) > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(every_kind_of_file_gives_what_the_reference_does),
        CASE(rows_are_cut_and_padded_on_either_side),
        CASE(a_bad_row_is_named),
        CASE(offsets_pass_over_characters_that_are_dropped_at_the_start),
        CASE(a_run_of_byte_tokens_is_held_until_it_ends),
        CASE(a_vocabulary_is_read_as_editors_save_it),
        CASE(a_folder_that_cannot_be_read_says_why),
        CASE(a_damaged_step_is_named),
        CASE(every_fault_is_an_error_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

TEST(a_build_without_text_says_so) {
    assert_refused(wk_tokenizer_open(FIXTURES "/text/families/bert"), WK_ERROR_FORMAT, "WICK_TEXT=ON");
}

int main(void) {
    const struct CMUnitTest tests[] = {CASE(a_build_without_text_says_so)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
