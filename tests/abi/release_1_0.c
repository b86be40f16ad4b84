/* A program written for release 1.0, and compiled against that release's header, which uses every function
 * and struct. Each struct ends at a page that may not be touched, so a library that reads or writes past its
 * 1.0 size crashes the program. */
#include "tests/abi/1.0/clpool.h"

#include <CL/cl.h>
#include <err.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WIDTH = 64, HEIGHT = 16, N = WIDTH * HEIGHT };

static const char source[] = "kernel void add(global uint *x, long first, uint amount) {"
                             "    x[first + get_global_id(0)] += amount; }";

static clpool_error *error;
static clpool_pool *pool;
static uint32_t ramp[N], found[N];

#define EXPECT(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))
#define OK(call) ((call) == CLPOOL_OK ? (void)0 : errx(1, "line %d: %s", __LINE__, error->message))

static void *fenced(const void *contents, size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t room = (bytes + page - 1) / page * page;
    char *start = mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(start != MAP_FAILED && mprotect(start + room, page, PROT_NONE) == 0);
    return memcpy(start + room - bytes, contents, bytes);
}

#define ENTRIES(type, count, ...) ((type *)fenced((type[count]){__VA_ARGS__}, sizeof(type[count])))
#define SIZED(type, ...) ENTRIES(type, 1, {.size = sizeof(type), __VA_ARGS__})

static clpool_buffer *upload_ramp(void) {
    clpool_buffer *buffer;
    OK(clpool_buffer_acquire(pool, CLPOOL_UINT, N, 0, CLPOOL_HERE, &buffer, error));
    OK(clpool_upload(buffer, 0, SIZED(clpool_host, .data = ramp, .count = N), NULL, NULL, error));
    return buffer;
}

static void download(clpool_buffer *buffer) {
    clpool_op *op;
    uint64_t index = 1;
    OK(clpool_download(SIZED(clpool_host, .data = found, .count = N), buffer, 0, NULL, &op, error));
    OK(clpool_op_wait_any(&op, 1, CLPOOL_FOREVER, &index, error));
    OK(clpool_op_wait_all(&op, 1, CLPOOL_FOREVER, error));
    OK(clpool_op_wait(op, CLPOOL_FOREVER, error));
    OK(clpool_op_poll(op, error));
    EXPECT(index == 0);
    clpool_release(op);
}

static void use_names(void) {
    char name[16];
    EXPECT(clpool_version() / 10000 == CLPOOL_VERSION_MAJOR);
    EXPECT(strcmp(clpool_status_name(CLPOOL_ERROR_LEAK), "CLPOOL_ERROR_LEAK") == 0);
    EXPECT(clpool_type_size(CLPOOL_VECTOR_OF(CLPOOL_FLOAT, 3)) == 16);
    EXPECT(clpool_type_name(CLPOOL_RECORD_OF(12), name, sizeof name) == 10 && !strcmp(name, "record[12]"));
}

static void open_pool(void) {
    clpool_device_info *listed = SIZED(clpool_device_info);
    clpool_device_info *chosen = SIZED(clpool_device_info);
    clpool_pool_info *info = SIZED(clpool_pool_info);
    uint32_t count;
    OK(clpool_device_list(listed, 1, sizeof *listed, &count, error));
    EXPECT(count > 0 && listed->size == sizeof *listed && listed->driver[0]);
    OK(clpool_pool_open(SIZED(clpool_config, .budget = 1 << 24, .label = "released"), &pool, error));
    OK(clpool_pool_describe(pool, info, chosen, error));
    EXPECT(info->size == sizeof *info && info->status == CLPOOL_OK && info->device_id == chosen->id);
    OK(clpool_pool_reserve(pool, sizeof ramp, 2, error));
}

static void use_kernels(void) {
    clpool_kernel *add;
    clpool_kernel_info *info = SIZED(clpool_kernel_info);
    clpool_parameter_info *parameters = ENTRIES(clpool_parameter_info, 3, {0});
    OK(clpool_kernel_build(pool, SIZED(clpool_source, .text = source), "add", NULL, &add, error));
    OK(clpool_kernel_describe(add, info, parameters, 3, sizeof *parameters, error));
    EXPECT(info->parameter_count == 3 && strcmp(info->name, "add") == 0);
    EXPECT(parameters[2].size == sizeof *parameters && strcmp(parameters[2].name, "amount") == 0);

    clpool_buffer *buffer = upload_ramp();
    clpool_buffer *view;
    clpool_buffer_info *shape = SIZED(clpool_buffer_info);
    OK(clpool_buffer_view(buffer, 3, 0, 1, NULL, &view, error));
    OK(clpool_buffer_describe(view, shape, error));
    EXPECT(shape->count == 1 && shape->offset_bytes == 12 && shape->capacity_bytes >= sizeof ramp);
    /* The kernel goes past its view, as a parent-and-offset argument may. */
    const clpool_arg *args = ENTRIES(clpool_arg, 3, {.kind = CLPOOL_ARG_PARENT, .handle = view},
                                     {.kind = CLPOOL_ARG_OFFSET, .handle = view},
                                     {.kind = CLPOOL_ARG_VALUE, .type = CLPOOL_UINT, .data = &ramp[100]});
    OK(clpool_launch(add, SIZED(clpool_range, .global = {10}), args, 3, sizeof *args, NULL, NULL, error));
    download(buffer);
    EXPECT(found[2] == 2 && found[3] == 103 && found[12] == 112 && found[13] == 13);
    clpool_release(view);
    clpool_release(buffer);
    clpool_release(add);
}

