/* Counts and holds up the making of buffers that wrap host memory, which is how NVIDIA's driver pins it. */
#include "tests/layer/internal.h"

#include <stdatomic.h>
#include <unistd.h>

enum { HOLD_POLL_US = 200 };

static atomic_bool holding, copying;
static atomic_uint held;
static _Atomic uint64_t made;
static _Thread_local uint64_t made_here;
static _Thread_local bool is_holder;

static void pass_hold(void) {
    if (!atomic_load_explicit(&holding, memory_order_relaxed) || is_holder)
        return;
    held++;
    while (holding)
        usleep(HOLD_POLL_US);
    held--;
}

cl_mem_flags wrapper_begin(cl_mem_flags flags) {
    atomic_fetch_add_explicit(&made, 1, memory_order_relaxed);
    made_here++;
    pass_hold();
    bool copies = atomic_load_explicit(&copying, memory_order_relaxed);
    return copies ? flags ^ (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) : flags;
}

void layer_keep_copies_of_wrapped(bool keeps) {
    copying = keeps;
}

uint64_t layer_wrappers_made(void) {
    return made;
}

uint64_t layer_wrappers_made_on_this_thread(void) {
    return made_here;
}

void layer_hold_wrappers(bool holds) {
    is_holder = holds;
    holding = holds;
}

unsigned layer_wrappers_held(void) {
    return held;
}
