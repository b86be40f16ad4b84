/* A deep pipeline of large batches, which on a GPU the pool's thread issues while the caller waits for a
 * window of them. Other steps move less at a time, and their release functions would keep that thread out. */
#include "tests/model/model.h"

#include <stdlib.h>

enum { PIPELINE_BUFFERS = 4, WINDOW = 6, MOST_BATCHES = 14 };

/* The throttle treats batches of these two sizes differently. */
enum { QUICK_WORDS = (1 << 20) / WORD, SLOW_WORDS = 4 * QUICK_WORDS + 1024 };

struct pipeline {
    clpool_buffer *buffers[PIPELINE_BUFFERS];
    clpool_staging *staging; /* This is null if the host's words are ordinary memory. */
    uint32_t *words;
    uint64_t batch_words;
    clpool_op *ops[WINDOW];
    uint64_t marked[WINDOW]; /* The batch's number replaces this word on the device. */
};

/* Batch n reads the input from word n on, and each place in the window has an output of its own. */
static uint64_t input_words(const struct pipeline *line) {
    return line->batch_words + MOST_BATCHES;
}

static uint32_t *output_of(const struct pipeline *line, uint32_t batch) {
    return line->words + input_words(line) + batch % WINDOW * line->batch_words;
}

static void pipeline_open(struct world *world, struct pipeline *line) {
    clpool_pool *pool = world->here->site->pool;
    void *address = NULL;
    line->batch_words = one_in(world, 3) ? SLOW_WORDS : QUICK_WORDS;
    uint64_t host_words = input_words(line) + WINDOW * line->batch_words;
    if (one_in(world, 3))
        address = model_alloc(host_words * WORD);
    else
        MUST(clpool_staging_acquire(pool, CLPOOL_UINT, host_words, 0, NULL, &line->staging, &address,
                                    &world->error));
    line->words = address;
    scramble(world, line->words, input_words(line) * WORD);
    for (int index = 0; index < PIPELINE_BUFFERS; index++)
        MUST(clpool_buffer_acquire(pool, CLPOOL_UINT, line->batch_words, 0, NULL, &line->buffers[index],
                                   &world->error));
}

static void pipeline_close(const struct pipeline *line) {
    for (int index = 0; index < PIPELINE_BUFFERS; index++)
        clpool_release(line->buffers[index]);
    if (line->staging)
        clpool_release(line->staging);
    else
        free(line->words);
}

static void batch_submit(struct world *world, struct pipeline *line, uint32_t batch, struct gate *gate) {
    clpool_buffer *buffer = line->buffers[batch % PIPELINE_BUFFERS];
    clpool_host host = *CLPOOL_HOST(.data = line->words + batch, .count = line->batch_words,
                                    .staging = line->staging, .flags = line->staging ? 0 : CLPOOL_LENT);
    const clpool_submit *submit =
        gate ? CLPOOL_SUBMIT(.wait_events = &gate->event, .wait_event_count = 1) : NULL;
    uint64_t marked = line->marked[batch % WINDOW] = up_to(world, line->batch_words - 1);
    MUST(clpool_upload(buffer, 0, &host, submit, NULL, &world->error));
    MUST(clpool_fill(buffer, marked, 1, &batch, WORD, NULL, NULL, &world->error));
    host.data = output_of(line, batch);
    host.flags = 0;
    MUST(clpool_download(&host, buffer, 0, NULL, &line->ops[batch % WINDOW], &world->error));
}

static void batch_await(struct world *world, const struct pipeline *line, uint32_t batch) {
    clpool_op *op = line->ops[batch % WINDOW];
    uint64_t timeout = one_in(world, 2) ? CLPOOL_FOREVER : any_count(world, 1000000);
    clpool_status status;
    while ((status = clpool_op_wait(op, timeout, &world->error)) == CLPOOL_PENDING)
        continue;
    MUST(status);
    clpool_release(op);
    uint32_t *output = output_of(line, batch);
    uint64_t marked = line->marked[batch % WINDOW];
    expect_bytes(&world->place, "a batch's mark", &output[marked], &batch, WORD);
    output[marked] = line->words[batch + marked];
    expect_bytes(&world->place, "a batch", output, line->words + batch, line->batch_words * WORD);
}

bool site_allows_pipeline(const struct site *site) {
    return site->is_unhindered && site->is_deep && site->has_gates;
}

/* A gate holds the first window, which makes the pipeline deep at any speed. */
bool step_pipeline(struct world *world) {
    if (!site_allows_pipeline(world->here->site))
        return false;
    struct pipeline line = {0};
    uint32_t batches = WINDOW + (uint32_t)up_to(world, MOST_BATCHES - WINDOW);
    pipeline_open(world, &line);
    struct gate *gate = gate_close(world);
    for (uint32_t batch = 0; batch < batches + WINDOW; batch++) {
        if (batch == WINDOW)
            gate_unbolt(gate);
        if (batch >= WINDOW)
            batch_await(world, &line, batch - WINDOW);
        if (batch < batches)
            batch_submit(world, &line, batch, batch < PIPELINE_BUFFERS ? gate : NULL);
    }
    pipeline_close(&line);
    return true;
}
