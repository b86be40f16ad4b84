/* Drivers search for includes in different orders, so the key covers every place where one might look: the
 * contents of each file that is there, and the absence of each that is not. */
#include "lib/program/program_key.h"

#include "lib/base/error.h"
#include "lib/base/host_alloc.h"
#include "lib/program/alignment.h"
#include "lib/program/include_scan.h"
#include "lib/program/whole_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { MAX_INCLUDED_FILES = 4096 };

/* An included file. Through a link in another folder it counts as another, since its own includes differ. */
struct included {
    struct included *next;
    struct stat file_status;
    struct stat folder_status;
    char *text; /* This is kept until it has been scanned. */
    char folder[];
};

struct folder {
    struct folder *next;
    char path[];
};

struct walk {
    struct digest digest;
    struct folder *folders;
    struct included *files; /* These are scanned in the order in which they were found. */
    struct included **files_end;
    size_t file_count;
    struct alignment_scan alignment;
    bool names_printf;
    bool incomplete;
    bool out_of_memory;
};

static void hash_field(struct walk *walk, char tag, const void *data, size_t bytes) {
    digest_add(&walk->digest, &tag, 1);
    digest_add(&walk->digest, data, bytes);
}

static void *walk_alloc(struct walk *walk, size_t bytes) {
    void *memory = host_alloc(bytes);
    if (!memory)
        walk->out_of_memory = true;
    return memory;
}

static bool walk_goes_on(const struct walk *walk) {
    return !walk->incomplete && !walk->out_of_memory;
}

/* A file met before stands for its position in the list, which ends cycles. */
static bool hash_if_seen(struct walk *walk, const struct included *file) {
    uint64_t position = 0;
    for (const struct included *seen = walk->files; seen; seen = seen->next, position++) {
        if (is_same_file(&seen->file_status, &file->file_status) &&
            is_same_file(&seen->folder_status, &file->folder_status)) {
            hash_field(walk, 'r', &position, sizeof position);
            return true;
        }
    }
    return false;
}

/* Hashes a new file and queues it for scanning. The walk owns `file` if that succeeds. */
static bool add_file(struct walk *walk, struct included *file, const char *path) {
    struct whole_file contents;
    int failure = whole_file_read(path, 0, CLPOOL_MAX_SOURCE, &contents);
    if (failure) {
        walk->incomplete = true;
        walk->out_of_memory = failure == ENOMEM;
        return false;
    }
    hash_field(walk, 'f', contents.data, contents.bytes);
    if (strlen(contents.data) != contents.bytes || ++walk->file_count > MAX_INCLUDED_FILES)
        walk->incomplete = true;
    file->text = contents.data;
    *walk->files_end = file;
    walk->files_end = &file->next;
    return true;
}

/* `path` holds a slash. */
static void visit_file(struct walk *walk, const char *path, const struct stat *status) {
    size_t folder_length = (size_t)(strrchr(path, '/') - path) + 1;
    struct included *file = walk_alloc(walk, sizeof *file + folder_length + 1);
    if (!file)
        return;
    memcpy(file->folder, path, folder_length);
    file->file_status = *status;
    if (stat(file->folder, &file->folder_status) != 0)
        walk->incomplete = true;
    if (walk->incomplete || hash_if_seen(walk, file) || !add_file(walk, file, path))
        host_free(file);
}

static void look_in(struct walk *walk, const char *folder, const char *name) {
    if (!walk_goes_on(walk))
        return;
    char path[PATH_MAX];
    if ((size_t)snprintf(path, sizeof path, "%s/%s", folder, name) >= sizeof path) {
        walk->incomplete = true;
        return;
    }
    struct stat status;
    int failure = stat(path, &status) == 0 ? 0 : errno;
    if (!failure && !S_ISDIR(status.st_mode))
        visit_file(walk, path, &status);
    else if (!failure || failure == ENOENT || failure == ENOTDIR || failure == EACCES)
        hash_field(walk, 'a', "", 0); /* The compiler finds nothing there either. */
    else
        walk->incomplete = true;
}

