/* Promise 11: an operation waits only for those whose data it shares. Each test holds something up for as
 * long as it likes, and then awaits other work. footprints.c does the same within one buffer. */
#include <sys/resource.h>

#include "tests/support/outside.h"
#include "tests/support/suite.h"

/* Work that wrongly runs ahead has this long to show it. Work that is rightly held passes at any speed. */
enum { MOMENT_NS = 20000000 };

typedef enum job_kind {
    COPIED_UPLOAD,
    LENT_UPLOAD,
    STAGING_UPLOAD,
    DOWNLOAD,
    FILL,
    COPY,
    KERNEL,
    KERNEL_ON_HOST_ARRAYS,
    JOB_KINDS
} job_kind;

/* One operation with memory of its own, which is made in advance. */
typedef struct job {
    job_kind kind;
    clpool_kernel *add;
    const uint32_t *input;
    uint32_t *output;
    region pinned;
    clpool_buffer *source;
    clpool_buffer *target;
    clpool_op **op;
} job;

static job new_job(clpool_pool *pool, job_kind kind, uint64_t seed) {
    job made = {
        .kind = kind, .add = kernel_named(pool, "add"), .output = scratch(WORD_BYTES), .op = new_op()};
    made.input = kind == FILL ? repeated(words(seed), sizeof(uint32_t), WORD_BYTES) : words(seed);
    made.source = buffer_of_words(pool, made.input);
    made.target = buffer_of_words(pool, made.output);
    if (kind == STAGING_UPLOAD) {
        made.pinned = new_region(pool, CLPOOL_UINT, WORDS);
        memcpy(made.pinned.address, made.input, WORD_BYTES);
    }
    return made;
}

static clpool_status submit_job(const job *work, const clpool_submit *submit) {
    switch (work->kind) {
    case COPIED_UPLOAD:
        return clpool_upload(work->target, 0, COPIED(work->input, WORDS), submit, work->op, ERR);
    case LENT_UPLOAD:
        return clpool_upload(work->target, 0, LENT(work->input, WORDS), submit, work->op, ERR);
    case STAGING_UPLOAD:
        return clpool_upload(work->target, 0, STAGED(work->pinned, WORDS), submit, work->op, ERR);
    case DOWNLOAD:
        return clpool_download(INTO(work->output, WORDS), work->source, 0, submit, work->op, ERR);
    case FILL:
        return clpool_fill(work->target, 0, WORDS, work->input, sizeof(uint32_t), submit, work->op, ERR);
    case COPY:
        return clpool_copy(work->target, 0, work->source, 0, WORDS, submit, work->op, ERR);
    case KERNEL:
        return LAUNCH(work->add, WORDS, submit, work->op, buffer_arg(work->source), UINT_ARG(0),
                      buffer_arg(work->target));
    default:
        return LAUNCH(work->add, WORDS, submit, work->op, host_arg(CLPOOL_READ, work->input, WORDS),
                      UINT_ARG(0), host_arg(CLPOOL_WRITE, work->output, WORDS));
    }
}

static void expect_done(const job *work) {
    await(*work->op);
    if (work->kind == DOWNLOAD || work->kind == KERNEL_ON_HOST_ARRAYS)
        EXPECT_BYTES(work->output, work->input, WORD_BYTES);
    else
        EXPECT_HOLDS(work->target, work->input);
}

static job *jobs_of_every_kind(clpool_pool *pool) {
    job *jobs = scratch(JOB_KINDS * sizeof *jobs);
    for (job_kind kind = 0; kind < JOB_KINDS; kind++)
        jobs[kind] = new_job(pool, kind, 100 + kind);
    return jobs;
}

static void expect_all_pass(const job *jobs, const char *obstacle) {
    for (job_kind kind = 0; kind < JOB_KINDS; kind++) {
        note("job kind %u beside %s", kind, obstacle);
        OK(submit_job(&jobs[kind], NULL));
        expect_done(&jobs[kind]);
    }
}

#define EXPECT_HELD(op) GIVES(CLPOOL_PENDING, clpool_op_wait(op, MOMENT_NS, ERR))

