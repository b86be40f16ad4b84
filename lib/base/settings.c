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
static const char *const variables[] = {"CLPOOL_BUDGET",
                                        "CLPOOL_CACHE",
                                        "CLPOOL_DEBUG",
                                        "CLPOOL_DEVICE",
                                        "CLPOOL_LIBRARY",
                                        "CLPOOL_REGISTERED_BUDGET",
                                        "CLPOOL_RING",
                                        "CLPOOL_SPILL_BUDGET",
                                        "CLPOOL_STAGING_BUDGET",
                                        "CLPOOL_STREAMS",
                                        "CLPOOL_TIMING",
                                        "CLPOOL_TRACE",
                                        "CLPOOL_TRACE_ALLOCATIONS",
                                        "CLPOOL_TRANSFER",
                                        "CLPOOL_TRIM_DELAY",
                                        "CLPOOL_WORKERS",
                                        NULL};
static const char *const debug_modes[] = {"leaks", "guard", "poison", "lent",
                                          NULL}; /* The index is the bit. */
static const char *const transfer_paths[] = {"auto",   "staged",  "direct", "pinned",
                                             "merged", "wrapped", NULL}; /* The index is the value. */

static const char *const words_for_off[] = {"off", "none", "0", "no", "false", NULL};
static const char *const words_for_on[] = {"on", "1", "yes", "true", NULL};

#define BLANKS " \t\r\n\v\f"

/* No word or number is as long as this, so one that has been cut to it is refused. */
enum { WORD_BYTES = 128 };

/* Copies the value, which may be null, without the blanks around it. Returns its whole length. */
static size_t trim(char *to, size_t capacity, const char *value) {
    const char *start = value ? value + strspn(value, BLANKS) : "";
    size_t length = strlen(start);
    while (length > 0 && strchr(BLANKS, start[length - 1]))
        length--;
    (void)snprintf(to, smaller(capacity, length + 1), "%s", start);
    return length;
}

/* Returns whether the variable has a value. */
static bool read_word(const char *name, char word[WORD_BYTES]) {
    return trim(word, WORD_BYTES, getenv(name)) > 0;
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

static bool means_off(const char *word) {
    return find_word(word, strlen(word), words_for_off) >= 0;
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
    char word[WORD_BYTES];
    const char *at = getenv("CLPOOL_DEBUG");
    if (!at || !read_word("CLPOOL_DEBUG", word) || means_off(word))
        return CLPOOL_OK;
    while (*(at += strspn(at, "," BLANKS))) {
        size_t length = strcspn(at, "," BLANKS);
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
    char value[WORD_BYTES];
    if (*transfer || !read_word("CLPOOL_TRANSFER", value))
        return CLPOOL_OK;
    int path = find_word(value, strlen(value), transfer_paths);
    if (path < 0)
        return refuse_word("CLPOOL_TRANSFER path", value, strlen(value), transfer_paths, error);
    *transfer = (uint32_t)path;
    return CLPOOL_OK;
}

static clpool_status read_timing(uint64_t *timing, clpool_error *error) {
    char value[WORD_BYTES];
    if (*timing > 1)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "`timing` is %" PRIu64 ", but must be 0 or 1", *timing);
    if (*timing || !read_word("CLPOOL_TIMING", value) || means_off(value))
        return CLPOOL_OK;
    if (find_word(value, strlen(value), words_for_on) < 0)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "CLPOOL_TIMING is \"%s\"; give \"on\" or \"off\"", value);
    *timing = 1;
    return CLPOOL_OK;
}

/* Returns 0 for an unknown unit. K, M, G and T are powers of 1024, with or without "B" or "iB". */
static uint64_t unit_bytes(const char *unit) {
    static const char prefixes[] = "KMGT";
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    const char *rest = unit + (prefix != NULL);
    if (*rest && strcasecmp(rest, "B") != 0 && (!prefix || strcasecmp(rest, "iB") != 0))
        return 0;
    return prefix ? KIB << 10 * (prefix - prefixes) : 1;
}

/* A size is so many bytes, or else so many percent. */
struct size {
    uint64_t bytes;
    double percent;
};

/* Returns zeros for what is no size. The digits are read as integers, since strtod follows the locale. */
static struct size parse_size(const char *value) {
    char *rest;
    if (!isdigit((unsigned char)*value))
        return (struct size){0};
    uint64_t whole = strtoull(value, &rest, 10);
    double fraction = 0;
    if (*rest == '.') {
        double scale = 1;
        for (rest++; isdigit((unsigned char)*rest); rest++)
            fraction += (*rest - '0') / (scale *= 10);
    }
    rest += strspn(rest, BLANKS);
    double percent = (double)whole + fraction;
    if (strcmp(rest, "%") == 0)
        return (struct size){.percent = percent <= 100 ? percent : 0};
    uint64_t unit = unit_bytes(rest);
    uint64_t bytes = saturating_add(saturating_multiply(whole, unit), (uint64_t)(fraction * (double)unit));
    return (struct size){.bytes = bytes == UINT64_MAX || (unit == 1 && fraction > 0) ? 0 : bytes};
}

/* Leaves `size` as it is if it has bytes already, or if the variable is not set. */
static clpool_status read_size(const char *name, struct size *size, clpool_error *error) {
    char value[WORD_BYTES];
    if (size->bytes || !read_word(name, value))
        return CLPOOL_OK;
    *size = parse_size(value);
    if (!size->bytes && size->percent <= 0)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "%s is \"%s\"; give a size above 0, such as 65536, 512M, 1.5G or 50%%", name, value);
    return CLPOOL_OK;
}

uint64_t settings_percent_of(double percent, uint64_t bytes) {
    return larger(1, (uint64_t)((double)bytes * percent / 100));
}

