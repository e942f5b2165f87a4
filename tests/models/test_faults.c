/* Every allocation and every file call fails in turn, once and for good, while a model is loaded, run, trained and
 * saved. Each run must give the right answer or a clean error, leak nothing, and leave every file whole. */
#include "base/file.h"
#include "models/tiny.h"
#include <stdio.h>
#include <unistd.h>

enum { NEW_TOKENS = 3 };

/* `prepare` (or NULL) and `judge` run with no fault. `work` returns NULL or a handle, which may have failed. */
typedef struct {
    const char *name;
    void (*prepare)(void);
    const void *(*work)(void);
    void (*judge)(bool failed);
} scenario;

/* What the three share. */
static struct {
    const char *name, *path;
    wk_model_options options;
    wk_model *model;
    wk_tokenizer *tokenizer;
    wk_chat_template *chat;
    wk_cache *cache;
    wk_optimizer *optimizer;
    wk_tensor *ids, *logits, *prompt, *loss, *reference;
    int64_t greedy[TINY_NEW_TOKENS], tokens[NEW_TOKENS], count;
    bool stepping;
    wk_text *old_bytes, *new_bytes;
} run;

static int lowest_free_descriptor(void) {
    int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return descriptor;
}

/* Returns whether the fault was reached. */
static bool try_fault(const scenario *s, fault_kind kind, int64_t nth, bool lasting) {
    size_t handles = wk_live_handles(), memory = wk_memory_in_use(NULL);
    int descriptor = lowest_free_descriptor();
    wk_scope scope = wk_scope_begin();
    if (s->prepare) s->prepare();
    (lasting ? fault_arm_lasting : fault_arm)(kind, nth);
    const void *result = s->work();
    bool reached = fault_disarm(kind);
    wk_error_kind outcome = wk_error_kind_of(result);
    if (outcome && (!reached || outcome != (kind == FAULT_ALLOCATE ? WK_ERROR_MEMORY : WK_ERROR_IO)))
        fail_msg("%s, fault %lld of kind %d: %s", s->name, (long long)nth, kind, wk_error_message(result));
    s->judge(outcome != WK_ERROR_NONE);
    wk_scope_end(scope);
    if (wk_live_handles() != handles || wk_memory_in_use(NULL) != memory || lowest_free_descriptor() != descriptor)
        fail_msg("%s leaks after fault %lld of kind %d", s->name, (long long)nth, kind);
    return reached;
}

/* Prints how many faults of each kind were injected. Each kind from the first to `last_used` must be reached. */
static void sweep(scenario s, fault_kind last_used) {
    static const char *const kinds[] = {"allocate", "open", "read", "write", "sync", "rename"};
    gather_warnings();
    printf("faults in %s:", s.name);
    for (fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        int64_t count = 0;
        /* A sanitizer has the time for only one of the two ways with each allocation. */
        for (int round = 0; round < (UNDER_SANITIZER && kind == FAULT_ALLOCATE ? 1 : 2); round++)
            for (int64_t nth = 1; try_fault(&s, kind, nth, (nth + round) % 2); nth++) count++;
        printf(" %s %lld", kinds[kind], (long long)count);
        assert_true(count > 0 || kind > last_used || (kind == FAULT_READ && last_used > FAULT_READ));
    }
    printf("\n");
}

static void choose_model(const char *name) {
    run.name = name;
    run.path = tiny_folder(name);
    run.options = (wk_model_options)WK_MODEL_DEFAULTS;
    run.ids = expected(name, "input_ids");
    run.logits = expected(name, "logits");
}

/* ---- Loading ---- */

static const wk_chat_message messages[] = {{"system", "be brief"}, {"user", TINY_PROMPT}};

static const void *load(void) {
    if (wk_failed(run.model = wk_model_load_with(run.path, &run.options))) return run.model;
    if (wk_failed(run.tokenizer = wk_tokenizer_open(run.path))) return run.tokenizer;
    return run.chat = wk_chat_template_open(run.path, NULL);
}

static void judge_loading(bool failed) {
    if (failed) return;
    assert_close(wk_model_forward(run.model, run.ids, NULL, 0), run.logits, 2e-5);
    assert_close(run.prompt && run.chat ? wk_chat_prompt_ids(run.chat, run.tokenizer, messages, 2, NULL)
                                        : wk_tokenizer_encode(run.tokenizer, TINY_PROMPT, strlen(TINY_PROMPT), NULL),
                 run.prompt, 0);
}

TEST(loading) {
    choose_model("gpt2");
    run.prompt = expected("gpt2", "prompt_ids");
    sweep((scenario){"loading GPT-2", NULL, load, judge_loading}, FAULT_READ);
    choose_model("llama");
    run.prompt = expected("llama", "chat_prompt_ids");
    sweep((scenario){"loading a Llama", NULL, load, judge_loading}, FAULT_READ);
    assert_ok(wk_convert(tiny_folder("llama"), run.path = scratch_path("llama.gguf"), NULL));
    wk_set_file_mapping(false);
    sweep((scenario){"loading a copy of its GGUF", NULL, load, judge_loading}, FAULT_READ);
    wk_set_file_mapping(true);
}

/* ---- Generating ---- */

static void start_a_cache(void) { run.cache = wk_cache_new(); }

static const void *generate(void) {
    wk_generation_options options = WK_GENERATION_DEFAULTS;
    options.max_tokens = NEW_TOKENS;
    options.prefill_chunk = 32;
    options.cache = run.cache;
    wk_tensor *prompt = wk_chat_prompt_ids(run.chat, run.tokenizer, messages, 2, NULL);
    wk_generation *generation = wk_generate(run.model, run.tokenizer, prompt, &options);
    run.count = 0;
    for (wk_token token; wk_generation_next(generation, &token);) run.tokens[run.count++] = token.id;
    return wk_generation_error(generation);
}

