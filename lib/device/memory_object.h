/* Making and releasing the driver's buffers, images and samplers. */
#ifndef LIB_DEVICE_MEMORY_OBJECT_H
#define LIB_DEVICE_MEMORY_OBJECT_H

#include "lib/device/device.h"

/* Both force the allocation, which a driver may otherwise put off until work that has been accepted. Both
 * give CLPOOL_ERROR_OUT_OF_MEMORY also where the driver would not: see headroom.h. */
clpool_status memory_create_buffer(struct device *device, uint64_t bytes, cl_mem *memory,
                                   clpool_error *error);
clpool_status memory_create_image(struct device *device, const clpool_image_format *format, cl_mem *memory,
                                  clpool_error *error);

/* Call this, and release the sub-buffer, under device_lock_sub_buffers. */
clpool_status memory_create_sub_buffer(struct device *device, cl_mem parent, uint64_t offset, uint64_t bytes,
                                       cl_mem *memory, clpool_error *error);

/* Makes a CL_MEM_USE_HOST_PTR buffer of the caller's memory, to which kernels may have `access`. It owns no
 * memory, and so does not count among the objects that were created. */
clpool_status memory_wrap(const struct device *device, void *address, uint64_t bytes, uint32_t access,
                          cl_mem *memory, clpool_error *error);

/* Undoes a map whose own unmap was never enqueued, and waits for that. */
void memory_unmap(struct device *device, cl_mem memory, void *mapped);

/* On NVIDIA this stalls every thread until the device is idle. `mapped` is its mapped address, or null. */
void memory_release(struct device *device, cl_mem memory, void *mapped);

/* The caller's buffer is described as a range of its root, since drivers mishandle sub-buffers in several
 * commands. */
struct foreign_buffer {
    cl_mem root; /* This is retained. */
    uint64_t root_bytes, offset, bytes;
    bool device_reads_only;
};
clpool_status foreign_buffer_retain(const struct device *device, cl_mem memory, struct foreign_buffer *buffer,
                                    clpool_error *error);

/* Checks the format against the library's rules and the device's sizes. */
clpool_status image_format_check(const struct device *device, const clpool_image_format *format,
                                 clpool_error *error);
uint64_t image_pixel_bytes(const clpool_image_format *format);

struct image_format_name {
    char text[96];
};
struct image_format_name image_format_name(const clpool_image_format *format);

clpool_status sampler_create(const struct device *device, const clpool_sampler_mode *mode,
                             cl_sampler *sampler, clpool_error *error);
void sampler_release(cl_sampler sampler);

/* ---- For the other files of this layer ---- */

/* Sees a command on the service queue to its end. `code` is what enqueuing it returned. */
cl_int memory_await_service(cl_int code, const cl_event *event);

/* Counts a new object and hands it out if `code` is success. Otherwise it releases the object, if any. */
clpool_status memory_keep_if_sound(struct device *device, cl_mem made, cl_int code, const char *what,
                                   cl_mem *memory, clpool_error *error);

#endif