/* `including_folder` is null for the source itself. */
static void follow_include(struct walk *walk, const char *including_folder, const char *name) {
    if (name[0] == '/') {
        look_in(walk, "", name + 1);
        return;
    }
    if (including_folder)
        look_in(walk, including_folder, name);
    look_in(walk, ".", name);
    for (const struct folder *folder = walk->folders; folder; folder = folder->next)
        look_in(walk, folder->path, name);
}

static void note_names(struct walk *walk, const char *text) {
    alignment_scan_add(&walk->alignment, text);
    walk->names_printf |= strstr(text, "printf") != NULL;
}

static void scan_text(struct walk *walk, const char *folder, char *text) {
    include_splice_lines(text);
    note_names(walk, text);
    const char *cursor = text;
    char name[PATH_MAX];
    while (walk_goes_on(walk)) {
        enum include_kind kind = include_scan_source(&cursor, name);
        if (kind == INCLUDE_NONE)
            return;
        if (kind == INCLUDE_FILE)
            follow_include(walk, folder, name);
        else
            walk->incomplete = true;
    }
}

static void scan_source(struct walk *walk, const char *source) {
    size_t bytes = strlen(source) + 1;
    char *copy = walk_alloc(walk, bytes);
    if (copy)
        scan_text(walk, NULL, memcpy(copy, source, bytes));
    host_free(copy);
}

static void add_folder(struct walk *walk, const char *path) {
    size_t bytes = strlen(path) + 1;
    struct folder *folder = walk_alloc(walk, sizeof *folder + bytes);
    if (!folder)
        return;
    memcpy(folder->path, path, bytes);
    folder->next = walk->folders;
    walk->folders = folder;
}

static void scan_options(struct walk *walk, const char *options) {
    char path[PATH_MAX];
    while (*options && walk_goes_on(walk)) {
        enum include_kind kind = include_scan_option(&options, path);
        if (kind == INCLUDE_UNKNOWABLE)
            walk->incomplete = true;
        else if (kind == INCLUDE_FOLDER)
            add_folder(walk, path);
    }
}

static void scan_included_files(struct walk *walk) {
    for (struct included *file = walk->files; file; file = file->next) {
        scan_text(walk, file->folder, file->text);
        host_free(file->text);
        file->text = NULL;
    }
}

static void walk_free(struct walk *walk) {
    while (walk->files) {
        struct included *file = walk->files;
        walk->files = file->next;
        host_free(file);
    }
    while (walk->folders) {
        struct folder *folder = walk->folders;
        walk->folders = folder->next;
        host_free(folder);
    }
}

static void hash_setting(struct walk *walk, const char *options, const char *device_identity) {
    hash_field(walk, 'd', device_identity, strlen(device_identity));
    hash_field(walk, 'o', options, strlen(options));
}

struct program_key program_key_of_bytes(char tag, const void *code, size_t bytes, const char *options,
                                        const char *device_identity) {
    struct walk walk = {0};
    struct program_key key = {.complete = true, .may_print = true, .alignment = UINT32_MAX};
    hash_setting(&walk, options ? options : "", device_identity);
    hash_field(&walk, tag, code, bytes);
    digest_spell(&walk.digest, key.hex);
    return key;
}

clpool_status program_key_compute(const char *source, const char *folder, const char *options,
                                  const char *device_identity, struct program_key *key, clpool_error *error) {
    if (!options)
        options = "";
    struct walk walk = {.files_end = &walk.files};
    note_names(&walk, options);
    hash_setting(&walk, options, device_identity);
    hash_field(&walk, 's', source, strlen(source));
    if (folder)
        add_folder(&walk, folder);
    scan_options(&walk, options);
    scan_source(&walk, source);
    scan_included_files(&walk);
    walk_free(&walk);
    digest_spell(&walk.digest, key->hex);
    key->complete = walk_goes_on(&walk);
    key->may_print = walk.names_printf || !key->complete;
    key->alignment = key->complete ? alignment_scan_result(&walk.alignment) : UINT32_MAX;
    return walk.out_of_memory ? FAIL_HOST_MEMORY(error, "following the source's includes") : CLPOOL_OK;
}
