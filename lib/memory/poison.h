/* These let AddressSanitizer see the use of a released staging region. Its functions are present only in
 * programs built with it, which need no instrumented library. */
#ifndef LIB_MEMORY_POISON_H
#define LIB_MEMORY_POISON_H

#include <stddef.h>

void __asan_poison_memory_region(const volatile void *address, size_t bytes) __attribute__((weak));
void __asan_unpoison_memory_region(const volatile void *address, size_t bytes) __attribute__((weak));

static inline void poison(void *memory, size_t bytes) {
    if (__asan_poison_memory_region)
        __asan_poison_memory_region(memory, bytes);
}

static inline void unpoison(void *memory, size_t bytes) {
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(memory, bytes);
}

#endif
