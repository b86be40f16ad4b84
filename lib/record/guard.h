/* Under CLPOOL_DEBUG_GUARD, the bytes past a buffer's end are set before each kernel that may write it, and
 * read back afterwards. */
#ifndef LIB_RECORD_GUARD_H
#define LIB_RECORD_GUARD_H

#include "lib/record/recording.h"

/* These go before and after the recording's kernel. Both do nothing for a pointer that has no guard. */
clpool_status record_guard_setting(struct recording *recording, const struct pointer *pointer);
clpool_status record_guard_check(struct recording *recording, const struct pointer *pointer);

/* Says whether a guard that has come back is intact, and if not, which kernel broke it. */
clpool_status guard_inspect(const struct guard *guard, clpool_error *error);

#endif
