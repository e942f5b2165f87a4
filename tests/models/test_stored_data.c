/* What a release wrote must open in every later one. tests/fixtures/stored/N holds what format N's first release wrote,
 * and never changes. For a new format, `test_stored_data FOLDER` writes the same runs into a new folder. */
#include "base/file.h"
#include "models/tiny.h"
#include <stdio.h>

static const char *const releases[] = {FIXTURES "/stored/1"};

/* Another instruction set rounds otherwise, and Adam and Muon magnify that. Lost state moves a weight by 1e-2. */
#define TOLERANCE 1e-4

enum { WIDTH = 3, LAYERS = 6, STEPS = 8, STOP = 3 };

static bool until_the_stop(const wk_fit_progress *progress, void *user) {
    (void)user;
    return progress->step < STOP;
}

static const char *copy_of(const char *folder, const char *name) {
    const char *path = scratch_path(name);
    wk_text *content = read_whole(formatted("%s/%s", folder, name));
    assert_ok(folders_make_for(path, "test"));
    write_whole(path, wk_text_data(content), wk_text_length(content));
    return path;
}

static void assert_same_weights(wk_weights *ours, wk_weights *theirs) {
    size_t count = 0;
    for (const char *name; (name = wk_weights_name_at(theirs, count)); count++)
        assert_close(wk_weights_get_raw(ours, name), wk_weights_get_raw(theirs, name), TOLERANCE);
    assert_true(count > 0 && !wk_weights_name_at(ours, count));
}

/* ---- A checkpoint of wk_fit, with every optimizer, buffers, dropout, a shuffle, a schedule and validation ---- */

static wk_tensor *loss_of(const wk_list *batch, wk_metrics *metrics, void *net) {
    (void)metrics;
    return wk_mse_loss(wk_forward(net, wk_list_get(batch, 0)), wk_list_get(batch, 1), WK_REDUCE_MEAN);
}

static wk_optimizer *every_optimizer(wk_weights *weights) {
    wk_list *of[LAYERS];
    for (size_t i = 0; i < LAYERS; i++) of[i] = wk_weights_trainable(wk_weights_at(weights, i));
    wk_optimizer *all = wk_sgd(of[0], &(wk_sgd_options){sizeof(wk_sgd_options), 0.05, 0.9});
    const wk_optimizer *others[] = {
        wk_adam(of[1], &(wk_adam_options){sizeof(wk_adam_options), 0.05, 0.9, 0.99, 1e-3, 0, true}),
        wk_adamw(of[2], &(wk_adamw_options){sizeof(wk_adamw_options), 0.05, 0.9, 0.99, 1e-3, 0.1}),
        wk_rmsprop(of[3], &(wk_rmsprop_options){sizeof(wk_rmsprop_options), 0.01, 0.9, 1e-3, 0, 0.5, true}),
        wk_adagrad(of[4], &(wk_adagrad_options){sizeof(wk_adagrad_options), 0.05, 0.1, 0, 0.1, 1e-3}),
        wk_muon(of[5], NULL)};
    for (size_t i = 0; i < COUNT_OF(others); i++) assert_ok(wk_optimizer_add_groups(all, others[i]));
    assert_ok(wk_optimizer_set_schedule(all, &(wk_schedule){sizeof(wk_schedule), WK_SCHEDULE_COSINE, 1, STEPS, 1}));
    return all;
}

/* The seed gives the first weights, and dropout's draws. */
static wk_config *fit(wk_weights *weights, uint64_t seed, const char *checkpoint, bool stops) {
    wk_manual_seed(seed);
    const wk_layer *layers[LAYERS + 2];
    for (size_t i = 0; i < LAYERS; i++) layers[i] = wk_nn_linear(wk_weights_at(weights, i), WIDTH, WIDTH, false);
    wk_batch_norm_options norm = WK_BATCH_NORM_DEFAULTS;
    norm.affine = false;
    layers[LAYERS] = wk_nn_batch_norm(wk_weights_at(weights, LAYERS), WIDTH, &norm);
    layers[LAYERS + 1] = wk_nn_dropout(weights, 0.25);
    wk_dataset *data = wk_dataset_from_tensors(
        WK_LIST(sample(WK_DIMS(20, WIDTH), WK_F64, -1, 1, 1), sample(WK_DIMS(20, WIDTH), WK_F64, -1, 1, 2)));
    wk_loader *loader = wk_loader_new(data, &(wk_loader_options){sizeof(wk_loader_options), 4, true, .seed = 5});
    wk_fit_options options = WK_FIT_DEFAULTS;
    options.steps = STEPS;
    options.validation = wk_loader_new(data, NULL);
    options.validate_every = 2;
    options.checkpoint_path = checkpoint;
    options.resume = checkpoint != NULL;
    options.description = "every optimizer";
    options.display = WK_DISPLAY_NONE;
    options.on_step = stops ? until_the_stop : NULL;
    wk_config *summary = wk_fit(weights, every_optimizer(weights), loader, loss_of,
                                wk_nn_sequential(weights, layers, COUNT_OF(layers)), &options);
    assert_ok(summary);
    return summary;
}

