/* Mappings and loans. */
#include "ffi/submission.h"
#include "lib/transfer/checkout.h"

#include <inttypes.h>

/* Gives the reserved handle its checkout, or with null gives it up. */
static void settle_handle(struct pool *pool, struct handle_slot *reserved, struct handle_value value,
                          void *result) {
    spin_lock(&pool->domain->lock);
    if (value.object) {
        reserved->value = value;
        set_handle(result, handle_of(reserved));
    } else {
        handle_close(pool->domain, reserved);
    }
    spin_unlock(&pool->domain->lock);
}

/* `status` is that of the planning. */
static clpool_status submit_beginning(struct plan *plan, struct checkout *checkout, clpool_status status) {
    if (status == CLPOOL_OK)
        status = plan_submit(plan);
    if (status == CLPOOL_OK)
        checkout_confirm(checkout, plan);
    else if (checkout)
        checkout_abandon(plan->scheduler, checkout);
    return status;
}

static clpool_status begin_mapping(struct submission *submission, struct handle_value value, uint32_t access,
                                   clpool_mapping **mapping) {
    struct call *call = &submission->call;
    struct span span = span_of(&value);
    struct handle_slot *reserved;
    struct checkout *checkout = NULL;
    TRY(require_pointer(mapping, "mapping", call->error));
    TRY(require_access(access, call->error));
    TRY(call_reserve_handle(call, HANDLE_MAPPING, submission->options.label, &reserved));
    clpool_status status = plan_mapping(&submission->plan, &span, access, &checkout);
    status = submit_beginning(&submission->plan, checkout, status);
    value.object = status == CLPOOL_OK ? checkout : NULL;
    settle_handle(call->pool, reserved, value, mapping);
    return status;
}

clpool_status clpool_mapping_begin(clpool_buffer *buffer, uint32_t access, clpool_mapping **mapping,
                                   const clpool_submit *submit, clpool_op **op, clpool_error *error) {
    set_handle(mapping, NULL);
    struct submission submission;
    struct handle_value value;
    clpool_status status = submission_begin(&submission, buffer, HANDLE_BUFFER, &value, submit, op, error);
    if (status == CLPOOL_OK)
        status = begin_mapping(&submission, value, access, mapping);
    return submission_leave(&submission, status);
}

/* A checkout lasts only as long as its handle, so it is read under the handle's lock. */
static clpool_status read_mapping(clpool_mapping *mapping, struct receipt *begun, void **address,
                                  clpool_error *error) {
    /* An empty mapping has no memory, but null would look like a failure. */
    static _Alignas(128) char nowhere;
    struct domain *domain;
    struct handle_slot *slot;
    TRY(lock_handle(mapping, HANDLE_MAPPING, &domain, &slot, error));
    const struct checkout *checkout = slot->value.object;
    *begun = checkout->begun;
    if (address)
        *address = slot->value.bytes ? checkout->uses[0].block->usage.mapped : &nowhere;
    spin_unlock(&domain->lock);
    return CLPOOL_OK;
}

static clpool_status await_mapping(struct pool *pool, clpool_mapping *mapping, uint64_t deadline,
                                   void **address, clpool_error *error) {
    struct receipt begun;
    TRY(require_pointer((void *)address, "address", error));
    TRY(read_mapping(mapping, &begun, NULL, error));
    TRY(wait_for_operation(&pool->scheduler, begun, deadline, error));
    return read_mapping(mapping, &begun, address, error);
}

clpool_status clpool_mapping_wait(clpool_mapping *mapping, uint64_t timeout_ns, void **address,
                                  clpool_error *error) {
    set_handle((void *)address, NULL);
    struct call call;
    TRY(call_enter(&call, mapping, HANDLE_MAPPING, NEED_RECORD, NULL, error));
    return call_leave(&call, await_mapping(call.pool, mapping, deadline_after(timeout_ns), address, error));
}

static clpool_status submit_ending(struct plan *plan, void *handle, enum handle_kind kind) {
    struct domain *domain;
    struct handle_slot *slot;
    TRY(plan_prepare(plan));
    TRY(lock_handle(handle, kind, &domain, &slot, plan->error));
    const struct checkout *checkout = slot->value.object;
    handle_close(domain, slot);
    spin_unlock(&domain->lock);
    plan_append(plan, checkout->end);
    return plan_commit(plan);
}

static clpool_status end_checkout(void *handle, enum handle_kind kind, const clpool_submit *submit,
                                  clpool_op **op, clpool_error *error) {
    struct submission submission;
    clpool_status status = submission_begin(&submission, handle, kind, NULL, submit, op, error);
    if (status == CLPOOL_OK)
        status = submit_ending(&submission.plan, handle, kind);
    return submission_leave(&submission, status);
}

