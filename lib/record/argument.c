#include "lib/record/argument.h"

#include "lib/base/element_type.h"
#include "lib/program/respelling.h"
#include "lib/record/type_fit.h"

#include <inttypes.h>

#define KIND(parameter) (1U << CLPOOL_PARAMETER_##parameter)
#define POINTERS (KIND(GLOBAL) | KIND(CONSTANT))

enum { ACCESS = 1, TYPE = 2, FLAGS = 4, HANDLE = 8, DATA = 16, COUNT = 32 };

static const struct {
    const char *name;
    uint32_t fits;   /* It can be given for these kinds of parameter. */
    uint32_t fields; /* It uses these fields of a clpool_arg. */
    enum handle_kind handle;
} kinds[] = {
    [CLPOOL_ARG_BUFFER] = {"a buffer", POINTERS, HANDLE | ACCESS, HANDLE_BUFFER},
    [CLPOOL_ARG_HOST] = {"a host array", POINTERS, ACCESS | TYPE | FLAGS | HANDLE | DATA | COUNT,
                         HANDLE_STAGING},
    [CLPOOL_ARG_VALUE] = {"a value", KIND(VALUE), DATA | TYPE, HANDLE_KINDS},
    [CLPOOL_ARG_LOCAL] = {"local memory", KIND(LOCAL), COUNT | TYPE, HANDLE_KINDS},
    [CLPOOL_ARG_NULL] = {"null", POINTERS, 0, HANDLE_KINDS},
    [CLPOOL_ARG_IMAGE] = {"an image", KIND(IMAGE_2D) | KIND(IMAGE_3D), HANDLE, HANDLE_IMAGE},
    [CLPOOL_ARG_SAMPLER] = {"a sampler", KIND(SAMPLER), HANDLE, HANDLE_SAMPLER},
    [CLPOOL_ARG_PARENT] = {"a view's parent", POINTERS, HANDLE | ACCESS | FLAGS | DATA, HANDLE_BUFFER},
    [CLPOOL_ARG_OFFSET] = {"a view's offset", KIND(VALUE), HANDLE, HANDLE_BUFFER},
};

static bool is_known_kind(uint32_t kind) {
    return kind >= CLPOOL_ARG_BUFFER && kind < COUNT_OF(kinds);
}

enum handle_kind argument_handle_kind(const clpool_arg *given) {
    bool has_handle = is_known_kind(given->kind) && (given->kind != CLPOOL_ARG_HOST || given->handle);
    return has_handle ? kinds[given->kind].handle : HANDLE_KINDS;
}

/* This is one argument under examination. */
struct check {
    struct device *device;
    struct kernel *kernel;
    uint32_t index;
    const clpool_parameter_info *parameter;
    struct argument *argument;
    clpool_error *error;
};

static const char *parameter_type_name(const clpool_parameter_info *parameter) {
    return *parameter->type_name ? parameter->type_name : "a type that the driver does not tell";
}

static clpool_status check_type(const struct check *check, clpool_type type) {
    if (USUALLY(type == check->parameter->type))
        return CLPOOL_OK;
    return type_fit_check(check->parameter, check->kernel->program->has_source, check->argument->given.kind,
                          type, check->error);
}

static clpool_status check_constant_size(const struct check *check, uint64_t bytes) {
    uint64_t most = check->device->info.constant_bytes;
    if (USUALLY(check->parameter->kind != CLPOOL_PARAMETER_CONSTANT || bytes <= most))
        return CLPOOL_OK;
    return FAIL(check->error, CLPOOL_ERROR_LIMIT,
                "%" PRIu64 " bytes exceed the device's limit for constant memory, %" PRIu64, bytes, most);
}

static clpool_status check_extent(const struct check *check, const char *what, uint64_t offset,
                                  uint64_t count) {
    const struct view *window = &check->argument->window;
    uint64_t elements = window->bytes / type_size(window->type);
    if (saturating_add(offset, count) <= elements)
        return CLPOOL_OK;
    return FAIL(check->error, CLPOOL_ERROR_RANGE,
                "the footprint %s %" PRIu64 " elements from element %" PRIu64 ", but the parent has %" PRIu64,
                what, count, offset, elements);
}