/* ---- Outside events ---- */

PATHS_TEST(work_of_every_kind_passes_work_of_every_kind_that_waits_for_an_event) {
    clpool_pool *pool = open_pool(NULL);
    for (job_kind kind = 0; kind < JOB_KINDS; kind++) {
        job held = new_job(pool, kind, kind);
        const job *others = jobs_of_every_kind(pool);
        gate *barrier = shut_gate(pool);
        OK(submit_job(&held, behind(barrier, NULL)));
        expect_all_pass(others, text_of("job kind %u", kind));
        EXPECT_HELD(*held.op);
        open_gate(barrier);
        expect_done(&held);
    }
}

ROUTES_TEST(the_dependants_of_an_event_wait_and_hold_up_nothing_else) {
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_buffer *first = buffer_of_words(pool, words(1));
    clpool_buffer *second = buffer_of_words(pool, words(2));
    uint32_t *relay = scratch(WORD_BYTES);
    clpool_op **last = new_op();
    const job *others = jobs_of_every_kind(pool);
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(first, 0, COPIED(words(3), WORDS), behind(barrier, NULL), NULL, ERR));
    OK(LAUNCH(stir, WORDS, NULL, NULL, buffer_arg(first), UINT_ARG(4)));
    OK(clpool_download(INTO(relay, WORDS), first, 0, NULL, NULL, ERR));
    OK(clpool_upload(second, 0, LENT(relay, WORDS), NULL, last, ERR));
    expect_all_pass(others, "a chain");
    EXPECT_HELD(*last);
    open_gate(barrier);
    EXPECT_HOLDS(second, stirred(words(3), 4));
}

PATHS_TEST(readers_of_one_buffer_do_not_wait_for_each_other) {
    clpool_pool *pool = open_pool(NULL);
    job held = new_job(pool, KERNEL, 1);
    job readers[] = {new_job(pool, KERNEL, 1), new_job(pool, DOWNLOAD, 1), new_job(pool, COPY, 1)};
    OK(submit_job(&held, behind(shut_gate(pool), NULL)));
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        readers[i].source = held.source;
        OK(submit_job(&readers[i], NULL));
        expect_done(&readers[i]);
    }
    EXPECT_HELD(*held.op);
}

PATHS_TEST(transfers_that_wait_for_an_event_leave_the_rings_to_others) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.ring_bytes = MIB));
    clpool_buffer *held = buffer_with(pool, CLPOOL_UCHAR, 3 * MIB, noise(3 * MIB, 1));
    clpool_buffer *other = new_buffer(pool, CLPOOL_UCHAR, 3 * MIB);
    void *result = scratch(3 * MIB);
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(held, 0, COPIED(noise(3 * MIB, 2), WORD_BYTES), behind(barrier, NULL), NULL, ERR));
    OK(clpool_upload(held, 0, LENT(noise(3 * MIB, 3), 3 * MIB), NULL, NULL, ERR));
    OK(clpool_download(INTO(result, 3 * MIB), held, 0, NULL, NULL, ERR));
    for (uint64_t seed = 4; seed < 8; seed++) {
        const void *data = noise(3 * MIB, seed);
        OK(clpool_upload(other, 0, seed % 2 ? LENT(data, 3 * MIB) : COPIED(data, 3 * MIB), NULL, NULL, ERR));
        EXPECT_HOLDS(other, data);
    }
    race_then_finish(pool, barrier);
    EXPECT_BYTES(result, noise(3 * MIB, 3), 3 * MIB);
}

TEST(asking_for_an_event_does_not_give_the_ring_to_a_transfer_that_waits) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.transfer = CLPOOL_TRANSFER_STAGED, .ring_bytes = MIB));
    clpool_buffer *large = buffer_with(pool, CLPOOL_UCHAR, 3 * MIB, noise(3 * MIB, 1));
    job other = new_job(pool, DOWNLOAD, 1);
    clpool_op **held = new_op();
    cl_event event = NULL;
    OK(clpool_download(INTO(scratch(3 * MIB), 3 * MIB), large, 0, behind(shut_gate(pool), NULL), held, ERR));
    GIVES(CLPOOL_PENDING, clpool_op_event(*held, 0, &event, ERR));
    OK(submit_job(&other, NULL));
    expect_done(&other);
    EXPECT_HELD(*held);
}

