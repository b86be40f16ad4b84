/* Checking a pool's lists against its accounts. */
#ifndef LIB_INSPECT_VALIDATE_H
#define LIB_INSPECT_VALIDATE_H

#include "lib/pool/pool.h"

clpool_status validate_pool(struct pool *pool, clpool_error *error);

#endif
