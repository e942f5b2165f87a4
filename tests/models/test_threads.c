/* One model shared by eight threads, and by the children of fork. `./dev threads` runs it under ThreadSanitizer. */
#include "models/tiny.h"
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 8, WIDE_TOKENS = 6 };

/* Only the main thread may assert, so the others count what was wrong. */
typedef struct {
    const wk_model *model;
    const wk_tokenizer *tokenizer;
    const wk_chat_template *chat;
    int64_t wanted[TINY_NEW_TOKENS], count;
    atomic_int wrong, done;
    atomic_bool goes_on;
} shared;

static bool answers_rightly(const shared *self) {
    static const wk_chat_message messages[] = {{"system", "be brief"}, {"user", TINY_PROMPT}};
    wk_scope scope = wk_scope_begin();
    wk_generation_options options = WK_GENERATION_DEFAULTS;
    options.max_tokens = self->count;
    options.ignore_eos = 1;
    wk_tensor *prompt = wk_chat_prompt_ids(self->chat, self->tokenizer, messages, 2, NULL);
    wk_generation *generation = wk_generate(self->model, self->tokenizer, prompt, &options);
    int64_t count = 0;
    for (wk_token token; wk_generation_next(generation, &token) && token.id == self->wanted[count];) count++;
    bool right = !wk_generation_error(generation) && count == self->count;
    wk_scope_end(scope);
    return right;
}

static void *keep_answering(void *target) {
    shared *self = target;
    do {
        self->wrong += !answers_rightly(self);
        self->done++;
    } while (self->goes_on);
    return NULL;
}

/* The model is fresh, so the threads race for whatever it makes on first use. `meanwhile` may be NULL. */
static void share(shared *self, bool (*meanwhile)(shared *self)) {
    pthread_t threads[THREADS];
    self->tokenizer = wk_tokenizer_open(tiny_folder("llama"));
    self->chat = wk_chat_template_open(tiny_folder("llama"), NULL);
    self->goes_on = meanwhile != NULL;
    wk_set_threads(4);
    for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_create(&threads[i], NULL, keep_answering, self), 0);
    bool sound = !meanwhile || meanwhile(self);
    self->goes_on = false;
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    wk_set_threads(0);
    assert_true(sound);
    assert_true(self->done >= THREADS);
    assert_int_equal(self->wrong, 0);
}

static void share_tiny(const char *path, bool (*meanwhile)(shared *self)) {
    shared self = {wk_model_load(path, WK_AUTO, NULL), .count = TINY_NEW_TOKENS};
    assert_ok(wk_read(expected("llama", "chat_greedy_ids"), self.wanted, TINY_NEW_TOKENS, WK_I64));
    share(&self, meanwhile);
}

TEST(each_thread_gets_the_tokens_of_transformers) {
    share_tiny(tiny_folder("llama"), NULL);
    assert_ok(wk_convert(tiny_folder("llama"), scratch_path("llama.gguf"), NULL));
    share_tiny(scratch_path("llama.gguf"), NULL);
}

/* Wide enough for its products to go to the pool, and for its rows to be whole blocks. */
static const char *wide_model(void) {
    const char *folder = tiny_copy("llama", "\"hidden_size\": 256, \"intermediate_size\": 1024, \"head_dim\": 64, "
                                            "\"num_hidden_layers\": 1, \"tie_word_embeddings\": false");
    wk_manual_seed(1);
    wk_model *model = wk_model_new(wk_config_open(folder), wk_weights_new(WK_F32, NULL));
    assert_ok(wk_model_save(model, formatted("%s/model.safetensors", folder), WK_BF16));
    return folder;
}

static void share_wide(const char *folder, wk_dtype quantize, bool (*meanwhile)(shared *self)) {
    wk_model_options options = WK_MODEL_DEFAULTS;
    options.quantize = quantize;
    shared self = {wk_model_load_with(folder, &options), .count = WIDE_TOKENS};
    wk_generation_options settings = WK_GENERATION_DEFAULTS;
    settings.ignore_eos = 1;
    wk_set_threads(1);
    wk_generation *alone =
        wk_generate(wk_model_load_with(folder, &options), NULL, expected("llama", "chat_prompt_ids"), &settings);
    wk_token token;
    for (int i = 0; i < WIDE_TOKENS; i++) {
        assert_true(wk_generation_next(alone, &token));
        self.wanted[i] = token.id;
    }
    share(&self, meanwhile);
}

TEST(threads_that_share_the_pool_get_what_one_gets_alone) {
    const char *folder = wide_model();
    share_wide(folder, WK_AUTO, NULL);
    share_wide(folder, WK_Q4_0, NULL);
}

static bool child_answers_rightly(shared *self) {
    pid_t child = fork();
    if (child == 0) {
        alarm(120);
        _exit(!answers_rightly(self));
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

TEST(a_child_generates_after_its_parent_has) {
    shared self = {tiny_model("llama"), wk_tokenizer_open(tiny_folder("llama")),
                   wk_chat_template_open(tiny_folder("llama"), NULL), .count = TINY_NEW_TOKENS};
    assert_ok(wk_read(expected("llama", "chat_greedy_ids"), self.wanted, TINY_NEW_TOKENS, WK_I64));
    assert_true(answers_rightly(&self));
    assert_true(child_answers_rightly(&self));
    assert_true(answers_rightly(&self));
}

static bool fork_often(shared *self) {
    bool right = true;
    for (int i = 0; i < 10; i++) right &= child_answers_rightly(self);
    return right;
}

TEST(a_child_generates_while_its_parent_does) {
    if (UNDER_SANITIZER) skip(); /* their allocators hold their locks across fork */
    share_tiny(tiny_folder("llama"), fork_often);
    share_wide(wide_model(), WK_AUTO, fork_often);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(each_thread_gets_the_tokens_of_transformers),
        CASE(threads_that_share_the_pool_get_what_one_gets_alone),
        CASE(a_child_generates_after_its_parent_has),
        CASE(a_child_generates_while_its_parent_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
