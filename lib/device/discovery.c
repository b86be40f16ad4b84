#include "lib/device/discovery.h"

#include "lib/base/basics.h"
#include "lib/base/host_alloc.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/device/signal_handlers.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_PLATFORMS = 32, MAX_DEVICES = 256, PLATFORM_NOT_FOUND = -1001, LONGEST_PROPERTY = 2048 };
enum { DEVICE_IL_VERSION = 0x105B };

static const char *const kind_names[] = {[CLPOOL_DEVICE_CPU] = "cpu",
                                         [CLPOOL_DEVICE_GPU] = "gpu",
                                         [CLPOOL_DEVICE_ACCELERATOR] = "accelerator",
                                         [CLPOOL_DEVICE_OTHER] = "other"};

cl_int discovery_query(cl_device_id id, const struct device_query *queries, size_t count) {
    cl_int code = CL_SUCCESS;
    for (size_t i = 0; i < count && code == CL_SUCCESS; i++)
        code = clGetDeviceInfo(id, queries[i].property, queries[i].bytes, queries[i].value, NULL);
    return code;
}

cl_int discovery_text(cl_device_id id, cl_device_info property, char *text) {
    char whole[LONGEST_PROPERTY] = "";
    cl_int code = clGetDeviceInfo(id, property, sizeof whole - 1, whole, NULL);
    text_copy(text, CLPOOL_MAX_NAME, whole);
    return code;
}

static uint32_t kind_of(cl_device_type type) {
    if (type & CL_DEVICE_TYPE_GPU)
        return CLPOOL_DEVICE_GPU;
    if (type & CL_DEVICE_TYPE_CPU)
        return CLPOOL_DEVICE_CPU;
    return type & CL_DEVICE_TYPE_ACCELERATOR ? CLPOOL_DEVICE_ACCELERATOR : CLPOOL_DEVICE_OTHER;
}

static bool lists_word(const char *list, const char *word) {
    size_t length = strlen(word);
    for (const char *at = list; (at = strstr(at, word)); at += length)
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

clpool_status discovery_has_extension(cl_device_id id, const char *name, uint32_t *has, clpool_error *error) {
    size_t bytes = 0;
    const char *what = "listing the device's extensions";
    TRY(driver_check(error, clGetDeviceInfo(id, CL_DEVICE_EXTENSIONS, 0, NULL, &bytes), what));
    char *list = host_alloc(bytes + 1);
    if (!list)
        return FAIL_HOST_MEMORY(error, "the device's extensions");
    cl_int code = clGetDeviceInfo(id, CL_DEVICE_EXTENSIONS, bytes, list, NULL);
    *has = lists_word(list, name);
    host_free(list);
    return driver_check(error, code, what);
}

/* Before OpenCL 2.1 a driver knows this query only with cl_khr_il_program, and otherwise refuses it. */
static clpool_status read_spirv_support(clpool_device_info *info, clpool_error *error) {
    char versions[CLPOOL_MAX_NAME];
    cl_int code = discovery_text(info->id, DEVICE_IL_VERSION, versions);
    info->has_spirv = strstr(versions, "SPIR-V") != NULL;
    bool is_unknown = code == CL_INVALID_VALUE || code == CL_INVALID_OPERATION;
    return driver_check(error, is_unknown ? CL_SUCCESS : code, "asking whether the device takes SPIR-V");
}

clpool_status discovery_describe(cl_device_id id, clpool_device_info *info, clpool_error *error) {
    *info = (clpool_device_info){.size = sizeof *info, .id = id};
    cl_device_type type;
    cl_platform_id platform;
    cl_uint alignment_bits;
    size_t group_size;
    char platform_name[LONGEST_PROPERTY] = "";
    const struct device_query queries[] = {
        {CL_DEVICE_TYPE, sizeof type, &type},
        {CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform},
        {CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof alignment_bits, &alignment_bits},
        {CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof(cl_bool), &info->shares_host_memory},
        {CL_DEVICE_IMAGE_SUPPORT, sizeof(cl_bool), &info->has_images},
        {CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(cl_ulong), &info->memory_bytes},
        {CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof(cl_ulong), &info->max_buffer_bytes},
        {CL_DEVICE_MAX_COMPUTE_UNITS, sizeof(cl_uint), &info->compute_units},
        {CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong), &info->local_bytes},
        {CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, sizeof(cl_ulong), &info->constant_bytes},
        {CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof group_size, &group_size},
    };
    const char *what = "describing the device";
    TRY(driver_check(error, discovery_query(id, queries, COUNT_OF(queries)), what));
    TRY(driver_check(error, discovery_text(id, CL_DEVICE_NAME, info->name), what));
    TRY(driver_check(error, discovery_text(id, CL_DRIVER_VERSION, info->driver), what));
    TRY(driver_check(
        error, clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name - 1, platform_name, NULL),
        what));
    text_copy(info->platform, sizeof info->platform, platform_name);
    info->kind = kind_of(type);
    info->shares_host_memory = info->shares_host_memory || info->kind == CLPOOL_DEVICE_CPU;
    info->alignment_bytes = larger(1, alignment_bits / 8);
    info->max_group_size = group_size;
    TRY(discovery_has_extension(id, "cl_khr_fp64", &info->has_double, error));
    TRY(discovery_has_extension(id, "cl_khr_fp16", &info->has_half, error));
    return read_spirv_support(info, error);
}

