/* What the cases share: one context for both sides, the baseline's queues and kernels, and large host arrays.
 */
#ifndef BENCH_RIG_H
#define BENCH_RIG_H

#include "bench/support.h"

enum { WIDE_BUFFERS = 32 };

enum host_array { HOST_INPUT, HOST_BASELINE_INPUT, HOST_CLPOOL_OUTPUT, HOST_BASELINE_OUTPUT, HOST_ARRAYS };
enum pinned_array { PINNED_INPUT, PINNED_OUTPUT, PINNED_ARRAYS };

struct pinned {
    cl_mem object;
    void *address;
};

/* How much work a contest puts into its figures. */
struct effort {
    int least_rounds; /* This many warm rounds run, however long they take. */
    double seconds;   /* More are added until the warm rounds have taken this long. */
    enum coverage cold_coverage;
};

struct rig {
    clpool_device_info device;
    bool is_gpu;
    cl_context context;
    cl_command_queue upload;
    cl_command_queue compute;
    cl_command_queue download;
    cl_program program;
    cl_kernel spin;
    uint64_t random;
    struct effort effort;
    size_t array_bytes;
    float *host[HOST_ARRAYS];
    struct pinned pinned[PINNED_ARRAYS];
};

/* `device` is as in clpool_config. */
void rig_open(struct rig *rig, const char *device);
void rig_close(const struct rig *rig);

/* Arrays of `array_bytes`, made at first use, with every page touched. */
float *rig_host_array(struct rig *rig, enum host_array which);
float *rig_pinned_array(struct rig *rig, enum pinned_array which);

/* Gives `most`, or the number of batches of `bytes` in such an array if that is less. */
size_t rig_batches_within(const struct rig *rig, size_t bytes, size_t most);

/* The kernels are spin(x, rounds), which iterates on each float in place; affine(x, y), which sets y = 3x + 1
 * in integers, so that a chain of any length can be checked; spread(x, y, count), which sets
 * `count` elements to 2x + 1 for one value x; advance(x), which sets x = 2x + 1 in place; linear(x, y), which
 * sets y = 2x + 1 in floats; and empty_1 and empty_32. */
float spin_on_host(float value, int rounds);
uint32_t affine_on_host(uint32_t value);

/* advance works modulo this prime, since modulo 2^32 every value would be the same after 32 steps. */
#define ADVANCE_MODULUS 2147483629U
uint32_t advance_on_host(uint32_t value, size_t steps);

/* ---- The baseline's side ---- */

cl_command_queue raw_queue(const struct rig *rig);
cl_mem raw_buffer(const struct rig *rig, size_t bytes);
cl_kernel raw_kernel(const struct rig *rig, const char *name);
struct pinned raw_pin(const struct rig *rig, size_t bytes);
void raw_unpin(const struct rig *rig, struct pinned pinned);

/* These enqueue on the compute queue; `after` and `done` may be null. */
void raw_launch(const struct rig *rig, cl_kernel kernel, size_t count, const cl_event *after, cl_event *done);
void raw_spin(const struct rig *rig, cl_mem buffer, size_t count, int rounds, const cl_event *after,
              cl_event *done);
void raw_advance(const struct rig *rig, cl_kernel advance, cl_mem buffer, size_t count, const cl_event *after,
                 cl_event *done);

/* The rounds with which one work-item of spin takes this long. */
int spin_rounds_for(const struct rig *rig, double seconds);

/* ---- clpool's side ---- */

/* Each case opens pools of its own, with default settings, so its first round is cold. */
clpool_pool *pool_open(const struct rig *rig);
clpool_pool *pool_open_with_budgets(const struct rig *rig, uint64_t budget, uint64_t spill_budget);

/* Also checks the pool's accounts, and that all its children were released. */
void pool_close(clpool_pool *pool);

clpool_buffer *pool_buffer(clpool_pool *pool, clpool_type type, size_t count);
clpool_kernel *pool_kernel(clpool_pool *pool, const char *name);
clpool_stats pool_stats(clpool_pool *pool);
void pool_spin(clpool_kernel *spin, clpool_buffer *buffer, size_t count, int rounds);
void pool_affine(clpool_kernel *affine, clpool_buffer *from, clpool_buffer *to, size_t count);
void pool_advance(clpool_kernel *advance, clpool_buffer *buffer, size_t count);
void pool_linear(clpool_kernel *linear, const float *lent, float *out, size_t count, clpool_op **op);
void wait_and_release(clpool_op *op);

/* Downloads `count` elements from `offset` on, and waits. */
void pool_read(clpool_buffer *buffer, size_t offset, void *to, size_t count);

#endif
