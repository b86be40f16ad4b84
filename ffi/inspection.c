/* Statistics, the validator and leak checks. */
#include "ffi/call.h"
#include "lib/inspect/statistics.h"
#include "lib/inspect/validate.h"
#include "lib/pool/leaks.h"

#include <inttypes.h>

clpool_status clpool_pool_stats(clpool_pool *pool, clpool_stats *stats, clpool_error *error) {
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_RECORD, NULL, error));
    clpool_stats found = statistics_read(call.pool);
    return call_leave(&call, descriptor_give(stats, &found, SIZES_OF(clpool_stats), "stats", error));
}

static clpool_status list_classes(struct pool *pool, clpool_class_stats *classes, uint32_t capacity,
                                  uint32_t stride, uint32_t *count, clpool_error *error) {
    struct array array;
    TRY(require_pointer(count, "count", error));
    TRY(array_open(&array, classes, capacity, stride, SIZES_OF(clpool_class_stats), "classes", error));
    clpool_class_stats found;
    *count = 0;
    for (uint32_t next = 0; statistics_next_class(pool, &next, &found); ++*count)
        if (*count < capacity)
            array_write(&array, *count, &found);
    return CLPOOL_OK;
}

clpool_status clpool_pool_class_stats(clpool_pool *pool, clpool_class_stats *classes, uint32_t capacity,
                                      uint32_t stride, uint32_t *count, clpool_error *error) {
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_RECORD, NULL, error));
    return call_leave(&call, list_classes(call.pool, classes, capacity, stride, count, error));
}

clpool_status clpool_pool_stats_json(clpool_pool *pool, char *text, uint64_t capacity, uint64_t *length,
                                     clpool_error *error) {
    struct text json;
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_RECORD, NULL, error));
    clpool_status status = text_open(&json, text, capacity, error);
    if (status == CLPOOL_OK)
        status = statistics_write_json(call.pool, &json, error);
    if (status == CLPOOL_OK && length)
        *length = json.length;
    return call_leave(&call, status);
}

clpool_status clpool_pool_validate(clpool_pool *pool, clpool_error *error) {
    struct call call;
    TRY(call_enter(&call, pool, HANDLE_POOL, NEED_RECORD, NULL, error));
    return call_leave(&call, validate_pool(call.pool, error));
}

uint64_t clpool_leak_checkpoint(void) {
    return atomic_fetch_add(&handle_checkpoint, 1) + 1;
}

static clpool_status survey_leaks(clpool_pool *pool, struct leak_survey *survey, clpool_error *error) {
    struct call call;
    call.pool = NULL;
    TRY(pool ? call_enter(&call, pool, HANDLE_POOL, NEED_RECORD, NULL, error) : require_unforked(error));
    leaks_survey(call.pool, survey);
    return call_leave(&call, CLPOOL_OK);
}

clpool_status clpool_leak_check(clpool_pool *pool, uint64_t since, clpool_leaks *leaks, clpool_error *error) {
    char report[CLPOOL_MAX_MESSAGE];
    struct leak_survey survey = {.since = since, .report = text_into(report, sizeof report)};
    TRY(survey_leaks(pool, &survey, error));
    const uint64_t *counts = survey.counts;
    clpool_leaks found = {.pools = counts[HANDLE_POOL],
                          .buffers = counts[HANDLE_BUFFER],
                          .images = counts[HANDLE_IMAGE],
                          .samplers = counts[HANDLE_SAMPLER],
                          .staging_regions = counts[HANDLE_STAGING],
                          .kernels = counts[HANDLE_KERNEL],
                          .operations = counts[HANDLE_OPERATION],
                          .mappings = counts[HANDLE_MAPPING],
                          .loans = counts[HANDLE_LOAN],
                          .tokens = counts[HANDLE_TOKEN],
                          .registrations = counts[HANDLE_REGISTRATION],
                          .mems = counts[HANDLE_MEM]};
    if (leaks)
        TRY(descriptor_give(leaks, &found, SIZES_OF(clpool_leaks), "leaks", error));
    return survey.total ? FAIL(error, CLPOOL_ERROR_LEAK, "%" PRIu64 " still live:\n%s", survey.total, report)
                        : CLPOOL_OK;
}

clpool_status clpool_leak_report(clpool_pool *pool, uint64_t since, char *text, uint64_t capacity,
                                 uint64_t *length, clpool_error *error) {
    struct leak_survey survey = {.since = since};
    TRY(text_open(&survey.report, text, capacity, error));
    TRY(survey_leaks(pool, &survey, error));
    if (length)
        *length = survey.report.length;
    return CLPOOL_OK;
}
