/* Under CLPOOL_DEBUG_GUARD, the bytes past a buffer's end are set before each kernel or loan that may write
 * it, and read back afterwards. */
#ifndef LIB_RECORD_GUARD_H
#define LIB_RECORD_GUARD_H

#include "lib/record/recording.h"

/* This is an argument of the recording's kernel, or if that has none an item of a loan. */
struct guarded {
    struct buffer *buffer;
    uint32_t access;
    uint32_t index;
    const char *label; /* This is the loan's, or null. */
};

static inline struct guarded guarded_pointer(const struct pointer *pointer) {
    return (struct guarded){.buffer = pointer->buffer, .access = pointer->access, .index = pointer->argument};
}

/* These go before and after the kernel or the loan. Both do nothing for memory that has no guard. */
clpool_status record_guard_setting(struct recording *recording, struct guarded guarded);
clpool_status record_guard_check(struct recording *recording, struct guarded guarded);

/* Says whether a guard that has come back is intact, and if not, who broke it. */
clpool_status guard_inspect(const struct guard *guard, clpool_error *error);

#endif
