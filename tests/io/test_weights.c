/* wk_weights: asking, making, tying, training, loading and auditing. */
#include "files.h"
#include <pthread.h>
#include <stdio.h>

static const wk_initializer ones = {WK_INIT_CONSTANT, 1};

/* model.embed bf16[2, 2], model.norm f64[2] and model.steps i64[1] */
static const char *model_file(void) {
    wk_weights *weights = wk_weights_new(WK_AUTO, NULL), *model = wk_weights_sub(weights, "model");
    assert_ok(wk_weights_set(model, "embed", TENSOR(WK_BF16, WK_DIMS(2, 2), 1, 2, 3, 4)));
    assert_ok(wk_weights_set(model, "norm", TENSOR(WK_F64, WK_DIMS(2), 5, 6)));
    assert_ok(wk_weights_set(model, "steps", TENSOR(WK_I64, WK_DIMS(1), 7)));
    const char *path = scratch_path("model.safetensors");
    assert_ok(wk_weights_save(weights, path));
    return path;
}

static wk_weights *open_model(void) { return wk_weights_open(model_file(), WK_AUTO, NULL); }

static wk_weights *reopened(const wk_weights *weights) {
    assert_ok(wk_weights_save(weights, scratch_path("saved")));
    return wk_weights_open(scratch_path("saved"), WK_AUTO, NULL);
}

static bool same_tensor(const wk_tensor *a, const wk_tensor *b) {
    return !wk_failed(a) && handle_object(a) == handle_object(b);
}

static wk_weight_info info_of(const wk_weights *weights, const char *name) {
    wk_weight_info info = {sizeof info};
    assert_ok(wk_weights_info(weights, name, &info));
    return info;
}

static const char *names_of(const wk_weights *weights) {
    buffer names = {0};
    const char *name;
    for (size_t i = 0; (name = wk_weights_name_at(weights, i)); i++) buffer_format(&names, "%s%s", i ? " " : "", name);
    return wk_text_data(buffer_to_text(&names));
}

TEST(floats_come_in_the_weights_dtype_and_one_name_is_one_tensor) {
    wk_weights *weights = open_model(), *model = wk_weights_sub(wk_weights_sub(weights, ""), "model");
    wk_tensor *embed = wk_weights_get(model, "embed", WK_DIMS(-1, 2));
    assert_tensor(embed, WK_F32, WK_DIMS(2, 2));
    assert_values(embed, 1, 2, 3, 4);
    assert_true(same_tensor(embed, wk_weights_get(weights, "model.embed", WK_ALL_DIMS)));
    assert_true(same_tensor(embed, wk_weights_get_stored(model, "embed", WK_ALL_DIMS)));
    assert_tensor(wk_weights_get(model, "steps", WK_DIMS(1)), WK_I64, WK_DIMS(1));
    assert_string_equal(wk_weights_prefix(wk_weights_sub(model, "a.b")), "model.a.b");
    assert_string_equal(names_of(model), "norm steps embed");
    assert_string_equal(names_of(wk_weights_sub(weights, "mod")), "");
    assert_int_equal(wk_list_count(wk_weights_trainable(weights)), 0);
}

TEST(only_narrow_floats_beside_f32_come_as_stored) {
    wk_weights *weights = open_model();
    assert_int_equal(wk_dtype_of(wk_weights_get_stored(weights, "model.embed", WK_ALL_DIMS)), WK_BF16);
    assert_int_equal(wk_dtype_of(wk_weights_get_stored(weights, "model.norm", WK_ALL_DIMS)), WK_F32);
    wk_weights *half = wk_weights_open(model_file(), WK_F16, NULL);
    assert_int_equal(wk_dtype_of(wk_weights_get_stored(half, "model.embed", WK_ALL_DIMS)), WK_F16);
}

TEST(meta_counts_the_memory_that_the_cpu_takes) {
    const char *names[] = {"cpu", "meta"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        wk_device *where = wk_device_open(names[i]);
        wk_weights *weights = wk_weights_open(model_file(), WK_AUTO, where);
        size_t before = wk_memory_in_use(where);
        assert_ok(wk_weights_get_stored(weights, "model.embed", WK_ALL_DIMS));
        assert_int_equal(wk_memory_in_use(where), before);
        assert_ok(wk_weights_get(weights, "model.embed", WK_ALL_DIMS));
        assert_int_equal(wk_memory_in_use(where), before + 4 * sizeof(float));
    }
}

