#include "lib/program/sha256.h"

#include <string.h>

/* The fractional bits of the square roots of the first 8 primes, and of the cube roots of the first 64. */
static const uint32_t initial_state[8] = {
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
};
static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

static uint32_t rotate(uint32_t word, unsigned bits) {
    return word >> bits | word << (32 - bits);
}

static void expand_block(const unsigned char *block, uint32_t schedule[64]) {
    for (size_t i = 0; i < 16; i++, block += 4)
        schedule[i] =
            (uint32_t)block[0] << 24 | (uint32_t)block[1] << 16 | (uint32_t)block[2] << 8 | block[3];
    for (size_t i = 16; i < 64; i++) {
        uint32_t far = schedule[i - 15];
        uint32_t near = schedule[i - 2];
        schedule[i] = schedule[i - 16] + (rotate(far, 7) ^ rotate(far, 18) ^ far >> 3) + schedule[i - 7] +
                      (rotate(near, 17) ^ rotate(near, 19) ^ near >> 10);
    }
}

static void compress_block(struct sha256 *hash) {
    uint32_t schedule[64];
    expand_block(hash->block, schedule);
    uint32_t work[8];
    memcpy(work, hash->state, sizeof work);
    for (size_t round = 0; round < 64; round++) {
        uint32_t a = work[0];
        uint32_t e = work[4];
        uint32_t choice = (e & work[5]) ^ (~e & work[6]);
        uint32_t majority = (a & work[1]) ^ (a & work[2]) ^ (work[1] & work[2]);
        uint32_t carried = work[7] + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + choice +
                           round_constants[round] + schedule[round];
#pragma GCC unroll 7
        for (size_t i = 7; i > 0; i--)
            work[i] = work[i - 1];
        work[4] += carried;
        work[0] = carried + (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + majority;
    }
    for (size_t i = 0; i < 8; i++)
        hash->state[i] += work[i];
}

void sha256_start(struct sha256 *hash) {
    memcpy(hash->state, initial_state, sizeof hash->state);
    hash->total_bytes = 0;
}

void sha256_add(struct sha256 *hash, const void *data, size_t bytes) {
    const unsigned char *next = data;
    while (bytes > 0) {
        size_t used = (size_t)(hash->total_bytes % SHA256_BLOCK_BYTES);
        size_t room = SHA256_BLOCK_BYTES - used;
        size_t taken = bytes < room ? bytes : room;
        memcpy(hash->block + used, next, taken);
        hash->total_bytes += taken;
        next += taken;
        bytes -= taken;
        if (taken == room)
            compress_block(hash);
    }
}

void sha256_finish(struct sha256 *hash, char hex[SHA256_HEX_LENGTH + 1]) {
    unsigned char bit_count[8];
    for (size_t i = 0; i < sizeof bit_count; i++)
        bit_count[i] = (unsigned char)(hash->total_bytes * 8 >> (56 - 8 * i));
    sha256_add(hash, "\x80", 1);
    while (hash->total_bytes % SHA256_BLOCK_BYTES != SHA256_BLOCK_BYTES - sizeof bit_count)
        sha256_add(hash, "", 1);
    sha256_add(hash, bit_count, sizeof bit_count);
    for (size_t i = 0; i < SHA256_HEX_LENGTH; i++)
        hex[i] = "0123456789abcdef"[hash->state[i / 8] >> (28 - 4 * (i % 8)) & 15];
    hex[SHA256_HEX_LENGTH] = '\0';
}
