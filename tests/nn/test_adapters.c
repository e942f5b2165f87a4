/* What LoRA refuses, on a single linear layer. tests/models has the adapters of whole models. */
#include "support/support.h"

static wk_weights *with_one_layer(void) {
    wk_weights *weights = wk_weights_new(WK_F32, NULL);
    wk_manual_seed(1);
    assert_ok(wk_nn_linear(wk_weights_sub(weights, "head"), 3, 2, false));
    return weights;
}

static wk_error *add(int64_t rank, double alpha, double dropout, const char *targets) {
    return wk_lora_add(with_one_layer(), &(wk_lora_options){sizeof(wk_lora_options), rank, alpha, dropout, 0, targets});
}

TEST(settings_out_of_range) {
    assert_refused(add(0, 8, 0, NULL), WK_ERROR_ARGUMENT, "rank is 0, but must be from 1 to 65536");
    assert_refused(add(2, INFINITY, 0, NULL), WK_ERROR_ARGUMENT, "alpha is inf");
    assert_refused(add(2, 8, 1, NULL), WK_ERROR_ARGUMENT, "dropout is 1");
    assert_refused(add(2, 8, 0, " ,"), WK_ERROR_ARGUMENT, "targets holds no pattern");
}

TEST(a_merge_that_a_held_view_would_miss) {
    wk_weights *narrow = with_one_layer();
    const char *path = scratch_path("narrow.safetensors");
    assert_ok(wk_weights_set(narrow, "head.weight", wk_ones(WK_DIMS(2, 3), WK_BF16, NULL)));
    assert_ok(wk_weights_save(narrow, path));
    wk_weights *weights = wk_weights_open(path, WK_F32, NULL);
    assert_ok(wk_nn_linear(wk_weights_sub(weights, "head"), 3, 2, false));
    assert_ok(wk_lora_add(weights, NULL));
    wk_tensor *view = wk_t(wk_weights_get_stored(weights, "head.weight", WK_ALL_DIMS));
    assert_refused(wk_lora_merge(weights), WK_ERROR_ARGUMENT, "a view or a second copy of head.weight is held");
    wk_release(view);
    assert_ok(wk_lora_merge(weights));
}

/* Saves an adapter, adds a tensor to its file, and loads that. */
static wk_error *load_with(const char *name, const wk_tensor *extra) {
    wk_weights *weights = with_one_layer();
    const char *folder = scratch_path("adapter"), *path = scratch_path("adapter/adapter_model.safetensors");
    assert_ok(wk_lora_add(weights, NULL));
    assert_ok(wk_lora_save(weights, folder, NULL));
    wk_weights *file = wk_weights_open(path, WK_F32, NULL);
    assert_ok(wk_weights_set(wk_weights_sub(file, "base_model.model.head"), name, extra));
    assert_ok(wk_weights_save(file, path));
    return wk_lora_load(with_one_layer(), folder, false);
}

TEST(a_file_that_holds_more_than_adapters) {
    wk_tensor *own = wk_detach(wk_weights_get_raw(with_one_layer(), "head.weight"));
    assert_ok(load_with("base_layer.weight", own));
    assert_refused(load_with("base_layer.weight", wk_neg(own)), WK_ERROR_FORMAT, "replaces the weight of head");
    assert_refused(load_with("lora_magnitude_vector", own), WK_ERROR_FORMAT, "only LoRA on linear layers");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(settings_out_of_range),
        CASE(a_merge_that_a_held_view_would_miss),
        CASE(a_file_that_holds_more_than_adapters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