clpool_status clpool_mapping_end(clpool_mapping *mapping, const clpool_submit *submit, clpool_op **op,
                                 clpool_error *error) {
    return end_checkout(mapping, HANDLE_MAPPING, submit, op, error);
}

clpool_status clpool_loan_end(clpool_loan *loan, const clpool_submit *submit, clpool_op **op,
                              clpool_error *error) {
    return end_checkout(loan, HANDLE_LOAN, submit, op, error);
}

/* A loan as the caller asked for it. */
struct borrowing {
    struct array array;
    uint32_t count;
    uint64_t bytes;
    clpool_loan_item items[CLPOOL_MAX_ARGS];
    struct use uses[CLPOOL_MAX_ARGS];
};

static clpool_status read_item(struct call *call, struct borrowing *borrowing, uint32_t index) {
    clpool_loan_item *item = &borrowing->items[index];
    struct handle_value value;
    TRY(array_read(&borrowing->array, index, item, sizeof *item, call->error));
    TRY(require_flags(item->reserved, 0, "reserved", call->error));
    uint32_t access = item->access ? item->access : CLPOOL_READ_WRITE;
    TRY(require_access(access, call->error));
    enum handle_kind kind = handle_kind_of(item->handle) == HANDLE_IMAGE ? HANDLE_IMAGE : HANDLE_BUFFER;
    TRY(call_resolve(call, item->handle, kind, &value));
    struct span span = span_of(&value);
    item->memory = span.block->memory;
    item->offset_bytes = span.offset;
    borrowing->uses[index] = (struct use){span.block, access};
    borrowing->bytes += span.bytes;
    return CLPOOL_OK;
}

static clpool_status read_items(struct call *call, struct borrowing *borrowing, const clpool_loan_item *items,
                                uint32_t count, uint32_t stride) {
    if (count > CLPOOL_MAX_ARGS)
        return FAIL(call->error, CLPOOL_ERROR_LIMIT, "%" PRIu32 " items exceed the limit of %d", count,
                    CLPOOL_MAX_ARGS);
    TRY(array_open(&borrowing->array, items, count, stride, SIZES_OF(clpool_loan_item), "items",
                   call->error));
    borrowing->count = count;
    borrowing->bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        clpool_status status = read_item(call, borrowing, i);
        if (status != CLPOOL_OK) {
            error_prefix(call->error, (int32_t)i, "item %" PRIu32 ": ", i);
            return status;
        }
    }
    return CLPOOL_OK;
}

static clpool_status lend(struct submission *submission, const struct borrowing *borrowing,
                          cl_command_queue *queue, clpool_loan **loan) {
    struct call *call = &submission->call;
    struct plan *plan = &submission->plan;
    struct handle_slot *reserved;
    struct checkout *checkout = NULL;
    TRY(require_pointer(loan, "loan", call->error));
    TRY(require_pointer((void *)queue, "queue", call->error));
    TRY(call_reserve_handle(call, HANDLE_LOAN, submission->options.label, &reserved));
    clpool_status status = plan_loan(plan, borrowing->uses, borrowing->count, *queue, &checkout);
    status = submit_beginning(plan, checkout, status);
    if (status == CLPOOL_OK) {
        status = loan_hand_over(plan->scheduler, checkout, submission->options.flags, queue, call->error);
        if (status != CLPOOL_OK)
            scheduler_adopt_later(plan->scheduler, checkout->end);
    }
    for (uint32_t i = 0; i < borrowing->count && status == CLPOOL_OK; i++)
        array_write(&borrowing->array, i, &borrowing->items[i]);
    struct handle_value value = {.object = status == CLPOOL_OK ? checkout : NULL, .bytes = borrowing->bytes};
    settle_handle(call->pool, reserved, value, loan);
    return status;
}

clpool_status clpool_loan_begin(clpool_pool *pool, clpool_loan_item *items, uint32_t count, uint32_t stride,
                                cl_command_queue *queue, uint32_t flags, const char *label,
                                clpool_loan **loan, clpool_error *error) {
    set_handle(loan, NULL);
    struct submission submission;
    struct borrowing borrowing;
    clpool_submit options = {.size = sizeof options, .flags = flags, .label = label};
    clpool_status status = submission_begin(&submission, pool, HANDLE_POOL, NULL, &options, NULL, error);
    if (status == CLPOOL_OK)
        status = read_items(&submission.call, &borrowing, items, count, stride);
    if (status == CLPOOL_OK)
        status = lend(&submission, &borrowing, queue, loan);
    return submission_leave(&submission, status);
}
