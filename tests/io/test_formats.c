/* NumPy's and PyTorch's files: those of tests/fixtures/make_formats.py, and damaged ones.
 * tests/reference/test_formats.py has every dtype and layout. */
#include "files.h"
#include "support/crafted.h"
#include <stdio.h>

#define FIXTURE(name) FIXTURES "/formats/" name

static const char *const fixtures[] = {
    FIXTURE("columns.npy"),  FIXTURE("stored.npz"), FIXTURE("zipped.pt"), FIXTURE("old.pt"),
#ifdef WICK_HAVE_ZLIB
    FIXTURE("deflated.npz"),
#endif
};

static wk_weights *open_path(const char *path) { return wk_weights_open(path, WK_AUTO, NULL); }

static wk_tensor *get(wk_weights *weights, const char *name) { return wk_weights_get_raw(weights, name); }

/* Loads every tensor that wick has the dtype of, and gives the first failure or NULL. */
static const void *load_all(void *path) {
    wk_weights *weights = open_path(path);
    const char *name;
    for (size_t i = 0; (name = wk_weights_name_at(weights, i)); i++) {
        wk_weight_info info = {.size = sizeof info};
        wk_error *error = wk_weights_info(weights, name, &info);
        if (wk_failed(error)) return error;
        wk_tensor *t = info.dtype ? get(weights, name) : NULL;
        if (wk_failed(t)) return t;
    }
    return wk_failed(weights) ? weights : NULL;
}

static const char *put_copy(const char *name, const char *of) {
    wk_text *content = content_of(of);
    return put_bytes(name, wk_text_data(content), wk_text_length(content));
}

/* ---- Sound files ---- */

TEST(an_npy_file_is_one_tensor_in_any_order) {
    wk_tensor *t = get(open_path(FIXTURE("columns.npy")), "tensor");
    assert_tensor(t, WK_I32, WK_DIMS(2, 3));
    assert_values(t, 0, 1, 2, 3, 4, 5);
    assert_true(wk_is_contiguous(t));
}

static void check_npz(wk_weights *weights) {
    assert_tensor(get(weights, "grid"), WK_F32, WK_DIMS(2, 3));
    assert_values(get(weights, "grid"), 0, 1, 2, 3, 4, 5);
    assert_values(get(weights, "flags"), 1, 0);
    assert_refused(get(weights, "waves"), WK_ERROR_FORMAT, "waves", "<c16 (complex)");
    assert_refused(wk_weights_save(weights, scratch_path("a.safetensors")), WK_ERROR_FORMAT, "waves", "complex");
}

TEST(an_npz_file_is_stored_or_deflated) {
    check_npz(open_path(FIXTURE("stored.npz")));
#ifdef WICK_HAVE_ZLIB
    check_npz(open_path(FIXTURE("deflated.npz")));
#else
    assert_refused(open_path(FIXTURE("deflated.npz")), WK_ERROR_FORMAT, "WICK_ZLIB=OFF");
#endif
}

TEST(a_checkpoint_gives_its_tensors_by_path_and_the_rest_as_metadata) {
    for (int old = 0; old < 2; old++) {
        wk_weights *weights = open_path(old ? FIXTURE("old.pt") : FIXTURE("zipped.pt"));
        assert_values(get(weights, "model.column"), 1, 4);
        assert_values(get(weights, "model.own"), 1.5, -2);
        assert_tensor(get(weights, "steps.0"), WK_I64, WK_NO_DIMS);
        assert_values(get(weights, "steps.0"), 7);
        assert_null(wk_weights_name_at(weights, 5));
        wk_config *metadata = wk_weights_metadata(weights);
        assert_string_equal(wk_config_string(metadata, "epoch"), "3");
        assert_string_equal(wk_config_string(metadata, "lr"), "0.1");
        assert_string_equal(wk_config_string(metadata, "note"), "ok");
    }
}

