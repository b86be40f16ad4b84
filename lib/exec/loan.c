#include "lib/exec/loan.h"

#include "lib/exec/fit.h"
#include "lib/exec/state.h"
#include "lib/memory/sub_buffer.h"
#include "lib/record/guard.h"
#include "lib/record/transfer.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared
#define ITEMS_EACH(name, request)                                                                            \
    for (struct loan_item *name = (request)->items; name < (request)->items + (request)->count; name++)
// NOLINTEND(bugprone-macro-parentheses)

/* ---- Which views get a cl_mem of their own ---- */

static bool needs_own_memory(const struct loan_request *request, const struct loan_item *item) {
    return request->has_no_offsets && item->view.bytes > 0 && item->view.bytes < item->view.buffer->bytes;
}

static bool items_overlap(const struct loan_item *one, const struct loan_item *other) {
    return buffers_share_memory(one->view.buffer, other->view.buffer) &&
           ranges_overlap(one->view.offset, one->view.bytes, other->view.offset, other->view.bytes);
}

/* OpenCL leaves it undefined to write through one of two objects that share memory, and a copy would miss the
 * write. So items that overlap must be the same view, or only be read. */
static clpool_status pair_items(const struct loan_request *request, clpool_error *error) {
    ITEMS_EACH(item, request) {
        for (struct loan_item *other = request->items; other < item; other++) {
            if (!items_overlap(item, other))
                continue;
            if (item->view.offset == other->view.offset && item->view.bytes == other->view.bytes) {
                item->twin = item->twin ? item->twin : other;
                other->access |= item->access;
            } else if ((item->access | other->access) & CLPOOL_WRITE) {
                error_record(error, CLPOOL_ERROR_RANGE,
                             "it overlaps item %td in part, and one of them is written",
                             other - request->items);
                error_prefix(error, (int32_t)(item - request->items), "item %td: ", item - request->items);
                return CLPOOL_ERROR_RANGE;
            }
        }
    }
    return CLPOOL_OK;
}

/* A sub-buffer has no guard behind it. Where the driver races on sub-buffers, the pool's own reads of the
 * parent would race with the borrower's. */
static bool may_have_sub_buffer(const struct engine *engine, const struct loan_item *item) {
    return item->access & CLPOOL_WRITE ? !(engine->debug & CLPOOL_DEBUG_GUARD)
                                       : !engine->parts.device->traits.races_on_sub_buffers;
}

/* Gives the item a sub-buffer or a temporary. The latter sets `is_fitted` to false, since it has no block
 * yet. */
static clpool_status find_own_memory(struct operation *operation, struct loan_item *item, bool *is_fitted) {
    const struct view *view = &item->view;
    item->memory = NULL;
    if (may_have_sub_buffer(operation->engine, item))
        TRY(sub_buffer_for_view(operation->engine->parts.cache, view->buffer->block, view->offset,
                                view->bytes, &item->memory, operation->recording.error));
    if (item->memory)
        return CLPOOL_OK;
    struct block_request request = {.bytes = view->bytes, .depth = 1, .is_snug = true, .is_whole = true};
    TRY(recording_add_temporary(&operation->recording, request, &item->temporary));
    CONTAINER_OF(item->temporary, struct temporary, buffer)->may_share_slab = true;
    *is_fitted = false;
    return CLPOOL_OK;
}

/* Finding room for a copy may move the other items, whose sub-buffers are then looked up again. */
static clpool_status fit_items(struct operation *operation, const struct loan_request *request) {
    while (!operation->is_fitted) {
        TRY(fit_operation(operation));
        operation->is_fitted = true;
        ITEMS_EACH(item, request) {
            if (needs_own_memory(request, item) && !item->twin && !item->temporary)
                TRY(find_own_memory(operation, item, &operation->is_fitted));
        }
    }
    return CLPOOL_OK;
}

