/* The program's signal handlers outlast the driver's start and its compiler. A driver takes them once in a
 * process, so each test runs a fresh one. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/suite.h"

static const int handled[] = {SIGSEGV, SIGBUS, SIGILL, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
static volatile sig_atomic_t received;

static void receive(int signal_number, siginfo_t *details, void *context) {
    (void)signal_number;
    (void)context;
    received = details->si_signo;
}

static struct sigaction action_of(int signal_number) {
    struct sigaction action;
    EXPECT_EQ(sigaction(signal_number, NULL, &action), 0);
    return action;
}

static void expect_own_handlers(const char *after) {
    for (size_t i = 0; i < COUNT_OF(handled); i++) {
        note("%s after %s", strsignal(handled[i]), after);
        EXPECT(action_of(handled[i]).sa_sigaction == receive);
        EXPECT_EQ(raise(handled[i]), 0);
        EXPECT_EQ(received, handled[i]);
    }
    EXPECT(action_of(SIGHUP).sa_handler == SIG_IGN);
}

/* Returns 6 / divisor, as a kernel computes it. */
static uint32_t divide_on_device(uint32_t divisor, void (*check)(const char *after)) {
    static const char source[] = "kernel void divide(global uint *x) { *x = 6 / *x; }";
    uint32_t count = 0;
    clpool_pool *pool = NULL;
    OK(clpool_device_list(NULL, 0, sizeof(clpool_device_info), &count, ERR));
    check("listing");
    OK(clpool_pool_open(NULL, &pool, ERR));
    check("opening");
    clpool_kernel *divide = kernel_from(pool, source, "divide");
    check("building");
    OK(LAUNCH(divide, 1, NULL, NULL, host_arg(CLPOOL_READ_WRITE, &divisor, 1)));
    OK(clpool_pool_close(pool, ERR));
    check("launching");
    clpool_release(pool);
    return divisor;
}

PROGRAM(handle_signals) {
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaction(handled[i], &(struct sigaction){.sa_sigaction = receive, .sa_flags = SA_SIGINFO}, NULL);
    sigaction(SIGHUP, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    EXPECT_EQ(divide_on_device(2, expect_own_handlers), 3);
    return EXIT_SUCCESS;
}

TEST(handlers_survive_the_drivers_start) {
    run_program("handle_signals");
}

/* Without its handler for divisions, PoCL starts LLVM's only when it first compiles. */
TEST(handlers_survive_a_first_build_and_a_cached_one) {
    set_variable("POCL_SIGFPE_HANDLER", "0");
    set_variable("POCL_CACHE_DIR", fresh_path("pocl"));
    set_variable("CLPOOL_CACHE", fresh_path("cache"));
    run_program("handle_signals");
    set_variable("POCL_CACHE_DIR", fresh_path("pocl"));
    run_program("handle_signals");
}

static void expect_nothing(const char *after) {
    (void)after;
}

PROGRAM(divide_by_zero) {
    divide_on_device(0, expect_nothing);
    puts("survived");
    return EXIT_SUCCESS;
}

/* OpenCL leaves the quotient open, but forbids a trap. PoCL needs a handler of its own for that. */
TEST(a_kernel_may_still_divide_by_zero) {
    EXPECT_CONTAINS(run_program("divide_by_zero"), "survived");
}
