/* Some drivers do not refuse an allocation for which they have no room. PoCL aborts the process, and AMD's
 * driver falls back to host memory and reports success. For these, the library looks first. */
#ifndef LIB_DEVICE_HEADROOM_H
#define LIB_DEVICE_HEADROOM_H

#include "lib/device/device.h"

/* Gives CLPOOL_ERROR_OUT_OF_MEMORY if the device is known to lack room for `bytes`. Otherwise the caller has
 * the driver allocate them, and then calls headroom_leave. */
clpool_status headroom_enter(const struct device *device, uint64_t bytes, clpool_error *error);
void headroom_leave(const struct device *device);

/* Finds out whether the driver tells the device's free memory. */
clpool_status headroom_init(struct device *device, clpool_error *error);

#endif