/* Other calls wait for temporaries to come back, which a loan's may never do. So a buffer takes the block
 * over. */
static clpool_status keep_copy(struct operation *operation, struct loan_item *item) {
    const struct engine_parts *parts = &operation->engine->parts;
    struct block *block = item->temporary->block;
    spin_lock(parts->pool_lock);
    block->references++;
    temporary_end(parts->buffers, item->temporary);
    if ((item->copy = buffer_create(parts->buffers, block, operation->options->label)))
        item->copy->pins = 1;
    spin_unlock(parts->pool_lock);
    if (!item->copy)
        return FAIL_HOST_MEMORY(operation->recording.error, "a buffer's record");
    return sub_buffer_for_block(parts->cache, block, true, operation->recording.error);
}

static clpool_status assign_memory(struct operation *operation, const struct loan_request *request,
                                   struct loan_item *item) {
    if (item->temporary)
        TRY(keep_copy(operation, item));
    if (item->twin)
        item->memory = item->twin->memory;
    else if (item->copy || !needs_own_memory(request, item))
        item->memory = (item->copy ? item->copy : item->view.buffer)->block->memory;
    item->offset_bytes = request->has_no_offsets ? 0 : item->view.offset;
    return CLPOOL_OK;
}

/* ---- Before and after the borrower ---- */

static struct guarded guarded_of(const struct operation *operation, const struct loan_request *request,
                                 const struct loan_item *item) {
    return (struct guarded){.buffer = item->copy ? item->copy : item->view.buffer,
                            .access = item->twin ? 0 : item->access,
                            .index = (uint32_t)(item - request->items),
                            .label = operation->options->label};
}

static clpool_status record_item_copy(struct recording *recording, const struct loan_item *item,
                                      bool goes_back) {
    struct box box = box_of_bytes(item->view.bytes);
    struct operand home = operand_in_buffer(item->view.buffer, item->view.offset, box_packed(box));
    struct operand copy = operand_in_buffer(item->copy, 0, box_packed(box));
    return record_direct_copy(recording, goes_back ? &home : &copy, goes_back ? &copy : &home, box);
}

/* A copy goes out even for writing alone, since the borrower may write only part of it. */
static clpool_status record_around(struct operation *operation, const struct loan_request *request,
                                   struct command *begin) {
    struct recording *recording = &operation->recording;
    recording->cursor = &recording->first;
    ITEMS_EACH(item, request) {
        if (item->copy) {
            command_refer(begin, reference_to_buffer(item->copy, 0, item->view.bytes, CLPOOL_READ_WRITE));
            TRY(record_item_copy(recording, item, false));
        }
        TRY(record_guard_setting(recording, guarded_of(operation, request, item)));
    }
    recording->cursor = &begin->next;
    ITEMS_EACH(item, request) {
        TRY(record_guard_check(recording, guarded_of(operation, request, item)));
        if (item->copy && item->access & CLPOOL_WRITE)
            TRY(record_item_copy(recording, item, true));
    }
    return CLPOOL_OK;
}

clpool_status loan_record(struct operation *operation, const struct loan_request *request,
                          struct lease **lease) {
    struct recording *recording = &operation->recording;
    struct command *begin;
    ASSERT(!recording->first);
    if (request->has_no_offsets)
        TRY(pair_items(request, recording->error));
    TRY(recording_add(recording, COMMAND_LOAN_BEGIN, 2 * request->count, 0, NULL, &begin));
    begin->map = (struct map){0};
    ITEMS_EACH(item, request) {
        const struct view *view = &item->view;
        command_refer(begin, reference_to_buffer(view->buffer, view->offset, view->bytes, item->access));
    }
    TRY(fit_items(operation, request));
    ITEMS_EACH(item, request) {
        TRY(assign_memory(operation, request, item));
    }
    TRY(record_around(operation, request, begin));
    return lease_record_loan(operation, begin, request->queue, lease);
}
