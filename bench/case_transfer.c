/* One large transfer of lent ordinary memory, against the driver with pinned memory: the link's limit.
 * Every round sends the data there and back, so that it can be checked, and times one of the two ways. */
#include "bench/cases.h"

struct transfer {
    struct rig *rig;
    bool times_upload;
    size_t count;
    clpool_buffer *buffer;
    float *in;
    float *out;
    cl_mem raw;
    float *pinned_in;
    float *pinned_out;
};

static void prepare_sources(void *state, enum coverage coverage) {
    const struct transfer *transfer = state;
    random_floats(transfer->in, transfer->count, random_next(&transfer->rig->random), coverage);
    random_floats(transfer->pinned_in, transfer->count, random_next(&transfer->rig->random), coverage);
}

static double pooled_there_and_back(void *state) {
    const struct transfer *transfer = state;
    const clpool_host *from =
        CLPOOL_HOST(.data = transfer->in, .count = transfer->count, .flags = CLPOOL_LENT);
    clpool_op *op;
    double start = seconds_now();
    MUST(clpool_upload, transfer->buffer, 0, from, NULL, &op);
    wait_and_release(op);
    double turn = seconds_now();
    pool_read(transfer->buffer, 0, transfer->out, transfer->count);
    return transfer->times_upload ? turn - start : seconds_now() - turn;
}

/* A blocking write may return before the bytes have arrived, hence clFinish. */
static double pinned_there_and_back(void *state) {
    const struct transfer *transfer = state;
    const struct rig *rig = transfer->rig;
    size_t bytes = transfer->count * sizeof(float);
    double start = seconds_now();
    MUST_CL(clEnqueueWriteBuffer, rig->upload, transfer->raw, CL_FALSE, 0, bytes, transfer->pinned_in, 0,
            NULL, NULL);
    MUST_CL(clFinish, rig->upload);
    double turn = seconds_now();
    MUST_CL(clEnqueueReadBuffer, rig->download, transfer->raw, CL_TRUE, 0, bytes, transfer->pinned_out, 0,
            NULL, NULL);
    return transfer->times_upload ? turn - start : seconds_now() - turn;
}

static void check_returned(void *state, enum coverage coverage) {
    const struct transfer *transfer = state;
    expect(floats_equal(transfer->in, transfer->out, transfer->count, coverage),
           "clpool returns the data unchanged");
    expect(floats_equal(transfer->pinned_in, transfer->pinned_out, transfer->count, coverage),
           "the baseline returns the data unchanged");
}

static struct result race_transfer(struct rig *rig, size_t bytes, bool times_upload) {
    clpool_pool *pool = pool_open(rig);
    struct transfer transfer = {
        .rig = rig,
        .times_upload = times_upload,
        .count = bytes / sizeof(float),
        .buffer = pool_buffer(pool, CLPOOL_FLOAT, bytes / sizeof(float)),
        .in = rig_host_array(rig, HOST_INPUT),
        .out = rig_host_array(rig, HOST_CLPOOL_OUTPUT),
        .raw = raw_buffer(rig, bytes),
        .pinned_in = rig_pinned_array(rig, PINNED_INPUT),
        .pinned_out = rig_pinned_array(rig, PINNED_OUTPUT),
    };
    struct contest contest = {prepare_sources, pooled_there_and_back, pinned_there_and_back, check_returned};
    struct result seconds = contest_run(rig, &contest, &transfer);
    clReleaseMemObject(transfer.raw);
    clpool_release(transfer.buffer);
    pool_close(pool);
    return as_gigabytes_per_second(seconds, bytes);
}

struct result transfer_upload(struct rig *rig, size_t size) {
    return race_transfer(rig, size, true);
}

struct result transfer_download(struct rig *rig, size_t size) {
    return race_transfer(rig, size, false);
}
