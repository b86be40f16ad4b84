/* The state that the layer's parts share, and its reset between tests. */
#include "tests/layer/internal.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_bool posing, is_discrete;

void layer_pose_as_gpu(bool poses) {
    posing = poses;
    is_discrete = false;
}

void layer_pose_as_discrete_gpu(bool poses) {
    posing = poses;
    is_discrete = poses;
}

bool poses_as_discrete(void) {
    return atomic_load_explicit(&is_discrete, memory_order_relaxed);
}

bool poses_as_gpu(void) {
    return atomic_load_explicit(&posing, memory_order_relaxed) || posed_driver() == LAYER_AMD_DRIVER ||
           posed_driver() == LAYER_INTEL_DRIVER;
}

static atomic_bool telling;

void layer_tell_free_memory(bool tells) {
    telling = tells;
}

bool tells_free_memory(void) {
    return atomic_load_explicit(&telling, memory_order_relaxed);
}

static atomic_bool offering;

void layer_offer_old_gpu(bool offers) {
    offering = offers;
}

bool offers_old_gpu(void) {
    return atomic_load_explicit(&offering, memory_order_relaxed);
}

static _Atomic(const char *) spirv_source;
static atomic_bool hiding_signatures;

void layer_take_spirv_as(const char *source) {
    spirv_source = source;
}

const char *source_for_spirv(void) {
    return atomic_load_explicit(&spirv_source, memory_order_relaxed);
}

void layer_hide_signatures(bool hides) {
    hiding_signatures = hides;
}

bool hides_signatures(void) {
    return atomic_load_explicit(&hiding_signatures, memory_order_relaxed);
}

static atomic_bool excusing;

void layer_excuse_blocking(bool excuses) {
    excusing = excuses;
}

bool excuses_blocking(void) {
    return atomic_load_explicit(&excusing, memory_order_relaxed);
}

static _Atomic enum layer_driver driver_pose;

void layer_pose_as_driver(enum layer_driver driver) {
    driver_pose = driver;
}

enum layer_driver posed_driver(void) {
    return atomic_load_explicit(&driver_pose, memory_order_relaxed);
}

const char *layer_driver_name(enum layer_driver driver) {
    static const char *const names[LAYER_DRIVERS] = {[LAYER_UNKNOWN_DRIVER] = "Unknown driver",
                                                     [LAYER_AMD_DRIVER] =
                                                         "AMD Accelerated Parallel Processing",
                                                     [LAYER_INTEL_DRIVER] = "Intel(R) OpenCL Graphics",
                                                     [LAYER_MESA_DRIVER] = "rusticl",
                                                     [LAYER_NVIDIA_DRIVER] = "NVIDIA CUDA"};
    return names[driver];
}

static pthread_mutex_t violation_lock = PTHREAD_MUTEX_INITIALIZER;
static char first_violation[256];

void violation(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&violation_lock);
    if (!first_violation[0])
        (void)vsnprintf(first_violation, sizeof first_violation, format, arguments);
    pthread_mutex_unlock(&violation_lock);
    va_end(arguments);
}

const char *layer_violation(void) {
    pthread_mutex_lock(&violation_lock);
    const char *text = first_violation[0] ? first_violation : NULL;
    pthread_mutex_unlock(&violation_lock);
    return text;
}

void layer_reset(void) {
    layer_fail((struct layer_fault){0});
    layer_heal();
    layer_pose_as_gpu(false);
    layer_tell_free_memory(false);
    layer_offer_old_gpu(false);
    layer_take_spirv_as(NULL);
    layer_hide_signatures(false);
    layer_call_kernels_brief(false);
    layer_keep_throttle(false);
    layer_linger_in_driver(false);
    layer_hold_rounds(false);
    layer_excuse_blocking(false);
    layer_pose_as_driver(LAYER_REAL_DRIVER);
    layer_hold(0);
    layer_hold_builds(false);
    layer_hold_wrappers(false);
    layer_keep_copies_of_wrapped(false);
    layer_delay(0, 0);
    layer_set_callbacks(LAYER_CALLBACKS_DRIVER);
    layer_limit_memory(0, LAYER_AT_CREATION);
    tallies_restart();
    pthread_mutex_lock(&violation_lock);
    first_violation[0] = '\0';
    pthread_mutex_unlock(&violation_lock);
}
