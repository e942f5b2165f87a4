/* Below the limits, the cost of a file is linear in its size. The cap on CPU time is far above that, and far below what
 * the square of these sizes would take. */
#include "io/gguf_folder.h"
#include "support/capped.h"
#include "support/crafted.h"
#include <stdio.h>

/* A sanitizer looks for other faults than cost, and finds them in fewer. */
enum { COUNT = UNDER_SANITIZER ? 5000 : 100000, MEGABYTES = 1024, SECONDS = 20 };

/* Valid until the next call. "Aa" and "BB" are equal to the usual hash h * 31 + c, and so are all these names. */
static const char *name_at(size_t index) {
    enum { BITS = 20 };
    static char name[2 * BITS + 1];
    for (size_t bit = 0; bit < BITS; bit++)
        memcpy(name + 2 * bit, index >> (BITS - 1 - bit) & 1 ? "BB" : "Aa", sizeof "BB");
    return name;
}

static wk_weights *open_path(const char *path) { return wk_weights_open(path, WK_F32, NULL); }

/* ---- Files of many tensors, each of which holds its number ---- */

static void check_all(wk_weights *weights) {
    assert_ok(weights);
    for (size_t i = 0; i < COUNT; i++) {
        wk_scope scope = wk_scope_begin();
        const char *name = wk_weights_name_at(weights, i);
        assert_string_equal(name, name_at(i));
        wk_weight_info info = {.size = sizeof info};
        assert_ok(wk_weights_info(weights, name, &info));
        assert_true(wk_item(wk_weights_get(weights, name, info.shape)) == (double)i);
        wk_scope_end(scope);
    }
    assert_null(wk_weights_name_at(weights, COUNT));
}

static wk_weights *numbered_weights(void) {
    wk_weights *weights = wk_weights_new(WK_F32, NULL);
    for (size_t i = 0; i < COUNT; i++) {
        wk_tensor *t = wk_from_data(&(float){(float)i}, WK_DIMS(1), WK_F32, NULL);
        assert_ok(wk_weights_set(weights, name_at(i), t));
        wk_release(t);
    }
    return weights;
}

static void save_numbered(const void *path) { assert_ok(wk_weights_save(numbered_weights(), path)); }

static void read_and_load(const void *path) {
    wk_weights *weights = open_path(path);
    check_all(weights);
    assert_ok(wk_weights_load(weights, path));
}

static void convert(const void *path) {
    wk_convert_options options = WK_CONVERT_DEFAULTS;
    options.dtype = WK_F64;
    assert_ok(wk_convert(path, scratch_path("wide.safetensors"), &options));
    assert_values(wk_weights_get_raw(open_path(scratch_path("wide.safetensors")), name_at(COUNT - 1)), COUNT - 1);
}

static void check_file(const char *path) {
    run_capped(read_and_load, path, MEGABYTES, SECONDS);
    run_capped(convert, path, MEGABYTES, SECONDS);
}

TEST(many_tensors_in_the_formats_that_wick_writes) {
    static const char *const names[] = {"a.safetensors", "a.gguf", "a.npz"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        run_capped(save_numbered, scratch_path(names[i]), MEGABYTES, SECONDS);
        check_file(scratch_path(names[i]));
    }
}

static void append_integer(buffer *pickle, size_t value) {
    buffer_append_byte(pickle, 'J');
    append_number(pickle, value, 4);
}

/* A view of the storage `key`, of `count` elements: element `index` and the one `stride` after it, or else the first.
 */
static void append_tensor(buffer *pickle, size_t index, size_t key, size_t count, size_t stride) {
    buffer_format(pickle, "U%c%sctorch._utils\n_rebuild_tensor\n", (char)strlen(name_at(index)), name_at(index));
    buffer_format(pickle, "((U\7storagectorch\nFloatStorage\nU\7%07zuU\3cpu", key);
    append_integer(pickle, count);
    buffer_append_text(pickle, "tQ");
    append_integer(pickle, stride ? index : 0);
    append_integer(pickle, stride ? 2 : 1);
    buffer_append_text(pickle, "\x85");
    append_integer(pickle, stride);
    buffer_append_text(pickle, "\x85tRs");
}

static void append_dict(buffer *pickle) {
    buffer_append_byte(pickle, '}');
    for (size_t i = 0; i < COUNT; i++) append_tensor(pickle, i, i, 1, 0);
    buffer_append_byte(pickle, '.');
}

TEST(many_tensors_in_pytorchs_forms) {
    buffer file = {0};
    append_dict(&file);
    archive zip = archive_begin("a.pt");
    archive_add(&zip, "a/data.pkl", file.data, file.length);
    buffer_free(&file);
    for (size_t i = 0; i < COUNT; i++) {
        char name[32];
        snprintf(name, sizeof name, "a/data/%07zu", i);
        archive_add(&zip, name, &(float){(float)i}, sizeof(float));
    }
    check_file(archive_end(&zip));

    buffer_append(&file, BYTES("\x80\2\x8a\12\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N."));
    append_dict(&file);
    buffer_append_byte(&file, ']');
    for (size_t i = 0; i < COUNT; i++) buffer_format(&file, "U\7%07zua", i);
    buffer_append_byte(&file, '.');
    for (size_t i = 0; i < COUNT; i++) {
        append_number(&file, 1, 8);
        buffer_append(&file, &(float){(float)i}, sizeof(float));
    }
    check_file(put_sparse("old.pt", &file, 0));
}