TEST(a_plain_tensor_is_mapped_and_shared_ones_are_apart_until_tied) {
    wk_weights *weights = wk_weights_sub(open_path(FIXTURE("zipped.pt")), "model");
    size_t before = wk_memory_in_use(NULL);
    assert_ok(get(weights, "own"));
    assert_ok(get(weights, "a"));
    assert_int_equal(wk_memory_in_use(NULL), before);
    assert_ok(wk_fill_(get(weights, "a"), wk_float(9)));
    assert_values(get(weights, "b"), 0, 1, 2, 3, 4, 5);
    assert_values(get(weights, "column"), 1, 4);

    const char *warnings = capture_warnings();
    weights = wk_weights_sub(open_path(FIXTURE("zipped.pt")), "model");
    assert_ok(wk_weights_tie(weights, "a", "b"));
    assert_string_equal(warnings, "");
    assert_ok(wk_weights_tie(weights, "column", "own"));
    assert_contains(warnings, "different values");
    assert_ok(wk_fill_(get(weights, "a"), wk_float(9)));
    assert_values(get(weights, "b"), 9, 9, 9, 9, 9, 9);
}

TEST(meta_has_the_shapes) {
    wk_weights *weights = wk_weights_open(FIXTURE("old.pt"), WK_AUTO, wk_device_open("meta"));
    assert_tensor(get(weights, "model.column"), WK_F32, WK_DIMS(2));
    assert_tensor(get(weights, "model.own"), WK_F32, WK_DIMS(2));
    assert_refused(wk_weights_save(weights, scratch_path("a.npz")), WK_ERROR_DEVICE, "meta");
}

TEST(a_file_with_another_ending_is_known_by_its_start) {
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) assert_null(load_all((void *)put_copy("a.ckpt", fixtures[i])));
    assert_refused(open_path(put_copy("a.npy", FIXTURE("stored.npz"))), WK_ERROR_FORMAT, "zip archive");
    assert_refused(open_path(put_copy("a.npz", FIXTURE("columns.npy"))), WK_ERROR_FORMAT, "end with .npy");
    assert_refused(open_path(put_text("a.pt", "version https://git-lfs.github.com")), WK_ERROR_FORMAT, "git lfs pull");
}

TEST(a_folder_takes_safetensors_first_and_then_pytorchs) {
    const char *folder = scratch_path("m");
    capture_warnings();
    put_copy("m/last.pth", FIXTURE("old.pt"));
    assert_values(get(open_path(folder), "steps.0"), 7);
    put_text("m/best.pt", "");
    assert_refused(open_path(folder), WK_ERROR_ARGUMENT, "name one", "best.pt");
    put_copy("m/pytorch_model-00001-of-00001.bin", FIXTURE("zipped.pt"));
    assert_refused(open_path(folder), WK_ERROR_IO, "shards", "no pytorch_model.bin.index.json");
    put_text("m/pytorch_model.bin.index.json", "{\"weight_map\": {\"steps.0\": \"pytorch_model-00001-of-00001.bin\"}}");
    assert_values(get(open_path(folder), "steps.0"), 7);
    put_copy("m/pytorch_model.bin", FIXTURE("module.pt"));
    assert_refused(open_path(folder), WK_ERROR_FORMAT, "pytorch_model.bin asks for");
    put_safetensors("m/model.safetensors", "{'x':{'dtype':'U8','shape':[],'data_offsets':[0,1]}}", NULL, 1);
    assert_values(get(open_path(folder), "x"), 0);
}

/* ---- Writing ---- */

static const void *save_checkpoint(void *path) { return wk_weights_save(open_path(FIXTURE("zipped.pt")), path); }

TEST(what_is_written_loads_again) {
    const char *path = scratch_path("a.npz");
    assert_ok(save_checkpoint((void *)path));
    wk_weights *weights = open_path(path);
    assert_values(get(weights, "model.column"), 1, 4);
    assert_ok(wk_weights_load(weights, FIXTURE("old.pt")));
    assert_int_equal(zip_crc(zip_crc(0, "1234", 4), "56789", 5), 0xcbf43926); /* CRC-32's check value */

    assert_ok(wk_weights_save(wk_weights_sub(weights, "steps"), scratch_path("a.npy")));
    assert_values(get(open_path(scratch_path("a.npy")), "tensor"), 7);
}

