/* The one door to the C heap, so that tests can count and fail every allocation. */
#ifndef LIB_BASE_HOST_ALLOC_H
#define LIB_BASE_HOST_ALLOC_H

#include <stddef.h>

/* Zeroed memory, or null. */
void *host_alloc(size_t bytes);
void host_free(void *memory);

#endif
