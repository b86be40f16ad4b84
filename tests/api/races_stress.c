/* Threads that submit as fast as they can, and pools that end while they are in use. */
#include "tests/support/suite.h"

#include <stdlib.h>

enum { SUBMITTERS = 3, BURSTS = 12, BURST_LENGTH = 48, ENDINGS = 40, RIVALS = 4 };

struct bursts {
    clpool_pool *pool;
    clpool_kernel *stir;
    uint32_t *data[SUBMITTERS];
    uint32_t *expected[SUBMITTERS];
    clpool_buffer *buffers[SUBMITTERS];
    token receipts[SUBMITTERS][BURSTS];
};

static void submit_bursts(unsigned index, void *shared) {
    struct bursts *bursts = shared;
    uint32_t *data = bursts->data[index];
    uint32_t *expected = bursts->expected[index];
    clpool_buffer *buffer = bursts->buffers[index];
    for (uint32_t burst = 0; burst < BURSTS; burst++) {
        uint64_t count = (uint64_t)GROUP << burst % 4 * 3;
        OK(clpool_upload(buffer, 0, LENT(data, count), NULL, NULL, ERR));
        for (uint32_t amount = 0; amount < BURST_LENGTH; amount++) {
            OK(LAUNCH(bursts->stir, GROUP, NULL, NULL, buffer_arg(buffer), UINT_ARG(amount)));
            if (burst % 3 == 0) {
                OK(clpool_download(INTO(data, count), buffer, 0, NULL, NULL, ERR));
                OK(clpool_upload(buffer, 0, LENT(data, count), NULL, NULL, ERR));
            }
        }
        token *receipt = &bursts->receipts[index][burst];
        OK(clpool_download(INTO(data, count), buffer, 0,
                           CLPOOL_SUBMIT(.token = receipt, .release = count_return), NULL, ERR));
        for (uint32_t amount = 0; amount < BURST_LENGTH; amount++)
            for (uint64_t i = 0; i < GROUP; i++)
                expected[i] = 3 * expected[i] + amount;
        EVENTUALLY(receipt->returns);
        EXPECT_RETURNED(receipt, CLPOOL_OK);
        EXPECT_BYTES(data, expected, WORD_BYTES);
    }
}

PATHS_TEST(bursts_from_several_threads_end_in_order_with_no_wait) {
    struct bursts *bursts = scratch(sizeof *bursts);
    bursts->pool = open_pool(NULL);
    bursts->stir = kernel_named(bursts->pool, "stir");
    for (unsigned i = 0; i < SUBMITTERS; i++) {
        bursts->data[i] = words(i);
        bursts->expected[i] = words(i);
        bursts->buffers[i] = new_buffer(bursts->pool, CLPOOL_UINT, WORDS);
    }
    run_threads(SUBMITTERS, submit_bursts, bursts);
}

struct ending {
    clpool_pool *pool;
    clpool_buffer *target;
    const uint32_t *source;
    bool closes;
    int after;
    atomic_int accepted, returned;
};

static void note_return(void *shared, clpool_status status) {
    ((struct ending *)shared)->returned += status == CLPOOL_OK;
}

static bool is_open(clpool_status status) {
    EXPECT(status == CLPOOL_OK || status == CLPOOL_ERROR_CLOSED || status == CLPOOL_ERROR_HANDLE);
    return status == CLPOOL_OK;
}

static bool was_accepted(struct ending *ending, clpool_status status) {
    ending->accepted += status == CLPOOL_OK;
    return is_open(status);
}

/* Leaves everything to clpool_release, with work in flight. */
static bool use_and_drop(struct ending *ending) {
    const clpool_submit *submit = CLPOOL_SUBMIT(.token = ending, .release = note_return);
    clpool_pool *pool = ending->pool;
    clpool_buffer *buffer = NULL;
    clpool_staging *staging = NULL;
    clpool_mapping *mapping = NULL;
    void *address = NULL;
    bool goes_on =
        is_open(clpool_buffer_acquire(pool, CLPOOL_UINT, WORDS, 0, NULL, &buffer, ERR)) &&
        is_open(clpool_staging_acquire(pool, CLPOOL_UINT, GROUP, 0, NULL, &staging, &address, ERR)) &&
        was_accepted(ending, clpool_upload(buffer, 0, LENT(ending->source, WORDS), submit, NULL, ERR)) &&
        was_accepted(ending, clpool_download(CLPOOL_HOST(.staging = staging, .count = GROUP), buffer, 0,
                                             submit, NULL, ERR)) &&
        was_accepted(ending, clpool_mapping_begin(buffer, CLPOOL_READ, &mapping, submit, NULL, ERR)) &&
        was_accepted(ending, clpool_pool_notify(pool, CLPOOL_WHEN_PROGRESS, ending, note_return, ERR));
    clpool_release(buffer);
    clpool_release(mapping);
    clpool_release(staging);
    return goes_on;
}

static void use_or_end(unsigned index, void *shared) {
    struct ending *ending = shared;
    if (index > 0) {
        for (int round = 0; round < RIVALS && use_and_drop(ending); round++)
            continue;
        return;
    }
    EVENTUALLY(ending->accepted >= ending->after);
    if (ending->closes) {
        OK(clpool_pool_close(ending->pool, ERR));
    }
    clpool_release(ending->pool);
}

PATHS_TEST(a_pool_that_ends_while_in_use_returns_every_token) {
    const uint32_t *source = words(1);
    for (int round = 0; round < ENDINGS; round++) {
        struct ending *ending = scratch(sizeof *ending);
        ending->source = source;
        ending->closes = round % 2;
        ending->after = round / 2;
        OK(clpool_pool_open(CLPOOL_CONFIG(.context = shared_context(), .transfer = current_path()),
                            &ending->pool, ERR));
        run_threads(RIVALS, use_or_end, ending);
        EVENTUALLY(ending->returned == ending->accepted);
    }
}
