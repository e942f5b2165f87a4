/* The safetensors format: files made by hand, sound and damaged, shards, and what is written. */
#include "files.h"
#include <stdio.h>
#include <unistd.h>

#define ONE_F32(name) "{'" name "':{'dtype':'F32','shape':[1],'data_offsets':[0,4]}}"

static wk_weights *open_path(const char *path) { return wk_weights_open(path, WK_AUTO, NULL); }

static wk_weights *open_header(const char *header, const void *data, size_t length) {
    static int serial; /* a mapped file must not be written over */
    char name[32];
    snprintf(name, sizeof name, "%d.safetensors", serial++);
    return open_path(put_safetensors(name, header, data, length));
}

static wk_weight_info info_of(const wk_weights *weights, const char *name) {
    wk_weight_info info = {sizeof info};
    assert_ok(wk_weights_info(weights, name, &info));
    return info;
}

/* ---- Reading ---- */

TEST(scalars_empty_tensors_and_unknown_fields_are_valid) {
    wk_weights *weights = open_header("{'__metadata__':null,'b':{'dtype':'I16','shape':[2],'data_offsets':[2,6]},"
                                      "'empty':{'dtype':'F64','shape':[3,0],'data_offsets':[2,2],'note':[{}]},"
                                      "'a':{'dtype':'I16','shape':[],'data_offsets':[0,2]}}  ",
                                      (int16_t[]){-7, 8, 9}, 6);
    assert_tensor(wk_weights_get_raw(weights, "a"), WK_I16, WK_NO_DIMS);
    assert_values(wk_weights_get_raw(weights, "a"), -7);
    assert_values(wk_weights_get_raw(weights, "b"), 8, 9);
    assert_tensor(wk_weights_get_raw(weights, "empty"), WK_F64, WK_DIMS(3, 0));
    assert_int_equal(wk_config_count(wk_weights_metadata(weights), NULL), 0);
    wk_weights *nothing = open_header("{}", NULL, 0);
    assert_ok(nothing);
    assert_null(wk_weights_name_at(nothing, 0));
}

TEST(a_tensor_loads_at_every_alignment_and_is_mapped_when_aligned) {
    int mapped = 0;
    for (int spaces = 0; spaces < 8; spaces++) {
        char header[128];
        snprintf(header, sizeof header, "{'x':{'dtype':'F32','shape':[2],'data_offsets':[0,8]}}%*s", spaces, "");
        size_t before = wk_memory_in_use(NULL);
        wk_tensor *x = wk_weights_get(open_header(header, (float[]){1.5F, -2}, 8), "x", WK_DIMS(2));
        mapped += wk_memory_in_use(NULL) == before;
        void *data;
        assert_ok(wk_data(x, &data));
        assert_int_equal((uintptr_t)data % 4, 0);
        assert_values(x, 1.5, -2);
    }
    assert_int_equal(mapped, 2);
}

TEST(any_byte_but_zero_is_true) {
    wk_weights *weights = open_header("{'x':{'dtype':'BOOL','shape':[4],'data_offsets':[0,4]}}", "\0\1\2\xff", 4);
    void *data;
    assert_ok(wk_data(wk_weights_get(weights, "x", WK_DIMS(4)), &data));
    assert_memory_equal(data, "\0\1\1\1", 4);
}

TEST(what_wick_lacks_fails_alone_and_survives_a_save) {
    wk_weights *weights = open_header(
        "{'ok':{'dtype':'U8','shape':[1],'data_offsets':[0,1]},'q':{'dtype':'F4','shape':[2,2],'data_offsets':[1,3]},"
        "'deep':{'dtype':'U8','shape':[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1],'data_offsets':[3,4]}}",
        "\5QQD", 4);
    assert_ok(wk_weights_save(weights, scratch_path("again")));
    assert_contains(wk_text_data(content_of(scratch_path("again"))) + 8, "QQD\5");
    weights = open_path(scratch_path("again"));
    assert_values(wk_weights_get(weights, "ok", WK_DIMS(1)), 5);
    assert_refused(wk_weights_get(weights, "q", WK_ALL_DIMS), WK_ERROR_FORMAT, "tensor q", "F4");
    assert_refused(wk_weights_get_raw(weights, "deep"), WK_ERROR_LIMIT, "tensor deep", "17 axes");
    wk_weight_info info = info_of(weights, "q");
    assert_string_equal(info.dtype_name, "F4");
    assert_true(info.dtype == WK_AUTO && info.bytes == 2 && info.shape.count == 2);
    assert_int_equal(info.status, WK_WEIGHT_UNSUPPORTED);
}

