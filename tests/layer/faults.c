/* Counts calls and commands, and decides which of them fail. With no fault planned it uses relaxed atomics
 * only, and so orders no threads. */
#include "tests/layer/internal.h"

#include <pthread.h>
#include <stdatomic.h>

static _Atomic uint64_t calls[LAYER_FUNCTION_END];
static _Atomic uint64_t commands;
static _Thread_local uint64_t calls_here;
static _Thread_local uintptr_t deepest_frames[LAYER_FUNCTION_END]; /* Each is 0 until the first call. */

static atomic_bool armed;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the next three */
static struct layer_fault plan;
static uint64_t candidates;
static uint64_t failures;

static bool plan_strikes(enum layer_site site, enum layer_function function) {
    if (site != plan.site)
        return false;
    if (failures > 0)
        return plan.for_good;
    if (plan.function != LAYER_ANY_FUNCTION && plan.function != function)
        return false;
    return ++candidates == plan.nth;
}

static bool fails(enum layer_site site, enum layer_function function) {
    if (!atomic_load_explicit(&armed, memory_order_relaxed))
        return false;
    pthread_mutex_lock(&lock);
    bool struck = plan_strikes(site, function);
    failures += struck;
    pthread_mutex_unlock(&lock);
    return struck;
}

uintptr_t layer_deepest_frame(enum layer_function function) {
    return deepest_frames[function] ? deepest_frames[function] : UINTPTR_MAX;
}

static void frame_note(enum layer_function function) {
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (frame < layer_deepest_frame(function))
        deepest_frames[function] = frame;
}

bool call_fails(enum layer_function function) {
    frame_note(function);
    frame_note(LAYER_ANY_FUNCTION);
    atomic_fetch_add_explicit(&calls[function], 1, memory_order_relaxed);
    calls_here++;
    return fails(LAYER_CALL, function);
}

bool command_fails(enum layer_function function) {
    atomic_fetch_add_explicit(&commands, 1, memory_order_relaxed);
    return fails(LAYER_COMMAND, function);
}

bool allocation_fails(void) {
    return fails(LAYER_ALLOCATION, LAYER_ANY_FUNCTION);
}

void layer_fail(struct layer_fault fault) {
    pthread_mutex_lock(&lock);
    plan = fault;
    candidates = failures = 0;
    armed = true;
    pthread_mutex_unlock(&lock);
}

void layer_heal(void) {
    armed = false;
}

uint64_t layer_failures(void) {
    pthread_mutex_lock(&lock);
    uint64_t count = failures;
    pthread_mutex_unlock(&lock);
    return count;
}

uint64_t layer_calls(enum layer_function function) {
    return calls[function];
}

uint64_t layer_calls_on_this_thread(void) {
    return calls_here;
}

uint64_t layer_commands(void) {
    return commands;
}
