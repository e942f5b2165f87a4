/* Resolving models, against the mock hub and a cache in the scratch folder. */
#include "base/clock.h"
#include "files.h"
#include "io/digest.h"
#include "mock_hub.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define REPOSITORY "hub/models--org--model/"
#define SNAPSHOT REPOSITORY "snapshots/" COMMIT_ONE

/* The checksums are from Python's hashlib. */
#define WEIGHTS "0123456789abcdefghijklmnopqrstuvwxyz"
#define WEIGHTS_SUM "74e7e5bb9d22d6db26bf76946d40fff3ea9f0346b884fd0694920fccfad15e33"
#define CONFIG_SUM "9e26dfeeb6e641a33dae4961196235bdb965b21b"
#define PARTIAL REPOSITORY "blobs/" WEIGHTS_SUM ".incomplete"

enum { CONFIG_FILE, WEIGHTS_FILE, TOKENIZER_FILE, NEXT_FILE };

static void start(void) {
    const char *variables[] = {
        "HF_HUB_CACHE",           "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE",         "HF_TOKEN",
        "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH",         "XDG_CACHE_HOME", "HF_HUB_DISABLE_IMPLICIT_TOKEN"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) unsetenv(variables[i]);
    setenv("HOME", scratch_path("home"), 1);
    setenv("HF_HOME", scratch_path("."), 1);
    mock_start();
    mock.files[CONFIG_FILE] = (mock_file){"config.json", "{}"};
    mock.files[WEIGHTS_FILE] = (mock_file){"model.safetensors", WEIGHTS};
    mock.files[TOKENIZER_FILE] = (mock_file){"tokenizer.json", "[]"};
}

static wk_text *resolve(void) { return wk_hub_resolve("org/model", NULL); }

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

static bool exists(const char *name) { return file_exists(scratch_path(name)); }
static const char *text_in(const char *name) { return wk_text_data(content_of(scratch_path(name))); }

static void assert_ends(const wk_text *path, const char *ending) {
    assert_ok(path);
    if (!path_ends_with(wk_text_data(path), ending)) fail_msg("%s does not end with %s", wk_text_data(path), ending);
}

static void assert_resolves(void) {
    assert_ends(resolve(), SNAPSHOT);
    assert_string_equal(text_in(SNAPSHOT "/model.safetensors"), WEIGHTS);
    assert_false(exists(PARTIAL));
}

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

/* ---- What the hub may answer ---- */

TEST(refusals_are_explained) {
    start();
    assert_refused(wk_hub_resolve("org/typo", NULL), WK_ERROR_IO, "org/typo is not a file or folder", "HF_TOKEN");
    mock.refusals[0] = "403 Forbidden\r\nX-Error-Code: GatedRepo";
    assert_refused(resolve(), WK_ERROR_IO, "org/model is gated");
    mock.refusals[0] = "429 Too Many\r\nRetry-After: 3600\r\nX-Error-Message: come back later";
    assert_refused(resolve(), WK_ERROR_IO, "HTTP 429", "come back later");
    mock.refusals[0] = "302 Found\r\nLocation: file:///no-such-file";
    assert_refused(resolve(), WK_ERROR_IO, "not an http or https URL");
    assert_int_equal(mock_count("\n"), 4);
    mock.files[WEIGHTS_FILE].name = "tf_model.h5";
    assert_refused(resolve(), WK_ERROR_FORMAT, "neither model.safetensors nor");
}

TEST(pytorchs_weights_serve_where_there_are_no_safetensors) {
    start();
    mock.files[WEIGHTS_FILE].name = "part.bin";
    mock.files[NEXT_FILE] = (mock_file){"pytorch_model.bin.index.json", "{\"weight_map\": {\"a\": \"part.bin\"}}"};
    assert_ends(resolve(), SNAPSHOT);
    assert_string_equal(text_in(SNAPSHOT "/part.bin"), WEIGHTS);

    /* Python may have fetched them without asking for the others. */
    assert_int_equal(unlink(scratch_path(REPOSITORY ".no_exist/" COMMIT_ONE "/model.safetensors")), 0);
    setenv("HF_HUB_OFFLINE", "1", 1);
    assert_ends(resolve(), SNAPSHOT);
}

