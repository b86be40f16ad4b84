/* A pool's programs: found in memory, loaded from the disk cache, compiled, or adopted from the caller.
 *
 * A program enters the list before it is built, and no lock is held while it is. So a caller waits only for a
 * build of the very program that it asks for. If that build fails, the caller builds it again itself, and so
 * gets the compiler's log. */
#ifndef LIB_PROGRAM_PROGRAMS_H
#define LIB_PROGRAM_PROGRAMS_H

#include "lib/base/event_count.h"
#include "lib/program/program.h"

struct programs {
    const struct device *device;
    char *folder; /* This holds the disk cache, or is null. */
    _Atomic uint64_t compiled, loaded;
    struct event_count build_ended;

    struct mutex lock; /* This guards the rest. */
    struct link all;   /* The least recently used comes first. */
    size_t count;
};

/* On failure too, call programs_destroy. */
clpool_status programs_init(struct programs *programs, const struct device *device,
                            const clpool_config *config, clpool_error *error);
void programs_close(struct programs *programs);
void programs_destroy(struct programs *programs);

/* Both give the kernel with one reference. */
clpool_status programs_get_kernel(struct programs *programs, const clpool_source *source, const char *name,
                                  struct kernel **kernel, clpool_error *error);
clpool_status programs_adopt_kernel(struct programs *programs, cl_kernel own, struct kernel **kernel,
                                    clpool_error *error);

#endif
