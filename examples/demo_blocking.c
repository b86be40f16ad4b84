#include "examples/demo_blocking.h"

#include <err.h>

static void must_cl(cl_int code, const char *step) {
    if (code != CL_SUCCESS)
        errx(1, "OpenCL error %d while %s", code, step);
}

struct blocking blocking_open(cl_device_id device, const char *source, const char *name) {
    struct blocking blocking;
    cl_int code;
    blocking.context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    must_cl(code, "creating a context");
    blocking.queue = clCreateCommandQueue(blocking.context, device, 0, &code);
    must_cl(code, "creating a queue");
    cl_program program = clCreateProgramWithSource(blocking.context, 1, &source, NULL, &code);
    must_cl(code, "creating the program");
    must_cl(clBuildProgram(program, 1, &device, "", NULL, NULL), "building the program");
    blocking.kernel = clCreateKernel(program, name, &code);
    must_cl(code, "creating the kernel");
    clReleaseProgram(program);
    return blocking;
}

static cl_mem create_buffer(const struct blocking *blocking, size_t bytes) {
    cl_int code;
    cl_mem buffer = clCreateBuffer(blocking->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    must_cl(code, "creating a buffer");
    return buffer;
}

void blocking_run_batch(const struct blocking *blocking, const uint32_t *in, uint32_t *out, uint32_t count) {
    size_t bytes = count * sizeof *in;
    size_t global = whole_groups(count);
    size_t local = GROUP_SIZE;
    cl_mem input = create_buffer(blocking, bytes);
    cl_mem output = create_buffer(blocking, bytes);
    must_cl(clEnqueueWriteBuffer(blocking->queue, input, CL_TRUE, 0, bytes, in, 0, NULL, NULL), "uploading");
    must_cl(clSetKernelArg(blocking->kernel, 0, sizeof(cl_mem), &input), "passing the input");
    must_cl(clSetKernelArg(blocking->kernel, 1, sizeof(cl_mem), &output), "passing the output");
    must_cl(clSetKernelArg(blocking->kernel, 2, sizeof count, &count), "passing the count");
    must_cl(
        clEnqueueNDRangeKernel(blocking->queue, blocking->kernel, 1, NULL, &global, &local, 0, NULL, NULL),
        "launching");
    must_cl(clEnqueueReadBuffer(blocking->queue, output, CL_TRUE, 0, bytes, out, 0, NULL, NULL),
            "downloading");
    clReleaseMemObject(input);
    clReleaseMemObject(output);
}

void blocking_close(const struct blocking *blocking) {
    clReleaseKernel(blocking->kernel);
    clReleaseCommandQueue(blocking->queue);
    clReleaseContext(blocking->context);
}
