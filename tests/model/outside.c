/* Steps in which the host or other OpenCL code touches the memory, and those that only wait or tidy. */
#include "tests/model/model.h"

#include <string.h>

static void expect_busy(struct world *world, struct memory *memory) {
    const uint32_t pattern = 0;
    EXPECT(CLPOOL_ERROR_BUSY,
           clpool_fill(memory->handle, 0, 1, &pattern, sizeof pattern, NULL, NULL, &world->error));
}

static struct end any_view(struct job *job, struct memory *memory, uint64_t bytes) {
    return end_as_view(job, memory, up_to(job->world, (memory->bytes - bytes) / WORD) * WORD, CLPOOL_UCHAR,
                       bytes);
}

/* A leased buffer may have had to stay in a shared slab, which the pool then cannot win back. No slab is
 * larger than the largest buffer's class, or a quarter of the budget. */
static uint64_t leased_bytes(const struct world *world, const struct memory *memory) {
    uint64_t share = world->here->site->budget / 4;
    return !memory->cost ? 0 : share > LARGEST_SLAB_BYTES ? share : LARGEST_SLAB_BYTES;
}

static bool lease_begin(struct world *world, const struct memory *memory) {
    if (!ledger_fix(world->here->site, leased_bytes(world, memory)))
        return false;
    ledger_take(world->here->site, leased_bytes(world, memory) - memory->cost);
    return true;
}

static void lease_end(struct world *world, const struct memory *memory) {
    ledger_give(world->here->site, leased_bytes(world, memory) - memory->cost);
    ledger_unfix(world->here->site, leased_bytes(world, memory));
}

static void mapping_use(struct world *world, clpool_mapping *mapping, uint32_t access, uint8_t *model,
                        uint64_t bytes) {
    void *address = NULL;
    MUST(clpool_mapping_wait(mapping, CLPOOL_FOREVER, &address, &world->error));
    if (access & CLPOOL_READ)
        expect_bytes(&world->place, "the mapping", address, model, bytes);
    if (access & CLPOOL_WRITE) {
        scramble(world, model, bytes);
        memcpy(address, model, bytes);
    }
}

static bool map(struct world *world, struct memory *memory) {
    struct job job = {.world = world};
    uint64_t bytes = any_count(world, memory->bytes);
    uint32_t access = CLPOOL_READ + (uint32_t)up_to(world, 2);
    struct end end = any_view(&job, memory, bytes);
    clpool_mapping *mapping = NULL;
    bool mapped = job_accepted(&job, clpool_mapping_begin(end.buffer, access, &mapping, SUBMIT(&job)));
    job_end(&job);
    if (!mapped)
        return false;
    expect_busy(world, memory);
    if (access == CLPOOL_WRITE || !one_in(world, 4))
        mapping_use(world, mapping, access, end.model, bytes);
    if (one_in(world, 2)) {
        job = (struct job){world, .patient = true};
        job_accepted(&job, clpool_mapping_end(mapping, SUBMIT(&job)));
        job_end(&job);
    }
    clpool_release(mapping);
    return true;
}

bool step_map(struct world *world) {
    struct memory *memory = any_buffer(world, world->here, 1);
    if (!memory || !lease_begin(world, memory))
        return false;
    bool mapped = map(world, memory);
    lease_end(world, memory);
    return mapped;
}

/* `code` is what the borrower's copy gave. */
static void end_loan(struct job *job, clpool_loan *loan, cl_int code) {
    if (code != CL_SUCCESS)
        mismatch(&job->world->place, "a copy on the loan's queue gave %d", code);
    if (one_in(job->world, 2))
        job_accepted(job, clpool_loan_end(loan, SUBMIT(job)));
    clpool_release(loan);
    job_end(job);
}

static void lend(struct world *world, struct memory *target, struct memory *source, uint64_t bytes) {
    struct job job = {world, .patient = true};
    struct end to = any_view(&job, target, bytes);
    struct end from = any_view(&job, source, bytes);
    clpool_loan_item items[] = {{.handle = from.buffer, .access = CLPOOL_READ}, {.handle = to.buffer}};
    cl_command_queue queue = one_in(world, 2) ? world->here->own_queue : NULL;
    clpool_loan *loan = NULL;
    MUST(clpool_loan_begin(world->here->site->pool, CLPOOL_ARRAY(items), &queue, 0, "loan", &loan,
                           &world->error));
    expect_busy(world, source);
    end_loan(&job, loan,
             clEnqueueCopyBuffer(queue, items[0].memory, items[1].memory, items[0].offset_bytes,
                                 items[1].offset_bytes, bytes, 0, NULL,
                                 one_in(world, 2) ? &job.event : NULL));
    memcpy(to.model, from.model, bytes);
}

bool step_lend(struct world *world) {
    struct memory *target = any_buffer(world, world->here, 1);
    uint64_t bytes = target ? any_count(world, target->bytes) : 1;
    struct memory *source = any_buffer(world, world->here, bytes);
    if (!target || source == target || !lease_begin(world, target))
        return false;
    bool may_lend = lease_begin(world, source);
    if (may_lend) {
        lend(world, target, source, bytes);
        lease_end(world, source);
    }
    lease_end(world, target);
    return may_lend;
}

