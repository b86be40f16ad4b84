/* Copying much memory, by the best means that this processor has for where the bytes are wanted next. */
#ifndef LIB_MEMORY_LINE_COPY_H
#define LIB_MEMORY_LINE_COPY_H

#include <stddef.h>

enum copy_style {
    COPY_PLAINLY,
    /* A streaming store does not read the line that it overwrites, which saves a third of the traffic. */
    COPY_PAST_CACHE,
    /* The source comes from memory, and the copy stays in the shared cache for the device to read. */
    COPY_INTO_CACHE
};

/* This is as memcpy. Call line_copy_fence before telling another thread. */
void line_copy(enum copy_style style, void *to, const void *from, size_t bytes);
void line_copy_fence(enum copy_style style);

#endif
