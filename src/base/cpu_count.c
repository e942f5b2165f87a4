/* How many CPUs the process may really use. */
#ifdef __linux__
#define _GNU_SOURCE
#include <sched.h>
#endif
#include "base/cpu_count.h"
#include "base/integers.h"
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_LIMIT = 4096 };

/* These kernel files are only hints, so any trouble just means "no quota". */
static bool read_hint(const char *folder, const char *name, char text[TEXT_LIMIT]) {
    char path[TEXT_LIMIT];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= TEXT_LIMIT) return false;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    ssize_t length = read(file, text, TEXT_LIMIT - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static int64_t quota_in(const char *folder) {
    char text[TEXT_LIMIT], *rest;
    int64_t quota = 0, period = 0;
    if (read_hint(folder, "cpu.max", text)) { /* version 2: "QUOTA PERIOD" or "max PERIOD" */
        quota = strtoll(text, &rest, 10);
        period = strtoll(rest, NULL, 10);
    } else if (read_hint(folder, "cpu.cfs_quota_us", text)) { /* version 1: -1 for none */
        quota = strtoll(text, NULL, 10);
        if (read_hint(folder, "cpu.cfs_period_us", text)) period = strtoll(text, NULL, 10);
    }
    return quota > 0 && period > 0 ? smaller(divide_up(quota, period), INT_MAX) : 0;
}

int cgroup_cpu_quota(const char *mount, const char *group) {
    char folder[TEXT_LIMIT];
    if (snprintf(folder, sizeof folder, "%s%s", mount, group) >= TEXT_LIMIT) return 0;
    int64_t tightest = 0;
    for (char *below = folder + strlen(mount);;) {
        int64_t quota = quota_in(folder);
        if (quota && (!tightest || quota < tightest)) tightest = quota;
        char *slash = strrchr(below, '/');
        if (!slash) return (int)tightest;
        *slash = '\0';
    }
}

#ifdef __linux__
static int64_t within_linux_limits(int64_t count) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);

    /* Each line is "ID:CONTROLLERS:GROUP"; version 2 lists no controllers. */
    char text[TEXT_LIMIT], *position;
    if (!read_hint("/proc/self", "cgroup", text)) return count;
    for (char *line = strtok_r(text, "\n", &position); line; line = strtok_r(NULL, "\n", &position)) {
        char *controllers = strchr(line, ':'), *group = controllers ? strchr(controllers + 1, ':') : NULL;
        if (!group) continue;
        bool unified = group == controllers + 1;
        if (!unified && !strstr(line, "cpu,") && !strstr(line, "cpu:")) continue;
        int quota = cgroup_cpu_quota(unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu", group + 1);
        if (quota) count = smaller(count, quota);
    }
    return count;
}
#endif

int usable_cpus(void) {
    int64_t count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    count = within_linux_limits(count);
#endif
    return (int)larger(count, 1);
}
