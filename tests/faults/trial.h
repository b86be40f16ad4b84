/* One run of one scenario under one fault. */
#ifndef TESTS_FAULTS_TRIAL_H
#define TESTS_FAULTS_TRIAL_H

#include "clpool.h"
#include "tests/layer/layer.h"

#include <stdatomic.h>

/* Three times the smallest ring, so that a staged transfer takes several chunks and waits for room. */
enum { COUNT = 49152, BYTES = COUNT * sizeof(uint32_t), RING_BYTES = BYTES / 3, MOST_TOKENS = 32 };

/* A wait list this long needs memory of its own. */
enum { WAIT_EVENTS = 40 };

struct token {
    bool accepted;
    atomic_int returns;
    _Atomic clpool_status status;
};

/* What a scenario starts with, made before the fault is planned. */
enum { WITH_POOL = 1, WITH_SECOND_POOL = 2, WITH_ADDER = 4, WITH_BUFFERS = 8 };

struct trial {
    struct layer_fault fault;
    clpool_config config;
    clpool_error error;
    /* Whatever is left in these is closed and released when the trial ends. */
    clpool_pool *pools[2];
    clpool_buffer *buffers[4]; /* WITH_BUFFERS: two, in the first and the last pool; [0] holds the input */
    clpool_image *images[2];
    clpool_sampler *sampler;
    clpool_staging *staging;
    clpool_kernel *kernel;
    clpool_mapping *mapping;
    clpool_loan *loan;
    clpool_registration *registrations[2];
    clpool_op *op;
    cl_mem memory, mem; /* The second is from clpool_mem_acquire. */
    cl_program program;
    cl_kernel own_kernel;
    cl_event event;
    cl_command_queue queue;
    clpool_stats stats; /* These are the first pool's, when all work has ended. */
    /* The input counts up from 0. Both are aligned, so that any device can use them in place. */
    _Alignas(4096) uint32_t input[COUNT], output[COUNT];

    struct token tokens[MOST_TOKENS];
    int token_count;
    struct token *offered; /* to the call that is under way */
    clpool_submit submit;
    cl_event wait_events[WAIT_EVENTS];
    bool retried, stopped;
};

/* The settings of a sweep: a transfer path on the real driver, or a pose. */
enum { IF_STAGED = 1, IF_DIRECT = 2, IF_NVIDIA = 4, IF_UNKNOWN = 8 };

struct scenario {
    const char *name;
    void (*run)(struct trial *trial);
    unsigned needs;
    clpool_config config;   /* A route that is forced here takes the place of the setting's. */
    unsigned settings;      /* It runs only under these, or with 0 under all. */
    bool is_discrete;       /* The device poses as a discrete GPU, and the pool chooses its own routes. */
    bool is_intel;          /* In the unknown driver's place, the device poses as Intel's integrated GPU. */
    bool has_brief_kernels; /* A kernel that has once ended counts as brief. */
    /* If a scenario is about a route, this tells whether a run has taken it. */
    bool (*has_taken_route)(const clpool_stats *stats);
};

extern const struct scenario scenarios[];
extern const int scenario_count;

/* Runs the scenario and checks what every run must leave behind. Ends the process if something is wrong. */
void trial_run(const struct scenario *scenario, uint32_t transfer, struct layer_fault fault);

/* Runs the scenario with no fault until it takes its route, and notes which functions are called while a
 * fault could strike. */
void trial_survey(const struct scenario *scenario, uint32_t transfer, bool called[LAYER_FUNCTION_END]);

/* Takes the host blocks that are live now as those that the library keeps for the life of the process.
 * On NVIDIA's own driver, trials delay no command and drop every callback. */
void trial_warm_up(bool is_nvidia);

_Noreturn void trial_abort(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One call of a scenario. After a passing fault a refused call is made again, and must succeed: a refusal
 * leaves everything as it was. If the pool has failed or the fault is for good, the scenario ends. */
#define STEP(call)                                                                                           \
    do {                                                                                                     \
        while (trial_retries(trial, (call), #call)) {                                                        \
        }                                                                                                    \
        if (trial->stopped)                                                                                  \
            return;                                                                                          \
    } while (0)

bool trial_retries(struct trial *trial, clpool_status status, const char *call);

/* The scenario's own OpenCL calls meet the fault too; then it just ends. */
#define OWN_CALL(succeeded)                                                                                  \
    do {                                                                                                     \
        if (!(succeeded))                                                                                    \
            return;                                                                                          \
    } while (0)

/* The last arguments of a submission: a new token, which returns each way in turn, and the trial's operation.
 */
#define SUBMIT trial_submit(trial), &trial->op, &trial->error
const clpool_submit *trial_submit(struct trial *trial);
const clpool_submit *trial_submit_after_event(struct trial *trial);

/* Only the new token, for a call that is no submission. */
const clpool_submit *trial_token(struct trial *trial);

#endif
