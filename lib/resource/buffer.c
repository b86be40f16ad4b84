#include "lib/resource/buffer.h"

void buffers_init(struct buffers *buffers, struct block_cache *cache) {
    buffers->cache = cache;
    free_list_init(&buffers->records, sizeof(struct buffer));
}

void buffers_destroy(struct buffers *buffers) {
    free_list_destroy(&buffers->records);
}