TEST(a_save_that_cannot_be_made_leaves_the_file) {
    wk_weights *weights = open_path(FIXTURE("zipped.pt"));
    assert_refused(wk_weights_save(weights, put_text("a.npy", "old")), WK_ERROR_ARGUMENT, "one tensor", ".npz");
    assert_refused(wk_weights_save(weights, put_text("a.pt", "old")), WK_ERROR_ARGUMENT, "only reads");
    assert_ok(wk_weights_set(weights, "narrow", wk_ones(WK_DIMS(1), WK_BF16, NULL)));
    assert_refused(wk_weights_save(weights, put_text("a.npz", "old")), WK_ERROR_DTYPE, "narrow is bf16", "f32");
    for (int nth = 1; nth <= 20; nth++) {
        fault_arm(FAULT_WRITE, nth);
        assert_refused(save_checkpoint((void *)scratch_path("a.npz")), WK_ERROR_IO, "a.npz");
    }
    assert_string_equal(wk_text_data(content_of(scratch_path("a.npz"))), "old");
    assert_int_equal(count_entries(scratch_path(".")), 3);
}

TEST(any_allocation_may_fail) {
    for (size_t i = 0; i < COUNT_OF(fixtures); i++)
        assert_true(sweep_faults(FAULT_ALLOCATE, load_all, (void *)fixtures[i]) > 10);
    assert_true(sweep_faults(FAULT_ALLOCATE, save_checkpoint, (void *)scratch_path("a.npz")) > 10);
}

/* ---- Damaged files ---- */

/* Without a sync, since there are thousands. */
static void overwrite(const char *path, const char *bytes, size_t length) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, length, file), length);
    fclose(file);
}

TEST(a_file_that_is_cut_anywhere_says_so) {
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        wk_text *whole = content_of(fixtures[i]);
        const char *path = scratch_path(path_name(fixtures[i]));
        for (size_t length = 1; length < wk_text_length(whole); length++) {
            wk_scope scope = wk_scope_begin();
            overwrite(path, wk_text_data(whole), length);
            assert_refused(open_path(path), WK_ERROR_FORMAT, path, "cut short");
            wk_scope_end(scope);
        }
    }
}

TEST(no_changed_byte_does_worse_than_a_refusal) {
    capture_warnings();
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        wk_text *whole = content_of(fixtures[i]);
        char *bytes = (char *)wk_text_data(whole);
        const char *path = scratch_path(path_name(fixtures[i]));
        size_t length = wk_text_length(whole), refused = 0;
        for (size_t turn = 0; turn < 2 * length; turn++) {
            wk_scope scope = wk_scope_begin();
            char change = (char)(turn < length ? 1 + next_random(&seed) % 255 : 1);
            char *changed = bytes + (turn < length ? turn : turn - length);
            *changed ^= change;
            overwrite(path, bytes, length);
            *changed ^= change;
            const void *failure = load_all((void *)path);
            if (failure && wk_error_kind_of(failure) != WK_ERROR_LIMIT) assert_refused(failure, WK_ERROR_FORMAT, path);
            refused += failure != NULL;
            wk_scope_end(scope);
        }
        assert_true(refused > length / 2);
    }
}

TEST(changed_data_in_an_npz_file_fails_its_checksum) {
    wk_text *whole = content_of(FIXTURE("stored.npz"));
    char *bytes = (char *)wk_text_data(whole);
    size_t at = 0;
    while (memcmp(bytes + at, "\0\0\xa0\x40", 4) != 0) at++; /* 5 as an f32 */
    bytes[at]++;
    wk_weights *weights = open_path(put_bytes("a.npz", bytes, wk_text_length(whole)));
    assert_refused(get(weights, "grid"), WK_ERROR_FORMAT, "grid.npy", "checksum");
    assert_values(get(weights, "flags"), 1, 0);
}

