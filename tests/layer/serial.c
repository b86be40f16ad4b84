/* A layer for OPENCL_LAYERS that lets one thread at a time into the driver. Oclgrind needs it: it corrupts
 * its own state when two threads call it, which OpenCL allows and every pool does. */
#include <CL/cl_layer.h>
#undef CL_API_ENTRY
#include "tests/layer/functions.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; /* callbacks run inside calls */
static cl_icd_dispatch driver, serial;

/* Every OpenCL function takes at most 14 integers or pointers, so one shape of forwarder serves them all. */
typedef uintptr_t word;
#define WORDS                                                                                                \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m,  \
        word n
typedef void (*any_function)(void);
typedef word (*forwarded)(WORDS);

#define FORWARDER(name)                                                                                      \
    static word serial_##name(WORDS) {                                                                       \
        pthread_mutex_lock(&lock);                                                                           \
        word result = ((forwarded)(any_function)driver.name)(a, b, c, d, e, f, g, h, i, j, k, l, m, n);      \
        pthread_mutex_unlock(&lock);                                                                         \
        return result;                                                                                       \
    }
LAYER_FUNCTIONS(FORWARDER)

cl_int clGetLayerInfo(cl_layer_info what, size_t capacity, void *value, size_t *bytes) {
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (what != CL_LAYER_API_VERSION || (value && capacity < sizeof version))
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, &version, sizeof version);
    if (bytes)
        *bytes = sizeof version;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *own_count,
                   const cl_icd_dispatch **own) {
    *own_count = sizeof driver / sizeof(void *);
    if (count < *own_count)
        return CL_INVALID_VALUE;
    serial = driver = *target;
#define INSTALL(name) serial.name = (__typeof__(serial.name))(any_function)serial_##name;
    LAYER_FUNCTIONS(INSTALL)
    *own = &serial;
    return CL_SUCCESS;
}
