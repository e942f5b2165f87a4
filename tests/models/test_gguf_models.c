/* The tiny Llama through GGUF and back. tests/reference/test_gguf.py holds the files themselves to the gguf package. */
#include "base/file.h"
#include "models/tiny.h"

#define ADAPTER FIXTURES "/adapters/llama"

static const char *converted(const char *source, const char *name, wk_dtype dtype, const char *adapter) {
    wk_convert_options options = WK_CONVERT_DEFAULTS;
    options.dtype = dtype;
    options.adapter = adapter;
    assert_ok(wk_convert(source, scratch_path(name), &options));
    return scratch_path(name);
}

static const char *tiny_gguf(void) { return converted(tiny_folder("llama"), "tiny.gguf", WK_AUTO, NULL); }
static wk_model *load(const char *path) { return wk_model_load(path, WK_AUTO, NULL); }

static void check_logits(const wk_model *model) {
    assert_close(wk_model_forward(model, expected("llama", "input_ids"), NULL, 0), expected("llama", "logits"), 2e-5);
}

static void check_adapted_logits(const wk_model *model) {
    wk_weights *file = wk_weights_open(ADAPTER "/expected.safetensors", WK_F32, NULL);
    assert_close(wk_select(wk_model_forward(model, expected("llama", "input_ids"), NULL, 1), 1, 0),
                 wk_weights_get_raw(file, "logits"), 2e-5);
}

static wk_tensor *chat_prompt(const char *place) {
    const wk_chat_message messages[] = {{"system", "be brief"}, {"user", TINY_PROMPT}};
    return wk_chat_prompt_ids(wk_chat_template_open(place, NULL), wk_tokenizer_open(place), messages, 2, NULL);
}

TEST(the_model_its_tokenizer_and_its_template_survive_the_round_trip) {
    const char *warnings = gather_warnings(), *gguf = tiny_gguf();
    const char *places[] = {gguf, converted(gguf, "back", WK_AUTO, NULL), converted(gguf, "again.gguf", WK_F32, NULL)};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        wk_model *model = load(places[i]);
        check_logits(model);
        assert_string_equal(wk_model_path(model), places[i]);
        assert_close(chat_prompt(places[i]), expected("llama", "chat_prompt_ids"), 0);
    }
    assert_string_equal(wk_config_string(wk_config_open(places[1]), "dtype"), "bfloat16");
    wk_weights *original = wk_weights_open(tiny_folder("llama"), WK_F32, NULL);
    wk_weights *weights = wk_weights_open(converted(gguf, "back.safetensors", WK_AUTO, NULL), WK_F32, NULL);
    const char *name;
    for (size_t i = 0; (name = wk_weights_name_at(original, i)); i++)
        assert_close(wk_weights_get(weights, name, WK_ALL_DIMS), wk_weights_get(original, name, WK_ALL_DIMS), 0);
    assert_string_equal(warnings, "");
    assert_refused(wk_weights_load(wk_model_weights(load(gguf)), tiny_folder("llama")), WK_ERROR_FORMAT,
                   "k_proj.weight has its rows in another order");
}

TEST(adapters_have_the_rows_of_peft_on_either_layout) {
    wk_model *model = load(tiny_gguf());
    wk_weights *weights = wk_model_weights(model);
    assert_ok(wk_lora_load(weights, ADAPTER, false));
    check_adapted_logits(model);
    assert_ok(wk_lora_save(weights, scratch_path("adapter"), tiny_folder("llama")));
    assert_ok(wk_lora_merge(weights));
    check_adapted_logits(model);
    assert_ok(wk_model_save(model, scratch_path("saved.gguf"), WK_AUTO));
    assert_ok(wk_model_save(model, scratch_path("saved"), WK_AUTO));
    const char *merged[] = {
        scratch_path("saved.gguf"), scratch_path("saved"), converted(tiny_folder("llama"), "a.gguf", WK_F32, ADAPTER),
        converted(tiny_gguf(), "b.gguf", WK_F32, ADAPTER), converted(scratch_path("adapter"), "c.gguf", WK_F32, NULL)};
    for (size_t i = 0; i < COUNT_OF(merged); i++) check_adapted_logits(load(merged[i]));
    weights = wk_weights_open(converted(tiny_folder("llama"), "d.gguf", WK_AUTO, ADAPTER), WK_F32, NULL);
    assert_int_equal(wk_dtype_of(wk_weights_get_raw(weights, "blk.1.attn_k.weight")), WK_BF16);
}

