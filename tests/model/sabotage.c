/* Takes one ordering rule out of the library, to show that the model test notices. The linker's --wrap
 * diverts the calls here, and MODEL_SABOTAGE names the rule. */
#include "lib/base/settings.h"
#include "lib/exec/order.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

clpool_status real_prepare(struct engine *engine, struct node *node,
                           clpool_error *error) __asm__("__real_order_prepare");
clpool_status wrap_prepare(struct engine *engine, struct node *node,
                           clpool_error *error) __asm__("__wrap_order_prepare");
struct block *real_take(struct block_cache *cache,
                        const struct block_request *request) __asm__("__real_block_cache_take");
struct block *wrap_take(struct block_cache *cache,
                        const struct block_request *request) __asm__("__wrap_block_cache_take");
clpool_status real_settings(struct settings *settings,
                            clpool_error *error) __asm__("__real_settings_complete");
clpool_status wrap_settings(struct settings *settings,
                            clpool_error *error) __asm__("__wrap_settings_complete");

static enum rule { NOTHING, WRITE_AFTER_READ, INHERITED_WAIT, HOST_RANGE, DEVICE_RANGE, RULES } removed;

__attribute__((constructor)) static void choose_rule(void) {
    static const char *const names[RULES] = {"nothing", "write-after-read", "inherited-wait", "host-range",
                                             "device-range"};
    const char *name = getenv("MODEL_SABOTAGE");
    for (; name && removed < RULES; removed++)
        if (strcmp(name, names[removed]) == 0)
            return;
    fputs("set MODEL_SABOTAGE to nothing, write-after-read, inherited-wait, host-range or device-range\n",
          stderr);
    exit(2);
}

/* A debug check could see the damage before the model does. */
clpool_status wrap_settings(struct settings *settings, clpool_error *error) {
    settings->config.debug = 0;
    return real_settings(settings, error);
}

/* Leases keep their order, since a misplaced map or unmap would fail before any byte is compared. */
static const struct block *_Atomic lately_leased[256];

static void note_leased(const struct command *command) {
    static atomic_uint noted;
    for (uint32_t i = 0; i < command->reference_count; i++)
        lately_leased[noted++ % COUNT_OF(lately_leased)] = command->references[i].resource.buffer->block;
}

static bool was_leased(const struct block *block) {
    for (size_t i = 0; i < COUNT_OF(lately_leased); i++)
        if (lately_leased[i] == block)
            return true;
    return false;
}

/* A write that passes for a read waits for no reader. A range cut to its first byte misses all that starts
 * later. */
static void weaken(struct reference *reference) {
    if (!resource_is_on_device(reference->resource) || was_leased(reference->resource.buffer->block))
        return;
    if (removed == WRITE_AFTER_READ)
        reference->access = CLPOOL_READ;
    if (removed == DEVICE_RANGE)
        reference->bytes = 1;
}

clpool_status wrap_prepare(struct engine *engine, struct node *node, clpool_error *error) {
    const struct command *command = node->command;
    struct reference real[2 * CLPOOL_MAX_ARGS];
    if (command_begins_lease(command))
        note_leased(command);
    memcpy(real, command->references, command->reference_count * sizeof *real);
    for (uint32_t i = 0; i < command->reference_count; i++)
        weaken(&command->references[i]);
    clpool_status status = real_prepare(engine, node, error);
    memcpy(command->references, real, command->reference_count * sizeof *real);
    for (uint32_t i = 0; i < node->dependencies.count && removed == HOST_RANGE; i++)
        node->dependencies.entries[i].host_value = 0;
    return status;
}

struct block *wrap_take(struct block_cache *cache, const struct block_request *request) {
    struct block *block = real_take(cache, request);
    if (block && removed == INHERITED_WAIT && !was_leased(block))
        block->hazards.count = 0;
    return block;
}
