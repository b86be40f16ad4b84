/* The calls that submit no work. Each draws into variables first, since compilers differ in the order in
 * which they evaluate arguments, and a kept input must mean the same under all. */
#include "tests/fuzz/caller.h"
#include "tests/layer/scratch.h"

#include <stddef.h>
#include <string.h>

/* Touches no memory, so that it is safe whatever it is given. */
static const char source[] =
    "kernel void plain(global uint *out, global const uint *in, long at) {}\n"
    "kernel void odd(constant uint *in, local uint *room, read_only image2d_t image, sampler_t sampler) {}\n";

/* ---- Pools ---- */

static clpool_status device_list(void) {
    struct array devices = draw_array(NULL, draw_below(3), sizeof(clpool_device_info));
    uint32_t *count = draw_slip() ? NULL : room(sizeof *count);
    return clpool_device_list(devices.items, devices.count, devices.stride, count, call_error());
}

static clpool_status pool_open(void) {
    static const char *const wrong_devices[] = {"", "-1", "99999999999999999999", "no such %s device"};
    clpool_config config = {.size = sizeof config, .cache = scratch_folder()};
    config.budget = BUDGET >> draw_below(21);
    config.staging_budget = BUDGET >> draw_below(8);
    config.debug = draw_enum(15) & ~(uint32_t)CLPOOL_DEBUG_LEAKS;
    config.transfer = draw_enum(CLPOOL_TRANSFER_WRAPPED);
    config.workers = draw_enum(2);
    config.device = draw_slip() ? DRAW_FROM(wrong_devices) : NULL;
    config.ring_bytes = draw_number(2) << 16;
    config.max_operations = draw_number(4);
    config.max_copied_bytes = draw_number(255);
    config.label = draw_label();
    config.compute_streams = draw_below(2) ? draw_number(2) : draw_number(65);
    config.spill_budget = draw_below(2) ? 0 : (uint64_t)BUDGET >> draw_below(21);
    config.trim_delay_ms = draw_number(2);
    config.registered_budget = draw_number(4) << 9;
    config.timing = draw_number(1);
    config.max_lent_bytes = draw_number(255);
    /* A null one would lift the budget, as would one that ends before it. The 1.0 size is valid. */
    clpool_config *given = draw_descriptor(&config, sizeof config);
    given = given && (given->size >= offsetof(clpool_config, compute_streams) || given->size <= 4) ? given
                                                                                                   : &config;
    clpool_pool **pool = new_handle(POOL);
    return clpool_pool_open(given, pool, call_error());
}

static clpool_status pool_close(void) {
    clpool_pool *pool = draw_handle(POOL);
    return clpool_pool_close(pool, call_error());
}

static clpool_status pool_finish(void) {
    clpool_pool *pool = draw_handle(POOL);
    uint64_t timeout = draw_timeout();
    return clpool_pool_finish(pool, timeout, call_error());
}

static clpool_status pool_trim(void) {
    clpool_pool *pool = draw_handle(POOL);
    uint64_t keep = draw_number(255);
    return clpool_pool_trim(pool, keep, call_error());
}

static clpool_status buffer_hint(void) {
    clpool_buffer *buffer = draw_handle(BUFFER);
    uint32_t hint = draw_enum(2);
    return clpool_buffer_hint(buffer, hint, call_error());
}

static clpool_status pool_reserve(void) {
    clpool_pool *pool = draw_handle(POOL);
    uint64_t bytes = draw_number(255);
    uint64_t count = draw_number(4);
    return clpool_pool_reserve(pool, bytes, count, call_error());
}

static clpool_status release(void) {
    void *handle = draw_spare_handle((enum kind)draw_below(KINDS));
    clpool_release(handle);
    handle_forget(handle);
    return CLPOOL_OK;
}

/* ---- Memory and kernels ---- */

static clpool_status acquire(enum kind kind) {
    clpool_pool *pool = draw_handle(POOL);
    clpool_type type = draw_type();
    uint64_t count = draw_number(255);
    uint32_t flags = draw_enum(1);
    const char *label = draw_label();
    void *made = new_handle(kind);
    if (kind == BUFFER)
        return clpool_buffer_acquire(pool, type, count, flags, label, made, call_error());
    void **address = new_address();
    return clpool_staging_acquire(pool, type, count, flags, label, made, address, call_error());
}

static clpool_status buffer_acquire(void) {
    return acquire(BUFFER);
}

static clpool_status staging_acquire(void) {
    return acquire(STAGING);
}

static clpool_status buffer_view(void) {
    clpool_buffer *parent = draw_handle(BUFFER);
    uint64_t offset = draw_number(40);
    clpool_type type = draw_type();
    uint64_t count = draw_number(100);
    const char *label = draw_label();
    clpool_buffer **view = new_handle(BUFFER);
    return clpool_buffer_view(parent, offset, type, count, label, view, call_error());
}