HEAVY_TEST(work_that_waits_for_an_event_never_takes_every_stream) {
    enum { MORE_THAN_STREAMS = 1100 };
    clpool_pool *pool = open_pool(NULL);
    const job *others = jobs_of_every_kind(pool);
    clpool_buffer *buffers[MORE_THAN_STREAMS];
    for (size_t i = 0; i < MORE_THAN_STREAMS; i++)
        buffers[i] = new_buffer(pool, CLPOOL_UINT, 1);
    gate *barrier = shut_gate(pool);
    for (size_t i = 0; i < MORE_THAN_STREAMS; i++)
        OK(clpool_fill(buffers[i], 0, 1, &(uint32_t){7}, sizeof(uint32_t), behind(barrier, NULL), NULL, ERR));
    expect_all_pass(others, "a thousand operations that wait");
    open_gate(barrier);
    EXPECT_HOLDS(buffers[MORE_THAN_STREAMS - 1], &(uint32_t){7});
}

static void set_event(void *place) {
    cl_event *event = place;
    if (!*event)
        return;
    clSetUserEventStatus(*event, CL_COMPLETE);
    clReleaseEvent(*event);
    *event = NULL;
}

/* These are bare user events, since each gate has a thread. */
PATHS_TEST(a_hundred_events_each_hold_up_only_their_own_work) {
    enum { EVENTS = 100, STRIDE = 37 };
    need_work_in_flight();
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    const job *others = jobs_of_every_kind(pool);
    const uint32_t *input = words(1);
    uint32_t *results = scratch(sizeof *results * EVENTS * GROUP);
    cl_event *events = scratch(EVENTS * sizeof(cl_event));
    clpool_buffer *buffers[EVENTS];
    clpool_op *downloads[EVENTS];
    for (size_t i = 0; i < EVENTS; i++)
        buffers[i] = buffer_with(pool, CLPOOL_UINT, GROUP, input + i * GROUP);
    for (size_t i = 0; i < EVENTS; i++) {
        events[i] = clCreateUserEvent(shared_context(), NULL);
        scope_defer(SCOPE_UNBLOCK, set_event, &events[i]);
        OK(LAUNCH(stir, GROUP, CLPOOL_SUBMIT(.wait_events = &events[i], .wait_event_count = 1), NULL,
                  buffer_arg(buffers[i]), UINT_ARG(5)));
        OK(clpool_download(INTO(results + i * GROUP, GROUP), buffers[i], 0, NULL, &downloads[i], ERR));
        keep(downloads[i]);
    }
    expect_all_pass(others, "a hundred events");

    for (size_t turn = 1; turn <= EVENTS; turn++) {
        size_t i = turn * STRIDE % EVENTS;
        note("event %zu", i);
        GIVES(CLPOOL_PENDING, clpool_op_poll(downloads[i], ERR));
        set_event(&events[i]);
        await(downloads[i]);
    }
    EXPECT_BYTES(results, stirred(input, 5), sizeof *results * EVENTS * GROUP);
}

PATHS_TEST(adopted_memory_that_is_not_ready_holds_up_only_its_own_work) {
    clpool_pool *pool = open_pool(NULL);
    job held = new_job(pool, KERNEL, 1);
    const job *others = jobs_of_every_kind(pool);
    cl_mem memory = memory_with(shared_context(), words(1));
    gate *barrier = shut_gate(pool);
    held.source = adopt(pool, memory, CLPOOL_UINT, event_of(barrier));
    CL_OK(clReleaseMemObject(memory));
    OK(submit_job(&held, NULL));
    expect_all_pass(others, "adopted memory");
    EXPECT_HELD(*held.op);
    open_gate(barrier);
    expect_done(&held);
}

/* ---- Loans ---- */

static void block_queue(cl_command_queue queue, gate *barrier) {
    CL_OK(clEnqueueBarrierWithWaitList(queue, 1, &(cl_event){event_of(barrier)}, NULL));
}

