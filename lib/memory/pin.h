/* A pin keeps a range of the caller's own memory pinned in place, by a wrapper that no command uses.
 *
 * On NVIDIA a pin serves every context of the process, and a wrapper that overlaps an earlier one silently
 * pins nothing. So the process has one set of pins, and they never overlap. Any thread may call these
 * functions, but only a pin's owner may create, share, close and destroy it. */
#ifndef LIB_MEMORY_PIN_H
#define LIB_MEMORY_PIN_H

#include "lib/base/range_tree.h"
#include "lib/device/device.h"

struct pin {
    struct range range;
    cl_mem wrapper; /* This is null while nothing is pinned. */
    /* The lock of the set guards these. */
    bool is_shared;
    uint64_t borrowers;
};

enum pin_outcome {
    PIN_MADE,
    PIN_OVERLAPS, /* It may succeed once another pin or an exclusion has gone. */
    PIN_REFUSED
};

enum pin_outcome pin_create(struct pin *pin, struct device *device, uintptr_t begin, uintptr_t end);

/* On NVIDIA this stalls every thread until the device is idle. */
void pin_destroy(struct pin *pin, struct device *device);

/* This is for a process that is exiting. It leaves the wrapper to the system. */
void pin_abandon(struct pin *pin);

static inline bool pin_contains(const struct pin *pin, uintptr_t begin, uintptr_t end) {
    return pin->range.begin <= begin && end <= pin->range.end;
}

/* Transfers may borrow a pin from when it is shared until it is closed. Closing may be repeated, and returns
 * whether all have given it back. */
void pin_share(struct pin *pin);
bool pin_close(struct pin *pin);
bool pin_is_borrowed(const struct pin *pin);

/* Returns the shared pin that contains the range, or null. */
struct pin *pin_borrow(uintptr_t begin, uintptr_t end);
void pin_give_back(struct pin *pin);

/* An exclusion keeps any pin from ending within a range, for a transfer that the driver would then refuse. It
 * starts zeroed. Returns false if the range begins in a pin that does so already. */
bool pins_exclude(struct range *exclusion, uintptr_t begin, uintptr_t end);

/* This does nothing unless the exclusion was made. */
void pins_readmit(struct range *exclusion);

/* This count changes whenever a pin or an exclusion goes. */
uint64_t pins_generation(void);

#endif
