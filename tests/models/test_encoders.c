/* The encoders' results against transformers' and sentence-transformers', and the contracts of encoders.h. */
#include "base/file.h"
#include "models/tiny_encoders.h"

#define TOLERANCE 2e-5

static const char *const texts[TEXT_COUNT] = {TEXTS};

static wk_tokenizer *tokenizer_of(const wk_model *model) { return wk_tokenizer_open(wk_model_path(model)); }

static wk_tensor *embed_all(const wk_model *model, const wk_encoder_options *options) {
    return wk_embed(model, tokenizer_of(model), texts, TEXT_COUNT, options);
}

static wk_tensor *classify_all(const wk_model *model) {
    wk_text_pair rows[TEXT_COUNT];
    for (int i = 0; i < TEXT_COUNT; i++) rows[i] = (wk_text_pair){texts[i]};
    return wk_classify(model, tokenizer_of(model), rows, TEXT_COUNT, NULL);
}

/* With its modules, which tiny_copy leaves behind. */
static const char *sentence_copy(const char *name) {
    const char *folder = scratch_path(name);
    assert_ok(wk_model_save(tiny_model(SENTENCE), folder, WK_AUTO));
    return folder;
}

TEST(results_are_those_of_transformers) {
    const char *warnings = gather_warnings(), *const names[] = {DISTILBERT, RESNET, VIT};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        wk_model *model = tiny_model(names[i]);
        wk_tensor *input = expected(names[i], i ? "pixel_values" : "input_ids");
        wk_tensor *mask = i ? NULL : expected(names[i], "attention_mask");
        assert_close(wk_model_hidden_states(model, input, mask, NULL), expected(names[i], "hidden"), TOLERANCE);
        assert_close(wk_model_logits(model, input, mask, NULL), expected(names[i], "logits"), TOLERANCE);
    }
    assert_close(classify_all(tiny_model(DISTILBERT)), expected(DISTILBERT, "logits"), TOLERANCE);
    assert_string_equal(warnings, "");
}

TEST(an_encoder_tells_what_it_is) {
    wk_model *text = tiny_model(DISTILBERT), *failed = wk_fail(WK_ERROR_IO, "mine", "the first cause");
    assert_int_equal(wk_model_kind_of(text), WK_MODEL_TEXT_ENCODER);
    assert_int_equal(wk_model_kind_of(tiny_model(VIT)), WK_MODEL_IMAGE_ENCODER);
    assert_int_equal(wk_model_kind_of(tiny_model("llama")), WK_MODEL_LANGUAGE);
    assert_int_equal(wk_model_kind_of(failed), WK_MODEL_NONE);
    assert_memory_equal(wk_model_image_shape(tiny_model(VIT)).at, WK_DIMS(3, 12, 12).at, 3 * sizeof(int64_t));
    assert_int_equal(wk_model_image_shape(tiny_model(RESNET)).at[2], -1);
    assert_int_equal(wk_model_image_shape(text).count, 0);
    assert_int_equal(wk_model_label_count(text), 3);
    assert_int_equal(wk_model_label_count(tiny_model(SENTENCE)) + wk_model_label_count(failed), 0);
    assert_string_equal(wk_text_data(wk_model_label(text, 2)), "ox");
    assert_refused(wk_model_label(text, 3), WK_ERROR_INDEX, "no label 3 among 3");
    wk_model *unnamed = wk_model_load(tiny_copy(VIT, "\"id2label\": null, \"num_labels\": 3"), WK_AUTO, NULL);
    assert_string_equal(wk_text_data(wk_model_label(unnamed, 1)), "LABEL_1");
    assert_refused(wk_model_scores(text, (wk_tensor *)failed), WK_ERROR_IO, "the first cause");
    assert_refused(embed_all(failed, NULL), WK_ERROR_IO, "the first cause");
}

static bool count_batches(uint64_t done, uint64_t total, void *user) {
    assert_in_range(done, 1, total);
    return --*(int *)user > 0;
}

