/* A caller's own cl_mem as a buffer of the pool. */
#include "tests/support/outside.h"
#include "tests/support/suite.h"

static void release_memory(void *memory) {
    clReleaseMemObject(memory);
}

static cl_mem kept_memory(cl_mem memory) {
    EXPECT(memory);
    scope_defer(SCOPE_FREE, release_memory, memory);
    return memory;
}

PATHS_TEST(adopted_memory_works_like_any_buffer_outside_the_budget) {
    clpool_pool *pool = open_pool(CLPOOL_CONFIG(.budget = KIB));
    cl_mem memory = kept_memory(memory_with(shared_context(), words(1)));
    clpool_buffer *buffer = adopt(pool, memory, CLPOOL_UINT, NULL);
    EXPECT_EQ(shape_of(buffer).count, WORDS);
    EXPECT_EQ(shape_of(adopt(pool, memory, CLPOOL_RECORD_OF(7), NULL)).count, WORD_BYTES / 7);
    OK(LAUNCH(kernel_named(pool, "stir"), WORDS, NULL, NULL, buffer_arg(buffer), UINT_ARG(1)));
    EXPECT_HOLDS(buffer, stirred(words(1), 1));
    EXPECT_EQ(stats_of(pool).reserved_bytes, 0);

    OK(clpool_pool_close(pool, ERR));
    uint32_t *result = scratch(WORD_BYTES);
    CL_OK(clEnqueueReadBuffer(new_queue(), memory, CL_TRUE, 0, WORD_BYTES, result, 0, NULL, NULL));
    EXPECT_BYTES(result, stirred(words(1), 1), WORD_BYTES);
}

static void CL_CALLBACK note_destruction(cl_mem memory, void *receipt) {
    (void)memory;
    count_return(receipt, CLPOOL_OK);
}

TEST(adopted_memory_is_retained_and_never_cached) {
    static token destroyed;
    clpool_pool *pool = open_pool(NULL);
    cl_mem memory = memory_with(shared_context(), words(1));
    CL_OK(clSetMemObjectDestructorCallback(memory, note_destruction, &destroyed));
    clpool_buffer *buffer = adopt(pool, memory, CLPOOL_UINT, NULL);
    CL_OK(clReleaseMemObject(memory));
    EXPECT_HOLDS(buffer, words(1));
    EXPECT_EQ(destroyed.returns, 0);
    clpool_release(buffer);
    EVENTUALLY(destroyed.returns);
    EXPECT_EQ(stats_of(pool).cached_bytes, 0);
}