static void use_copies_and_fills(void) {
    clpool_buffer *buffer = upload_ramp();
    const clpool_rect *column = SIZED(clpool_rect, .buffer = buffer, .origin = {0, 1}, .row_pitch = WIDTH);
    OK(clpool_copy(buffer, 0, buffer, 20, 2, NULL, NULL, error));
    OK(clpool_fill(buffer, 2, 3, &ramp[7], 2 * sizeof *ramp, NULL, NULL, error));
    OK(clpool_fill_rect(column, (uint64_t[]){1, 2, 1}, &ramp[9], sizeof *ramp, NULL, NULL, error));
    download(buffer);
    EXPECT(memcmp(found, (uint32_t[]){20, 21, 7, 8, 7, 5}, 6 * sizeof *found) == 0);
    EXPECT(found[WIDTH] == 9 && found[WIDTH + 1] == WIDTH + 1 && found[2 * WIDTH] == 9);
    clpool_release(buffer);
}

static void use_images_and_staging(void) {
    clpool_image *image;
    clpool_sampler *sampler;
    clpool_staging *region;
    void *address;
    clpool_image_format *format = SIZED(clpool_image_format, .channel_type = CLPOOL_UINT, .channels = 1,
                                        .width = WIDTH, .height = HEIGHT);
    clpool_image_format *described = SIZED(clpool_image_format);
    OK(clpool_image_acquire(pool, format, 0, NULL, &image, error));
    OK(clpool_image_describe(image, described, error));
    EXPECT(memcmp(format, described, sizeof *format) == 0);
    OK(clpool_sampler_acquire(pool, SIZED(clpool_sampler_mode, .filter = CLPOOL_FILTER_LINEAR), NULL,
                              &sampler, error));
    OK(clpool_staging_acquire(pool, CLPOOL_UINT, N, 0, NULL, &region, &address, error));

    const uint64_t extent[] = {WIDTH, HEIGHT, 1};
    const clpool_rect *pixels = SIZED(clpool_rect, .image = image);
    const clpool_host *lent = SIZED(clpool_host, .data = ramp, .count = N, .flags = CLPOOL_LENT);
    const clpool_host *pinned = SIZED(clpool_host, .staging = region, .count = N);
    OK(clpool_copy_rect(pixels, SIZED(clpool_rect, .host = lent), extent, NULL, NULL, error));
    OK(clpool_copy_rect(SIZED(clpool_rect, .host = pinned), pixels, extent, NULL, NULL, error));
    OK(clpool_staging_wait(region, CLPOOL_READ, CLPOOL_FOREVER, error));
    EXPECT(memcmp(address, ramp, sizeof ramp) == 0);
    clpool_release(image);
    clpool_release(sampler);
    clpool_release(region);
}

static void use_mappings(void) {
    clpool_buffer *buffer = upload_ramp();
    clpool_mapping *mapping;
    void *address;
    OK(clpool_mapping_begin(buffer, CLPOOL_READ_WRITE, &mapping, NULL, NULL, error));
    OK(clpool_mapping_wait(mapping, CLPOOL_FOREVER, &address, error));
    ((uint32_t *)address)[5] *= 10;
    EXPECT(clpool_copy(buffer, 0, buffer, 1, 1, NULL, NULL, error) == CLPOOL_ERROR_BUSY);
    EXPECT(error->status == CLPOOL_ERROR_BUSY && error->argument == -1 && strstr(error->message, "mapped"));
    OK(clpool_mapping_end(mapping, NULL, NULL, error));
    download(buffer);
    EXPECT(found[4] == 4 && found[5] == 50);
    clpool_release(buffer);
}