/* The borrower copies the front of the view to its back, which shows that the view's bytes went both ways. */
static bool lend_view(struct world *world, struct memory *memory) {
    struct job job = {world, .patient = true};
    uint64_t half = any_count(world, memory->bytes / 2);
    struct end view = any_view(&job, memory, 2 * half);
    clpool_loan_item items[] = {{.handle = view.buffer}};
    cl_command_queue queue = one_in(world, 2) ? world->here->own_queue : NULL;
    clpool_loan *loan = NULL;
    ledger_begin_call(world, (struct needs){0});
    if (!accepted(world,
                  clpool_loan_begin(world->here->site->pool, CLPOOL_ARRAY(items), &queue, CLPOOL_NO_OFFSETS,
                                    "loan", &loan, &world->error),
                  0)) {
        job_abandon(&job);
        return false;
    }
    end_loan(&job, loan,
             clEnqueueCopyBuffer(queue, items[0].memory, items[0].memory, 0, half, half, 0, NULL,
                                 one_in(world, 2) ? &job.event : NULL));
    memcpy(view.model + half, view.model, half);
    return true;
}

/* The view's copy is leased as the buffer is, and is no larger. */
bool step_lend_view(struct world *world) {
    struct memory *memory = any_buffer(world, world->here, 2);
    const struct memory copy = {.cost = 1};
    if (!memory || !lease_begin(world, memory))
        return false;
    bool is_lent = lease_begin(world, &copy);
    if (is_lent) {
        is_lent = lend_view(world, memory);
        lease_end(world, &copy);
    }
    lease_end(world, memory);
    return is_lent;
}

static void check_times(struct world *world, clpool_op *op, const struct site *site) {
    clpool_times times = {.size = sizeof times};
    EXPECT(site->is_timed ? CLPOOL_OK : CLPOOL_ERROR_UNSUPPORTED,
           clpool_op_times(op, 0, &times, &world->error));
    if (times.started_ns > times.ended_ns || times.kernel_ns > times.ended_ns - times.started_ns)
        mismatch(&world->place, "an operation's kernel lies outside its times");
}

bool step_wait(struct world *world) {
    clpool_op *ops[MOST_POOLS];
    const struct site *sites[MOST_POOLS];
    uint64_t count = 0, index = 0;
    for (uint32_t pool = 0; pool < world->pool_count; pool++) {
        ops[count] = world->estates[pool].recent[up_to(world, RECENT_OPS - 1)];
        sites[count] = world->estates[pool].site;
        count += ops[count] != NULL;
    }
    if (count == 0)
        return false;
    if (one_in(world, 8))
        MUST(clpool_pool_finish(world->here->site->pool, CLPOOL_FOREVER, &world->error));
    if (one_in(world, 2))
        MUST(clpool_op_wait_any(ops, count, CLPOOL_FOREVER, &index, &world->error));
    else if (clpool_op_wait(ops[0], up_to(world, 100000), NULL) != CLPOOL_OK)
        MUST(clpool_op_wait(ops[0], CLPOOL_FOREVER, &world->error));
    MUST(clpool_op_poll(ops[index], &world->error));
    check_times(world, ops[index], sites[index]);
    return true;
}

bool step_trim(struct world *world) {
    uint64_t keep = one_in(world, 2) ? 0 : up_to(world, LARGEST_BYTES);
    MUST(clpool_pool_trim(world->here->site->pool, keep, &world->error));
    return true;
}

bool step_reserve(struct world *world) {
    uint64_t bytes = any_count(world, LARGEST_BYTES / 8);
    uint64_t count = 1 + up_to(world, 3);
    ledger_begin_call(
        world, (struct needs){.added = count * ledger_cost(world->here->site, bytes), .is_reserve = true});
    return accepted(world, clpool_pool_reserve(world->here->site->pool, bytes, count, &world->error), 0);
}

/* Only a pool that wins back all its waste can serve this, so it has to move the buffers that have any. It
 * takes several buffers, since leased_bytes relies on none being larger than the others. */
bool step_fill_budget(struct world *world) {
    enum { MOST_PARTS = 8 };
    struct site *site = world->here->site;
    uint64_t overhead = ledger_cost(site, 1) - 1, taken = 0;
    clpool_buffer *parts[MOST_PARTS] = {0};
    bool is_served = site_must_compact(site);
    for (int index = 0; index < MOST_PARTS && is_served; index++) {
        uint64_t left = ledger_left(site);
        uint64_t cost = left < LARGEST_BYTES ? left : LARGEST_BYTES;
        if (cost <= overhead)
            break;
        ledger_take(site, cost);
        taken += cost;
        ledger_begin_call(world, (struct needs){0});
        clpool_status status = clpool_buffer_acquire(site->pool, CLPOOL_UCHAR, cost - overhead, 0, "rest",
                                                     &parts[index], &world->error);
        is_served = accepted(world, status, 0);
    }
    for (int index = 0; index < MOST_PARTS; index++)
        clpool_release(parts[index]);
    ledger_give(site, taken);
    return is_served && taken;
}

bool step_hint(struct world *world) {
    struct memory *memory = any_buffer(world, world->here, 1);
    if (memory)
        MUST(clpool_buffer_hint(
            memory->handle, one_in(world, 2) ? CLPOOL_NEEDED_SOON : CLPOOL_NOT_NEEDED_SOON, &world->error));
    return memory != NULL;
}
