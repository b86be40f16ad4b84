/* Registering memory, and telling which route it then takes. */
#ifndef TESTS_SUPPORT_REGISTERED_H
#define TESTS_SUPPORT_REGISTERED_H

#include "tests/support/pools.h"

/* Skips the test on a driver that is not known to pin memory in place. */
void need_pinning(void);

typedef struct registered {
    clpool_registration *handle;
    uint32_t is_pinned;
} registered;

/* The handle is released when the test ends. `submit` may be null. */
registered register_range(clpool_pool *pool, const void *data, uint64_t bytes, const clpool_submit *submit);

/* Keeps the registration until the test ends, if there is one. Errors go to ERR. */
clpool_status try_register(clpool_pool *pool, const void *data, uint64_t bytes, const clpool_submit *submit);

/* Uploads the range as lent memory, checks what arrives, and tells whether it counted as pinned. */
bool uploads_pinned(clpool_pool *pool, const void *data, uint64_t bytes);

/* The same for a download of new contents into the range. */
bool downloads_pinned(clpool_pool *pool, void *data, uint64_t bytes);

#endif