static clpool_status check_footprint(const struct check *check) {
    ASSERT(check->argument->given.kind == CLPOOL_ARG_PARENT);
    const struct argument *argument = check->argument;
    const clpool_footprint *footprint = &argument->footprint;
    if (argument->given.flags & ~(uint32_t)CLPOOL_RANGED)
        return FAIL(check->error, CLPOOL_ERROR_ARGUMENT,
                    "`flags` is 0x%" PRIx32 ", but a parent takes only CLPOOL_RANGED", argument->given.flags);
    if (!argument->given.data)
        return CLPOOL_OK;
    if (!argument_is_ranged(&argument->given))
        return FAIL(check->error, CLPOOL_ERROR_ARGUMENT,
                    "`data` must be zero when the argument is a view's parent without CLPOOL_RANGED");
    TRY(check_extent(check, "reads", footprint->read_offset, footprint->read_count));
    TRY(check_extent(check, "writes", footprint->write_offset, footprint->write_count));
    if (footprint->write_count && !(argument->access & CLPOOL_WRITE))
        return FAIL(
            check->error, CLPOOL_ERROR_TYPE,
            "the footprint writes, but the parameter is const or the argument's access is CLPOOL_READ");
    return CLPOOL_OK;
}

static ALWAYS_INLINE clpool_status check_buffer(const struct check *check) {
    struct argument *argument = check->argument;
    struct view *window = &argument->window;
    *window = view_of(&argument->resolved);
    argument->access = argument->given.access ? argument->given.access : check->parameter->access;
    TRY(check_type(check, window->type));
    if (RARELY(argument->given.kind == CLPOOL_ARG_PARENT)) {
        window->offset = 0;
        window->bytes = window->buffer->bytes;
        TRY(check_footprint(check));
    }
    argument->needs_sub_buffer = window->offset && window->bytes;
    if (RARELY(window->buffer->device_reads_only && argument->access & CLPOOL_WRITE))
        return FAIL(check->error, CLPOOL_ERROR_ARGUMENT,
                    "the adopted cl_mem is read-only; make the parameter const, or pass it with CLPOOL_READ");
    return check_constant_size(check, window->bytes);
}

static clpool_status check_host_array(const struct check *check) {
    struct argument *argument = check->argument;
    const clpool_arg *given = &argument->given;
    clpool_host host = {
        .flags = given->flags, .type = given->type, .data = given->data, .count = given->count};
    TRY(host_array_check(&host, argument->resolved.object, argument->resolved.type, check->parameter->type,
                         &argument->host, check->error));
    TRY(check_type(check, argument->host.type));
    argument->access = check->parameter->access;
    argument->window.bytes = argument->host.bytes;
    if (argument_is_output(argument)) {
        argument->host.is_lent = true;
        if (!(argument->access & CLPOOL_WRITE))
            return FAIL(check->error, CLPOOL_ERROR_TYPE, "the parameter is const, so it cannot be an output");
    }
    return check_constant_size(check, argument->host.bytes);
}

/* Where the compiler has not told a parameter's size, the driver may still know it. */
static clpool_status check_with_driver(const struct check *check, const void *value) {
    const struct argument *argument = check->argument;
    _Atomic uint32_t *known = &check->kernel->known_sizes[check->index];
    if (atomic_load_explicit(known, memory_order_relaxed) == argument->bytes)
        return CLPOOL_OK;
    cl_int code =
        compiler_try_argument(check->device, &check->kernel->compiled, check->index, argument->bytes, value);
    if (code == CL_INVALID_ARG_SIZE)
        return FAIL(check->error, CLPOOL_ERROR_TYPE, "%s of %" PRIu64 " bytes is not the size of %s",
                    kinds[argument->given.kind].name, argument->bytes, parameter_type_name(check->parameter));
    TRY(driver_check(check->error, code, "setting the argument"));
    atomic_store_explicit(known, (uint32_t)argument->bytes, memory_order_relaxed);
    return CLPOOL_OK;
}

