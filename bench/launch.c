/* launch PROGRAM [ARGUMENT...] runs a program, and then prints its seconds and peak resident bytes to standard error.
 * Linux starts a child's peak at its parent's size, so a process that holds PyTorch cannot measure one itself. */
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#ifdef __APPLE__
enum { PEAK_UNIT = 1 };
#else
enum { PEAK_UNIT = 1024 };
#endif

extern char **environ;

int main(int count, char **arguments) {
    if (count < 2) return 2;
    struct timespec start, end;
    struct rusage usage;
    pid_t child;
    int status;
    clock_gettime(CLOCK_MONOTONIC, &start);
    int error = posix_spawnp(&child, arguments[1], NULL, NULL, arguments + 1, environ);
    if (error) fprintf(stderr, "%s\n", strerror(error));
    if (error || wait4(child, &status, 0, &usage) < 0 || status) return 1;
    clock_gettime(CLOCK_MONOTONIC, &end);
    fprintf(stderr, "\n%.6f %lld\n", (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) * 1e-9,
            (long long)usage.ru_maxrss * PEAK_UNIT);
    return 0;
}
