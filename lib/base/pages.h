/* The system's pages: new ones, and what it says of those behind the caller's memory. */
#ifndef LIB_BASE_PAGES_H
#define LIB_BASE_PAGES_H

#include <stdbool.h>
#include <stdint.h>

uint64_t system_page_bytes(void);

/* Returns zeroed memory for munmap, or null. `alignment` is a power of two, and at least a page. */
void *pages_map(uint64_t bytes, uint64_t alignment);

/* The kinds are in the order of their use for pinning, and a range has the worst of its pages'. */
enum page_kind {
    PAGES_UNMAPPED,
    PAGES_UNPINNABLE, /* They are read-only, or shared with a file on a disk. */
    PAGES_PINNABLE
};

/* Where the system does not tell, this assumes the best. */
enum page_kind pages_inspect(uintptr_t begin, uintptr_t end);

/* Whether the page at this address, which must be readable, is a file's or shared. This takes microseconds,
 * where pages_inspect can take as long as moving megabytes. */
bool page_is_shared(const char *address);

#endif
