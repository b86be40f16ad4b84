#include "bench/baseline.h"

void baseline_blocking_batch(const struct baseline *baseline, size_t index, struct device_buffers buffers) {
    const struct batch *batch = &baseline->batches->theirs[index];
    cl_command_queue queue = baseline->batches->rig->compute;
    size_t bytes = baseline->batches->bytes;
    MUST_CL(clEnqueueWriteBuffer, queue, buffers.in, CL_TRUE, 0, bytes, batch->in, 0, NULL, NULL);
    baseline->launch(baseline->state, buffers, NULL, NULL);
    MUST_CL(clEnqueueReadBuffer, queue, buffers.out, CL_TRUE, 0, bytes, batch->out, 0, NULL, NULL);
}

void baseline_plain(const struct baseline *baseline) {
    for (size_t i = 0; i < baseline->batches->count; i++)
        baseline_blocking_batch(baseline, i, baseline->ring[0]);
}

/* Takes over `vacated`, the slot's last download if it had one, and returns the new one. */
static cl_event overlapped_batch(const struct baseline *baseline, size_t index, cl_event vacated) {
    const struct rig *rig = baseline->batches->rig;
    const struct batch *batch = &baseline->batches->theirs[index];
    struct device_buffers buffers = baseline->ring[index % RING_SLOTS];
    size_t bytes = baseline->batches->bytes;
    cl_event uploaded;
    cl_event computed;
    cl_event downloaded;
    MUST_CL(clEnqueueWriteBuffer, rig->upload, buffers.in, CL_FALSE, 0, bytes, batch->in, vacated ? 1 : 0,
            vacated ? &vacated : NULL, &uploaded);
    MUST_CL(clFlush, rig->upload);
    baseline->launch(baseline->state, buffers, &uploaded, &computed);
    MUST_CL(clFlush, rig->compute);
    MUST_CL(clEnqueueReadBuffer, rig->download, buffers.out, CL_FALSE, 0, bytes, batch->out, 1, &computed,
            &downloaded);
    MUST_CL(clFlush, rig->download);
    clReleaseEvent(uploaded);
    clReleaseEvent(computed);
    if (vacated)
        clReleaseEvent(vacated);
    return downloaded;
}

double baseline_pipeline(const struct baseline *baseline) {
    cl_event vacated[RING_SLOTS] = {0};
    double start = seconds_now();
    for (size_t i = 0; i < baseline->batches->count; i++)
        vacated[i % RING_SLOTS] = overlapped_batch(baseline, i, vacated[i % RING_SLOTS]);
    MUST_CL(clFinish, baseline->batches->rig->download);
    double seconds = seconds_now() - start;
    for (size_t slot = 0; slot < RING_SLOTS; slot++)
        if (vacated[slot])
            clReleaseEvent(vacated[slot]);
    return seconds;
}
