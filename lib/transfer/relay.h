/* A copy between two pools: one downloads to a relay on the host, and the other uploads from it when it is
 * full. */
#ifndef LIB_TRANSFER_RELAY_H
#define LIB_TRANSFER_RELAY_H

#include "lib/transfer/transfer.h"

clpool_status plan_relay(struct plan *receiver, const struct end *to, struct plan *sender,
                         const struct end *from, struct box box);

/* Prepares and commits both. If the receiver is refused, the sender may have read its source to no purpose.
 */
clpool_status relay_commit(struct plan *receiver, struct plan *sender);

#endif
