/* A large upload to a device that shares host memory: the buffer is mapped, and the workers copy into it. A
 * driver would use one memcpy, which is one thread, and three times slower still for some pairs of addresses.
 */
#ifndef LIB_TRANSFER_MAPPED_UPLOAD_H
#define LIB_TRANSFER_MAPPED_UPLOAD_H

#include "lib/transfer/transfer.h"

bool mapped_upload_suits(const struct scheduler *scheduler, const struct part *part);
clpool_status plan_mapped_upload(struct plan *plan, const struct part *part);

#endif