static void pass_a_slow_borrower(cl_command_queue queue) {
    clpool_pool *pool = open_pool(NULL);
    job held = new_job(pool, KERNEL, 1);
    const job *during = jobs_of_every_kind(pool);
    const job *afterwards = jobs_of_every_kind(pool);
    clpool_loan *loan = lend(pool, held.source, &queue);
    gate *barrier = shut_gate(pool);
    block_queue(queue, barrier);
    expect_all_pass(during, "a loan");
    OK(clpool_loan_end(loan, NULL, NULL, ERR));
    OK(submit_job(&held, NULL));
    expect_all_pass(afterwards, "the end of a loan");
    EXPECT_HELD(*held.op);
    open_gate(barrier);
    expect_done(&held);
}

PATHS_TEST(a_loan_on_the_callers_queue_holds_up_only_work_on_its_items) {
    pass_a_slow_borrower(new_queue());
}

PATHS_TEST(a_loan_on_the_pools_queue_holds_up_only_work_on_its_items) {
    pass_a_slow_borrower(NULL);
}

/* The upload cannot reach the driver before the download has ended, so the pool has a backlog. */
PATHS_TEST(the_end_of_a_loan_covers_nothing_that_is_enqueued_after_it) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.compute_streams = 1));
    clpool_buffer *lent = buffer_of_words(pool, words(1));
    clpool_buffer *other = buffer_of_words(pool, words(2));
    uint32_t *relay = scratch(WORD_BYTES);
    cl_command_queue queue = new_queue();
    clpool_loan *loan = lend(pool, lent, &queue);
    gate *backlog = shut_gate(pool);
    OK(clpool_download(INTO(relay, WORDS), other, 0, behind(backlog, NULL), NULL, ERR));
    OK(clpool_upload(other, 0, LENT(relay, WORDS), NULL, NULL, ERR));
    OK(touch(other, NULL, NULL));
    OK(clpool_loan_end(loan, NULL, NULL, ERR));
    block_queue(queue, shut_gate(pool));
    open_gate(backlog);
    finish(pool);
    EXPECT_HOLDS(lent, words(1));
}

TEST(a_refused_loan_does_not_wait_for_the_callers_queue) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.transfer = CLPOOL_TRANSFER_STAGED));
    clpool_buffer *source = buffer_of_words(pool, words(1));
    clpool_loan_item items[] = {{.handle = buffer_of_words(pool, words(2))}};
    uint32_t *relay = scratch(WORD_BYTES);
    cl_command_queue queue = new_queue();
    clpool_loan *loan = NULL;
    gate *backlog = shut_gate(pool);
    block_queue(queue, shut_gate(pool));
    OK(clpool_download(INTO(relay, WORDS), source, 0, behind(backlog, NULL), NULL, ERR));
    OK(clpool_upload(items[0].handle, 0, LENT(relay, WORDS), NULL, NULL, ERR));
    GIVES(CLPOOL_WOULD_BLOCK,
          clpool_loan_begin(pool, CLPOOL_ARRAY(items), &queue, CLPOOL_NO_WAIT, NULL, &loan, ERR));
    open_gate(backlog);
    finish(pool);
    EXPECT_HOLDS(items[0].handle, words(1));
}

/* ---- Kernels that keep their order ---- */

/* Both kernels take one buffer. The second must wait for the first, although each gets its own. */
static void expect_in_order(clpool_pool *pool, clpool_kernel *first, clpool_kernel *second,
                            const uint32_t expected[2]) {
    clpool_buffer *buffers[] = {buffer_with(pool, CLPOOL_UINT, 1, &(uint32_t){0}),
                                buffer_with(pool, CLPOOL_UINT, 1, &(uint32_t){0})};
    job transfer = new_job(pool, LENT_UPLOAD, 1);
    clpool_op **later = new_op();
    gate *barrier = shut_gate(pool);
    OK(LAUNCH(first, 1, behind(barrier, NULL), NULL, buffer_arg(buffers[0])));
    OK(LAUNCH(second, 1, NULL, later, buffer_arg(buffers[1])));
    OK(submit_job(&transfer, NULL));
    expect_done(&transfer);
    EXPECT_HELD(*later);
    open_gate(barrier);
    EXPECT_HOLDS(buffers[0], &expected[0]);
    EXPECT_HOLDS(buffers[1], &expected[1]);
}

