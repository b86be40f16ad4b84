/* A copy between two pools: one downloads to a relay on the host, from which the other then uploads. */
#ifndef LIB_TRANSFER_RELAY_H
#define LIB_TRANSFER_RELAY_H

#include "lib/transfer/transfer.h"

clpool_status plan_relay(struct plan *receiver, const struct end *to, struct plan *sender,
                         const struct end *from, struct box box);

/* Prepares and commits both. If the receiver is refused, the sender may have read its source in vain. */
clpool_status relay_commit(struct plan *receiver, struct plan *sender);

#endif
