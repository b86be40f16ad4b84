#include "lib/program/spirv.h"

#include "lib/base/error.h"

#include <string.h>

enum { MAGIC = 0x07230203, HEADER_WORDS = 5, OP_MEMORY_MODEL = 14, OP_FUNCTION_END = 56, MODEL_OPENCL = 2 };

static uint32_t word_at(const void *module, size_t index) {
    uint32_t word;
    memcpy(&word, (const char *)module + index * sizeof word, sizeof word);
    return word;
}

clpool_status spirv_check(const void *module, size_t bytes, uint32_t address_bits, clpool_error *error) {
    size_t words = bytes / sizeof(uint32_t);
    if (!words || word_at(module, 0) != MAGIC)
        return FAIL(error, CLPOOL_ERROR_BUILD, "`spirv` does not begin with SPIR-V's magic number");
    uint32_t opcode = 0, module_bits = 0;
    size_t at = HEADER_WORDS;
    for (size_t length = 1; at < words && length; at += length) {
        opcode = word_at(module, at) & 0xFFFF;
        length = word_at(module, at) >> 16;
        if (opcode == OP_MEMORY_MODEL && at + 2 < words && word_at(module, at + 2) == MODEL_OPENCL)
            module_bits = 32 * word_at(module, at + 1);
    }
    if (at * sizeof(uint32_t) != bytes || opcode != OP_FUNCTION_END)
        return FAIL(error, CLPOOL_ERROR_BUILD, "the SPIR-V module of %zu bytes is cut short or damaged",
                    bytes);
    if (!module_bits)
        return FAIL(error, CLPOOL_ERROR_BUILD, "the SPIR-V module is not for OpenCL; it may be for Vulkan");
    if (module_bits != address_bits)
        return FAIL(error, CLPOOL_ERROR_BUILD,
                    "the SPIR-V module has addresses of %u bits, but the device has %u", module_bits,
                    address_bits);
    return CLPOOL_OK;
}
