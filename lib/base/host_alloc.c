#include "lib/base/host_alloc.h"

#include <stdlib.h>

void *host_alloc(size_t bytes) {
    return calloc(1, bytes ? bytes : 1);
}

void host_free(void *memory) {
    free(memory);
}
