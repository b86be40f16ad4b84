/* A lease is a mapping or a loan: for a while, memory is in hands that the engine cannot see. The node that
 * ends a lease is made when it begins, so that a release, which may not fail, only has to hand that over. */
#ifndef LIB_EXEC_LEASE_H
#define LIB_EXEC_LEASE_H

#include "lib/exec/operation.h"

struct lease;

/* Records the beginning of a mapping. If the operation is accepted, `lease` is the caller's to end, in one
 * of the three ways below. Otherwise operation_end destroys it. */
clpool_status lease_record_mapping(struct operation *operation, struct view view, uint32_t access,
                                   struct lease **lease);

/* Likewise for a loan, whose commands have been recorded. Those after `begin` are kept for the loan's end,
 * and may use only what the loan writes. `queue` is the borrower's own, or null. */
clpool_status lease_record_loan(struct operation *operation, const struct command *begin,
                                cl_command_queue queue, struct lease **lease);

struct receipt lease_beginning(const struct lease *lease);

/* This is valid once the beginning has retired. */
void *lease_mapped_address(const struct lease *lease);

/* Orders the borrower's queue behind the pool's work, and sets `queue` to the one to use. */
clpool_status lease_hand_over(struct engine *engine, struct lease *loan, uint32_t flags,
                              cl_command_queue *queue, clpool_error *error);

/* Ends the lease as a prepared operation, in which nothing has been recorded. This cannot be refused. */
void lease_end(struct operation *operation, struct lease *lease);

/* Ends it before any later submission. This takes no lock and calls no driver. */
void lease_end_later(struct engine *engine, struct lease *lease);

/* Once the pool has begun to close, a lease is set aside instead, and leases_abandon_late destroys it.
 * Setting it aside takes no lock and calls no driver. */
void lease_end_late(struct engine *engine, struct lease *lease);
void leases_abandon_late(struct engine *engine);

/* Counts the leases whose end has not completed, and the mems that are out. */
uint64_t leases_count(const struct engine *engine);

#endif
