#include "lib/exec/wrap.h"

#include "lib/exec/state.h"
#include "lib/record/array.h"

#include <string.h>

/* Where a wrapper has to pin its pages, a smaller array is copied sooner. */
#define LEAST_PINNED_BYTES (256 * KIB)

/* ---- The choice ---- */

static bool is_output(const struct array_argument *array) {
    return array->direction & CLPOOL_WRITE;
}

/* The kernel would see its own writes through an input that overlaps an output. The specification leaves any
 * two wrappers of the same memory undefined. */
static bool overlaps_another(const struct engine *engine, const struct launch *launch,
                             const struct array_argument *array) {
    bool is_in_place = engine->parts.device->traits.wraps_in_place;
    ARRAYS_EACH(other, launch) {
        bool matters = (is_output(other) && !is_output(array)) || (!is_in_place && other->is_wrapped);
        if (other != array && matters &&
            ranges_overlap((uintptr_t)array->host.address, array->host.bytes, (uintptr_t)other->host.address,
                           other->host.bytes))
            return true;
    }
    return false;
}

static bool is_aligned(const struct device *device, const struct launch *launch,
                       const struct array_argument *array) {
    uint64_t alignment = device->info.alignment_bytes;
    if (device->traits.wraps_in_place)
        alignment = smaller(alignment, launch->kernel->program->key.alignment);
    return (uintptr_t)array->host.address % alignment == 0;
}

/* Any other driver may take its own copy as soon as the wrapper is made. */
static bool is_ready_for_any_driver(const struct operation *operation, const struct array_argument *array) {
    struct engine *engine = operation->engine;
    uint64_t granule = engine->parts.device->traits.wrapper_granule;
    if (array->host.region || operation->outside_count || (granule && array->host.bytes % granule) ||
        (array->host.bytes < LEAST_PINNED_BYTES && engine->routes.forced != CLPOOL_TRANSFER_WRAPPED))
        return false;
    engine_lock(engine);
    bool is_used = order_has_host_use(engine, host_array_begin(&array->host), host_array_end(&array->host),
                                      HOST_READS | HOST_WRITES);
    engine_unlock(engine);
    return !is_used;
}

static bool suits_wrapping(const struct operation *operation, const struct launch *launch,
                           const struct array_argument *array) {
    const struct engine *engine = operation->engine;
    const struct device *device = engine->parts.device;
    uint32_t checks = CLPOOL_DEBUG_GUARD | CLPOOL_DEBUG_LENT | (is_output(array) ? CLPOOL_DEBUG_POISON : 0);
    bool may_write_input = array->access & CLPOOL_WRITE && !is_output(array);
    return (array->host.is_lent || array->host.region) && !may_write_input && !(engine->debug & checks) &&
           array->host.bytes > 0 && array->host.bytes <= device->info.max_buffer_bytes &&
           is_aligned(device, launch, array) && !overlaps_another(engine, launch, array) &&
           (device->traits.wraps_in_place || is_ready_for_any_driver(operation, array));
}

clpool_status wrap_choose(struct operation *operation) {
    struct launch *launch = &operation->recording.launch->launch;
    ARRAYS_EACH(array, launch) {
        array->is_wrapped = suits_wrapping(operation, launch, array);
        launch->wrapped_count += array->is_wrapped;
    }
    return operation->engine->parts.device->traits.wraps_in_place
               ? CLPOOL_OK
               : record_array_read_backs(&operation->recording);
}

/* ---- The wrappers ---- */

static enum host_use use_of(const struct engine *engine, const struct node *node,
                            const struct array_argument *array) {
    if (!is_output(array))
        return node->follows_outside ? HOST_READ_AFTER_EVENT : HOST_READ;
    return engine->parts.device->traits.wraps_in_place ? HOST_WRITE_BY_DEVICE : HOST_WRITE_BY_HOST;
}

static void use_array(const struct engine *engine, struct node *node, struct wrapper *wrapper,
                      const struct array_argument *array) {
    node_use_host(node, &wrapper->use, host_array_begin(&array->host), host_array_end(&array->host),
                  use_of(engine, node, array), array->host.region);
}

static clpool_status add_wrappers(const struct operation *operation, struct node *node, uint16_t count) {
    ASSERT(!node->wrappers && count > 0);
    if (!(node->wrappers = scratch_take(operation->recording.scratch, count * sizeof *node->wrappers)))
        return FAIL_HOST_MEMORY(operation->recording.error, "an operation");
    memset(node->wrappers, 0, count * sizeof *node->wrappers);
    node->wrapper_count = count;
    return CLPOOL_OK;
}

clpool_status wrap_bind_kernel(struct operation *operation, struct node *node) {
    const struct launch *launch = &node->command->launch;
    TRY(add_wrappers(operation, node, launch->wrapped_count));
    struct wrapper *wrapper = node->wrappers;
    ARRAYS_EACH(array, launch) {
        if (!array->is_wrapped)
            continue;
        TRY(recording_blame(&operation->recording, array->argument,
                            memory_wrap(operation->recording.device, array->host.address, array->host.bytes,
                                        array->access, &wrapper->memory, operation->recording.error)));
        launch_set_memory(launch, array->slot, wrapper->memory);
        use_array(operation->engine, node, wrapper++, array);
    }
    return CLPOOL_OK;
}

clpool_status wrap_bind_read_back(const struct operation *operation, struct node *node) {
    TRY(add_wrappers(operation, node, 1));
    const struct array_argument *array = node->command->read_back;
    const struct node *kernel = operation->first;
    while (kernel->command->kind != COMMAND_KERNEL)
        kernel = kernel->next;
    struct wrapper *wrapper = kernel->wrappers;
    while (wrapper->use.range.begin != host_array_begin(&array->host))
        wrapper++;
    ASSERT(wrapper < kernel->wrappers + kernel->wrapper_count && wrapper->memory);
    node->wrappers->memory = wrapper->memory;
    wrapper->memory = NULL;
    use_array(operation->engine, node, node->wrappers, array);
    return CLPOOL_OK;
}

void wrap_release(struct engine *engine, const struct node *node) {
    for (uint32_t i = 0; i < node->wrapper_count; i++)
        if (node->wrappers[i].memory)
            memory_release(engine->parts.device, node->wrappers[i].memory, NULL);
}
