/* Resolving models, and their cache. test_downloads.c has what can go wrong on the way. */
#include "hub_setting.h"
#include "io/digest.h"
#include <unistd.h>

/* ---- Without a hub ---- */

/* The expected sums, of the sums of 0 to 199 letters a, are from Python's hashlib. */
TEST(digests_are_right_at_every_length_around_a_block) {
    const char *expected[] = {"cb062fe66512892ec8c722ee74ff9ac151cc4b61",
                              "019f2b9f1af27a53a1f046da7e98af2c179f431e4b5bebb000e74040917a4123"};
    char letters[200], text[DIGEST_SHA256 + 1];
    memset(letters, 'a', sizeof letters);
    for (int i = 0; i < 2; i++) {
        digest all = digest_begin(i ? DIGEST_SHA256 : DIGEST_SHA1);
        for (size_t length = 0; length < sizeof letters; length++) {
            digest one = digest_begin(all.kind);
            digest_add(&one, letters, length / 3);
            digest_add(&one, letters, length - length / 3);
            digest_finish(&one, text);
            digest_add(&all, text, strlen(text));
        }
        digest_finish(&all, text);
        assert_string_equal(text, expected[i]);
    }
}

TEST(a_local_path_needs_no_request) {
    start();
    const char *file = put_text("local/config.json", "{}"), *folder = scratch_path("local");
    assert_string_equal(wk_text_data(wk_hub_resolve(folder, NULL)), folder);
    assert_string_equal(wk_text_data(wk_hub_resolve(file, NULL)), folder);
    assert_string_equal(wk_text_data(wk_hub_file(folder, "config.json", NULL)), file);
    assert_null(wk_hub_file(folder, "tokenizer.json", NULL));
    const char *no_names[] = {"", "./model", "/no/model", "a/b/c", "a--b/c", "a/..", "my model", "a/b.safetensors"};
    for (size_t i = 0; i < COUNT_OF(no_names); i++)
        assert_refused(wk_hub_resolve(no_names[i], NULL), WK_ERROR_IO, "no file or folder");
    assert_refused(wk_hub_resolve("org/model@../x", NULL), WK_ERROR_ARGUMENT, "not a branch");
    assert_refused(wk_hub_file("org/model", "../x", NULL), WK_ERROR_ARGUMENT, "../x");
    assert_refused(wk_hub_resolve(NULL, NULL), WK_ERROR_ARGUMENT, "NULL");
    assert_string_equal(mock.log, "");
}

TEST(the_cache_is_where_python_has_it) {
    start();
    setenv("HF_HUB_OFFLINE", "True", 1);
    unsetenv("HF_HOME");
    assert_refused(resolve(), WK_ERROR_IO, "home/.cache/huggingface/hub/models--org--model", "HF_HUB_OFFLINE");
    const char *const steps[][3] = {{"XDG_CACHE_HOME", "~/xdg", "home/xdg/huggingface/hub/models"},
                                    {"HF_HOME", "~/hf", "home/hf/hub/models"},
                                    {"HF_HUB_CACHE", "~/own/", "home/own/models"}};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        setenv(steps[i][0], steps[i][1], 1);
        assert_refused(resolve(), WK_ERROR_IO, steps[i][2]);
    }
    wk_hub_options options = WK_HUB_DEFAULTS;
    options.cache = scratch_path("given");
    assert_refused(wk_hub_resolve("gpt", &options), WK_ERROR_IO, "given/models--gpt)");
    assert_string_equal(mock.log, "");
}

#ifndef WICK_HAVE_HUB

TEST(a_build_without_the_hub_says_so) {
    start();
    assert_refused(resolve(), WK_ERROR_IO, "WICK_HUB=OFF");
}

#else

/* ---- The cache ---- */

TEST(a_model_lands_in_pythons_layout) {
    start();
    mock.files[NEXT_FILE] = (mock_file){"pytorch_model.bin", "not needed"};
    assert_resolves();
    char target[128] = "";
    assert_true(readlink(scratch_path(SNAPSHOT "/config.json"), target, sizeof target - 1) > 0);
    assert_string_equal(target, "../../blobs/" CONFIG_SUM);
    assert_string_equal(text_in(REPOSITORY "refs/main"), COMMIT_ONE);
    assert_true(exists(REPOSITORY ".no_exist/" COMMIT_ONE "/chat_template.jinja"));
    assert_true(exists("hub/.locks/models--org--model/" WEIGHTS_SUM ".lock"));
    assert_int_equal(count_entries(scratch_path(SNAPSHOT)), 3);
    assert_int_equal(mock_count("/main/"), 1); /* the rest is asked for by commit */
}

TEST(a_cached_model_needs_no_request) {
    for (int is_mirror = 0; is_mirror < 2; is_mirror++) {
        start();
        setenv("HF_HUB_CACHE", scratch_path(is_mirror ? "mirrored" : "direct"), 1);
        mock.is_mirror = is_mirror;
        assert_ok(resolve());
        mock.log[0] = '\0';
        assert_ends(resolve(), COMMIT_ONE);
        assert_ends(wk_hub_resolve("org/model@" COMMIT_ONE, NULL), COMMIT_ONE);
        assert_null(wk_hub_file("org/model", "chat_template.jinja", NULL));
        assert_string_equal(mock.log, "");
    }
    assert_false(exists("mirrored/models--org--model/.no_exist"));
}

