/* wk_finetune's folder: what it refuses, and that no stop or fault costs the run. The figures are held against
 * transformers in tests/reference/test_finetune.py. */
#include "base/file.h"
#include "models/tiny.h"

#define TEXTS "[\"the cat\", \"a dog and a bird\", \"one two\", \"the end\", \"of it all\"]"

static wk_dataset *data_for(const wk_model *model, const char *texts) {
    write_whole(scratch_path("data.json"), texts, strlen(texts));
    return wk_corpus_open(scratch_path("data.json"), model, wk_tokenizer_open(wk_model_path(model)), NULL, NULL);
}

static wk_finetune_options brief(int64_t lora_rank) {
    wk_finetune_options options = WK_FINETUNE_DEFAULTS;
    options.lora_rank = lora_rank;
    options.lora_dropout = lora_rank ? 0.2 : 0;
    options.steps = 4;
    options.batch_size = 2;
    options.lr = 0.01;
    options.display = WK_DISPLAY_NONE;
    return options;
}

static wk_config *train(const char *folder, wk_finetune_options options) {
    wk_model *model = tiny_model("gpt2");
    return wk_finetune(model, data_for(model, TEXTS), scratch_path(folder), &options);
}

static bool stop_at_two(const wk_fit_progress *progress, void *user) {
    (void)user;
    return progress->step < 2;
}

static wk_finetune_options resuming(wk_finetune_options options) {
    options.resume = true;
    return options;
}

static wk_finetune_options stopping(wk_finetune_options options) {
    options.on_step = stop_at_two;
    return options;
}

static bool has(const char *path) { return file_exists(scratch_path(path)); }

static bool same_file(const char *folder, const char *other, const char *name) {
    wk_text *ours = read_whole(scratch_path(formatted("%s/%s", folder, name)));
    wk_text *theirs = read_whole(scratch_path(formatted("%s/%s", other, name)));
    return wk_text_length(ours) == wk_text_length(theirs) &&
           memcmp(wk_text_data(ours), wk_text_data(theirs), wk_text_length(ours)) == 0;
}

TEST(a_stopped_run_resumes_to_the_same_bytes) {
    const char *warnings = gather_warnings();
    for (int64_t rank = 0; rank <= 2; rank += 2) {
        const char *whole = rank ? "a" : "b", *broken = rank ? "c" : "d";
        const char *result = rank ? "adapter_model.safetensors" : "model.safetensors";
        assert_ok(train(whole, brief(rank)));
        wk_config *summary = train(broken, stopping(brief(rank)));
        assert_string_equal(wk_config_string(summary, "stopped"), "interrupted");
        assert_false(has(formatted("%s/%s", broken, result)));
        assert_refused(train(broken, brief(rank)), WK_ERROR_ARGUMENT, "unfinished", "`resume`");

        put_file(scratch_path(broken), "training/.wick-1-0.tmp", "what a kill leaves");
        summary = train(broken, resuming(brief(rank)));
        assert_string_equal(wk_config_string(summary, "stopped"), "finished");
        assert_int_equal(wk_config_int(summary, "resumed_from"), 2);
        assert_true(same_file(whole, broken, result) && same_file(whole, broken, "training/log.jsonl"));
        assert_false(has(formatted("%s/training/checkpoint.safetensors", broken)));
        assert_false(has(formatted("%s/training/.wick-1-0.tmp", broken)));

        wk_config *again = train(broken, resuming(brief(rank)));
        assert_int_equal(wk_config_int(again, "resumed_from"), 4);
        assert_true(wk_config_float(again, "loss") == wk_config_float(summary, "loss"));
    }
    assert_string_equal(warnings, "");
}

