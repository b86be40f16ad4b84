#include "lib/exec/spill.h"

#include "lib/exec/move.h"
#include "lib/exec/state.h"

/* Uses this close together are one, as an upload and its kernel are. */
enum { LONGEST_BURST = 4 };

/* The newest buffers have yet to be computed. If their blocks were taken, the moves would wait for that. */
enum { NEWEST_SPARED = 2, SAMPLE = 8 };

void spill_note_use(struct buffers *buffers, const struct held_objects *held) {
    ASSERT_HELD(RANK_POOL);
    uint64_t now = ++buffers->uses;
    for (uint32_t i = 0; i < held->count; i++) {
        struct buffer *buffer = held_buffer(held, i);
        if (!buffer || !buffer_can_move(buffer))
            continue;
        ASSERT(buffer->block);
        if (now - buffer->used_at > LONGEST_BURST)
            buffers->usual_interval = buffer->interval = now - buffer->used_at;
        buffer->used_at = now;
        buffer->expectation = EXPECT_NOTHING;
        list_remove(&buffer->link);
        list_append(&buffers->by_use, &buffer->link);
    }
}

/* ---- Choosing a victim ---- */

/* A victim of a higher grade is better, whatever its score. */
enum grade {
    GRADE_NONE,
    GRADE_PINNED, /* It must be waited for. */
    GRADE_GATED,  /* Its block's next owner would wait for something outside the pool. */
    GRADE_NEEDED, /* It is one of the newest, or the caller says that it is needed soon. */
    GRADE_PLAIN,
    GRADE_UNNEEDED
};

struct choice {
    struct buffer *victim;
    enum grade grade;
    uint64_t score;
    uint64_t wanted;
};

static enum grade grade_of(const struct buffer *buffer, bool is_newest) {
    if (buffer->is_spared || block_is_leased(buffer->block))
        return GRADE_NONE;
    if (buffer->pins)
        return GRADE_PINNED;
    if (hazards_are_gated(&buffer->block->hazards))
        return GRADE_GATED;
    if (buffer->expectation == EXPECT_NOT_SOON)
        return GRADE_UNNEEDED;
    return is_newest || buffer->expectation == EXPECT_SOON ? GRADE_NEEDED : GRADE_PLAIN;
}

/* A clean buffer costs half as much to spill, and a block that fits saves waiting for the write-back. */
static uint64_t score_of(const struct buffers *buffers, const struct buffer *buffer, uint64_t wanted) {
    uint64_t age = buffers->uses - buffer->used_at;
    uint64_t interval = buffer->interval ? buffer->interval : buffers->usual_interval;
    uint64_t distance = 1 + (age <= interval ? interval - age : 2 * (age - interval));
    uint64_t bytes = buffer->block->bytes;
    return distance * (buffer->is_dirty ? 1 : 2) * (bytes >= wanted && bytes <= wanted + wanted / 2 ? 4 : 1);
}

/* Returns whether the buffer counts towards the sample. */
static bool consider(const struct buffers *buffers, struct buffer *buffer, bool is_newest,
                     struct choice *choice) {
    enum grade grade = grade_of(buffer, is_newest);
    uint64_t score = grade > GRADE_PINNED ? score_of(buffers, buffer, choice->wanted) : 0;
    if (grade > choice->grade || (grade == choice->grade && score > choice->score))
        *choice = (struct choice){buffer, grade, score, choice->wanted};
    return grade >= GRADE_NEEDED;
}

/* The newest end is sampled first, and the oldest only as far as that has not been. */
static struct choice choose(struct engine *engine, uint64_t wanted) {
    struct buffers *buffers = engine->parts.buffers;
    struct choice choice = {.wanted = wanted};
    engine_lock_under_growth(engine);
    struct link *last = buffers->by_use.previous;
    for (size_t seen = 0; last != &buffers->by_use && seen < NEWEST_SPARED + SAMPLE; last = last->previous)
        seen += consider(buffers, BUFFER_IN(last), seen < NEWEST_SPARED, &choice);
    struct link *first = buffers->by_use.next;
    for (size_t seen = 0; first != last->next && seen < SAMPLE; first = first->next)
        seen += consider(buffers, BUFFER_IN(first), false, &choice);
    if (choice.grade > GRADE_PINNED)
        move_claim(engine, choice.victim);
    else if (choice.grade == GRADE_PINNED && wanted)
        buffer_set_wanted(buffers, choice.victim, true);
    engine_unlock(engine);
    return choice;
}

/* ---- Spilling ---- */

clpool_status spill_for_room(struct engine *engine, uint64_t bytes, uint64_t wanted, bool *has_spilled,
                             clpool_error *error) {
    ASSERT(engine->parts.buffers->spills && wanted > 0);
    for (uint64_t freed = 0; freed < bytes;) {
        struct choice choice = choose(engine, wanted);
        if (choice.grade <= GRADE_PINNED)
            return choice.grade == GRADE_PINNED ? CLPOOL_WOULD_BLOCK : CLPOOL_OK;
        freed += choice.victim->block->bytes;
        clpool_status status = move_away(engine, choice.victim, error);
        move_unclaim(engine, choice.victim);
        TRY(status);
        *has_spilled = true;
    }
    return CLPOOL_OK;
}

static void put_first(struct buffers *buffers, struct buffer *buffer) {
    buffer->expectation = EXPECT_NOT_SOON;
    list_remove(&buffer->link);
    list_append(buffers->by_use.next, &buffer->link);
}

/* Writing back early only saves time, so a refusal of it is no error. */
void spill_write_ahead(struct engine *engine) {
    struct choice choice = choose(engine, 0);
    if (choice.grade == GRADE_PLAIN && choice.victim->is_dirty &&
        move_write_back(engine, choice.victim, false, NULL) == CLPOOL_OK)
        put_first(engine->parts.buffers, choice.victim);
    if (choice.grade > GRADE_PINNED)
        move_unclaim(engine, choice.victim);
}

void spill_expect_not_soon(struct engine *engine, struct buffer *buffer) {
    put_first(engine->parts.buffers, buffer);
    if (!move_is_possible(buffer))
        return;
    move_claim(engine, buffer);
    move_write_back(engine, buffer, false, NULL);
    move_unclaim(engine, buffer);
}