static clpool_status image_acquire(void) {
    clpool_pool *pool = draw_handle(POOL);
    clpool_image_format format = {.channel_type = draw_type()};
    format.channels = draw_enum(4);
    format.normalized = draw_slip() ? draw_enum(1) : 0;
    format.width = draw_number(16);
    format.height = draw_number(16);
    format.depth = draw_number(3);
    const clpool_image_format *given = draw_descriptor(&format, sizeof format);
    clpool_image **image = new_handle(IMAGE);
    return clpool_image_acquire(pool, given, 0, NULL, image, call_error());
}

static clpool_status sampler_acquire(void) {
    clpool_pool *pool = draw_handle(POOL);
    clpool_sampler_mode mode = {.normalized_coordinates = draw_enum(1)};
    mode.addressing = draw_enum(CLPOOL_ADDRESS_MIRRORED_REPEAT);
    mode.filter = draw_enum(1);
    const clpool_sampler_mode *given = draw_descriptor(&mode, sizeof mode);
    clpool_sampler **sampler = new_handle(SAMPLER);
    return clpool_sampler_acquire(pool, given, NULL, sampler, call_error());
}

/* The text never varies: each new one would cost a compilation. */
static clpool_status kernel_build(void) {
    static const char *const names[] = {"plain", "odd", "plain", "odd", "", "plain;odd", NULL};
    clpool_pool *pool = draw_handle(POOL);
    clpool_source text = {.text = draw_slip() ? NULL : source};
    text.path = draw_slip() ? scratch_folder() : NULL;
    text.reserved = draw_enum(0);
    text.log_capacity = draw_below(3);
    text.log = draw_slip() ? NULL : room(text.log_capacity);
    const clpool_source *given = draw_descriptor(&text, sizeof text);
    const char *name = DRAW_FROM(names);
    clpool_kernel **kernel = new_handle(KERNEL);
    return clpool_kernel_build(pool, given, name, NULL, kernel, call_error());
}

/* ---- Waiting ---- */

static clpool_status staging_wait(void) {
    clpool_staging *staging = draw_handle(STAGING);
    uint32_t access = draw_enum(3);
    uint64_t timeout = draw_timeout();
    return clpool_staging_wait(staging, access, timeout, call_error());
}

static clpool_status mapping_wait(void) {
    clpool_mapping *mapping = draw_handle(MAPPING);
    uint64_t timeout = draw_timeout();
    void **address = new_address();
    return clpool_mapping_wait(mapping, timeout, address, call_error());
}

static clpool_status op_wait(void) {
    clpool_op *op = draw_handle(OP);
    uint64_t timeout = draw_timeout();
    return timeout ? clpool_op_wait(op, timeout, call_error()) : clpool_op_poll(op, call_error());
}

static clpool_status op_times(void) {
    clpool_op *op = draw_handle(OP);
    uint64_t timeout = draw_timeout();
    clpool_times *times = DESCRIPTOR(clpool_times, 0);
    return clpool_op_times(op, timeout, times, call_error());
}

static clpool_status op_wait_several(void) {
    uint32_t count = draw_below(4);
    clpool_op **ops = draw_slip() ? NULL : room(count * sizeof(void *));
    for (uint32_t index = 0; ops && index < count; index++)
        ops[index] = draw_handle(OP);
    uint64_t timeout = draw_timeout();
    if (draw_below(2))
        return clpool_op_wait_all(ops, count, timeout, call_error());
    uint64_t *index = draw_slip() ? NULL : room(sizeof *index);
    return clpool_op_wait_any(ops, count, timeout, index, call_error());
}

static clpool_status notify(void) {
    clpool_release_fn function = NULL;
    void *token = new_token(&function);
    bool of_op = draw_below(2);
    void *handle = draw_handle(of_op ? OP : POOL);
    uint32_t when = draw_enum(CLPOOL_WHEN_PROGRESS);
    return of_op ? clpool_op_notify(handle, token, function, call_error())
                 : clpool_pool_notify(handle, when, token, function, call_error());
}

static clpool_status pool_drain(void) {
    clpool_pool *pool = draw_handle(POOL);
    struct array records = draw_array(NULL, draw_below(4), sizeof(clpool_record));
    uint32_t *count = draw_slip() ? NULL : room(sizeof *count);
    clpool_status status =
        clpool_pool_drain(pool, records.items, records.count, records.stride, count, call_error());
    for (size_t index = 0; status == CLPOOL_OK && count && index < *count; index++) {
        void *token = NULL;
        memcpy(&token, (char *)records.items + index * records.stride, sizeof token);
        token_drained(token);
    }
    return status;
}

/* ---- Looking inside ---- */

static clpool_status pool_describe(void) {
    clpool_pool *pool = draw_handle(POOL);
    clpool_pool_info *info = DESCRIPTOR(clpool_pool_info, 0);
    clpool_device_info *device = DESCRIPTOR(clpool_device_info, 0);
    return clpool_pool_describe(pool, info, device, call_error());
}

