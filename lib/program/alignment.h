/* A kernel may cast a pointer to a wider type, and count on the alignment that every buffer has. The caller's
 * own arrays often have less, so they can stand in for buffers only if the program names no such type. */
#ifndef LIB_PROGRAM_ALIGNMENT_H
#define LIB_PROGRAM_ALIGNMENT_H

#include <stdbool.h>
#include <stdint.h>

/* This sums up a program's source, includes and options. It starts zeroed. */
struct alignment_scan {
    uint32_t widest;
    bool pastes_tokens;
    bool passes_scalar; /* A scalar's name stands where a macro could paste a number to it. */
};

/* A name in a comment counts too. */
void alignment_scan_add(struct alignment_scan *scan, const char *text);

/* Returns at least the alignment of every type in the texts, or UINT32_MAX if that cannot be told. */
uint32_t alignment_scan_result(const struct alignment_scan *scan);

#endif
