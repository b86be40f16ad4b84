#include "bench/batches.h"

#include <assert.h>
#include <math.h>

enum { HOST_SAMPLES = 256 };

void batches_init(struct batches *batches, struct rig *rig, size_t bytes, size_t count) {
    assert(count > 0 && count <= MAX_BATCHES && count * bytes <= rig->array_bytes);
    batches->rig = rig;
    batches->bytes = bytes;
    batches->floats = bytes / sizeof(float);
    batches->count = count;
}

static void cut_arrays(const struct batches *batches, struct batch *side, float *in, float *out) {
    for (size_t i = 0; i < batches->count; i++)
        side[i] = (struct batch){.in = in + i * batches->floats, .out = out + i * batches->floats};
}

void batches_use_ordinary_memory(struct batches *batches) {
    float *in = rig_host_array(batches->rig, HOST_INPUT);
    cut_arrays(batches, batches->ours, in, rig_host_array(batches->rig, HOST_CLPOOL_OUTPUT));
    batches_place_theirs(batches, in, rig_host_array(batches->rig, HOST_BASELINE_OUTPUT));
}

void batches_place_theirs(struct batches *batches, float *in, float *out) {
    cut_arrays(batches, batches->theirs, in, out);
}

size_t batches_total_bytes(const struct batches *batches) {
    return batches->count * batches->bytes;
}

void batches_renew(const struct batches *batches, enum coverage coverage) {
    for (size_t i = 0; i < batches->count; i++) {
        uint64_t seed = random_next(&batches->rig->random);
        random_floats(batches->ours[i].in, batches->floats, seed, coverage);
        if (batches->theirs[i].in != batches->ours[i].in)
            random_floats(batches->theirs[i].in, batches->floats, seed, coverage);
    }
}

/* The device may fuse a multiplication and an addition, so the host's answer is only close. */
void batches_check(const struct batches *batches, enum coverage coverage,
                   float (*on_host)(const void *state, float input), const void *state) {
    for (size_t i = 0; i < batches->count; i++)
        expect(floats_equal(batches->ours[i].out, batches->theirs[i].out, batches->floats, coverage),
               "clpool's output equals the baseline's");
    for (int sample = 0; sample < HOST_SAMPLES; sample++) {
        const struct batch *batch = &batches->ours[random_below(&batches->rig->random, batches->count)];
        size_t at = random_below(&batches->rig->random, batches->floats);
        float wanted = on_host(state, batch->in[at]);
        expect(fabsf(batch->out[at] - wanted) <= wanted * 1e-4F, "the device's output equals the host's");
    }
}
