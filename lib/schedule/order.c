/* Program order: what a step must wait for, from the blocks and the host memory that it touches. */
#include "lib/schedule/scheduler.h"

static void need(struct step *step, uint32_t lane, struct mark mark) {
    if (mark.ticket > step->needs[lane].ticket)
        step->needs[lane] = mark;
}

static struct mark mark_of(struct step *step) {
    return (struct mark){step, step->ticket};
}

clpool_status order_check(const struct step *step, clpool_error *error) {
    if (step->checkout == CHECKOUT_END)
        return CLPOOL_OK;
    for (const struct use *use = step->uses; use < step->uses + step->use_count; use++) {
        const struct usage *usage = &use->block->usage;
        if (usage->writers_out || (usage->readers_out && use->access & CLPOOL_WRITE))
            return FAIL(error, CLPOOL_ERROR_BUSY, "the %s is mapped or on loan; end that first",
                        block_is_image(use->block) ? "image" : "buffer");
    }
    return CLPOOL_OK;
}

/* A read waits for the last write, and a write for every earlier use. */
static void order_by_blocks(struct step *step, uint64_t sequence) {
    const struct use *end = step->uses + step->use_count;
    for (const struct use *use = step->uses; use < end; use++) {
        struct usage *usage = &use->block->usage;
        if (usage->written.ticket != step->ticket || usage->written_lane != step->lane)
            need(step, usage->written_lane, usage->written);
        if (use->access & CLPOOL_WRITE) {
            for (uint32_t lane = 0; lane < LANES; lane++)
                if (lane != step->lane)
                    need(step, lane, usage->last[lane]);
            usage->written = mark_of(step);
            usage->written_lane = step->lane;
        }
        usage->last[step->lane] = mark_of(step);
        usage->sequence = sequence;
        if (step->checkout != CHECKOUT_NONE) {
            uint32_t *out = use->access & CLPOOL_WRITE ? &usage->writers_out : &usage->readers_out;
            *out = step->checkout == CHECKOUT_BEGIN ? *out + 1 : *out - 1;
        }
    }
}

struct mark order_host_mark(const struct scheduler *scheduler, enum lane_id lane, uintptr_t begin,
                            uintptr_t end) {
    struct range *range = range_tree_newest(scheduler->lanes[lane].host_ranges, begin, end);
    return range ? mark_of(CONTAINER_OF(range, struct step, host_range)) : (struct mark){0};
}

/* Uploads read host memory, and downloads write it. Where the host itself, or the driver at the time of the
 * call, may touch the memory, a wait on the device is not enough. */
static void order_by_host_memory(struct scheduler *scheduler, struct step *step) {
    struct range *range = &step->host_range;
    struct lane *lane = &scheduler->lanes[step->lane];
    uint64_t written = order_host_mark(scheduler, LANE_DOWNLOAD, range->begin, range->end).ticket;
    if (step->lane == LANE_UPLOAD) {
        step->after[LANE_DOWNLOAD] = written;
        if (step->awaits_writer)
            lane->last_awaiting_writer = step->ticket;
        else if (step->staged && lane->last_awaiting_writer > scheduler_settled(scheduler, LANE_UPLOAD))
            step->after[LANE_UPLOAD] =
                smaller(lane->last_awaiting_writer,
                        order_host_mark(scheduler, LANE_UPLOAD, range->begin, range->end).ticket);
    } else {
        /* Downloads that the driver writes itself land in order. */
        step->after[LANE_DOWNLOAD] = step->staged ? written : smaller(written, lane->last_staged);
        struct mark read = order_host_mark(scheduler, LANE_UPLOAD, range->begin, range->end);
        need(step, LANE_UPLOAD, read);
        if (scheduler->debug & CLPOOL_DEBUG_LENT)
            step->after[LANE_UPLOAD] = read.ticket; /* the source is checked when it settles */
    }
    range->stamp = step->ticket;
    range_tree_insert(&lane->host_ranges, range);
}

/* The end of a checkout owns a reference to each block until the block knows of it. */
static void release_blocks(struct scheduler *scheduler, const struct step *step) {
    spin_lock(&scheduler->domain->lock);
    for (uint32_t i = 0; i < step->use_count; i++)
        heap_release(scheduler->heap, step->uses[i].block);
    spin_unlock(&scheduler->domain->lock);
}

void order_submit(struct scheduler *scheduler, struct step *step, struct step *previous) {
    ASSERT_HELD(RANK_SCHEDULE);
    struct lane *lane = &scheduler->lanes[step->lane];
    counter_add(&scheduler->timeline.submitted[step->lane], 1);
    step->ticket = counter_read(&scheduler->timeline.submitted[step->lane]);
    if (previous)
        need(step, previous->lane, mark_of(previous));
    if (step->fills_mapping)
        step->after[LANE_UPLOAD] = step->ticket - 1;
    order_by_blocks(step, counter_read(&scheduler->sequence));
    if (step->is_relayed)
        scheduler_watch(scheduler, step);
    if (step->checkout == CHECKOUT_END)
        release_blocks(scheduler, step);
    if (step->host_range.begin < step->host_range.end)
        order_by_host_memory(scheduler, step);
    if (step->staged) {
        lane->last_staged = step->ticket;
        pieces_note_step(&lane->pieces, step);
    }
    step->next = NULL;
    *(lane->head ? &lane->tail->next : &lane->head) = step;
    lane->tail = step;
    if (!lane->unissued)
        lane->unissued = step;
}

void order_adopt_orphans(struct scheduler *scheduler) {
    if (!atomic_load_explicit(&scheduler->orphans, memory_order_relaxed))
        return;
    for (struct step *step = atomic_exchange(&scheduler->orphans, NULL), *next; step; step = next) {
        next = step->next;
        order_submit(scheduler, step, NULL);
    }
}
