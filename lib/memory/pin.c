#include "lib/memory/pin.h"

#include "lib/base/host_alloc.h"
#include "lib/device/memory_object.h"

static struct spin lock = {.rank = RANK_LEAF};
static struct range *pins;
static struct range *exclusions; /* These are the addresses at which no pin may end. */
static counter generation;

/* A wrapper that exit has overtaken stays within reach, or a leak checker would report it. */
static struct abandoned {
    struct abandoned *next;
    cl_mem wrapper;
} * _Atomic abandoned;

static void unlist(struct pin *pin) {
    pin->wrapper = NULL;
    spin_lock(&lock);
    ASSERT(!pin->is_shared && !pin->borrowers);
    range_tree_remove(&pins, &pin->range);
    counter_add(&generation, 1);
    spin_unlock(&lock);
}

enum pin_outcome pin_create(struct pin *pin, struct device *device, uintptr_t begin, uintptr_t end) {
    ASSERT(begin < end && !pin->wrapper);
    if (!device->traits.pins_wrapped_pages || end - begin > device->info.max_buffer_bytes)
        return PIN_REFUSED;
    spin_lock(&lock);
    *pin = (struct pin){.range = {.begin = begin, .end = end, .stamp = 1}};
    bool overlaps = range_tree_newest(pins, begin, end) || range_tree_newest(exclusions, end, end + 1);
    if (!overlaps)
        range_tree_insert(&pins, &pin->range);
    spin_unlock(&lock);
    if (overlaps)
        return PIN_OVERLAPS;
    if (memory_wrap(device, (void *)begin, end - begin, CLPOOL_READ_WRITE, &pin->wrapper, NULL) == CLPOOL_OK)
        return PIN_MADE;
    unlist(pin);
    return PIN_REFUSED;
}

void pin_destroy(struct pin *pin, struct device *device) {
    ASSERT(pin->wrapper);
    memory_release(device, pin->wrapper, NULL);
    unlist(pin);
}

void pin_abandon(struct pin *pin) {
    ASSERT(pin->wrapper);
    struct abandoned *kept = host_alloc(sizeof *kept);
    if (kept) {
        kept->wrapper = pin->wrapper;
        kept->next = atomic_exchange(&abandoned, kept);
    }
    unlist(pin);
}

void pin_share(struct pin *pin) {
    ASSERT(pin->wrapper);
    spin_lock(&lock);
    pin->is_shared = true;
    spin_unlock(&lock);
}

bool pin_close(struct pin *pin) {
    spin_lock(&lock);
    pin->is_shared = false;
    bool is_unused = pin->borrowers == 0;
    spin_unlock(&lock);
    return is_unused;
}

bool pin_is_borrowed(const struct pin *pin) {
    spin_lock(&lock);
    bool is_borrowed = pin->borrowers > 0;
    spin_unlock(&lock);
    return is_borrowed;
}

struct pin *pin_borrow(uintptr_t begin, uintptr_t end) {
    spin_lock(&lock);
    struct range *found = range_tree_newest(pins, begin, end);
    struct pin *pin = found ? CONTAINER_OF(found, struct pin, range) : NULL;
    bool serves = pin && pin->is_shared && pin_contains(pin, begin, end);
    if (serves)
        pin->borrowers++;
    spin_unlock(&lock);
    return serves ? pin : NULL;
}

void pin_give_back(struct pin *pin) {
    spin_lock(&lock);
    ASSERT(pin->borrowers > 0);
    pin->borrowers--;
    spin_unlock(&lock);
}

bool pins_exclude(struct range *exclusion, uintptr_t begin, uintptr_t end) {
    ASSERT(begin < end && !exclusion->stamp);
    spin_lock(&lock);
    const struct range *around = range_tree_newest(pins, begin, begin + 1);
    bool is_clear = !around || around->end >= end;
    if (is_clear && begin + 1 < end) {
        *exclusion = (struct range){.begin = begin + 1, .end = end, .stamp = 1};
        range_tree_insert(&exclusions, exclusion);
    }
    spin_unlock(&lock);
    return is_clear;
}

void pins_readmit(struct range *exclusion) {
    if (!exclusion->stamp)
        return;
    spin_lock(&lock);
    range_tree_remove(&exclusions, exclusion);
    counter_add(&generation, 1);
    spin_unlock(&lock);
}

uint64_t pins_generation(void) {
    return counter_read(&generation);
}
