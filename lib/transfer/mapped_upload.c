#include "lib/transfer/mapped_upload.h"

#include <sched.h>

/* Smaller uploads come in streams, where the workers would take cores from the kernels. */
#define LEAST_MAPPED (32 * MIB)

bool mapped_upload_suits(const struct scheduler *scheduler, const struct part *part) {
    return box_bytes(part->box) >= LEAST_MAPPED && scheduler->device->info.shares_host_memory &&
           !scheduler->stages && !(scheduler->debug & CLPOOL_DEBUG_LENT) &&
           part->to.place.kind == PLACE_BUFFER && !part->from.copied &&
           box_is_packed(part->box, part->to.place.pitches);
}

/* The unmap is held back until the copy is done. */
static clpool_status copy_first(struct step *unmap, clpool_error *error) {
    (void)error;
    struct scheduler *scheduler = unmap->context;
    struct copy_job *job = unmap->scratch;
    if (!job->to) {
        job->to = *unmap->command.map.address;
        copier_start(&scheduler->copier, job, &scheduler->domain->bell);
    }
    return copy_job_is_done(job) ? CLPOOL_OK : CLPOOL_PENDING;
}

/* A failed pool passes the gate by, but the source is not the caller's again while the workers read it. */
static clpool_status outlast_copy(struct scheduler *scheduler, struct step *unmap, clpool_status outcome,
                                  clpool_error *error) {
    (void)scheduler;
    (void)outcome;
    (void)error;
    while (!copy_job_is_done(unmap->scratch))
        sched_yield();
    return CLPOOL_OK;
}

static clpool_status add_step(struct plan *plan, enum command_kind kind, const struct part *part,
                              struct step **step) {
    struct block *block = part->to.block;
    TRY(plan_add(plan, LANE_UPLOAD, step));
    step_use(*step, block, CLPOOL_WRITE);
    (*step)->command = (struct command){.kind = kind,
                                        .map = {block->memory, part->to.place.offset, box_bytes(part->box),
                                                CLPOOL_WRITE, &block->usage.mapped}};
    return CLPOOL_OK;
}

clpool_status plan_mapped_upload(struct plan *plan, const struct part *part) {
    static const struct step_hooks hooks = {.gate = copy_first, .finish = outlast_copy};
    struct step *step;
    TRY(add_step(plan, COMMAND_MAP, part, &step));
    TRY(add_step(plan, COMMAND_UNMAP, part, &step));
    struct copy_job *job = step_scratch(plan->scheduler, step, sizeof *job);
    if (!job)
        return FAIL_HOST_MEMORY(plan->error, "an upload");
    *job = (struct copy_job){.to_pitches = box_packed(part->box),
                             .from = place_address(&part->from.place),
                             .from_pitches = part->from.place.pitches,
                             .box = part->box,
                             .streaming = true};
    step->hooks = &hooks;
    step->context = plan->scheduler;
    step->fills_mapping = true;
    step_borrow_host(step, &part->from, part->box);
    return CLPOOL_OK;
}
