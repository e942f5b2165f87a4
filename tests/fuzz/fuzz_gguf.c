/* GGUF: as a file of tensors, and as a model with its settings, tokenizer and chat template. */
#include "base/memory.h"
#include "fuzz/tensor_files.h"
#include "io/gguf_folder.h"
#include "io/gguf_llama.h"

enum { WIDTH = 4, TOKENS = 6, MOST_WEIGHTS = 16 };

static void put_strings(gguf_builder *keys, const char *key, const char *const *strings, size_t count) {
    gguf_begin_array(keys, key, GGUF_STRING, count);
    for (size_t i = 0; i < count; i++) gguf_add_string(keys, strings[i], strlen(strings[i]));
}

static void put_tokenizer(gguf_builder *keys, bool with_scores) {
    static const char *const tokens[TOKENS] = {"<|im_end|>", "a", "b", "ab", "\xE2\x96\x81", "<0x0A>"};
    gguf_put_text(keys, GGUF_TOKENIZER("model"), with_scores ? "llama" : "gpt2");
    put_strings(keys, GGUF_TOKENIZER("tokens"), tokens, TOKENS);
    gguf_begin_array(keys, GGUF_TOKENIZER("token_type"), GGUF_I32, TOKENS);
    for (int i = 0; i < TOKENS; i++) gguf_add_i32(keys, i ? TOKEN_NORMAL : TOKEN_CONTROL);
    gguf_put_u32(keys, GGUF_TOKENIZER("bos_token_id"), 0);
    gguf_put_text(keys, GGUF_TEMPLATE, "{{ bos_token }}<|im_end|>");
    if (with_scores) gguf_begin_array(keys, GGUF_TOKENIZER("scores"), GGUF_F32, TOKENS);
    for (int i = 0; with_scores && i < TOKENS; i++) gguf_add_f32(keys, (float)-i);
    if (with_scores) return;
    gguf_put_text(keys, GGUF_TOKENIZER("pre"), "qwen2");
    put_strings(keys, GGUF_TOKENIZER("merges"), (const char *const[]){"a b"}, 1);
}

static void put_settings(gguf_builder *keys, const llama_family *family) {
    static const char *const widths[] = {"context_length", "embedding_length", "feed_forward_length"};
    gguf_put_text(keys, "general.architecture", family->name);
    for (size_t i = 0; i < COUNT_OF(widths); i++) gguf_put_u32(keys, llama_key(family, widths[i]).text, WIDTH);
    gguf_put_u32(keys, llama_key(family, "block_count").text, 1);
    gguf_put_u32(keys, llama_key(family, "attention.head_count").text, 1);
    gguf_put_f32(keys, llama_key(family, "attention.layer_norm_rms_epsilon").text, 1e-5);
    gguf_put_f32(keys, llama_key(family, "rope.freq_base").text, 100);
    gguf_put_f32(keys, "general.sampling.temp", 0.5);
    if (family->parts & PART_DIVISORS) return;
    /* Chance seldom adds a key, so one seed has the optional ones. */
    static const char *const optional[] = {"attention.key_length", "attention.value_length", "rope.dimension_count",
                                           "rope.scaling.original_context_length"};
    for (size_t i = 0; i < COUNT_OF(optional); i++) gguf_put_u32(keys, llama_key(family, optional[i]).text, WIDTH);
    gguf_put_u32(keys, llama_key(family, "attention.head_count_kv").text, 1);
    gguf_put_u32(keys, GGUF_TOKENIZER("eos_token_id"), 0);
    gguf_put_bool(keys, GGUF_TOKENIZER("add_eos_token"), true);
    gguf_put_u32(keys, "general.alignment", GGUF_ALIGNMENT);
    gguf_put_i32(keys, "general.sampling.top_k", 2);
    gguf_put_text(keys, llama_key(family, "rope.scaling.type").text, "yarn");
    gguf_put_f32(keys, llama_key(family, "rope.scaling.factor").text, 2);
}

static void seed_model(const llama_family *family) {
    gguf_builder keys = {0};
    put_settings(&keys, family);
    put_tokenizer(&keys, family->interleaves);
    llama_name names[MOST_WEIGHTS];
    tensor_to_write tensors[MOST_WEIGHTS];
    size_t count = 0;
    for (int64_t i = 0; i < llama_name_count(1); i++) {
        names[count] = llama_name_at(i);
        const char *name = names[count].gguf;
        if (llama_layer_of(family, name) < 0 || strstr(name, ".bias") || strcmp(name, LLAMA_HEAD) == 0) continue;
        wk_dims shape = strstr(name, "norm") ? WK_DIMS(WIDTH) : WK_DIMS(i ? WIDTH : TOKENS, WIDTH);
        tensors[count++] = (tensor_to_write){name, tensor_of(wk_ones(shape, WK_F16, NULL))};
    }
    wk_tensor *divisors = wk_from_data((const float[]){1, 8}, WK_DIMS(WIDTH / 2), WK_F32, NULL);
    if (family->parts & PART_DIVISORS) tensors[count++] = (tensor_to_write){LLAMA_DIVISORS, tensor_of(divisors)};
    const char *path = fuzz_path("seed.gguf");
    require(!gguf_write_with(&(write_request){path, "fuzz", .tensors = tensors, .count = count}, &keys));
    require(succeeded(wk_model_load(path, WK_F32, NULL)) && succeeded(wk_tokenizer_open(path)));
    seed_file(path);
}

void write_seeds(void) {
    seed_model(llama_family_named("llama"));
    seed_model(llama_family_named("qwen3"));
    wk_convert_options options = WK_CONVERT_DEFAULTS;
    options.dtype = WK_Q4_0;
    const char *path = save_sample("seed.gguf");
    require(succeeded(wk_convert(path, path, &options)));
    seed_file(path);
}

/* Whatever the keys are translated into must be JSON. */
static void try_translations(const char *path) {
    static const char *const names[] = {"config.json", "generation_config.json", "tokenizer.json",
                                        "tokenizer_config.json"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        buffer text = {0};
        if (succeeded(gguf_folder_file(path, names[i], &text, "fuzz")) && text.length)
            require(succeeded(wk_config_parse(text.data, text.length)));
        buffer_free(&text);
    }
}

static void try_text(const char *path) {
    wk_tokenizer *tokenizer = wk_tokenizer_open(path);
    succeeded(wk_tokenizer_decode(tokenizer, wk_tokenizer_encode(tokenizer, "ab a\n", 5, NULL), false));
    succeeded(wk_chat_template_open(path, NULL));
}

static void try_model(const char *path, size_t choice) {
    wk_model *model = wk_model_load(path, WK_F32, NULL);
    if (!succeeded(model)) return;
    succeeded(wk_model_forward(model, wk_zeros(WK_DIMS(1, 2), WK_I64, NULL), NULL, 0));
    const char *out = fuzz_path(choice % 2 ? "model.gguf" : "model.safetensors");
    if (succeeded(wk_model_save(model, out, WK_AUTO))) require(succeeded(wk_weights_open(out, WK_F32, NULL)));
}

/* One part for each input, so that more are tried. */
void try_input(const uint8_t *bytes, size_t length) {
    const char *path = fuzz_file("in.gguf", bytes, length);
    if (!succeeded(wk_weights_open(path, WK_F32, NULL))) return;
    size_t choice = 0;
    for (size_t i = 0; i < length; i++) choice += bytes[i];
    try_translations(path);
    if (choice % 3 == 0) try_tensor_file(path, choice / 3);
    else if (choice % 3 == 1) try_text(path);
    else try_model(path, choice / 3);
}
