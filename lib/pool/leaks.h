/* Counting and describing live handles and tokens. */
#ifndef LIB_POOL_LEAKS_H
#define LIB_POOL_LEAKS_H

#include "lib/base/text.h"
#include "lib/pool/pool.h"

struct leak_survey {
    uint64_t since;
    struct text report; /* This gets a line for each. */
    uint64_t counts[HANDLE_KINDS];
    uint64_t total;
};

/* Adds the children of `pool`, or with null everything in the process. */
void leaks_survey(const struct pool *pool, struct leak_survey *survey);

/* Prints the pool's live children, and its own handle too if `with_pool`. It prints nothing if there are
 * none. */
void leaks_print(const struct pool *pool, bool with_pool, const char *when);

#endif
