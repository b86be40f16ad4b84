/* Pools and their children, kept until the test ends. A context can take a second to start, so pools share
 * one. */
#ifndef TESTS_SUPPORT_POOLS_H
#define TESTS_SUPPORT_POOLS_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>
#include <stdbool.h>

#include "clpool.h"

/* The device that a default pool picks, and a context on it. */
const clpool_device_info *test_device(void);
cl_context shared_context(void);
cl_uint context_references(void);

/* A context on a second device of the same platform if there is one, else on the same device. */
cl_context other_context(void);

/* Opens a pool on the running round's transfer path, by default in the shared context. `config` may be null.
 */
clpool_pool *open_pool(const clpool_config *config);

/* Has a pool that the test opened by itself validated, closed and released at the end. */
clpool_pool *keep_pool(clpool_pool *pool);

clpool_pool_info info_of(clpool_pool *pool);
clpool_stats stats_of(clpool_pool *pool);
clpool_buffer_info shape_of(clpool_buffer *buffer);
clpool_leaks leaks_of(clpool_pool *pool, uint64_t since);
void finish(clpool_pool *pool);

clpool_buffer *new_buffer(clpool_pool *pool, clpool_type type, uint64_t count);
clpool_buffer *new_view(clpool_buffer *parent, uint64_t offset, clpool_type type, uint64_t count);

typedef struct region {
    clpool_staging *handle;
    void *address;
} region;

region new_region(clpool_pool *pool, clpool_type type, uint64_t count);

/* Four uchar channels, which every device with images has. Skips the test on any other. */
clpool_image *new_image(clpool_pool *pool, uint64_t width, uint64_t height, uint64_t depth);
void need_images(void);
void need_real_driver(void);

/* Skips the test unless the device has room for this buffer several times over. */
void need_room_for(uint64_t bytes);

/* Where a submission puts its operation, which is released at the end. */
clpool_op **new_op(void);

/* A queue in the shared context, as outside code would have. */
cl_command_queue new_queue(void);

/* The host's memory as pools see it, which a control group may make less than is installed. */
uint64_t host_memory(void);

bool on_oclgrind(void);
bool on_pocl_cpu(void);

#endif
