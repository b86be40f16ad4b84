#include "lib/base/settings.h"

#include "lib/base/basics.h"
#include "lib/base/host_alloc.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define LEAST_RING_BYTES (64 * KIB)
enum { DEFAULT_COMPUTE_STREAMS = 8, DEFAULT_TRIM_DELAY_MS = 4000, LONGEST_TRIM_DELAY_MS = 1000000000 };

/* Each list ends in null. CLPOOL_LIBRARY is read by the bindings. */
static const char *const variables[] = {"CLPOOL_BUDGET",         "CLPOOL_CACHE",
                                        "CLPOOL_DEBUG",          "CLPOOL_DEVICE",
                                        "CLPOOL_LIBRARY",        "CLPOOL_REGISTERED_BUDGET",
                                        "CLPOOL_RING",           "CLPOOL_SPILL_BUDGET",
                                        "CLPOOL_STAGING_BUDGET", "CLPOOL_STREAMS",
                                        "CLPOOL_TRACE",          "CLPOOL_TRACE_ALLOCATIONS",
                                        "CLPOOL_TRANSFER",       "CLPOOL_TRIM_DELAY",
                                        "CLPOOL_WORKERS",        NULL};
static const char *const debug_modes[] = {"leaks", "guard", "poison", "lent",
                                          NULL}; /* The index is the bit. */
static const char *const transfer_paths[] = {"auto",   "staged",  "direct", "pinned",
                                             "merged", "wrapped", NULL}; /* The index is the value. */

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static clpool_status refuse_word(const char *what, const char *word, size_t length, const char *const *valid,
                                 clpool_error *error) {
    char listed[256];
    struct text list = text_into(listed, sizeof listed);
    for (size_t i = 0; valid[i]; i++)
        text_add(&list, "%s%s", i ? ", " : "", valid[i]);
    return FAIL(error, CLPOOL_ERROR_ARGUMENT, "unknown %s \"%.*s\"; the valid ones are %s", what, (int)length,
                word, listed);
}

static int find_word(const char *word, size_t length, const char *const *valid) {
    for (int i = 0; valid[i]; i++)
        if (strlen(valid[i]) == length && strncasecmp(word, valid[i], length) == 0)
            return i;
    return -1;
}

static size_t edit_distance(const char *name, size_t length, const char *valid) {
    size_t row[32];
    size_t width = strlen(valid);
    ASSERT(width < COUNT_OF(row));
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 1; i <= length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (toupper((unsigned char)name[i - 1]) != valid[j - 1]);
            diagonal = row[j];
            row[j] = smaller(replaced, smaller(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

/* Only near misses are refused: names such as CLPOOL_ROOT belong to people's build scripts. */
static bool is_misspelt(const char *name, size_t length) {
    bool near = false;
    for (size_t i = 0; variables[i]; i++) {
        size_t valid_length = strlen(variables[i]);
        bool shares_start = strncmp(name, variables[i], smaller(length, valid_length)) == 0;
        if (shares_start && length == valid_length)
            return false;
        near |= (shares_start && length >= strlen("CLPOOL_DEV")) ||
                edit_distance(name, length, variables[i]) <= 2;
    }
    return near;
}

static clpool_status check_variable_names(clpool_error *error) {
    for (char **entry = environ; entry && *entry; entry++) {
        size_t length = strcspn(*entry, "=");
        if (strncmp(*entry, "CLPOOL_", strlen("CLPOOL_")) == 0 && is_misspelt(*entry, length))
            return refuse_word("setting", *entry, length, variables, error);
    }
    return CLPOOL_OK;
}

static clpool_status read_debug(uint32_t *flags, clpool_error *error) {
    if (*flags >> (COUNT_OF(debug_modes) - 1))
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "unknown debug flags 0x%" PRIx32, *flags);
    const char *at = variable("CLPOOL_DEBUG");
    while (at && *(at += strspn(at, ", "))) {
        size_t length = strcspn(at, ", ");
        int mode = find_word(at, length, debug_modes);
        if (mode < 0)
            return refuse_word("CLPOOL_DEBUG mode", at, length, debug_modes, error);
        *flags |= 1U << mode;
        at += length;
    }
    return CLPOOL_OK;
}

static clpool_status read_transfer(uint32_t *transfer, clpool_error *error) {
    if (*transfer > CLPOOL_TRANSFER_WRAPPED)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "unknown transfer path %" PRIu32, *transfer);
    const char *value = variable("CLPOOL_TRANSFER");
    if (*transfer || !value)
        return CLPOOL_OK;
    int path = find_word(value, strlen(value), transfer_paths);
    if (path < 0)
        return refuse_word("CLPOOL_TRANSFER path", value, strlen(value), transfer_paths, error);
    *transfer = (uint32_t)path;
    return CLPOOL_OK;
}

/* Returns 0 for an unknown unit. K, M, G and T are powers of 1024, with or without "B" or "iB". */
static uint64_t unit_bytes(const char *unit) {
    static const char prefixes[] = "KMGT";
    unit += strspn(unit, " ");
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    const char *rest = unit + (prefix != NULL);
    if (*rest && strcasecmp(rest, "B") != 0 && (!prefix || strcasecmp(rest, "iB") != 0))
        return 0;
    return prefix ? KIB << 10 * (prefix - prefixes) : 1;
}

static clpool_status read_bytes(const char *name, uint64_t fallback, uint64_t *bytes, clpool_error *error) {
    const char *value = variable(name);
    if (*bytes || !value) {
        *bytes = *bytes ? *bytes : fallback;
        return CLPOOL_OK;
    }
    char *unit;
    uint64_t number = strtoull(value, &unit, 10);
    *bytes = saturating_multiply(number, unit_bytes(unit));
    if (!isdigit((unsigned char)*value) || *bytes == 0 || *bytes == UINT64_MAX)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "%s is \"%s\"; give a whole number of bytes above 0, with K, M, G or T if you like", name,
                    value);
    return CLPOOL_OK;
}