TEST(bad_requests_are_refused) {
    wk_weights *weights = open_model();
    assert_refused(wk_weights_get(weights, "model.norm", WK_DIMS(3)), WK_ERROR_SHAPE,
                   "weights: shape mismatch for model.norm: the file has [2], the model asks for [3]");
    assert_refused(wk_weights_get(weights, "model.norm", WK_DIMS(2, 1)), WK_ERROR_SHAPE, "[2, 1]");
    assert_refused(wk_weights_get(weights, "norm", WK_DIMS(2)), WK_ERROR_FORMAT, "norm is missing from",
                   "model.safetensors; there is model.norm");
    assert_refused(wk_weights_parameter(weights, "new", WK_DIMS(2), ones), WK_ERROR_FORMAT, "new is missing");
    assert_false(wk_weights_has(weights, "new"));
    assert_refused(wk_weights_get(weights, NULL, WK_DIMS(2)), WK_ERROR_ARGUMENT, "NULL");
    assert_refused(wk_weights_get(NULL, "a", WK_DIMS(2)), WK_ERROR_ARGUMENT, "weights");
    assert_refused(wk_weights_set(weights, "a", NULL), WK_ERROR_ARGUMENT, "weights");
    assert_refused(wk_weights_new(WK_I32, NULL), WK_ERROR_DTYPE, "i32");
    assert_refused(wk_weights_info(weights, "model.norm", &(wk_weight_info){0}), WK_ERROR_ARGUMENT, "size");
    assert_refused(wk_weights_audit(weights), WK_ERROR_DEVICE, "meta");
    wk_weights *failed = wk_weights_sub(wk_weights_open(scratch_path("none"), WK_AUTO, NULL), "a");
    assert_refused(wk_weights_get(failed, "b", WK_DIMS(2)), WK_ERROR_IO, "none");
    assert_refused(wk_weights_save(failed, scratch_path("out")), WK_ERROR_IO, "none");
    assert_null(wk_weights_name_at(failed, 0));
}

static void assert_moments(const wk_tensor *t, double mean, double deviation) {
    enum { COUNT = 10000 };
    static double values[COUNT];
    assert_ok(wk_read(t, values, COUNT, WK_F64));
    double sum = 0, squares = 0;
    for (int i = 0; i < COUNT; i++) sum += values[i], squares += (values[i] - mean) * (values[i] - mean);
    /* Five standard errors, of which each is at most deviation / sqrt(COUNT). */
    assert_true(fabs(sum / COUNT - mean) < 0.05 * deviation &&
                fabs(sqrt(squares / COUNT) - deviation) < 0.05 * deviation);
}

TEST(new_weights_make_parameters_and_buffers) {
    wk_manual_seed(1);
    wk_weights *weights = wk_weights_new(WK_F64, NULL);
    assert_values(wk_weights_get(weights, "zeros", WK_DIMS(2)), 0, 0);
    assert_values(wk_weights_parameter(weights, "ones", WK_DIMS(2), ones), 1, 1);
    assert_values(wk_weights_parameter(weights, "zeros", WK_DIMS(2), ones), 0, 0);
    wk_dims shape = WK_DIMS(100, 100);
    assert_moments(wk_weights_parameter(weights, "u", shape, (wk_initializer){WK_INIT_UNIFORM, 2, 5}), 3.5, sqrt(0.75));
    assert_moments(wk_weights_parameter_stored(weights, "n", shape, (wk_initializer){WK_INIT_NORMAL, 2, 5}), 2, 5);
    wk_tensor *initial = TENSOR(WK_F32, WK_DIMS(1), 9), *mean = wk_weights_buffer(weights, "mean", initial);
    assert_ok(wk_fill_(mean, wk_float(8)));
    assert_values(initial, 9);
    assert_true(same_tensor(mean, wk_weights_get(weights, "mean", WK_DIMS(1))));
    assert_ok(wk_weights_set_trainable(weights, "*", true));
    assert_int_equal(wk_list_count(wk_weights_trainable(weights)), 4);
    assert_values(wk_weights_buffer(reopened(weights), "mean", initial), 8);
    assert_refused(wk_weights_get(weights, "vague", WK_DIMS(-1)), WK_ERROR_SHAPE, "vague", "whole shape");
    assert_refused(wk_weights_parameter(weights, "odd", shape, (wk_initializer){9}), WK_ERROR_ARGUMENT, "odd");
    assert_string_equal(names_of(weights), "zeros ones u n mean");
}

