#include "bench/cores.h"

#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

/* The mask is read once, before any hold has narrowed it. */
static const cpu_set_t *usable_mask(void) {
    static cpu_set_t mask;
    if (CPU_COUNT(&mask) == 0 && sched_getaffinity(0, sizeof mask, &mask) != 0)
        err(1, "sched_getaffinity");
    return &mask;
}

size_t cores_usable(void) {
    return (size_t)CPU_COUNT(usable_mask());
}

/* A physical core goes by the number of its first logical one. Without a topology, each stands alone. */
static size_t physical_core_of(size_t core) {
    char path[96];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list", core);
    FILE *file = fopen(path, "r");
    if (!file)
        return core;
    char siblings[32];
    size_t first = fgets(siblings, sizeof siblings, file) ? strtoul(siblings, NULL, 10) : core;
    fclose(file);
    return first;
}

/* Each pass takes at most one more logical core from every physical one. */
static void choose_more(cpu_set_t *chosen, size_t count) {
    cpu_set_t visited;
    CPU_ZERO(&visited);
    for (size_t core = 0; core < CPU_SETSIZE && (size_t)CPU_COUNT(chosen) < count; core++) {
        if (!CPU_ISSET(core, usable_mask()) || CPU_ISSET(core, chosen))
            continue;
        size_t physical = physical_core_of(core);
        if (!CPU_ISSET(physical, &visited))
            CPU_SET(core, chosen);
        CPU_SET(physical, &visited);
    }
}

/* Returns whether the thread's mask changed. A thread may end at any moment, which is no error. */
static bool move_thread(pid_t thread, const cpu_set_t *mask) {
    cpu_set_t before;
    cpu_set_t after;
    if (sched_getaffinity(thread, sizeof before, &before) == 0 &&
        sched_setaffinity(thread, sizeof *mask, mask) == 0 &&
        sched_getaffinity(thread, sizeof after, &after) == 0)
        return !CPU_EQUAL(&before, &after);
    if (errno != ESRCH)
        err(1, "cannot set the cores of thread %d", thread);
    return false;
}

static bool move_listed_threads(const cpu_set_t *mask) {
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        err(1, "cannot list the threads");
    bool moved = false;
    for (const struct dirent *entry; (entry = readdir(threads));) {
        uint64_t thread;
        if (parse_whole_number(entry->d_name, &thread))
            moved |= move_thread((pid_t)thread, mask);
    }
    closedir(threads);
    return moved;
}

/* A thread that starts during a pass may inherit the old mask, so the passes go on until none moves. */
static void move_all_threads(const cpu_set_t *mask) {
    while (move_listed_threads(mask))
        continue;
}

void cores_hold(size_t count) {
    size_t wanted = count < cores_usable() ? count : cores_usable();
    cpu_set_t chosen;
    CPU_ZERO(&chosen);
    while ((size_t)CPU_COUNT(&chosen) < wanted)
        choose_more(&chosen, wanted);
    move_all_threads(&chosen);
}

void cores_restore(void) {
    move_all_threads(usable_mask());
}
