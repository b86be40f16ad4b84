/* The identity of a compiled program: everything that could change its binary. */
#ifndef LIB_PROGRAM_PROGRAM_KEY_H
#define LIB_PROGRAM_PROGRAM_KEY_H

#include "clpool.h"
#include "lib/program/digest.h"

#include <stdbool.h>

struct program_key {
    char hex[DIGEST_HEX_LENGTH + 1];
    /* This is false if an include could not be followed, as when a macro names it, or changed during the
     * build. Such a program is never cached. */
    bool complete;
    bool may_print;     /* The code or its options name printf, or not all of them could be read. */
    uint32_t alignment; /* Its kernels need no more of a pointer. See alignment.h. */
};

/* Hashes the source, the options, the files they include, and `device_identity` (device and driver version).
 * `folder`, if not null, is searched for includes before those that the options name. */
clpool_status program_key_compute(const char *source, const char *folder, const char *options,
                                  const char *device_identity, struct program_key *key, clpool_error *error);

/* The key of code that includes nothing and shows no types. `tag` keeps the kinds of such code apart. */
struct program_key program_key_of_bytes(char tag, const void *code, size_t bytes, const char *options,
                                        const char *device_identity);

#endif
