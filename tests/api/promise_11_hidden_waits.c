/* Promise 11, where no user event can stand for what is slow: a running kernel, a compilation, a leak report
 * or the trace file. Each is stopped in the middle until a gate opens, so no test measures time. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/answers.h"
#include "tests/support/json.h"
#include "tests/support/outside.h"
#include "tests/support/suite.h"

enum { NAP_MS = 1 };

/* Shows a gate's state as a flag, which a signal handler may read. */
static void CL_CALLBACK raise_flag(cl_event event, cl_int status, void *flag) {
    (void)event;
    (void)status;
    *(atomic_bool *)flag = true;
}

static gate *shut_gate_with_flag(clpool_pool *pool, atomic_bool *opened) {
    gate *barrier = shut_gate(pool);
    *opened = false;
    CL_OK(clSetEventCallback(event_of(barrier), CL_COMPLETE, raise_flag, opened));
    return barrier;
}

static void sleep_until(const atomic_bool *flag) {
    while (!*flag)
        poll(NULL, 0, NAP_MS);
}

/* ---- A running kernel ---- */

/* The two words of a spinner's memory. */
enum { STOP, ARRIVED };

/* The limit only keeps a GPU from spinning for ever if it never sees the word change. */
static const char spin_source[] = "kernel void spin(volatile global uint *words, ulong limit) {\n"
                                  "    atomic_inc(&words[1]);\n"
                                  "    for (ulong turn = 0; turn < limit && !words[0]; turn++)\n"
                                  "        ;\n"
                                  "}\n";

/* A kernel that runs until its gate opens. The host reaches its memory behind the pool's back: directly on
 * PoCL, where a command would need one of the threads that the kernel occupies, and else through a queue. */
typedef struct spinner {
    _Atomic uint32_t *words; /* This is null on a GPU. */
    cl_mem memory;
    cl_command_queue queue;
    atomic_bool opened;
    pthread_t stopper;
    clpool_op **op;
} spinner;

