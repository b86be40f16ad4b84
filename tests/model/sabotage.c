/* Takes one ordering rule out of the library, to show that the model test notices. The linker's --wrap
 * diverts the calls here, and MODEL_SABOTAGE names the rule. */
#include "lib/memory/heap.h"
#include "lib/schedule/scheduler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void real_submit(struct scheduler *scheduler, struct step *step,
                 struct step *previous) __asm__("__real_order_submit");
void wrap_submit(struct scheduler *scheduler, struct step *step,
                 struct step *previous) __asm__("__wrap_order_submit");
struct block *real_take(struct heap *heap, const struct request *request) __asm__("__real_heap_take_cached");
struct block *wrap_take(struct heap *heap, const struct request *request) __asm__("__wrap_heap_take_cached");
clpool_status real_settings(clpool_config *config, clpool_error *error) __asm__("__real_settings_complete");
clpool_status wrap_settings(clpool_config *config, clpool_error *error) __asm__("__wrap_settings_complete");

static enum rule { NOTHING, WRITE_AFTER_READ, INHERITED_WAIT, HOST_RANGE, RULES } removed;

__attribute__((constructor)) static void choose_rule(void) {
    static const char *const names[RULES] = {"nothing", "write-after-read", "inherited-wait", "host-range"};
    const char *name = getenv("MODEL_SABOTAGE");
    for (; name && removed < RULES; removed++)
        if (strcmp(name, names[removed]) == 0)
            return;
    fputs("set MODEL_SABOTAGE to nothing, write-after-read, inherited-wait or host-range\n", stderr);
    exit(2);
}

/* A debug check could see the damage before the model does. */
clpool_status wrap_settings(clpool_config *config, clpool_error *error) {
    config->debug = 0;
    return real_settings(config, error);
}

/* Leaves the step waiting only for the last write to each block, and for its own operation. */
static void submit_ignoring_readers(struct scheduler *scheduler, struct step *step, struct step *previous) {
    struct mark hidden[CLPOOL_MAX_ARGS][LANES];
    for (uint32_t i = 0; i < step->use_count; i++) {
        struct mark *last = step->uses[i].block->usage.last;
        memcpy(hidden[i], last, sizeof *hidden);
        memset(last, 0, sizeof *hidden);
    }
    real_submit(scheduler, step, previous);
    for (uint32_t i = step->use_count; i-- > 0;)
        for (uint32_t lane = 0; lane < LANES; lane++)
            if (lane != step->lane)
                step->uses[i].block->usage.last[lane] = hidden[i][lane];
}

void wrap_submit(struct scheduler *scheduler, struct step *step, struct step *previous) {
    (removed == WRITE_AFTER_READ ? submit_ignoring_readers : real_submit)(scheduler, step, previous);
    if (removed == HOST_RANGE)
        memset(step->after, 0, sizeof step->after);
}

/* Not while a mapping is in flight: forgetting that would fail the unmap before any byte is compared. */
struct block *wrap_take(struct heap *heap, const struct request *request) {
    const struct scheduler *scheduler = CONTAINER_OF(heap->timeline, struct scheduler, timeline);
    struct block *block = real_take(heap, request);
    if (block && removed == INHERITED_WAIT && !atomic_load(&scheduler->checkouts))
        block->usage = (struct usage){0};
    return block;
}
