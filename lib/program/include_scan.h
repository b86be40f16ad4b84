/* Finds what a source text and its compiler options draw in from outside. Conditionals are not evaluated, so
 * a scan may name files that the compiler never opens, but misses none without saying so. */
#ifndef LIB_PROGRAM_INCLUDE_SCAN_H
#define LIB_PROGRAM_INCLUDE_SCAN_H

#include <limits.h>

enum include_kind {
    INCLUDE_END,
    INCLUDE_FILE,
    INCLUDE_FOLDER,     /* An option adds it to the search path. */
    INCLUDE_UNKNOWABLE, /* This is a file that a macro names, the time of day, or an unknown option. */
};

/* Each advances `*cursor` past the next finding, and writes the name of a file or folder to `name`. A
 * source's lines must have been spliced. */
enum include_kind include_scan_source(const char **cursor, char name[PATH_MAX]);
enum include_kind include_scan_options(const char **cursor, char name[PATH_MAX]);

/* Joins, in place, each line that ends in a backslash with the next. */
void include_splice_lines(char *text);

#endif