static cl_uint compute_units(void) {
    cl_uint units = 0;
    CL_OK(clGetDeviceInfo(test_device()->id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
    return units;
}

static uint32_t groups_running(const spinner *spin) {
    uint32_t arrived = 0;
    if (spin->words)
        return spin->words[ARRIVED];
    CL_OK(clEnqueueReadBuffer(spin->queue, spin->memory, CL_TRUE, ARRIVED * sizeof arrived, sizeof arrived,
                              &arrived, 0, NULL, NULL));
    return arrived;
}

static void *stop_when_opened(void *argument) {
    spinner *spin = argument;
    const uint32_t yes = 1;
    sleep_until(&spin->opened);
    if (spin->words)
        spin->words[STOP] = yes;
    else
        clEnqueueWriteBuffer(spin->queue, spin->memory, CL_TRUE, STOP * sizeof yes, sizeof yes, &yes, 0, NULL,
                             NULL);
    return NULL;
}

static void clear_up_spinner(void *item) {
    spinner *spin = item;
    pthread_join(spin->stopper, NULL);
    clReleaseMemObject(spin->memory);
}

/* Returns once `groups` work-groups are running. They end with the test. */
static spinner *start_spinner(clpool_pool *pool, uint32_t groups) {
    if (!on_pocl_cpu() && !strstr(test_device()->platform, "NVIDIA"))
        skip_test("this driver is not known to let the host reach a running kernel");
    clpool_kernel *kernel = kernel_from(pool, spin_source, "spin");
    spinner *spin = scratch(sizeof *spin);
    uint64_t alignment = test_device()->alignment_bytes;
    char *room = scratch(2 * alignment);
    void *aligned = room + (alignment - (uintptr_t)room % alignment);
    cl_int code = CL_SUCCESS;
    spin->words = on_pocl_cpu() ? aligned : NULL;
    spin->memory = clCreateBuffer(shared_context(), spin->words ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR,
                                  2 * sizeof(uint32_t), aligned, &code);
    CL_OK(code);
    spin->queue = new_queue();
    spin->op = new_op();
    EXPECT_EQ(groups_running(spin), 0);
    clpool_buffer *buffer = adopt(pool, spin->memory, CLPOOL_UINT, NULL);
    shut_gate_with_flag(pool, &spin->opened);
    EXPECT_EQ(pthread_create(&spin->stopper, NULL, stop_when_opened, spin), 0);
    scope_defer(SCOPE_CLOSE, clear_up_spinner, spin);

    clpool_arg args[] = {buffer_arg(buffer),
                         VALUE_ARG(CLPOOL_ULONG, uint64_t, spin->words ? UINT64_MAX : (uint64_t)1 << 28)};
    OK(clpool_launch(kernel, CLPOOL_RANGE(.global = {groups}, .local = {1}), CLPOOL_ARRAY(args), NULL,
                     spin->op, ERR));
    EVENTUALLY(groups_running(spin) == groups);
    return spin;
}

#define EXPECT_RUNNING(spin) GIVES(CLPOOL_PENDING, clpool_op_poll(*(spin)->op, ERR))

PATHS_TEST(a_kernel_and_transfers_finish_beside_a_running_kernel) {
    if (compute_units() < 2)
        skip_test("the device runs one thing at a time");
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    /* NVIDIA may load a kernel at its first launch, and wait for the device to do so. */
    OK(LAUNCH(stir, WORDS, NULL, NULL, buffer_arg(buffer), UINT_ARG(2)));
    EXPECT_HOLDS(buffer, stirred(words(1), 2));
    uint64_t streams = stats_of(pool).streams;

    spinner *spin = start_spinner(pool, 1);
    OK(clpool_upload(buffer, 0, COPIED(words(3), WORDS), NULL, NULL, ERR));
    OK(LAUNCH(stir, WORDS, NULL, NULL, buffer_arg(buffer), UINT_ARG(4)));
    EXPECT_HOLDS(buffer, stirred(words(3), 4));
    EXPECT_RUNNING(spin);
    EXPECT(stats_of(pool).streams > streams);
}

/* NVIDIA ends the events of kernels, fills and markers only after every kernel that began before them. */
TEST(a_kernel_a_fill_and_a_loan_are_seen_to_end_beside_a_running_kernel) {
    if (compute_units() < 2)
        skip_test("the device runs one thing at a time");
    clpool_pool *pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    clpool_buffer *buffer = buffer_of_words(pool, words(1));
    const uint32_t word = 7;
    spinner *spin = NULL;
    /* The first round only has the driver load its kernels. */
    for (int round = 0; round < 2; round++) {
        spin = round ? start_spinner(pool, 1) : NULL;
        clpool_op **launched = new_op();
        clpool_op **filled = new_op();
        clpool_op **returned = new_op();
        OK(LAUNCH(stir, WORDS, NULL, launched, buffer_arg(buffer), UINT_ARG(2)));
        OK(clpool_op_wait(*launched, CLPOOL_FOREVER, ERR));
        OK(clpool_fill(buffer, 0, WORDS, &word, sizeof word, NULL, filled, ERR));
        OK(clpool_op_wait(*filled, CLPOOL_FOREVER, ERR));
        cl_command_queue queue = NULL;
        OK(clpool_loan_end(lend(pool, buffer, &queue), NULL, returned, ERR));
        OK(clpool_op_wait(*returned, CLPOOL_FOREVER, ERR));
    }
    EXPECT_RUNNING(spin);
}

PATHS_TEST(a_first_upload_and_small_acquires_return_while_a_kernel_fills_the_device) {
    clpool_pool *pool = open_pool(NULL);
    spinner *spin = start_spinner(pool, compute_units());
    clpool_buffer *buffer = NULL;
    region pinned;
    OK(clpool_buffer_acquire(pool, CLPOOL_UINT, KIB, CLPOOL_NO_WAIT, NULL, &buffer, ERR));
    OK(clpool_upload(keep(buffer), 0, COPIED(words(1), KIB), without_waiting(NULL), NULL, ERR));
    clpool_status status = clpool_staging_acquire(pool, CLPOOL_UINT, 100, CLPOOL_NO_WAIT, NULL,
                                                  &pinned.handle, &pinned.address, ERR);
    keep(pinned.handle);
    EXPECT(status == CLPOOL_OK || status == CLPOOL_WOULD_BLOCK);
    EXPECT_RUNNING(spin);
}

typedef struct pinning {
    clpool_pool *pool;
    atomic_bool begun;
    pthread_t thread;
} pinning;

static void *pin_a_region(void *argument) {
    pinning *pin = argument;
    region pinned;
    pin->begun = true;
    clpool_staging_acquire(pin->pool, CLPOOL_UINT, 100, 0, NULL, &pinned.handle, &pinned.address, NULL);
    clpool_release(pinned.handle);
    return NULL;
}

static void join_pinning(void *pin) {
    pthread_join(((pinning *)pin)->thread, NULL);
}

/* The other thread may wait for the kernel, but not with a lock that a launch needs. Nothing shows when it
 * has got that far, so the launch is repeated. */
TEST(a_launch_on_a_view_returns_while_another_thread_pins_memory_beside_a_running_kernel) {
    enum { LAUNCHES = 50 };
    pinning *pin = scratch(sizeof *pin);
    pin->pool = open_pool(NULL);
    clpool_kernel *stir = kernel_named(pin->pool, "stir");
    clpool_buffer *view = new_view(new_buffer(pin->pool, CLPOOL_UINT, WORDS), WORDS / 2, 0, GROUP);
    OK(LAUNCH(stir, GROUP, NULL, NULL, buffer_arg(view), UINT_ARG(0)));
    finish(pin->pool);

    spinner *spin = start_spinner(pin->pool, compute_units());
    EXPECT_EQ(pthread_create(&pin->thread, NULL, pin_a_region, pin), 0);
    scope_defer(SCOPE_CLOSE, join_pinning, pin);
    sleep_until(&pin->begun);
    for (int i = 0; i < LAUNCHES; i++) {
        poll(NULL, 0, NAP_MS);
        OK(LAUNCH(stir, GROUP, without_waiting(NULL), NULL, buffer_arg(view), UINT_ARG(0)));
    }
    EXPECT_RUNNING(spin);
}

/* ---- A compilation ---- */

typedef struct obstacle {
    clpool_pool *pool;
    gate *barrier;
    atomic_bool reached;
    atomic_bool opened;
} obstacle;

static obstacle *new_obstacle(clpool_pool *pool) {
    obstacle *made = scratch(sizeof *made);
    made->pool = pool;
    made->barrier = shut_gate_with_flag(pool, &made->opened);
    return made;
}

static void stop_at(obstacle *stop) {
    stop->reached = true;
    sleep_until(&stop->opened);
}

/* If the gate is open already, it has lost patience with a call that waited. */
static void clear_away(obstacle *stop) {
    EXPECT(!stop->opened);
    open_gate(stop->barrier);
}

static _Thread_local obstacle *before_the_compiler;

__typeof__(clBuildProgram) real_build __asm__("__real_clBuildProgram");
__typeof__(clBuildProgram) stoppable_build __asm__("__wrap_clBuildProgram");

/* The linker puts this between the library and the driver in all API tests. It stops only a thread that has
 * asked for it. */
cl_int stoppable_build(cl_program program, cl_uint device_count, const cl_device_id *devices,
                       const char *options, void(CL_CALLBACK *notify)(cl_program, void *), void *data) {
    if (before_the_compiler)
        stop_at(before_the_compiler);
    return real_build(program, device_count, devices, options, notify, data);
}

static void compile_or_carry_on(unsigned index, void *shared) {
    obstacle *stop = shared;
    if (index == 0) {
        before_the_compiler = stop;
        EXPECT_EQ(answer_of(stop->pool, CLPOOL_SOURCE(.text = ANSWER("2"))), 2);
        before_the_compiler = NULL;
        return;
    }
    EVENTUALLY(stop->reached);
    EXPECT_EQ(answer_of(stop->pool, CLPOOL_SOURCE(.text = ANSWER("1"))), 1);
    EXPECT_EQ(answer_of(stop->pool, CLPOOL_SOURCE(.text = ANSWER("3"))), 3);
    clear_away(stop);
}

TEST(kernels_are_found_and_built_while_another_is_being_compiled) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.cache = "off"));
    EXPECT_EQ(answer_of(pool, CLPOOL_SOURCE(.text = ANSWER("1"))), 1);
    run_threads(2, compile_or_carry_on, new_obstacle(pool));
    EXPECT_EQ(stats_of(pool).programs_compiled, 3);
}

