/* A layer between the library and the real OpenCL driver, and between the library and the heap. It counts,
 * delays and fails what passes through, and notes every breach of OpenCL's rules that it can see.
 *
 * Linking it in defines the cl* functions inside the test binary, so it works with any loader and driver, and
 * a test's own OpenCL calls pass through it too. Any thread may call these functions. */
#ifndef TESTS_LAYER_LAYER_H
#define TESTS_LAYER_LAYER_H

#include "tests/layer/functions.h"

#include <stdbool.h>
#include <stdint.h>

/* Ends all poses, holds, delays, limits and faults, and starts the tallies and the record of violations anew.
 */
void layer_reset(void);

/* Pools opened from now on see a GPU, and cores to spare: they poll, and choose work-group sizes themselves.
 */
void layer_pose_as_gpu(bool poses);

/* The same, and the GPU does not share host memory, so that by default they take the routes of such a device.
 */
void layer_pose_as_discrete_gpu(bool poses);

enum layer_driver {
    LAYER_REAL_DRIVER,
    /* Promises only what the specification does. So it is a violation if commands of two queues use one
     * memory object, or a parent and its sub-buffer, with a write and in no order. A kernel counts as writing
     * every parameter that is not const. */
    LAYER_UNKNOWN_DRIVER,
    /* The next three promise no more than that one. They imitate habits that were read in drivers' sources.
     * AMD's refuses a copy within an image if the boxes share any axis, and a grid beyond 32 bits. */
    LAYER_AMD_DRIVER,
    /* Intel's is a GPU, as AMD's is, and integrated unless it poses as discrete. It would block in a read
     * that has no wait list, and if integrated in a map that has one: both are violations. If discrete, it
     * puts pinned memory on the device unless that is forced to the host. */
    LAYER_INTEL_DRIVER,
    /* Mesa's would move the wrong bytes for a square box, and for a copy from an image to the inside of a
     * buffer: both are violations. */
    LAYER_MESA_DRIVER,
    /* Commands start without a flush, and one that fails takes all later ones of its queue with it. A service
     * queue is spared, since a failure there stands for a lack of memory. A box whose host memory runs out of
     * a wrapper is refused. An event tells its times only once it has been seen complete itself, since it can
     * end after a later one. Only a real driver that lets two queues share a buffer can play this part. */
    LAYER_NVIDIA_DRIVER,
    LAYER_DRIVERS
};

/* Changes the platform's name, and behaves as described above. Call it while no pool is open. Under a pose, a
 * user event that is set to fail completes on the real driver, which might hang otherwise; it and every
 * command that comes after it only report failure. Violations and failures need tracking. */
void layer_pose_as_driver(enum layer_driver driver);

/* Lists a GPU with OpenCL 1.1 ahead of each platform's devices, as Mesa's Clover does. */
void layer_offer_old_gpu(bool offers);

/* The platform's name under a pose, or null for the real driver. */
const char *layer_driver_name(enum layer_driver driver);

/* Pools opened from now on see a device that takes SPIR-V, and makes a program of `source` from any module.
 * Null ends that. */
void layer_take_spirv_as(const char *source);

/* The driver tells nothing of any kernel's parameters for as long as this is set. */
void layer_hide_signatures(bool hides);

/* ---- Counting ---- */

enum layer_kind {
    LAYER_CONTEXT,
    LAYER_QUEUE,
    LAYER_MEMORY,
    LAYER_SAMPLER,
    LAYER_PROGRAM,
    LAYER_KERNEL,
    LAYER_EVENT,
    LAYER_HOST_BLOCK, /* from the C heap or the private jemalloc */
    LAYER_KIND_COUNT
};

struct layer_tally {
    uint64_t created, retained, released;
    uint64_t live, peak;
};

struct layer_tally layer_tally(enum layer_kind kind);
const char *layer_kind_name(enum layer_kind kind);

uint64_t layer_calls(enum layer_function function);
uint64_t layer_calls_on_this_thread(void);
uint64_t layer_commands(void);
const char *layer_function_name(enum layer_function function);

/* Counts the sub-buffers that have ever been made while another thread was enqueuing a kernel. */
unsigned layer_sub_buffers_beside_launches(void);

/* Grows, under NVIDIA's pose, when a sub-buffer is made or released while a command on its parent or a
 * sibling is behind a user event. */
unsigned layer_sub_buffers_beside_deferrals(void);

/* The lowest stack address at which this thread has called the function, or UINTPTR_MAX. */
uintptr_t layer_deepest_frame(enum layer_function function);

/* The first rule that was broken, or null: a blocking transfer, clFinish, use or release of a dead object,
 * memory freed while mapped, a blocking call in a callback. */
const char *layer_violation(void);

/* Blocking transfers and clFinish are no violations while this is set, for tests that use them themselves. */
void layer_excuse_blocking(bool excuses);

