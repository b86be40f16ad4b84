#include "tests/support/answers.h"

#include "tests/support/data.h"
#include "tests/support/kernels.h"
#include "tests/support/pools.h"
#include "tests/support/scope.h"

int32_t answer_of(clpool_pool *pool, const clpool_source *source) {
    clpool_kernel *kernel = NULL;
    int32_t *result = scratch(sizeof *result);
    OK(clpool_kernel_build(pool, source, "answer", NULL, &kernel, ERR));
    OK(LAUNCH(keep(kernel), 1, NULL, NULL, host_arg(CLPOOL_WRITE, result, 1)));
    finish(pool);
    return *result;
}

void expect_new_pool_gives(const char *cache, const clpool_source *source, int32_t answer, origin from) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.cache = cache));
    EXPECT_EQ(answer_of(pool, source), answer);
    EXPECT_EQ(stats_of(pool).programs_compiled, from == COMPILED);
    EXPECT_EQ(stats_of(pool).programs_loaded, from == LOADED);
}
