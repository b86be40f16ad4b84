#include "lib/base/cgroup.h"

#include "lib/base/basics.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* This reads one group's own limit. */
typedef uint64_t limit_reader(const char *folder);

/* A file that cannot be read counts as empty. */
static void read_start(const char *path, char *content, size_t capacity) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file >= 0 ? read(file, content, capacity - 1) : 0;
    content[length > 0 ? length : 0] = '\0';
    if (file >= 0)
        close(file);
}

long system_file_numbers(const char *folder, const char *name, long *second) {
    char path[PATH_MAX];
    char content[64] = "";
    if ((size_t)snprintf(path, sizeof path, "%s/%s", folder, name) < sizeof path)
        read_start(path, content, sizeof content);
    char *rest;
    long first = strtol(content, &rest, 10);
    *second = strtol(rest, NULL, 10);
    return first;
}

/* Version 2 has both numbers in one file, and version 1 a file for each. */
static uint64_t own_cores(const char *folder) {
    long period;
    long unused;
    long quota = system_file_numbers(folder, "cpu.max", &period);
    if (quota <= 0 && (quota = system_file_numbers(folder, "cpu.cfs_quota_us", &unused)) > 0)
        period = system_file_numbers(folder, "cpu.cfs_period_us", &unused);
    return quota > 0 && period > 0 ? (uint64_t)(quota / period) : UINT64_MAX;
}

static uint64_t own_memory(const char *folder) {
    long unused;
    long bytes = system_file_numbers(folder, "memory.max", &unused);
    if (bytes <= 0)
        bytes = system_file_numbers(folder, "memory.limit_in_bytes", &unused);
    return bytes > 0 ? (uint64_t)bytes : UINT64_MAX;
}

/* In a container the group's path may not exist, since the mount begins at the container's own group. */
static uint64_t tightest_above(const char *mount, const char *hierarchy, char *group, limit_reader *own) {
    uint64_t limit = UINT64_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char folder[PATH_MAX];
        *end = '\0';
        if ((size_t)snprintf(folder, sizeof folder, "%s/%s%s", mount, hierarchy, group) < sizeof folder)
            limit = smaller(limit, own(folder));
    }
    return limit;
}

static bool lists(char *controllers, const char *wanted) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

static uint64_t tightest(struct cgroups groups, const char *controller, limit_reader *own) {
    char content[PATH_MAX];
    read_start(groups.membership, content, sizeof content);
    uint64_t limit = UINT64_MAX;
    /* Each line has a number, the controllers and the group. Version 2 lists no controllers. */
    for (char *rest = content, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && !*controllers)
            limit = smaller(limit, tightest_above(groups.mount, "", line, own));
        else if (line && lists(controllers, controller))
            limit = smaller(limit, tightest_above(groups.mount, controller, line, own));
    }
    return limit;
}

uint64_t cgroup_cores(struct cgroups groups) {
    return tightest(groups, "cpu", own_cores);
}

uint64_t cgroup_memory(struct cgroups groups) {
    return tightest(groups, "memory", own_memory);
}
