#include "tests/faults/trial.h"

#include "tests/layer/adder.h"
#include "tests/layer/scratch.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    HANG_SECONDS = 120,
    LONGEST_DELAY_US = 400,
    SHUTDOWN_POLL_US = 100,
    SHUTDOWN_POLLS = 100000,
    MOST_SURVEYS = 200,
    TAKEN_BACK = 0xA5
};

static struct trial current;
static char description[256];
static bool is_on_nvidia;
static uint64_t calls_before_fault[LAYER_FUNCTION_END];
static uint64_t permanent_host_blocks = UINT64_MAX;

void trial_abort(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    abort();
}

/* Names the trial, for a hang, a crash or a failed check, and then dies of the signal. */
static void name_trial(int number) {
    ssize_t written = write(STDERR_FILENO, description, strlen(description));
    (void)written;
    raise(number);
}

static void describe(const struct scenario *scenario, uint32_t transfer, struct layer_fault fault) {
    static const char *const sites[] = {"call", "command", "allocation"};
    static const char *const paths[] = {"automatic", "staged", "direct", "pinned", "merged", "wrapped"};
    snprintf(description, sizeof description, "FAILED in '%s' on the %s path, failing %s %llu of %s %s\n",
             scenario->name, paths[transfer], sites[fault.site], (unsigned long long)fault.nth,
             layer_function_name(fault.function), fault.for_good ? "for good" : "once");
    alarm(HANG_SECONDS);
}

/* ---- Steps and tokens ---- */

static void token_return(void *token, clpool_status status) {
    struct token *record = token;
    record->status = status;
    record->returns++;
}

const clpool_submit *trial_token(struct trial *trial) {
    if (trial->token_count == MOST_TOKENS)
        trial_abort("the scenario has too many submissions");
    trial->offered = &trial->tokens[trial->token_count++];
    trial->submit = *CLPOOL_SUBMIT(.token = trial->offered,
                                   .release = trial->token_count % 2 ? token_return : NULL, .label = "trial");
    return &trial->submit;
}

const clpool_submit *trial_submit(struct trial *trial) {
    clpool_release(trial->op);
    return trial_token(trial);
}

const clpool_submit *trial_submit_after_event(struct trial *trial) {
    trial_submit(trial);
    for (size_t index = 0; index < WAIT_EVENTS; index++)
        trial->wait_events[index] = trial->event;
    trial->submit.wait_events = trial->wait_events;
    trial->submit.wait_event_count = WAIT_EVENTS;
    return &trial->submit;
}

static bool is_fault_status(clpool_status status) {
    return status == CLPOOL_ERROR_OUT_OF_MEMORY || status == CLPOOL_ERROR_DRIVER ||
           status == CLPOOL_ERROR_FAILED || status == CLPOOL_ERROR_NO_DEVICE;
}

static void expect_clear_error(const struct trial *trial, clpool_status status, const char *call) {
    const clpool_error *error = &trial->error;
    bool starved = trial->fault.site == LAYER_ALLOCATION;
    bool names_cause =
        starved ? strstr(error->message, "memory") || strstr(error->message, "thread") : error->cl_code < 0;
    bool given_failed_event =
        trial->event && trial->fault.site == LAYER_COMMAND && status == CLPOOL_ERROR_ARGUMENT;
    bool lost_trace = starved && trial->config.allocation_trace && status == CLPOOL_ERROR_FILE;
    if (layer_failures() == 0 || !(is_fault_status(status) || given_failed_event || lost_trace) ||
        error->status != status || !error->message[0] || !names_cause)
        trial_abort("%s gave %s (OpenCL code %d): %s", call, clpool_status_name(status), error->cl_code,
                    error->message);
}

bool trial_retries(struct trial *trial, clpool_status status, const char *call) {
    if (trial->offered)
        trial->offered->accepted = status == CLPOOL_OK;
    trial->offered = NULL;
    if (status == CLPOOL_OK)
        return false;
    expect_clear_error(trial, status, call);
    bool is_final = status == CLPOOL_ERROR_FAILED || status == CLPOOL_ERROR_ARGUMENT;
    trial->error = (clpool_error){0};
    trial->stopped = is_final || trial->fault.for_good;
    if (trial->retried && !trial->stopped)
        trial_abort("%s gave %s, a second refusal for one fault", call, clpool_status_name(status));
    trial->retried = true;
    return !trial->stopped;
}

