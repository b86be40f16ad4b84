#include "lib/device/event.h"
#include "lib/schedule/scheduler.h"

/* Handing a piece this small to a worker takes longer than copying it. */
#define INLINE_PIECE (32 * KIB)

/* A smaller transfer is likely to be in the cache, or wanted there. */
#define LEAST_STREAMED (256 * KIB)

static struct piece *slot(struct pieces *pieces, uint64_t number) {
    return &pieces->slots[number % MAX_PIECES];
}

static uint64_t step_bytes(const struct step *step) {
    return box_bytes(step->command.copy.box);
}

static bool is_large(const struct piece *piece) {
    return box_bytes(piece->job.box) > INLINE_PIECE;
}

void pieces_note_step(struct pieces *pieces, struct step *step) {
    if (step->lane == LANE_UPLOAD && !pieces->uncut)
        pieces->uncut = step;
}

void pieces_forget_step(struct pieces *pieces, const struct step *step) {
    if (pieces->uncut == step)
        pieces->uncut = NULL; /* only in a failed pool, which cuts no more */
}

/* Each command costs the link a few microseconds, which argues for large pieces; the first and last piece
 * overlap with nothing, which argues for small ones. */
static uint64_t piece_bytes(const struct pieces *pieces, const struct step *step) {
    uint64_t fitted = smaller(larger(step_bytes(step) / 8, MIB), 4 * MIB);
    return smaller(fitted, counter_read(&pieces->ring.capacity) / 4) / KIB * KIB;
}

/* Null if the ring is full. */
static struct piece *cut_piece(struct pieces *pieces, struct step *step) {
    struct box whole = step->command.copy.box;
    struct box box = box_next_part(whole, step->cut, piece_bytes(pieces, step));
    struct piece *piece = slot(pieces, pieces->cut);
    if (pieces->cut - pieces->freed == MAX_PIECES ||
        !ring_claim(&pieces->ring, box_bytes(box), &piece->claim))
        return NULL;
    struct place host = place_after(*step_host_place(step), whole, step->cut);
    struct place pinned = place_on_host(piece->claim.address, box_packed(box));
    const struct place *to = step->lane == LANE_UPLOAD ? &pinned : &host;
    const struct place *from = step->lane == LANE_UPLOAD ? &host : &pinned;
    piece->job = (struct copy_job){.to = place_address(to),
                                   .to_pitches = to->pitches,
                                   .from = place_address(from),
                                   .from_pitches = from->pitches,
                                   .box = box,
                                   .streaming = step_bytes(step) >= LEAST_STREAMED};
    piece->step = step;
    piece->start = step->cut;
    piece->event = NULL;
    step->cut += box_bytes(box);
    step->open_pieces++;
    pieces->cut++;
    pieces->large_count += is_large(piece);
    return piece;
}

static void start_copy(struct scheduler *scheduler, struct piece *piece) {
    if (is_large(piece))
        copier_start(&scheduler->copier, &piece->job, &scheduler->domain->bell);
    else
        copy_job_run(&piece->job);
}

bool pieces_fill_ahead(struct scheduler *scheduler) {
    struct pieces *pieces = &scheduler->lanes[LANE_UPLOAD].pieces;
    uint64_t cut_before = pieces->cut;
    struct step *step;
    while (!scheduler_has_failed(scheduler) && (step = pieces->uncut)) {
        if (step->staged) {
            bool gated = step->hooks && step->hooks->gate && step->hooks->gate(step, NULL) != CLPOOL_OK;
            struct piece *piece = !gated && step_may_start(scheduler, step) ? cut_piece(pieces, step) : NULL;
            if (!piece)
                break;
            start_copy(scheduler, piece);
        }
        if (!step->staged || step->cut == step_bytes(step))
            pieces->uncut = step->next;
    }
    return pieces->cut > cut_before;
}

