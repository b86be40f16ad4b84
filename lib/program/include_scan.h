/* Finds what a source text and its compiler options draw in from outside. Conditionals are not evaluated, so
 * a scan may name files that the compiler never opens, but misses none without saying so. */
#ifndef LIB_PROGRAM_INCLUDE_SCAN_H
#define LIB_PROGRAM_INCLUDE_SCAN_H

#include <limits.h>

enum include_kind {
    INCLUDE_NONE,
    INCLUDE_FILE,
    INCLUDE_FOLDER,     /* An option adds it to the search path. */
    INCLUDE_UNKNOWABLE, /* This is a file that a macro names, the time of day, or a rare spelling. */
};

/* Advances `*cursor` past the next finding, or to the end. For a file, that is just past the quote or bracket
 * that closes its name. A directive that is continued on another line is seen only after splicing. */
enum include_kind include_scan_source(const char **cursor, char name[PATH_MAX]);

/* Advances `*cursor` past one option, and gives a folder's path without its quotes. */
enum include_kind include_scan_option(const char **cursor, char path[PATH_MAX]);

/* Joins, in place, each line that ends in a backslash with the next. */
void include_splice_lines(char *text);

#endif