TEST(a_checkpoint_resumes_to_the_end_of_an_unbroken_run) {
    wk_weights *unbroken = wk_weights_new(WK_F64, NULL);
    wk_config *whole = fit(unbroken, 1, NULL, false);
    for (size_t i = 0; i < COUNT_OF(releases); i++) {
        wk_weights *resumed = wk_weights_new(WK_F64, NULL);
        wk_config *rest = fit(resumed, 2, copy_of(releases[i], "fit.safetensors"), false);
        assert_int_equal(wk_config_int(rest, "resumed_from"), STOP);
        assert_int_equal(wk_config_int(rest, "best_step"), wk_config_int(whole, "best_step"));
        assert_same_weights(resumed, unbroken);
    }
}

/* ---- A fine-tuning run's folder, and its adapters ---- */

static wk_config *finetune(wk_model *model, const char *folder, bool stops) {
    static const char texts[] = "[\"the cat\", \"a dog and a bird\", \"one two\", \"the end\", \"of it all\"]";
    write_whole(scratch_path("data.json"), texts, strlen(texts));
    wk_dataset *data =
        wk_corpus_open(scratch_path("data.json"), model, wk_tokenizer_open(wk_model_path(model)), NULL, NULL);
    wk_finetune_options options = WK_FINETUNE_DEFAULTS;
    options.lora_rank = 1;
    options.lora_targets = "v_proj";
    options.base_model = "llama";
    options.steps = STEPS;
    options.batch_size = 2;
    options.lr = 0.01;
    options.resume = true;
    options.display = WK_DISPLAY_NONE;
    options.on_step = stops ? until_the_stop : NULL;
    wk_config *summary = wk_finetune(model, data, folder, &options);
    assert_ok(summary);
    return summary;
}

static wk_tensor *logits_of(const wk_model *model) {
    return wk_model_forward(model, expected("llama", "input_ids"), NULL, 0);
}

TEST(an_unfinished_run_and_finished_adapters_give_the_unbroken_runs_model) {
    wk_model *unbroken = tiny_model("llama");
    finetune(unbroken, scratch_path("unbroken"), false);
    wk_tensor *change = wk_abs(wk_sub(logits_of(unbroken), expected("llama", "logits")));
    assert_true(wk_item(wk_amax(change, WK_ALL_DIMS, false)) > 100 * TOLERANCE);
    for (size_t i = 0; i < COUNT_OF(releases); i++) {
        wk_model *resumed = tiny_model("llama"), *adapted = tiny_model("llama");
        copy_of(releases[i], "unfinished/training/run.json");
        copy_of(releases[i], "unfinished/training/checkpoint.safetensors");
        assert_int_equal(wk_config_int(finetune(resumed, scratch_path("unfinished"), false), "resumed_from"), STOP);
        assert_close(logits_of(resumed), logits_of(unbroken), TOLERANCE);
        assert_ok(wk_lora_load(wk_model_weights(adapted), formatted("%s/adapters", releases[i]), false));
        assert_close(logits_of(adapted), logits_of(unbroken), TOLERANCE);
    }
}

/* ---- Weights ---- */

TEST(a_gguf_model_gives_transformers_answers) {
    static const wk_chat_message messages[] = {{"system", "be brief"}, {"user", TINY_PROMPT}};
    for (size_t i = 0; i < COUNT_OF(releases); i++) {
        const char *path = formatted("%s/llama.gguf", releases[i]);
        assert_close(logits_of(wk_model_load(path, WK_AUTO, NULL)), expected("llama", "logits"), 2e-5);
        assert_close(wk_chat_prompt_ids(wk_chat_template_open(path, NULL), wk_tokenizer_open(path), messages, 2, NULL),
                     expected("llama", "chat_prompt_ids"), 0);
    }
}

/* ---- Writing ---- */

static const char *out;

TEST(write_everything) {
    fit(wk_weights_new(WK_F64, NULL), 1, formatted("%s/fit.safetensors", out), true);
    finetune(tiny_model("llama"), formatted("%s/unfinished", out), true);
    wk_model *model = tiny_model("llama");
    finetune(model, scratch_path("finished"), false);
    assert_ok(wk_lora_save(wk_model_weights(model), formatted("%s/adapters", out), "llama"));
    assert_ok(wk_convert(tiny_folder("llama"), formatted("%s/llama.gguf", out), NULL));
    static const char *const unneeded[] = {"lock", "log.jsonl", "loss.svg"};
    for (size_t i = 0; i < COUNT_OF(unneeded); i++)
        file_remove(formatted("%s/unfinished/training/%s", out, unneeded[i]));
}

int main(int count, char **arguments) {
    const struct CMUnitTest writing[] = {CASE(write_everything)};
    const struct CMUnitTest tests[] = {
        CASE(a_checkpoint_resumes_to_the_end_of_an_unbroken_run),
        CASE(an_unfinished_run_and_finished_adapters_give_the_unbroken_runs_model),
        CASE(a_gguf_model_gives_transformers_answers),
    };
    out = count > 1 ? arguments[1] : NULL;
    return out ? cmocka_run_group_tests(writing, NULL, NULL) : cmocka_run_group_tests(tests, NULL, NULL);
}
