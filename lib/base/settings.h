/* A pool's settings: the caller's configuration, then the environment, then the defaults. */
#ifndef LIB_BASE_SETTINGS_H
#define LIB_BASE_SETTINGS_H

#include "clpool.h"

#include <limits.h>
#include <stdbool.h>

enum { MAX_WORKERS = 64, MAX_COMPUTE_STREAMS = 64 };

struct settings {
    /* Every field is filled, except those whose default depends on the device: `device`, `transfer`,
     * `workers` and `budget`. Its strings point into this record. */
    clpool_config config;
    double budget_percent; /* While `budget` is 0, it is to be this much of the device's memory. */
    bool trace_is_variable, allocation_trace_is_variable; /* These names came from the environment. */
    char device[PATH_MAX], cache[PATH_MAX], trace[PATH_MAX], allocation_trace[PATH_MAX];
};

/* Completes the settings, whose `config` is as the caller gave it. */
clpool_status settings_complete(struct settings *settings, clpool_error *error);

uint64_t settings_percent_of(double percent, uint64_t bytes);

/* Gives the folder for compiled programs, for host_free, or null if there is none. */
clpool_status settings_cache_folder(const clpool_config *config, char **folder, clpool_error *error);

#endif