TEST(the_mode_is_shared_by_all_parts) {
    wk_weights *weights = wk_weights_new(WK_AUTO, NULL), *part = wk_weights_sub(weights, "a");
    assert_true(wk_weights_set_training(weights, false));
    assert_false(wk_weights_is_training(part));
    assert_false(wk_weights_is_training(open_model()));
}

/* ---- Tying ---- */

TEST(whichever_name_is_stored_serves_both) {
    const char *names[] = {"head", "model.embed"};
    for (int first = 0; first < 2; first++) {
        wk_weights *weights = open_model();
        assert_ok(wk_weights_tie(weights, names[first], names[1 - first]));
        assert_true(wk_weights_has(weights, "head"));
        assert_string_equal(info_of(weights, "head").tied_to, "model.embed");
        assert_ok(wk_weights_set_trainable(weights, "head", true));
        wk_tensor *head = wk_weights_get(weights, "head", WK_DIMS(2, 2));
        assert_true(same_tensor(head, wk_weights_get_stored(weights, "model.embed", WK_DIMS(2, 2))));
        assert_int_equal(wk_list_count(wk_weights_trainable(weights)), 1);
        assert_string_equal(names_of(reopened(weights)), "model.norm model.steps model.embed");
    }
}

TEST(two_stored_names_are_tied_only_if_equal) {
    for (int differ = 0; differ < 2; differ++) {
        wk_weights *weights = open_model();
        assert_ok(wk_weights_set(weights, "head", TENSOR(WK_BF16, WK_DIMS(2, 2), 1, 2, 3, 4 + differ)));
        weights = reopened(weights);
        const char *warnings = capture_warnings();
        assert_ok(wk_weights_tie(weights, "model.embed", "head"));
        wk_tensor *embed = wk_weights_get(weights, "model.embed", WK_ALL_DIMS);
        assert_int_equal(info_of(weights, "head").status, differ ? WK_WEIGHT_UNUSED : WK_WEIGHT_USED);
        assert_int_equal(same_tensor(embed, wk_weights_get(weights, "head", WK_ALL_DIMS)), !differ);
        assert_values(wk_weights_get(weights, "head", WK_ALL_DIMS), 1, 2, 3, 4 + differ);
        assert_int_equal(strstr(warnings, "are not tied") != NULL, differ);
    }
}

TEST(names_are_tied_before_they_are_made) {
    wk_weights *weights = wk_weights_new(WK_AUTO, NULL);
    assert_ok(wk_weights_tie(weights, "b", "part.c"));
    assert_ok(wk_weights_tie(weights, "a", "part.c"));
    assert_string_equal(names_of(weights), "");
    assert_true(same_tensor(wk_weights_get(weights, "part.c", WK_DIMS(1)), wk_weights_get(weights, "b", WK_DIMS(1))));
    assert_string_equal(names_of(reopened(weights)), "a");
    assert_string_equal(names_of(reopened(wk_weights_sub(weights, "part"))), "c");
    assert_ok(wk_weights_get(weights, "d", WK_DIMS(1)));
    assert_refused(wk_weights_tie(weights, "a", "d"), WK_ERROR_ARGUMENT, "tie them first");
}

/* ---- Training ---- */

TEST(a_pattern_widens_the_tensor_that_a_layer_holds) {
    wk_weights *weights = open_model();
    wk_tensor *held = wk_weights_get_stored(weights, "model.embed", WK_DIMS(2, 2));
    assert_ok(wk_weights_set_trainable(weights, "m*e*d", true));
    assert_tensor(held, WK_F32, WK_DIMS(2, 2));
    wk_list *trainable = wk_weights_trainable(weights);
    assert_true(wk_list_count(trainable) == 1 && same_tensor(held, wk_list_get(trainable, 0)));
    assert_ok(wk_backward(wk_sum(wk_mul(held, held), WK_ALL_DIMS, false)));
    assert_values(wk_grad_of(held), 2, 4, 6, 8);
    assert_ok(wk_weights_set_trainable(wk_weights_sub(weights, "model"), "embed", false));
    assert_false(wk_requires_grad(held) || info_of(weights, "model.embed").is_trainable);
    assert_refused(wk_weights_set_trainable(weights, "embed", true), WK_ERROR_ARGUMENT, "no parameter matches");
    assert_refused(wk_weights_set_trainable(weights, "*.steps", true), WK_ERROR_ARGUMENT, "*.steps");
}

