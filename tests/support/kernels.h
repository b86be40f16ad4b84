/* The kernels that the tests share, and their host models. Drivers compile once for each kernel and
 * work-group size, so there are few of both.
 *
 *   add(global const uint *input, uint amount, global uint *output)   output = input + amount
 *   stir(global uint *data, uint amount)                              data = 3 * data + amount: order matters
 *   pass(global uint *source, global uint *target)                    target = source, with const omitted
 *   poke(global uint *victim, long position)                          victim[position] = 7
 *   shift(global uint *base, int offset, long wide_offset)            stirs base + offset by wide_offset
 *   place(global uint *grid, uint width, uint height)                 writes each work-item's coordinates
 *   mixed(...)                                                        one parameter of every other kind
 */
#ifndef TESTS_SUPPORT_KERNELS_H
#define TESTS_SUPPORT_KERNELS_H

#include <stddef.h>

#include "clpool.h"

enum { GROUP = 64, POKED = 7 };

extern const char shared_source[];

clpool_kernel *kernel_from(clpool_pool *pool, const char *source, const char *name);
clpool_kernel *kernel_named(clpool_pool *pool, const char *name);

clpool_arg handle_arg(uint32_t kind, void *handle);
clpool_arg buffer_arg(clpool_buffer *buffer);
clpool_arg host_arg(uint32_t access, const void *data, uint64_t count);
clpool_arg lent_arg(const void *data, uint64_t count);
clpool_arg staging_arg(uint32_t access, clpool_staging *staging, uint64_t count);
#define VALUE_ARG(element, c_type, ...)                                                                      \
    ((clpool_arg){.kind = CLPOOL_ARG_VALUE, .type = (element), .data = &(c_type){__VA_ARGS__}})
#define UINT_ARG(value) VALUE_ARG(CLPOOL_UINT, uint32_t, value)

/* Launches over `items` work-items in one dimension, with the arguments that follow. Errors go to ERR. */
#define LAUNCH(kernel, items, submit, op, ...)                                                               \
    launch_over(kernel, items, submit, op, (const clpool_arg[]){__VA_ARGS__},                                \
                sizeof((const clpool_arg[]){__VA_ARGS__}) / sizeof(clpool_arg))
clpool_status launch_over(clpool_kernel *kernel, uint64_t items, const clpool_submit *submit, clpool_op **op,
                          const clpool_arg *args, uint32_t count);

/* What `add` and `stir` make of WORDS words, in scratch memory. */
uint32_t *added(const uint32_t *input, uint32_t amount);
uint32_t *stirred(const uint32_t *data, uint32_t amount);

/* Builds `stir` in the pool, runs it and checks the result. */
void expect_stir_works(clpool_pool *pool, uint32_t amount);

#endif