/* ---- A leak report ---- */

enum { REPORT_PAGES = 3 };

/* The report stops when it reaches the second page of its text, which is protected until the gate opens. */
static struct {
    obstacle *stop;
    char *text;
    size_t page_bytes;
    clpool_buffer *garbage;
} report;

static void stop_at_the_page(int number) {
    (void)number;
    stop_at(report.stop);
    mprotect(report.text + report.page_bytes, report.page_bytes, PROT_READ | PROT_WRITE);
}

static void report_or_release(unsigned index, void *shared) {
    (void)shared;
    if (index == 0) {
        OK(clpool_leak_report(report.stop->pool, 0, report.text, REPORT_PAGES * report.page_bytes, NULL,
                              ERR));
        return;
    }
    EVENTUALLY(report.stop->reached);
    clpool_release(report.garbage);
    clear_away(report.stop);
}

TEST(a_release_does_not_wait_for_a_leak_report) {
    clpool_pool *pool = open_pool(NULL);
    report.page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    report.garbage = new_buffer(pool, CLPOOL_UINT, 1);
    for (size_t line = 0; line < report.page_bytes; line++)
        new_view(report.garbage, 0, 0, 1);
    report.stop = new_obstacle(pool);
    size_t bytes = REPORT_PAGES * report.page_bytes;
    report.text = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(report.text != MAP_FAILED);
    EXPECT_EQ(mprotect(report.text + report.page_bytes, report.page_bytes, PROT_NONE), 0);

    struct sigaction before;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stop_at_the_page, .sa_flags = (int)SA_RESETHAND},
              &before);
    run_threads(2, report_or_release, NULL);
    sigaction(SIGSEGV, &before, NULL);
    EXPECT_EQ(strlen(report.text), bytes - 1);
    EXPECT_EQ(munmap(report.text, bytes), 0);
}

