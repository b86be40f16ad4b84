/* What the specification leaves open, and what each known driver makes of it. An unknown driver has none of
 * these traits, and so gets only the routes that the specification guarantees, and the workarounds that cost
 * next to nothing. */
#ifndef LIB_DEVICE_TRAITS_H
#define LIB_DEVICE_TRAITS_H

#include "clpool.h"

#include <stdbool.h>

struct driver_traits {
    /* Two queues may use disjoint ranges of one buffer at once, also if one goes through a sub-buffer and the
     * other through its parent. The specification allows that only between sub-buffers. */
    bool allows_disjoint_ranges;
    /* A command on a buffer goes through all its sub-buffers with no lock. It crashes if one is freed
     * meanwhile, which the driver's own threads may do at any time after its release. */
    bool walks_sub_buffers;
    /* It aborts if launches of one kernel and group size overlap while it needs new code for one of them. */
    bool miscounts_kernel_variants;
    /* A failed command makes every later event of its queue fail, so not every command needs an event. */
    bool spreads_failure;
    /* A command starts soon without a flush. The flush is still made, but need not be made at once. */
    bool starts_unflushed;
    /* Queues that take turns at transfers and kernels run more slowly the more commands wait on them. */
    bool slows_with_backlog;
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
    /* A CL_MEM_USE_HOST_PTR buffer is the caller's memory itself, at any address, and is nearly free. */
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
    /* It takes a parameter for an image or a sampler only if no typedef hides the type's name. */
    bool knows_objects_by_name;
    /* A program's binary is PTX assembly, which shows whether it has variables. */
    bool binary_is_ptx;
    /* A mapping is the buffer's own memory. Sharing the host's memory does not imply that. */
    bool maps_in_place;
    /* It copies between any two disjoint boxes of one image. AMD refuses those that share a row or column. */
    bool copies_within_images;
    /* A read that has no wait list still goes behind the earlier commands of its queue. */
    bool queues_bare_reads;
    /* Such a read is carried out in the call, even on a queue that is held up. */
    bool reads_in_call;
    /* A map waits for its wait list in the call, though it was asked not to block. */
    bool maps_in_call;
    /* CL_MEM_ALLOC_HOST_PTR memory is on the device, unless CL_MEM_FORCE_HOST_MEMORY_INTEL is set too. */
    bool must_force_host_memory;
    /* Transfers from a mapped buffer's address are no faster than from any other. */
    bool ignores_pinning;
    /* It copies a box as one range if its rows are as many as the pixels or bytes in a row pitch. */
    bool mistakes_square_boxes;
    /* It multiplies the offset of a copy from an image to a buffer by the size of a pixel. */
    bool misplaces_image_copies;
    /* No dimension of a launch may have 2^32 work-items or more. */
    bool has_32_bit_grids;
    /* If this is not 0, a wrapper is copied unless its size is a multiple of it. */
    uint8_t wrapper_granule;
};

struct driver_traits driver_traits_of(const clpool_device_info *device);

#endif
