/* WICK_PROFILE. It is read once and reports at exit, so each test runs this program again with a piece of work. */
#include "base/file.h"
#include "io/json.h"
#include "support/support.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 4, TURNS = 500, PAUSE_MS = 30 };

#define ODD_NAME "my \"slow\"\\op"

/* ---- The work ---- */

static void *add_in_turns(void *unused) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *x = wk_ones(WK_DIMS(256), WK_F32, NULL);
    for (int i = 0; i < TURNS; i++) wk_release(wk_add(x, x));
    wk_scope_end(scope);
    return unused;
}

static void slow_gradient(const wk_list *grads, const wk_list *saved, const bool *needs, wk_tensor **out, void *user) {
    (void)saved, (void)needs, (void)user;
    nanosleep(&(struct timespec){0, PAUSE_MS * 1000000L}, NULL);
    out[0] = wk_neg(wk_list_get(grads, 0));
}

static bool train(void) {
    wk_tensor *a = wk_ones(WK_DIMS(64, 32), WK_F32, NULL), *b = wk_ones(WK_DIMS(32, 128), WK_F32, NULL);
    if (wk_requires_grad_(a, true)) return false;
    wk_tensor *product = wk_matmul(a, b), *same = wk_clone(wk_detach(product));
    wk_custom_gradient rule = WK_CUSTOM_GRADIENT_DEFAULTS;
    rule.name = ODD_NAME;
    rule.backward = slow_gradient;
    wk_list *results = wk_attach_gradient(WK_LIST(same), WK_LIST(product), NULL, &rule);
    return wk_failed(wk_sub(a, b)) && !wk_backward(wk_sum(wk_list_get(results, 0), WK_ALL_DIMS, false));
}

static bool share_threads(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, add_in_turns, NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    return chdir("/") == 0;
}

static bool fork_a_child(void) {
    add_in_turns(NULL);
    pid_t child = fork();
    if (!child) return !wk_failed(wk_zeros(WK_DIMS(2), WK_F32, NULL));
    printf("%ld\n", (long)child);
    return waitpid(child, NULL, 0) == child;
}

static int work(const char *name) {
    wk_scope scope = wk_scope_begin();
    bool fine = strcmp(name, "train") == 0 ? train() : strcmp(name, "fork") == 0 ? fork_a_child() : share_threads();
    wk_scope_end(scope);
    return !fine;
}

/* ---- Reading what it leaves ---- */

static const char *program;

/* All that the work prints, when it runs in the scratch folder. */
static const char *run(const char *setting, const char *name) {
    char command[4096], *whole = realpath(program, NULL);
    snprintf(command, sizeof command, "cd '%s' && WICK_PROFILE='%s' '%s' %s >out 2>&1", scratch_path("."), setting,
             whole, name);
    free(whole);
    assert_int_equal(system(command), 0);
    buffer text = {0};
    assert_ok(file_read_all(scratch_path("out"), 1 << 20, &text, "test"));
    return wk_text_data(buffer_to_text(&text));
}

typedef struct {
    long calls;
    double milliseconds, share;
    char allocated[32], peak[32];
} line;

static line line_of(const char *table, const char *name) {
    char start[64], unit[8], numbers[2][16], units[2][8];
    snprintf(start, sizeof start, "\n%s   ", name);
    const char *at = strstr(table, start);
    if (!at) fail_msg("no line for %s in\n%s", name, table);
    line found;
    assert_int_equal(sscanf(at + strlen(start), "%ld %lf %7s %lf%% %*s %*s %15s %7s %15s %7s", &found.calls,
                            &found.milliseconds, unit, &found.share, numbers[0], units[0], numbers[1], units[1]),
                     8);
    found.milliseconds *= unit[0] == 'n' ? 1e-6 : unit[0] == 'u' ? 1e-3 : unit[0] == 'm' ? 1 : 1e3;
    snprintf(found.allocated, sizeof found.allocated, "%s %s", numbers[0], units[0]);
    snprintf(found.peak, sizeof found.peak, "%s %s", numbers[1], units[1]);
    return found;
}

static const json *events_in(json_document *trace, const char *name) {
    assert_ok(json_read_file(trace, scratch_path(name), "test"));
    return json_get(trace->root, "traceEvents");
}

static const json *next_named(const json *event, const char *name) {
    while (event && !json_equals(json_get(event, "name"), name)) event = json_next(event);
    return event;
}

static double number(const json *event, const char *key) {
    double value = 0;
    assert_true(json_real(json_get(event, key), &value));
    return value;
}

static bool lies_in(const json *inner, const json *outer) {
    return number(inner, "ts") >= number(outer, "ts") &&
           number(inner, "ts") + number(inner, "dur") <= number(outer, "ts") + number(outer, "dur");
}

