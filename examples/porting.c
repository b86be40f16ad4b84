/* One job in plain OpenCL, and after each step of moving it to clpool. All of them share one context, one
 * program and one pool, as the parts of a half-moved program would. */
#define CL_TARGET_OPENCL_VERSION 120
#include "examples/must.h"

#include <CL/cl.h>
#include <stdio.h>

enum { N = 100000, GROUP = 64 };

static const char *source = "kernel void scale(global float *x, float factor, int n) {\n"
                            "    if (get_global_id(0) < n) x[get_global_id(0)] *= factor;\n"
                            "}\n";

static cl_context context;
static cl_device_id device;
static cl_command_queue queue;
static cl_kernel own_kernel;
static clpool_pool *pool;
static clpool_kernel *scale;
static clpool_error error;
static cl_int code;

static void check(clpool_status status) {
    must(status, &error);
}

static void check_cl(cl_int result) {
    if (result != CL_SUCCESS)
        errx(1, "an OpenCL call gave %d", result);
}

/* ---- The program as it was ---- */

/* The pool is used only to choose a device, so that CLPOOL_DEVICE applies. */
static void start_opencl(void) {
    clpool_pool *chooser;
    clpool_device_info chosen = {.size = sizeof chosen};
    check(clpool_pool_open(NULL, &chooser, &error));
    check(clpool_pool_describe(chooser, NULL, &chosen, &error));
    check(clpool_pool_close(chooser, &error));
    clpool_release(chooser);
    device = chosen.id;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check_cl(code);
    queue = clCreateCommandQueue(context, device, 0, &code);
    check_cl(code);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &code);
    check_cl(code);
    check_cl(clBuildProgram(program, 1, &device, "-cl-kernel-arg-info", NULL, NULL));
    own_kernel = clCreateKernel(program, "scale", &code);
    check_cl(code);
    check_cl(clReleaseProgram(program));
}

static void enqueue_job(cl_mem memory, float *x) {
    const size_t items = (size_t)(N + GROUP - 1) / GROUP * GROUP;
    check_cl(clEnqueueWriteBuffer(queue, memory, CL_FALSE, 0, sizeof(float[N]), x, 0, NULL, NULL));
    check_cl(clSetKernelArg(own_kernel, 0, sizeof(cl_mem), &memory));
    check_cl(clSetKernelArg(own_kernel, 1, sizeof(float), &(float){2}));
    check_cl(clSetKernelArg(own_kernel, 2, sizeof(int), &(int){N}));
    check_cl(clEnqueueNDRangeKernel(queue, own_kernel, 1, NULL, &items, &(size_t){GROUP}, 0, NULL, NULL));
    check_cl(clEnqueueReadBuffer(queue, memory, CL_FALSE, 0, sizeof(float[N]), x, 0, NULL, NULL));
}

static void in_plain_opencl(float *x) {
    cl_mem memory = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(float[N]), NULL, &code);
    check_cl(code);
    enqueue_job(memory, x);
    check_cl(clReleaseMemObject(memory));
    check_cl(clFinish(queue));
}

/* ---- The steps ---- */

static void with_a_pooled_cl_mem(float *x) {
    cl_mem memory;
    check(clpool_mem_acquire(pool, sizeof(float[N]), queue, 0, CLPOOL_HERE, &memory, &error));
    enqueue_job(memory, x);
    check(clpool_mem_release(pool, memory, queue, &error));
    check_cl(clFinish(queue));
}

static void with_a_buffer(float *x) {
    clpool_buffer *buffer;
    const clpool_range *range = CLPOOL_RANGE(.global = {N}, .local = {GROUP}, .flags = CLPOOL_ROUND_UP);
    check(clpool_buffer_from_host(pool, CLPOOL_FLOAT, x, N, CLPOOL_HERE, &buffer, &error));
    check(clpool_launch(scale, range, CLPOOL_ARGS(CLPOOL_BUFFER(buffer), CLPOOL_VALUE(2.0F), CLPOOL_VALUE(N)),
                        NULL, NULL, &error));
    check(clpool_download_wait(x, buffer, 0, N, &error));
    clpool_release(buffer);
}

static void with_a_host_array(float *x) {
    clpool_op *op;
    const clpool_range *range = CLPOOL_RANGE(.global = {N}, .flags = CLPOOL_ROUND_UP);
    check(clpool_launch(scale, range, CLPOOL_ARGS(CLPOOL_IN_OUT(x, N), CLPOOL_VALUE(2.0F), CLPOOL_VALUE(N)),
                        NULL, &op, &error));

    clpool_times times = {.size = sizeof times};
    check(clpool_op_times(op, CLPOOL_FOREVER, &times, &error));
    printf("upload %.1f us, kernel %.1f us, download %.1f us\n", (double)times.upload_ns / 1e3,
           (double)times.kernel_ns / 1e3, (double)times.download_ns / 1e3);
    clpool_release(op);
}

static void try_job(const char *name, void (*job)(float *x)) {
    static float x[N];
    for (int i = 0; i < N; i++)
        x[i] = (float)i;
    job(x);
    for (int i = 0; i < N; i++)
        if (x[i] != 2 * (float)i)
            errx(1, "%s, element %d is %g", name, i, x[i]);
    printf("right %s\n", name);
}

int main(void) {
    start_opencl();
    try_job("in plain OpenCL", in_plain_opencl);
    check(
        clpool_pool_open(CLPOOL_CONFIG(.device_id = device, .context = context, .timing = 1), &pool, &error));
    try_job("with a pooled cl_mem", with_a_pooled_cl_mem);
    check(clpool_kernel_adopt(pool, own_kernel, CLPOOL_HERE, &scale, &error));
    try_job("with a buffer", with_a_buffer);
    try_job("with a host array", with_a_host_array);

    clpool_release(scale);
    check(clpool_pool_close(pool, &error));
    clpool_release(pool);
    check(clpool_leak_check(NULL, 0, NULL, &error));
    check_cl(clReleaseKernel(own_kernel));
    check_cl(clReleaseCommandQueue(queue));
    check_cl(clReleaseContext(context));
}
