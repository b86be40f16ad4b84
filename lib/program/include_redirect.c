#include "lib/program/include_redirect.h"

#include "lib/base/error.h"
#include "lib/base/host_alloc.h"
#include "lib/base/text.h"
#include "lib/program/include_scan.h"
#include "lib/program/source_file.h"
#include "lib/program/whole_file.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A file has one copy however often it is included, so that `#pragma once` holds and cycles end. */
struct file_copy {
    struct file_copy *next;
    struct stat status;
    char *text;
    int descriptor; /* This is -1 until the copies are known to be needed. */
    char path[PATH_MAX];
};

struct search {
    struct redirection *redirection;
    const char *folder;
    bool is_hidden;
    clpool_error *error;
};

static bool is_file(const char *path, struct stat *status) {
    return stat(path, status) == 0 && S_ISREG(status->st_mode);
}

static bool is_in(const char *folder, size_t folder_length, const char *name, struct file_copy *file) {
    return snprintf(file->path, PATH_MAX, "%.*s/%s", (int)folder_length, folder, name) < PATH_MAX &&
           is_file(file->path, &file->status);
}

/* A name in quotes is sought beside its includer first. What is in neither folder is left to the compiler,
 * but some reach the working directory only as the folder of the source itself, which a copy is not. */
static bool locate(struct search *search, const struct file_copy *includer, const char *name, bool is_quoted,
                   struct file_copy *file) {
    const char *slash = strrchr(includer->path, '/');
    bool is_root = includer == search->redirection->copies;
    struct stat rival;
    if (name[0] == '/')
        return false;
    if (is_quoted && !is_root && is_in(includer->path, (size_t)(slash - includer->path), name, file))
        return true;
    if (!is_in(search->folder, strlen(search->folder), name, file))
        return is_quoted && is_root && is_in(".", 1, name, file);
    search->is_hidden |= is_file(name, &rival) && !is_same_file(&rival, &file->status);
    return true;
}

/* Gives the list's copy of the file, adding it if need be. A file that is no text has none. */
static clpool_status copy_of(const struct search *search, const struct file_copy *file,
                             struct file_copy **copy) {
    struct file_copy **link = &search->redirection->copies;
    while (*link && !is_same_file(&(*link)->status, &file->status))
        link = &(*link)->next;
    if ((*copy = *link))
        return CLPOOL_OK;
    char *text;
    clpool_status status = source_read_file(file->path, &text, NULL);
    if (status != CLPOOL_OK && status != CLPOOL_ERROR_OUT_OF_MEMORY)
        return CLPOOL_OK;
    if (status != CLPOOL_OK || !(*copy = *link = host_alloc(sizeof **link))) {
        host_free(text);
        return FAIL_HOST_MEMORY(search->error, "an included file");
    }
    **copy = *file;
    (*copy)->text = text;
    return CLPOOL_OK;
}

static clpool_status refuse_copy(clpool_error *error) {
    return FAIL(
        error, CLPOOL_ERROR_FILE,
        "a file in the working directory hides one of the kernel's headers, and copying those failed: %m");
}

/* Adds the files that this one includes to the list, and writes its copy if that is open. */
static clpool_status follow(struct search *search, const struct file_copy *file) {
    const char *cursor = file->text, *unwritten = file->text;
    char name[PATH_MAX];
    for (enum include_kind kind; (kind = include_scan_source(&cursor, name)) != INCLUDE_NONE;) {
        struct file_copy found = {.descriptor = -1}, *copy = NULL;
        if (kind == INCLUDE_FILE && locate(search, file, name, cursor[-1] == '"', &found))
            TRY(copy_of(search, &found, &copy));
        if (!copy || copy->descriptor < 0)
            continue;
        int before = (int)(cursor - unwritten) - (int)strlen(name) - 2;
        if (dprintf(file->descriptor, "%.*s\"" DESCRIPTOR_FOLDER "%d\"", before, unwritten,
                    copy->descriptor) < 0)
            return refuse_copy(search->error);
        unwritten = cursor;
    }
    return file->descriptor < 0 || dprintf(file->descriptor, "%s", unwritten) >= 0
               ? CLPOOL_OK
               : refuse_copy(search->error);
}

static clpool_status follow_all(struct search *search) {
    for (const struct file_copy *file = search->redirection->copies; file; file = file->next)
        TRY(follow(search, file));
    return CLPOOL_OK;
}

/* The copy begins by naming its original, for the compiler's messages. */
static clpool_status open_copy(struct file_copy *file, clpool_error *error) {
    char quoted[2 * PATH_MAX];
    struct text text = text_into(quoted, sizeof quoted);
    text_add_json(&text, file->path);
    file->descriptor = memfd_create("clpool-include", MFD_CLOEXEC);
    return file->descriptor >= 0 && dprintf(file->descriptor, "#line 1 %s\n", quoted) >= 0
               ? CLPOOL_OK
               : refuse_copy(error);
}

clpool_status redirection_begin(struct redirection *redirection, const char *path, const char *folder,
                                const char *text, clpool_error *error) {
    ASSERT(!redirection->copies);
    struct file_copy *root = redirection->copies = host_alloc(sizeof *root);
    if (root)
        *root = (struct file_copy){.text = text_duplicate(text), .descriptor = -1};
    if (!root || !root->text)
        return FAIL_HOST_MEMORY(error, "the source");
    text_copy(root->path, sizeof root->path, path);
    (void)stat(path, &root->status);
    struct search search = {redirection, folder, false, error};
    TRY(follow_all(&search));
    if (!search.is_hidden)
        return CLPOOL_OK;
    for (struct file_copy *file = root; file; file = file->next)
        TRY(open_copy(file, error));
    (void)snprintf(redirection->source, sizeof redirection->source, "#include \"" DESCRIPTOR_FOLDER "%d\"\n",
                   root->descriptor);
    return follow_all(&search);
}

void redirection_end(struct redirection *redirection) {
    for (struct file_copy *file; (file = redirection->copies);) {
        redirection->copies = file->next;
        if (file->descriptor >= 0)
            (void)close(file->descriptor);
        host_free(file->text);
        host_free(file);
    }
}

const char *redirection_original(const struct redirection *redirection, int descriptor) {
    for (const struct file_copy *file = redirection->copies; file; file = file->next)
        if (descriptor >= 0 && file->descriptor == descriptor)
            return file->path;
    return NULL;
}
