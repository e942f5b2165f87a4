/* Each _init function, which callers without macros use, against its DEFAULTS macro. */
#include "support/support.h"

/* Both are static, so that their padding is zeros. */
#define CHECK(type, defaults)                                                                                          \
    do {                                                                                                               \
        static const type wanted = defaults;                                                                           \
        static type got;                                                                                               \
        type##_init(&got, sizeof got);                                                                                 \
        assert_memory_equal(&got, &wanted, sizeof got);                                                                \
    } while (0)

TEST(each_init_function_gives_the_defaults) {
    CHECK(wk_backward_options, WK_BACKWARD_DEFAULTS);
    CHECK(wk_custom_gradient, WK_CUSTOM_GRADIENT_DEFAULTS);
    CHECK(wk_gradcheck_options, WK_GRADCHECK_DEFAULTS);
    CHECK(wk_conversation_options, WK_CONVERSATION_DEFAULTS);
    CHECK(wk_convert_options, WK_CONVERT_DEFAULTS);
    CHECK(wk_pool_options, WK_POOL_DEFAULTS);
    CHECK(wk_interpolate_options, WK_INTERPOLATE_DEFAULTS);
    CHECK(wk_corpus_options, WK_CORPUS_DEFAULTS);
    CHECK(wk_loader_options, WK_LOADER_DEFAULTS);
    CHECK(wk_encoder_options, WK_ENCODER_DEFAULTS);
    CHECK(wk_finetune_options, WK_FINETUNE_DEFAULTS);
    CHECK(wk_attention_options, WK_ATTENTION_DEFAULTS);
    CHECK(wk_generation_options, WK_GENERATION_DEFAULTS);
    CHECK(wk_hub_options, WK_HUB_DEFAULTS);
    CHECK(wk_image_options, WK_IMAGE_DEFAULTS);
    CHECK(wk_lora_options, WK_LORA_DEFAULTS);
    CHECK(wk_cross_entropy_options, WK_CROSS_ENTROPY_DEFAULTS);
    CHECK(wk_model_options, WK_MODEL_DEFAULTS);
    CHECK(wk_conv_options, WK_CONV_DEFAULTS);
    CHECK(wk_batch_norm_options, WK_BATCH_NORM_DEFAULTS);
    CHECK(wk_instance_norm_options, WK_INSTANCE_NORM_DEFAULTS);
    CHECK(wk_multihead_options, WK_MULTIHEAD_DEFAULTS);
    CHECK(wk_masks, WK_MASKS_DEFAULTS);
    CHECK(wk_transformer_options, WK_TRANSFORMER_DEFAULTS);
    CHECK(wk_recurrent_options, WK_RECURRENT_DEFAULTS);
    CHECK(wk_sgd_options, WK_SGD_DEFAULTS);
    CHECK(wk_adam_options, WK_ADAM_DEFAULTS);
    CHECK(wk_adamw_options, WK_ADAMW_DEFAULTS);
    CHECK(wk_rmsprop_options, WK_RMSPROP_DEFAULTS);
    CHECK(wk_adagrad_options, WK_ADAGRAD_DEFAULTS);
    CHECK(wk_muon_options, WK_MUON_DEFAULTS);
    CHECK(wk_schedule, WK_SCHEDULE_DEFAULTS);
    CHECK(wk_memory_options, WK_MEMORY_DEFAULTS);
    CHECK(wk_encode_options, WK_ENCODE_DEFAULTS);
    CHECK(wk_encode_batch_options, WK_ENCODE_BATCH_DEFAULTS);
    CHECK(wk_training_state, WK_TRAINING_STATE_DEFAULTS);
    CHECK(wk_fit_options, WK_FIT_DEFAULTS);
}

int main(void) {
    const struct CMUnitTest tests[] = {CASE(each_init_function_gives_the_defaults)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
