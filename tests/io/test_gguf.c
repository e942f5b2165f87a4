/* GGUF as a file of tensors: files made by hand, damaged ones, converting, and one on the hub. */
#include "files.h"
#include "mock_hub.h"
#include <stdio.h>
#include <stdlib.h>

enum { U32 = 4, STRING = 8, ARRAY = 9, F32 = 0, Q8_0 = 8, Q2_K = 10 };

static void number(buffer *out, uint64_t value, size_t bytes) { buffer_append(out, &value, bytes); }

static void string(buffer *out, const char *text) {
    number(out, strlen(text), 8);
    buffer_append_text(out, text);
}

/* The fields that the tests vary; zeros give a sound file. */
typedef struct {
    uint32_t version, alignment, value_type, matrix_type;
    uint64_t items, row, offset, extra_keys;
    const char *second_key, *matrix_name;
} variation;

#define OR(field, usual) (v.field ? v.field : (usual))

/* Two keys, then "vector" = f32 [1, 2] and "matrix" = Q8_0 [1, 32] with the scale 0.5 and the integers -16 to 15. */
static wk_text *sample_file(variation v) {
    buffer out = {0};
    buffer_append_text(&out, "GGUF");
    number(&out, OR(version, 3), 4);
    number(&out, 2, 8);
    number(&out, 2 + v.extra_keys, 8);
    string(&out, "general.alignment");
    number(&out, U32, 4);
    number(&out, OR(alignment, 64), 4);
    string(&out, OR(second_key, "words"));
    number(&out, OR(value_type, ARRAY), 4);
    number(&out, STRING, 4);
    number(&out, OR(items, 2), 8);
    string(&out, "one");
    string(&out, "two");

    string(&out, "vector");
    number(&out, 1, 4);
    number(&out, 2, 8);
    number(&out, F32, 4);
    number(&out, 0, 8);
    string(&out, OR(matrix_name, "matrix"));
    number(&out, 2, 4);
    number(&out, OR(row, 32), 8);
    number(&out, 1, 8);
    number(&out, OR(matrix_type, Q8_0), 4);
    number(&out, v.offset == UINT64_MAX ? 0 : OR(offset, 64), 8);

    while (out.length % 64) buffer_append_byte(&out, 0);
    buffer_append(&out, (const float[16]){1, 2}, 64);
    number(&out, 0x3800, 2);
    for (int i = -16; i < 16; i++) buffer_append_byte(&out, (char)i);
    while (v.matrix_type == Q2_K && out.length % 128 != 84) buffer_append_byte(&out, 0);
    return buffer_to_text(&out);
}

static const char *put_sample(const char *name, variation v) {
    wk_text *file = sample_file(v);
    return put_bytes(name, wk_text_data(file), wk_text_length(file));
}

static wk_weights *open_path(const char *path) { return wk_weights_open(path, WK_F32, NULL); }

static wk_tensor *halves(void) {
    return wk_unsqueeze(wk_arange(wk_int(-8), wk_int(8), wk_float(0.5), WK_F32, NULL), 0);
}

static void check_sample(wk_weights *weights, wk_dtype matrix_dtype) {
    assert_values(wk_weights_get_raw(weights, "vector"), 1, 2);
    assert_tensor(wk_weights_get_raw(weights, "matrix"), matrix_dtype, WK_DIMS(1, 32));
    assert_close(wk_cast(wk_weights_get_raw(weights, "matrix"), WK_F32), halves(), 0);
}

TEST(a_file_is_known_by_its_ending_its_start_or_its_folder) {
    check_sample(open_path(put_sample("a.gguf", (variation){0})), WK_Q8_0);
    check_sample(open_path(put_sample("blob", (variation){.version = 2})), WK_Q8_0);
    put_sample("folder/b.gguf", (variation){0});
    wk_weights *weights = open_path(scratch_path("folder"));
    check_sample(weights, WK_Q8_0);
    assert_string_equal(wk_text_data(wk_config_to_text(wk_weights_metadata(weights), NULL)),
                        "{\"general.alignment\":64,\"words\":[\"one\",\"two\"]}");
    put_sample("folder/c.gguf", (variation){0});
    assert_refused(open_path(scratch_path("folder")), WK_ERROR_ARGUMENT, "name one", "b.gguf");
    assert_refused(open_path(put_text("page.gguf", "<!DOCTYPE html>")), WK_ERROR_FORMAT, "not GGUF", "web page");
}

