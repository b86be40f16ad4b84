/* Finding and describing devices. */
#ifndef LIB_DEVICE_DISCOVERY_H
#define LIB_DEVICE_DISCOVERY_H

#include "lib/device/driver.h"

struct device_list {
    clpool_device_info *devices; /* The caller frees this with host_free. */
    uint32_t count;
};

clpool_status discovery_list(struct device_list *list, clpool_error *error);
clpool_status discovery_describe(cl_device_id id, clpool_device_info *info, clpool_error *error);

/* Gives the device that `wish` names (see clpool_config.device), or with null the best. */
clpool_status discovery_choose(const char *wish, cl_device_id *id, clpool_error *error);

/* Whether a device's version is older than the library needs. */
bool discovery_is_too_old(const char *version);

/* `has` becomes 0 or 1. */
clpool_status discovery_has_extension(cl_device_id id, const char *name, uint32_t *has, clpool_error *error);

struct device_query {
    cl_device_info property;
    size_t bytes;
    void *value;
};

/* Stops at the first query that fails. */
cl_int discovery_query(cl_device_id id, const struct device_query *queries, size_t count);

/* Reads a text property, cut to CLPOOL_MAX_NAME. */
cl_int discovery_text(cl_device_id id, cl_device_info property, char *text);

#endif
