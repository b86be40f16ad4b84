#include "lib/transfer/lent_check.h"

#include "lib/base/text.h"

#include <inttypes.h>
#include <string.h>

/* Each round is a bijection of the digest, so a change within one word always shows. */
static uint64_t digest_of(const struct step *upload) {
    const struct place *from = &upload->command.copy.from;
    struct box box = upload->command.copy.box;
    uint64_t digest = 0;
    for (uint64_t row = 0; row < box.rows * box.slices; row++) {
        const char *bytes = place_address(from) + box_row_offset(box, from->pitches, row);
        for (uint64_t at = 0; at < box.width; at += sizeof digest) {
            uint64_t word = 0;
            memcpy(&word, bytes + at, smaller(sizeof word, box.width - at));
            digest = (digest ^ word) * 0x9E3779B97F4A7C15U;
            digest ^= digest >> 29;
        }
    }
    return digest;
}

static clpool_status compare(struct scheduler *scheduler, struct step *upload, clpool_status outcome,
                             clpool_error *error) {
    (void)scheduler;
    if (outcome != CLPOOL_OK || digest_of(upload) == upload->digest)
        return CLPOOL_OK;
    return FAIL(error, CLPOOL_ERROR_CORRUPT,
                "a lent source of %" PRIu64 " bytes at %p was changed while its upload%s%s was in flight",
                box_bytes(upload->command.copy.box), (void *)place_address(&upload->command.copy.from),
                upload->name[0] ? " " : "", upload->name);
}

void lent_check_attach(struct plan *plan, struct step *upload) {
    static const struct step_hooks hooks = {.finish = compare};
    struct scheduler *scheduler = plan->scheduler;
    scheduler_lock(scheduler);
    struct mark writer =
        order_host_mark(scheduler, LANE_DOWNLOAD, upload->host_range.begin, upload->host_range.end);
    scheduler_unlock(scheduler);
    if (writer.ticket)
        return;
    if (plan->options->label)
        text_copy(upload->name, sizeof upload->name, plan->options->label);
    upload->digest = digest_of(upload);
    upload->hooks = &hooks;
}
