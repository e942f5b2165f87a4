/* The thread pool, the count of CPUs, and recycled blocks. */
#include "base/allowance.h"
#include "base/blocks.h"
#include "base/parallel.h"
#include "support/support.h"
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TASKS = 200, SCRATCH = 1000 };

typedef struct {
    _Atomic int runs[TASKS], faults;
} tally;

static void count_run(void *context, int64_t task, void *scratch) {
    tally *t = context;
    volatile unsigned char *bytes = scratch;
    for (int i = 0; i < SCRATCH; i++) bytes[i] = (unsigned char)task;
    for (int i = 0; i < SCRATCH; i++) t->faults += bytes[i] != (unsigned char)task;
    t->faults += (uintptr_t)scratch % 64 != 0;
    t->runs[task]++;
}

static bool each_task_runs_once(int64_t count) {
    tally t = {0};
    bool fine = parallel_run(count, SCRATCH, count_run, &t) && !t.faults;
    for (int i = 0; i < TASKS; i++) fine &= t.runs[i] == (i < count);
    return fine;
}

TEST(each_task_runs_once_with_its_own_scratch) {
    const int counts[] = {1, 2, 7, 3, 1};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        wk_set_threads(counts[i]);
        assert_int_equal(wk_get_threads(), counts[i]);
        for (int64_t count = 0; count <= TASKS; count += 1 + count / 4) assert_true(each_task_runs_once(count));
    }
}

/* Every task waits for all the others, so they finish only if each has a thread. */
static void meet(void *context, int64_t task, void *scratch) {
    (void)task, (void)scratch;
    _Atomic int *missing = context;
    --*missing;
    while (*missing) nanosleep(&(struct timespec){0, 100000}, NULL);
}

static void run_together(int threads) {
    _Atomic int missing = threads;
    wk_set_threads(threads);
    alarm(60);
    parallel_run(threads, 0, meet, &missing);
    alarm(0);
}

TEST(sleeping_workers_wake) {
    const int counts[] = {4, 2, 5, 3, 5};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        run_together(counts[i]);
        nanosleep(&(struct timespec){0, 20000000}, NULL);
    }
    assert_true(each_task_runs_once(TASKS));
}

static void *call_many_times(void *fine) {
    for (int i = 0; i < 20; i++) *(bool *)fine &= each_task_runs_once(1 + i);
    return NULL;
}

TEST(more_callers_than_slots_are_served) {
    enum { CALLERS = 12 };
    pthread_t threads[CALLERS];
    bool fine[CALLERS];
    wk_set_threads(3);
    for (int i = 0; i < CALLERS; i++) {
        fine[i] = true;
        assert_int_equal(pthread_create(&threads[i], NULL, call_many_times, &fine[i]), 0);
    }
    for (int i = 0; i < CALLERS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < CALLERS; i++) assert_true(fine[i]);
}

static void nest(void *context, int64_t task, void *scratch) {
    (void)task, (void)scratch;
    *(_Atomic int *)context += each_task_runs_once(5);
}

TEST(a_task_may_call_the_pool) {
    _Atomic int fine = 0;
    wk_set_threads(3);
    assert_true(parallel_run(9, 0, nest, &fine));
    assert_int_equal(fine, 9);
}

TEST(the_pool_works_after_fork) {
    run_together(3);
    pid_t child = fork();
    if (child == 0) {
        run_together(3);
        wk_tensor *big = wk_ones(WK_DIMS(300, 300), WK_F32, NULL);
        _exit(wk_item(wk_amax(wk_matmul(big, big), WK_ALL_DIMS, false)) == 300 ? 0 : 1);
    }
    int outcome;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_true(WIFEXITED(outcome) && WEXITSTATUS(outcome) == 0);
}

TEST(without_scratch_space_nothing_runs) {
    tally t = {0};
    wk_set_threads(2);
    fault_arm(FAULT_ALLOCATE, 1);
    assert_false(parallel_run(4, SCRATCH, count_run, &t));
    assert_int_equal(t.runs[0], 0);
    assert_true(each_task_runs_once(4));
}

static void write_text(const char *name, const char *text) {
    FILE *file = fopen(scratch_path(name), "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

TEST(the_tightest_cgroup_quota_counts) {
    const char *mount = scratch_path("");
    assert_int_equal(mkdir(scratch_path("a"), 0700), 0);
    assert_int_equal(mkdir(scratch_path("a/b"), 0700), 0);
    write_text("a/b/cpu.max", "max 100000\n");
    assert_int_equal(cgroup_limit(CGROUP_CPUS, mount, "/a/b"), 0);
    write_text("a/cpu.max", "250000 100000\n");
    assert_int_equal(cgroup_limit(CGROUP_CPUS, mount, "/a/b"), 3);
    write_text("cpu.cfs_quota_us", "50000\n");
    write_text("cpu.cfs_period_us", "100000\n");
    assert_int_equal(cgroup_limit(CGROUP_CPUS, mount, "/a/b"), 1);
    assert_in_range(usable_cpus(), 1, sysconf(_SC_NPROCESSORS_ONLN));

    write_text("a/b/memory.max", "max\n");
    assert_int_equal(cgroup_limit(CGROUP_MEMORY, mount, "/a/b"), 0);
    write_text("memory.limit_in_bytes", "9223372036854771712\n");
    write_text("a/memory.max", "8589934592\n");
    assert_int_equal(cgroup_limit(CGROUP_MEMORY, mount, "/a/b"), INT64_C(8) << 30);
    assert_in_range(usable_memory(), 1, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

TEST(blocks_are_aligned_and_recycled) {
    for (size_t bytes = 0; bytes < 3000000; bytes += 1 + bytes / 3) {
        char *first = block_allocate(bytes);
        uintptr_t address = (uintptr_t)first;
        assert_true(first && address % BLOCK_ALIGNMENT == 0);
        memset(first, 1, bytes);
        block_free(first, bytes);
        char *second = block_allocate(bytes);
        if (RECYCLE_BLOCKS) assert_int_equal((uintptr_t)second, address);
        block_free(second, bytes);
    }
    block_trim();
    assert_null(block_allocate(SIZE_MAX));
    assert_null(memory_zeroed(SIZE_MAX / 2, 4));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(each_task_runs_once_with_its_own_scratch),
        CASE(sleeping_workers_wake),
        CASE(more_callers_than_slots_are_served),
        CASE(a_task_may_call_the_pool),
        CASE(the_pool_works_after_fork),
        CASE(without_scratch_space_nothing_runs),
        CASE(the_tightest_cgroup_quota_counts),
        CASE(blocks_are_aligned_and_recycled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
