#include "lib/base/pages.h"

#include "lib/base/basics.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

uint64_t system_page_bytes(void) {
    return (uint64_t)sysconf(_SC_PAGESIZE);
}

void *pages_map(uint64_t bytes, uint64_t alignment) {
    ASSERT(alignment >= system_page_bytes());
    uint64_t kept = round_up(bytes, system_page_bytes()), spare = alignment - system_page_bytes();
    char *mapped = mmap(NULL, kept + spare, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    uint64_t before = round_up((uintptr_t)mapped, alignment) - (uintptr_t)mapped;
    if (before > 0)
        (void)munmap(mapped, before);
    if (before < spare)
        (void)munmap(mapped + before + kept, spare - before);
    return mapped + before;
}

/* Linux does not pin pages that it may have to write back to a disk. */
static bool is_only_in_memory(const char *description) {
    static const char *const names[] = {" /dev/zero", " /dev/shm/", " /memfd:", " /SYSV", " /anon_hugepage"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strstr(description, names[i]))
            return true;
    return !strchr(description, '/');
}

/* The description begins with the permissions, such as "rw-p". */
static enum page_kind kind_of(const char *description) {
    bool is_pinnable =
        strncmp(description, "rw", 2) == 0 && (description[3] == 'p' || is_only_in_memory(description));
    return is_pinnable ? PAGES_PINNABLE : PAGES_UNPINNABLE;
}

enum page_kind pages_inspect(uintptr_t begin, uintptr_t end) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return PAGES_PINNABLE;
    enum page_kind worst = PAGES_PINNABLE;
    char line[256];
    /* The mappings come in address order. The end of a long line is of no interest. */
    while (begin < end && fscanf(maps, " %255[^\n]%*[^\n]", line) == 1) {
        char *rest;
        uintptr_t first = strtoull(line, &rest, 16);
        uintptr_t last = strtoull(rest + 1, &rest, 16);
        if (first <= begin && begin < last) {
            worst = (enum page_kind)smaller(worst, kind_of(rest + 1));
            begin = last;
        }
    }
    (void)fclose(maps);
    return begin < end ? PAGES_UNMAPPED : worst;
}

bool page_is_shared(const char *address) {
    enum { FILE_OR_SHARED_BIT = 61 };
    (void)*(const volatile char *)address; /* The system tells only of a page that is present. */
    uint64_t entry = 0;
    int map = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    if (map < 0)
        return false;
    off_t at = (off_t)((uintptr_t)address / system_page_bytes() * sizeof entry);
    bool has_entry = pread(map, &entry, sizeof entry, at) == sizeof entry;
    close(map);
    return has_entry && entry >> FILE_OR_SHARED_BIT & 1;
}