/* One broken driver must not hide the others' devices, so its error counts only if there are none. */
static cl_int find_ids(cl_device_id *ids, cl_uint *count) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    cl_int failure = clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    if (failure != CL_SUCCESS)
        return failure == PLATFORM_NOT_FOUND ? CL_SUCCESS : failure;
    for (cl_uint i = 0; i < smaller(platform_count, MAX_PLATFORMS) && *count < MAX_DEVICES; i++) {
        cl_uint found = 0;
        cl_int code =
            clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MAX_DEVICES - *count, ids + *count, &found);
        if (code == CL_SUCCESS)
            *count = (cl_uint)smaller(*count + found, MAX_DEVICES);
        else if (code != CL_DEVICE_NOT_FOUND)
            failure = code;
    }
    return *count ? CL_SUCCESS : failure;
}

clpool_status discovery_list(struct device_list *list, clpool_error *error) {
    /* PoCL reports no device to a thread that asks while another is still setting it up. */
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    cl_device_id ids[MAX_DEVICES];
    cl_uint count = 0;
    process_watch_forks();
    pthread_mutex_lock(&one_at_a_time);
    struct signal_handlers handlers;
    signal_handlers_save(&handlers);
    cl_int code = find_ids(ids, &count);
    signal_handlers_reclaim(&handlers);
    pthread_mutex_unlock(&one_at_a_time);
    TRY(driver_check(error, code, "listing the OpenCL devices"));
    *list = (struct device_list){host_alloc(count * sizeof *list->devices), count};
    if (!list->devices)
        return FAIL_HOST_MEMORY(error, "the list of devices");
    clpool_status status = CLPOOL_OK;
    for (cl_uint i = 0; i < count && status == CLPOOL_OK; i++)
        status = discovery_describe(ids[i], &list->devices[i], error);
    if (status != CLPOOL_OK)
        host_free(list->devices);
    return status;
}

bool discovery_is_too_old(const char *version) {
    return strstr(version, "OpenCL 1.0 ") || strstr(version, "OpenCL 1.1 ");
}

/* A device that cannot be opened is chosen only if nothing else matches, so that the error says why. */
static int merit(const clpool_device_info *device) {
    char version[CLPOOL_MAX_NAME];
    if (discovery_text(device->id, CL_DEVICE_VERSION, version) == CL_SUCCESS && discovery_is_too_old(version))
        return -1;
    if (device->kind == CLPOOL_DEVICE_GPU)
        return device->shares_host_memory ? 3 : 4;
    return device->kind == CLPOOL_DEVICE_ACCELERATOR ? 2 : device->kind == CLPOOL_DEVICE_CPU;
}

static bool matches(const char *wish, const clpool_device_info *device, uint32_t index) {
    if (!wish)
        return true;
    for (uint32_t kind = CLPOOL_DEVICE_CPU; kind < COUNT_OF(kind_names); kind++)
        if (strcasecmp(wish, kind_names[kind]) == 0)
            return device->kind == kind;
    /* A longer number, such as 4090, is part of a name. */
    size_t digits = strspn(wish, "0123456789");
    if (!wish[digits] && digits <= 2)
        return strtoul(wish, NULL, 10) == index;
    return strcasestr(device->name, wish) || strcasestr(device->platform, wish);
}

static clpool_status refuse_wish(const char *wish, const struct device_list *list, clpool_error *error) {
    if (!list->count)
        return FAIL(error, CLPOOL_ERROR_NO_DEVICE,
                    "no OpenCL device was found: install your GPU's OpenCL driver, or PoCL to run on the CPU "
                    "(Debian and Ubuntu: apt install pocl-opencl-icd)");
    char listed[CLPOOL_MAX_MESSAGE / 2];
    struct text text = text_into(listed, sizeof listed);
    for (uint32_t i = 0; i < list->count; i++)
        text_add(&text, "\n  %u: %s (%s, %s)", i, list->devices[i].name, kind_names[list->devices[i].kind],
                 list->devices[i].platform);
    return FAIL(error, CLPOOL_ERROR_NO_DEVICE,
                "no OpenCL device matches \"%s\"; give gpu, cpu, accelerator, an index or part of a name:%s",
                wish, listed);
}

clpool_status discovery_choose(const char *wish, cl_device_id *id, clpool_error *error) {
    struct device_list list;
    TRY(discovery_list(&list, error));
    uint32_t best = list.count;
    for (uint32_t i = 0; i < list.count; i++)
        if (matches(wish, &list.devices[i], i) &&
            (best == list.count || merit(&list.devices[i]) > merit(&list.devices[best])))
            best = i;
    clpool_status status = best < list.count ? CLPOOL_OK : refuse_wish(wish, &list, error);
    *id = best < list.count ? list.devices[best].id : NULL;
    host_free(list.devices);
    return status;
}
