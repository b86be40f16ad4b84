/* A pool's statistics, as structs and as JSON. None of it takes the engine's lock. */
#ifndef LIB_INSPECT_STATISTICS_H
#define LIB_INSPECT_STATISTICS_H

#include "lib/base/text.h"
#include "lib/pool/pool.h"

clpool_stats statistics_read(struct pool *pool);

/* Describes the first class in use from `*next` on, and moves `*next` past it. False if there is none. */
bool statistics_next_class(struct pool *pool, uint32_t *next, clpool_class_stats *stats);

clpool_status statistics_write_json(struct pool *pool, struct text *text, clpool_error *error);

/* Adds the largest holders of staging regions to the message of a refusal, as far as there is memory for
 * that. */
void statistics_name_region_holders(struct pool *pool, clpool_error *error);

#endif
