/* How many CPUs the process may really use. */
#pragma once

/* At least 1: the online CPUs, within the affinity mask and the cgroup's quota where the system has those. */
int usable_cpus(void);

/* The whole CPUs, rounded up, that the tightest quota from the cgroup `group` ("/a/b") up to the root allows, in a
 * cgroup file system at `mount`; 0 if there is no quota. */
int cgroup_cpu_quota(const char *mount, const char *group);
