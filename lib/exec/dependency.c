#include "lib/exec/dependency.h"

#include <string.h>

static struct dependency *entry_for(const struct dependencies *set, const struct timeline *timeline) {
    for (uint32_t i = 0; i < set->count; i++)
        if (set->entries[i].point.timeline == timeline)
            return &set->entries[i];
    return NULL;
}

static void merge(struct dependencies *set, struct dependency *entry, struct timepoint point,
                  enum wait_kind kind) {
    if (!entry) {
        ASSERT(set->count < set->capacity);
        entry = &set->entries[set->count++];
        *entry = (struct dependency){.point = point};
    }
    entry->point.value = larger(entry->point.value, point.value);
    if (kind == WAIT_ON_HOST)
        entry->host_value = larger(entry->host_value, point.value);
}

NOINLINE static bool grow(struct dependencies *set, struct scratch *scratch) {
    uint32_t capacity = 4 * set->capacity;
    struct dependency *entries = scratch_take(scratch, capacity * sizeof *entries);
    if (!entries)
        return false;
    memcpy(entries, set->entries, set->count * sizeof *entries);
    dependencies_destroy(set, scratch);
    set->entries = entries;
    set->capacity = capacity;
    return true;
}

bool dependencies_add(struct dependencies *set, struct scratch *scratch, struct timepoint point,
                      enum wait_kind kind) {
    if (timepoint_has_passed(point))
        return true;
    struct dependency *entry = entry_for(set, point.timeline);
    if (!entry && RARELY(set->count + 2 > set->capacity) && !grow(set, scratch))
        return false;
    merge(set, entry, point, kind);
    return true;
}

void dependencies_add_last(struct dependencies *set, struct timepoint point, enum wait_kind kind) {
    ASSERT(point.value > 0);
    merge(set, entry_for(set, point.timeline), point, kind);
}