/* What came before a failure is right, and the cache serves a second try. */
static void judge_generation(bool failed) {
    if (failed) {
        assert_memory_equal(run.tokens, run.greedy, (size_t)run.count * sizeof *run.tokens);
        assert_ok(wk_cache_truncate(run.cache, wk_numel(run.prompt)));
        assert_ok(generate());
    }
    assert_int_equal(run.count, NEW_TOKENS);
    assert_memory_equal(run.tokens, run.greedy, sizeof run.tokens);
}

TEST(generating) {
    choose_model("llama");
    assert_ok(load());
    run.prompt = expected("llama", "chat_prompt_ids");
    assert_ok(wk_read(expected("llama", "chat_greedy_ids"), run.greedy, TINY_NEW_TOKENS, WK_I64));
    sweep((scenario){"generating", start_a_cache, generate, judge_generation}, FAULT_ALLOCATE);
}

/* ---- A step of training ---- */

static wk_tensor *all_parameters(void) {
    wk_list *parameters = wk_optimizer_parameters(run.optimizer), *flat = wk_list_of(NULL, 0);
    for (size_t i = 0; i < wk_list_count(parameters); i++)
        assert_ok(wk_list_append(flat, wk_flatten(wk_detach(wk_list_get(parameters, i)), 0, -1)));
    return wk_cat(flat, 0);
}

static void start_training(void) {
    wk_weights *weights = wk_model_weights(run.model = tiny_model(run.name));
    assert_ok(wk_weights_set_trainable(weights, "*", true));
    assert_ok(run.optimizer = wk_adamw(wk_weights_trainable(weights), NULL));
    run.stepping = false;
}

static const void *train(void) {
    wk_error *error = wk_optimizer_zero_grad(run.optimizer);
    if (error || (error = wk_backward(run.loss = wk_model_loss(run.model, run.ids, NULL)))) return error;
    wk_tensor *norm = wk_clip_grad_norm_(wk_optimizer_parameters(run.optimizer), 1, 2);
    if (wk_failed(norm)) return norm;
    run.stepping = true;
    return wk_optimizer_step(run.optimizer);
}

/* The loss is that of transformers' logits. A second try ends, bit for bit, where a run with no fault does. */
static void judge_training(bool failed) {
    if (failed) assert_ok(run.stepping ? wk_optimizer_step(run.optimizer) : train());
    wk_tensor *chosen =
        wk_gather(wk_log_softmax(wk_narrow(run.logits, 1, 0, 6), 2), 2, wk_unsqueeze(wk_narrow(run.ids, 1, 1, 6), 2));
    assert_close(run.loss, wk_neg(wk_mean(chosen, WK_ALL_DIMS, false)), 2e-5);
    assert_int_equal(wk_optimizer_steps(run.optimizer), 1);
    assert_close(all_parameters(), run.reference, 0);
}

static void train_without_faults(void) {
    choose_model("llama");
    start_training();
    assert_ok(train());
    run.reference = all_parameters();
}

TEST(training) {
    train_without_faults();
    sweep((scenario){"a training step", start_training, train, judge_training}, FAULT_ALLOCATE);
}

/* ---- Saving, over an older file ---- */

static wk_training_state state(void) {
    return (wk_training_state){sizeof(wk_training_state), wk_model_weights(run.model), run.optimizer};
}

static const void *save_checkpoint(void) {
    wk_training_state all = state();
    return wk_training_save(&all, run.path);
}

static const void *save_model(void) { return wk_model_save(run.model, run.path, WK_AUTO); }

static void put_old_file(void) { write_whole(run.path, wk_text_data(run.old_bytes), wk_text_length(run.old_bytes)); }

static bool is_the_target(const char *name, void *unused) {
    (void)unused;
    assert_string_equal(name, path_name(run.path));
    return true;
}

static void judge_file(bool failed) {
    wk_text *found = read_whole(run.path), *wanted = failed ? run.old_bytes : run.new_bytes;
    assert_int_equal(wk_text_length(found), wk_text_length(wanted));
    assert_true(memcmp(wk_text_data(found), wk_text_data(wanted), wk_text_length(wanted)) == 0);
    assert_ok(folder_list(scratch_path(""), is_the_target, NULL, "test"));
}

static void sweep_saving(const char *name, const char *file, const void *(*save)(void)) {
    run.path = scratch_path(file);
    start_training();
    assert_ok(save());
    run.old_bytes = read_whole(run.path);
    assert_ok(train());
    assert_ok(save());
    run.new_bytes = read_whole(run.path);
    sweep((scenario){name, put_old_file, save, judge_file}, FAULT_RENAME);
}

static const void *load_checkpoint(void) {
    wk_training_state all = state();
    return wk_training_load(&all, run.path);
}

static void judge_resuming(bool failed) {
    if (failed) assert_ok(load_checkpoint());
    assert_int_equal(wk_optimizer_steps(run.optimizer), 1);
    assert_close(all_parameters(), run.reference, 0);
}

TEST(checkpoints) {
    train_without_faults();
    sweep_saving("saving a checkpoint", "checkpoint", save_checkpoint);
    sweep((scenario){"loading a checkpoint", start_training, load_checkpoint, judge_resuming}, FAULT_READ);
}

TEST(saving_a_model) {
    choose_model("llama");
    sweep_saving("saving a model as GGUF", "model.gguf", save_model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(loading), CASE(generating), CASE(training), CASE(checkpoints), CASE(saving_a_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
