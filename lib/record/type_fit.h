/* Which element types a parameter takes besides its own.
 *
 * One that is spelt as a built-in type takes no other. A typedef or a struct takes whatever is a fair way to
 * hold its bytes, such as floats for an array of structs, and refuses what the kernel would misread. */
#ifndef LIB_RECORD_TYPE_FIT_H
#define LIB_RECORD_TYPE_FIT_H

#include "clpool.h"

#include <stdbool.h>

/* `kind` is that of an argument that has elements of `type`. Unless `is_exact`, the driver's name for the
 * parameter's type may be only a likeness, and so counts as a typedef. A refusal says how to cast. */
clpool_status type_fit_check(const clpool_parameter_info *parameter, bool is_exact, uint32_t kind,
                             clpool_type type, clpool_error *error);

#endif