TEST(etags_and_commits_cannot_lead_out_of_the_cache) {
    start();
    mock.commit = "../../../escaped";
    assert_refused(resolve(), WK_ERROR_IO, "malformed X-Repo-Commit");
    mock.commit = NULL;
    assert_refused(resolve(), WK_ERROR_IO, "no X-Repo-Commit");
    mock.commit = COMMIT_ONE;
    const char *etags[] = {"../../../escaped", "..", ""};
    for (size_t i = 0; i < COUNT_OF(etags); i++) {
        mock.files[CONFIG_FILE].etag = etags[i];
        assert_refused(resolve(), WK_ERROR_IO, "no usable ETag");
    }
    assert_int_equal(count_entries(scratch_path("")), 0);
}

TEST(an_index_cannot_name_a_shard_outside_the_cache) {
    const char *const shards[] = {"../../../../escaped.safetensors", "/escaped.safetensors", "a/../../b", "a\\\\b"};
    for (size_t i = 0; i < COUNT_OF(shards); i++) {
        char index[128];
        snprintf(index, sizeof index, "{\"weight_map\": {\"a\": \"%s\"}}", shards[i]);
        start();
        file_remove(scratch_path(SNAPSHOT "/model.safetensors.index.json"));
        mock.files[WEIGHTS_FILE] = (mock_file){"model.safetensors.index.json", index};
        assert_refused(resolve(), WK_ERROR_FORMAT, "model.safetensors.index.json");
        assert_int_equal(mock_count("escaped") + mock_count("/b "), 0);
    }
    assert_refused(wk_hub_resolve("org/model/../../../x.gguf", NULL), WK_ERROR_IO, "not a model's name");
    assert_int_equal(count_entries(scratch_path("")), 1);
}

TEST(the_token_goes_to_the_hub_alone) {
    start();
    mock.token = "secret";
    put_text("token", "secret\r\n");
    mock.refusals[0] = "307 Moved\r\nLocation: /org/model/resolve/main/config.json";
    assert_resolves();
    assert_int_equal(mock_count("secret"), mock_count("hub "));
    assert_int_equal(mock_count("store GET /model.safetensors - 0"), 1);
    setenv("HF_TOKEN", "wrong", 1);
    assert_refused(wk_hub_file("org/model", "a.txt", NULL), WK_ERROR_IO, "check your token");
    wk_hub_options options = WK_HUB_DEFAULTS;
    options.token = "a\r\nHeader: b";
    assert_refused(wk_hub_file("org/model", "a.txt", &options), WK_ERROR_ARGUMENT, "token");
    options.token = "secret";
    assert_null(wk_hub_file("org/model", "a.txt", &options));
}

TEST(passing_failures_are_retried) {
    start();
    mock.refusals[0] = "408 Timeout";
    mock.refusals[1] = "429 Too Many";
    assert_ok(wk_hub_file("org/model", "config.json", NULL));
    mock.refused = "store";
    mock.refusals[0] = "503 Unavailable";
    assert_resolves();
    assert_int_equal(mock_count("store"), 2);
}

TEST(a_429_is_waited_out_for_as_long_as_it_asks) {
    start();
    mock.refusals[0] = "429 Too Many\r\nRetry-After: 1";
    double started = clock_seconds();
    assert_resolves();
    assert_true(clock_seconds() - started >= 1);
}

TEST(retries_end) {
    start();
    for (int i = 0; i < 7; i++) mock.refusals[i] = "500 Broken";
    assert_refused(resolve(), WK_ERROR_IO, "HTTP 500");
    assert_int_equal(mock_count("\n"), 5);
}