/* The user event is set last, so no call here may wait for the work behind it. */
static void use_outside_code(void) {
    clpool_pool_info *info = SIZED(clpool_pool_info);
    OK(clpool_pool_describe(pool, info, NULL, error));
    cl_event gate = clCreateUserEvent(info->context, NULL);
    cl_mem own = clCreateBuffer(info->context, CL_MEM_READ_WRITE, sizeof ramp, NULL, NULL);
    clpool_buffer *buffer = upload_ramp();
    clpool_buffer *adopted;
    clpool_op *op;
    cl_event filled;
    const clpool_submit *gated = SIZED(clpool_submit, .wait_events = &gate, .wait_event_count = 1);
    OK(clpool_fill(buffer, 0, 1, &ramp[42], sizeof *ramp, gated, &op, error));
    OK(clpool_op_event(op, CLPOOL_FOREVER, &filled, error));
    OK(clpool_buffer_adopt(pool, own, CLPOOL_UINT, filled, NULL, &adopted, error));

    clpool_loan *loan;
    cl_command_queue queue = NULL;
    clpool_loan_item *items =
        ENTRIES(clpool_loan_item, 2, {.handle = buffer, .access = CLPOOL_READ}, {.handle = adopted});
    OK(clpool_loan_begin(pool, items, 2, sizeof *items, &queue, 0, NULL, &loan, error));
    EXPECT(items[0].offset_bytes == 0 && items[1].memory == own);
    EXPECT(clEnqueueCopyBuffer(queue, items[0].memory, own, 0, 0, sizeof ramp, 0, NULL, NULL) == CL_SUCCESS);
    OK(clpool_loan_end(loan, NULL, NULL, error));
    EXPECT(clpool_op_poll(op, error) == CLPOOL_PENDING);
    EXPECT(clSetUserEventStatus(gate, CL_COMPLETE) == CL_SUCCESS);
    download(adopted);
    EXPECT(found[0] == 42 && found[N - 1] == N - 1);
    clpool_release(op);
    clpool_release(adopted);
    clpool_release(buffer);
    clReleaseEvent(filled);
    clReleaseEvent(gate);
    clReleaseMemObject(own);
}

static void count_return(void *token, clpool_status status) {
    *(atomic_int *)token += status == CLPOOL_OK;
}

static void use_tokens(void) {
    static atomic_int returns;
    clpool_buffer *buffer = upload_ramp();
    clpool_op *op;
    const clpool_submit *submit = SIZED(clpool_submit, .token = &returns, .release = count_return);
    OK(clpool_copy(buffer, 0, buffer, 1, 1, submit, &op, error));
    OK(clpool_op_notify(op, ramp, NULL, error));
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, error));
    OK(clpool_pool_notify(pool, CLPOOL_WHEN_FINISHED, found, NULL, error));

    clpool_record *records = ENTRIES(clpool_record, 2, {0});
    uint32_t count;
    OK(clpool_pool_drain(pool, records, 2, sizeof *records, &count, error));
    EXPECT(returns == 1 && count == 2 && records[0].token == ramp && records[1].token == found);
    clpool_release(op);
    clpool_release(buffer);
}

static void use_inspection(void) {
    uint64_t checkpoint = clpool_leak_checkpoint();
    clpool_buffer *buffer = upload_ramp();
    clpool_leaks *leaks = SIZED(clpool_leaks);
    char text[4096];
    EXPECT(clpool_leak_check(pool, checkpoint, leaks, error) == CLPOOL_ERROR_LEAK);
    EXPECT(leaks->buffers == 1 && leaks->tokens == 0);
    OK(clpool_leak_report(pool, checkpoint, text, sizeof text, NULL, error));
    EXPECT(strstr(text, "buffer of 1024 uint"));

    clpool_stats *stats = SIZED(clpool_stats);
    clpool_class_stats *classes = ENTRIES(clpool_class_stats, 1, {0});
    uint32_t count;
    OK(clpool_pool_finish(pool, CLPOOL_FOREVER, error));
    OK(clpool_pool_trim(pool, 0, error));
    OK(clpool_pool_stats(pool, stats, error));
    EXPECT(stats->size == sizeof *stats && stats->budget == 1 << 24 && stats->requested_bytes == sizeof ramp);
    EXPECT(stats->cached_bytes == 0 && stats->programs_compiled + stats->programs_loaded == 1);
    OK(clpool_pool_class_stats(pool, classes, 1, sizeof *classes, &count, error));
    EXPECT(count > 0 && classes->class_bytes == sizeof ramp && classes->live_blocks == 1);
    OK(clpool_pool_stats_json(pool, text, sizeof text, NULL, error));
    EXPECT(strstr(text, "\"label\": \"released\""));
    OK(clpool_pool_validate(pool, error));
    clpool_release(buffer);
}

int main(void) {
    error = ENTRIES(clpool_error, 1, {0});
    for (uint32_t i = 0; i < N; i++)
        ramp[i] = i;
    use_names();
    open_pool();
    use_kernels();
    use_copies_and_fills();
    use_images_and_staging();
    use_mappings();
    use_outside_code();
    use_tokens();
    use_inspection();
    OK(clpool_pool_close(pool, error));
    clpool_release(pool);
    OK(clpool_leak_check(NULL, 0, NULL, error));
}
