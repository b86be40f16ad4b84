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

/* The device that `wish` names (see clpool_config.device), or with null the best. */
clpool_status discovery_choose(const char *wish, cl_device_id *id, clpool_error *error);

/* Whether a device's version is older than the library needs. */
bool discovery_is_too_old(const char *version);

/* Gives the names of the device's extensions, with blanks between them, for host_free on failure too. */
clpool_status discovery_extensions(cl_device_id id, char **list, clpool_error *error);

/* A text property, cut to CLPOOL_MAX_NAME. */
cl_int discovery_text(cl_device_id id, cl_device_info property, char *text);

#endif