TEST(a_broken_download_resumes_as_long_as_it_advances) {
    start();
    mock.cut_after = 6;
    mock.cuts = 5;
    assert_resolves();
    assert_int_equal(mock_count("store"), 6);
    assert_int_equal(mock_count("store GET /model.safetensors - 30"), 1);
}

TEST(any_partial_file_leads_to_the_right_bytes) {
    static const struct {
        const char *partial, *refusal;
        bool ignores_range;
        int requests;
    } cases[] = {{"01234", NULL, false, 1}, {"01234", NULL, true, 1},         {"wrong", NULL, false, 2},
                 {WEIGHTS, NULL, false, 0}, {WEIGHTS "more", NULL, false, 1}, {"01234", "416 No Range", false, 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start();
        mock.ignores_range = cases[i].ignores_range;
        mock.refused = "store";
        mock.refusals[0] = cases[i].refusal;
        file_remove(scratch_path(REPOSITORY "blobs/" WEIGHTS_SUM));
        put_text(PARTIAL, cases[i].partial);
        assert_resolves();
        assert_int_equal(mock_count("store"), cases[i].requests);
    }
}

TEST(a_wrong_checksum_leaves_nothing) {
    start();
    mock.files[CONFIG_FILE] = (mock_file){"config.json", "[]", CONFIG_SUM};
    mock.files[WEIGHTS_FILE] = (mock_file){"model.safetensors", "other bytes", WEIGHTS_SUM};
    assert_refused(resolve(), WK_ERROR_IO, "config.json", "checksum");
    assert_refused(wk_hub_file("org/model", "model.safetensors", NULL), WK_ERROR_IO, "model.safetensors", "checksum");
    assert_int_equal(count_entries(scratch_path(REPOSITORY "blobs")), 0);
    assert_false(exists(SNAPSHOT));
}

/* ---- Progress, locks and faults ---- */

static bool stop_when_bytes_come(const wk_hub_progress *progress, void *user) {
    *(wk_hub_progress *)user = *progress;
    return progress->done == 0;
}

TEST(a_cancelled_download_resumes) {
    start();
    mock.cut_after = 10;
    mock.cuts = 1;
    wk_hub_progress seen = {0};
    wk_hub_options options = {sizeof options, .progress = stop_when_bytes_come, .user = &seen};
    assert_refused(wk_hub_file("org/model", "model.safetensors", &options), WK_ERROR_CANCELLED, "model.safetensors");
    assert_true(seen.done > 0 && seen.done <= 10 && seen.total == strlen(WEIGHTS));
    assert_int_equal(strlen(text_in(PARTIAL)), seen.done);
    assert_resolves();
    assert_int_equal(mock_count("store GET /model.safetensors - 0"), 1);
}

static bool stop_at_once(const wk_hub_progress *progress, void *user) { return (void)progress, (void)user, false; }

TEST(a_held_lock_is_waited_for) {
    start();
    open_file lock;
    assert_ok(file_open_lock(&lock, put_text("hub/.locks/models--org--model/" CONFIG_SUM ".lock", ""), "test"));
    assert_true(file_try_lock(&lock));
    wk_hub_options options = {sizeof options, .progress = stop_at_once};
    assert_refused(wk_hub_resolve("org/model", &options), WK_ERROR_CANCELLED, "config.json");
    assert_false(exists(REPOSITORY "blobs"));
    file_close(&lock);
    assert_resolves();
}

static void *resolve_on_thread(void *unused) { return (void)unused, resolve(); }

TEST(threads_download_each_file_once) {
    start();
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_create(&threads[i], NULL, resolve_on_thread, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *path;
        pthread_join(threads[i], &path);
        assert_ends(path, SNAPSHOT);
        wk_release(path);
    }
    assert_int_equal(mock_count("store"), 1);
}

/* Both are started before the hub is, so that neither inherits a lock of its thread. */
TEST(two_processes_download_each_file_once) {
    start();
    mock_stop();
    int gate[2];
    pid_t children[2];
    char endpoint[64] = "";
    assert_int_equal(pipe(gate), 0);
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        if ((children[i] = fork()) != 0) continue;
        if (read(gate[0], endpoint, sizeof endpoint) == sizeof endpoint) setenv("HF_ENDPOINT", endpoint, 1);
        _exit(wk_failed(resolve()));
    }
    start();
    mock.cut_after = 10; /* the one with the lock holds it through a pause */
    mock.cuts = 1;
    snprintf(endpoint, sizeof endpoint, "%s", getenv("HF_ENDPOINT"));
    for (size_t i = 0; i < COUNT_OF(children); i++)
        assert_int_equal(write(gate[1], endpoint, sizeof endpoint), sizeof endpoint);
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        int status = -1;
        assert_true(waitpid(children[i], &status, 0) == children[i] && status == 0);
    }
    close(gate[0]);
    close(gate[1]);
    assert_int_equal(mock_count("HEAD /org/model/resolve/" COMMIT_ONE "/model.safetensors"), 2);
    assert_int_equal(mock_count("store"), 2);
    assert_int_equal(mock_count("store GET /model.safetensors - 10"), 1);
    assert_resolves();
}

