/* An audit checks many rules, and keeps the first that is broken. */
#ifndef LIB_BASE_AUDIT_H
#define LIB_BASE_AUDIT_H

#include <stdbool.h>

struct audit {
    const char *broken;
};

static inline void audit_require(struct audit *audit, bool holds, const char *rule) {
    if (!holds && !audit->broken)
        audit->broken = rule;
}

#endif
