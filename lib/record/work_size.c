#include "lib/record/work_size.h"

#include <inttypes.h>

/* A group of fewer items than a warp wastes the device, and the driver may find a better divisor. */
enum { BEST_GROUP = 256, LEAST_GOOD_GROUP = 32 };

static clpool_status check_global(const struct device *device, const struct work_size *size,
                                  clpool_error *error) {
    uint64_t most = device->limits.address_bits < 64 ? UINT32_MAX : INT64_MAX;
    uint64_t items = 1;
    for (cl_uint axis = 0; axis < size->dimensions; axis++) {
        items = saturating_multiply(items, size->global[axis]);
        if (saturating_add(size->global[axis], size->offset[axis]) > most)
            return FAIL(error, CLPOOL_ERROR_RANGE, "the global size and offset of dimension %u overflow",
                        axis);
        if (device->traits.has_32_bit_grids && size->global[axis] > UINT32_MAX)
            return FAIL(error, CLPOOL_ERROR_LIMIT,
                        "in dimension %u, the global size %zu exceeds the driver's limit of %" PRIu32, axis,
                        size->global[axis], UINT32_MAX);
    }
    return items <= most ? CLPOOL_OK : FAIL(error, CLPOOL_ERROR_RANGE, "the number of work-items overflows");
}

static clpool_status read_range(const struct device *device, const clpool_range *range,
                                struct work_size *size, clpool_error *error) {
    if (range->dimensions > 3)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "a range has 1 to 3 dimensions, not %" PRIu32,
                    range->dimensions);
    if (range->flags & ~(uint32_t)CLPOOL_ROUND_UP || range->reserved)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "the range has unknown flags 0x%" PRIx32 ", or `reserved` is set",
                    range->flags & ~(uint32_t)CLPOOL_ROUND_UP);
    *size = (struct work_size){.dimensions = range->dimensions ? range->dimensions : 1, .global = {1, 1, 1}};
    for (cl_uint axis = 0; axis < 3; axis++) {
        if (axis >= size->dimensions) {
            if (range->global[axis] > 1 || range->local[axis] > 1 || range->offset[axis])
                return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                            "the range has sizes for dimension %u, but `dimensions` is %u", axis,
                            size->dimensions);
            continue;
        }
        size->global[axis] = range->global[axis];
        size->local[axis] = range->local[axis];
        size->offset[axis] = range->offset[axis];
    }
    return check_global(device, size, error);
}

static clpool_status check_group(const struct device *device, const struct compiled_kernel *kernel,
                                 const struct work_size *size, clpool_error *error) {
    const size_t *required = kernel->required_group_size;
    uint64_t items = 1;
    for (cl_uint axis = 0; axis < 3; axis++) {
        size_t local = axis < size->dimensions ? size->local[axis] : 1;
        if (local == 0)
            return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the local size of dimension %u is 0; give all or none",
                        axis);
        if (required[0] && local != required[axis])
            return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the kernel requires a local size of %zu x %zu x %zu",
                        required[0], required[1], required[2]);
        if (size->global[axis] % local)
            return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                        "in dimension %u, the global size %zu is no multiple of the local size %zu", axis,
                        size->global[axis], local);
        if (local > device->limits.group_extent[axis])
            return FAIL(error, CLPOOL_ERROR_LIMIT,
                        "in dimension %u, the local size %zu exceeds the device's limit of %zu", axis, local,
                        device->limits.group_extent[axis]);
        items = saturating_multiply(items, local);
    }
    /* Some drivers report less than the size that a kernel was compiled for. */
    if (items > kernel->max_group_size && !required[0])
        return FAIL(error, CLPOOL_ERROR_LIMIT,
                    "a local size of %" PRIu64 " work-items exceeds the kernel's limit of %zu", items,
                    kernel->max_group_size);
    return CLPOOL_OK;
}

/* NVIDIA's own choice costs microseconds for each launch. */
static void choose_group(const struct device *device, const struct compiled_kernel *kernel,
                         struct work_size *size) {
    size_t most = smaller(BEST_GROUP, kernel->max_group_size);
    size_t items = 1;
    bool covers_all = true;
    for (cl_uint axis = 0; axis < size->dimensions; axis++) {
        size_t room = smaller(most / items, device->limits.group_extent[axis]);
        size_t local = 1;
        while (2 * local <= room && size->global[axis] % (2 * local) == 0)
            local *= 2;
        size->local[axis] = local;
        items *= local;
        covers_all &= local == size->global[axis];
    }
    if (!covers_all && size->local[0] < LEAST_GOOD_GROUP)
        size->local[0] = 0;
}

/* The choice must not depend on the global size, since PoCL compiles a kernel anew for each local size. */
static void choose_fixed_group(const struct device *device, const struct compiled_kernel *kernel,
                               struct work_size *size) {
    static const size_t shapes[3][3] = {{BEST_GROUP}, {32, BEST_GROUP / 32}, {16, 4, BEST_GROUP / 64}};
    size_t room = kernel->max_group_size;
    for (cl_uint axis = 0; axis < size->dimensions; axis++) {
        size->local[axis] = larger(
            1, smaller(shapes[size->dimensions - 1][axis], smaller(room, device->limits.group_extent[axis])));
        room /= size->local[axis];
    }
}

/* A local size of 0 is left for check_group to refuse. */
static clpool_status round_up_global(const struct device *device, struct work_size *size,
                                     clpool_error *error) {
    for (cl_uint axis = 0; axis < size->dimensions; axis++) {
        size_t local = size->local[axis];
        if (local && size->global[axis] % local)
            size->global[axis] = saturating_add(size->global[axis], local - size->global[axis] % local);
    }
    return check_global(device, size, error);
}

static clpool_status find_size(const struct device *device, const struct kernel *kernel,
                               const clpool_range *range, struct work_size *size, clpool_error *error) {
    TRY(read_range(device, range, size, error));
    const size_t *required = kernel->compiled.required_group_size;
    bool is_given = (size->local[0] | size->local[1] | size->local[2]) != 0;
    for (cl_uint axis = 0; axis < size->dimensions && !is_given; axis++)
        size->local[axis] = required[axis];
    bool rounds = range->flags & CLPOOL_ROUND_UP;
    if (rounds && !is_given && !required[0])
        choose_fixed_group(device, &kernel->compiled, size);
    if (rounds)
        TRY(round_up_global(device, size, error));
    if (is_given || required[0] || rounds)
        return check_group(device, &kernel->compiled, size, error);
    if (device->info.kind == CLPOOL_DEVICE_GPU)
        choose_group(device, &kernel->compiled, size);
    return CLPOOL_OK;
}

clpool_status work_size_check_anew(const struct device *device, struct kernel *kernel,
                                   const clpool_range *range, clpool_error *error) {
    ASSERT_HELD(RANK_POOL);
    struct work_size size;
    clpool_status status = find_size(device, kernel, range, &size, error);
    if (status == CLPOOL_OK)
        kernel->last_range = (struct checked_range){*range, size};
    else
        error_prefix(error, -1, "kernel %.256s: ", kernel->name);
    return status;
}
