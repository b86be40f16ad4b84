#include "lib/memory/hazards.h"

#include "lib/base/host_alloc.h"

#include <string.h>

void hazards_init(struct hazards *hazards) {
    hazards->entries = hazards->own;
    hazards->count = 0;
    hazards->capacity = OWN_HAZARDS;
}

void hazards_destroy(struct hazards *hazards) {
    if (hazards->entries != hazards->own)
        host_free(hazards->entries);
}

bool hazards_are_gated(const struct hazards *hazards) {
    for (uint32_t i = 0; i < hazards->count; i++)
        if (timepoint_is_gated(hazards->entries[i].point))
            return true;
    return false;
}

/* Makes `later` stand for `earlier` too. Its work must not complete before that of `earlier`. */
static void absorb(struct hazard *later, const struct hazard *earlier) {
    ASSERT(earlier->begin < earlier->end);
    later->begin = smaller(later->begin, earlier->begin);
    later->end = larger(later->end, earlier->end);
    later->is_write |= earlier->is_write;
}

static bool drop_passed(struct hazards *hazards) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < hazards->count; i++)
        if (!timepoint_has_passed(hazards->entries[i].point))
            hazards->entries[kept++] = hazards->entries[i];
    bool dropped = kept < hazards->count;
    hazards->count = kept;
    return dropped;
}

static bool grow(struct hazards *hazards) {
    uint32_t capacity = (uint32_t)larger(MOST_HAZARDS, 2 * (uint64_t)hazards->capacity);
    struct hazard *entries = host_alloc(capacity * sizeof *entries);
    if (!entries)
        return false;
    memcpy(entries, hazards->entries, hazards->count * sizeof *entries);
    hazards_destroy(hazards);
    hazards->entries = entries;
    hazards->capacity = capacity;
    return true;
}

/* Each entry is compared with the next of its timeline only, so that the merged one waits little longer. */
static bool merge_nearest(struct hazards *hazards) {
    struct hazard *end = hazards->entries + hazards->count;
    struct hazard *earlier = NULL;
    struct hazard *later = NULL;
    uint64_t least = UINT64_MAX;
    for (struct hazard *one = hazards->entries; one < end; one++) {
        struct hazard *next = one + 1;
        while (next < end && next->point.timeline != one->point.timeline)
            next++;
        uint64_t span = next < end ? larger(one->end, next->end) - smaller(one->begin, next->begin) : least;
        if (span < least) {
            least = span;
            earlier = one;
            later = next;
        }
    }
    if (!earlier)
        return false;
    ASSERT(earlier->point.value <= later->point.value);
    absorb(later, earlier);
    memmove(earlier, earlier + 1, (size_t)(end - earlier - 1) * sizeof *earlier);
    hazards->count--;
    return true;
}

bool hazards_make_room(struct hazards *hazards) {
    ASSERT(hazards->count == hazards->capacity);
    if (drop_passed(hazards))
        return true;
    uint32_t most = hazards_are_gated(hazards) ? MOST_GATED_HAZARDS : MOST_HAZARDS;
    return hazards->capacity < most ? grow(hazards) || merge_nearest(hazards)
                                    : merge_nearest(hazards) || grow(hazards);
}

static bool is_replaced_by(const struct hazard *old, const struct hazard *added) {
    bool is_behind = added->is_write || (!old->is_write && old->point.timeline == added->point.timeline);
    return is_behind && added->begin <= old->begin && old->end <= added->end;
}

void hazards_add(struct hazards *hazards, uint64_t begin, uint64_t end, struct timepoint point,
                 bool is_write) {
    ASSERT(begin < end && !timepoint_has_passed(point));
    const struct hazard added = {begin, end, point, is_write};
    /* A loop over the same buffers finds this at every step. */
    if (hazards->count == 1 && is_replaced_by(hazards->entries, &added)) {
        hazards->entries[0] = added;
        return;
    }
    uint32_t kept = 0;
    for (uint32_t i = 0; i < hazards->count; i++) {
        const struct hazard *old = &hazards->entries[i];
        if (!is_replaced_by(old, &added) && !timepoint_has_passed(old->point))
            hazards->entries[kept++] = *old;
    }
    hazards->count = kept;
    bool has_room = hazards_reserve(hazards);
    hazards->count += has_room;
    struct hazard *last = &hazards->entries[hazards->count - 1];
    /* An operation had room for one entry, so if the list is full, the last entry is its own. */
    if (RARELY(!has_room)) {
        absorb(last, &added);
        last->point = point;
    } else {
        *last = added;
    }
}