PATHS_TEST(work_on_adopted_memory_waits_for_its_ready_event) {
    clpool_pool *pool = open_pool(NULL);
    cl_mem memory = kept_memory(memory_with(shared_context(), words(1)));
    cl_command_queue queue = new_queue();
    uint32_t *result = scratch(WORD_BYTES);
    gate *barrier = shut_gate(pool);
    cl_event ready = NULL;
    CL_OK(clEnqueueFillBuffer(queue, memory, "late", 4, 0, WORD_BYTES, 1, &(cl_event){event_of(barrier)},
                              &ready));
    CL_OK(clFlush(queue));
    clpool_buffer *buffer = adopt(pool, memory, CLPOOL_UINT, ready);
    CL_OK(clReleaseEvent(ready));
    OK(clpool_download(INTO(result, WORDS), buffer, 0, NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_BYTES(result, repeated("late", 4, WORD_BYTES), WORD_BYTES);
}

PATHS_TEST(a_sub_buffer_is_ordered_with_its_parent) {
    clpool_pool *pool = open_pool(NULL);
    cl_mem parent = kept_memory(memory_with(shared_context(), words(1)));
    cl_buffer_region half = {WORD_BYTES / 2, WORD_BYTES / 2};
    cl_mem child = kept_memory(clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &half, NULL));
    clpool_buffer *whole = adopt(pool, parent, CLPOOL_UINT, NULL);
    clpool_buffer *part = adopt(pool, child, CLPOOL_UINT, NULL);
    clpool_kernel *stir = kernel_named(pool, "stir");
    uint32_t *model = words(2);
    EXPECT_EQ(shape_of(part).count, WORDS / 2);
    GIVES(CLPOOL_ERROR_RANGE, clpool_copy(part, 0, whole, WORDS / 2 + 1, 2, NULL, NULL, ERR));
    OK(LAUNCH(stir, WORDS / 2, NULL, NULL, buffer_arg(part), UINT_ARG(0)));

    gate *barrier = shut_gate(pool);
    OK(clpool_upload(whole, 0, COPIED(model, WORDS), behind(barrier, NULL), NULL, ERR));
    OK(LAUNCH(stir, WORDS / 2, NULL, NULL, buffer_arg(part), UINT_ARG(1)));
    OK(clpool_copy_rect(in_buffer(whole, PACKED), in_buffer(part, PACKED), EXTENT(8, 2, 1), NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    memcpy(model + WORDS / 2, stirred(model, 1) + WORDS / 2, WORD_BYTES / 2);
    memcpy(model, model + WORDS / 2, 16 * sizeof *model);
    EXPECT_HOLDS(whole, model);
}

TEST(only_a_buffer_of_the_pools_context_is_adopted) {
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = NULL;
    GIVES(CLPOOL_ERROR_ARGUMENT, clpool_buffer_adopt(pool, NULL, CLPOOL_UINT, NULL, NULL, &buffer, ERR));
    GIVES(CLPOOL_ERROR_ARGUMENT,
          clpool_buffer_adopt(pool, kept_memory(memory_with(other_context(), words(1))), CLPOOL_UINT, NULL,
                              NULL, &buffer, ERR));
    MENTIONS("context");
    GIVES(CLPOOL_ERROR_TYPE, clpool_buffer_adopt(pool, kept_memory(memory_with(shared_context(), words(1))),
                                                 0, NULL, NULL, &buffer, ERR));
    need_images();
    const cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 4, .image_height = 4};
    cl_mem image = kept_memory(
        clCreateImage(shared_context(), 0, &(cl_image_format){CL_RGBA, CL_FLOAT}, &shape, NULL, NULL));
    GIVES(CLPOOL_ERROR_TYPE, clpool_buffer_adopt(pool, image, CLPOOL_FLOAT, NULL, NULL, &buffer, ERR));
}

TEST(read_only_memory_is_never_given_to_a_kernel_that_may_write_it) {
    clpool_pool *pool = open_pool(NULL);
    cl_mem memory =
        clCreateBuffer(shared_context(), CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, WORD_BYTES, words(1), NULL);
    clpool_arg source = buffer_arg(adopt(pool, kept_memory(memory), CLPOOL_UINT, NULL));
    clpool_buffer *target = new_buffer(pool, CLPOOL_UINT, WORDS);
    GIVES(CLPOOL_ERROR_ARGUMENT,
          LAUNCH(kernel_named(pool, "pass"), WORDS, NULL, NULL, source, buffer_arg(target)));
    BLAMES(0, "read-only");
    OK(LAUNCH(kernel_named(pool, "add"), WORDS, NULL, NULL, source, UINT_ARG(1), buffer_arg(target)));
    EXPECT_HOLDS(target, added(words(1), 1));
}

PATHS_TEST(memory_adopted_again_is_ordered_with_the_work_of_its_released_handle) {
    clpool_pool *pool = open_pool(NULL);
    cl_mem memory = kept_memory(memory_with(shared_context(), words(1)));
    clpool_buffer *first = adopt(pool, memory, CLPOOL_UINT, NULL);
    uint32_t *result = scratch(WORD_BYTES);
    gate *barrier = shut_gate(pool);
    OK(clpool_upload(first, 0, LENT(words(2), WORDS), behind(barrier, NULL), NULL, ERR));
    clpool_release(first);
    OK(clpool_download(INTO(result, WORDS), adopt(pool, memory, CLPOOL_UINT, NULL), 0, NULL, NULL, ERR));
    race_then_finish(pool, barrier);
    EXPECT_BYTES(result, words(2), WORD_BYTES);
}

TEST(the_pools_own_memory_is_not_adopted) {
    clpool_pool *pool = open_pool(NULL);
    clpool_loan_item items[] = {{.handle = new_buffer(pool, CLPOOL_UINT, 1)}};
    clpool_loan *loan = NULL;
    clpool_buffer *buffer = NULL;
    OK(clpool_loan_begin(pool, CLPOOL_ARRAY(items), &(cl_command_queue){NULL}, 0, NULL, &loan, ERR));
    keep(loan);
    GIVES(CLPOOL_ERROR_ARGUMENT,
          clpool_buffer_adopt(pool, items[0].memory, CLPOOL_UINT, NULL, NULL, &buffer, ERR));
    MENTIONS("view");
}
