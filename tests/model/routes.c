/* The routes that host memory takes. Every one gives the same bytes, so only the statistics can show that a
 * run has tested the one that it asked for. */
#include "tests/model/model.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { SHARED, DISCRETE, STAGED, DIRECT, PINNED, MERGED, WRAPPED, ROUTES };

static const struct route routes[ROUTES] = {[SHARED] = {"auto", CLPOOL_TRANSFER_AUTO, false},
                                            [DISCRETE] = {"auto, discrete", CLPOOL_TRANSFER_AUTO, true},
                                            [STAGED] = {"staged", CLPOOL_TRANSFER_STAGED, false},
                                            [DIRECT] = {"direct", CLPOOL_TRANSFER_DIRECT, false},
                                            [PINNED] = {"pinned", CLPOOL_TRANSFER_PINNED, false},
                                            [MERGED] = {"merged", CLPOOL_TRANSFER_MERGED, false},
                                            [WRAPPED] = {"wrapped", CLPOOL_TRANSFER_WRAPPED, false}};

/* All count bytes but the last. What is pinned later may be registered, or pinned for a call. */
enum measure { STAGED_BYTES, PINNED_AT_FIRST, PINNED_LATER, WRAPPED_BYTES, MERGED_LAUNCHES, MEASURES };

static const char *const measure_names[MEASURES] = {"staged", "call-pinned", "pinned later", "wrapped",
                                                    "merged"};

static struct row {
    uint64_t pools;
    uint64_t amounts[MEASURES];
    bool is_due[MEASURES];
} rows[ROUTES];

const struct route *route_in_turn(uint64_t turn) {
    return &routes[turn % ROUTES];
}

static bool wraps(const struct site *site) {
    uint32_t transfer = site->route->transfer;
    return transfer == CLPOOL_TRANSFER_AUTO ? site->device.shares_host_memory
                                            : transfer == CLPOOL_TRANSFER_WRAPPED;
}

static bool is_allowed(const struct site *site, enum measure measure) {
    uint32_t transfer = site->route->transfer;
    bool chooses = transfer == CLPOOL_TRANSFER_AUTO && site->info.transfer == CLPOOL_TRANSFER_STAGED;
    switch (measure) {
    case STAGED_BYTES:
        return true; /* A copied source goes to a ring on every route. */
    case PINNED_AT_FIRST:
        return site->can_pin && (chooses || transfer == CLPOOL_TRANSFER_PINNED);
    case WRAPPED_BYTES:
        return wraps(site);
    case MERGED_LAUNCHES:
        return chooses || transfer == CLPOOL_TRANSFER_MERGED;
    default:
        return true; /* A pool that cannot pin may borrow another's pin. */
    }
}

/* What a pool chooses for itself depends on timing, and so is never due. */
static bool is_due(const struct site *site, enum measure measure) {
    uint32_t transfer = site->route->transfer;
    switch (measure) {
    case STAGED_BYTES:
        return !wraps(site) && site->info.transfer != CLPOOL_TRANSFER_DIRECT;
    case PINNED_AT_FIRST:
        return transfer == CLPOOL_TRANSFER_PINNED && site->can_pin && !site->info.debug;
    case WRAPPED_BYTES:
        return transfer == CLPOOL_TRANSFER_WRAPPED && !site->info.debug &&
               strcmp(site->device.platform, layer_driver_name(LAYER_NVIDIA_DRIVER)) != 0;
    case MERGED_LAUNCHES:
        return transfer == CLPOOL_TRANSFER_MERGED && site->is_unhindered;
    default:
        return site->can_pin;
    }
}

void routes_count(const struct place *place, const struct site *site) {
    const clpool_stats *first = &site->first_stats, *last = &site->last_stats;
    const uint64_t amounts[MEASURES] = {last->staged_bytes, first->pinned_bytes,
                                        last->pinned_bytes - first->pinned_bytes, last->wrapped_bytes,
                                        last->merged_launches};
    struct row *row = &rows[site->route - routes];
    row->pools++;
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        if (amounts[measure] && !is_allowed(site, measure))
            mismatch(place, "a pool set to '%s' counted %" PRIu64 " as %s", site->route->name,
                     amounts[measure], measure_names[measure]);
        row->amounts[measure] += amounts[measure];
        row->is_due[measure] |= is_due(site, measure);
    }
}

void routes_report(void) {
    printf("%-16s %5s", "bytes, launches", "pools");
    for (enum measure measure = 0; measure < MEASURES; measure++)
        printf(" %13s", measure_names[measure]);
    for (int route = 0; route < ROUTES; route++) {
        printf("\n%-16s %5" PRIu64, routes[route].name, rows[route].pools);
        for (enum measure measure = 0; measure < MEASURES; measure++)
            printf(" %13" PRIu64, rows[route].amounts[measure]);
    }
    putchar('\n');
}

const char *routes_gap(void) {
    static char gap[80];
    for (int route = 0; route < ROUTES; route++)
        for (enum measure measure = 0; measure < MEASURES; measure++)
            if (rows[route].is_due[measure] && !rows[route].amounts[measure]) {
                snprintf(gap, sizeof gap, "nothing was %s in the pools set to '%s'", measure_names[measure],
                         routes[route].name);
                return gap;
            }
    return NULL;
}
