/* Drivers disagree on byte-order marks and line ends, and none reads UTF-16, so all get one plain form. */
#include "lib/program/source_file.h"

#include "lib/base/error.h"
#include "lib/base/host_alloc.h"
#include "lib/program/whole_file.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

enum { HIGH_SURROGATES = 0xD800, LOW_SURROGATES = 0xDC00, SURROGATE_COUNT = 0x400 };

static clpool_status refuse_size(clpool_error *error) {
    return FAIL(error, CLPOOL_ERROR_LIMIT,
                "the source is longer than the limit of %d bytes (CLPOOL_MAX_SOURCE)", CLPOOL_MAX_SOURCE);
}

/* Drops byte-order marks from the start, and turns CRLF and CR into LF. */
static void normalise(char *text) {
    const char *from = text;
    while (strncmp(from, "\xEF\xBB\xBF", 3) == 0)
        from += 3;
    for (; *from; from++) {
        if (*from != '\r')
            *text++ = *from;
        else if (from[1] != '\n')
            *text++ = '\n';
    }
    *text = '\0';
}

/* ---- UTF-16 ---- */

struct utf16_reader {
    const unsigned char *next;
    const unsigned char *end;
    bool big_endian;
};

static bool has_utf16_mark(const struct whole_file *file) {
    return strncmp(file->data, "\xFF\xFE", 2) == 0 || strncmp(file->data, "\xFE\xFF", 2) == 0;
}

static bool utf16_read_unit(struct utf16_reader *reader, uint32_t *unit) {
    if (reader->end - reader->next < 2)
        return false;
    uint32_t first = *reader->next++;
    uint32_t second = *reader->next++;
    *unit = reader->big_endian ? first << 8 | second : second << 8 | first;
    return true;
}

static bool utf16_read_character(struct utf16_reader *reader, uint32_t *character) {
    if (!utf16_read_unit(reader, character) || *character - LOW_SURROGATES < SURROGATE_COUNT)
        return false;
    uint32_t high = *character - HIGH_SURROGATES;
    if (high >= SURROGATE_COUNT)
        return true;
    uint32_t low = 0;
    if (!utf16_read_unit(reader, &low) || low - LOW_SURROGATES >= SURROGATE_COUNT)
        return false;
    *character = 0x10000 + high * SURROGATE_COUNT + (low - LOW_SURROGATES);
    return true;
}

static size_t utf8_write(char *to, uint32_t character) {
    static const uint32_t lead_bits[] = {0x00, 0xC0, 0xE0, 0xF0};
    size_t trailing = (size_t)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    for (size_t i = trailing; i > 0; i--, character >>= 6)
        to[i] = (char)(0x80 | (character & 0x3F));
    to[0] = (char)(lead_bits[trailing] | character);
    return trailing + 1;
}

/* Replaces the file's data by the same text in UTF-8. */
static clpool_status utf16_convert(struct whole_file *file, clpool_error *error) {
    const unsigned char *start = (const unsigned char *)file->data;
    struct utf16_reader reader = {start + 2, start + file->bytes, start[0] == 0xFE};
    char *text = host_alloc(file->bytes / 2 * 3 + 1);
    if (!text)
        return FAIL_HOST_MEMORY(error, "the source");
    size_t length = 0;
    while (reader.next < reader.end) {
        ptrdiff_t offset = reader.next - start;
        uint32_t character = 0;
        if (!utf16_read_character(&reader, &character)) {
            host_free(text);
            return FAIL(error, CLPOOL_ERROR_FILE, "its UTF-16 text is broken at byte %td; save it as UTF-8",
                        offset);
        }
        length += utf8_write(text + length, character);
    }
    host_free(file->data);
    file->data = text;
    file->bytes = length;
    return CLPOOL_OK;
}

/* ---- Files ---- */

static clpool_status refuse_unreadable(int failure, clpool_error *error) {
    char reason[128];
    switch (failure) {
    case ENOMEM:
        return FAIL_HOST_MEMORY(error, "the source");
    case EFBIG:
        return refuse_size(error);
    case EISDIR:
        return FAIL(error, CLPOOL_ERROR_FILE, "it is a directory, not a file");
    case ENODEV:
        return FAIL(error, CLPOOL_ERROR_FILE, "it is not a regular file; pass its text instead");
    case EAGAIN:
        return FAIL(error, CLPOOL_ERROR_FILE, "it changed while it was being read");
    default:
        return FAIL(error, CLPOOL_ERROR_FILE, "%s", strerror_r(failure, reason, sizeof reason));
    }
}

/* A compiler would stop at a NUL, and silently build half a file. */
static clpool_status check_is_text(const struct whole_file *file, clpool_error *error) {
    if (file->bytes > CLPOOL_MAX_SOURCE)
        return refuse_size(error);
    if (strlen(file->data) == file->bytes)
        return CLPOOL_OK;
    size_t line = 1;
    for (const char *at = file->data; *at; at++)
        line += *at == '\n';
    return FAIL(error, CLPOOL_ERROR_FILE,
                "line %zu holds a NUL byte: the file is binary, UTF-32, or UTF-16 with no byte-order mark; "
                "save it as UTF-8",
                line);
}

static clpool_status read_text(const char *path, struct whole_file *file, clpool_error *error) {
    int failure = whole_file_read(path, 0, CLPOOL_MAX_SOURCE, file);
    if (failure)
        return refuse_unreadable(failure, error);
    if (has_utf16_mark(file))
        TRY(utf16_convert(file, error));
    return check_is_text(file, error);
}

clpool_status source_read_file(const char *path, char **text, clpool_error *error) {
    *text = NULL;
    struct whole_file file;
    clpool_status status = read_text(path, &file, error);
    if (status != CLPOOL_OK) {
        host_free(file.data);
        error_prefix(error, -1, "cannot read the kernel file \"%.900s\": ", path);
        return status;
    }
    normalise(file.data);
    *text = file.data;
    return CLPOOL_OK;
}

clpool_status source_copy_text(const char *given, char **text, clpool_error *error) {
    *text = NULL;
    size_t length = strnlen(given, (size_t)CLPOOL_MAX_SOURCE + 1);
    if (length > CLPOOL_MAX_SOURCE)
        return refuse_size(error);
    char *copy = host_alloc(length + 1);
    if (!copy)
        return FAIL_HOST_MEMORY(error, "the source");
    memcpy(copy, given, length);
    normalise(copy);
    *text = copy;
    return CLPOOL_OK;
}
