#include "lib/memory/stream_copy.h"

#include <stdint.h>
#include <string.h>

/* ThreadSanitizer does not see streaming stores, so its builds take the portable path. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#include <immintrin.h>

/* The processor's own prefetcher stops at the end of each page. */
enum { LINE = 64, LEAST_STREAMED = 8 * LINE, PREFETCH_DISTANCE = 32 * LINE };

__attribute__((target("avx2"))) static void stream_lines_avx2(char *to, const char *from, size_t bytes) {
    for (size_t at = 0; at < bytes; at += LINE) {
        _mm_prefetch((const char *)((uintptr_t)from + at + PREFETCH_DISTANCE), _MM_HINT_T1);
        __m256i low = _mm256_loadu_si256((const void *)(from + at));
        __m256i high = _mm256_loadu_si256((const void *)(from + at + LINE / 2));
        _mm256_stream_si256((void *)(to + at), low);
        _mm256_stream_si256((void *)(to + at + LINE / 2), high);
    }
}

void stream_copy(void *to, const void *from, size_t bytes) {
    if (bytes < LEAST_STREAMED || !__builtin_cpu_supports("avx2")) {
        memcpy(to, from, bytes);
        return;
    }
    size_t head = -(uintptr_t)to % LINE;
    size_t body = (bytes - head) / LINE * LINE;
    memcpy(to, from, head);
    stream_lines_avx2((char *)to + head, (const char *)from + head, body);
    memcpy((char *)to + head + body, (const char *)from + head + body, bytes - head - body);
}

void stream_fence(void) {
    _mm_sfence();
}

#else

void stream_copy(void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
}

void stream_fence(void) {
}

#endif