static clpool_status read_elements(const struct check *check, const char *what, uint64_t count) {
    clpool_type type = check->argument->given.type ? check->argument->given.type : check->parameter->type;
    if (!type)
        return FAIL(check->error, CLPOOL_ERROR_TYPE, "the %s needs a type, since the parameter's is %s", what,
                    parameter_type_name(check->parameter));
    TRY(type_bytes(type, count, &check->argument->bytes, check->error));
    size_t most = check->device->limits.parameter_bytes;
    if (check->argument->given.kind == CLPOOL_ARG_VALUE && check->argument->bytes > most)
        return FAIL(check->error, CLPOOL_ERROR_LIMIT,
                    "a value of %" PRIu64 " bytes exceeds the device's limit of %zu", check->argument->bytes,
                    most);
    return check_type(check, type);
}

static clpool_status check_value(const struct check *check) {
    if (!check->argument->given.data)
        return FAIL(check->error, CLPOOL_ERROR_ARGUMENT, "the value's `data` is null");
    TRY(read_elements(check, "value", 1));
    return check->parameter->type ? CLPOOL_OK : check_with_driver(check, check->argument->given.data);
}

static clpool_status check_local(const struct check *check, uint64_t *local_bytes) {
    TRY(read_elements(check, "local memory", check->argument->given.count));
    if (check->argument->bytes == 0)
        return FAIL(check->error, CLPOOL_ERROR_ARGUMENT, "local memory needs a count above 0");
    *local_bytes = saturating_add(*local_bytes, check->argument->bytes);
    uint64_t most = check->device->info.local_bytes;
    if (*local_bytes > most)
        return FAIL(check->error, CLPOOL_ERROR_LIMIT,
                    "%" PRIu64 " bytes of local memory exceed the device's limit of %" PRIu64, *local_bytes,
                    most);
    return CLPOOL_OK;
}

static clpool_status check_driver_knows_object(const struct check *check) {
    const clpool_parameter_info *parameter = check->parameter;
    if (!check->device->traits.knows_objects_by_name || !*parameter->type_name ||
        respelling_is_plain(parameter))
        return CLPOOL_OK;
    return FAIL(check->error, CLPOOL_ERROR_TYPE,
                "the parameter is %s, but this driver takes %s only if the kernel spells its type out, with "
                "no typedef",
                parameter->type_name, kinds[check->argument->given.kind].name);
}

static clpool_status check_sampler(const struct check *check) {
    TRY(check_driver_knows_object(check));
    if (check->parameter->kind == CLPOOL_PARAMETER_SAMPLER)
        return CLPOOL_OK;
    return check_with_driver(check, (const void *)&check->argument->resolved.object);
}

static clpool_status check_image(const struct check *check) {
    TRY(check_driver_knows_object(check));
    struct argument *argument = check->argument;
    argument->window = view_of(&argument->resolved);
    argument->access = check->parameter->access;
    const clpool_image_format *format = argument->window.buffer->format;
    if (check->parameter->kind == (format->depth ? CLPOOL_PARAMETER_IMAGE_2D : CLPOOL_PARAMETER_IMAGE_3D))
        return FAIL(check->error, CLPOOL_ERROR_TYPE, "the parameter is %s, but the image (%s) is %s",
                    check->parameter->type_name, image_format_name(format).text, format->depth ? "3D" : "2D");
    return CLPOOL_OK;
}

static clpool_status check_offset(const struct check *check) {
    static const uint64_t most_for[] = {[CLPOOL_INT] = INT32_MAX,
                                        [CLPOOL_UINT] = UINT32_MAX,
                                        [CLPOOL_LONG] = INT64_MAX,
                                        [CLPOOL_ULONG] = UINT64_MAX};
    struct argument *argument = check->argument;
    clpool_type type = check->parameter->type;
    if (type >= COUNT_OF(most_for) || !most_for[type])
        return FAIL(check->error, CLPOOL_ERROR_TYPE,
                    "a view's offset needs an int, uint, long or ulong, not %s",
                    parameter_type_name(check->parameter));
    uint64_t element = type_size(argument->resolved.type);
    argument->bytes = type_size(type);
    argument->offset = argument->resolved.offset / element;
    if (argument->resolved.offset % element)
        return FAIL(check->error, CLPOOL_ERROR_RANGE,
                    "the view does not start at a whole number of its elements");
    if (argument->offset > most_for[type])
        return FAIL(check->error, CLPOOL_ERROR_RANGE, "the view's offset of %" PRIu64 " does not fit %s",
                    argument->offset, check->parameter->type_name);
    return CLPOOL_OK;
}

