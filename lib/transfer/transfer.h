/* Planning the move of a box of bytes between the host, buffers and images. */
#ifndef LIB_TRANSFER_TRANSFER_H
#define LIB_TRANSFER_TRANSFER_H

#include "lib/schedule/plan.h"
#include "lib/transfer/host_array.h"

/* One end of a transfer. */
struct end {
    struct place place;
    struct block *block; /* null on the host */
    struct region *region;
    bool copied;
    bool internal; /* the library's own memory, which no other step touches unordered */
};

static inline struct end end_in_block(struct block *block, uint64_t offset, struct pitches pitches) {
    return (struct end){.place = place_in_buffer(block->memory, offset, pitches), .block = block};
}

static inline struct end end_on_host(const struct host_array *host, uint64_t offset, struct pitches pitches) {
    struct place place = place_on_host(host->address, pitches);
    place.offset += offset;
    return (struct end){.place = place, .region = host->region, .copied = host->copied};
}

struct part {
    struct end to, from;
    struct box box;
};

/* NVIDIA refuses a box unless its buffer has room for the padding of its last slice and row. Where there is
 * none, these become parts of their own. Returns the number of parts. */
enum { MAX_PARTS = 3 };
size_t transfer_split(const struct end *to, const struct end *from, struct box box,
                      struct part parts[MAX_PARTS]);

/* Orders the step by the lent or staging memory that it touches, and keeps a region alive. */
void step_borrow_host(struct step *step, const struct end *host, struct box box);

/* One part, not empty, between the host and the device. `made` is optional. */
clpool_status plan_host_transfer(struct plan *plan, const struct end *to, const struct end *from,
                                 struct box box, struct step **made);

/* Between two places on the device, with no temporary block between them. */
clpool_status plan_copy_command(struct plan *plan, const struct end *to, const struct end *from,
                                struct box box);

/* Between any two ends but host and host. An empty box adds nothing. */
clpool_status plan_transfer(struct plan *plan, const struct end *to, const struct end *from, struct box box);

/* Moves a whole host array to or from a block, starting `offset` bytes in. */
clpool_status plan_upload(struct plan *plan, struct block *to, uint64_t offset,
                          const struct host_array *from);
clpool_status plan_download(struct plan *plan, const struct host_array *to, struct block *from,
                            uint64_t offset);

#endif
