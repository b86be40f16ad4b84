/* Learning from the compiler what a parameter's typedef or struct really is. */
#ifndef LIB_PROGRAM_TYPE_PROBE_H
#define LIB_PROGRAM_TYPE_PROBE_H

#include "lib/program/program.h"

/* Completes the parameters of a program that was built from `code`, which is text. What the compiler does not
 * tell stays unknown. Returns false if that was for lack of memory, so that another try might learn more. */
bool type_probe_learn(struct program *program, const struct device *device, const struct code *code);

#endif
