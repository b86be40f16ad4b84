#include "lib/exec/timing_log.h"

enum { BATCH_ENTRIES = 256, MOST_ENTRIES = 1 << 18 };

void timing_log_init(struct timing_log *log, struct scratch *scratch) {
    log->scratch = scratch;
    log->end = &log->first;
    spin_init(&log->lock, RANK_LEAF);
}

void timing_log_add(struct timing_log *log, const struct timing *entry) {
    struct timing *copy = scratch_take(log->scratch, sizeof *copy);
    spin_lock(&log->lock);
    bool is_kept = copy && !log->is_closed && log->count < MOST_ENTRIES;
    if (is_kept) {
        *copy = *entry;
        copy->next = NULL;
        *log->end = copy;
        log->end = &copy->next;
    }
    log->dropped += !is_kept;
    bool fills_batch = is_kept && ++log->count == BATCH_ENTRIES;
    spin_unlock(&log->lock);
    if (!is_kept)
        scratch_give(log->scratch, copy);
    if (fills_batch)
        event_count_signal(&log->filled);
}

bool timing_log_take(struct timing_log *log, struct timing **entries) {
    spin_lock(&log->lock);
    *entries = log->first;
    log->first = NULL;
    log->end = &log->first;
    log->count = 0;
    bool is_open = !log->is_closed;
    spin_unlock(&log->lock);
    return is_open;
}

uint64_t timing_log_close(struct timing_log *log) {
    spin_lock(&log->lock);
    log->is_closed = true;
    uint64_t dropped = log->dropped;
    spin_unlock(&log->lock);
    event_count_signal(&log->filled);
    return dropped;
}