TEST(a_checkpoint_without_its_prefix_or_its_tokenizer_converts) {
    const char *bare = tiny_copy("llama", NULL), *warnings = gather_warnings();
    edit_weights(bare, (weight_edit){.prefix = "model."});
    file_remove(formatted("%s/tokenizer.json", bare));
    const char *gguf = converted(formatted("%s/model.safetensors", bare), "bare.gguf", WK_AUTO, NULL);
    assert_non_null(strstr(warnings, "no tokenizer"));
    check_logits(load(gguf));
    assert_refused(wk_tokenizer_open(gguf), WK_ERROR_FORMAT, "bare.gguf has no tokenizer");
    assert_null(wk_chat_template_open(gguf, NULL));
}

static const char *with_tokenizer(const char *old, const char *new) {
    const char *folder = tiny_copy("llama", NULL);
    const char *text = wk_text_data(read_whole(formatted("%s/tokenizer.json", folder))), *at = strstr(text, old);
    assert_non_null(at);
    put_file(folder, "tokenizer.json", formatted("%.*s%s%s", (int)(at - text), text, new, at + strlen(old)));
    return folder;
}

TEST(what_llama_cpp_would_run_differently_is_not_written) {
    const char *const cases[][2] = {
        {tiny_folder("gpt2"), "model_type is gpt2"},
        {tiny_folder("llama-untied"), "hidden_act is gelu"},
        {with_tokenizer("\"add_prefix_space\":false", "\"add_prefix_space\":true"), "pre_tokenizer"},
        {with_tokenizer("\"ignore_merges\":false", "\"ignore_merges\":true"), "pre_tokenizer"},
        {with_tokenizer("\"normalizer\":null", "\"normalizer\":{\"type\":\"Lowercase\"}"), "normalizer"},
        {with_tokenizer("\"lstrip\":false", "\"lstrip\":true"), "<|end|>"},
    };
    const char *out = scratch_path("out.gguf");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(wk_convert(cases[i][0], out, NULL), WK_ERROR_FORMAT, cases[i][1]);
    assert_false(file_exists(out));

    wk_convert_options options = WK_CONVERT_DEFAULTS;
    options.tensors_only = 1;
    assert_ok(wk_convert(tiny_folder("gpt2"), out, &options));
    assert_true(wk_weights_has(wk_weights_open(out, WK_F32, NULL), "transformer.wte.weight"));
    assert_refused(load(out), WK_ERROR_FORMAT, "general.architecture is missing");
    assert_refused(wk_convert(tiny_folder("gpt2"), scratch_path("folder"), &options), WK_ERROR_ARGUMENT, "whole model");
}

TEST(a_folder_is_one_whatever_its_name) {
    assert_ok(folders_make_for(scratch_path("run.gguf/x"), "test"));
    assert_ok(wk_model_save(tiny_model("llama"), scratch_path("run.gguf"), WK_AUTO));
    check_logits(load(scratch_path("run.gguf")));
}

static const void *open_everything(void *path) {
    wk_model *model = load(path);
    return wk_failed(model) ? (void *)model : chat_prompt(path);
}

typedef struct {
    const wk_model *model;
    const char *path;
} saving;

static const void *save(void *context) {
    const saving *self = context;
    return wk_model_save(self->model, self->path, WK_AUTO);
}

TEST(faults_are_survived) {
    assert_true(sweep_faults(FAULT_ALLOCATE, open_everything, (void *)tiny_gguf()) > 100);
    assert_true(sweep_faults(FAULT_ALLOCATE, save, &(saving){tiny_model("llama"), scratch_path("out.gguf")}) > 100);
    check_logits(load(scratch_path("out.gguf")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_model_its_tokenizer_and_its_template_survive_the_round_trip),
        CASE(adapters_have_the_rows_of_peft_on_either_layout),
        CASE(a_checkpoint_without_its_prefix_or_its_tokenizer_converts),
        CASE(what_llama_cpp_would_run_differently_is_not_written),
        CASE(a_folder_is_one_whatever_its_name),
        CASE(faults_are_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