TEST(no_holder_is_left_without_a_gradient) {
    for (int second_copy = 0; second_copy < 2; second_copy++) {
        wk_weights *weights = open_model();
        wk_tensor *held = wk_weights_get_stored(weights, "model.embed", WK_ALL_DIMS);
        wk_tensor *other = second_copy ? wk_weights_get(weights, "model.embed", WK_ALL_DIMS) : wk_transpose(held, 0, 1);
        assert_refused(wk_weights_set_trainable(weights, "*", true), WK_ERROR_AUTOGRAD, "model.embed",
                       "before building");
        assert_int_equal(wk_list_count(wk_weights_trainable(weights)), 0);
        wk_release(other);
        assert_ok(wk_weights_set_trainable(weights, "*", true));
        assert_true(wk_requires_grad(held));
    }
    wk_weights *weights = open_model();
    assert_ok(wk_requires_grad_(wk_weights_get_stored(weights, "model.embed", WK_ALL_DIMS), true));
    assert_refused(wk_weights_get(weights, "model.embed", WK_ALL_DIMS), WK_ERROR_DTYPE, "no gradient");
}

TEST(a_tensor_under_two_names_is_trained_once) {
    wk_weights *weights = wk_weights_new(WK_AUTO, NULL);
    assert_ok(wk_weights_set(weights, "b", wk_weights_get(weights, "a", WK_DIMS(1))));
    assert_int_equal(wk_list_count(wk_weights_trainable(weights)), 1);
}

/* ---- Loading ---- */

TEST(loading_fills_the_tensors_that_layers_hold) {
    wk_weights *weights = wk_weights_new(WK_AUTO, NULL), *model = wk_weights_sub(weights, "model");
    assert_ok(wk_weights_tie(weights, "head", "model.embed"));
    wk_tensor *head = wk_weights_get(weights, "head", WK_DIMS(2, 2)), *norm = wk_weights_get(model, "norm", WK_DIMS(2));
    wk_tensor *steps = wk_weights_buffer(model, "steps", wk_zeros(WK_DIMS(1), WK_I64, NULL));
    const char *path = model_file();
    wk_set_promotion(WK_REFUSE);
    assert_ok(wk_weights_load(weights, path));
    assert_values(head, 1, 2, 3, 4);
    assert_values(norm, 5, 6);
    assert_values(steps, 7);
    assert_true(wk_requires_grad(head) && wk_is_grad_enabled());
}

TEST(loading_never_rounds_to_a_stored_dtype) {
    wk_weights *tuned = open_model(), *weights = open_model();
    assert_ok(wk_fill_(wk_weights_get(tuned, "model.embed", WK_ALL_DIMS), wk_float(257)));
    assert_ok(wk_weights_save(tuned, scratch_path("tuned")));
    wk_tensor *held = wk_weights_get_stored(weights, "model.embed", WK_ALL_DIMS), *view = wk_transpose(held, 0, 1);
    assert_refused(wk_weights_load(weights, scratch_path("tuned")), WK_ERROR_FORMAT, "model.embed has a view");
    wk_release(view);
    assert_ok(wk_weights_load(weights, scratch_path("tuned")));
    assert_values(held, 257, 257, 257, 257);
}

TEST(a_load_that_does_not_fit_names_everything_and_changes_nothing) {
    wk_weights *weights = wk_weights_new(WK_AUTO, NULL);
    wk_tensor *embed = wk_weights_get(weights, "model.embed", WK_DIMS(2, 2));
    assert_ok(wk_weights_get(weights, "model.norm", WK_DIMS(3)));
    assert_ok(wk_weights_get(weights, "bias", WK_DIMS(1)));
    assert_refused(wk_weights_load(weights, model_file()), WK_ERROR_FORMAT,
                   "model.norm is [2] in the file but [3] here", "model.steps is only in the file",
                   "bias is missing from the file");
    assert_values(embed, 0, 0, 0, 0);
}

