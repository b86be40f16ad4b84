/* Checkouts: mappings and loans. The step that ends one is made when it begins, so that a release, which may
 * not fail, only has to hand it over. */
#ifndef LIB_TRANSFER_CHECKOUT_H
#define LIB_TRANSFER_CHECKOUT_H

#include "lib/schedule/plan.h"

/* Lives in the scratch of its ending step. */
struct checkout {
    struct step *end;
    struct receipt begun;
    cl_command_queue queue; /* the borrower's own, retained; or null */
    struct use uses[];
};

/* Each adds the beginning to the plan. Once `checkout` is set, whatever the status, either checkout_confirm
 * or checkout_abandon must follow. */
clpool_status plan_mapping(struct plan *plan, const struct span *span, uint32_t access,
                           struct checkout **checkout);
clpool_status plan_loan(struct plan *plan, const struct use *uses, uint32_t count, cl_command_queue queue,
                        struct checkout **checkout);

/* After the plan's commit, and while the caller still holds the blocks. */
void checkout_confirm(struct checkout *checkout, const struct plan *plan);

/* For one that never began, or whose pool has closed. */
void checkout_abandon(struct scheduler *scheduler, struct checkout *checkout);

/* Orders the borrower's queue behind the pool's work, and sets `queue` to the one to use. */
clpool_status loan_hand_over(struct scheduler *scheduler, const struct checkout *loan, uint32_t flags,
                             cl_command_queue *queue, clpool_error *error);

#endif
