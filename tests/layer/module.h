/* A small SPIR-V module with 64-bit addresses, assembled here so that the tests need no compiler for it. */
#ifndef TESTS_LAYER_MODULE_H
#define TESTS_LAYER_MODULE_H

#include <stdint.h>

/* The module does what this does. */
#define MODULE_SOURCE "kernel void next(global uint *result, uint value) { *result = value + 1; }"

/* These are the places of two words that tests change. */
enum { MODULE_ADDRESSING_AT = 10, MODULE_MEMORY_MODEL_AT = 11 };

#define OP(opcode, operands) (((operands) + 1) << 16 | (opcode))

/* clang-format off */
static const uint32_t module_words[] = {
    0x07230203, 0x00010000, 0, 11, 0,  /* magic, version 1.0, no generator, ids below 11 */
    OP(17, 1), 4,                      /* Capability Addresses */
    OP(17, 1), 6,                      /* Capability Kernel */
    OP(14, 2), 2, 2,                   /* MemoryModel Physical64 OpenCL */
    OP(15, 4), 6, 6, 0x7478656E, 0,    /* EntryPoint Kernel %6 "next" */
    OP(19, 1), 1,                      /* %1 = TypeVoid */
    OP(21, 3), 2, 32, 0,               /* %2 = TypeInt 32 */
    OP(32, 3), 3, 5, 2,                /* %3 = TypePointer CrossWorkgroup %2 */
    OP(33, 4), 4, 1, 3, 2,             /* %4 = TypeFunction %1 %3 %2 */
    OP(43, 3), 2, 5, 1,                /* %5 = Constant 1 */
    OP(54, 4), 1, 6, 0, 4,             /* %6 = Function */
    OP(55, 2), 3, 7,                   /* %7 = FunctionParameter */
    OP(55, 2), 2, 8,                   /* %8 = FunctionParameter */
    OP(248, 1), 9,                     /* %9 = Label */
    OP(128, 4), 2, 10, 8, 5,           /* %10 = IAdd %8 %5 */
    OP(62, 2), 7, 10,                  /* Store %7 %10 */
    OP(253, 0),                        /* Return */
    OP(56, 0),                         /* FunctionEnd */
};
/* clang-format on */

#undef OP

#endif