static clpool_status check_unused_fields(const struct check *check) {
    ASSERT(is_known_kind(check->argument->given.kind));
    static const char *const names[] = {"access", "type", "flags", "handle", "data", "count"};
    const clpool_arg *given = &check->argument->given;
    uint32_t set = (given->access ? ACCESS : 0) | (given->type ? TYPE : 0) | (given->flags ? FLAGS : 0) |
                   (given->handle ? HANDLE : 0) | (given->data ? DATA : 0) | (given->count ? COUNT : 0);
    uint32_t stray = set & ~kinds[given->kind].fields;
    if (stray)
        return FAIL(check->error, CLPOOL_ERROR_ARGUMENT, "`%s` must be zero when the argument is %s",
                    names[__builtin_ctz(stray)], kinds[given->kind].name);
    return CLPOOL_OK;
}

/* A typedef of which nothing was learnt may be a sampler's. One that is a sampler's also takes the bytes of a
 * cl_sampler as a value, which is all that it took in release 1.0. */
static bool may_be_sampler(const clpool_arg *given, const clpool_parameter_info *parameter) {
    if (given->kind == CLPOOL_ARG_SAMPLER)
        return parameter->kind == CLPOOL_PARAMETER_VALUE && !parameter->element_bytes;
    return given->kind == CLPOOL_ARG_VALUE && parameter->kind == CLPOOL_PARAMETER_SAMPLER &&
           (given->type == CLPOOL_RECORD_OF(sizeof(cl_sampler)) || given->type == CLPOOL_ULONG) &&
           !respelling_is_plain(parameter);
}

static clpool_status check_form(const struct check *check) {
    const clpool_arg *given = &check->argument->given;
    if (!is_known_kind(given->kind))
        return FAIL(check->error, CLPOOL_ERROR_ARGUMENT, "%" PRIu32 " is not a kind of argument",
                    given->kind);
    if (given->access > CLPOOL_READ_WRITE)
        return FAIL(check->error, CLPOOL_ERROR_ARGUMENT, "%" PRIu32 " is not a kind of access",
                    given->access);
    if ((kinds[given->kind].fits | KIND(UNKNOWN)) >> check->parameter->kind & 1 ||
        may_be_sampler(given, check->parameter))
        return check_unused_fields(check);
    static const char *const spaces[CLPOOL_PARAMETER_SAMPLER + 1] = {[CLPOOL_PARAMETER_GLOBAL] = "global ",
                                                                     [CLPOOL_PARAMETER_CONSTANT] =
                                                                         "constant ",
                                                                     [CLPOOL_PARAMETER_LOCAL] = "local "};
    const char *space = spaces[check->parameter->kind];
    return FAIL(check->error, CLPOOL_ERROR_TYPE, "the parameter is %s%s, but the argument is %s",
                space ? space : "", check->parameter->type_name, kinds[given->kind].name);
}

/* This is the usual argument, which has nothing that check_form could refuse. */
static bool is_plain_buffer(const clpool_arg *given, const clpool_parameter_info *parameter) {
    return given->kind == CLPOOL_ARG_BUFFER && parameter->kind == CLPOOL_PARAMETER_GLOBAL &&
           given->access <= CLPOOL_READ_WRITE &&
           !(given->type | given->flags | (uintptr_t)given->data | given->count);
}

static clpool_status check_alone(const struct check *check, uint64_t *local_bytes) {
    struct argument *argument = check->argument;
    argument->window = (struct view){0};
    argument->needs_sub_buffer = false;
    argument->bytes = sizeof(cl_mem);
    if (USUALLY(is_plain_buffer(&argument->given, check->parameter)))
        return check_buffer(check);
    TRY(check_form(check));
    switch (argument->given.kind) {
    case CLPOOL_ARG_BUFFER:
    case CLPOOL_ARG_PARENT:
        return check_buffer(check);
    case CLPOOL_ARG_HOST:
        return check_host_array(check);
    case CLPOOL_ARG_VALUE:
        return check_value(check);
    case CLPOOL_ARG_LOCAL:
        return check_local(check, local_bytes);
    case CLPOOL_ARG_IMAGE:
        return check_image(check);
    case CLPOOL_ARG_OFFSET:
        return check_offset(check);
    case CLPOOL_ARG_SAMPLER:
        return check_sampler(check);
    default:
        return CLPOOL_OK;
    }
}