static struct piece *next_to_issue(struct pieces *pieces, struct step *step) {
    if (step->lane == LANE_DOWNLOAD)
        return cut_piece(pieces, step);
    struct piece *piece = pieces->issued < pieces->cut ? slot(pieces, pieces->issued) : NULL;
    return piece && copy_job_is_done(&piece->job) ? piece : NULL;
}

static void issue_piece(struct scheduler *scheduler, struct step *step, struct piece *piece) {
    struct box whole = step->command.copy.box;
    struct command command = {.kind = COMMAND_COPY, .copy.box = piece->job.box};
    struct place pinned = place_on_host(piece->claim.address, box_packed(piece->job.box));
    bool is_upload = step->lane == LANE_UPLOAD;
    command.copy.to = is_upload ? place_after(step->command.copy.to, whole, piece->start) : pinned;
    command.copy.from = is_upload ? pinned : place_after(step->command.copy.from, whole, piece->start);
    if (!issue_command(scheduler, step, &command, piece->start == 0, &piece->event))
        return;
    /* The step takes over the last piece's event: others wait on it, and the step outlives the piece. */
    if (piece->start + box_bytes(piece->job.box) == step_bytes(step))
        step->event = piece->event;
}

bool pieces_issue(struct scheduler *scheduler, struct step *step) {
    struct pieces *pieces = &scheduler->lanes[step->lane].pieces;
    uint64_t issued_before = pieces->issued;
    struct piece *piece;
    while (!step->event && !scheduler_has_failed(scheduler) && (piece = next_to_issue(pieces, step))) {
        ASSERT(piece->step == step);
        issue_piece(scheduler, step, piece);
        pieces->issued++;
    }
    return pieces->issued > issued_before;
}

static void end_piece(struct scheduler *scheduler, struct piece *piece) {
    struct step *step = piece->step;
    if (!scheduler_has_failed(scheduler)) {
        if (step->lane == LANE_DOWNLOAD)
            start_copy(scheduler, piece);
        if (scheduler->observer)
            scheduler->observer->command_ended(scheduler->observer, step, piece->event,
                                               box_bytes(piece->job.box));
    }
    if (piece->event != step->event)
        event_release(piece->event);
}

static uint64_t confirm_pieces(struct scheduler *scheduler, struct pieces *pieces) {
    cl_event events[MAX_PIECES];
    size_t count = pieces->issued - pieces->ended;
    size_t enough = pieces->issued_before > pieces->ended ? pieces->issued_before - pieces->ended : 0;
    for (size_t i = 0; i < count; i++)
        events[i] = slot(pieces, pieces->ended + i)->event;
    pieces->issued_before = pieces->issued;
    return pieces->ended + settle_confirm(scheduler, events, count, enough);
}

bool pieces_collect(struct scheduler *scheduler, enum lane_id lane) {
    struct pieces *pieces = &scheduler->lanes[lane].pieces;
    uint64_t before = pieces->ended + pieces->freed;
    if (scheduler_has_failed(scheduler)) {
        pieces->issued = pieces->cut; /* those that were not have no event */
        scheduler->diligence = LOOK_AT_EACH;
    }
    uint64_t confirmed = confirm_pieces(scheduler, pieces);
    for (struct piece *piece; (piece = pieces_oldest_on_device(pieces)); pieces->ended++) {
        bool is_over = pieces->ended < confirmed || !piece->event ||
                       (scheduler->diligence == LOOK_AT_EACH &&
                        settle_event_is_over(scheduler, piece->step, piece->event));
        if (!is_over)
            break;
        if (piece->event)
            end_piece(scheduler, piece);
    }
    for (; pieces->freed < pieces->ended && copy_job_is_done(&slot(pieces, pieces->freed)->job);
         pieces->freed++) {
        struct piece *piece = slot(pieces, pieces->freed);
        ring_return(&pieces->ring, &piece->claim);
        pieces->large_count -= is_large(piece);
        piece->step->open_pieces--;
    }
    return pieces->ended + pieces->freed > before;
}
