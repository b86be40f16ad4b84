/* A first look at a SPIR-V module. Drivers' readers may end the process over one that is cut short, or that
 * was made for Vulkan. This is no validator. */
#ifndef LIB_PROGRAM_SPIRV_H
#define LIB_PROGRAM_SPIRV_H

#include "clpool.h"

#include <stddef.h>

/* Checks that the bytes, which may be unaligned, are a whole OpenCL module with such addresses. */
clpool_status spirv_check(const void *module, size_t bytes, uint32_t address_bits, clpool_error *error);

#endif