static clpool_status buffer_describe(void) {
    clpool_buffer *buffer = draw_handle(BUFFER);
    clpool_buffer_info *info = DESCRIPTOR(clpool_buffer_info, 0);
    return clpool_buffer_describe(buffer, info, call_error());
}

static clpool_status image_describe(void) {
    clpool_image *image = draw_handle(IMAGE);
    clpool_image_format *format = DESCRIPTOR(clpool_image_format, 0);
    return clpool_image_describe(image, format, call_error());
}

static clpool_status kernel_describe(void) {
    clpool_kernel *kernel = draw_handle(KERNEL);
    clpool_kernel_info *info = DESCRIPTOR(clpool_kernel_info, 0);
    struct array parameters = draw_array(NULL, draw_below(6), sizeof(clpool_parameter_info));
    return clpool_kernel_describe(kernel, info, parameters.items, parameters.count, parameters.stride,
                                  call_error());
}

static clpool_status pool_stats(void) {
    clpool_pool *pool = draw_handle(POOL);
    clpool_stats *stats = DESCRIPTOR(clpool_stats, 0);
    return clpool_pool_stats(pool, stats, call_error());
}

static clpool_status pool_class_stats(void) {
    clpool_pool *pool = draw_handle(POOL);
    struct array classes = draw_array(NULL, draw_below(4), sizeof(clpool_class_stats));
    uint32_t *count = draw_slip() ? NULL : room(sizeof *count);
    return clpool_pool_class_stats(pool, classes.items, classes.count, classes.stride, count, call_error());
}

static clpool_status leak_check(void) {
    clpool_pool *pool = draw_spare_handle(POOL);
    uint64_t since = draw_below(2) ? clpool_leak_checkpoint() : draw_number(0);
    clpool_leaks *leaks = DESCRIPTOR(clpool_leaks, 0);
    return clpool_leak_check(pool, since, leaks, call_error());
}

static clpool_status write_text(void) {
    uint64_t capacity = draw_below(256);
    capacity <<= draw_below(4);
    char *text = draw_slip() ? NULL : room(capacity);
    uint64_t *length = draw_slip() ? NULL : room(sizeof *length);
    if (text)
        clpool_type_name(draw_enum(255) * 257U, text, capacity);
    bool as_json = draw_below(2);
    clpool_pool *pool = as_json ? draw_handle(POOL) : draw_spare_handle(POOL);
    return as_json ? clpool_pool_stats_json(pool, text, capacity, length, call_error())
                   : clpool_leak_report(pool, 0, text, capacity, length, call_error());
}

const struct call plain_calls[] = {
    CALL(buffer_acquire),  CALL(buffer_view),      CALL(staging_acquire), CALL(image_acquire),
    CALL(sampler_acquire), CALL(kernel_build),     CALL(release),         CALL(device_list),
    CALL(pool_open),       CALL(pool_close),       CALL(pool_finish),     CALL(pool_trim),
    CALL(pool_reserve),    CALL(buffer_hint),      CALL(staging_wait),    CALL(mapping_wait),
    CALL(op_wait),         CALL(op_wait_several),  CALL(notify),          CALL(pool_drain),
    CALL(pool_describe),   CALL(buffer_describe),  CALL(image_describe),  CALL(kernel_describe),
    CALL(pool_stats),      CALL(pool_class_stats), CALL(leak_check),      CALL(write_text),
    CALL(op_times),
};
const uint32_t plain_call_count = sizeof plain_calls / sizeof *plain_calls;

#define PREPARE(call) prepared(#call, call)
static void prepared(const char *name, clpool_status status) {
    REQUIRE(status == CLPOOL_OK, "%s gave %s", name, clpool_status_name(status));
    call_end(name, status);
}

void calls_prepare(uint32_t transfer) {
    const clpool_config *config =
        CLPOOL_CONFIG(.transfer = transfer, .budget = BUDGET, .staging_budget = BUDGET, .ring_bytes = 1 << 16,
                      .registered_budget = BUDGET, .cache = scratch_folder());
    const clpool_image_format *format =
        CLPOOL_IMAGE_FORMAT(.channel_type = CLPOOL_UINT, .channels = 1, .width = 16, .height = 16);
    input_begin(NULL, 0); /* so that nothing slips */
    PREPARE(clpool_pool_open(config, new_handle(POOL), NULL));
    clpool_pool *pool = draw_handle(POOL);
    for (int index = 0; index < 2; index++)
        PREPARE(clpool_buffer_acquire(pool, CLPOOL_UINT, 1024, 0, NULL, new_handle(BUFFER), NULL));
    PREPARE(clpool_image_acquire(pool, format, 0, NULL, new_handle(IMAGE), NULL));
}