TEST(resuming_refuses_another_run_by_what_differs) {
    wk_finetune_options options = resuming(brief(2));
    assert_ok(train("out", stopping(options)));
    wk_model *model = tiny_model("gpt2");
    assert_refused(wk_finetune(model, data_for(model, "[\"the cat\", \"a dog and a bard\", \"1\", \"2\", \"3\"]"),
                               scratch_path("out"), &options),
                   WK_ERROR_ARGUMENT, "other data");
    assert_ok(train("tuned", brief(0)));
    model = wk_model_load(scratch_path("tuned"), WK_AUTO, NULL);
    assert_refused(wk_finetune(model, data_for(model, TEXTS), scratch_path("out"), &options), WK_ERROR_ARGUMENT,
                   "another model");
    options.lr = 0.02;
    assert_refused(train("out", options), WK_ERROR_ARGUMENT, "`lr` 0.01, not 0.02");

    /* The same model in another place is the same model. */
    options.lr = 0.01;
    model = wk_model_load(tiny_copy("gpt2", NULL), WK_AUTO, NULL);
    wk_config *summary = wk_finetune(model, data_for(model, TEXTS), scratch_path("out"), &options);
    assert_int_equal(wk_config_int(summary, "resumed_from"), 2);
    options.seed = 1;
    assert_refused(train("out", options), WK_ERROR_ARGUMENT, "`seed` 0, not 1");
}

TEST(nothing_is_overwritten_unasked) {
    assert_ok(train("first", brief(0)));
    assert_ok(train("out", brief(0)));
    wk_finetune_options other = brief(0);
    other.seed = 1;
    assert_refused(train("out", other), WK_ERROR_ARGUMENT, "a finished result", "`overwrite`");
    other.overwrite = true;
    assert_ok(train("out", stopping(other)));
    assert_true(same_file("first", "out", "model.safetensors"));
    other.overwrite = false;
    assert_ok(train("out", resuming(other)));
    assert_false(same_file("first", "out", "model.safetensors"));

    wk_finetune_options adapters = brief(2), forced = brief(0);
    adapters.overwrite = forced.overwrite = true;
    assert_refused(train("out", adapters), WK_ERROR_ARGUMENT, "holds a whole model");
    assert_ok(train("adapters", adapters));
    assert_refused(train("adapters", forced), WK_ERROR_ARGUMENT, "holds adapters");
    wk_model *model = wk_model_load(scratch_path("out"), WK_AUTO, NULL);
    assert_refused(wk_finetune(model, data_for(model, TEXTS), scratch_path("out/."), &forced), WK_ERROR_ARGUMENT,
                   "own folder");
    assert_refused(train("out.gguf", forced), WK_ERROR_ARGUMENT, "names a file");
    assert_refused(train("data.json", forced), WK_ERROR_ARGUMENT, "is a file");

    assert_ok(folders_make_for(scratch_path("mine/notes.txt"), "test"));
    put_file(scratch_path("mine"), "notes.txt", "mine");
    put_file(scratch_path("mine"), "vocab.json", "mine");
    assert_refused(train("mine", resuming(brief(0))), WK_ERROR_ARGUMENT, "holds vocab.json");
    assert_false(has("mine/training"));
    assert_ok(train("mine", brief(2)));
    assert_true(has("mine/notes.txt") && has("mine/vocab.json"));

    /* A mistake that shows only in the model must not cost the run that was to be replaced. */
    assert_ok(train("stopped", stopping(brief(2))));
    adapters.lora_targets = "nonsense";
    assert_refused(train("stopped", adapters), WK_ERROR_ARGUMENT, "nonsense");
    open_file lock;
    assert_ok(file_open_lock(&lock, scratch_path("stopped/training/lock"), "test"));
    assert_true(file_try_lock(&lock));
    adapters.lora_targets = NULL;
    assert_refused(train("stopped", adapters), WK_ERROR_IO, "another process");
    file_close(&lock);
    assert_int_equal(wk_config_int(train("stopped", resuming(brief(2))), "resumed_from"), 2);
}

static bool spoil_at_three(const wk_fit_progress *progress, void *model) {
    if (progress->step != 3) return true;
    wk_set_grad_enabled(false);
    wk_tensor *t = wk_list_get(wk_weights_trainable(wk_model_weights(model)), 0);
    assert_ok(wk_copy_(t, wk_float(NAN)));
    return true;
}

TEST(a_nan_stops_the_run_and_leaves_its_checkpoint) {
    assert_ok(train("whole", brief(0)));
    wk_model *model = tiny_model("gpt2");
    wk_finetune_options options = brief(0);
    options.save_every = 2;
    options.on_step = spoil_at_three;
    options.user = model;
    assert_refused(wk_finetune(model, data_for(model, TEXTS), scratch_path("out"), &options), WK_ERROR_ARGUMENT,
                   "NaN at step 4", "checkpoint kept", "`lr`");
    assert_false(has("out/model.safetensors"));
    assert_int_equal(wk_config_int(train("out", resuming(brief(0))), "resumed_from"), 2);
    assert_true(same_file("whole", "out", "model.safetensors"));
}

