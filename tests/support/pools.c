#include "tests/support/pools.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/data.h"
#include "tests/support/process.h"
#include "tests/support/runner.h"
#include "tests/support/scope.h"

static clpool_device_info default_device = {.size = sizeof default_device};

cl_context shared_context(void) {
    static cl_context context;
    if (context)
        return context;
    clpool_pool *pool = NULL;
    clpool_pool_info info = {.size = sizeof info};
    OK(clpool_pool_open(NULL, &pool, ERR));
    OK(clpool_pool_describe(pool, &info, &default_device, ERR));
    CL_OK(clRetainContext(info.context));
    context = info.context;
    OK(clpool_pool_close(pool, ERR));
    clpool_release(pool);
    return context;
}

const clpool_device_info *test_device(void) {
    shared_context();
    return &default_device;
}

cl_context other_context(void) {
    static cl_context context;
    if (context)
        return context;
    clpool_device_info devices[16];
    uint32_t count = 0;
    OK(clpool_device_list(CLPOOL_ARRAY(devices), &count, ERR));
    cl_device_id chosen = test_device()->id;
    for (uint32_t i = 0; i < count && i < 16; i++)
        if (devices[i].id != test_device()->id && strcmp(devices[i].platform, test_device()->platform) == 0)
            chosen = devices[i].id;
    cl_int code = CL_SUCCESS;
    context = clCreateContext(NULL, 1, &chosen, NULL, NULL, &code);
    CL_OK(code);
    return context;
}

uint64_t host_memory(void) {
    set_variable("CLPOOL_SPILL_BUDGET", "100%");
    uint64_t bytes = stats_of(open_pool(NULL)).spill_budget;
    set_variable("CLPOOL_SPILL_BUDGET", NULL);
    EXPECT(bytes >= GIB / 4 && bytes <= (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE));
    return bytes;
}

bool on_oclgrind(void) {
    return strstr(test_device()->platform, "Oclgrind") != NULL;
}

bool on_pocl_cpu(void) {
    return strstr(test_device()->platform, "Portable Computing Language") &&
           test_device()->kind == CLPOOL_DEVICE_CPU;
}

static void audit_and_close(void *pool) {
    clpool_pool_info info = {.size = sizeof info};
    if (clpool_pool_describe(pool, &info, NULL, NULL) != CLPOOL_OK)
        return; /* the test released it */
    if (info.status == CLPOOL_OK && clpool_pool_finish(pool, patience_ns(), ERR) != CLPOOL_OK)
        scope_complain("finishing a pool", last_error.message);
    if (clpool_pool_validate(pool, ERR) != CLPOOL_OK)
        scope_complain("validating a pool", last_error.message);
    if (clpool_pool_close(pool, ERR) != CLPOOL_OK && info.status == CLPOOL_OK)
        scope_complain("closing a pool", last_error.message);
    if (clpool_pool_validate(pool, ERR) != CLPOOL_OK)
        scope_complain("validating a closed pool", last_error.message);
}

clpool_pool *keep_pool(clpool_pool *pool) {
    scope_defer(SCOPE_CLOSE, audit_and_close, pool);
    return keep(pool);
}

clpool_pool *open_pool(const clpool_config *config) {
    clpool_config chosen = config ? *config : (clpool_config){.size = sizeof chosen};
    if (!chosen.context)
        chosen.context = shared_context();
    if (!chosen.transfer)
        chosen.transfer = current_path();
    clpool_pool *pool = NULL;
    OK(clpool_pool_open(&chosen, &pool, ERR));
    return keep_pool(pool);
}

clpool_pool_info info_of(clpool_pool *pool) {
    clpool_pool_info info = {.size = sizeof info};
    OK(clpool_pool_describe(pool, &info, NULL, ERR));
    return info;
}

clpool_stats stats_of(clpool_pool *pool) {
    clpool_stats stats = {.size = sizeof stats};
    OK(clpool_pool_stats(pool, &stats, ERR));
    EXPECT_EQ(stats.reserved_bytes, stats.live_bytes + stats.cached_bytes + stats.retiring_bytes);
    return stats;
}

clpool_buffer_info shape_of(clpool_buffer *buffer) {
    clpool_buffer_info info = {.size = sizeof info};
    OK(clpool_buffer_describe(buffer, &info, ERR));
    return info;
}

clpool_leaks leaks_of(clpool_pool *pool, uint64_t since) {
    clpool_leaks leaks = {.size = sizeof leaks};
    clpool_status status = clpool_leak_check(pool, since, &leaks, ERR);
    EXPECT(status == CLPOOL_OK || status == CLPOOL_ERROR_LEAK);
    return leaks;
}

void finish(clpool_pool *pool) {
    OK(clpool_pool_finish(pool, wait_timeout_ns(), ERR));
}

clpool_buffer *new_buffer(clpool_pool *pool, clpool_type type, uint64_t count) {
    clpool_buffer *buffer = NULL;
    OK(clpool_buffer_acquire(pool, type, count, 0, NULL, &buffer, ERR));
    return keep(buffer);
}

clpool_buffer *new_view(clpool_buffer *parent, uint64_t offset, clpool_type type, uint64_t count) {
    clpool_buffer *view = NULL;
    OK(clpool_buffer_view(parent, offset, type, count, NULL, &view, ERR));
    return keep(view);
}

region new_region(clpool_pool *pool, clpool_type type, uint64_t count) {
    region made = {0};
    OK(clpool_staging_acquire(pool, type, count, 0, NULL, &made.handle, &made.address, ERR));
    keep(made.handle);
    return made;
}

void need_images(void) {
    if (!test_device()->has_images)
        skip_test("the device has no images");
}

void need_real_driver(void) {
    if (getenv("POSE"))
        skip_test("a pose turns off the workaround that the real driver needs here");
}

void need_room_for(uint64_t bytes) {
    if (bytes > test_device()->max_buffer_bytes || bytes > test_device()->memory_bytes / 3)
        skip_test("the device has too little memory");
}

clpool_image *new_image(clpool_pool *pool, uint64_t width, uint64_t height, uint64_t depth) {
    need_images();
    clpool_image *image = NULL;
    const clpool_image_format *format = CLPOOL_IMAGE_FORMAT(.channel_type = CLPOOL_UCHAR, .channels = 4,
                                                            .width = width, .height = height, .depth = depth);
    OK(clpool_image_acquire(pool, format, 0, NULL, &image, ERR));
    return keep(image);
}

static void release_op(void *place) {
    clpool_release(*(clpool_op **)place);
}

clpool_op **new_op(void) {
    clpool_op **place = scratch(sizeof(clpool_op *));
    scope_defer(SCOPE_RELEASE, release_op, place);
    return place;
}

static void release_queue(void *queue) {
    clFinish(queue);
    clReleaseCommandQueue(queue);
}

cl_command_queue new_queue(void) {
    cl_int code = CL_SUCCESS;
    cl_command_queue queue = clCreateCommandQueue(shared_context(), test_device()->id, 0, &code);
    CL_OK(code);
    scope_defer(SCOPE_RELEASE, release_queue, queue);
    return queue;
}

cl_uint context_references(void) {
    cl_uint count = 0;
    CL_OK(clGetContextInfo(shared_context(), CL_CONTEXT_REFERENCE_COUNT, sizeof count, &count, NULL));
    return count;
}
