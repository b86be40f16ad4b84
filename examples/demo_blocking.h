/* The demo's other side: a kernel `(in, out, count)` run over batches with plain blocking OpenCL calls. */
#ifndef EXAMPLES_DEMO_BLOCKING_H
#define EXAMPLES_DEMO_BLOCKING_H

#include <CL/cl.h>
#include <stdint.h>

enum { GROUP_SIZE = 64 };

struct blocking {
    cl_context context;
    cl_command_queue queue;
    cl_kernel kernel;
};

static inline size_t whole_groups(size_t count) {
    return (count + GROUP_SIZE - 1) / GROUP_SIZE * GROUP_SIZE;
}

struct blocking blocking_open(cl_device_id device, const char *source, const char *name);
void blocking_run_batch(const struct blocking *blocking, const uint32_t *in, uint32_t *out, uint32_t count);
void blocking_close(const struct blocking *blocking);

#endif
