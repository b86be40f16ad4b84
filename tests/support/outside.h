/* Memory as outside OpenCL code would have it. */
#ifndef TESTS_SUPPORT_OUTSIDE_H
#define TESTS_SUPPORT_OUTSIDE_H

#include "tests/support/pools.h"

/* A cl_mem, which the caller releases, with a copy of WORDS words. */
cl_mem memory_with(cl_context context, uint32_t *data);

clpool_buffer *adopt(clpool_pool *pool, cl_mem memory, clpool_type type, cl_event ready);

/* Lends one buffer on `*queue`, or if that is null on a queue of the pool's. */
clpool_loan *lend(clpool_pool *pool, clpool_buffer *buffer, cl_command_queue *queue);

#endif
