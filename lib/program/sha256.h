/* SHA-256 (FIPS 180-4), which names and checks cached programs. */
#ifndef LIB_PROGRAM_SHA256_H
#define LIB_PROGRAM_SHA256_H

#include <stddef.h>
#include <stdint.h>

enum { SHA256_BLOCK_BYTES = 64, SHA256_HEX_LENGTH = 64 };

struct sha256 {
    uint32_t state[8];
    uint64_t total_bytes;
    unsigned char block[SHA256_BLOCK_BYTES];
};

void sha256_start(struct sha256 *hash);
void sha256_add(struct sha256 *hash, const void *data, size_t bytes);

/* Writes the digest in lower-case hexadecimal, with a terminator. */
void sha256_finish(struct sha256 *hash, char hex[SHA256_HEX_LENGTH + 1]);

#endif