/* Stops keeping records of objects. The lock around them orders threads, which could hide a race from TSan.
 * Call it before any OpenCL call. */
void layer_stop_tracking(void);

/* ---- Wrappers, which are buffers made with CL_MEM_USE_HOST_PTR ---- */

uint64_t layer_wrappers_made(void);
uint64_t layer_wrappers_made_on_this_thread(void);

/* Whether a live wrapper covers the address. This needs tracking. */
bool layer_is_wrapped(const void *address);

/* Other threads wait at the start of making a wrapper for as long as this is set. */
void layer_hold_wrappers(bool holds);
unsigned layer_wrappers_held(void);

/* A wrapper made from now on is a copy of the memory as it was then, as on a driver that caches it. */
void layer_keep_copies_of_wrapped(bool keeps);

/* ---- Time ---- */

/* While this is set, a pool takes each launch that it has once seen end for a brief one, however slow the
 * machine. */
void layer_call_kernels_brief(bool calls);

/* While this is set, a pool's throttle takes every stream to have advanced just now, however slow the
 * machine. The second function counts how often a throttle has kept a command from the driver since the first
 * was called. */
void layer_keep_throttle(bool keeps);
uint64_t layer_throttled(void);

/* While this is set, a pool's thread that has dropped its lock for a call to the driver stays in that call
 * until another thread waits for it to return. The second function tells if one has since the first was
 * called. */
void layer_linger_in_driver(bool on);
bool layer_has_lingered(void);

/* While this is set, a pool's thread begins no round, as if it got no core. The second function tells if one
 * has been kept from that since the first was called. */
void layer_hold_rounds(bool holds);
bool layer_has_held_round(void);

/* Holds every later command back until its queue is flushed, unless the driver is or poses as NVIDIA's, and
 * one in eight for up to `longest_us` more. Each queue draws its own sequence from the seed, so queues
 * overtake one another. 0 turns it off. */
void layer_delay(uint64_t seed, uint32_t longest_us);

enum {
    LAYER_UPLOADS = 1,   /* writes and unmaps */
    LAYER_COMPUTE = 2,   /* kernels, fills, copies, barriers and markers */
    LAYER_DOWNLOADS = 4, /* reads and maps */
    LAYER_ALL_WORK = 7
};

/* Later commands of these kinds do not start until a call leaves their kind out, and so hold up the rest of
 * their queue. Migrations are never held. Nor is a pool's service queue, which the layer knows as the first
 * queue that a thread makes after it has created or retained a context. */
void layer_hold(unsigned kinds);

/* Calls of clBuildProgram wait at their start for as long as this is set. */
void layer_hold_builds(bool holds);
unsigned layer_builds_held(void);

enum layer_callbacks {
    LAYER_CALLBACKS_DRIVER, /* whenever the driver likes */
    LAYER_CALLBACKS_INLINE, /* during registration, if the command ends within a moment */
    LAYER_CALLBACKS_LATE,   /* some milliseconds after the command's end, on the layer's thread */
    LAYER_CALLBACKS_NEVER,
    LAYER_CALLBACK_MODES
};

void layer_set_callbacks(enum layer_callbacks mode);
bool layer_in_callback(void);

/* Waits, for about a second at most, until every callback that will run has run. */
void layer_await_callbacks(void);

/* ---- Failing ---- */

/* Where a driver reports that it has no room for a buffer or image. */
enum layer_refusal { LAYER_AT_CREATION, LAYER_AT_FIRST_ENQUEUE, LAYER_AT_FIRST_EXECUTION, LAYER_REFUSALS };

/* Limits the device's memory; 0 lifts the limit. Pinned host memory is free, except that NVIDIA's driver
 * charges for CL_MEM_ALLOC_HOST_PTR. */
void layer_limit_memory(uint64_t bytes, enum layer_refusal refusal);
uint64_t layer_memory_in_use(void);

/* Pools opened from now on see a discrete GPU that does as AMD's do: it reports what the limit leaves as its
 * free memory, and refuses nothing. */
void layer_tell_free_memory(bool tells);

enum layer_site {
    LAYER_CALL,      /* returns an error. A release, flush or wait still does its work. */
    LAYER_COMMAND,   /* is accepted, moves no data, and ends with LAYER_COMMAND_FAILURE; later commands still
                        run */
    LAYER_ALLOCATION /* of host memory or a thread */
};

#define LAYER_CALL_FAILURE CL_OUT_OF_RESOURCES
#define LAYER_COMMAND_FAILURE CL_OUT_OF_RESOURCES

struct layer_fault {
    enum layer_site site;
    enum layer_function function; /* counts only calls or commands of this one, or LAYER_ANY_FUNCTION */
    uint64_t nth;                 /* from 1, counted from now */
    bool for_good;                /* everything at that site fails from then on, whatever the function */
};

void layer_fail(struct layer_fault fault);
void layer_heal(void);

/* Failures since the last layer_fail. */
uint64_t layer_failures(void);

#endif