/* The system's own limit on a file's size stands for the disk: a write is cut short, and the next would raise
 * SIGXFSZ. */
TEST(a_full_disk_is_an_error_and_the_download_resumes) {
    start();
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){20, usual.rlim_max}), 0);
    wk_text *result = resolve();
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_refused(result, WK_ERROR_IO, "cannot write", ".incomplete");
    assert_false(exists(SNAPSHOT "/model.safetensors") || exists(REPOSITORY "refs/main"));
    assert_resolves();
    assert_int_equal(mock_count("store GET /model.safetensors - 20"), 1);
}

/* Each run has a new cache, and after a fault a second call must still end with the right bytes. */
static const void *resolve_afresh(void *cache) {
    char *digits = (char *)cache + strlen(cache) - 1;
    for (; *digits == '9'; digits--) *digits = '0';
    ++*digits;
    wk_hub_options options = {sizeof options, .cache = cache};
    wk_text *first = wk_hub_file("org/model", "model.safetensors", &options);
    if (!wk_failed(first)) return first;
    assert_string_equal(wk_text_data(content_of(wk_text_data(wk_hub_file("org/model", "model.safetensors", &options)))),
                        WEIGHTS);
    return first;
}

TEST(faults_give_clean_errors_and_a_cache_that_recovers) {
    start();
    char *cache = (char *)scratch_path("0000");
    fault_kind kinds[] = {FAULT_ALLOCATE, FAULT_OPEN, FAULT_WRITE, FAULT_SYNC, FAULT_RENAME};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) assert_true(sweep_faults(kinds[i], resolve_afresh, cache) > 0);
    mock_stop();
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
        CASE(refusals_are_explained),
        CASE(pytorchs_weights_serve_where_there_are_no_safetensors),
        CASE(etags_and_commits_cannot_lead_out_of_the_cache),
        CASE(an_index_cannot_name_a_shard_outside_the_cache),
        CASE(the_token_goes_to_the_hub_alone),
        CASE(passing_failures_are_retried),
        CASE(a_429_is_waited_out_for_as_long_as_it_asks),
        CASE(retries_end),
        CASE(a_broken_download_resumes_as_long_as_it_advances),
        CASE(any_partial_file_leads_to_the_right_bytes),
        CASE(a_wrong_checksum_leaves_nothing),
        CASE(a_cancelled_download_resumes),
        CASE(a_held_lock_is_waited_for),
        CASE(threads_download_each_file_once),
        CASE(two_processes_download_each_file_once),
        CASE(a_full_disk_is_an_error_and_the_download_resumes),
        CASE(faults_give_clean_errors_and_a_cache_that_recovers),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
