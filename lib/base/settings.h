/* A pool's settings: the caller's configuration, then the environment, then the defaults. */
#ifndef LIB_BASE_SETTINGS_H
#define LIB_BASE_SETTINGS_H

#include "clpool.h"

enum { MAX_WORKERS = 64, MAX_COMPUTE_STREAMS = 64 };

/* Fills every field left zero, except those whose default depends on the device: `device`, `transfer`,
 * `workers` and `budget`. The strings it sets point into the environment. */
clpool_status settings_complete(clpool_config *config, clpool_error *error);

/* Gives the folder for compiled programs, for host_free, or null if there is none. */
clpool_status settings_cache_folder(const clpool_config *config, char **folder, clpool_error *error);

#endif
