/* What the layer's files share. */
#ifndef TESTS_LAYER_INTERNAL_H
#define TESTS_LAYER_INTERNAL_H

#include "tests/layer/layer.h"

#include <stddef.h>

/* ---- driver.c ---- */

#define LAYER_POINTER(name) __typeof__(name) *(name);
struct driver {
    LAYER_FUNCTIONS(LAYER_POINTER)
    LAYER_POINTER(clGetImageInfo) /* Only the layer itself calls this. */
};

/* The loader's own functions. */
const struct driver *real(void);

/* Defines what takes the place of a function that the linker wraps. The function itself is then real_NAME. */
#define DIVERT(result, name, parameters)                                                                     \
    result real_##name parameters __asm__("__real_" #name);                                                  \
    result layer_##name parameters __asm__("__wrap_" #name);                                                 \
    result layer_##name parameters

/* Zeroed memory for the layer's own records; ends the test if there is none. */
void *record_alloc(size_t bytes);

bool poses_as_gpu(void);
bool poses_as_discrete(void);
bool tells_free_memory(void);
bool offers_old_gpu(void);
const char *source_for_spirv(void);
bool hides_signatures(void);
bool excuses_blocking(void);
enum layer_driver posed_driver(void);

void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* ---- command_calls.c ---- */

void note_new_sub_buffer(void);

/* ---- faults.c ---- */

/* Each counts one call, command or allocation, and tells whether it is to fail. */
bool call_fails(enum layer_function function);
bool command_fails(enum layer_function function);
bool allocation_fails(void);

/* ---- objects.c ---- */

/* Counts what is live as just created, and forgets the rest. */
void tallies_restart(void);

bool objects_are_tracked(void);
bool object_is_live(enum layer_kind kind, void *object);

void object_add(enum layer_kind kind, void *object);
void object_retain(enum layer_kind kind, void *object);

/* Drops a reference; -1 if the object is dead, else the references left. */
int object_release(enum layer_kind kind, void *object);

/* False, and a violation, if the object is dead. */
bool object_check(enum layer_kind kind, void *object, enum layer_function user);

/* Adds a buffer or image that needs `bytes` of device memory; false if the limit refuses it now. */
bool memory_add(cl_mem memory, uint64_t bytes);

void memory_note_wrapped(cl_mem memory, const void *address, size_t bytes);

/* Returns the end of a wrapper that covers the address, or 0. */
uintptr_t memory_wrapped_end(const void *address);

/* What the limit leaves, or with no limit, more than any test needs. */
uint64_t memory_free(void);

/* Gives the memory its room at first use. If there is none, returns false and says how the driver would tell.
 */
bool memory_commit(cl_mem memory, enum layer_refusal *refusal);

/* A failed unmap leaves the memory mapped, and so releasing it that way is excused. */
void memory_note_map(cl_mem memory, cl_command_queue queue, void *address);
void memory_note_unmap(cl_mem memory, bool failed);

void event_mark_failed(cl_event event, cl_int failure);

/* The failure that the event is to report when it ends, or CL_COMPLETE. */
cl_int event_failure(cl_event event);

/* ---- history.c, which does nothing unless the layer poses as another driver ---- */

/* A command that the driver has accepted. Any of the handles but the queue may be null. */
struct enqueued {
    enum layer_function function;
    cl_command_queue queue;
    cl_mem read, written;
    cl_kernel kernel;
    cl_uint wait_count;
    const cl_event *waits;
    cl_event event;
    cl_int failure;
};

void history_add(const struct enqueued *command);
void history_set_argument(cl_kernel kernel, cl_uint index, size_t bytes, const void *value);
void history_add_user_event(cl_event event);
void history_see_complete(cl_event event);
void history_forget(void *object);

/* Whether nobody has yet seen this very event complete, whatever has been seen of later ones. */
bool history_awaits_query(cl_event event);

/* Notes that memory has been made or is to be released, in case it is a sub-buffer. */
void history_change_sub_buffer(cl_mem memory);

/* False if the event was not made under a pose, and so has to fail on the real driver. */
bool history_fail_user_event(cl_event event, cl_int failure);

/* The failure that the queue's next command inherits, or that an event owes to a user event; else 0. */
cl_int history_queue_failure(cl_command_queue queue);
cl_int history_event_failure(cl_event event);

/* ---- wrappers.c ---- */

/* Counts a wrapper that is about to be made, waits while those are held, and returns the real driver's flags.
 */
cl_mem_flags wrapper_begin(cl_mem_flags flags);

/* ---- gates.c ---- */

bool gates_wanted(void);
void stream_open(cl_command_queue queue, cl_context context, bool is_service, bool needs_flush);
bool stream_is_service(cl_command_queue queue);
void stream_flush(cl_command_queue queue);
void stream_close(cl_command_queue queue);

/* An event for the queue's next command to wait on, which the caller releases; null if it may start at once.
 * `kind` is the bit of layer_hold that holds the command, or 0. */
cl_event gate_make(cl_command_queue queue, unsigned kind);

/* Between these two calls nothing is delayed. Some drivers stall every thread in a release until they are
 * idle. */
void gates_suspend(void);
void gates_resume(void);

/* Returns once builds are not held. */
void build_pass_hold(void);

#endif