/* A driver may compile at the first launch, which would hide a second that runs ahead. */
static clpool_kernel *warmed_up(clpool_pool *pool, clpool_kernel *kernel) {
    OK(LAUNCH(kernel, 1, NULL, NULL, buffer_arg(buffer_with(pool, CLPOOL_UINT, 1, &(uint32_t){0}))));
    finish(pool);
    return kernel;
}

static void expect_one_compute_stream(clpool_pool *pool) {
    clpool_kernel *one = kernel_from(pool, "kernel void one(global uint *out) { *out = 1; }", "one");
    clpool_kernel *two = kernel_from(pool, "kernel void two(global uint *out) { *out = 2; }", "two");
    expect_in_order(pool, one, warmed_up(pool, two), (uint32_t[]){1, 2});
}

TEST(with_one_compute_stream_kernels_run_in_the_order_of_submission) {
    shared_context();
    set_variable("CLPOOL_STREAMS", "8");
    expect_one_compute_stream(open_pool(CLPOOL_CONFIG(.compute_streams = 1)));
    set_variable("CLPOOL_STREAMS", "1");
    expect_one_compute_stream(open_pool(NULL));
}

/* The second pool loads the program from the disk cache. */
TEST(launches_of_a_program_with_variables_stay_in_order) {
    const clpool_source *source =
        CLPOOL_SOURCE(.text = "global uint drawn = 0;\n"
                              "kernel void draw(global uint *ticket) { *ticket = ++drawn; }\n",
                      .options = "-cl-std=CL2.0");
    if (strstr(test_device()->platform, "rusticl"))
        skip_test("this driver aborts the process when it compiles a program-scope variable");
    const char *cache = fresh_path("cache");
    for (int round = 0; round < 2; round++) {
        clpool_pool *pool = open_pool(CLPOOL_CONFIG(.cache = cache));
        clpool_kernel *draw = NULL;
        clpool_status status = clpool_kernel_build(pool, source, "draw", NULL, &draw, ERR);
        if (status == CLPOOL_ERROR_BUILD && round == 0)
            skip_test("the compiler has no program-scope variables");
        OK(status);
        /* Some drivers keep the variable for as long as the process lives. */
        uint32_t first = 0;
        OK(LAUNCH(keep(draw), 1, NULL, NULL, host_arg(CLPOOL_WRITE, &first, 1)));
        finish(pool);
        expect_in_order(pool, draw, draw, (uint32_t[]){first + 1, first + 2});
    }
}

TEST(kernels_that_may_print_stay_in_order) {
    static const char source[] = "kernel void tell(global uint *out) {\n"
                                 "    if (*out)\n"
                                 "        printf(\"%u\\n\", *out);\n"
                                 "    *out = 1;\n"
                                 "}\n";
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *tell = warmed_up(pool, kernel_from(pool, source, "tell"));
    expect_in_order(pool, tell, tell, (uint32_t[]){1, 1});
}

/* ---- Streams ---- */

PATHS_TEST(streams_are_made_on_demand_and_used_again) {
    enum { ROUNDS = 100 };
    clpool_pool *pool = open_pool(NULL);
    uint64_t at_first = stats_of(pool).streams;
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    for (uint32_t round = 0; round < ROUNDS; round++)
        OK(LAUNCH(stir, WORDS, NULL, NULL, buffer_arg(buffer), UINT_ARG(round)));
    OK(clpool_download(INTO(scratch(WORD_BYTES), WORDS), buffer, 0, NULL, NULL, ERR));
    finish(pool);
    uint64_t after_a_chain = stats_of(pool).streams;
    EXPECT(at_first < after_a_chain);
    EXPECT_WITHIN(after_a_chain, 1, 2);

    for (uint32_t round = 0; round < ROUNDS; round++) {
        OK(LAUNCH(stir, GROUP, NULL, NULL, buffer_arg(new_buffer(pool, CLPOOL_UINT, GROUP)), UINT_ARG(0)));
        finish(pool);
    }
    EXPECT_WITHIN(stats_of(pool).streams, after_a_chain, 1);
}

