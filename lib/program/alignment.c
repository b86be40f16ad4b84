#include "lib/program/alignment.h"

#include "lib/base/basics.h"
#include "lib/base/element_type.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { WIDEST_SCALAR = 8, MOST_LANES = 16 };

/* `rest` follows the scalar's name. A name such as int32_t is no vector's. */
static void note_scalar(struct alignment_scan *scan, uint64_t bytes, const char *rest) {
    if (!isdigit((unsigned char)*rest)) {
        char next = rest[strspn(rest, " \t")];
        scan->passes_scalar |= !isalpha((unsigned char)next) && next != '_' && next != '*';
        return;
    }
    char *end;
    uint64_t lanes = strtoull(rest, &end, 10);
    if (lanes <= MOST_LANES && *end != '_')
        scan->widest = (uint32_t)larger(scan->widest, bytes * (lanes == 3 ? 4 : lanes));
}

void alignment_scan_add(struct alignment_scan *scan, const char *text) {
    /* Each of these can make a type, or an assumption, that no name shows. */
    static const char *const opaque[] = {"aligned",     "align_value", "lignas",  "vector_size",
                                         "vector_type", "typeof",      "decltype"};
    for (size_t i = 0; i < COUNT_OF(opaque); i++)
        if (strstr(text, opaque[i]))
            scan->widest = UINT32_MAX;
    for (size_t i = CLPOOL_CHAR; i < CLPOOL_RECORD; i++)
        for (const char *at = text; (at = strstr(at, scalar_types[i].name));) {
            at += strlen(scalar_types[i].name);
            note_scalar(scan, scalar_types[i].bytes, at);
        }
    scan->pastes_tokens |= strstr(text, "##") || strstr(text, "%:%:");
}

uint32_t alignment_scan_result(const struct alignment_scan *scan) {
    return scan->pastes_tokens && scan->passes_scalar ? UINT32_MAX
                                                      : (uint32_t)larger(scan->widest, WIDEST_SCALAR);
}
