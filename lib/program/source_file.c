/* Drivers disagree on byte-order marks and line ends, and none reads UTF-16, so all get one plain form. */
#include "lib/program/source_file.h"

#include "lib/base/error.h"
#include "lib/base/host_alloc.h"
#include "lib/base/text.h"
#include "lib/program/whole_file.h"

#include <errno.h>
#include <iconv.h>
#include <stdbool.h>
#include <string.h>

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

static bool has_utf16_mark(const struct whole_file *file) {
    return strncmp(file->data, "\xFF\xFE", 2) == 0 || strncmp(file->data, "\xFE\xFF", 2) == 0;
}

/* Replaces the file's data by the same text in UTF-8. */
static clpool_status utf16_convert(iconv_t converter, struct whole_file *file, clpool_error *error) {
    size_t unread = file->bytes;
    size_t room = file->bytes / 2 * 3;
    char *text = host_alloc(room + 1);
    if (!text)
        return FAIL_HOST_MEMORY(error, "the source");
    char *from = file->data;
    char *to = text;
    (void)iconv(converter, &from, &unread, &to, &room);
    size_t converted = file->bytes - unread;
    host_free(file->data);
    file->data = text;
    file->bytes = (size_t)(to - text);
    if (unread)
        return FAIL(error, CLPOOL_ERROR_FILE, "its UTF-16 text is broken at byte %zu; save it as UTF-8",
                    converted);
    return CLPOOL_OK;
}

static clpool_status utf16_decode(struct whole_file *file, clpool_error *error) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return FAIL(error, CLPOOL_ERROR_FILE, "this system's iconv cannot read UTF-16; save it as UTF-8");
    clpool_status status = utf16_convert(converter, file, error);
    (void)iconv_close(converter);
    return status;
}

/* ---- Files ---- */

static clpool_status refuse_unreadable(int failure, clpool_error *error) {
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
        return FAIL(error, CLPOOL_ERROR_FILE, "%s", strerror(failure));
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
        TRY(utf16_decode(file, error));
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
    if (strnlen(given, (size_t)CLPOOL_MAX_SOURCE + 1) > CLPOOL_MAX_SOURCE)
        return refuse_size(error);
    if (!(*text = text_duplicate(given)))
        return FAIL_HOST_MEMORY(error, "the source");
    normalise(*text);
    return CLPOOL_OK;
}
