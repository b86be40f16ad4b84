/* A program as the disk cache holds it. Drivers give signatures only for programs built from source, so they
 * are stored beside the binary: a header, the parameters, the kernels' names, and the binary. */
#ifndef LIB_PROGRAM_PROGRAM_PAYLOAD_H
#define LIB_PROGRAM_PROGRAM_PAYLOAD_H

#include "clpool.h"

#include <stdbool.h>
#include <stddef.h>

struct program_payload {
    const void *parameters; /* These are clpool_parameter_info, and may be unaligned. */
    const char *names;      /* Each has a terminator. */
    const void *binary;
    size_t parameter_count, names_bytes, binary_bytes;
};

/* The bytes before the binary. */
size_t payload_prefix_bytes(const struct program_payload *payload);
void payload_write_prefix(const struct program_payload *payload, char *to);

/* Points into `bytes`. False unless every part is whole and sound. */
bool payload_parse(const void *bytes, size_t length, struct program_payload *payload);

#endif