TEST(embeddings_do_not_depend_on_the_batches) {
    wk_model *model = tiny_model(SENTENCE);
    const int64_t sizes[][2] = {{1, TEXT_COUNT}, {16, 3}, {1024, 1}}; /* tokens in a batch, and batches */
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *warnings = gather_warnings();
        int left = 100;
        wk_encoder_options options = {sizeof options, .batch_tokens = sizes[i][0], count_batches, &left};
        assert_close(embed_all(model, &options), expected(SENTENCE, "embeddings"), TOLERANCE);
        assert_int_equal(100 - left, sizes[i][1]);
        assert_string_equal(warnings, "1 of 5 texts had more than 12 tokens and lost the rest; the first is text 3\n");
    }
    int left = 2;
    assert_refused(
        embed_all(model, &(wk_encoder_options){sizeof(wk_encoder_options), NULL, 0, 1, count_batches, &left}),
        WK_ERROR_CANCELLED, "after 2 of 5");
}

TEST(a_saved_folder_keeps_its_modules) {
    gather_warnings();
    wk_model *again = wk_model_load(sentence_copy("saved"), WK_AUTO, NULL);
    assert_close(embed_all(again, NULL), expected(SENTENCE, "embeddings"), TOLERANCE);
    assert_ok(wk_model_save(tiny_model(VIT), scratch_path("vit"), WK_AUTO));
    assert_true(file_exists(scratch_path("vit/preprocessor_config.json")));
}

TEST(the_wrong_kind_of_model_is_refused) {
    wk_model *text = tiny_model(DISTILBERT), *image = tiny_model(VIT), *language = tiny_model("llama");
    wk_tensor *ids = expected(DISTILBERT, "input_ids");
    wk_tokenizer *tokenizer = tokenizer_of(text);
    assert_refused(wk_model_forward(text, ids, NULL, 0), WK_ERROR_ARGUMENT, "distilbert is an encoder");
    assert_refused(wk_model_loss(text, ids, ids), WK_ERROR_ARGUMENT, "is an encoder");
    assert_refused(wk_generate(image, tokenizer, wk_select(ids, 0, 0), NULL), WK_ERROR_ARGUMENT, "vit is an encoder");
    assert_refused(wk_model_logits(language, ids, NULL, NULL), WK_ERROR_ARGUMENT, "llama is a language model");
    assert_refused(wk_embed(image, tokenizer, texts, 1, NULL), WK_ERROR_ARGUMENT, "vit reads images");
    assert_refused(classify_all(tiny_model(SENTENCE)), WK_ERROR_ARGUMENT, "ForSequenceClassification");
    assert_refused(wk_model_logits(tiny_model(SENTENCE), ids, NULL, NULL), WK_ERROR_ARGUMENT, "no head");
}

TEST(bad_inputs_are_refused) {
    wk_model *text = tiny_model(DISTILBERT), *vit = tiny_model(VIT), *resnet = tiny_model(RESNET);
    wk_tensor *ids = expected(DISTILBERT, "input_ids"), *pixels = expected(VIT, "pixel_values");
    assert_refused(wk_model_logits(text, NULL, NULL, NULL), WK_ERROR_ARGUMENT, "input is NULL");
    assert_refused(wk_model_logits(text, pixels, NULL, NULL), WK_ERROR_SHAPE, "(batch, seq)");
    assert_refused(wk_model_logits(text, ids, wk_narrow(ids, 1, 0, 1), NULL), WK_ERROR_SHAPE, "attention_mask");
    assert_refused(wk_model_logits(text, wk_add(ids, wk_int(99)), NULL, NULL), WK_ERROR_INDEX, "word_embeddings");
    assert_refused(wk_model_logits(text, wk_zeros(WK_DIMS(1, 25), WK_I64, NULL), NULL, NULL), WK_ERROR_LIMIT, "of 24");
    assert_refused(wk_model_logits(vit, wk_narrow(pixels, 3, 0, 8), NULL, NULL), WK_ERROR_SHAPE, "(batch, 3, 12, 12)");
    assert_refused(wk_model_logits(resnet, wk_select(pixels, 0, 0), NULL, NULL), WK_ERROR_SHAPE, "3, height, width");
    assert_refused(wk_model_logits(resnet, wk_cast(pixels, WK_U8), NULL, NULL), WK_ERROR_DTYPE, "preprocessing");
    assert_refused(wk_model_logits(vit, pixels, ids, NULL), WK_ERROR_ARGUMENT, "takes no attention_mask");

    wk_tokenizer *tokenizer = tokenizer_of(text);
    assert_refused(wk_embed(text, NULL, texts, 1, NULL), WK_ERROR_ARGUMENT, "tokenizer is NULL");
    assert_refused(wk_embed(text, tokenizer, texts, 0, NULL), WK_ERROR_ARGUMENT, "no texts");
    assert_refused(wk_embed(text, tokenizer, (const char *[]){"a", NULL}, 2, NULL), WK_ERROR_ARGUMENT, "text 2 of 2");
    wk_tensor *latin = wk_embed(text, tokenizer, (const char *[]){"a", "caf\xE9", "b"}, 3, NULL);
    assert_refused(latin, wk_error_kind_of(latin), "text 2 of 3", "UTF-8");
    wk_encoder_options options = WK_ENCODER_DEFAULTS;
    options.max_length = 25;
    assert_refused(embed_all(text, &options), WK_ERROR_ARGUMENT, "max_length is 25", "context of 24");
}

