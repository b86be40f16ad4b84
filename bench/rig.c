#include "bench/rig.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { GROUP_SIZE = 256, TRIALS = 3, TRIAL_ROUNDS = 1000000 };

#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)
#define MODULUS_TEXT TEXT_OF(ADVANCE_MODULUS)

static const char source[] =
    "kernel void spin(global float *x, int rounds) {\n"
    "    float value = x[get_global_id(0)];\n"
    "    for (int i = 0; i < rounds; i++)\n"
    "        value = value * 0.999f + 0.5f;\n"
    "    x[get_global_id(0)] = value;\n"
    "}\n"
    "kernel void affine(global const uint *x, global uint *y) {\n"
    "    y[get_global_id(0)] = 3 * x[get_global_id(0)] + 1;\n"
    "}\n"
    "kernel void spread(uint x, global uint *y, uint count) {\n"
    "    if (get_global_id(0) < count)\n"
    "        y[get_global_id(0)] = 2 * x + 1;\n"
    "}\n"
    "kernel void advance(global uint *x) {\n"
    "    uint y = 2 * x[get_global_id(0)] + 1;\n"
    "    x[get_global_id(0)] = min(y, y - " MODULUS_TEXT ");\n"
    "}\n"
    "kernel void linear(global const float *x, global float *y) {\n"
    "    y[get_global_id(0)] = 2 * x[get_global_id(0)] + 1;\n"
    "}\n"
    "#define FOUR(p) global float *p##0, global float *p##1, global float *p##2, global float *p##3\n"
    "kernel void empty_1(global float *a) {}\n"
    "kernel void empty_32(FOUR(a), FOUR(b), FOUR(c), FOUR(d), FOUR(e), FOUR(f), FOUR(g), FOUR(h)) {}\n";

float spin_on_host(float value, int rounds) {
    for (int i = 0; i < rounds; i++)
        value = value * 0.999F + 0.5F;
    return value;
}

uint32_t affine_on_host(uint32_t value) {
    return 3 * value + 1;
}

uint32_t advance_on_host(uint32_t value, size_t steps) {
    while (steps--)
        value = (2 * value + 1) % ADVANCE_MODULUS;
    return value;
}

static size_t group_size_for(size_t count) {
    return count < GROUP_SIZE ? count : GROUP_SIZE;
}

/* ---- Opening and closing ---- */

/* clpool chooses the device; the context outlives the pool that made it. */
static void open_context(struct rig *rig, const char *device) {
    clpool_pool *pool;
    clpool_pool_info info = {.size = sizeof info};
    rig->device.size = sizeof rig->device;
    MUST(clpool_pool_open, CLPOOL_CONFIG(.device = device), &pool);
    MUST(clpool_pool_describe, pool, &info, &rig->device);
    MUST_CL(clRetainContext, info.context);
    rig->context = info.context;
    pool_close(pool);
}

cl_command_queue raw_queue(const struct rig *rig) {
    cl_int code;
    cl_command_queue queue = clCreateCommandQueue(rig->context, rig->device.id, 0, &code);
    must_succeed_cl(code, "clCreateCommandQueue");
    return queue;
}

void rig_open(struct rig *rig, const char *device) {
    open_context(rig, device);
    rig->is_gpu = rig->device.kind != CLPOOL_DEVICE_CPU;
    rig->array_bytes = (rig->is_gpu ? 512 : 256) * MIB;
    rig->upload = raw_queue(rig);
    rig->compute = raw_queue(rig);
    rig->download = raw_queue(rig);
    cl_int code;
    rig->program = clCreateProgramWithSource(rig->context, 1, (const char *[]){source}, NULL, &code);
    must_succeed_cl(code, "clCreateProgramWithSource");
    MUST_CL(clBuildProgram, rig->program, 1, &rig->device.id, "", NULL, NULL);
    rig->spin = raw_kernel(rig, "spin");
}