/* ---- Before and after ---- */

static void trial_prepare(struct trial *trial, unsigned needs) {
    clpool_error *error = &trial->error;
    for (uint32_t index = 0; index < COUNT; index++)
        trial->input[index] = index;
    if (needs & WITH_POOL)
        STEP(clpool_pool_open(&trial->config, &trial->pools[0], error));
    if (needs & WITH_SECOND_POOL)
        STEP(clpool_pool_open(&trial->config, &trial->pools[1], error));
    if (needs & WITH_ADDER)
        STEP(adder_build(trial->pools[0], &trial->kernel, error));
    if (!(needs & WITH_BUFFERS))
        return;
    clpool_pool *last_pool = trial->pools[trial->pools[1] != NULL];
    STEP(clpool_buffer_acquire(trial->pools[0], CLPOOL_UINT, COUNT, 0, NULL, &trial->buffers[0], error));
    STEP(clpool_buffer_acquire(last_pool, CLPOOL_UINT, COUNT, 0, NULL, &trial->buffers[1], error));
    STEP(clpool_upload(trial->buffers[0], 0, CLPOOL_HOST(.data = trial->input, .count = COUNT), NULL, NULL,
                       error));
    STEP(clpool_pool_finish(trial->pools[0], CLPOOL_FOREVER, error));
}

static void pool_end(struct trial *trial, clpool_pool *pool) {
    if (clpool_pool_validate(pool, &trial->error) == CLPOOL_ERROR_CORRUPT)
        trial_abort("%s", trial->error.message);
    clpool_status status = clpool_pool_close(pool, &trial->error);
    if (status != CLPOOL_OK)
        expect_clear_error(trial, status, "clpool_pool_close");
    if (pool == trial->pools[0] && clpool_mem_release(pool, trial->mem, NULL, &trial->error) != CLPOOL_OK)
        trial_abort("a closed pool did not take its cl_mem back: %s", trial->error.message);
    clpool_record record;
    uint32_t count = 0;
    while (clpool_pool_drain(pool, &record, 1, sizeof record, &count, NULL) == CLPOOL_OK && count > 0)
        token_return(record.token, record.status);
    clpool_release(pool);
}

static void handles_release(struct trial *trial) {
    void *handles[] = {trial->buffers[0],       trial->buffers[1],      trial->buffers[2], trial->buffers[3],
                       trial->images[0],        trial->images[1],       trial->sampler,    trial->staging,
                       trial->kernel,           trial->mapping,         trial->loan,       trial->op,
                       trial->registrations[0], trial->registrations[1]};
    for (size_t index = 0; index < sizeof handles / sizeof *handles; index++)
        clpool_release(handles[index]);
    if (trial->event)
        clReleaseEvent(trial->event);
    if (trial->memory)
        clReleaseMemObject(trial->memory);
    if (trial->own_kernel)
        clReleaseKernel(trial->own_kernel);
    if (trial->program)
        clReleaseProgram(trial->program);
    if (trial->queue)
        clReleaseCommandQueue(trial->queue);
}

static const char *kind_still_live(void) {
    for (enum layer_kind kind = 0; kind < LAYER_KIND_COUNT; kind++)
        if (layer_tally(kind).live > (kind == LAYER_HOST_BLOCK ? permanent_host_blocks : 0))
            return layer_kind_name(kind);
    return NULL;
}

/* A pool's thread frees the last things after the last release has returned, so this waits for it. */
static void expect_counts_at_zero(struct trial *trial) {
    for (int poll = 0; kind_still_live(); poll++) {
        if (poll == SHUTDOWN_POLLS)
            trial_abort("a %s was leaked", kind_still_live());
        usleep(SHUTDOWN_POLL_US);
    }
    if (clpool_leak_check(NULL, 0, NULL, &trial->error) != CLPOOL_OK)
        trial_abort("%s", trial->error.message);
    if (layer_violation())
        trial_abort("%s", layer_violation());
}

