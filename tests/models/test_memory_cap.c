/* A device's cap on memory, and what else keeps the system from ending the host. */
#include "base/allowance.h"
#include "models/command.h"
#include "support/capped.h"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MEGABYTE = 1 << 20, CAP = 96 * MEGABYTE };

static size_t resident_bytes(void) {
    char line[128] = "", *second;
    FILE *sizes = fopen("/proc/self/statm", "r");
    assert_true(sizes && fgets(line, sizeof line, sizes) && fclose(sizes) == 0);
    (void)strtoull(line, &second, 10);
    return strtoull(second, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

TEST(the_cpu_starts_with_a_cap_below_what_the_machine_has) {
    if (!fatal_memory()) skip();
    size_t cap = wk_set_memory_limit(NULL, 0);
    wk_set_memory_limit(NULL, cap);
    assert_in_range(cap, usable_memory() / 2, fatal_memory() - 1);
    /* The system would promise each of these. */
    wk_tensor *first = wk_empty(WK_DIMS(fatal_memory() / 8), WK_U8, NULL), *last = first;
    for (int i = 0; i < 8 && !wk_failed(last); i++) last = wk_empty(wk_shape_of(first), WK_U8, NULL);
    assert_ok(first);
    assert_refused(last, WK_ERROR_MEMORY, "out of memory on cpu", "cap");
}

/* Each round has another size, so the blocks that the last one freed are of no use to it. */
static void fill_again_and_again(const void *unused) {
    (void)unused;
    size_t before = resident_bytes();
    wk_set_memory_limit(NULL, CAP);
    for (int64_t megabytes = 1; megabytes <= 32; megabytes *= 2) {
        wk_scope scope = wk_scope_begin();
        wk_tensor *t;
        while (!wk_failed(t = wk_ones(WK_DIMS(megabytes * MEGABYTE), WK_U8, NULL)))
            assert_in_range(resident_bytes(), 0, before + CAP + CAP / 16);
        assert_refused(t, WK_ERROR_MEMORY, "cap");
        assert_true(wk_memory_in_use(NULL) > CAP / 2);
        wk_scope_end(scope);
    }
}

TEST(resident_memory_stays_at_the_cap) {
    if (UNDER_SANITIZER || access("/proc/self/statm", R_OK) != 0) skip();
    run_capped(fill_again_and_again, NULL, 1024, 20);
}

TEST(a_generation_over_the_cap_fails_and_the_model_goes_on) {
    wk_model *model = tiny_model("llama");
    wk_tensor *ids = wk_select(expected("llama", "long_ids"), 0, 0);
    size_t usual = wk_set_memory_limit(NULL, wk_memory_in_use(NULL) + 100000);
    wk_generation *generation = wk_generate(model, NULL, ids, NULL);
    bool went_on = wk_generation_next(generation, NULL);
    wk_set_memory_limit(NULL, usual);
    assert_false(went_on);
    assert_refused(wk_generation_error(generation), WK_ERROR_MEMORY, "cap", "[in model.");
    assert_close(wk_model_forward(model, expected("llama", "input_ids"), NULL, 0), expected("llama", "logits"), 2e-5);
    assert_complaint(WICK("run", tiny_folder("llama"), "--prompt", "a", "--memory-limit", "1e-6"), 1, "cap of 1000 b");
}

TEST(quantized_weights_count) {
    wk_weights *made = wk_weights_new(WK_F32, NULL);
    assert_ok(wk_weights_set(made, "weight", wk_ones(WK_DIMS(64, 320), WK_F32, NULL)));
    assert_ok(wk_weights_save(made, scratch_path("a.safetensors")));
    wk_weights *weights = wk_weights_open(scratch_path("a.safetensors"), WK_F32, NULL);
    assert_ok(wk_weights_quantize(weights, "*", WK_Q8_0));
    size_t before = wk_memory_in_use(NULL), bytes = (size_t)64 * 10 * 34;
    size_t usual = wk_set_memory_limit(NULL, before + bytes - 1);
    wk_layer *refused = wk_nn_linear(weights, 320, 64, false);
    wk_set_memory_limit(NULL, usual);
    assert_refused(refused, WK_ERROR_MEMORY, "cap");
    wk_memory_reset_peak(NULL);
    assert_ok(wk_nn_linear(weights, 320, 64, false));
    assert_true(wk_memory_peak(NULL) >= before + bytes);
    assert_int_equal(wk_memory_in_use(NULL), before + bytes);
}

static void run_a_model_whose_file_is_emptied(const void *folder) {
    assert_true(wk_set_file_mapping(false));
    const char *file = formatted("%s/model.safetensors", (const char *)folder);
    size_t size = wk_text_length(read_whole(file)), before = wk_memory_in_use(NULL);
    wk_set_memory_limit(NULL, before + size - 1);
    assert_refused(wk_weights_open(file, WK_AUTO, NULL), WK_ERROR_MEMORY, "a copy of", "cap");
    wk_set_memory_limit(NULL, 0);
    wk_weights *weights = wk_weights_open(file, WK_AUTO, NULL);
    assert_int_equal(wk_memory_in_use(NULL), before + size);
    wk_release(weights);
    assert_int_equal(wk_memory_in_use(NULL), before);

    wk_model *model = wk_model_load(folder, WK_AUTO, NULL);
    assert_int_equal(truncate(file, 0), 0);
    assert_close(wk_model_forward(model, expected("llama", "input_ids"), NULL, 0), expected("llama", "logits"), 2e-5);
}

TEST(without_mapping_a_file_may_be_cut_short) {
    run_capped(run_a_model_whose_file_is_emptied, tiny_copy("llama", NULL), 256, 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_cpu_starts_with_a_cap_below_what_the_machine_has),
        CASE(resident_memory_stays_at_the_cap),
        CASE(a_generation_over_the_cap_fails_and_the_model_goes_on),
        CASE(quantized_weights_count),
        CASE(without_mapping_a_file_may_be_cut_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
