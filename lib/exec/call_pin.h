/* Pinning large arrays in place for one call, which spares a short program the rings.
 *
 * On NVIDIA, unpinning stalls every thread until the device is idle, and it must come before the operation
 * completes. So the one who pins is a caller that is about to wait, with no timeout, for all that is in
 * flight. It stays until the device has finished that, and then unpins. Nothing else can arrive meanwhile
 * unless another thread submits, so a pool that has seen two submitters does without. So does one whose
 * unpinning was once held up, since other code must be using its context.
 *
 * All of it needs the engine's lock, unless it says otherwise. */
#ifndef LIB_EXEC_CALL_PIN_H
#define LIB_EXEC_CALL_PIN_H

#include "lib/exec/node.h"

struct call_pins {
    bool has_submitter;
    pthread_t submitter;
    bool is_unsafe;
};

static inline void call_pins_note_submitter(struct call_pins *pins) {
    pins->is_unsafe |= pins->has_submitter && !pthread_equal(pins->submitter, pthread_self());
    pins->has_submitter = true;
    pins->submitter = pthread_self();
}

bool call_pins_are_safe(const struct engine *engine);

/* This is for a caller that will wait with no timeout for `point`, or with null for all work. If it pins the
 * candidates, it returns only when it has unpinned them. The lock is dropped meanwhile. */
void call_pins_try(struct engine *engine, const struct timepoint *point);

#endif
