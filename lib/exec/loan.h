/* Recording a loan: which cl_mem each item gets, and what the pool does before and after the borrower. A view
 * that is to have a cl_mem of its own gets a sub-buffer, or failing that a copy, which is a buffer like any
 * other for as long as the loan lasts. */
#ifndef LIB_EXEC_LOAN_H
#define LIB_EXEC_LOAN_H

#include "lib/exec/lease.h"

struct loan_item {
    /* The caller sets these, and zeroes the rest. */
    struct view view;
    uint32_t access;

    /* The borrower gets these. */
    cl_mem memory;
    uint64_t offset_bytes;

    struct buffer *copy; /* If this is set, also after a refusal, the caller owns a reference and a pin. */

    /* These are for loan.c. */
    const struct loan_item *twin; /* This earlier item is the same view, and stands for both. */
    struct buffer *temporary;     /* This has the block of the copy while the operation is fitted. */
};

struct loan_request {
    struct loan_item *items;
    uint32_t count;
    bool has_no_offsets;
    cl_command_queue queue; /* This is the borrower's own, or null. */
};

/* See lease_record_mapping. Nothing has been recorded yet. */
clpool_status loan_record(struct operation *operation, const struct loan_request *request,
                          struct lease **lease);

#endif
