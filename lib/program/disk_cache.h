/* Compiled programs on disk. The cache is disposable, so its faults are misses, never errors. */
#ifndef LIB_PROGRAM_DISK_CACHE_H
#define LIB_PROGRAM_DISK_CACHE_H

#include "lib/program/program_key.h"

#include <stddef.h>

/* The payload stored under `key`, for host_free; null if it is absent, damaged or another key's. */
void *disk_cache_load(const char *folder, const struct program_key *key, size_t *bytes);

/* Stores atomically, making the folder if need be, and then keeps the folder within its size bound. */
void disk_cache_store(const char *folder, const struct program_key *key, const void *payload, size_t bytes);

#endif
