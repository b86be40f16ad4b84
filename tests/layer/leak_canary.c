/* Leaks one object of the kind named, which LeakSanitizer must report in spite of lsan.supp.
 *
 * Usage: leak_canary nothing|memory|event|program */
#include <CL/cl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static cl_context context;

/* On a thread of its own, so that no stale copy of the pointer is left on a live stack. */
static void *leak(void *kind) {
    const char *source = "kernel void nothing() {}";
    if (strcmp(kind, "memory") == 0)
        clCreateBuffer(context, CL_MEM_READ_WRITE, 64, NULL, NULL);
    else if (strcmp(kind, "event") == 0)
        clCreateUserEvent(context, NULL);
    else if (strcmp(kind, "program") == 0)
        clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    return NULL;
}

int main(int count, char **arguments) {
    cl_platform_id platform;
    cl_device_id device;
    pthread_t thread;
    if (count != 2 || clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS)
        return 2;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    if (!context || pthread_create(&thread, NULL, leak, arguments[1]) != 0)
        return 2;
    pthread_join(thread, NULL);
    return clReleaseContext(context) == CL_SUCCESS ? EXIT_SUCCESS : 2;
}
