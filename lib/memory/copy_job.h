/* A copy within host memory, which several threads can share in slices. */
#ifndef LIB_MEMORY_COPY_JOB_H
#define LIB_MEMORY_COPY_JOB_H

#include "lib/base/box.h"
#include "lib/base/event_count.h"
#include "lib/base/list.h"
#include "lib/memory/line_copy.h"

enum { MOST_LISTED_ROWS = 16 };

/* These rows lie anywhere at one end of a copy, and a stride apart at the other. */
struct row_list {
    uint64_t row_bytes, stride;
    char *rows[MOST_LISTED_ROWS];
};

struct copy_job {
    char *to;
    const char *from;
    struct pitches to_pitches, from_pitches;
    struct box box;
    enum copy_style style;
    /* If this is not null, it stands for whichever of `to` and `from` is null, and the box is one range. */
    const struct row_list *list;
    uint64_t list_offset; /* The job begins so many bytes into the list, counted in strides. */

    struct link link;           /* The copier's lock guards this and the next. */
    uint64_t taken;             /* Threads have taken slices up to this byte. */
    _Atomic uint64_t remaining; /* So many bytes have yet to be copied. */
    struct event_count *done;
};

/* Copies the bytes from `begin` to `end` of the box, counted as if it were packed. */
void copy_job_run_part(const struct copy_job *job, uint64_t begin, uint64_t end);

/* Copies all of it on this thread. */
void copy_job_run(struct copy_job *job);

static inline bool copy_job_is_done(const struct copy_job *job) {
    return atomic_load_explicit(&job->remaining, memory_order_acquire) == 0;
}

#endif