TEST(settings_that_wick_lacks_are_refused_by_name) {
    const char *const cases[][3] = {
        {SENTENCE, "\"position_embedding_type\": \"relative_key\"", "position_embedding_type"},
        {SENTENCE, "\"is_decoder\": true", "is_decoder"},
        {SENTENCE, "\"architectures\": [\"BertForMultipleChoice\"]", "BertForMultipleChoice"},
        {SENTENCE, "\"pad_token_id\": 1000", "pad_token_id"},
        {DISTILBERT, "\"n_heads\": 3", "n_heads"},
        {RESNET, "\"depths\": [1]", "depths"},
        {RESNET, "\"hidden_sizes\": [1, 1, 1, 1, 1, 1, 1, 1, 1]", "hidden_sizes"},
        {VIT, "\"patch_size\": 13", "patch_size"},
        {VIT, "\"image_size\": [0, 4]", "image_size"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(wk_model_load(tiny_copy(cases[i][0], cases[i][1]), WK_AUTO, NULL), WK_ERROR_FORMAT, cases[i][2]);
}

TEST(a_folder_that_wick_cannot_follow_gives_no_embeddings_but_still_runs) {
#define MODULE(type, path) "{\"type\": \"sentence_transformers.models." type "\", \"path\": \"" path "\"}"
    const char *const cases[][3] = {
        {"modules.json", "[" MODULE("Transformer", "") "," MODULE("LSTM", "1_LSTM") "]", "LSTM"},
        {"modules.json", "[" MODULE("Transformer", "") "," MODULE("Pooling", "gone") "]", "gone"},
        {"modules.json", "[" MODULE("Transformer", "") "," MODULE("Pooling", "../case0/1_Pooling") "]", "inside"},
        {"2_Dense/model.safetensors", "", "2_Dense"},
        {"modules.json", "[", "modules.json"},
        {"1_Pooling/config.json", "{\"pooling_mode\": \"median\"}", "median"},
        {"1_Pooling/config.json", "{\"pooling_mode\": \"mean\"}", "in_features"},
        {"sentence_bert_config.json", "{\"max_seq_length\": 0}", "max_seq_length"},
        {"config_sentence_transformers.json", "{\"default_prompt_name\": \"absent\"}", "absent"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *folder = sentence_copy(formatted("case%zu", i));
        put_file(folder, cases[i][0], cases[i][1]);
        wk_model *model = wk_model_load(folder, WK_AUTO, NULL);
        assert_ok(wk_model_hidden_states(model, expected(DISTILBERT, "input_ids"), NULL, NULL));
        assert_refused(embed_all(model, NULL), WK_ERROR_FORMAT, cases[i][2]);
    }
}

static const void *load_and_run(void *name) {
    wk_model *model = wk_model_load(name, WK_AUTO, NULL);
    if (strstr(name, "sentence")) return wk_embed(model, tokenizer_of(model), texts, 2, NULL);
    return wk_model_logits(model, wk_zeros(WK_DIMS(1, 3, 12, 12), WK_F32, NULL), NULL, NULL);
}

TEST(every_allocation_may_fail) {
    gather_warnings();
    const char *const names[] = {SENTENCE, RESNET, VIT};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_true(sweep_faults(FAULT_ALLOCATE, load_and_run, (void *)tiny_folder(names[i])) > 50);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(results_are_those_of_transformers),
        CASE(an_encoder_tells_what_it_is),
        CASE(embeddings_do_not_depend_on_the_batches),
        CASE(a_saved_folder_keeps_its_modules),
        CASE(the_wrong_kind_of_model_is_refused),
        CASE(bad_inputs_are_refused),
        CASE(settings_that_wick_lacks_are_refused_by_name),
        CASE(a_folder_that_wick_cannot_follow_gives_no_embeddings_but_still_runs),
        CASE(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
