/* Keeping work in flight for as long as a test needs, and watching tokens come back. */
#ifndef TESTS_SUPPORT_FLIGHT_H
#define TESTS_SUPPORT_FLIGHT_H

#include <pthread.h>
#include <stdatomic.h>

#include "tests/support/pools.h"

/* Skips the test on a driver that cannot hold work behind a user event. */
void need_work_in_flight(void);

/* A user event that holds back the work submitted behind it. A gate that stays shut for patience_ns opens by
 * itself and fails the test, so a call that wrongly waits is a failure and not a hang. */
typedef struct gate gate;

gate *shut_gate(clpool_pool *pool);
cl_event event_of(gate *barrier);
void open_gate(gate *barrier);

/* For a call that must block: another thread opens the gate once the pool has counted one more stall, or, for
 * calls that count none, after a moment. */
void open_gate_on_stall(gate *barrier);
void open_gate_soon(gate *barrier);

/* Gives unordered work a moment to run ahead, then opens the gate and lets everything finish. */
void race_then_finish(clpool_pool *pool, gate *barrier);

/* Keeps the thread of an idle pool in a release function, so that only the test's calls drive the pool.
 * Resuming may be repeated. A stoppage that lasts for patience_ns ends by itself and fails the test. */
typedef struct stoppage stoppage;

stoppage *stop_pool_thread(clpool_pool *pool);
void resume_pool_thread(stoppage *stop);

typedef struct token {
    atomic_int returns;
    clpool_status status; /* this and the next are valid once `returns` is not 0 */
    pthread_t thread;
} token;

token *new_token(void);
void count_return(void *returned, clpool_status status);

/* Options of a submission behind a gate, with a token for count_return. Either may be null. */
clpool_submit *behind(gate *barrier, token *receipt);
clpool_submit *with_token(token *receipt);
clpool_submit *without_waiting(token *receipt);

#define EXPECT_RETURNED(receipt, outcome)                                                                    \
    (EXPECT_EQ((receipt)->returns, 1), EXPECT_EQ((receipt)->status, outcome))

/* Polls until the condition holds, for what happens with no call that could wait for it. */
#define EVENTUALLY(condition)                                                                                \
    for (uint64_t since = now_ns(); !(condition);)                                                           \
    pause_or_fail(SITE(#condition), since)

uint64_t now_ns(void);
void pause_or_fail(const char *site, uint64_t since);

#endif