/* Leaves `count` as it is if that is set already, or if the variable is not. */
static clpool_status read_count(const char *name, uint64_t most, uint64_t *count, clpool_error *error) {
    const char *value = variable(name);
    if (*count || !value)
        return CLPOOL_OK;
    char *rest;
    *count = strtoull(value, &rest, 10);
    if (*rest || *count == 0 || *count > most)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "%s is \"%s\"; give a number from 1 to %" PRIu64, name,
                    value, most);
    return CLPOOL_OK;
}

static clpool_status read_workers(uint32_t *workers, clpool_error *error) {
    uint64_t count = *workers;
    TRY(read_count("CLPOOL_WORKERS", MAX_WORKERS, &count, error));
    if (count > MAX_WORKERS)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "%" PRIu64 " workers are more than the limit of %d", count,
                    MAX_WORKERS);
    *workers = (uint32_t)count;
    return CLPOOL_OK;
}

static clpool_status read_streams(uint64_t *streams, clpool_error *error) {
    TRY(read_count("CLPOOL_STREAMS", MAX_COMPUTE_STREAMS, streams, error));
    if (*streams > MAX_COMPUTE_STREAMS)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "`compute_streams` is %" PRIu64 ", more than the limit of %d", *streams,
                    MAX_COMPUTE_STREAMS);
    *streams = *streams ? *streams : DEFAULT_COMPUTE_STREAMS;
    return CLPOOL_OK;
}

static clpool_status read_trim_delay(uint64_t *milliseconds, clpool_error *error) {
    const char *value = variable("CLPOOL_TRIM_DELAY");
    if (!*milliseconds && value && strcasecmp(value, "off") == 0)
        *milliseconds = CLPOOL_FOREVER;
    if (read_count("CLPOOL_TRIM_DELAY", LONGEST_TRIM_DELAY_MS, milliseconds, NULL) != CLPOOL_OK)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "CLPOOL_TRIM_DELAY is \"%s\"; give a number of milliseconds from 1 to %d, or \"off\"",
                    value, LONGEST_TRIM_DELAY_MS);
    *milliseconds = *milliseconds ? *milliseconds : DEFAULT_TRIM_DELAY_MS;
    return CLPOOL_OK;
}

static const char *given_or_variable(const char *given, const char *name) {
    return given && *given ? given : variable(name);
}

clpool_status settings_complete(clpool_config *config, clpool_error *error) {
    TRY(check_variable_names(error));
    TRY(read_debug(&config->debug, error));
    TRY(read_transfer(&config->transfer, error));
    TRY(read_workers(&config->workers, error));
    TRY(read_streams(&config->compute_streams, error));
    TRY(read_bytes("CLPOOL_BUDGET", 0, &config->budget, error));
    TRY(read_bytes("CLPOOL_STAGING_BUDGET", process_host_memory() / 4, &config->staging_budget, error));
    TRY(read_bytes("CLPOOL_REGISTERED_BUDGET", process_host_memory() / 2, &config->registered_budget, error));
    TRY(read_bytes("CLPOOL_SPILL_BUDGET", 0, &config->spill_budget, error));
    TRY(read_trim_delay(&config->trim_delay_ms, error));
    TRY(read_bytes("CLPOOL_RING", 64 * MIB, &config->ring_bytes, error));
    if (config->ring_bytes < LEAST_RING_BYTES)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "a ring of %" PRIu64 " bytes is below the least, %" PRIu64,
                    config->ring_bytes, LEAST_RING_BYTES);
    if (config->device && (config->device_id || config->context))
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "give either `device`, or `device_id` and `context`, not both");
    if (!config->max_operations)
        config->max_operations = 4096;
    if (!config->max_copied_bytes)
        config->max_copied_bytes = 256 * MIB;
    config->device = given_or_variable(config->device, "CLPOOL_DEVICE");
    config->cache = given_or_variable(config->cache, "CLPOOL_CACHE");
    config->trace = given_or_variable(config->trace, "CLPOOL_TRACE");
    config->allocation_trace = given_or_variable(config->allocation_trace, "CLPOOL_TRACE_ALLOCATIONS");
    return CLPOOL_OK;
}

clpool_status settings_cache_folder(const clpool_config *config, char **folder, clpool_error *error) {
    const char *base = config->cache;
    const char *below = "";
    if (!base && (base = variable("XDG_CACHE_HOME")))
        below = "/clpool";
    if (!base && (base = variable("HOME")))
        below = "/.cache/clpool";
    *folder = NULL;
    if (!base || strcasecmp(base, "off") == 0)
        return CLPOOL_OK;
    size_t bytes = strlen(base) + strlen(below) + 1;
    *folder = host_alloc(bytes);
    if (!*folder)
        return FAIL_HOST_MEMORY(error, "the cache folder's name");
    (void)snprintf(*folder, bytes, "%s%s", base, below);
    return CLPOOL_OK;
}
