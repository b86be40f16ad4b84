#include "lib/base/cores.h"

#include "lib/base/basics.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A file that cannot be read counts as empty. */
static void read_start(const char *path, char *content, size_t capacity) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file >= 0 ? read(file, content, capacity - 1) : 0;
    content[length > 0 ? length : 0] = '\0';
    if (file >= 0)
        close(file);
}

/* Returns the first number of the group's file, and sets `second` to the next. Those that it lacks are 0. */
static long read_numbers(const char *mount, const char *group, const char *name, long *second) {
    char path[PATH_MAX];
    char content[64] = "";
    if ((size_t)snprintf(path, sizeof path, "%s%s/%s", mount, group, name) < sizeof path)
        read_start(path, content, sizeof content);
    char *rest;
    long first = strtol(content, &rest, 10);
    *second = strtol(rest, NULL, 10);
    return first;
}

/* Version 2 has both numbers in one file, and version 1 a file for each. */
static uint64_t own_quota(const char *mount, const char *group) {
    long period;
    long unused;
    long quota = read_numbers(mount, group, "cpu.max", &period);
    if (quota <= 0 && (quota = read_numbers(mount, group, "cpu.cfs_quota_us", &unused)) > 0)
        period = read_numbers(mount, group, "cpu.cfs_period_us", &unused);
    return quota > 0 && period > 0 ? (uint64_t)(quota / period) : UINT64_MAX;
}

/* In a container the path may not exist, since the mount begins at the container's own group. */
static uint64_t tightest_quota(const char *mount, char *group) {
    uint64_t cores = own_quota(mount, group);
    for (char *slash; (slash = strrchr(group, '/'));) {
        *slash = '\0';
        cores = smaller(cores, own_quota(mount, group));
    }
    return cores;
}

static bool lists_cpu(char *controllers) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

uint64_t cores_within_quota(const char *membership, const char *mount) {
    char content[PATH_MAX];
    char cpu_mount[128];
    read_start(membership, content, sizeof content);
    (void)snprintf(cpu_mount, sizeof cpu_mount, "%s/cpu", mount);
    uint64_t cores = UINT64_MAX;
    /* Each line has a number, the controllers and the group. Version 2 lists no controllers. */
    for (char *rest = content, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && !*controllers)
            cores = smaller(cores, tightest_quota(mount, line));
        else if (line && lists_cpu(controllers))
            cores = smaller(cores, tightest_quota(cpu_mount, line));
    }
    return cores;
}

uint32_t cores_usable(void) {
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                     : sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t quota = cores_within_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return (uint32_t)larger(1, smaller(cores > 0 ? (uint64_t)cores : 1, quota));
}

/* Linux gives it in KiB. */
uint64_t cores_cache_bytes(void) {
    long unused;
    return (uint64_t)read_numbers("/sys/devices/system/cpu", "/cpu0/cache/index3", "size", &unused) * KIB;
}