enum { ROW = 20 * COUNT };

static void read_columns(const void *path) {
    wk_weights *weights = open_path(path);
    for (size_t i = 0; i < COUNT; i++) {
        wk_tensor *column = wk_weights_get_raw(weights, name_at(i));
        assert_values(column, (double)i, (double)(ROW + i));
        wk_release(column);
    }
}

TEST(many_columns_of_one_matrix) {
    buffer pickle = {0}, matrix = {0};
    buffer_append_byte(&pickle, '}');
    for (size_t i = 0; i < COUNT; i++) append_tensor(&pickle, i, 0, 2 * ROW, ROW);
    buffer_append_byte(&pickle, '.');
    for (size_t i = 0; i < 2 * ROW; i++) buffer_append(&matrix, &(float){(float)i}, sizeof(float));
    archive zip = archive_begin("a.pt");
    archive_add(&zip, "a/data.pkl", pickle.data, pickle.length);
    archive_add(&zip, "a/data/0000000", matrix.data, matrix.length);
    buffer_free(&pickle);
    buffer_free(&matrix);
    run_capped(read_columns, archive_end(&zip), MEGABYTES, SECONDS);
}

/* ---- Many names ---- */

static void use_names(const void *unused) {
    (void)unused;
    wk_weights *weights = numbered_weights(), *ties = wk_weights_sub(weights, "tied");
    check_all(weights);
    for (size_t i = COUNT; i-- > 0;) assert_string_equal(wk_weights_name_at(weights, i), name_at(i));
    for (size_t i = 0; i < COUNT; i++) {
        char other[64];
        snprintf(other, sizeof other, "tied.%s", wk_weights_name_at(weights, i));
        wk_tensor *missing = wk_weights_get_raw(weights, other);
        assert_refused(missing, WK_ERROR_ARGUMENT, other, "is missing");
        wk_release(missing);
        assert_ok(wk_weights_tie(weights, name_at(i), other));
    }
    check_all(ties);
}

TEST(many_names_are_listed_either_way_missed_and_tied) { run_capped(use_names, NULL, MEGABYTES, SECONDS); }

/* ---- Many keys ---- */

static void look_up_keys(const void *path) {
    wk_config *config = wk_config_open(path);
    for (size_t i = 0; i < COUNT; i++) {
        wk_scope scope = wk_scope_begin();
        const char *key = wk_config_key_at(config, NULL, i);
        assert_string_equal(key, name_at(i));
        assert_int_equal(wk_config_int(wk_config_at(config, key, 0), NULL), i);
        assert_int_equal(wk_config_int(wk_config_at(config, "list", i), "number"), i);
        wk_scope_end(scope);
    }
    assert_ok(wk_config_check(config));
}

TEST(many_keys_and_items_in_json) {
    buffer text = {0};
    for (size_t i = 0; i < COUNT; i++) buffer_format(&text, "%c\"%s\":[%zu]", i ? ',' : '{', name_at(i), i);
    for (size_t i = 0; i < COUNT; i++) buffer_format(&text, "%s{\"number\":%zu}", i ? "," : ",\"list\":[", i);
    buffer_append_text(&text, "]}");
    run_capped(look_up_keys, put_sparse("a.json", &text, 0), MEGABYTES, SECONDS);
}

static void carry_metadata(const void *path) {
    assert_ok(wk_convert(path, scratch_path("b.safetensors"), NULL));
    assert_ok(wk_convert(scratch_path("b.safetensors"), scratch_path("c.gguf"), NULL));
    wk_config *metadata = wk_weights_metadata(open_path(scratch_path("c.gguf")));
    assert_int_equal(wk_config_count(metadata, NULL), COUNT);
    for (size_t i = 0; i < COUNT; i++) assert_string_equal(wk_config_string(metadata, name_at(i)), name_at(i));
}

TEST(many_keys_go_from_format_to_format) {
    gguf_builder keys = {0};
    for (size_t i = 0; i < COUNT; i++) gguf_put_text(&keys, name_at(i), name_at(i));
    const char *path = scratch_path("a.gguf");
    assert_ok(gguf_write_with(&(write_request){path, "test"}, &keys));
    run_capped(carry_metadata, path, MEGABYTES, SECONDS);
}

static void read_turned(const void *path) {
    assert_close(wk_image_read(path), wk_image_read(FIXTURES "/images/turned.jpg"), 0);
}

TEST(many_markers_in_a_jpeg) {
    buffer sound = {0}, file = {0};
    assert_ok(file_read_all(FIXTURES "/images/turned.jpg", SIZE_MAX, &sound, "test"));
    buffer_append(&file, sound.data, 2);
    append_repeated(&file, BYTES("\xff\xe1\0\2"), 10 * COUNT);
    buffer_append(&file, sound.data + 2, sound.length - 2);
    buffer_free(&sound);
    run_capped(read_turned, put_sparse("a.jpg", &file, 0), MEGABYTES, SECONDS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(many_tensors_in_the_formats_that_wick_writes),
        CASE(many_tensors_in_pytorchs_forms),
        CASE(many_columns_of_one_matrix),
        CASE(many_names_are_listed_either_way_missed_and_tied),
        CASE(many_keys_and_items_in_json),
        CASE(many_keys_go_from_format_to_format),
        CASE(many_markers_in_a_jpeg),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