void rig_close(const struct rig *rig) {
    for (int i = 0; i < HOST_ARRAYS; i++)
        free(rig->host[i]);
    for (int i = 0; i < PINNED_ARRAYS; i++)
        if (rig->pinned[i].address)
            raw_unpin(rig, rig->pinned[i]);
    clReleaseKernel(rig->spin);
    clReleaseProgram(rig->program);
    clReleaseCommandQueue(rig->upload);
    clReleaseCommandQueue(rig->compute);
    clReleaseCommandQueue(rig->download);
    clReleaseContext(rig->context);
}

float *rig_host_array(struct rig *rig, enum host_array which) {
    if (!rig->host[which])
        rig->host[which] = memset(allocate(rig->array_bytes), 1, rig->array_bytes);
    return rig->host[which];
}

float *rig_pinned_array(struct rig *rig, enum pinned_array which) {
    if (!rig->pinned[which].address) {
        rig->pinned[which] = raw_pin(rig, rig->array_bytes);
        memset(rig->pinned[which].address, 1, rig->array_bytes);
    }
    return rig->pinned[which].address;
}

size_t rig_batches_within(const struct rig *rig, size_t bytes, size_t most) {
    size_t fitting = rig->array_bytes / bytes;
    return most < fitting ? most : fitting;
}

/* ---- The baseline's side ---- */

cl_mem raw_buffer(const struct rig *rig, size_t bytes) {
    cl_int code;
    cl_mem buffer = clCreateBuffer(rig->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    must_succeed_cl(code, "clCreateBuffer");
    return buffer;
}

cl_kernel raw_kernel(const struct rig *rig, const char *name) {
    cl_int code;
    cl_kernel kernel = clCreateKernel(rig->program, name, &code);
    must_succeed_cl(code, "clCreateKernel");
    return kernel;
}

struct pinned raw_pin(const struct rig *rig, size_t bytes) {
    cl_int code;
    cl_mem object = clCreateBuffer(rig->context, CL_MEM_ALLOC_HOST_PTR, bytes, NULL, &code);
    must_succeed_cl(code, "clCreateBuffer");
    void *address = clEnqueueMapBuffer(rig->upload, object, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0,
                                       NULL, NULL, &code);
    must_succeed_cl(code, "clEnqueueMapBuffer");
    return (struct pinned){object, address};
}

void raw_unpin(const struct rig *rig, struct pinned pinned) {
    MUST_CL(clEnqueueUnmapMemObject, rig->upload, pinned.object, pinned.address, 0, NULL, NULL);
    MUST_CL(clFinish, rig->upload);
    clReleaseMemObject(pinned.object);
}

void raw_launch(const struct rig *rig, cl_kernel kernel, size_t count, const cl_event *after,
                cl_event *done) {
    size_t group = group_size_for(count);
    MUST_CL(clEnqueueNDRangeKernel, rig->compute, kernel, 1, NULL, &count, &group, after ? 1 : 0, after,
            done);
}

void raw_spin(const struct rig *rig, cl_mem buffer, size_t count, int rounds, const cl_event *after,
              cl_event *done) {
    MUST_CL(clSetKernelArg, rig->spin, 0, sizeof(cl_mem), &buffer);
    MUST_CL(clSetKernelArg, rig->spin, 1, sizeof rounds, &rounds);
    raw_launch(rig, rig->spin, count, after, done);
}

void raw_advance(const struct rig *rig, cl_kernel advance, cl_mem buffer, size_t count, const cl_event *after,
                 cl_event *done) {
    MUST_CL(clSetKernelArg, advance, 0, sizeof(cl_mem), &buffer);
    raw_launch(rig, advance, count, after, done);
}

int spin_rounds_for(const struct rig *rig, double seconds) {
    cl_mem buffer = raw_buffer(rig, sizeof(float));
    double fastest = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = seconds_now();
        raw_spin(rig, buffer, 1, TRIAL_ROUNDS, NULL, NULL);
        MUST_CL(clFinish, rig->compute);
        double taken = seconds_now() - start;
        fastest = trial == 0 || taken < fastest ? taken : fastest;
    }
    clReleaseMemObject(buffer);
    double rounds = TRIAL_ROUNDS * seconds / fastest;
    return rounds < INT_MAX ? (int)rounds : INT_MAX;
}

