/* A GGUF file's keys as the JSON files of a model's folder: what each becomes, and what is refused. */
#include "files.h"
#include "io/gguf_folder.h"

/* Adds "KEY=VALUE": true or false, an integer, a float, a string, or a list with a comma after each item. */
static void put_key(gguf_builder *keys, const char *text) {
    const char *value = strchr(text, '=') + 1;
    char *key = memory_copy_text(text, (size_t)(value - 1 - text)), *end;
    double number = text_to_double(value, &end);
    gguf_type type = end == value ? GGUF_STRING : strpbrk(value, ".n") ? GGUF_F32 : GGUF_I32;
    size_t count = 0;
    for (const char *at = value; (at = strchr(at, ',')); at++) count++;
    if (count) gguf_begin_array(keys, key, type, count);
    else if (!strcmp(value, "true") || !strcmp(value, "false")) gguf_put_bool(keys, key, *value == 't');
    else if (type == GGUF_STRING) gguf_put_text(keys, key, value);
    else if (type == GGUF_F32) gguf_put_f32(keys, key, number);
    else gguf_put_i32(keys, key, (int64_t)number);
    for (const char *at = value; count--; at = strchr(at, ',') + 1) {
        if (type == GGUF_STRING) gguf_add_string(keys, at, strcspn(at, ","));
        else if (type == GGUF_F32) gguf_add_f32(keys, (float)text_to_double(at, NULL));
        else gguf_add_i32(keys, (int32_t)text_to_double(at, NULL));
    }
    memory_free(key);
}

/* A sound Llama but for `changes`, which end with NULL, and with one tensor unless that is NULL. */
static const char *put_model(const char *const *changes, const char *name, const wk_tensor *value) {
    static const char *const sound[] = {"general.architecture=llama",
                                        "llama.block_count=1",
                                        "llama.context_length=16",
                                        "llama.embedding_length=8",
                                        "llama.feed_forward_length=8",
                                        "llama.attention.head_count=2",
                                        "llama.attention.layer_norm_rms_epsilon=0.5",
                                        "tokenizer.ggml.model=gpt2",
                                        "tokenizer.ggml.tokens=a,aa,aaa,<|im_end|>,",
                                        "tokenizer.ggml.merges=a a,",
                                        "tokenizer.ggml.bos_token_id=0"};
    gguf_builder keys = {0};
    for (const char *const *each = changes; *each; each++) put_key(&keys, *each);
    for (size_t i = 0; i < COUNT_OF(sound); i++) {
        const char *const *each = changes;
        while (*each && strncmp(*each, sound[i], strcspn(sound[i], "=") + 1) != 0) each++;
        if (!*each) put_key(&keys, sound[i]);
    }
    const char *path = scratch_path("a.gguf");
    tensor_to_write item = {name, value ? tensor_of(value) : NULL};
    assert_ok(gguf_write_with(&(write_request){path, "test", .tensors = &item, .count = value != NULL}, &keys));
    return path;
}

#define CHANGES(...) ((const char *const[]){__VA_ARGS__, NULL})

static wk_config *file_with(const char *name, const char *const *changes) {
    return gguf_folder_config(put_model(changes, NULL, NULL), name);
}

static const char *text_of(const wk_config *config, const char *key) {
    assert_ok(config);
    return wk_text_data(wk_config_to_text(config, key));
}