/* ---- Taking turns ---- */

typedef struct waiting_room {
    clpool_pool *pool;
    clpool_kernel *stir;
    clpool_buffer *buffer;
    gate *barrier;
} waiting_room;

static waiting_room new_waiting_room(const clpool_config *config) {
    waiting_room room = {.pool = open_pool(config)};
    room.stir = kernel_named(room.pool, "stir");
    room.buffer = buffer_of_words(room.pool, words(1));
    finish(room.pool);
    room.barrier = shut_gate(room.pool);
    return room;
}

static void upload_much_or_little(unsigned index, void *shared) {
    waiting_room *room = shared;
    if (index == 0) {
        OK(clpool_upload(room->buffer, 0, COPIED(words(2), WORDS), NULL, NULL, ERR));
        return;
    }
    EVENTUALLY(stats_of(room->pool).stalls > 0);
    GIVES(CLPOOL_WOULD_BLOCK,
          clpool_upload(room->buffer, 0, COPIED(words(3), GROUP), without_waiting(NULL), NULL, ERR));
    open_gate_on_stall(room->barrier);
    OK(clpool_upload(room->buffer, 0, COPIED(words(3), GROUP), NULL, NULL, ERR));
}

PATHS_TEST(a_small_submission_that_would_fit_does_not_overtake_a_large_one_that_waits) {
    waiting_room room = new_waiting_room(CLPOOL_CONFIG(.max_copied_bytes = WORD_BYTES));
    OK(clpool_upload(room.buffer, 0, COPIED(words(4), WORDS / 2), behind(room.barrier, NULL), NULL, ERR));
    run_threads(2, upload_much_or_little, &room);
    EXPECT_HOLDS(room.buffer, memcpy(words(2), words(3), GROUP * sizeof(uint32_t)));
}

enum { CALLERS = 6 };

static void queue_up(unsigned index, void *shared) {
    waiting_room *room = shared;
    EVENTUALLY(stats_of(room->pool).stalls >= index);
    if (index == CALLERS)
        open_gate(room->barrier);
    else
        OK(LAUNCH(room->stir, WORDS, NULL, NULL, buffer_arg(room->buffer), UINT_ARG(index)));
}

TEST(callers_at_the_limit_of_operations_are_served_in_the_order_of_arrival) {
    waiting_room room = new_waiting_room(CLPOOL_CONFIG(.max_operations = 1));
    const uint32_t *expected = words(2);
    OK(clpool_upload(room.buffer, 0, LENT(expected, WORDS), behind(room.barrier, NULL), NULL, ERR));
    run_threads(CALLERS + 1, queue_up, &room);
    for (uint32_t caller = 0; caller < CALLERS; caller++)
        expected = stirred(expected, caller);
    EXPECT_HOLDS(room.buffer, expected);
}

/* ---- Several pools ---- */

/* What a release function of one pool does with another, and what comes of it. */
typedef struct visit {
    clpool_pool *pool;
    job held;
    clpool_buffer *home;
    clpool_op *copy;
    clpool_status copied, polled, waits[7];
    atomic_bool over;
} visit;

static void wait_for_the_other_pool(void *returned, clpool_status status) {
    visit *trip = returned;
    (void)status;
    trip->copied = clpool_copy(trip->held.source, 0, trip->home, 0, WORDS, NULL, &trip->copy, NULL);
    trip->polled = clpool_op_poll(*trip->held.op, NULL);
    trip->waits[0] = clpool_op_wait(trip->copy, MOMENT_NS, NULL);
    trip->waits[1] = clpool_op_wait(*trip->held.op, MOMENT_NS, NULL);
    trip->waits[2] = clpool_op_wait_all(trip->held.op, 1, MOMENT_NS, NULL);
    trip->waits[3] = clpool_op_wait_any(trip->held.op, 1, MOMENT_NS, &(uint64_t){0}, NULL);
    trip->waits[4] = clpool_staging_wait(trip->held.pinned.handle, CLPOOL_WRITE, MOMENT_NS, NULL);
    trip->waits[5] = clpool_pool_finish(trip->pool, MOMENT_NS, NULL);
    /* A close has no timeout, so it is tried only once waits are known to be refused. */
    if (trip->waits[5] == CLPOOL_ERROR_DEADLOCK)
        trip->waits[6] = clpool_pool_close(trip->pool, NULL);
    trip->over = true;
}

