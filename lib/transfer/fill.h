/* Planning fills. A pattern that the driver refuses goes up as a small seed, and doubles on the device. */
#ifndef LIB_TRANSFER_FILL_H
#define LIB_TRANSFER_FILL_H

#include "lib/transfer/transfer.h"

struct pattern {
    const char *data; /* read until the plan has been prepared */
    uint64_t bytes;
};

/* Fills a box of a buffer or image. The pattern starts anew in each row, and is cut short at its end. */
clpool_status plan_fill(struct plan *plan, const struct end *to, struct box box, struct pattern pattern);

/* Fills all that was asked of the block with CLPOOL_POISON_BYTE. */
clpool_status plan_poison(struct plan *plan, struct block *block);

#endif
