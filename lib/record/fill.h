/* Recording fills. A pattern that the driver refuses goes up as a small seed, and doubles on the device. */
#ifndef LIB_RECORD_FILL_H
#define LIB_RECORD_FILL_H

#include "lib/record/transfer.h"

struct pattern {
    const char *data; /* This is read from now until the operation has been prepared. */
    uint64_t bytes;
};

/* Fills a range of a buffer. The pattern is cut short at its end. */
clpool_status record_fill(struct recording *recording, struct buffer *to, uint64_t offset, uint64_t bytes,
                          struct pattern pattern);

/* Fills a box of a buffer or image. The pattern starts anew in each row. */
clpool_status record_box_fill(struct recording *recording, const struct operand *to, struct box box,
                              struct pattern pattern);

/* Fills the whole buffer with CLPOOL_POISON_BYTE. */
clpool_status record_poison(struct recording *recording, struct buffer *buffer);

#endif
