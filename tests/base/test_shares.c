/* Tasks in shares. */
#include "base/shares.h"
#include "support/support.h"
#include <time.h>
#include <unistd.h>

enum { TASKS = 200 };

static void count_run(void *context, int64_t task, void *scratch) {
    _Atomic int *runs = context;
    volatile int64_t *mark = scratch;
    *mark = task;
    runs[task] += *mark == task ? 1 : TASKS;
}

TEST(each_task_runs_once) {
    const int threads[] = {1, 2, 7, 3, 70};
    for (size_t t = 0; t < COUNT_OF(threads); t++) {
        wk_set_threads(threads[t]);
        for (int64_t count = 0; count <= TASKS; count += 1 + count / 4) {
            _Atomic int runs[TASKS] = {0};
            assert_true(run_in_shares(count, sizeof(int64_t), count_run, runs));
            for (int i = 0; i < TASKS; i++) assert_int_equal(runs[i], i < count);
        }
    }
}

typedef struct {
    _Atomic int done;
    int64_t order[TASKS];
} record;

static void first_waits_for_the_rest(void *context, int64_t task, void *scratch) {
    (void)scratch;
    record *r = context;
    while (task == 0 && r->done < TASKS - 1) nanosleep(&(struct timespec){0, 100000}, NULL);
    r->order[r->done++] = task;
}

TEST(a_thread_does_its_own_share_and_then_a_late_one_from_the_far_end) {
    record r = {0};
    wk_set_threads(2);
    alarm(60);
    assert_true(run_in_shares(TASKS, 0, first_waits_for_the_rest, &r));
    alarm(0);
    for (int i = 0; i < TASKS; i++) assert_int_equal(r.order[i], i < TASKS / 2 ? TASKS / 2 + i : TASKS - 1 - i);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(each_task_runs_once),
        CASE(a_thread_does_its_own_share_and_then_a_late_one_from_the_far_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