TEST(members_that_are_not_arrays_are_left_out) {
    const char *warnings = capture_warnings();
    wk_text *array = content_of(FIXTURE("columns.npy"));
    for (int has_array = 0; has_array < 2; has_array++) {
        archive zip = archive_begin("a.npz");
        archive_add(&zip, "__MACOSX/._x.npy", BYTES("?"));
        archive_add(&zip, "notes.txt", BYTES("?"));
        if (has_array) archive_add(&zip, "x.npy", wk_text_data(array), wk_text_length(array));
        wk_weights *weights = open_path(archive_end(&zip));
        if (has_array) assert_values(get(weights, "x"), 0, 1, 2, 3, 4, 5);
        else assert_refused(weights, WK_ERROR_FORMAT, "neither NumPy's arrays nor", "notes.txt");
    }
    assert_contains(warnings, "such as notes.txt; they are left out");

    wk_weights *weights = wk_weights_new(WK_AUTO, NULL);
    assert_ok(wk_weights_set(weights, "__MACOSX/x", wk_ones(WK_DIMS(1), WK_F32, NULL)));
    assert_refused(wk_weights_save(weights, scratch_path("b.npz")), WK_ERROR_ARGUMENT, "would not be read back");
}

TEST(a_member_without_its_long_sizes_is_refused) {
    archive zip = archive_begin("a.npz");
    archive_add(&zip, "x.npy", BYTES("?"));
    zip.zip.directory.data[ZIP_ENTRY_BYTES + strlen("x.npy")] = ZIP64_FIELD + 1;
    assert_refused(open_path(archive_end(&zip)), WK_ERROR_FORMAT, "x.npy lacks its 64-bit sizes");
}

static wk_weights *open_npy(const char *dict, size_t data_bytes) {
    char bytes[512] = "\x93NUMPY\1";
    bytes[8] = (char)snprintf(bytes + 10, 128, "%s\n", dict);
    return open_path(put_bytes("a.npy", bytes, 11 + strlen(dict) + data_bytes));
}

TEST(npy_headers_are_read_as_python_would) {
    wk_weights *weights = open_npy("{ \"shape\":(2L ,1L),'fortran_order' : True,'descr':'=u2'}", 4);
    assert_tensor(get(weights, "tensor"), WK_U16, WK_DIMS(2, 1));
    weights = open_npy("{'descr': [('a]', '<f4'), ('b', [('c', '|u1')])], 'fortran_order': False, 'shape': ()}", 5);
    assert_refused(get(weights, "tensor"), WK_ERROR_FORMAT, "structured");

    static const char *const cases[][2] = {
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (2,)}", "needs 8 bytes, and has 4"},
        {"{'descr': '<f2', 'fortran_order': False, 'shape': (1,)}", "2 bytes after its array"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", "no shape"},
        {"{'descr': '<f4', 'fortran_order': True, 'shape': (4294967296, 4294967296, 2)}", "too large"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (99999999999999999999,)}", "no shape"},
        {"{'descr': '<f4', 'shape': (1,)}", "no fortran_order"},
        {"{'descr': '<f4', 'descr': '<f4'}", "twice"},
        {"{'descr': [('a', '<f4'", "no descr"},
        {"[1]", "not a Python dict"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) assert_refused(open_npy(cases[i][0], 4), WK_ERROR_FORMAT, cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(an_npy_file_is_one_tensor_in_any_order),
        CASE(an_npz_file_is_stored_or_deflated),
        CASE(a_checkpoint_gives_its_tensors_by_path_and_the_rest_as_metadata),
        CASE(a_plain_tensor_is_mapped_and_shared_ones_are_apart_until_tied),
        CASE(meta_has_the_shapes),
        CASE(a_file_with_another_ending_is_known_by_its_start),
        CASE(a_folder_takes_safetensors_first_and_then_pytorchs),
        CASE(what_is_written_loads_again),
        CASE(a_save_that_cannot_be_made_leaves_the_file),
        CASE(any_allocation_may_fail),
        CASE(a_file_that_is_cut_anywhere_says_so),
        CASE(no_changed_byte_does_worse_than_a_refusal),
        CASE(changed_data_in_an_npz_file_fails_its_checksum),
        CASE(npy_headers_are_read_as_python_would),
        CASE(members_that_are_not_arrays_are_left_out),
        CASE(a_member_without_its_long_sizes_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