TEST(it_is_silent_when_off) {
    assert_string_equal(run("", "train"), "");
    assert_string_equal(run("0", "train"), "");
    assert_false(file_exists(scratch_path("0")));
}

TEST(the_table_has_time_and_memory_by_operation) {
    const char *table = run("1", "train");
    line ones = line_of(table, "ones"), product = line_of(table, "matmul");
    assert_int_equal(ones.calls, 2);
    assert_int_equal(product.calls, 1);
    assert_string_equal(product.allocated, "32.0 KiB"); /* 64 * 128 floats, */
    assert_string_equal(product.peak, "56.0 KiB");      /* beside 64 * 32 and 32 * 128 */
    assert_string_equal(line_of(table, "gradient of matmul").allocated, "8.00 KiB");
    assert_int_equal(line_of(table, "sub").calls, 1); /* which failed */
    assert_int_equal(line_of(table, "neg").calls, 1); /* the user's own, inside a gradient */
    assert_true(line_of(table, "gradient of " ODD_NAME).milliseconds >= PAUSE_MS);
    assert_false(file_exists(scratch_path("1")));

    /* No time counts twice: "backward" leaves out its gradients. */
    double shares = 0;
    for (const char *at = strchr(strstr(table, "\noperation") + 1, '\n'); at[1]; at = strchr(at + 1, '\n'))
        if (at[1] != ' ') shares += strtod(strchr(at, '%') - 6, NULL);
    assert_true(fabs(shares - 100) < 1);
}

TEST(a_trace_nests_and_names_the_operands) {
    assert_non_null(strstr(run("trace.json", "train"), "wrote a trace to "));
    json_document trace;
    const json *first = json_first(events_in(&trace, "trace.json"));
    const json *forward = next_named(first, "matmul"), *step = next_named(json_next(forward), "matmul");
    const json *gradient = next_named(first, "gradient of matmul"), *slow = next_named(first, "gradient of " ODD_NAME);
    assert_string_equal(json_string(json_get(json_get(forward, "args"), "operands")),
                        "lhs f32[64, 32], rhs f32[32, 128]");
    assert_true(number(json_get(next_named(forward, "tensors on cpu"), "args"), "bytes") == 56 * 1024);
    assert_true(json_equals(json_get(step, "cat"), "step"));
    assert_true(lies_in(step, gradient) && !lies_in(forward, gradient));
    assert_true(lies_in(gradient, next_named(gradient, "backward")));
    assert_true(number(slow, "dur") >= PAUSE_MS * 1000);
    json_free(&trace);
}

TEST(no_thread_loses_a_call) {
    line added = line_of(run("trace.json", "threads"), "add");
    assert_int_equal(added.calls, THREADS * TURNS);
    assert_string_equal(added.allocated, "1.95 MiB"); /* 1 KiB each */
    json_document trace;
    int counts[THREADS + 1] = {0};
    for (const json *event = json_first(events_in(&trace, "trace.json")); (event = next_named(event, "add"));
         event = json_next(event)) {
        assert_in_range(number(event, "tid"), 1, THREADS);
        counts[(int)number(event, "tid")]++;
    }
    for (int i = 1; i <= THREADS; i++) assert_int_equal(counts[i], TURNS);
    json_free(&trace);
}

TEST(a_child_of_fork_reports_its_own_work) {
    static const char *const settings[] = {"trace.json", "of-%p.json"};
    for (int i = 0; i < 2; i++) {
        const char *said = run(settings[i], "fork");
        assert_true(strstr(said, "\nzeros") && strstr(said, "\nzeros") < strstr(said, "\nadd"));
        char name[64];
        long child = strtol(strchr(strstr(said, "wrote a trace"), '\n'), NULL, 10);
        snprintf(name, sizeof name, i ? "of-%ld.json" : "trace.json.%ld", child);
        json_document trace;
        const json *first = json_first(events_in(&trace, name));
        assert_true(next_named(first, "zeros") && !next_named(first, "add"));
        json_free(&trace);
    }
}

TEST(a_trace_that_cannot_be_written_leaves_the_table) {
    const char *said = run("absent/trace.json", "train");
    assert_int_equal(line_of(said, "matmul").calls, 1);
    assert_true(strstr(said, "the trace is lost") && strstr(said, "absent/trace.json"));
}

int main(int count, char **arguments) {
    if (count > 1) return work(arguments[1]);
    program = arguments[0];
    const struct CMUnitTest tests[] = {
        CASE(it_is_silent_when_off),
        CASE(the_table_has_time_and_memory_by_operation),
        CASE(a_trace_nests_and_names_the_operands),
        CASE(no_thread_loses_a_call),
        CASE(a_child_of_fork_reports_its_own_work),
        CASE(a_trace_that_cannot_be_written_leaves_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
