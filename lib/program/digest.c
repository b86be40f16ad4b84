#include "lib/program/digest.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

void digest_add(struct digest *digest, const void *data, size_t bytes) {
    XXH128_hash_t field = XXH3_128bits(data, bytes);
    const uint64_t both[] = {digest->high, digest->low, field.high64, field.low64};
    XXH128_hash_t sum = XXH3_128bits(both, sizeof both);
    *digest = (struct digest){sum.high64, sum.low64};
}

void digest_spell(const struct digest *digest, char hex[DIGEST_HEX_LENGTH + 1]) {
    (void)snprintf(hex, DIGEST_HEX_LENGTH + 1, "%016" PRIx64 "%016" PRIx64, digest->high, digest->low);
}
