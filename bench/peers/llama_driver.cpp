// Runs llama.cpp with no Python in the way, greedily and with flash attention, and prints JSON with wick's keys.
//
//   llama_driver info
//   llama_driver run MODEL THREADS PROMPT NEW_TOKENS
//   llama_driver bench MODEL THREADS PROMPT_TOKENS NEW_TOKENS    after a warm-up
//   llama_driver quantize MODEL OUT FILE_TYPE                    a llama_ftype, as llama-quantize would
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <llama.h>
#include <vector>

using tokens = std::vector<llama_token>;

static void require(bool holds, const char *what) {
    if (holds) return;
    std::fprintf(stderr, "llama.cpp could not %s\n", what);
    std::exit(1);
}

static double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

struct generation {
    tokens output;
    double prefill_seconds = 0, decode_seconds = 0;
};

static generation generate(llama_context *context, int vocabulary, tokens next, int count) {
    generation result;
    llama_memory_clear(llama_get_memory(context), false);
    for (int step = 0; step < count; step++) {
        double start = now();
        require(llama_decode(context, llama_batch_get_one(next.data(), int(next.size()))) == 0, "decode");
        const float *logits = llama_get_logits_ith(context, -1);
        next.assign(1, llama_token(std::max_element(logits, logits + vocabulary) - logits));
        result.output.push_back(next[0]);
        (step == 0 ? result.prefill_seconds : result.decode_seconds) += now() - start;
    }
    return result;
}

static tokens tokenize(const llama_vocab *vocab, const char *text) {
    int length = int(std::strlen(text));
    tokens ids(length + 1);
    int count = llama_tokenize(vocab, text, length, ids.data(), int(ids.size()), false, true);
    require(count > 0, "tokenize the prompt");
    ids.resize(count);
    return ids;
}

static void print_ids(const char *key, const tokens &ids) {
    std::printf("\"%s\": [", key);
    for (size_t i = 0; i < ids.size(); i++) std::printf(i ? ", %d" : "%d", ids[i]);
    std::printf("], ");
}

static int quantize(const char *from, const char *to, int type) {
    llama_model_quantize_params settings = llama_model_quantize_default_params();
    settings.ftype = llama_ftype(type);
    require(llama_model_quantize(from, to, &settings) == 0, "quantize the model");
    return std::puts("{}") < 0;
}

int main(int count, char **arguments) {
    llama_log_set([](ggml_log_level level, const char *text, void *) {
        if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
    }, nullptr);
    llama_backend_init();
    if (count == 2) return std::printf("{\"system\": \"%s\"}\n", llama_print_system_info()) < 0;
    if (count == 5) return quantize(arguments[2], arguments[3], std::atoi(arguments[4]));
    require(count == 6, "read its arguments");
    bool is_bench = std::strcmp(arguments[1], "bench") == 0;
    int new_tokens = std::atoi(arguments[5]);

    llama_model *model = llama_model_load_from_file(arguments[2], llama_model_default_params());
    require(model, "load the model");
    const llama_vocab *vocab = llama_model_get_vocab(model);
    int vocabulary = llama_vocab_n_tokens(vocab);
    tokens prompt = is_bench ? tokens(std::atoi(arguments[4])) : tokenize(vocab, arguments[4]);
    if (is_bench) std::generate(prompt.begin(), prompt.end(), [&] { return std::rand() % vocabulary; });

    // No larger a cache than the work needs, which is the least memory that llama.cpp can be given.
    llama_context_params settings = llama_context_default_params();
    settings.n_batch = settings.n_ctx = uint32_t(prompt.size()) + uint32_t(new_tokens);
    settings.n_threads = settings.n_threads_batch = std::atoi(arguments[3]);
    settings.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED;
    llama_context *context = llama_init_from_model(model, settings);
    require(context, "make a context");

    if (is_bench) generate(context, vocabulary, prompt, std::min(new_tokens, 8));
    generation timed = generate(context, vocabulary, prompt, new_tokens);
    std::printf("{");
    print_ids("prompt_ids", prompt);
    print_ids("output_ids", timed.output);
    std::printf("\"prefill_tokens_per_second\": %f, \"decode_tokens_per_second\": %f}\n",
                double(prompt.size()) / timed.prefill_seconds,
                new_tokens > 1 ? (new_tokens - 1) / timed.decode_seconds : 0);
}
