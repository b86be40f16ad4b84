/* PoCL and Oclgrind know an image or a sampler only by its type's name, and corrupt memory if a typedef hides
 * that. So the program is built again with macros that rename each such typedef to what they look for. */
#ifndef LIB_PROGRAM_RESPELLING_H
#define LIB_PROGRAM_RESPELLING_H

#include "lib/program/program.h"

/* Gives `options` with those macros added, for host_free, or null if the program needs none. */
clpool_status respelling_options(const struct program *program, const char *options, char **respelt,
                                 clpool_error *error);

/* Whether the driver's name for the type is that of an image or a sampler. */
bool respelling_is_plain(const clpool_parameter_info *parameter);

#endif
