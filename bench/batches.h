/* The host's side of a stream: equal batches of floats for clpool and for the baseline, and their checks. */
#ifndef BENCH_BATCHES_H
#define BENCH_BATCHES_H

#include "bench/rig.h"

enum { MAX_BATCHES = 2048 };

struct batch {
    float *in;
    float *out;
    clpool_staging *in_region; /* Both regions are null for memory that is not clpool's. */
    clpool_staging *out_region;
};

struct batches {
    struct rig *rig;
    size_t bytes; /* This and `floats` are the size of each batch. */
    size_t floats;
    size_t count;
    struct batch ours[MAX_BATCHES];
    struct batch theirs[MAX_BATCHES];
};

/* The batches must fit in the rig's arrays. They have no memory yet. */
void batches_init(struct batches *batches, struct rig *rig, size_t bytes, size_t count);

/* Both sides read the same ordinary array, and each writes one of its own. */
void batches_use_ordinary_memory(struct batches *batches);

/* Gives the baseline other arrays, each as large as the rig's. */
void batches_place_theirs(struct batches *batches, float *in, float *out);

/* A rate counts the input's bytes once. */
size_t batches_total_bytes(const struct batches *batches);

/* Gives both sides the same new inputs. */
void batches_renew(const struct batches *batches, enum coverage coverage);

/* Compares the sides' outputs with each other, and some elements with `on_host(state, input)`. */
void batches_check(const struct batches *batches, enum coverage coverage,
                   float (*on_host)(const void *state, float input), const void *state);

#endif