/* ---- Auditing ---- */

TEST(a_load_names_what_cannot_be_filled_and_counts_the_rest) {
    wk_weights *weights = wk_weights_new(WK_AUTO, NULL);
    assert_ok(wk_weights_set(weights, "a", wk_expand(wk_ones(WK_DIMS(1), WK_U8, NULL), WK_DIMS(2))));
    assert_ok(wk_weights_set(weights, "b", wk_ones(WK_DIMS(2), WK_U8, NULL)));
    for (size_t i = 0; i < 21; i++) assert_ok(wk_weights_parameter(wk_weights_at(weights, i), "w", WK_DIMS(1), ones));
    const char *path = put_safetensors("a",
                                       "{'a':{'dtype':'U8','shape':[2],'data_offsets':[0,2]},"
                                       "'b':{'dtype':'F4','shape':[2],'data_offsets':[2,3]}}",
                                       NULL, 3);
    assert_refused(wk_weights_load(weights, path), WK_ERROR_FORMAT, "a cannot be written to", "b has a dtype or a rank",
                   "17.w is missing from the file; and 3 more");
}

TEST(requests_that_contradict_the_weights_are_refused) {
    wk_weights *weights = open_model();
    assert_ok(wk_weights_get(weights, "model.embed", WK_DIMS(2, 2)));
    assert_refused(wk_weights_buffer(weights, "model.embed", wk_ones(WK_DIMS(2, 2), WK_F64, NULL)), WK_ERROR_DTYPE,
                   "asked for as f64", "already given as f32");
    assert_refused(wk_weights_get(weights, "model.norm", (wk_dims){WK_MAX_RANK + 1}), WK_ERROR_SHAPE,
                   "at most 16 axes");
    assert_refused(wk_weights_info(weights, "norm", &(wk_weight_info){sizeof(wk_weight_info)}), WK_ERROR_FORMAT,
                   "norm is missing", "there is model.norm");
    assert_refused(wk_weights_quantize(wk_weights_open(model_file(), WK_F64, NULL), "*", WK_Q8_0), WK_ERROR_DTYPE,
                   "computes in f64");
    wk_tensor *trained = wk_weights_parameter(wk_weights_new(WK_AUTO, NULL), "w", WK_DIMS(1), ones);
    assert_refused(wk_weights_set(wk_weights_new(WK_AUTO, wk_device_open("meta")), "w", trained), WK_ERROR_DEVICE,
                   "trainable on cpu");
}

TEST(a_name_that_appears_during_a_listing_takes_its_place) {
    wk_weights *weights = wk_weights_new(WK_AUTO, NULL);
    assert_ok(wk_weights_tie(weights, "a", "b"));
    assert_ok(wk_weights_parameter(weights, "c", WK_DIMS(1), ones));
    assert_null(wk_weights_name_at(weights, 1));
    assert_ok(wk_weights_parameter(weights, "b", WK_DIMS(1), ones));
    assert_string_equal(wk_weights_name_at(weights, 2), "c");
    assert_string_equal(wk_weights_name_at(weights, 1), "b");
}

TEST(an_audit_finds_every_problem_in_one_pass) {
    wk_weights *weights = wk_weights_open(model_file(), WK_AUTO, wk_device_open("meta"));
    assert_ok(wk_weights_audit(weights));
    assert_ok(wk_weights_tie(weights, "a", "b"));
    assert_tensor(wk_weights_get(weights, "b", WK_DIMS(4, 5)), WK_F32, WK_DIMS(4, 5));
    assert_tensor(wk_weights_get(weights, "model.norm", WK_DIMS(3)), WK_F32, WK_DIMS(3));
    assert_ok(wk_weights_get(weights, "model.norm", WK_DIMS(2)));
    assert_ok(wk_weights_get_stored(weights, "model.embed", WK_DIMS(2, 2)));
    assert_string_equal(names_of(weights), "model.norm model.steps model.embed a");
    assert_false(wk_weights_has(weights, "a"));
    wk_weight_info missing = info_of(weights, "a"), norm = info_of(weights, "model.norm");
    assert_true(missing.status == WK_WEIGHT_MISSING && missing.wanted_shape.at[1] == 5 && missing.bytes == 0);
    assert_true(norm.status == WK_WEIGHT_MISSHAPEN && norm.shape.at[0] == 2 && norm.wanted_shape.at[0] == 3);
    assert_true(norm.dtype == WK_F64 && norm.bytes == 16);
    assert_int_equal(info_of(weights, "model.steps").status, WK_WEIGHT_UNUSED);
    assert_int_equal(info_of(weights, "model.embed").status, WK_WEIGHT_USED);
}

