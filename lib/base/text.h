/* Writing text into a fixed buffer. What does not fit is counted but dropped, as by snprintf. */
#ifndef LIB_BASE_TEXT_H
#define LIB_BASE_TEXT_H

#include "lib/base/error.h"

#include <stddef.h>

struct text {
    char *buffer;
    size_t capacity;
    size_t length; /* This counts the whole text, even what did not fit. */
};

struct text text_into(char *buffer, size_t capacity);
void text_add(struct text *text, const char *format, ...) PRINTF_LIKE(2);

/* Returns the text that goes on from the end of the record's message, or for a null record nowhere. */
struct text error_continue(clpool_error *error);

/* A JSON string. Bytes that are not UTF-8 become U+FFFD. */
void text_add_json(struct text *text, const char *string);

/* The string with its control characters spelt as \xNN, so that it stays on one line. */
void text_add_printable(struct text *text, const char *string);

/* Copies as much as fits, with a terminator. */
void text_copy(char *to, size_t capacity, const char *from);

/* A copy for host_free, or null. */
char *text_duplicate(const char *string);

#endif
