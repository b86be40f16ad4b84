#include "lib/base/text.h"

#include "lib/base/host_alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct text text_into(char *buffer, size_t capacity) {
    if (capacity)
        buffer[0] = '\0';
    return (struct text){buffer, capacity, 0};
}

void text_add(struct text *text, const char *format, ...) {
    size_t room = text->length < text->capacity ? text->capacity - text->length : 0;
    va_list arguments;
    va_start(arguments, format);
    int written = vsnprintf(room ? text->buffer + text->length : NULL, room, format, arguments);
    va_end(arguments);
    if (written > 0)
        text->length += (size_t)written;
}

static void add_bytes(struct text *text, const unsigned char *bytes, size_t count) {
    for (size_t i = 0; i < count; i++, text->length++) {
        if (text->length + 1 < text->capacity) {
            text->buffer[text->length] = (char)bytes[i];
            text->buffer[text->length + 1] = '\0';
        }
    }
}

/* Bytes in the UTF-8 character here, or 0 if it is malformed, overlong or a surrogate. */
static size_t character_length(const unsigned char *at) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*at < 0x80)
        return 1;
    if (*at < 0xC0 || *at > 0xF4)
        return 0;
    size_t length = 2U + (*at >= 0xE0) + (*at >= 0xF0);
    uint32_t code = *at & 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3FU);
    }
    return code >= least[length] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length : 0;
}

void text_add_json(struct text *text, const char *string) {
    text_add(text, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        size_t length = character_length(at);
        if (!length)
            text_add(text, "\\ufffd");
        else if (*at < ' ')
            text_add(text, "\\u%04x", *at);
        else if (*at == '"' || *at == '\\')
            text_add(text, "\\%c", *at);
        else
            add_bytes(text, at, length);
        at += length ? length : 1;
    }
    text_add(text, "\"");
}

void text_add_printable(struct text *text, const char *string) {
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        size_t length = *at < ' ' || *at == 0x7F ? 0 : character_length(at);
        if (length)
            add_bytes(text, at, length);
        else
            text_add(text, "\\x%02x", *at);
        at += length ? length : 1;
    }
}

void text_copy(char *to, size_t capacity, const char *from) {
    if (!capacity)
        return;
    size_t length = strnlen(from, capacity - 1);
    memcpy(to, from, length);
    to[length] = '\0';
}

char *text_duplicate(const char *string) {
    size_t bytes = strlen(string) + 1;
    char *copy = host_alloc(bytes);
    return copy ? memcpy(copy, string, bytes) : NULL;
}

struct text error_continue(clpool_error *error) {
    size_t length = error ? strlen(error->message) : 0;
    return error ? text_into(error->message + length, sizeof error->message - length) : text_into(NULL, 0);
}
