/* What the specification leaves open, and what each known driver makes of it. An unknown driver has none of
 * these traits, and so gets only the routes that the specification guarantees. */
#ifndef LIB_DEVICE_TRAITS_H
#define LIB_DEVICE_TRAITS_H

#include "clpool.h"

#include <stdbool.h>

struct driver_traits {
    /* Two queues may use disjoint ranges of one buffer at once, also if one goes through a sub-buffer and the
     * other through its parent. The specification allows that only between sub-buffers. */
    bool allows_disjoint_ranges;
    /* A failed command makes every later event of its queue fail, so not every command needs an event. */
    bool spreads_failure;
    /* A command starts soon without a flush. The flush is still made, but need not be made at once. */
    bool starts_unflushed;
    /* The event of a kernel, a fill or a marker ends only after every kernel that began before it, on any
     * queue, and callbacks can come as late. The event of a barrier or a transfer ends on time. */
    bool delays_kernel_events;
    /* Every command needs one of the threads that run kernels, so waiting for any may mean waiting for a
     * kernel. Memory is allocated while its first command is enqueued, and is ordinary host memory. */
    bool runs_on_host_threads;
    /* Pages that a CL_MEM_USE_HOST_PTR buffer wraps move at full speed, and take no device memory. */
    bool pins_wrapped_pages;
    /* It refuses to move a box or an image whose host memory begins within a wrapper, of any context, and
     * ends beyond that. */
    bool refuses_boxes_beyond_wrappers;
    /* A CL_MEM_USE_HOST_PTR buffer is the caller's memory itself, at any address, and costs next to nothing.
     */
    bool wraps_in_place;
    /* A thread of the driver's spins for as long as a callback is outstanding, and for a while after. */
    bool spins_for_callbacks;
    /* The driver aborts the process if the system refuses it the memory for a buffer or an image. */
    bool aborts_without_memory;
    /* A command never starts if an event in its wait list, or a command before it, had already failed. */
    bool hangs_on_failed_wait;
    /* It can crash if one thread makes, releases or uses a sub-buffer while another uses its parent or a
     * sibling. */
    bool races_on_sub_buffers;
    /* A program's binary is PTX assembly, which shows whether it has variables. */
    bool binary_is_ptx;
};

struct driver_traits driver_traits_of(const clpool_device_info *device);

#endif