/* ---- Threads and faults ---- */

enum { THREADS = 4, NAMES = 200 };

typedef struct {
    wk_weights *weights;
    wk_tensor *got[NAMES];
} reader;

static void *read_all(void *context) {
    reader *self = context;
    for (size_t i = 0; i < NAMES; i++)
        self->got[i] = wk_weights_get(self->weights, wk_weights_name_at(self->weights, i), WK_ALL_DIMS);
    return NULL;
}

TEST(threads_get_the_same_tensors) {
    wk_weights *weights = wk_weights_new(WK_AUTO, NULL);
    for (int i = 0; i < NAMES; i++) {
        char name[16];
        snprintf(name, sizeof name, "%03d", i);
        assert_ok(wk_weights_set(weights, name, wk_full(WK_DIMS(4096), wk_int(i), WK_F16, NULL)));
    }
    weights = reopened(weights);
    reader readers[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        readers[i].weights = weights;
        assert_int_equal(pthread_create(&threads[i], NULL, read_all, &readers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (int name = 0; name < NAMES; name++) {
        assert_values(wk_narrow(readers[0].got[name], 0, 4095, 1), name);
        for (int i = THREADS - 1; i >= 0; i--) {
            assert_true(same_tensor(readers[i].got[name], readers[0].got[name]));
            wk_release(readers[i].got[name]);
        }
    }
}

static const void *use_everything(void *path) {
    wk_weights *weights = wk_weights_open(path, WK_AUTO, NULL), *fresh = wk_weights_new(WK_AUTO, NULL);
    const void *steps[] = {
        wk_weights_parameter(fresh, "u", WK_DIMS(2), (wk_initializer){WK_INIT_UNIFORM, 0, 1}),
        wk_weights_buffer(fresh, "b", wk_ones(WK_DIMS(2), WK_AUTO, NULL)),
        wk_weights_get_stored(wk_weights_sub(weights, "model"), "embed", WK_ALL_DIMS),
        wk_weights_metadata(weights),
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (wk_failed(steps[i])) return steps[i];
    wk_error *error = wk_weights_tie(weights, "head", "model.embed");
    if (!error) error = wk_weights_set_trainable(weights, "*", true);
    if (!error) error = wk_weights_load(weights, path);
    return error ? (const void *)error : wk_weights_trainable(weights);
}

TEST(lack_of_memory_gives_clean_errors) {
    assert_true(sweep_faults(FAULT_ALLOCATE, use_everything, (void *)model_file()) > 50);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(floats_come_in_the_weights_dtype_and_one_name_is_one_tensor),
        CASE(only_narrow_floats_beside_f32_come_as_stored),
        CASE(meta_counts_the_memory_that_the_cpu_takes),
        CASE(bad_requests_are_refused),
        CASE(new_weights_make_parameters_and_buffers),
        CASE(the_mode_is_shared_by_all_parts),
        CASE(whichever_name_is_stored_serves_both),
        CASE(two_stored_names_are_tied_only_if_equal),
        CASE(names_are_tied_before_they_are_made),
        CASE(a_pattern_widens_the_tensor_that_a_layer_holds),
        CASE(no_holder_is_left_without_a_gradient),
        CASE(a_tensor_under_two_names_is_trained_once),
        CASE(loading_fills_the_tensors_that_layers_hold),
        CASE(loading_never_rounds_to_a_stored_dtype),
        CASE(a_load_that_does_not_fit_names_everything_and_changes_nothing),
        CASE(an_audit_finds_every_problem_in_one_pass),
        CASE(threads_get_the_same_tensors),
        CASE(lack_of_memory_gives_clean_errors),
        CASE(a_load_names_what_cannot_be_filled_and_counts_the_rest),
        CASE(requests_that_contradict_the_weights_are_refused),
        CASE(a_name_that_appears_during_a_listing_takes_its_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
