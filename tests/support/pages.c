#include "tests/support/pages.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/data.h"
#include "tests/support/scope.h"

typedef struct pages {
    void *address;
    size_t bytes;
} pages;

size_t page_bytes(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void unmap_pages(void *item) {
    const pages *mapped = item;
    munmap(mapped->address, mapped->bytes);
}

void *map_pages(size_t bytes, int flags, int file) {
    pages *mapped = scratch(sizeof *mapped);
    *mapped = (pages){mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, file, 0), bytes};
    EXPECT(mapped->address != MAP_FAILED);
    scope_defer(SCOPE_FREE, unmap_pages, mapped);
    return mapped->address;
}

void *new_pages(size_t bytes) {
    return map_pages(bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

uint32_t *words_at(size_t offset, uint64_t seed) {
    return memcpy((char *)new_pages(offset + WORD_BYTES) + offset, words(seed), WORD_BYTES);
}

const uint32_t *read_only_words(uint64_t seed) {
    uint32_t *data = words_at(0, seed);
    EXPECT_EQ(mprotect(data, WORD_BYTES, PROT_READ), 0);
    return data;
}