TEST(an_inconsistent_file_is_refused_by_tensor_or_key) {
    const struct {
        variation change;
        const char *first, *second;
    } cases[] = {
        {{.version = 1}, "version 1", "2 and 3"},
        {{.version = 3 << 24}, "big-endian", "GGUF"},
        {{.alignment = 48}, "key general.alignment", "power of two"},
        {{.second_key = "general.alignment"}, "key general.alignment", "twice"},
        {{.value_type = 13}, "key words", "type 13"},
        {{.items = UINT64_MAX}, "key words", "past the end"},
        {{.extra_keys = UINT64_MAX - 2}, "key", "damaged"},
        {{.matrix_type = 99}, "tensor matrix", "type 99"},
        {{.row = 33}, "tensor matrix", "blocks of 32"},
        {{.row = 64}, "tensor matrix", "past the end"},
        {{.row = UINT64_C(1) << 63}, "tensor matrix", "too large"},
        {{.offset = 32}, "tensor matrix", "no multiple of 64"},
        {{.offset = UINT64_MAX - 63}, "tensor matrix", "past the end"},
        {{.offset = UINT64_MAX}, "vector and matrix", "overlap"},
        {{.matrix_name = "vector"}, "tensor vector", "twice"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(open_path(put_sample("a.gguf", cases[i].change)), WK_ERROR_FORMAT, "a.gguf", cases[i].first,
                       cases[i].second);
}

TEST(every_cut_is_refused_and_no_changed_byte_is_fatal) {
    wk_text *whole = sample_file((variation){0});
    size_t size = wk_text_length(whole);
    char *bytes = memory_copy_text(wk_text_data(whole), size);
    for (size_t at = 1; at < size; at++) {
        wk_scope scope = wk_scope_begin();
        const char *place = at < 24 ? "header" : at < 108 ? "key" : "tensor";
        assert_refused(open_path(put_bytes("cut.gguf", bytes, at)), WK_ERROR_FORMAT, "cut short", place);
        bytes[at] ^= (char)(at % 2 ? 0x80 : 0x01);
        wk_weights *weights = open_path(put_bytes("changed.gguf", bytes, size));
        bytes[at] = wk_text_data(whole)[at];
        if (wk_error_kind_of(weights) == WK_ERROR_LIMIT) assert_refused(weights, WK_ERROR_LIMIT, "axes");
        else if (wk_failed(weights)) assert_refused(weights, WK_ERROR_FORMAT, "changed.gguf");
        else assert_ok(wk_weights_metadata(weights));
        wk_scope_end(scope);
    }
    memory_free(bytes);
}

TEST(a_type_that_wick_lacks_fails_alone_and_survives_a_copy) {
    const char *path = put_sample("a.gguf", (variation){.matrix_type = Q2_K, .row = 256});
    assert_ok(wk_convert(path, path, NULL));
    wk_weights *weights = open_path(path);
    assert_values(wk_weights_get_raw(weights, "vector"), 1, 2);
    assert_refused(wk_weights_get_raw(weights, "matrix"), WK_ERROR_FORMAT, "tensor matrix", "Q2_K");
    assert_refused(wk_convert(path, scratch_path("b.safetensors"), NULL), WK_ERROR_FORMAT, "tensor matrix", "Q2_K");
}

static wk_error *convert_as(const char *source, const char *out, wk_dtype dtype) {
    wk_convert_options options = WK_CONVERT_DEFAULTS;
    options.dtype = dtype;
    return wk_convert(source, scratch_path(out), &options);
}

TEST(converting_keeps_names_and_dtypes_unless_asked) {
    const char *path = put_sample("a.gguf", (variation){0});
    assert_ok(convert_as(path, "b.gguf", WK_AUTO));
    check_sample(open_path(scratch_path("b.gguf")), WK_Q8_0);
    assert_int_equal(wk_config_count(wk_weights_metadata(open_path(scratch_path("b.gguf"))), "words"), 2);
    assert_ok(convert_as(path, "c.safetensors", WK_BF16));
    assert_ok(convert_as(scratch_path("c.safetensors"), "c.gguf", WK_AUTO));
    check_sample(open_path(scratch_path("c.gguf")), WK_BF16);
}

static bool give_up(uint64_t done, uint64_t total, void *user) {
    *(uint64_t *)user = total;
    return done == 0;
}

static const char *put_tensor(const char *name, const wk_tensor *t) {
    wk_weights *weights = wk_weights_new(WK_F32, NULL);
    assert_ok(wk_weights_set(weights, name, t));
    assert_ok(wk_weights_save(weights, scratch_path("in.safetensors")));
    return scratch_path("in.safetensors");
}

TEST(rows_that_are_not_whole_blocks_stay_floats) {
    const char *warnings = capture_warnings();
    assert_ok(convert_as(put_tensor("odd", TENSOR(WK_F32, WK_DIMS(1, 2), 1, 2)), "b.gguf", WK_Q8_0));
    assert_contains(warnings, "such as odd are not quantized");
    assert_tensor(wk_weights_get_raw(open_path(scratch_path("b.gguf")), "odd"), WK_F32, WK_DIMS(1, 2));
}

TEST(a_conversion_that_fails_leaves_the_old_file) {
    const char *path = put_sample("a.gguf", (variation){0}), *out = put_text("out/old.gguf", "old");
    put_text("out/old.safetensors", "old");
    assert_refused(convert_as(path, "out/old.safetensors", WK_AUTO), WK_ERROR_DTYPE, "matrix is q8_0");
    assert_refused(convert_as(path, "out/old.safetensors", WK_Q4_0), WK_ERROR_DTYPE, "only a .gguf");
    assert_refused(convert_as(path, "out/old.gguf", WK_Q4_K), WK_ERROR_DTYPE, "q4_k");
    assert_refused(convert_as(path, "out/new.onnx", WK_AUTO), WK_ERROR_ARGUMENT, "format of");
    const struct {
        const char *name;
        wk_tensor *value;
        wk_dtype dtype;
        wk_error_kind kind;
        const char *reason;
    } cases[] = {
        {"large", TENSOR(WK_F32, WK_DIMS(1), 7e4), WK_F16, WK_ERROR_DTYPE, "f16 cannot hold"},
        {"larger", wk_mul(halves(), wk_float(1e7)), WK_Q8_0, WK_ERROR_DTYPE, "q8_0 cannot hold"},
        {"undefined", wk_div(halves(), halves()), WK_Q4_0, WK_ERROR_DTYPE, "q4_0 cannot hold"},
        {"flags", TENSOR(WK_BOOL, WK_DIMS(1), 1), WK_AUTO, WK_ERROR_DTYPE, "bool, which GGUF lacks"},
        {"deep", TENSOR(WK_F32, WK_DIMS(1, 1, 1, 1, 1), 1), WK_AUTO, WK_ERROR_LIMIT, "5 axes"},
        {"a.name.of.sixty.four.bytes.which.is.just.one.more.than.is.let.in", halves(), WK_AUTO, WK_ERROR_LIMIT,
         "64 bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(convert_as(put_tensor(cases[i].name, cases[i].value), "out/old.gguf", cases[i].dtype),
                       cases[i].kind, cases[i].name, cases[i].reason);
    uint64_t total = 0;
    wk_convert_options options = WK_CONVERT_DEFAULTS;
    options.progress = give_up;
    options.user = &total;
    assert_refused(wk_convert(path, out, &options), WK_ERROR_CANCELLED, "old.gguf");
    assert_int_equal(total, 8 + 34);
    assert_string_equal(wk_text_data(content_of(out)), "old");
    assert_string_equal(wk_text_data(content_of(scratch_path("out/old.safetensors"))), "old");
    assert_int_equal(count_entries(scratch_path("out")), 2);
}

/* The file is written and read past the library, whose calls may be made to fail. */
static const void *convert_over_old(void *context) {
    const char *const *paths = context;
    FILE *file = fopen(paths[1], "wb");
    assert_true(file && fputs("old", file) >= 0 && fclose(file) == 0);
    wk_convert_options options = WK_CONVERT_DEFAULTS;
    options.dtype = WK_F16;
    wk_error *error = wk_convert(paths[0], paths[1], &options);
    if (!wk_failed(error)) return NULL;
    char start[8] = {0};
    file = fopen(paths[1], "rb");
    assert_int_equal(fread(start, 1, sizeof start, file), 3);
    fclose(file);
    return error;
}

TEST(so_does_one_that_meets_a_fault) {
    const char *paths[] = {put_sample("a.gguf", (variation){0}), put_text("out/old.gguf", "")};
    for (fault_kind kind = FAULT_ALLOCATE; kind < FAULT_KINDS; kind++)
        assert_true(sweep_faults(kind, convert_over_old, paths) > 0);
    assert_int_equal(count_entries(scratch_path("out")), 1);
    check_sample(open_path(scratch_path("out/old.gguf")), WK_F16);
}

#ifdef WICK_HAVE_HUB
TEST(a_name_on_the_hub_may_end_with_a_file) {
    unsetenv("HF_HUB_OFFLINE");
    setenv("HF_HUB_CACHE", scratch_path("hub"), 1);
    setenv("HF_HOME", scratch_path("home"), 1);
    unsetenv("HF_TOKEN");
    mock_start();
    mock.files[0] = (mock_file){"small/q8.gguf", "GGUF and so on"};
    mock.files[1] = (mock_file){"large.gguf", "not asked for"};
    wk_text *path = wk_hub_resolve("org/model/small/q8.gguf@main", NULL);
    assert_ok(path);
    assert_string_equal(wk_text_data(content_of(wk_text_data(path))), "GGUF and so on");
    assert_int_equal(mock_count("large.gguf") + mock_count("config.json"), 0);
    assert_null(wk_hub_file("org/model/small/q8.gguf", "tokenizer.json", NULL));
    assert_refused(wk_hub_resolve("org/model/absent.gguf", NULL), WK_ERROR_IO, "org/model has no absent.gguf");
    assert_refused(wk_hub_resolve("org/model", NULL), WK_ERROR_IO, "org/model/FILE.gguf");
    const char *no_names[] = {"a.gguf", "org/a.gguf", "./org/a.gguf", "org/model/../a.gguf"};
    for (size_t i = 0; i < COUNT_OF(no_names); i++)
        assert_refused(wk_hub_resolve(no_names[i], NULL), WK_ERROR_IO, "no file or folder");
    mock_stop();
    assert_string_equal(wk_text_data(wk_hub_resolve("org/model/small/q8.gguf", NULL)), wk_text_data(path));
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_file_is_known_by_its_ending_its_start_or_its_folder),
        CASE(an_inconsistent_file_is_refused_by_tensor_or_key),
        CASE(every_cut_is_refused_and_no_changed_byte_is_fatal),
        CASE(a_type_that_wick_lacks_fails_alone_and_survives_a_copy),
        CASE(converting_keeps_names_and_dtypes_unless_asked),
        CASE(a_conversion_that_fails_leaves_the_old_file),
        CASE(so_does_one_that_meets_a_fault),
#ifdef WICK_HAVE_HUB
        CASE(a_name_on_the_hub_may_end_with_a_file),
#endif
        CASE(rows_that_are_not_whole_blocks_stay_floats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