PATHS_TEST(a_release_function_may_submit_to_another_pool_but_not_wait_for_it) {
    clpool_pool *home = open_pool(NULL);
    visit *trip = scratch(sizeof *trip);
    trip->pool = open_pool(NULL);
    trip->held = new_job(trip->pool, STAGING_UPLOAD, 1);
    trip->home = buffer_of_words(home, words(2));
    gate *barrier = shut_gate(trip->pool);
    OK(submit_job(&trip->held, behind(barrier, NULL)));
    OK(clpool_download(INTO(trip->held.output, WORDS), trip->held.source, 0, behind(barrier, NULL), NULL,
                       ERR));
    OK(clpool_pool_notify(home, CLPOOL_WHEN_FINISHED, trip, wait_for_the_other_pool, ERR));
    EVENTUALLY(trip->over);
    keep(trip->copy);
    EXPECT_EQ(trip->copied, CLPOOL_OK);
    EXPECT_EQ(trip->polled, CLPOOL_PENDING);
    for (size_t i = 0; i < COUNT_OF(trip->waits); i++) {
        note("wait %zu", i);
        EXPECT_EQ(trip->waits[i], CLPOOL_ERROR_DEADLOCK);
    }
    open_gate(barrier);
    EXPECT_HOLDS(trip->held.source, words(2));
}

/* Counts how often the thread wakes during a wait in which nothing happens. */
static uint64_t wakes_while_waiting(clpool_op *const *ops, uint64_t count) {
    struct rusage before;
    struct rusage after;
    getrusage(RUSAGE_THREAD, &before);
    GIVES(CLPOOL_PENDING, clpool_op_wait_any(ops, count, 10 * (uint64_t)MOMENT_NS, &(uint64_t){0}, ERR));
    getrusage(RUSAGE_THREAD, &after);
    return (uint64_t)(after.ru_nvcsw - before.ru_nvcsw);
}

TEST(a_wait_for_several_pools_sleeps_as_soundly_as_a_wait_for_one) {
    clpool_op *ops[2];
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        clpool_pool *pool = open_pool(NULL);
        job held = new_job(pool, FILL, i);
        OK(submit_job(&held, behind(shut_gate(pool), NULL)));
        ops[i] = *held.op;
    }
    uint64_t for_one = wakes_while_waiting(ops, 1);
    if (for_one == 0)
        skip_test("the system does not count a thread's sleeps");
    EXPECT_WITHIN(wakes_while_waiting(ops, 2), 1, 2 * for_one + 20);
}

TEST(kernels_that_may_print_through_a_header_or_an_option_stay_in_order) {
    static const char body[] = "kernel void tell(global uint *out) {\n"
                               "    if (*out)\n"
                               "        TELL(\"%u\\n\", *out);\n"
                               "    *out = 1;\n"
                               "}\n";
    const char *header = fresh_path("tell.h");
    write_file(header, "#define TELL printf\n");
    const clpool_source *sources[] = {
        CLPOOL_SOURCE(.text = body, .options = "-DTELL=printf"),
        CLPOOL_SOURCE(.text = text_of("#include \"%s\"\n%s", header, body)),
        CLPOOL_SOURCE(.text = text_of("#define HEADER \"%s\"\n#include HEADER\n%s", header, body))};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        note("source %zu", i);
        clpool_pool *pool = open_pool(NULL);
        clpool_kernel *tell = NULL;
        OK(clpool_kernel_build(pool, sources[i], "tell", NULL, &tell, ERR));
        expect_in_order(pool, warmed_up(pool, keep(tell)), tell, (uint32_t[]){1, 1});
    }
}
