/* Chains of tiny dependent kernels, as solvers have them, against plain calls on one queue with no event.
 * Each kernel reads the buffer that the one before it wrote, and writes the next of three. */
#include "bench/cases.h"

enum { ITEMS = 256, BUFFERS = 3, SOLVER_STEPS = 500 };

/* On a shared host a launch's price swings by a third from one round to the next, which is more than these
 * cases' margins. So on a GPU they get this many times the rounds of the others. */
enum { PATIENCE = 5 };

struct solver {
    struct rig *rig;
    size_t launches;
    clpool_pool *pool;
    clpool_kernel *affine;
    clpool_buffer *buffers[BUFFERS];
    cl_kernel raw_affine;
    cl_mem raw_buffers[BUFFERS];
    uint32_t first; /* Every element starts a round with this value. */
};

static void start_round(void *state, enum coverage coverage) {
    (void)coverage;
    struct solver *solver = state;
    solver->first = (uint32_t)random_next(&solver->rig->random);
    MUST(clpool_fill, solver->buffers[0], 0, ITEMS, &solver->first, sizeof solver->first, NULL, NULL);
    MUST(clpool_pool_finish, solver->pool, CLPOOL_FOREVER);
    MUST_CL(clEnqueueFillBuffer, solver->rig->compute, solver->raw_buffers[0], &solver->first,
            sizeof solver->first, 0, ITEMS * sizeof solver->first, 0, NULL, NULL);
    MUST_CL(clFinish, solver->rig->compute);
}

static uint32_t value_after(uint32_t value, size_t launches) {
    while (launches--)
        value = affine_on_host(value);
    return value;
}

static void pooled_launches(const struct solver *solver) {
    for (size_t i = 0; i < solver->launches; i++)
        pool_affine(solver->affine, solver->buffers[i % BUFFERS], solver->buffers[(i + 1) % BUFFERS], ITEMS);
}

static void plain_launches(const struct solver *solver) {
    const size_t items = ITEMS;
    for (size_t i = 0; i < solver->launches; i++) {
        MUST_CL(clSetKernelArg, solver->raw_affine, 0, sizeof(cl_mem), &solver->raw_buffers[i % BUFFERS]);
        MUST_CL(clSetKernelArg, solver->raw_affine, 1, sizeof(cl_mem),
                &solver->raw_buffers[(i + 1) % BUFFERS]);
        MUST_CL(clEnqueueNDRangeKernel, solver->rig->compute, solver->raw_affine, 1, NULL, &items, &items, 0,
                NULL, NULL);
    }
}

static uint32_t pooled_result(const struct solver *solver) {
    uint32_t value;
    pool_read(solver->buffers[solver->launches % BUFFERS], 0, &value, 1);
    return value;
}

static uint32_t plain_result(const struct solver *solver) {
    uint32_t value;
    MUST_CL(clEnqueueReadBuffer, solver->rig->compute, solver->raw_buffers[solver->launches % BUFFERS],
            CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
    return value;
}

static struct result race(struct rig *rig, size_t launches, const struct contest *contest) {
    struct solver solver = {.rig = rig, .launches = launches, .pool = pool_open(rig)};
    solver.affine = pool_kernel(solver.pool, "affine");
    solver.raw_affine = raw_kernel(rig, "affine");
    for (size_t i = 0; i < BUFFERS; i++) {
        solver.buffers[i] = pool_buffer(solver.pool, CLPOOL_UINT, ITEMS);
        solver.raw_buffers[i] = raw_buffer(rig, ITEMS * sizeof(uint32_t));
    }
    struct rig patient = *rig;
    patient.effort.seconds *= rig->is_gpu ? PATIENCE : 1;
    struct result seconds = contest_run(&patient, contest, &solver);
    for (size_t i = 0; i < BUFFERS; i++) {
        clpool_release(solver.buffers[i]);
        clReleaseMemObject(solver.raw_buffers[i]);
    }
    clReleaseKernel(solver.raw_affine);
    clpool_release(solver.affine);
    pool_close(solver.pool);
    return seconds;
}

/* ---- Launches with no handle, drained at the end ---- */

static double pooled_burst(void *state) {
    const struct solver *solver = state;
    double start = seconds_now();
    pooled_launches(solver);
    MUST(clpool_pool_finish, solver->pool, CLPOOL_FOREVER);
    return seconds_now() - start;
}

static double plain_burst(void *state) {
    const struct solver *solver = state;
    double start = seconds_now();
    plain_launches(solver);
    MUST_CL(clFinish, solver->rig->compute);
    return seconds_now() - start;
}

static void check_burst(void *state, enum coverage coverage) {
    (void)coverage;
    const struct solver *solver = state;
    uint32_t wanted = value_after(solver->first, solver->launches);
    expect(pooled_result(solver) == wanted && plain_result(solver) == wanted, "every launch ran, in order");
}

struct result solver_bare_launches(struct rig *rig, size_t size) {
    struct contest contest = {start_round, pooled_burst, plain_burst, check_burst};
    return as_microseconds_each(race(rig, size, &contest), size);
}

/* ---- Steps that each end by reading one number ---- */

static double time_steps(const struct solver *solver, void (*launch)(const struct solver *),
                         uint32_t (*result)(const struct solver *)) {
    uint32_t wanted = solver->first;
    double start = seconds_now();
    for (int step = 0; step < SOLVER_STEPS; step++) {
        launch(solver);
        wanted = value_after(wanted, solver->launches);
        expect(result(solver) == wanted, "each step's number is right");
    }
    return seconds_now() - start;
}

static double pooled_steps(void *state) {
    return time_steps(state, pooled_launches, pooled_result);
}

static double plain_steps(void *state) {
    return time_steps(state, plain_launches, plain_result);
}

struct result solver_steps(struct rig *rig, size_t size) {
    struct contest contest = {start_round, pooled_steps, plain_steps, NULL};
    return as_microseconds_each(race(rig, size, &contest), SOLVER_STEPS);
}