TEST(bad_arguments_are_refused_before_anything_is_written) {
#define REFUSES(field, value, part)                                                                                    \
    do {                                                                                                               \
        wk_finetune_options options = brief(0);                                                                        \
        options.field = value;                                                                                         \
        assert_refused(train("out", options), WK_ERROR_ARGUMENT, part);                                                \
    } while (0)
    REFUSES(lr, -1, "lr");
    REFUSES(batch_size, 0, "batch_size");
    REFUSES(accumulation, 0, "accumulation");
    REFUSES(lora_alpha, 4, "lora_rank");
    REFUSES(warmup_steps, 4, "only 4");
    REFUSES(schedule, WK_SCHEDULE_STEP, "schedule");
    REFUSES(save_dtype, WK_I8, "save_dtype");
    REFUSES(validate_every, 1, "validation");
    wk_model *model = tiny_model("gpt2");
    wk_dataset *data = data_for(model, TEXTS);
    assert_refused(wk_finetune(NULL, data, scratch_path("out"), NULL), WK_ERROR_ARGUMENT, "model");
    assert_refused(wk_finetune(model, NULL, scratch_path("out"), NULL), WK_ERROR_ARGUMENT, "dataset");
    assert_refused(wk_finetune(model, data, NULL, NULL), WK_ERROR_ARGUMENT, "folder");
    assert_refused(wk_finetune(wk_model_load(tiny_folder("gpt2"), WK_F16, NULL), data, scratch_path("out"), NULL),
                   WK_ERROR_DTYPE, "f16");
    wk_finetune_options adapters = brief(2);
    assert_ok(wk_lora_add(wk_model_weights(model), NULL));
    assert_refused(wk_finetune(model, data, scratch_path("out"), &adapters), WK_ERROR_ARGUMENT, "adapters already");
    assert_false(has("out"));
}

/* Whatever a failed call left, the next one must finish from it. */
TEST(a_run_that_failed_at_any_file_resumes) {
    wk_finetune_options options = resuming(brief(1));
    options.steps = 2;
    options.save_every = 1;
    assert_ok(train("whole", options));
    wk_dataset *data = data_for(tiny_model("gpt2"), TEXTS);
    for (int64_t count = 1;; count++) {
        wk_scope scope = wk_scope_begin();
        const char *folder = formatted("out%d", (int)count);
        wk_model *model = tiny_model("gpt2");
        fault_arm(FAULT_RENAME, count);
        wk_config *summary = wk_finetune(model, data, scratch_path(folder), &options);
        bool struck = fault_disarm(FAULT_RENAME);
        if (struck) assert_refused(summary, WK_ERROR_IO, "cannot write");
        assert_ok(train(folder, options));
        assert_true(same_file("whole", folder, "adapter_model.safetensors"));
        assert_true(same_file("whole", folder, "adapter_config.json"));
        assert_true(same_file("whole", folder, "training/loss.svg"));
        wk_scope_end(scope);
        if (struck) continue;
        assert_true(count > 7);
        break;
    }
}

typedef struct {
    wk_model *model;
    wk_dataset *data;
    const char *folder;
} finished_run;

static const void *resume_finished(void *context) {
    const finished_run *self = context;
    wk_finetune_options options = resuming(brief(1));
    return wk_finetune(self->model, self->data, self->folder, &options);
}

TEST(no_failed_allocation_makes_a_run_seem_another) {
    assert_ok(train("out", brief(1)));
    finished_run run = {tiny_model("gpt2"), data_for(tiny_model("gpt2"), TEXTS), scratch_path("out")};
    assert_true(sweep_faults(FAULT_ALLOCATE, resume_finished, &run) > 50);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_stopped_run_resumes_to_the_same_bytes),
        CASE(resuming_refuses_another_run_by_what_differs),
        CASE(nothing_is_overwritten_unasked),
        CASE(a_nan_stops_the_run_and_leaves_its_checkpoint),
        CASE(bad_arguments_are_refused_before_anything_is_written),
        CASE(a_run_that_failed_at_any_file_resumes),
        CASE(no_failed_allocation_makes_a_run_seem_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
