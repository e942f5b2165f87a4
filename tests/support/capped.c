/* Running a part of a test in a child process, under caps on memory and CPU time. */
#include "support/capped.h"
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A child that blocks uses no CPU time. One that merely shares a busy machine must not be taken for it. */
enum { WALL_SECONDS_PER_CPU_SECOND = 30 };

/* Gives 0 where the system does not say; such a system does not enforce the cap either. */
static rlim_t address_space_in_use(void) {
    char pages[64] = "";
    FILE *sizes = fopen("/proc/self/statm", "r");
    if (!sizes) return 0;
    if (!fgets(pages, sizeof pages, sizes)) pages[0] = '\0';
    fclose(sizes);
    return strtoull(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE);
}

static void cap(int resource, rlim_t most) {
    struct rlimit limit;
    assert_int_equal(getrlimit(resource, &limit), 0);
    if (most < limit.rlim_cur) limit.rlim_cur = most;
    assert_int_equal(setrlimit(resource, &limit), 0);
}

static _Noreturn void be_child(void (*work)(const void *), const void *context, unsigned megabytes, unsigned seconds) {
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* or a failed assertion would go on to the next test, in the child */
    wk_set_threads(1);                   /* each thread's stack and heap would count against the cap */
    block_trim();
    rlim_t in_use = address_space_in_use();
    if (in_use && !UNDER_SANITIZER) cap(RLIMIT_AS, in_use + ((rlim_t)megabytes << 20));
    cap(RLIMIT_CORE, 0);
    cap(RLIMIT_CPU, seconds);
    alarm(seconds * WALL_SECONDS_PER_CPU_SECOND);

    size_t handles = wk_live_handles();
    wk_scope scope = wk_scope_begin();
    work(context);
    wk_scope_end(scope);
    assert_int_equal(wk_live_handles(), handles);
    if (UNDER_SANITIZER) _exit(0); /* the leak check cannot see what the parent's other threads hold */
    exit(0);                       /* which writes the counts of a coverage build */
}

void check_capped(void (*work)(const void *context), const void *context, unsigned megabytes, unsigned seconds,
                  const char *file, int line) {
    if (UNDER_SANITIZER) seconds *= 10;
    scratch_path(""); /* the folder must be the parent's, to be removed */
    fflush(NULL);
    pid_t child = fork();
    if (child < 0) fail_at(file, line, "cannot start a child: %s", strerror(errno));
    if (child == 0) be_child(work, context, megabytes, seconds);

    int status;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR) fail_at(file, line, "cannot wait for the child: %s", strerror(errno));
    int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (signal_number == SIGXCPU) fail_at(file, line, "the child took more than %u s of CPU time", seconds);
    if (signal_number == SIGALRM) fail_at(file, line, "the child blocked");
    if (signal_number) fail_at(file, line, "the child ended by the signal \"%s\"", strsignal(signal_number));
    if (WEXITSTATUS(status)) fail_at(file, line, "the child ended with the status %d", WEXITSTATUS(status));
}
