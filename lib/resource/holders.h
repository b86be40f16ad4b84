/* Who holds how much, by label: now, and at the moment when the total was highest. A holder works out its
 * share of the peak only when it next changes, so every change takes constant time. The owner's lock guards
 * all of it. */
#ifndef LIB_RESOURCE_HOLDERS_H
#define LIB_RESOURCE_HOLDERS_H

#include "lib/base/list.h"
#include "lib/base/text.h"

struct holder {
    const char *label; /* This comes first, so that the address of any label's pointer is a key. */
    struct link link;
    uint64_t count, bytes;
    uint64_t peak_seen;     /* This was the highest total when the holder last changed. */
    uint64_t bytes_at_peak; /* This was its share of that. */
};

enum { RECENT_HOLDERS = 31 };

struct holders {
    uint64_t bytes, peak; /* These include what has no label. */
    void *by_label;
    struct link all;
    struct holder *recent[RECENT_HOLDERS]; /* These go by the label's address, which is often fixed. */
    uint64_t count, sweep_at;
    uint32_t readers; /* While there are any, no holder is freed. */
};

void holders_init(struct holders *holders);
void holders_destroy(struct holders *holders);

/* Returns the holder of a label, or null if it is new and there is no memory for it. */
struct holder *holders_find(struct holders *holders, const char *label);

static inline uint64_t holder_share_of_peak(const struct holders *holders, const struct holder *holder) {
    return holder->peak_seen == holders->peak ? holder->bytes_at_peak : holder->bytes;
}

static inline void holder_note_peak(const struct holders *holders, struct holder *holder) {
    holder->bytes_at_peak = holder_share_of_peak(holders, holder);
    holder->peak_seen = holders->peak;
}

/* In both, `holder` is null for memory with no label. */
static inline void holders_add(struct holders *holders, struct holder *holder, uint64_t bytes) {
    if (RARELY(holder)) {
        holder_note_peak(holders, holder);
        holder->count++;
        holder->bytes += bytes;
    }
    holders->bytes += bytes;
    if (RARELY(holders->bytes > holders->peak))
        holders->peak = holders->bytes;
}

static inline void holders_subtract(struct holders *holders, struct holder *holder, uint64_t bytes) {
    ASSERT(holders->bytes >= bytes && (!holder || holder->count > 0));
    if (RARELY(holder)) {
        holder_note_peak(holders, holder);
        holder->count--;
        holder->bytes -= bytes;
    }
    holders->bytes -= bytes;
}

struct share {
    const char *label; /* This is null for all that has none. */
    uint64_t bytes, bytes_at_peak;
};

/* Fills in a share for each holder and one more, as far as there is room, and counts those. */
size_t holders_list(const struct holders *holders, struct share *shares, size_t capacity);

/* Writes a sentence that names the five largest holders, unless nothing is held. */
void holders_describe_largest(const struct holders *holders, struct text *text);

#endif