static void expect_each_token_once(const struct trial *trial) {
    for (int index = 0; index < trial->token_count; index++) {
        const struct token *token = &trial->tokens[index];
        if (token->returns != token->accepted)
            trial_abort("the token of %s submission %d returned %d times",
                        token->accepted ? "accepted" : "refused", index, token->returns);
        if (token->status != CLPOOL_OK && token->status != CLPOOL_ERROR_FAILED)
            trial_abort("token %d returned with %s", index, clpool_status_name(token->status));
    }
}

/* Takes the output back as soon as the contract allows, and sees at the end that nothing wrote to it later.
 */
static void trial_end(struct trial *trial) {
    for (int index = 0; index < 2; index++)
        if (trial->pools[index])
            clpool_pool_finish(trial->pools[index], CLPOOL_FOREVER, NULL);
    trial->stats.size = sizeof trial->stats;
    clpool_pool_stats(trial->pools[0], &trial->stats, NULL);
    memset(trial->output, TAKEN_BACK, BYTES);
    handles_release(trial);
    for (int index = 0; index < 2; index++)
        if (trial->pools[index])
            pool_end(trial, trial->pools[index]);
    expect_counts_at_zero(trial);
    expect_each_token_once(trial);
    for (size_t index = 0; index < COUNT; index++)
        if (trial->output[index] != TAKEN_BACK * 0x01010101U)
            trial_abort("host memory was written after its token had returned");
}

void trial_run(const struct scenario *scenario, uint32_t transfer, struct layer_fault fault) {
    struct trial *trial = &current;
    static uint64_t trials;
    if (scenario->is_discrete || scenario->config.transfer)
        transfer = scenario->config.transfer;
    describe(scenario, transfer, fault);
    memset(trial, 0, sizeof *trial);
    trial->fault = fault;
    trial->config = scenario->config;
    trial->config.size = sizeof trial->config;
    trial->config.transfer = transfer;
    trial->config.ring_bytes = scenario->config.ring_bytes ? scenario->config.ring_bytes : RING_BYTES;
    trial->config.cache = scratch_folder();
    layer_fail((struct layer_fault){0});
    layer_delay(0, 0);
    trial_prepare(trial, scenario->needs);
    layer_set_callbacks(is_on_nvidia ? LAYER_CALLBACKS_NEVER
                                     : (enum layer_callbacks)(trials % LAYER_CALLBACK_MODES));
    layer_delay(trials++, is_on_nvidia ? 0 : LONGEST_DELAY_US);
    for (enum layer_function function = 0; function < LAYER_FUNCTION_END; function++)
        calls_before_fault[function] = layer_calls(function);
    layer_fail(fault);
    scenario->run(trial);
    trial_end(trial);
    layer_heal();
}

void trial_survey(const struct scenario *scenario, uint32_t transfer, bool called[LAYER_FUNCTION_END]) {
    /* The first run fills the caches that the later ones find full. A run that is held up may miss its route.
     */
    for (int run = 0; run < 2 || (scenario->has_taken_route && !scenario->has_taken_route(&current.stats));
         run++) {
        if (run == MOST_SURVEYS)
            trial_abort("the scenario never took its route");
        trial_run(scenario, transfer, (struct layer_fault){0});
    }
    for (enum layer_function function = 0; function < LAYER_FUNCTION_END; function++)
        called[function] = layer_calls(function) > calls_before_fault[function];
}

static void do_nothing(struct trial *trial) {
    (void)trial;
}

void trial_warm_up(bool is_nvidia) {
    is_on_nvidia = is_nvidia;
    /* The handle table keeps a share for each pool that was ever open at once. */
    trial_run(&(struct scenario){"warm-up", do_nothing,
                                 .needs = WITH_POOL | WITH_SECOND_POOL | WITH_ADDER | WITH_BUFFERS},
              CLPOOL_TRANSFER_DIRECT, (struct layer_fault){0});
    /* Only now, since a driver's compiler installs handlers of its own. */
    const struct sigaction naming = {.sa_handler = name_trial, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGALRM, &naming, NULL);
    sigaction(SIGABRT, &naming, NULL);
#ifndef __SANITIZE_ADDRESS__
    /* ASan has its own report of a crash, which ends in an abort. */
    sigaction(SIGSEGV, &naming, NULL);
#endif
    permanent_host_blocks = layer_tally(LAYER_HOST_BLOCK).live;
}
