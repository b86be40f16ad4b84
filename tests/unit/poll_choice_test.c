/* The choice between polling and sleeping, on a clock that the test keeps. */
#include "lib/exec/poll_choice.h"

#include "tests/unit/support.h"

enum { SETTLING_WAITS = 5000, COUNTED_WAITS = 20000, FEW_WAITS = COUNTED_WAITS / 100 };

/* Times are in nanoseconds. */
struct host {
    uint64_t polled_step, slept_step;
    int pause_every; /* The program does something else for a second after so many steps, or never. */
    bool polls_fail;
};

struct solver {
    struct poll_choice choice;
    uint64_t now;
};

/* Returns how many of the waits polled. */
static int run_steps(struct solver *solver, struct host host, int steps) {
    int polls = 0;
    for (int step = 1; step <= steps; step++) {
        bool polled = poll_choice_begin_wait(&solver->choice, solver->now);
        if (polled)
            poll_choice_note_poll(&solver->choice, !host.polls_fail);
        polls += polled;
        solver->now += polled ? host.polled_step : host.slept_step;
        if (host.pause_every && step % host.pause_every == 0)
            solver->now += 1000000000;
    }
    return polls;
}

static const struct {
    struct host host;
    bool polling_pays;
} hosts[] = {
    {{.polled_step = 45000, .slept_step = 50000}, true},
    {{.polled_step = 25000, .slept_step = 19000}, false},
    {{.polled_step = 45000, .slept_step = 50000, .pause_every = 23}, true},
    {{.polled_step = 25000, .slept_step = 19000, .pause_every = 23}, false},
    {{.polled_step = 995000, .slept_step = 1000000}, false},
    {{.polled_step = 85000, .slept_step = 35000, .polls_fail = true}, false},
};

/* It begins on one host and continues on another, as when the load changes. */
START_TEST(nearly_all_waits_take_the_way_that_pays_whatever_paid_before) {
    int before = _i / COUNT_OF(hosts), after = _i % COUNT_OF(hosts);
    struct solver solver = {.now = 1};
    run_steps(&solver, hosts[before].host, SETTLING_WAITS);
    run_steps(&solver, hosts[after].host, SETTLING_WAITS);
    int polls = run_steps(&solver, hosts[after].host, COUNTED_WAITS);
    ck_assert_int_lt(hosts[after].polling_pays ? COUNTED_WAITS - polls : polls, FEW_WAITS);
}
END_TEST

START_TEST(a_short_program_soon_stops_polling_that_succeeds_but_costs_time) {
    struct solver solver = {.now = 1};
    struct host host = {.polled_step = 25000, .slept_step = 19000};
    ck_assert_int_eq(run_steps(&solver, host, TRIAL_STEPS), TRIAL_RUN);
    ck_assert_int_le(run_steps(&solver, host, 400), 2 * TRIAL_RUN);
}
END_TEST

START_TEST(one_misleading_trial_is_soon_put_right) {
    struct solver solver = {.now = 1};
    struct host usual = {.polled_step = 45000, .slept_step = 50000};
    struct host disturbed = {.polled_step = 90000, .slept_step = 50000};
    run_steps(&solver, usual, SETTLING_WAITS);
    for (int step = 0; step < COUNTED_WAITS && !solver.choice.prefers_sleep; step++)
        run_steps(&solver, disturbed, 1);
    ck_assert(solver.choice.prefers_sleep);
    run_steps(&solver, usual, 2 * TRIAL_STEPS);
    ck_assert_int_eq(run_steps(&solver, usual, TRIAL_STEPS), TRIAL_STEPS);
}
END_TEST

START_TEST(polls_that_fail_become_rare_even_within_a_trial) {
    struct solver solver = {.now = 1};
    struct host host = {.polled_step = 85000, .slept_step = 35000, .polls_fail = true};
    ck_assert_int_eq(run_steps(&solver, host, TRIAL_RUN), 5);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, nearly_all_waits_take_the_way_that_pays_whatever_paid_before, 0,
                        COUNT_OF(hosts) * COUNT_OF(hosts));
    tcase_add_test(tests, a_short_program_soon_stops_polling_that_succeeds_but_costs_time);
    tcase_add_test(tests, one_misleading_trial_is_soon_put_right);
    tcase_add_test(tests, polls_that_fail_become_rare_even_within_a_trial);
}
