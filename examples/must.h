/* Error handling for the longer examples: report the cause and stop. */
#ifndef EXAMPLES_MUST_H
#define EXAMPLES_MUST_H

#include <clpool.h>
#include <err.h>

static inline void must(clpool_status status, const clpool_error *error) {
    if (status != CLPOOL_OK)
        errx(1, "%s", error->message);
}

#endif
