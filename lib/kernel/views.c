#include "lib/kernel/views.h"

#include "lib/memory/sub_buffer.h"

/* Only on an idle device, where a release cannot stall. Crowding slows the host down until that is so. */
static void clear_if_crowded(struct scheduler *scheduler, const struct span *span) {
    if (atomic_load(&scheduler->view_plans) ||
        !sub_buffers_are_crowded(span->block, span->offset, span->bytes))
        return;
    scheduler_lock(scheduler);
    if (scheduler_pump(scheduler))
        serve_nudge(scheduler);
    bool is_idle = timeline_is_idle(&scheduler->timeline);
    scheduler_unlock(scheduler);
    if (is_idle)
        sub_buffers_release(scheduler->heap, span->block);
}

void plan_views(struct plan *plan, const struct kernel *kernel, struct argument *arguments) {
    struct scheduler *scheduler = plan->scheduler;
    uint32_t count = kernel->compiled.parameter_count;
    for (uint32_t i = 0; i < count; i++) {
        const struct block *block = arguments[i].span.block;
        /* The driver would hold the whole size class against its limit for constant memory. */
        if (kernel->parameters[i].kind == CLPOOL_PARAMETER_CONSTANT && block &&
            block->bytes > scheduler->device->limits.constant_bytes)
            arguments[i].needs_sub_buffer = true;
        plan->has_views |= arguments[i].needs_sub_buffer;
    }
    if (!plan->has_views)
        return;
    mutex_lock(scheduler->growth);
    for (uint32_t i = 0; i < count; i++)
        if (arguments[i].needs_sub_buffer)
            clear_if_crowded(scheduler, &arguments[i].span);
    atomic_fetch_add(&scheduler->view_plans, 1);
    mutex_unlock(scheduler->growth);
}

clpool_status plan_view(struct plan *plan, const struct span *span, cl_mem *memory) {
    return sub_buffer_get(plan->scheduler->heap, span->block, span->bytes ? span->offset : 0,
                          larger(1, span->bytes), memory, plan->error);
}
