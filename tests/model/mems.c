/* Steps on pooled cl_mems. A thread writes one on its own queue, and reads it back there some steps later. It
 * gives the mem back before that read has ended, so a next taker that came too early would spoil it. */
#include "tests/model/model.h"

#include <stdlib.h>

static void expect_enqueued(struct world *world, cl_int code) {
    if (code != CL_SUCCESS)
        mismatch(&world->place, "a command on the thread's own queue gave %d", code);
}

static void mem_give_back(struct world *world, struct own_mem *mem) {
    struct estate *estate = world->here;
    struct gate *gate = estate->site->has_gates && one_in(world, 3) ? any_gate(world) : NULL;
    cl_event waits[] = {mem->written, gate ? gate->event : NULL};
    expect_enqueued(world, clEnqueueReadBuffer(estate->own_queue, mem->memory, CL_FALSE, 0, mem->bytes,
                                               mem->model + mem->bytes, gate ? 2 : 1, waits, &mem->read));
    clReleaseEvent(mem->written);
    MUST(clpool_mem_release(estate->site->pool, mem->memory, one_in(world, 2) ? estate->own_queue : NULL,
                            &world->error));
    ledger_give(estate->site, mem->cost);
    ledger_unfix(estate->site, mem->cost);
    mem->memory = NULL;
}

static void mem_verify(struct world *world, struct own_mem *mem) {
    if (!mem->read)
        return;
    expect_enqueued(world, clWaitForEvents(1, &mem->read));
    expect_bytes(&world->place, "the cl_mem", mem->model + mem->bytes, mem->model, mem->bytes);
    clReleaseEvent(mem->read);
    free(mem->model);
    *mem = (struct own_mem){0};
}

/* A mem keeps all of its size class, which nothing can move. */
static bool mem_take(struct world *world, struct own_mem *mem) {
    struct site *site = world->here->site;
    uint64_t bytes = one_in(world, 2) ? 4096 : any_count(world, LARGEST_BYTES / 4);
    uint64_t cost = ledger_cost(site, bytes) * 5 / 4 + PAGE_BYTES;
    uint32_t flags = one_in(world, 8) ? CLPOOL_NO_WAIT : 0;
    if (!ledger_fix(site, cost))
        return false;
    ledger_take(site, cost);
    ledger_begin_call(world, (struct needs){0});
    clpool_status status = clpool_mem_acquire(site->pool, bytes, world->here->own_queue, flags, "mem",
                                              &mem->memory, &world->error);
    if (!accepted(world, status, flags)) {
        ledger_give(site, cost);
        ledger_unfix(site, cost);
        return false;
    }
    *mem = (struct own_mem){mem->memory, bytes, cost, .model = model_alloc(2 * bytes)};
    scramble(world, mem->model, bytes);
    expect_enqueued(world, clEnqueueWriteBuffer(world->here->own_queue, mem->memory, CL_FALSE, 0, bytes,
                                                mem->model, 0, NULL, &mem->written));
    return true;
}

bool step_mem(struct world *world) {
    struct own_mem *mem = &world->here->mems[up_to(world, MEMS - 1)];
    if (!mem->memory) {
        mem_verify(world, mem);
        if (!mem_take(world, mem))
            return false;
        if (one_in(world, 3))
            return true;
    }
    mem_give_back(world, mem);
    return true;
}

void mems_end(struct world *world) {
    for (struct own_mem *mem = world->here->mems; mem < world->here->mems + MEMS; mem++) {
        if (mem->memory)
            mem_give_back(world, mem);
        mem_verify(world, mem);
    }
}
