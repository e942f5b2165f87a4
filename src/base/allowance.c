/* What the machine, the affinity mask and the cgroups allow. */
#ifdef __linux__
#define _GNU_SOURCE
#include <sched.h>
#include <sys/sysinfo.h>
#endif
#include "base/allowance.h"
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

static int64_t cpus_in(const char *folder) {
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

/* Version 2 writes "max" for no limit, and version 1 a huge number. */
static int64_t memory_in(const char *folder) {
    char text[TEXT_LIMIT];
    bool found = read_hint(folder, "memory.max", text) || read_hint(folder, "memory.limit_in_bytes", text);
    return found ? larger(strtoll(text, NULL, 10), 0) : 0;
}

static int64_t tighter(int64_t limit, int64_t other) { return limit && other ? smaller(limit, other) : limit + other; }

int64_t cgroup_limit(cgroup_resource resource, const char *mount, const char *group) {
    char folder[TEXT_LIMIT];
    if (snprintf(folder, sizeof folder, "%s%s", mount, group) >= TEXT_LIMIT) return 0;
    int64_t tightest = 0;
    for (char *below = folder + strlen(mount);;) {
        tightest = tighter(tightest, resource == CGROUP_CPUS ? cpus_in(folder) : memory_in(folder));
        char *slash = strrchr(below, '/');
        if (!slash) return tightest;
        *slash = '\0';
    }
}

static int64_t within_own_cgroups(cgroup_resource resource, int64_t amount) {
    static const char *const listed[][2] = {[CGROUP_CPUS] = {"cpu,", "cpu:"}, [CGROUP_MEMORY] = {"memory,", "memory:"}};
    static const char *const mounts[] = {
        [CGROUP_CPUS] = "/sys/fs/cgroup/cpu", [CGROUP_MEMORY] = "/sys/fs/cgroup/memory"};
    /* Each line is "ID:CONTROLLERS:GROUP"; version 2 lists no controllers. */
    char text[TEXT_LIMIT], *position;
    if (!read_hint("/proc/self", "cgroup", text)) return amount;
    for (char *line = strtok_r(text, "\n", &position); line; line = strtok_r(NULL, "\n", &position)) {
        char *controllers = strchr(line, ':'), *group = controllers ? strchr(controllers + 1, ':') : NULL;
        if (!group) continue;
        bool unified = group == controllers + 1;
        if (unified || strstr(line, listed[resource][0]) || strstr(line, listed[resource][1]))
            amount = tighter(amount, cgroup_limit(resource, unified ? "/sys/fs/cgroup" : mounts[resource], group + 1));
    }
    return amount;
}

int usable_cpus(void) {
    int64_t count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
#endif
    return (int)within_own_cgroups(CGROUP_CPUS, larger(count, 1));
}

int64_t usable_memory(void) {
    return within_own_cgroups(CGROUP_MEMORY, larger(sysconf(_SC_PHYS_PAGES), 0) * larger(sysconf(_SC_PAGESIZE), 0));
}

int64_t fatal_memory(void) {
#ifdef __linux__
    struct sysinfo facts;
    if (sysinfo(&facts) == 0)
        return within_own_cgroups(CGROUP_MEMORY, ((int64_t)facts.totalram + (int64_t)facts.totalswap) * facts.mem_unit);
#endif
    return 0;
}
