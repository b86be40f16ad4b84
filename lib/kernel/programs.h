/* A pool's programs: found in memory, loaded from the disk cache, or compiled. */
#ifndef LIB_KERNEL_PROGRAMS_H
#define LIB_KERNEL_PROGRAMS_H

#include "lib/kernel/program.h"
#include "lib/schedule/scheduler.h"

struct programs {
    struct scheduler *scheduler;
    char *folder; /* of the disk cache, or null */
    struct mutex lock;
    struct link all; /* lock; least recently used first */
    size_t count;    /* lock */
    counter compiled, loaded;
};

/* On failure too, call programs_destroy. */
clpool_status programs_init(struct programs *programs, struct scheduler *scheduler,
                            const clpool_config *config, clpool_error *error);
void programs_close(struct programs *programs);
void programs_destroy(struct programs *programs);

/* The kernel, with one reference. */
clpool_status programs_get_kernel(struct programs *programs, const clpool_source *source, const char *name,
                                  struct kernel **kernel, clpool_error *error);

/* These two need the domain lock. */
static inline void kernel_retain(const struct kernel *kernel) {
    ASSERT_HELD(RANK_DOMAIN);
    kernel->program->references++;
}

static inline void kernel_release(const struct kernel *kernel, const struct timeline *timeline) {
    ASSERT_HELD(RANK_DOMAIN);
    kernel->program->references--;
    kernel->program->last_ticket = counter_read(&timeline->submitted[LANE_COMPUTE]);
}

#endif