/* ---- The trace file ---- */

typedef struct slow_trace {
    obstacle *stop;
    clpool_buffer *buffer;
    clpool_buffer *garbage;
    int reader;
    int probe; /* This second writing end tells when the pipe is full. */
    FILE *copy;
} slow_trace;

static bool pipe_is_full(const slow_trace *trace) {
    return poll(&(struct pollfd){.fd = trace->probe, .events = POLLOUT}, 1, 0) == 0;
}

static void work_until_opened(const slow_trace *trace) {
    while (!trace->stop->opened) {
        clpool_op *op = NULL;
        OK(touch(trace->buffer, CLPOOL_SUBMIT(.label = "one of very many"), &op));
        OK(clpool_op_wait(op, CLPOOL_FOREVER, ERR));
        clpool_release(op);
    }
    OK(clpool_pool_close(trace->stop->pool, ERR));
}

static void release_once_full(const slow_trace *trace) {
    EVENTUALLY(pipe_is_full(trace));
    close(trace->probe);
    clpool_release(trace->garbage);
    clear_away(trace->stop);
}

static void read_once_opened(const slow_trace *trace) {
    char chunk[4096];
    sleep_until(&trace->stop->opened);
    EXPECT_EQ(fcntl(trace->reader, F_SETFL, 0), 0);
    for (ssize_t bytes = 0; (bytes = read(trace->reader, chunk, sizeof chunk)) > 0;)
        EXPECT_EQ(fwrite(chunk, 1, (size_t)bytes, trace->copy), bytes);
}

static void work_release_or_read(unsigned index, void *shared) {
    void (*const roles[])(const slow_trace *) = {work_until_opened, release_once_full, read_once_opened};
    roles[index](shared);
}

TEST(a_release_does_not_wait_for_a_trace_that_nobody_reads) {
    need_work_in_flight();
    const char *path = fresh_path("pipe");
    const char *copy_path = fresh_path("trace.json");
    EXPECT_EQ(mkfifo(path, 0600), 0);
    slow_trace trace = {.reader = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC),
                        .copy = fopen(copy_path, "we")};
    trace.probe = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    EXPECT(trace.reader >= 0 && trace.probe >= 0 && trace.copy);
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.trace = path));
    trace.buffer = new_buffer(pool, CLPOOL_UINT, 1);
    trace.garbage = new_buffer(pool, CLPOOL_UINT, 1);
    trace.stop = new_obstacle(pool);
    run_threads(3, work_release_or_read, &trace);
    EXPECT_EQ(close(trace.reader), 0);
    EXPECT_EQ(fclose(trace.copy), 0);
    EXPECT(json_array_size(json_object_get(parsed(read_file(copy_path)), "traceEvents")) > 0);
}
