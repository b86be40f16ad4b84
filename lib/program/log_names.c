#include "lib/program/log_names.h"

#include "lib/base/host_alloc.h"
#include "lib/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool add_folder(const struct build *build, struct text *text, int descriptor) {
    char link[sizeof DESCRIPTOR_FOLDER + 16], folder[PATH_MAX];
    (void)snprintf(link, sizeof link, DESCRIPTOR_FOLDER "%d", descriptor);
    for (size_t i = 0; i < build->descriptor_count; i++) {
        ssize_t length = build->descriptors[i] == descriptor ? readlink(link, folder, sizeof folder) : 0;
        if (length > 0) {
            text_add(text, "%.*s", (int)length, folder);
            return true;
        }
    }
    return false;
}

/* A compiler that names a copy has ignored its `#line`, and so counts that as a line too. */
static char *add_original(struct text *text, const char *path, char *rest) {
    char *end = rest;
    long line = *rest == ':' ? strtol(rest + 1, &end, 10) : 0;
    text_add(text, "%s", path);
    if (line < 2)
        return rest;
    text_add(text, ":%ld", line - 1);
    return end;
}

void log_names_restore(const struct build *build, char *log, size_t capacity) {
    char *written = capacity && strstr(log, DESCRIPTOR_FOLDER) ? text_duplicate(log) : NULL;
    if (!written)
        return;
    struct text text = text_into(log, capacity);
    char *rest = written;
    for (const char *name; (name = strstr(rest, DESCRIPTOR_FOLDER));) {
        text_add(&text, "%.*s", (int)(name - rest), rest);
        int descriptor = (int)strtol(name + strlen(DESCRIPTOR_FOLDER), &rest, 10);
        const char *original = redirection_original(&build->redirection, descriptor);
        if (original)
            rest = add_original(&text, original, rest);
        else if (!add_folder(build, &text, descriptor))
            text_add(&text, "%.*s", (int)(rest - name), name);
    }
    text_add(&text, "%s", rest);
    host_free(written);
}
