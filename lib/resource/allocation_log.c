#include "lib/resource/allocation_log.h"

#include "lib/base/host_alloc.h"

enum { MOST_PAGES = 4096 };

static bool add_page(struct allocation_log *log) {
    struct allocation_page *page = log->page_count < MOST_PAGES ? host_alloc(sizeof *page) : NULL;
    if (!page)
        return false;
    *(log->first ? &log->last->next : &log->first) = page;
    log->last = page;
    log->page_count++;
    return true;
}

/* Once an entry is lost all later ones are dropped, so that the file stays a trace that can be replayed. */
static void add(struct allocation_log *log, uint64_t number, uint64_t bytes) {
    if (!log->is_open)
        return;
    if (log->dropped || ((!log->first || log->last->count == PAGE_ALLOCATIONS) && !add_page(log))) {
        log->dropped++;
        return;
    }
    struct allocation_page *page = log->last;
    page->entries[page->count].number = number;
    page->entries[page->count].bytes = bytes;
    if (++page->count == PAGE_ALLOCATIONS)
        event_count_signal(&log->filled);
}

uint64_t allocation_log_begin(struct allocation_log *log, uint64_t bytes) {
    add(log, log->allocations, bytes);
    return log->allocations++;
}

void allocation_log_end(struct allocation_log *log, uint64_t number) {
    add(log, number, ALLOCATION_ENDS);
}

struct allocation_page *allocation_log_take(struct allocation_log *log) {
    struct allocation_page *first = log->first;
    log->first = NULL;
    log->page_count = 0;
    return first;
}