/* ---- clpool's side ---- */

clpool_pool *pool_open(const struct rig *rig) {
    return pool_open_with_budgets(rig, 0, 0);
}

clpool_pool *pool_open_with_budgets(const struct rig *rig, uint64_t budget, uint64_t spill_budget) {
    const clpool_config *config = CLPOOL_CONFIG(.context = rig->context, .device_id = rig->device.id,
                                                .budget = budget, .spill_budget = spill_budget);
    clpool_pool *pool;
    MUST(clpool_pool_open, config, &pool);
    return pool;
}

void pool_close(clpool_pool *pool) {
    MUST(clpool_pool_finish, pool, CLPOOL_FOREVER);
    MUST(clpool_pool_validate, pool);
    MUST(clpool_pool_close, pool);
    MUST(clpool_leak_check, pool, 0, NULL);
    clpool_release(pool);
}

clpool_buffer *pool_buffer(clpool_pool *pool, clpool_type type, size_t count) {
    clpool_buffer *buffer;
    MUST(clpool_buffer_acquire, pool, type, count, 0, NULL, &buffer);
    return buffer;
}

clpool_kernel *pool_kernel(clpool_pool *pool, const char *name) {
    clpool_kernel *kernel;
    MUST(clpool_kernel_build, pool, CLPOOL_SOURCE(.text = source), name, NULL, &kernel);
    return kernel;
}

clpool_stats pool_stats(clpool_pool *pool) {
    clpool_stats stats = {.size = sizeof stats};
    MUST(clpool_pool_stats, pool, &stats);
    return stats;
}

void pool_spin(clpool_kernel *spin, clpool_buffer *buffer, size_t count, int rounds) {
    clpool_arg args[] = {{.kind = CLPOOL_ARG_BUFFER, .handle = buffer},
                         {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_INT, .data = &rounds}};
    const clpool_range *range = CLPOOL_RANGE(.global = {count}, .local = {group_size_for(count)});
    MUST(clpool_launch, spin, range, CLPOOL_ARRAY(args), NULL, NULL);
}

void pool_affine(clpool_kernel *affine, clpool_buffer *from, clpool_buffer *to, size_t count) {
    clpool_arg args[] = {{.kind = CLPOOL_ARG_BUFFER, .handle = from},
                         {.kind = CLPOOL_ARG_BUFFER, .handle = to}};
    const clpool_range *range = CLPOOL_RANGE(.global = {count}, .local = {group_size_for(count)});
    MUST(clpool_launch, affine, range, CLPOOL_ARRAY(args), NULL, NULL);
}

void pool_advance(clpool_kernel *advance, clpool_buffer *buffer, size_t count) {
    clpool_arg args[] = {{.kind = CLPOOL_ARG_BUFFER, .handle = buffer}};
    const clpool_range *range = CLPOOL_RANGE(.global = {count}, .local = {group_size_for(count)});
    MUST(clpool_launch, advance, range, CLPOOL_ARRAY(args), NULL, NULL);
}

void pool_linear(clpool_kernel *linear, const float *lent, float *out, size_t count, clpool_op **op) {
    clpool_arg args[] = {{.kind = CLPOOL_ARG_HOST, .flags = CLPOOL_LENT, .data = lent, .count = count},
                         {.kind = CLPOOL_ARG_HOST, .access = CLPOOL_WRITE, .data = out, .count = count}};
    const clpool_range *range = CLPOOL_RANGE(.global = {count}, .local = {group_size_for(count)});
    MUST(clpool_launch, linear, range, CLPOOL_ARRAY(args), NULL, op);
}

void wait_and_release(clpool_op *op) {
    MUST(clpool_op_wait, op, CLPOOL_FOREVER);
    clpool_release(op);
}

void pool_read(clpool_buffer *buffer, size_t offset, void *to, size_t count) {
    clpool_op *op;
    MUST(clpool_download, CLPOOL_HOST(.data = to, .count = count), buffer, offset, NULL, &op);
    wait_and_release(op);
}
