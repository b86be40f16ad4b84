/* The hash that names and checks cached programs: xxHash's XXH3, of 128 bits. It tells accidents apart, and
 * is no defence against forgery, for which the cache relies on the owner and the mode of its files. */
#ifndef LIB_PROGRAM_DIGEST_H
#define LIB_PROGRAM_DIGEST_H

#include <stddef.h>
#include <stdint.h>

enum { DIGEST_HEX_LENGTH = 32 };

/* This starts zeroed. */
struct digest {
    uint64_t high, low;
};

/* Each call adds a field of its own, so "ab", "c" differs from "a", "bc". */
void digest_add(struct digest *digest, const void *data, size_t bytes);

/* Writes lower-case hexadecimal, with a terminator. */
void digest_spell(const struct digest *digest, char hex[DIGEST_HEX_LENGTH + 1]);

#endif