TEST(a_key_that_cannot_be_followed_is_refused_by_name) {
    static const char *const cases[][4] = {
        {"config.json", "head_count_kv is 3, but it must divide", "llama.attention.head_count_kv=3"},
        {"config.json", "head_count is 3, but it must divide llama.embedding_length", "llama.attention.head_count=3"},
        {"config.json", "heads of an even width", "llama.attention.key_length=3"},
        {"config.json", "dimension_count is 2, but it must be 4", "llama.rope.dimension_count=2"},
        {"config.json", "causal is false", "llama.attention.causal=false"},
        {"config.json", "llama-gguf-split", "split.count=2"},
        {"config.json", "epsilon is NaN", "llama.attention.layer_norm_rms_epsilon=nan"},
        {"config.json", "freq_base is -Infinity", "llama.rope.freq_base=-inf"},
        {"config.json", "eos_token_id is 4, but the vocabulary has 4 tokens", "tokenizer.ggml.eos_token_id=4"},
        {"generation_config.json", "top_p is -1.0, but it must be from 0", "general.sampling.top_p=-1.0"},
        {"tokenizer.json", "model is \"bert\", but only", "tokenizer.ggml.model=bert"},
        {"tokenizer.json", "tokens is [1,2], but it must be a list of strings", "tokenizer.ggml.tokens=1,2,"},
        {"tokenizer.json", "one integer for each token", "tokenizer.ggml.token_type=1,"},
        {"tokenizer.json", "pre is \"mine\"", "tokenizer.ggml.pre=mine"},
        {"tokenizer.json", "add_space_prefix is true", "tokenizer.ggml.add_space_prefix=true"},
        {"tokenizer.json", "one float for each token", "tokenizer.ggml.model=llama", "tokenizer.ggml.scores=1.0,"},
        {"tokenizer.json", "not a number", "tokenizer.ggml.model=llama", "tokenizer.ggml.scores=0,nan,0,0,"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(file_with(cases[i][0], CHANGES(cases[i][2], cases[i][3])), WK_ERROR_FORMAT, "a.gguf",
                       cases[i][1]);
}

TEST(so_is_a_tensor_that_the_settings_cannot_account_for) {
    wk_tensor *pair = TENSOR(WK_F32, WK_DIMS(2), 1, 8);
    const struct {
        const char *name;
        wk_tensor *value;
        const char *reason, *change;
    } cases[] = {
        {"blk.1.attn_q.weight", pair, "block_count is 1, but the file has the tensor blk.1"},
        {"output.weight", wk_cast(pair, WK_I8), "output.weight holds integers"},
        {LLAMA_DIVISORS, wk_cast(pair, WK_F16), "must be 2 values in f32"},
        {LLAMA_DIVISORS, TENSOR(WK_F32, WK_DIMS(2), 8, 1), "not a scaling of Llama 3's kind"},
        {LLAMA_DIVISORS, pair, "rope_freqs.weight scales too", "llama.rope.scaling.factor=2.0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(wk_config_open(put_model(CHANGES(cases[i].change), cases[i].name, cases[i].value)),
                       WK_ERROR_FORMAT, cases[i].reason);
}

TEST(the_settings_need_no_tensor) {
    wk_config *config = wk_config_open(put_model(CHANGES(NULL), NULL, NULL));
    assert_string_equal(text_of(config, "head_dim"), "4");
    assert_refused(wk_model_load(scratch_path("a.gguf"), WK_F32, NULL), WK_ERROR_FORMAT, LLAMA_EMBEDDING, "missing");
}

TEST(sampling_stops_and_templates_come_from_their_keys) {
    const char *const *changes =
        CHANGES("general.sampling.temp=0.5", "general.sampling.top_k=7", "tokenizer.ggml.eos_token_id=1",
                "tokenizer.chat_template=<|im_end|><|eot_id|>", "tokenizer.chat_template.tools=T");
    wk_config *config = file_with("generation_config.json", changes);
    assert_true(wk_config_float(config, "temperature") == 0.5 && wk_config_int(config, "top_k") == 7);
    assert_string_equal(text_of(config, "eos_token_id"), "[1,3]");
    config = wk_config_at(file_with("tokenizer_config.json", changes), "chat_template", 1);
    assert_string_equal(text_of(config, NULL), "{\"name\":\"tools\",\"template\":\"T\"}");
}

TEST(of_merges_with_one_score_the_longer_left_part_comes_first) {
    wk_config *tokenizer =
        file_with("tokenizer.json", CHANGES("tokenizer.ggml.model=llama", "tokenizer.ggml.scores=0.0,0,0,0,"));
    assert_string_equal(text_of(wk_config_sub(tokenizer, "model"), "merges"),
                        "[[\"aa\",\"a\"],[\"a\",\"a\"],[\"a\",\"aa\"]]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_key_that_cannot_be_followed_is_refused_by_name),
        CASE(so_is_a_tensor_that_the_settings_cannot_account_for),
        CASE(the_settings_need_no_tensor),
        CASE(sampling_stops_and_templates_come_from_their_keys),
        CASE(of_merges_with_one_score_the_longer_left_part_comes_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
