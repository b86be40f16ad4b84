#include "lib/base/basics.h"

#ifdef CLPOOL_CHECKED
#include <stdio.h>
#include <stdlib.h>

void assertion_failed(const char *condition, const char *file, int line) {
    (void)fprintf(stderr, "%s:%d: clpool assertion failed: %s\n", file, line, condition);
    abort();
}
#endif
