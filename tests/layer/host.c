/* What the library asks of the host, diverted here by the linker's --wrap: memory, threads and cores. */
#include "tests/layer/internal.h"

#include <pthread.h>

struct bounce_store;

/* Inverted, so that the layer's records do not keep a leaked block reachable for LSan. */
static void *disguise(void *memory) {
    return (void *)~(uintptr_t)memory;
}

static void *block_add(void *memory) {
    if (memory)
        object_add(LAYER_HOST_BLOCK, disguise(memory));
    return memory;
}

static bool block_release(void *memory) {
    return memory && object_release(LAYER_HOST_BLOCK, disguise(memory)) >= 0;
}

DIVERT(void *, host_alloc, (size_t bytes)) {
    return allocation_fails() ? NULL : block_add(real_host_alloc(bytes));
}

DIVERT(void, host_free, (void *memory)) {
    if (block_release(memory))
        real_host_free(memory);
}

/* These two use the private jemalloc, whose blocks no sanitizer sees. */
DIVERT(void *, bounce_buffer_take, (struct bounce_store * store, uint64_t bytes)) {
    return allocation_fails() ? NULL : block_add(real_bounce_buffer_take(store, bytes));
}

DIVERT(void, bounce_buffer_give, (struct bounce_store * store, void *memory)) {
    if (block_release(memory))
        real_bounce_buffer_give(store, memory);
}

DIVERT(bool, thread_start, (pthread_t * thread, const char *name, void *(*run)(void *), void *argument)) {
    return !allocation_fails() && real_thread_start(thread, name, run, argument);
}

DIVERT(uint32_t, cores_usable, (void)) {
    enum { ENOUGH_TO_POLL = 4 };
    uint32_t cores = real_cores_usable();
    return poses_as_gpu() && cores < ENOUGH_TO_POLL ? ENOUGH_TO_POLL : cores;
}
