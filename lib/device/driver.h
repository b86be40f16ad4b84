/* The OpenCL headers, and OpenCL's error codes as ours. Only this folder calls the driver. */
#ifndef LIB_DEVICE_DRIVER_H
#define LIB_DEVICE_DRIVER_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#include "lib/base/error.h"

/* Records "`what` failed: NAME (code)" under `status`. */
COLD void driver_record(clpool_error *error, clpool_status status, cl_int code, const char *what);

/* For a call that was refused: lack of memory has its own status. */
static inline clpool_status driver_refusal(clpool_error *error, cl_int code, const char *what) {
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_RESOURCES ||
        code == CL_OUT_OF_HOST_MEMORY) {
        driver_record(error, CLPOOL_ERROR_OUT_OF_MEMORY, code, what);
        return CLPOOL_ERROR_OUT_OF_MEMORY;
    }
    driver_record(error, CLPOOL_ERROR_DRIVER, code, what);
    return CLPOOL_ERROR_DRIVER;
}

static inline clpool_status driver_check(clpool_error *error, cl_int code, const char *what) {
    return code == CL_SUCCESS ? CLPOOL_OK : driver_refusal(error, code, what);
}

#endif
