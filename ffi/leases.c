/* Mappings and loans. */
#include "ffi/submission.h"
#include "lib/base/clock.h"
#include "lib/exec/loan.h"
#include "lib/exec/wait.h"

#include <inttypes.h>

static clpool_status begin_mapping(struct submission *submission, struct handle_value value, uint32_t access,
                                   clpool_mapping **mapping) {
    struct call *call = &submission->call;
    struct handle_slot *reserved;
    struct lease *lease = NULL;
    TRY(require_pointer(mapping, "mapping", call->error));
    TRY(require_access(access, call->error));
    TRY(call_reserve_handle(call, HANDLE_MAPPING, submission->options.label, &reserved));
    clpool_status status = lease_record_mapping(&submission->operation, view_of(&value), access, &lease);
    if (status == CLPOOL_OK)
        status = operation_submit(&submission->operation);
    value.object = status == CLPOOL_OK ? lease : NULL;
    call_fill_handle(call, reserved, value, mapping);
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

/* A lease lasts only as long as its handle, so it is read under the pool's lock. */
static clpool_status read_mapping(clpool_mapping *mapping, struct receipt *begun, void **address,
                                  clpool_error *error) {
    /* An empty mapping has no memory, but null would look like a failure. */
    static _Alignas(128) char nowhere;
    struct pool *pool;
    struct handle_slot *slot;
    TRY(lock_handle(mapping, HANDLE_MAPPING, &pool, &slot, error));
    *begun = lease_beginning(slot->value.object);
    if (address)
        *address = slot->value.bytes ? lease_mapped_address(slot->value.object) : &nowhere;
    pool_unlock(pool);
    return CLPOOL_OK;
}

static clpool_status await_mapping(struct pool *pool, clpool_mapping *mapping, uint64_t deadline,
                                   void **address, clpool_error *error) {
    struct receipt begun;
    TRY(require_pointer((void *)address, "address", error));
    TRY(read_mapping(mapping, &begun, NULL, error));
    TRY(wait_for_operation(pool->engine, begun, deadline, error));
    return read_mapping(mapping, &begun, address, error);
}

clpool_status clpool_mapping_wait(clpool_mapping *mapping, uint64_t timeout_ns, void **address,
                                  clpool_error *error) {
    set_handle((void *)address, NULL);
    struct call call;
    TRY(call_enter(&call, mapping, HANDLE_MAPPING, NEED_RECORD, NULL, error));
    return call_leave(&call, await_mapping(call.pool, mapping, deadline_after(timeout_ns), address, error));
}

static clpool_status submit_ending(struct operation *operation, void *handle, enum handle_kind kind) {
    struct pool *pool;
    struct handle_slot *slot;
    TRY(operation_prepare(operation));
    TRY(lock_handle(handle, kind, &pool, &slot, operation->recording.error));
    struct lease *lease = slot->value.object;
    handle_close(&pool->anchor->shard, slot);
    pool_unlock(pool);
    lease_end(operation, lease);
    return CLPOOL_OK;
}

static clpool_status end_lease(void *handle, enum handle_kind kind, const clpool_submit *submit,
                               clpool_op **op, clpool_error *error) {
    struct submission submission;
    clpool_status status = submission_begin(&submission, handle, kind, NULL, submit, op, error);
    if (status == CLPOOL_OK)
        status = submit_ending(&submission.operation, handle, kind);
    return submission_leave(&submission, status);
}

clpool_status clpool_mapping_end(clpool_mapping *mapping, const clpool_submit *submit, clpool_op **op,
                                 clpool_error *error) {
    return end_lease(mapping, HANDLE_MAPPING, submit, op, error);
}

clpool_status clpool_loan_end(clpool_loan *loan, const clpool_submit *submit, clpool_op **op,
                              clpool_error *error) {
    return end_lease(loan, HANDLE_LOAN, submit, op, error);
}

/* This is a loan as the caller asked for it. */
struct borrowing {
    struct array array;
    struct loan_request request;
    uint64_t bytes;
    struct loan_item items[CLPOOL_MAX_ARGS];
};

static clpool_status read_item(struct call *call, struct borrowing *borrowing, uint32_t index) {
    clpool_loan_item item;
    struct handle_value value;
    TRY(array_read(&borrowing->array, index, &item, sizeof item, call->error));
    TRY(require_flags(item.reserved, 0, "reserved", call->error));
    uint32_t access = item.access ? item.access : CLPOOL_READ_WRITE;
    TRY(require_access(access, call->error));
    enum handle_kind kind = handle_kind_of(item.handle) == HANDLE_IMAGE ? HANDLE_IMAGE : HANDLE_BUFFER;
    TRY(call_resolve(call, item.handle, kind, &value));
    borrowing->items[index] = (struct loan_item){.view = view_of(&value), .access = access};
    borrowing->bytes += value.bytes;
    return CLPOOL_OK;
}

static void write_item(const struct borrowing *borrowing, uint32_t index) {
    clpool_loan_item item;
    (void)array_read(&borrowing->array, index, &item, sizeof item, NULL); /* It has been read before. */
    item.memory = borrowing->items[index].memory;
    item.offset_bytes = borrowing->items[index].offset_bytes;
    array_write(&borrowing->array, index, &item);
}

static clpool_status read_items(struct call *call, struct borrowing *borrowing, const clpool_loan_item *items,
                                uint32_t count, uint32_t stride) {
    if (count > CLPOOL_MAX_ARGS)
        return FAIL(call->error, CLPOOL_ERROR_LIMIT, "%" PRIu32 " items exceed the limit of %d", count,
                    CLPOOL_MAX_ARGS);
    TRY(array_open(&borrowing->array, items, count, stride, SIZES_OF(clpool_loan_item), "items",
                   call->error));
    TRY(call_make_room(call, 2 * count)); /* Each item may get a copy. */
    borrowing->request.items = borrowing->items;
    borrowing->request.count = count;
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

static clpool_status lend(struct submission *submission, struct borrowing *borrowing, cl_command_queue *queue,
                          clpool_loan **loan) {
    struct call *call = &submission->call;
    struct operation *operation = &submission->operation;
    struct handle_slot *reserved;
    struct lease *lease = NULL;
    TRY(require_pointer(loan, "loan", call->error));
    TRY(require_pointer((void *)queue, "queue", call->error));
    TRY(call_reserve_handle(call, HANDLE_LOAN, submission->options.label, &reserved));
    borrowing->request.queue = *queue;
    clpool_status status = loan_record(operation, &borrowing->request, &lease);
    for (uint32_t i = 0; i < borrowing->request.count; i++)
        if (borrowing->items[i].copy)
            call_hold(call, HANDLE_BUFFER, borrowing->items[i].copy);
    if (status == CLPOOL_OK)
        status = operation_submit(operation);
    if (status == CLPOOL_OK) {
        status = lease_hand_over(call->pool->engine, lease, submission->options.flags, queue, call->error);
        if (status != CLPOOL_OK)
            lease_end_later(call->pool->engine, lease);
    }
    for (uint32_t i = 0; i < borrowing->request.count && status == CLPOOL_OK; i++)
        write_item(borrowing, i);
    struct handle_value value = {.object = status == CLPOOL_OK ? lease : NULL, .bytes = borrowing->bytes};
    call_fill_handle(call, reserved, value, loan);
    return status;
}

clpool_status clpool_loan_begin(clpool_pool *pool, clpool_loan_item *items, uint32_t count, uint32_t stride,
                                cl_command_queue *queue, uint32_t flags, const char *label,
                                clpool_loan **loan, clpool_error *error) {
    set_handle(loan, NULL);
    struct submission submission;
    struct borrowing borrowing;
    borrowing.request.has_no_offsets = flags & CLPOOL_NO_OFFSETS;
    clpool_submit options = {
        .size = sizeof options, .flags = flags & ~(uint32_t)CLPOOL_NO_OFFSETS, .label = label};
    clpool_status status = submission_begin(&submission, pool, HANDLE_POOL, NULL, &options, NULL, error);
    if (status == CLPOOL_OK)
        status = read_items(&submission.call, &borrowing, items, count, stride);
    if (status == CLPOOL_OK)
        status = lend(&submission, &borrowing, queue, loan);
    return submission_leave(&submission, status);
}
