/* The library's host allocations, diverted here by the linker's --wrap. */
#include "tests/layer/internal.h"

void *heap_alloc(size_t bytes) __asm__("__real_host_alloc");
void heap_free(void *memory) __asm__("__real_host_free");
void *layer_host_alloc(size_t bytes) __asm__("__wrap_host_alloc");
void layer_host_free(void *memory) __asm__("__wrap_host_free");

/* Inverted, so that the layer's records do not keep a leaked block reachable for LSan. */
static void *disguise(void *memory) {
    return (void *)~(uintptr_t)memory;
}

void *layer_host_alloc(size_t bytes) {
    void *memory = allocation_fails() ? NULL : heap_alloc(bytes);
    if (memory)
        object_add(LAYER_HOST_BLOCK, disguise(memory));
    return memory;
}

void layer_host_free(void *memory) {
    if (memory && object_release(LAYER_HOST_BLOCK, disguise(memory)) >= 0)
        heap_free(memory);
}
