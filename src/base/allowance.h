/* How many CPUs and how much memory the process may really use. */
#pragma once
#include <stdint.h>

/* At least 1: the online CPUs, within the affinity mask and the cgroup's quota where the system has those. */
int usable_cpus(void);

/* The bytes of the machine's memory, within the cgroup's limit; 0 if the system does not say. */
int64_t usable_memory(void);

/* The bytes at which the kernel would kill the process: the machine's memory and swap space, within the cgroup's limit
 * on memory. 0 on a system whose swap space grows as it is needed. */
int64_t fatal_memory(void);

typedef enum { CGROUP_CPUS /* whole ones, rounded up */, CGROUP_MEMORY /* in bytes */ } cgroup_resource;

/* The tightest limit from the cgroup `group` ("/a/b") up to the root, in a cgroup file system at `mount`; 0 if there is
 * none. */
int64_t cgroup_limit(cgroup_resource resource, const char *mount, const char *group);
