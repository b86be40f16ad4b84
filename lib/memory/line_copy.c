#include "lib/memory/line_copy.h"

#include "lib/base/basics.h"

#include <string.h>

/* ThreadSanitizer does not see streaming stores, so its builds take the portable path. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#include <immintrin.h>

/* The processor's own prefetcher stops at the end of each page. */
enum { LINE = CACHE_LINE_BYTES, LEAST_BYTES = 8 * LINE, READ_AHEAD = 32 * LINE, WRITE_AHEAD = 16 * LINE };

/* A device reads much more slowly from a core's own cache than from the shared one, so each line is sent on
 * once its store is well past. A processor that does not know the instruction ignores it. */
enum { DEMOTE_BEHIND = 32 * LINE };

__attribute__((target("avx2,prfchw,cldemote"))) static void copy_lines(enum copy_style style, char *to,
                                                                       const char *from, size_t bytes) {
    for (size_t at = 0; at < bytes; at += LINE) {
        _mm_prefetch((const char *)((uintptr_t)from + at + READ_AHEAD), _MM_HINT_T1);
        __m256i low = _mm256_loadu_si256((const void *)(from + at));
        __m256i high = _mm256_loadu_si256((const void *)(from + at + LINE / 2));
        if (style == COPY_PAST_CACHE) {
            _mm256_stream_si256((void *)(to + at), low);
            _mm256_stream_si256((void *)(to + at + LINE / 2), high);
        } else {
            __builtin_prefetch((const char *)((uintptr_t)to + at + WRITE_AHEAD), 1);
            _mm256_store_si256((void *)(to + at), low);
            _mm256_store_si256((void *)(to + at + LINE / 2), high);
            if (at >= DEMOTE_BEHIND)
                _cldemote(to + at - DEMOTE_BEHIND);
        }
    }
}

void line_copy(enum copy_style style, void *to, const void *from, size_t bytes) {
    if (style == COPY_PLAINLY || bytes < LEAST_BYTES || !__builtin_cpu_supports("avx2")) {
        memcpy(to, from, bytes);
        return;
    }
    size_t head = -(uintptr_t)to % LINE;
    size_t body = (bytes - head) / LINE * LINE;
    memcpy(to, from, head);
    copy_lines(style, (char *)to + head, (const char *)from + head, body);
    memcpy((char *)to + head + body, (const char *)from + head + body, bytes - head - body);
}

void line_copy_fence(enum copy_style style) {
    if (style == COPY_PAST_CACHE)
        _mm_sfence();
}

#else

void line_copy(enum copy_style style, void *to, const void *from, size_t bytes) {
    (void)style;
    memcpy(to, from, bytes);
}

void line_copy_fence(enum copy_style style) {
    (void)style;
}

#endif
