/* The way to the real driver. */
#include "tests/layer/internal.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static struct driver driver;

static void *need(void *pointer, const char *what) {
    if (pointer)
        return pointer;
    (void)fprintf(stderr, "the test layer cannot get %s\n", what);
    abort();
}

static void driver_load(void) {
    void *loader = need(dlopen("libOpenCL.so.1", RTLD_NOW), "libOpenCL.so.1");
#define LAYER_LOAD(name) *(void **)&driver.name = need(dlsym(loader, #name), #name);
    LAYER_FUNCTIONS(LAYER_LOAD)
    LAYER_LOAD(clGetImageInfo)
}

const struct driver *real(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, driver_load);
    return &driver;
}

void *record_alloc(size_t bytes) {
    return need(calloc(1, bytes), "memory");
}

const char *layer_function_name(enum layer_function function) {
#define LAYER_NAME(name) #name,
    static const char *const names[] = {"any function", LAYER_FUNCTIONS(LAYER_NAME)};
    return names[function];
}
