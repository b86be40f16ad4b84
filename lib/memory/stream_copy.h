/* Copying past the cache. A streaming store does not read the line it overwrites, which saves a third of the
 * memory traffic on data too large to stay cached. */
#ifndef LIB_MEMORY_STREAM_COPY_H
#define LIB_MEMORY_STREAM_COPY_H

#include <stddef.h>

/* As memcpy, by the best means that this processor has. Call stream_fence before telling another thread. */
void stream_copy(void *to, const void *from, size_t bytes);
void stream_fence(void);

#endif