static clpool_status read_host_bytes(const char *name, struct size fallback, uint64_t *bytes,
                                     clpool_error *error) {
    struct size size = {.bytes = *bytes};
    TRY(read_size(name, &size, error));
    if (!size.bytes && size.percent <= 0)
        size = fallback;
    *bytes = size.percent > 0 ? settings_percent_of(size.percent, process_host_memory()) : size.bytes;
    return CLPOOL_OK;
}

static clpool_status read_sizes(struct settings *settings, clpool_error *error) {
    clpool_config *config = &settings->config;
    char spill[WORD_BYTES];
    struct size budget = {config->budget, 90};
    TRY(read_size("CLPOOL_BUDGET", &budget, error));
    config->budget = budget.bytes;
    settings->budget_percent = budget.percent;
    TRY(read_host_bytes("CLPOOL_STAGING_BUDGET", (struct size){.percent = 25}, &config->staging_budget,
                        error));
    TRY(read_host_bytes("CLPOOL_REGISTERED_BUDGET", (struct size){.percent = 50}, &config->registered_budget,
                        error));
    if (read_word("CLPOOL_SPILL_BUDGET", spill) && !means_off(spill))
        TRY(read_host_bytes("CLPOOL_SPILL_BUDGET", (struct size){0}, &config->spill_budget, error));
    TRY(read_host_bytes("CLPOOL_RING", (struct size){.bytes = 64 * MIB}, &config->ring_bytes, error));
    if (config->ring_bytes < LEAST_RING_BYTES)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "a ring of %" PRIu64 " bytes is below the least, %" PRIu64,
                    config->ring_bytes, LEAST_RING_BYTES);
    return CLPOOL_OK;
}

/* Leaves `count` as it is if that is set already, or if the variable is not. */
static clpool_status read_count(const char *name, uint64_t most, uint64_t *count, clpool_error *error) {
    char value[WORD_BYTES];
    if (*count || !read_word(name, value))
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

/* A delay of 0 could as well mean "at once", and so is refused. */
static clpool_status read_trim_delay(uint64_t *milliseconds, clpool_error *error) {
    char value[WORD_BYTES];
    if (read_word("CLPOOL_TRIM_DELAY", value) && !*milliseconds && means_off(value) && *value != '0')
        *milliseconds = CLPOOL_FOREVER;
    if (read_count("CLPOOL_TRIM_DELAY", LONGEST_TRIM_DELAY_MS, milliseconds, NULL) != CLPOOL_OK)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "CLPOOL_TRIM_DELAY is \"%s\"; give a number of milliseconds from 1 to %d, or \"off\"",
                    value, LONGEST_TRIM_DELAY_MS);
    *milliseconds = *milliseconds ? *milliseconds : DEFAULT_TRIM_DELAY_MS;
    return CLPOOL_OK;
}

/* Points `field` at its own value or else the variable's, which is kept in `store`, or at nothing. */
static clpool_status read_text(const char *name, const char **field, char store[PATH_MAX], bool *is_variable,
                               clpool_error *error) {
    size_t length = trim(store, PATH_MAX, *field);
    if (is_variable)
        *is_variable = length == 0;
    if (length == 0)
        length = trim(store, PATH_MAX, getenv(name));
    *field = length ? store : NULL;
    if (length >= PATH_MAX)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the setting %s has %zu bytes, more than the limit of %d",
                    name, length, PATH_MAX - 1);
    return CLPOOL_OK;
}

static clpool_status read_texts(struct settings *settings, clpool_error *error) {
    clpool_config *config = &settings->config;
    if (config->device && (config->device_id || config->context))
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "give either `device`, or `device_id` and `context`, not both");
    TRY(read_text("CLPOOL_DEVICE", &config->device, settings->device, NULL, error));
    TRY(read_text("CLPOOL_CACHE", &config->cache, settings->cache, NULL, error));
    TRY(read_text("CLPOOL_TRACE", &config->trace, settings->trace, &settings->trace_is_variable, error));
    TRY(read_text("CLPOOL_TRACE_ALLOCATIONS", &config->allocation_trace, settings->allocation_trace,
                  &settings->allocation_trace_is_variable, error));
    if (means_off(settings->trace))
        config->trace = NULL;
    if (means_off(settings->allocation_trace))
        config->allocation_trace = NULL;
    return CLPOOL_OK;
}

clpool_status settings_complete(struct settings *settings, clpool_error *error) {
    clpool_config *config = &settings->config;
    TRY(check_variable_names(error));
    TRY(read_debug(&config->debug, error));
    TRY(read_transfer(&config->transfer, error));
    TRY(read_timing(&config->timing, error));
    TRY(read_workers(&config->workers, error));
    TRY(read_streams(&config->compute_streams, error));
    TRY(read_sizes(settings, error));
    TRY(read_trim_delay(&config->trim_delay_ms, error));
    if (!config->max_operations)
        config->max_operations = 4096;
    if (!config->max_copied_bytes)
        config->max_copied_bytes = 256 * MIB;
    return read_texts(settings, error);
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

clpool_status settings_cache_folder(const clpool_config *config, char **folder, clpool_error *error) {
    const char *base = config->cache;
    const char *below = "";
    if (!base && (base = variable("XDG_CACHE_HOME")))
        below = "/clpool";
    if (!base && (base = variable("HOME")))
        below = "/.cache/clpool";
    *folder = NULL;
    if (!base || means_off(base))
        return CLPOOL_OK;
    size_t bytes = strlen(base) + strlen(below) + 1;
    *folder = host_alloc(bytes);
    if (!*folder)
        return FAIL_HOST_MEMORY(error, "the cache folder's name");
    (void)snprintf(*folder, bytes, "%s%s", base, below);
    return CLPOOL_OK;
}
