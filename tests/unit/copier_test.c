/* A worker is stopped in the middle of a slice by a page that it may not read, so no test depends on speed.
 */
#include "lib/memory/copier.h"
#include "tests/unit/support.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST_WORKERS = 4, MOST_BYTES = 16 << 20, SLICE_BYTES = 128 << 10 };

#define EVENTUALLY(condition)                                                                                \
    while (!(condition))                                                                                     \
    poll(NULL, 0, 1)

static char *source, *target;
static atomic_uint stopped;
static atomic_bool may_go_on;
static struct event_count done;

static void stand_still(int signal_number) {
    (void)signal_number;
    stopped++;
    EVENTUALLY(may_go_on);
    stopped--;
}

static void make_memory(void) {
    source = mmap(NULL, 2 * (size_t)MOST_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(source, MAP_FAILED);
    target = source + MOST_BYTES;
    ck_assert_int_eq(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stand_still}, NULL), 0);
}

static void prepare(struct copy_job *job, uint64_t bytes) {
    static char round;
    round++;
    for (uint64_t at = 0; at < bytes; at += 1021)
        source[at] = (char)((char)at + round);
    struct box box = box_of_bytes(bytes);
    *job = (struct copy_job){.to = target,
                             .from = source,
                             .to_pitches = box_packed(box),
                             .from_pitches = box_packed(box),
                             .box = box};
}

static void start_stopped(struct copier *copier, struct copy_job *job, uint64_t bytes) {
    prepare(job, bytes);
    may_go_on = false;
    ck_assert_int_eq(mprotect(source, MOST_BYTES, PROT_NONE), 0);
    copier_start(copier, job, &done);
}

static void expect_copied(const struct copy_job *job) {
    ck_assert(copy_job_is_done(job));
    ck_assert_int_eq(memcmp(target, source, box_bytes(job->box)), 0);
}

static void let_finish(const struct copy_job *job) {
    ck_assert_int_eq(mprotect(source, MOST_BYTES, PROT_READ | PROT_WRITE), 0);
    may_go_on = true;
    EVENTUALLY(copy_job_is_done(job));
    expect_copied(job);
}

static uint32_t count_of(struct copier *copier, const uint32_t *workers) {
    spin_lock(&copier->lock);
    uint32_t count = *workers;
    spin_unlock(&copier->lock);
    return count;
}

/* A worker wakes others before it copies, so once all that are awake have stopped, no more will come. */
static void expect_awake(struct copier *copier, uint32_t workers) {
    EVENTUALLY(stopped > 0 && stopped == count_of(copier, &copier->awake));
    ck_assert_uint_eq(stopped, workers);
}

static void await_sleep(struct copier *copier) {
    EVENTUALLY(count_of(copier, &copier->awake) == 0);
    ck_assert_uint_eq(count_of(copier, &copier->asleep), counter_read(&copier->started));
}

static void end(struct copier *copier) {
    copier_stop(copier);
    ck_assert_uint_eq(copier->awake + copier->asleep, 0);
    copier_destroy(copier);
}

START_TEST(the_workers_follow_the_backlog_and_sleep_when_there_is_none) {
    const struct {
        uint64_t bytes;
        uint32_t awake, started;
    } rounds[] = {{2 * SLICE_BYTES, 1, 1},
                  {MOST_BYTES, MOST_WORKERS, MOST_WORKERS},
                  {2 * SLICE_BYTES, 1, MOST_WORKERS}};
    struct copier copier = {0};
    struct copy_job job;
    make_memory();
    copier_init(&copier, MOST_WORKERS, _i);
    ck_assert_uint_eq(counter_read(&copier.started), 0);
    for (int i = 0; i < COUNT_OF(rounds); i++) {
        uint32_t seen = event_count_read(&done);
        start_stopped(&copier, &job, rounds[i].bytes);
        expect_awake(&copier, rounds[i].awake);
        let_finish(&job);
        await_sleep(&copier);
        ck_assert_uint_eq(counter_read(&copier.started), rounds[i].started);
        ck_assert_uint_ne(event_count_read(&done), seen);
    }
    end(&copier);
}
END_TEST

START_TEST(a_caller_that_waits_gets_more_workers_for_the_same_backlog) {
    struct copier copier = {0};
    struct copy_job job;
    make_memory();
    copier_init(&copier, MOST_WORKERS, false);
    start_stopped(&copier, &job, 8 * (uint64_t)SLICE_BYTES);
    expect_awake(&copier, 1);
    let_finish(&job);
    await_sleep(&copier);

    copier_begin_hurry(&copier);
    start_stopped(&copier, &job, 8 * (uint64_t)SLICE_BYTES);
    EVENTUALLY(stopped > 1);
    let_finish(&job);
    copier_end_hurry(&copier);
    end(&copier);
}
END_TEST

START_TEST(copiers_share_the_cores_but_each_gets_one_worker) {
    struct copier first = {0}, second = {0};
    struct copy_job job, other;
    make_memory();
    copier_init(&first, MOST_WORKERS, false);
    copier_init(&second, MOST_WORKERS, false);
    prepare(&other, MOST_BYTES / 2);
    other.to += MOST_BYTES / 2;
    start_stopped(&first, &job, MOST_BYTES / 2);
    expect_awake(&first, MOST_WORKERS);
    copier_start(&second, &other, &done);
    EVENTUALLY(stopped > MOST_WORKERS);
    ck_assert_uint_eq(count_of(&second, &second.awake), 1);
    let_finish(&job);
    EVENTUALLY(copy_job_is_done(&other));
    ck_assert_int_eq(memcmp(other.to, source, MOST_BYTES / 2), 0);
    end(&first);
    end(&second);
}
END_TEST

START_TEST(a_run_returns_with_all_copied_and_a_small_one_starts_no_worker) {
    struct copier copier = {0};
    struct copy_job job;
    make_memory();
    copier_init(&copier, MOST_WORKERS, _i);
    ck_assert(!copier_help(&copier));
    for (uint64_t bytes = 1; bytes <= MOST_BYTES; bytes = 3 * bytes + 1) {
        prepare(&job, bytes);
        copier_run(&copier, &job);
        expect_copied(&job);
        ck_assert_uint_le(counter_read(&copier.started), bytes <= SLICE_BYTES ? 0 : MOST_WORKERS);
    }
    await_sleep(&copier);
    end(&copier);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_workers_follow_the_backlog_and_sleep_when_there_is_none, 0, 2);
    tcase_add_test(tests, a_caller_that_waits_gets_more_workers_for_the_same_backlog);
    tcase_add_test(tests, copiers_share_the_cores_but_each_gets_one_worker);
    tcase_add_loop_test(tests, a_run_returns_with_all_copied_and_a_small_one_starts_no_worker, 0, 2);
}
