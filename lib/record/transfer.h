/* Recording the move of a box of bytes between the host, buffers and images. */
#ifndef LIB_RECORD_TRANSFER_H
#define LIB_RECORD_TRANSFER_H

#include "lib/base/event_count.h"
#include "lib/memory/bounce.h"
#include "lib/record/recording.h"

/* The operands may be anything but both on the host. An empty box adds nothing. */
clpool_status record_transfer(struct recording *recording, const struct operand *to,
                              const struct operand *from, struct box box);

/* These move a whole host array to or from a buffer, starting `offset` bytes into it. */
clpool_status record_upload(struct recording *recording, struct buffer *to, uint64_t offset,
                            const struct host_array *from);
clpool_status record_download(struct recording *recording, const struct host_array *to, struct buffer *from,
                              uint64_t offset);

/* Records a copy between two pools, in which the sender downloads to a relay and the receiver uploads from
 * it. `store` and `wake` are the receiver's; see relay_create. */
clpool_status record_relayed_copy(struct recording *receiver, const struct operand *to,
                                  struct recording *sender, const struct operand *from, struct box box,
                                  struct bounce_store *store, struct event_count *wake);

/* ---- For the other files of this layer ---- */

/* Adds just one command, for a box that the driver takes as it is. See command_create for `extra`. */
clpool_status record_copy_command(struct recording *recording, const struct copy *copy, size_t extra_bytes,
                                  void **extra, struct command **command);

/* Records a copy that needs no temporary buffer. */
clpool_status record_direct_copy(struct recording *recording, const struct operand *to,
                                 const struct operand *from, struct box box);

#endif
