/* What the tests on the layer share: a pool on each transfer path, and a last check that nothing is left. */
#ifndef TESTS_LAYER_RIG_H
#define TESTS_LAYER_RIG_H

#include "clpool.h"
#include "tests/layer/adder.h"
#include "tests/layer/layer.h"

#include <check.h>
#include <stdatomic.h>

/* Too large to join a kernel's queue, as small transfers do, where holding one kind would hold both. */
enum { COUNT = 8192, BYTES = COUNT * sizeof(uint32_t) };

/* For the test's own thread. */
extern clpool_error error;

#define EXPECT(status, call) rig_expect(status, call, #call, __FILE__, __LINE__)
#define OK(call) EXPECT(CLPOOL_OK, call)
void rig_expect(clpool_status expected, clpool_status status, const char *call, const char *file, int line);

/* A test added with rig_add runs once for each path and variant, and finds both in its loop index. */
void rig_add(TCase *tests, const TTest *test, int variants);
#define VARIANT (_i / 2)
#define OPEN(...) rig_open(_i, CLPOOL_CONFIG(__VA_ARGS__))
clpool_pool *rig_open(int loop_index, clpool_config *config);

/* A test that is not run on each path gives rig_open this for its index. */
enum { STAGED_PATH };

/* Opens a pool that chooses its own routes, unless its settings force one. */
#define OPEN_AUTO(...) rig_open_auto(CLPOOL_CONFIG(__VA_ARGS__))
clpool_pool *rig_open_auto(clpool_config *config);

/* Keeps the thread of an idle pool in a release function, so that only the test's calls drive the pool. Any
 * thread may resume it. */
void rig_stop_thread(clpool_pool *pool);
void rig_resume_thread(void);

/* Work that wrongly runs ahead has this long to show it. Work that is rightly held passes at any speed. */
enum { MOMENT_NS = 10000000 };

/* Polls until the condition holds. The test's time limit ends a wait in vain. */
#define AWAIT(condition)                                                                                     \
    while (!(condition))                                                                                     \
    rig_nap()
void rig_nap(void);

/* Lets the pool's thread end all work with no call to help it. The results may be read afterwards. */
void rig_finish_unattended(clpool_pool *pool);

/* Ends all work with no help from the pool's thread, and waits for no release function. */
void rig_poll_until_idle(clpool_pool *pool);

/* Closes the pool, expecting `status`, and releases it and the handles that the next three functions made. */
void rig_close(clpool_pool *pool, clpool_status status);
clpool_buffer *rig_buffer(clpool_pool *pool, uint64_t count);
clpool_kernel *rig_adder(clpool_pool *pool);
clpool_op **rig_op(void);

/* Makes one in the pool's context. The caller completes and releases it. */
cl_event rig_user_event(clpool_pool *pool);

clpool_stats stats_of(clpool_pool *pool);

/* Writes or expects first, first + 1, and so on. */
void ramp_write(uint32_t *values, uint64_t count, uint32_t first);
void ramp_expect(const uint32_t *values, uint64_t count, uint32_t first);
void ramp_upload(clpool_buffer *buffer, uint32_t first);
void ramp_expect_in(clpool_buffer *buffer, uint32_t first);

struct token {
    atomic_int returns;
    _Atomic clpool_status status;
    const void
        *watched; /* If this is set, the next tells whether a wrapper covered it as the token returned. */
    atomic_bool was_wrapped;
};

#define WITH_TOKEN(record) CLPOOL_SUBMIT(.token = (record), .release = token_return)
void token_return(void *token, clpool_status status);
void token_expect(struct token *token, clpool_status status);

void expect_no_opencl_object(void);

/* For a pool that its own thread takes down after the last release. */
void wait_for_shutdown(void);

/* The groups of tests, which CK_RUN_CASE selects. */
void add_layer_tests(TCase *tests);
void add_failure_tests(TCase *tests);
void add_resource_tests(TCase *tests);
void add_pressure_tests(TCase *tests);
void add_sub_buffer_tests(TCase *tests);
void add_driver_tests(TCase *tests);
void add_pinned_tests(TCase *tests);
void add_registration_tests(TCase *tests);
void add_wrapping_tests(TCase *tests);
void add_merging_tests(TCase *tests);
void add_late_pinning_tests(TCase *tests);
void add_staging_tests(TCase *tests);
void add_scale_tests(TCase *tests);
void add_thread_tests(TCase *tests);
void add_pipeline_tests(TCase *tests);
void add_throttle_tests(TCase *tests);
void add_driving_tests(TCase *tests);
void add_brief_tests(TCase *tests);
void add_kernel_tests(TCase *tests);
void add_race_tests(TCase *tests);

#endif