/* Its size was never checked against its shape, so under a known name it would make a damaged file. */
TEST(a_dtype_that_wick_lacks_is_never_written_as_another) {
    assert_refused(open_header("{'x':{'dtype':'F32\\u0000','shape':[9],'data_offsets':[0,1]}}", NULL, 1),
                   WK_ERROR_FORMAT, "has no dtype");
    wk_weights *weights = open_header("{'x':{'dtype':'Q8_0','shape':[64],'data_offsets':[0,1]}}", NULL, 1);
    assert_refused(wk_weights_save(weights, scratch_path("a.gguf")), WK_ERROR_DTYPE, "x is Q8_0, which GGUF lacks");
}

TEST(an_empty_tensor_may_have_sizes_too_large_to_address) {
    wk_weights *weights =
        open_header("{'x':{'dtype':'I8','shape':[0,4611686018427387904],'data_offsets':[0,0]}}", NULL, 0);
    assert_refused(wk_weights_get_raw(weights, "x"), WK_ERROR_LIMIT, "tensor x", "too large to address");
    assert_refused(wk_weights_save(weights, scratch_path("a.gguf")), WK_ERROR_LIMIT, "x has a shape too large");
}

TEST(damaged_headers_are_refused) {
#define U8(shape, offsets) "{'dtype':'U8','shape':" shape ",'data_offsets':" offsets "}"
    static const struct {
        const char *header, *message;
        size_t bytes;
    } cases[] = {
        {"{'a':" U8("[2]", "[1,3]") "}", "gap of 1 bytes before tensor a", 3},
        {"{'a':" U8("[2]", "[0,2]") ",'b':" U8("[2]", "[1,3]") "}", "a and b overlap", 3},
        {"{'a':" U8("[2]", "[0,2]") ",'b':" U8("[2]", "[0,2]") "}", "a and b overlap", 2},
        {"{'a':" U8("[2]", "[0,2]") ",'a':" U8("[2]", "[2,4]") "}", "tensor a twice", 4},
        {"{'a':" U8("[2]", "[0,2]") "}", "3 bytes after its last tensor", 5},
        {"{'a':" U8("[2]", "[0,2]") "}", "cut short", 1},
        {"{'a':" U8("[9223372036854775807]", "[0,9223372036854775807]") "}", "cut short", 1},
        {"{'a':" U8("[3]", "[0,2]") "}", "do not fit its shape", 2},
        {"{'a':" U8("[4294967296,4294967296]", "[0,0]") "}", "too large", 0},
        {"{'a':" U8("[-2,-1]", "[0,2]") "}", "negative", 2},
        {"{'a':" U8("[2.0]", "[0,2]") "}", "not an integer", 2},
        {"{'a':" U8("2", "[0,2]") "}", "no shape", 2},
        {"{'a':" U8("[2]", "[2,0]") "}", "no data_offsets", 2},
        {"{'a':" U8("[2]", "[0,2,4]") "}", "no data_offsets", 2},
        {"{'a\\u0000':" U8("[2]", "[0,2]") "}", "NUL", 2},
        {"{'a':7}", "tensor a has no dtype", 0},
        {"{'__metadata__':{'step':1}}", "only strings", 0},
        {"{'a':", "the header of", 0},
        {" []", "not a JSON object", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(open_header(cases[i].header, NULL, cases[i].bytes), WK_ERROR_FORMAT, ".safetensors",
                       cases[i].message);
    assert_refused(open_path(put_bytes("long", "\x01\xe1\xf5\x05\0\0\0\0{}", 10)), WK_ERROR_LIMIT, "100000001 bytes");
}

TEST(every_cut_is_called_one) {
    wk_text *whole = content_of(put_safetensors("whole", ONE_F32("x"), NULL, 4));
    for (size_t length = 1; length < wk_text_length(whole); length++)
        assert_refused(open_path(put_bytes("cut", wk_text_data(whole), length)), WK_ERROR_FORMAT, "cut short");
}

TEST(a_randomly_damaged_header_is_refused_or_describes_bytes_that_exist) {
    wk_text *whole = content_of(put_safetensors("whole",
                                                "{'a':{'dtype':'F32','shape':[2,10],'data_offsets':[0,80]},"
                                                "'b':{'dtype':'U16','shape':[1,0],'data_offsets':[80,80]}}",
                                                NULL, 80));
    uint64_t random = 1;
    int opened = 0;
    for (int round = 0; round < 2000; round++) {
        wk_scope scope = wk_scope_begin();
        char bytes[256];
        size_t length = wk_text_length(whole);
        memcpy(bytes, wk_text_data(whole), length);
        for (int i = 0; i <= round % 2; i++)
            bytes[next_random(&random) % (length - 80)] = "0123456789-,e ]I"[next_random(&random) % 16];
        wk_weights *weights = open_path(put_bytes("damaged", bytes, length));
        const char *name;
        for (size_t i = 0; (name = wk_weights_name_at(weights, i)); i++) {
            wk_tensor *copy = wk_clone(wk_weights_get_raw(weights, name));
            if (wk_failed(copy)) assert_refused(copy, WK_ERROR_FORMAT, "which wick lacks");
            else assert_in_range(wk_numel(copy) * wk_dtype_size(wk_dtype_of(copy)), 0, 80);
        }
        opened += !wk_failed(weights);
        wk_scope_end(scope);
    }
    assert_in_range(opened, 20, 1000);
}

TEST(other_formats_are_named) {
    static const char *const cases[][2] = {
        {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "git lfs pull"},
        {"GGUF\3", "a GGUF file"},
        {"\x93NUMPY\1\1v\1{'descr'", "NumPy"},
        {"PK\3\4 and more bytes", "PyTorch"},
        {"<!DOCTYPE html><html>", "web page"},
        {"some text of no kind", "is not safetensors"},
        {"", "is empty"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(open_path(put_text("x.safetensors", cases[i][0])), WK_ERROR_FORMAT, "x.safetensors",
                       cases[i][1]);
    assert_refused(open_path(scratch_path("none")), WK_ERROR_IO, "/none", "No such file");
}

/* The file is sparse, and far larger than memory. */
TEST(meta_reads_only_the_header) {
    const char *header = "{'x':{'dtype':'BF16','shape':[65536,1048576],'data_offsets':[0,137438953472]}}";
    const char *path = put_safetensors("huge", header, NULL, 0);
    assert_int_equal(truncate(path, (off_t)(8 + strlen(header) + 137438953472)), 0);
    fault_arm(FAULT_READ, 3); /* after the length and the header */
    wk_weights *weights = wk_weights_open(path, WK_AUTO, wk_device_open("meta"));
    assert_tensor(wk_weights_get(weights, "x", WK_ALL_DIMS), WK_F32, WK_DIMS(65536, 1048576));
    assert_false(fault_disarm(FAULT_READ));
    assert_refused(wk_weights_save(weights, scratch_path("out")), WK_ERROR_DEVICE, "x is on meta");
}

/* ---- Folders and shards ---- */

static const char *put_index(const char *map) {
    buffer text = {0};
    buffer_format(&text, "{\"metadata\": {}, \"weight_map\": %s}", map);
    return put_text("m/model.safetensors.index.json", wk_text_data(buffer_to_text(&text)));
}

static void put_shards(void) {
    put_safetensors("m/one.safetensors", ONE_F32("a"), &(float){1}, 4);
    put_safetensors("m/sub/two.safetensors",
                    "{'a':{'dtype':'F32','shape':[1],'data_offsets':[0,4]},"
                    "'b':{'dtype':'F32','shape':[1],'data_offsets':[4,8]}}",
                    (float[]){-1, 2}, 8);
}

TEST(exactly_the_named_shards_are_opened) {
    put_shards();
    put_text("m/consolidated.safetensors", "damaged, and never opened");
    const char *paths[] = {put_index("{\"b\": \"sub/two.safetensors\", \"a\": \"one.safetensors\"}"),
                           scratch_path("m")};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        wk_weights *weights = open_path(paths[i]);
        assert_values(wk_weights_get(weights, "a", WK_DIMS(1)), 1);
        assert_values(wk_weights_get(weights, "b", WK_DIMS(1)), 2);
        assert_contains(info_of(weights, "b").file, "sub/two.safetensors");
        assert_null(wk_weights_name_at(weights, 2));
    }
}

TEST(a_bad_index_is_refused) {
    put_shards();
    put_safetensors("outside.safetensors", ONE_F32("a"), NULL, 4);
    assert_refused(open_path(put_index("{\"a\": \"../outside.safetensors\"}")), WK_ERROR_FORMAT, "inside its folder");
    assert_refused(open_path(put_index("{\"a\": \"/outside.safetensors\"}")), WK_ERROR_FORMAT, "inside its folder");
    assert_refused(open_path(put_index("{\"a\": \"three.safetensors\"}")), WK_ERROR_IO, "three.safetensors");
    assert_refused(open_path(put_index("{\"c\": \"one.safetensors\"}")), WK_ERROR_FORMAT,
                   "tensor c in one.safetensors");
    assert_refused(open_path(put_index("{\"a\": 1}")), WK_ERROR_FORMAT, "no file for tensor a");
    assert_refused(open_path(put_index("[]")), WK_ERROR_FORMAT, "no weight_map");
}

TEST(a_folder_is_searched_for_its_weights) {
    put_text("f/config.json", "{}");
    const char *folder = scratch_path("f");
    assert_refused(open_path(folder), WK_ERROR_IO, "neither model.safetensors nor");
    put_text("f/tf_model.h5", "");
    assert_refused(open_path(folder), WK_ERROR_FORMAT, "tf_model.h5");
    put_safetensors("f/adapter_model.safetensors", ONE_F32("adapter"), NULL, 4);
    put_text("f/._adapter_model.safetensors", "");
    assert_true(wk_weights_has(open_path(folder), "adapter"));
    put_text("f/model-00001-of-00002.safetensors", "");
    assert_refused(open_path(folder), WK_ERROR_IO, "shards", "no model.safetensors.index.json");
    put_text("f/other.safetensors", "");
    assert_refused(open_path(folder), WK_ERROR_ARGUMENT, "2 others", "adapter_model.safetensors");
    put_safetensors("f/model.safetensors", ONE_F32("whole"), NULL, 4);
    put_text("f/model.safetensors.index.json", "{}");
    const char *warnings = capture_warnings();
    assert_true(wk_weights_has(open_path(folder), "whole"));
    assert_contains(warnings, "the shards are not used");
}

/* ---- Writing ---- */

TEST(the_header_is_padded_and_wide_dtypes_come_first) {
    wk_weights *weights = open_header("{'__metadata__':{'format':'np','note':'é'}}", NULL, 0);
    assert_ok(wk_weights_set(weights, "a", TENSOR(WK_U8, WK_DIMS(3), 1, 2, 3)));
    assert_ok(wk_weights_set(weights, "b\"", TENSOR(WK_I64, WK_NO_DIMS, 4)));
    assert_ok(wk_weights_save(weights, scratch_path("out")));
    const char *header = "{'__metadata__':{'format':'pt','note':'é'},"
                         "'b\\'':{'dtype':'I64','shape':[],'data_offsets':[0,8]},"
                         "'a':{'dtype':'U8','shape':[3],'data_offsets':[8,11]}} ";
    assert_int_equal(strlen(header) % 8, 0);
    wk_text *expected = content_of(put_safetensors("expected", header, "\4\0\0\0\0\0\0\0\1\2\3", 11));
    wk_text *got = content_of(scratch_path("out"));
    assert_int_equal(wk_text_length(got), wk_text_length(expected));
    assert_memory_equal(wk_text_data(got), wk_text_data(expected), wk_text_length(got));
}

static void assert_round_trip(const wk_tensor *t) {
    wk_weights *weights = wk_weights_new(WK_AUTO, NULL);
    assert_ok(wk_weights_set(weights, "t", t));
    assert_ok(wk_weights_save(weights, scratch_path("out")));
    wk_tensor *back = wk_weights_get_raw(open_path(scratch_path("out")), "t");
    assert_tensor(back, wk_dtype_of(t), wk_shape_of(t));
    assert_close(back, t, 0);
}

TEST(every_dtype_and_layout_is_written) {
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++) {
        wk_tensor *t = sample(WK_DIMS(3, 4), dtype, 0, 100, dtype);
        assert_round_trip(t);
        assert_round_trip(wk_transpose(t, 0, 1));
        assert_round_trip(wk_narrow(t, 0, 1, 2));
        assert_round_trip(wk_narrow(t, 1, 2, 0));
        assert_round_trip(wk_broadcast_to(wk_narrow(t, 1, 3, 1), WK_DIMS(2, 3, 5)));
    }
}

TEST(a_large_strided_tensor_is_written_without_a_copy) {
    wk_tensor *t = wk_transpose(sample(WK_DIMS(2, 700, 800), WK_F64, -1, 1, 1), 1, 2); /* each half exceeds a piece */
    wk_weights *weights = wk_weights_new(WK_AUTO, NULL);
    assert_ok(wk_weights_set(weights, "t", t));
    wk_memory_reset_peak(NULL);
    assert_ok(wk_weights_save(weights, scratch_path("out")));
    assert_int_equal(wk_memory_peak(NULL), wk_memory_in_use(NULL));
    assert_close(wk_weights_get_raw(open_path(scratch_path("out")), "t"), t, 0);
}

TEST(names_that_no_reader_would_take_are_refused) {
    const char *const cases[][2] = {{"__metadata__", "reserves"}, {"caf\xe9", "not UTF-8"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        wk_weights *weights = wk_weights_new(WK_AUTO, NULL);
        assert_ok(wk_weights_set(weights, cases[i][0], wk_float(1)));
        assert_refused(wk_weights_save(weights, scratch_path("out")), WK_ERROR_ARGUMENT, cases[i][1]);
    }
    assert_int_equal(count_entries(scratch_path("")), 0);
}

TEST(a_write_in_place_reaches_the_file_only_by_a_save_over_it) {
    const char *path = put_safetensors("x", ONE_F32("x") "  ", &(float){1}, 4);
    wk_weights *weights = open_path(path);
    wk_tensor *x = wk_weights_get(weights, "x", WK_DIMS(1)), *other = wk_weights_get_raw(open_path(path), "x");
    assert_int_equal(wk_memory_in_use(NULL), 0);
    assert_ok(wk_fill_(x, wk_float(2)));
    assert_values(wk_weights_get_raw(open_path(path), "x"), 1);
    assert_ok(wk_weights_save(weights, path));
    wk_release(weights);
    assert_values(wk_weights_get_raw(open_path(path), "x"), 2);
    assert_values(x, 2);
    assert_values(other, 1);
}

typedef struct {
    const char *folder, *out_folder, *out;
} copying;

static const void *copy_shards(void *context) {
    const copying *paths = context;
    wk_weights *weights = open_path(paths->folder);
    wk_error *error =
        wk_weights_set(weights, "c", wk_broadcast_to(wk_weights_get(weights, "b", WK_DIMS(1)), WK_DIMS(3)));
    return error ? error : wk_weights_save(weights, paths->out);
}

TEST(faults_give_clean_errors_and_leave_no_file) {
    put_shards();
    put_index("{\"b\": \"sub/two.safetensors\", \"a\": \"one.safetensors\"}");
    copying paths = {scratch_path("m"), scratch_path("out"), put_text("out/copy", "")};
    for (fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        assert_true(sweep_faults(kind, copy_shards, &paths) > 0);
        assert_int_equal(count_entries(paths.out_folder), 1);
    }
    assert_values(wk_weights_get_raw(open_path(paths.out), "c"), 2, 2, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(scalars_empty_tensors_and_unknown_fields_are_valid),
        CASE(a_tensor_loads_at_every_alignment_and_is_mapped_when_aligned),
        CASE(any_byte_but_zero_is_true),
        CASE(what_wick_lacks_fails_alone_and_survives_a_save),
        CASE(damaged_headers_are_refused),
        CASE(every_cut_is_called_one),
        CASE(a_randomly_damaged_header_is_refused_or_describes_bytes_that_exist),
        CASE(other_formats_are_named),
        CASE(meta_reads_only_the_header),
        CASE(exactly_the_named_shards_are_opened),
        CASE(a_bad_index_is_refused),
        CASE(a_folder_is_searched_for_its_weights),
        CASE(the_header_is_padded_and_wide_dtypes_come_first),
        CASE(every_dtype_and_layout_is_written),
        CASE(a_large_strided_tensor_is_written_without_a_copy),
        CASE(names_that_no_reader_would_take_are_refused),
        CASE(a_write_in_place_reaches_the_file_only_by_a_save_over_it),
        CASE(faults_give_clean_errors_and_leave_no_file),
        CASE(a_dtype_that_wick_lacks_is_never_written_as_another),
        CASE(an_empty_tensor_may_have_sizes_too_large_to_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
