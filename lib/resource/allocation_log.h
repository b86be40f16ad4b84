/* The allocation log carries the start and end of each buffer to the thread that writes them to a file, so
 * that a release never waits for that. It is bounded, and counts what it has had to drop. The pool's lock
 * guards it. */
#ifndef LIB_RESOURCE_ALLOCATION_LOG_H
#define LIB_RESOURCE_ALLOCATION_LOG_H

#include "lib/base/basics.h"
#include "lib/base/event_count.h"

#define ALLOCATION_ENDS UINT64_MAX

enum { PAGE_ALLOCATIONS = 4000 };

struct allocation_page {
    struct allocation_page *next;
    size_t count;
    struct {
        uint64_t number;
        uint64_t bytes; /* This is ALLOCATION_ENDS for a release. */
    } entries[PAGE_ALLOCATIONS];
};

/* A zeroed log is closed. */
struct allocation_log {
    bool is_open;
    struct event_count filled; /* This is signalled when a page is full, and at the close. */
    struct allocation_page *first, *last;
    uint64_t page_count, allocations, dropped;
};

/* Returns the number of the new allocation. */
uint64_t allocation_log_begin(struct allocation_log *log, uint64_t bytes);
void allocation_log_end(struct allocation_log *log, uint64_t number);

/* Takes all pages, oldest first, for host_free. */
struct allocation_page *allocation_log_take(struct allocation_log *log);

#endif
