/* launch PROGRAM [ARGUMENT...] runs a program, and then prints its seconds and peak resident bytes to standard error.
 * Linux starts a child's peak at its parent's size, so a process that holds PyTorch cannot measure one itself. */
#include "clock.h"
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#ifdef __APPLE__
enum { PEAK_UNIT = 1 };
#else
enum { PEAK_UNIT = 1024 };
#endif

extern char **environ;

int main(int count, char **arguments) {
    if (count < 2) return 2;
    struct rusage usage;
    pid_t child;
    int status;
    double start = now();
    int error = posix_spawnp(&child, arguments[1], NULL, NULL, arguments + 1, environ);
    if (error) fprintf(stderr, "%s\n", strerror(error));
    if (error || wait4(child, &status, 0, &usage) < 0 || status) return 1;
    fprintf(stderr, "\n%.6f %lld\n", now() - start, (long long)usage.ru_maxrss * PEAK_UNIT);
    return 0;
}
