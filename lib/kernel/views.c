#include "lib/kernel/views.h"

#include "lib/memory/sub_buffer.h"
#include "lib/transfer/transfer.h"

static clpool_status copy_span(struct plan *plan, const struct span *to, const struct span *from) {
    struct box box = box_of_bytes(from->bytes);
    struct end target = end_in_block(to->block, to->offset, box_packed(box));
    struct end source = end_in_block(from->block, from->offset, box_packed(box));
    return plan_transfer(plan, &target, &source, box);
}

static clpool_status give_copy(struct plan *plan, struct argument *argument, bool is_constant) {
    struct request request = {.bytes = argument->span.bytes, .depth = 1, .is_snug = is_constant};
    argument->home = argument->span;
    argument->span.offset = 0;
    TRY(plan_temporary(plan, request, &argument->span.block));
    argument->memory = argument->span.block->memory;
    return copy_span(plan, &argument->span, &argument->home);
}

/* Arguments that are the same memory must stay so. */
static bool share_earlier_copy(struct argument *all, struct argument *argument) {
    const struct span *mine = &argument->span;
    for (struct argument *other = all; other < argument; other++) {
        if (other->needs_sub_buffer && other->home.block == mine->block &&
            other->home.offset == mine->offset && other->home.bytes == mine->bytes) {
            other->access |= argument->access;
            argument->span = other->span;
            argument->memory = other->memory;
            return true;
        }
    }
    return false;
}

static clpool_status give_pointer(struct plan *plan, struct argument *all, struct argument *argument,
                                  bool is_constant) {
    const struct span *span = &argument->span;
    argument->home.block = NULL;
    TRY(sub_buffer_get(plan->scheduler->heap, span->block, span->bytes ? span->offset : 0,
                       larger(1, span->bytes), &argument->memory, plan->error));
    return argument->memory || share_earlier_copy(all, argument) ? CLPOOL_OK
                                                                 : give_copy(plan, argument, is_constant);
}

clpool_status plan_views(struct plan *plan, const struct kernel *kernel, struct argument *arguments) {
    for (uint32_t i = 0; i < kernel->compiled.parameter_count; i++) {
        struct argument *argument = &arguments[i];
        bool is_constant = kernel->parameters[i].kind == CLPOOL_PARAMETER_CONSTANT;
        /* The driver would hold the whole size class against its limit for constant memory. */
        if (is_constant && argument->span.block &&
            argument->span.block->bytes > plan->scheduler->device->limits.constant_bytes)
            argument->needs_sub_buffer = true;
        clpool_status status =
            argument->needs_sub_buffer ? give_pointer(plan, arguments, argument, is_constant) : CLPOOL_OK;
        if (status != CLPOOL_OK)
            return argument_blame(kernel, i, status, plan->error);
    }
    return CLPOOL_OK;
}

clpool_status plan_view_return(struct plan *plan, const struct argument *argument) {
    bool is_due = argument->home.block && argument->access & CLPOOL_WRITE;
    return is_due ? copy_span(plan, &argument->home, &argument->span) : CLPOOL_OK;
}
