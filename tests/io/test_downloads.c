/* Downloads from a mock hub that refuses, lies, breaks off or is asked twice at once. */
#include "base/clock.h"
#include "hub_setting.h"
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef WICK_HAVE_HUB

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

int main(void) {
    const struct CMUnitTest tests[] = {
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
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else
int main(void) { return 0; } /* test_hub.c has the refusal of a build without the hub */
#endif