/* OpenCL leaves it undefined to write through one of two objects that share memory. */
static clpool_status check_view_against(const struct check *check, struct argument *other, const char *name) {
    const struct view *mine = &check->argument->window;
    const struct view *theirs = &other->window;
    ASSERT(mine->offset > 0);
    bool is_same = mine->offset == theirs->offset && mine->bytes == theirs->bytes;
    if (!theirs->buffer || !buffers_share_memory(mine->buffer, theirs->buffer) || is_same ||
        !((check->argument->access | other->access) & CLPOOL_WRITE))
        return CLPOOL_OK;
    if (ranges_overlap(mine->offset, mine->bytes, theirs->offset, theirs->bytes))
        return FAIL(
            check->error, CLPOOL_ERROR_RANGE,
            "the view overlaps argument %s, and one of them is written; pass parents and offsets instead",
            name);
    other->needs_sub_buffer = theirs->bytes > 0;
    return CLPOOL_OK;
}

static clpool_status check_overlaps(const struct check *check, struct argument *all) {
    const struct argument *argument = check->argument;
    const struct host_array *host = &argument->host;
    bool is_inner_view = argument->needs_sub_buffer && argument->window.offset;
    for (uint32_t i = 0; is_inner_view && i < check->kernel->compiled.parameter_count; i++)
        TRY(check_view_against(check, &all[i], check->kernel->parameters[i].name));
    for (uint32_t i = 0; argument_is_output(argument) && i < check->index; i++)
        if (argument_is_output(&all[i]) && ranges_overlap((uintptr_t)host->address, host->bytes,
                                                          (uintptr_t)all[i].host.address, all[i].host.bytes))
            return FAIL(check->error, CLPOOL_ERROR_RANGE, "the output array overlaps that of argument %s",
                        check->kernel->parameters[i].name);
    return CLPOOL_OK;
}

static bool begins_memory_of(const struct view *window, const struct buffer *buffer) {
    return window->buffer && !window->offset && window->bytes && buffers_share_memory(window->buffer, buffer);
}

/* Windows at the start of a buffer may overlap, because the kernel gets one pointer for them all. So if one
 * needs a sub-buffer, all get that of the longest. One in constant memory may not grow, and need not, since
 * it cannot see the kernel's writes. */
static void share_sub_buffer(const struct kernel *kernel, struct argument *all, const struct buffer *buffer) {
    uint64_t longest = 0;
    for (uint32_t i = 0; i < kernel->compiled.parameter_count; i++)
        if (begins_memory_of(&all[i].window, buffer))
            longest = larger(longest, all[i].window.bytes);
    for (uint32_t i = 0; i < kernel->compiled.parameter_count; i++) {
        if (!begins_memory_of(&all[i].window, buffer))
            continue;
        all[i].needs_sub_buffer = true;
        if (kernel->parameters[i].kind != CLPOOL_PARAMETER_CONSTANT)
            all[i].window.bytes = longest;
    }
}

clpool_status arguments_check(const struct recording *recording, struct argument *arguments) {
    struct kernel *kernel = recording->kernel;
    uint32_t count = kernel->compiled.parameter_count;
    uint64_t local_bytes = kernel->compiled.local_bytes;
    bool may_overlap = false;
    for (uint32_t i = 0; i < count; i++) {
        struct check check = {recording->device,      kernel,        i,
                              &kernel->parameters[i], &arguments[i], recording->error};
        clpool_status status = check_alone(&check, &local_bytes);
        if (status != CLPOOL_OK)
            return recording_blame(recording, (int32_t)i, status);
        may_overlap |= arguments[i].needs_sub_buffer || argument_is_output(&arguments[i]);
    }
    for (uint32_t i = 0; i < count && may_overlap; i++) {
        struct check check = {recording->device,      kernel,        i,
                              &kernel->parameters[i], &arguments[i], recording->error};
        TRY(recording_blame(recording, (int32_t)i, check_overlaps(&check, arguments)));
    }
    for (uint32_t i = 0; i < count && may_overlap; i++)
        if (arguments[i].needs_sub_buffer && !arguments[i].window.offset)
            share_sub_buffer(kernel, arguments, arguments[i].window.buffer);
    return CLPOOL_OK;
}
