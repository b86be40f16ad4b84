/* A pool's registrations, as the rest of the engine meets them. Each is live, then released, then ending: the
 * progress thread waits for the work on its memory, unpins that, and gives its token back.
 *
 * A registration that overlaps an earlier pin has none of its own, and gets one when that has gone. A
 * transfer borrows whichever pin contains it, so that stays until the transfer is complete. */
#ifndef LIB_EXEC_REGISTRY_H
#define LIB_EXEC_REGISTRY_H

#include "lib/base/audit.h"
#include "lib/exec/node.h"
#include "lib/memory/pin.h"

struct registry {
    uint64_t budget; /* This is constant. */

    /* The pool's lock guards these. */
    struct link live, released;
    struct link overlapping;  /* These lack a pin only because another is in the way. */
    struct range *by_address; /* This has the live ones. */
    counter bytes, live_bytes;
    counter overlapping_count;
    counter released_count; /* They are numbered as they are released. */

    /* The engine's lock guards these, and only the progress thread takes from the list. */
    struct link ending;
    uint64_t adopted_count; /* Those up to this number have left the list of the released. */
    uint64_t ended_count;   /* Those up to this number are gone. */
    uint64_t pins_seen;     /* This was pins_generation when the overlapping ones last tried. */
};

void registry_init(struct registry *registry, uint64_t budget);

/* Returns the pin that holds registered memory, for pin_give_back; or null. This needs no lock. */
struct pin *registry_borrow_pin(struct engine *engine, uintptr_t begin, uintptr_t end);

/* Whether that would find one. This needs no lock either. */
bool registry_has_pin(struct engine *engine, uintptr_t begin, uintptr_t end);

/* ---- These need the engine's lock ---- */

static inline bool registry_is_at_rest(const struct registry *registry) {
    return registry->ended_count == counter_read(&registry->released_count);
}

/* This goal is reached when all that have been released so far are gone. */
struct goal registry_goal(const struct registry *registry);

/* Notes the work that the released ones must wait for. This comes before an operation is accepted, so that
 * they do not wait for that too. */
void registry_adopt_released(struct engine *engine);

/* This is the progress thread's share, for which it drops the lock. Returns whether anything advanced. */
bool registry_advance(struct engine *engine);

void registry_audit(struct engine *engine, struct audit *audit);

#endif