TEST(no_network_matters_only_without_a_cache) {
    start();
    assert_ok(wk_hub_file("org/model", "config.json", NULL));
    assert_ok(wk_hub_file("org/model", "model.safetensors", NULL));
    mock_stop();
    const char *warnings = capture_warnings();
    assert_resolves();
    assert_contains(warnings, "as it is in the cache");
    assert_refused(wk_hub_file("org/model", "tokenizer.json", NULL), WK_ERROR_IO, "cannot be reached");
    assert_refused(wk_hub_resolve("org/other", NULL), WK_ERROR_IO, "org/other is not in the cache",
                   "cannot be reached");
    assert_false(exists("hub/models--org--other"));
    warnings = capture_warnings();
    setenv("HF_HUB_OFFLINE", "1", 1);
    assert_resolves();
    assert_string_equal(warnings, "");
}

TEST(shards_and_files_in_folders_are_fetched) {
    start();
    mock.files[WEIGHTS_FILE] = (mock_file){
        "model.safetensors.index.json",
        "{\"weight_map\": {\"a\": \"1.safetensors\", \"b\": \"x/2.safetensors\", \"c\": \"1.safetensors\"}}"};
    mock.files[NEXT_FILE] = (mock_file){"1.safetensors", "one"};
    assert_refused(resolve(), WK_ERROR_IO, "org/model has no x/2.safetensors");
    mock.commit = COMMIT_TWO;
    mock.files[NEXT_FILE + 1] = (mock_file){"x/2.safetensors", "two"};
    mock.files[NEXT_FILE + 2] = (mock_file){"empty.txt", ""};
    assert_ok(resolve());
    assert_string_equal(text_in(REPOSITORY "snapshots/" COMMIT_TWO "/x/2.safetensors"), "two");
    assert_int_equal(mock_count("store GET /1.safetensors"), 1);
    assert_int_equal(wk_text_length(content_of(wk_text_data(wk_hub_file("org/model", "empty.txt", NULL)))), 0);
}

TEST(a_refresh_moves_the_ref_only_when_it_is_complete) {
    start();
    assert_resolves();
    mock.commit = COMMIT_TWO;
    mock.files[WEIGHTS_FILE].content = "newer";
    mock.refused = "store";
    mock.refusals[0] = "403 Forbidden";
    wk_hub_options options = WK_HUB_DEFAULTS;
    options.refresh = 1;
    assert_refused(wk_hub_resolve("org/model", &options), WK_ERROR_IO, "HTTP 403", "model.safetensors");
    assert_resolves();
    assert_ends(wk_hub_resolve("org/model", &options), COMMIT_TWO);
    assert_ends(resolve(), COMMIT_TWO);
    assert_int_equal(mock_count("GET /org/model/resolve/" COMMIT_TWO "/config.json"), 0);
    mock_stop();
    const char *warnings = capture_warnings();
    assert_ends(wk_hub_resolve("org/model", &options), COMMIT_TWO);
    assert_contains(warnings, "cannot be reached");
}

TEST(revisions_are_encoded_and_remembered) {
    start();
    assert_ends(wk_hub_resolve("org/model@refs/pr/1", NULL), SNAPSHOT);
    assert_string_equal(text_in(REPOSITORY "refs/refs/pr/1"), COMMIT_ONE);
    assert_refused(wk_hub_resolve("org/model@v9", NULL), WK_ERROR_IO, "org/model has no revision v9");
}

TEST(a_damaged_cache_is_mended_and_a_blob_may_be_a_link) {
    start();
    put_text(REPOSITORY "refs/main", "../../elsewhere");
    put_text(REPOSITORY "blobs/" CONFIG_SUM, "{");
    assert_ok(file_link(scratch_path(REPOSITORY "blobs/" WEIGHTS_SUM), put_text("shared", WEIGHTS), "test"));
    assert_resolves();
    assert_string_equal(text_in(SNAPSHOT "/config.json"), "{}");
    assert_int_equal(mock_count("store"), 0);
    file_remove(scratch_path("shared"));
    assert_resolves();
    assert_int_equal(mock_count("store"), 1);
}

#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(digests_are_right_at_every_length_around_a_block),
        CASE(a_local_path_needs_no_request),
        CASE(the_cache_is_where_python_has_it),
#ifndef WICK_HAVE_HUB
        CASE(a_build_without_the_hub_says_so),
#else
        CASE(a_model_lands_in_pythons_layout),
        CASE(a_cached_model_needs_no_request),
        CASE(no_network_matters_only_without_a_cache),
        CASE(shards_and_files_in_folders_are_fetched),
        CASE(a_refresh_moves_the_ref_only_when_it_is_complete),
        CASE(revisions_are_encoded_and_remembered),
        CASE(a_damaged_cache_is_mended_and_a_blob_may_be_a_link),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
