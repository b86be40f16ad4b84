/* One file per program, named after its key: a header, then the payload. A file appears by rename, so readers
 * never see half of one, and the checksum catches what a crash or a disk leaves behind. A file's modification
 * time is its last use. The folder may be shared, so only this user's regular files with our names are
 * touched. */
#include "lib/program/disk_cache.h"

#include "lib/base/basics.h"
#include "lib/base/host_alloc.h"
#include "lib/program/whole_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FORMAT_LINE "clpool program 2\n"
#define ENTRY_SUFFIX ".clpool"
#define TEMPORARY_SUFFIX ".clpool-XXXXXX"

enum {
    FOLDER_MAX_BYTES = 256 << 20,
    DISK_BLOCK_BYTES = 4096,    /* Small files count as this, which also bounds their number. */
    STALE_AFTER_SECONDS = 3600, /* By then a temporary's writer has died. */
    RANDOM_NAME_LENGTH = 6,
    OLD_KEY_LENGTH = 64, /* Release 1.0 had such keys. Its files are never read, and leave as they age. */
};

struct header {
    char format[sizeof FORMAT_LINE - 1];
    char key[DIGEST_HEX_LENGTH];
    char checksum[DIGEST_HEX_LENGTH + 1];
};

static void header_describe(struct header *header, const struct program_key *key, const void *payload,
                            size_t bytes) {
    memcpy(header->format, FORMAT_LINE, sizeof header->format);
    memcpy(header->key, key->hex, sizeof header->key);
    struct digest checksum = {0};
    digest_add(&checksum, payload, bytes);
    digest_spell(&checksum, header->checksum);
}

static bool path_of(char path[PATH_MAX], const char *folder, const struct program_key *key,
                    const char *suffix) {
    return key->complete && *folder &&
           (size_t)snprintf(path, PATH_MAX, "%s/%s%s", folder, key->hex, suffix) < PATH_MAX;
}

static bool is_own_file(const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_uid == geteuid();
}

/* ---- Loading ---- */

/* A program for a CPU is native code, so a file that another user could have written is not trusted. */
static bool entry_is_sound(const struct whole_file *file, const struct program_key *key) {
    struct header expected;
    if (!is_own_file(&file->status) || file->status.st_mode & (S_IWGRP | S_IWOTH) ||
        file->bytes < sizeof expected)
        return false;
    header_describe(&expected, key, file->data + sizeof expected, file->bytes - sizeof expected);
    return memcmp(&expected, file->data, sizeof expected) == 0;
}

void *disk_cache_load(const char *folder, const struct program_key *key, size_t *bytes) {
    *bytes = 0;
    char path[PATH_MAX];
    struct whole_file file;
    if (!path_of(path, folder, key, ENTRY_SUFFIX) ||
        whole_file_read(path, O_NOFOLLOW, FOLDER_MAX_BYTES, &file) != 0)
        return NULL;
    if (!entry_is_sound(&file, key)) {
        host_free(file.data);
        return NULL;
    }
    (void)utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
    *bytes = file.bytes - sizeof(struct header);
    return memmove(file.data, file.data + sizeof(struct header), *bytes);
}

/* ---- Keeping the folder within its bound ---- */

struct entry {
    struct timespec used;
    uint64_t bytes;
    char name[OLD_KEY_LENGTH + sizeof ENTRY_SUFFIX];
};

static bool is_temporary_suffix(const char *suffix) {
    size_t length = strlen(TEMPORARY_SUFFIX);
    return strlen(suffix) == length && strncmp(suffix, TEMPORARY_SUFFIX, length - RANDOM_NAME_LENGTH) == 0;
}

/* Finds the next of our entries, and removes the stale temporaries that it passes. */
static bool next_entry(DIR *listing, struct entry *entry) {
    for (const struct dirent *item = readdir(listing); item; item = readdir(listing)) {
        const char *name = item->d_name;
        struct stat status;
        size_t digits = strspn(name, "0123456789abcdef");
        if ((digits != DIGEST_HEX_LENGTH && digits != OLD_KEY_LENGTH) ||
            fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !is_own_file(&status))
            continue;
        if (strcmp(name + digits, ENTRY_SUFFIX) == 0) {
            entry->used = status.st_mtim;
            entry->bytes = round_up((uint64_t)status.st_size, DISK_BLOCK_BYTES);
            memcpy(entry->name, name, digits + sizeof ENTRY_SUFFIX);
            return true;
        }
        if (is_temporary_suffix(name + digits) && status.st_mtime < time(NULL) - STALE_AFTER_SECONDS)
            (void)unlinkat(dirfd(listing), name, 0);
    }
    return false;
}

static int newest_first(const void *left, const void *right) {
    const struct timespec *a = &((const struct entry *)left)->used;
    const struct timespec *b = &((const struct entry *)right)->used;
    if (a->tv_sec != b->tv_sec)
        return a->tv_sec > b->tv_sec ? -1 : 1;
    return (a->tv_nsec < b->tv_nsec) - (a->tv_nsec > b->tv_nsec);
}

static void evict_least_recent(DIR *listing, size_t expected_count) {
    struct entry *entries = host_alloc(expected_count * sizeof *entries);
    if (!entries)
        return;
    rewinddir(listing);
    size_t count = 0;
    while (count < expected_count && next_entry(listing, &entries[count]))
        count++;
    qsort(entries, count, sizeof *entries, newest_first);
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        total_bytes += entries[i].bytes;
        if (total_bytes > FOLDER_MAX_BYTES)
            (void)unlinkat(dirfd(listing), entries[i].name, 0);
    }
    host_free(entries);
}

static void prune(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    size_t count = 0;
    uint64_t total_bytes = 0;
    for (struct entry entry; next_entry(listing, &entry); count++)
        total_bytes += entry.bytes;
    if (total_bytes > FOLDER_MAX_BYTES)
        evict_least_recent(listing, count);
    (void)closedir(listing);
}

/* ---- Storing ---- */

/* A failure shows when the file is created. */
static void make_parent_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static bool write_all(int descriptor, const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t written = write(descriptor, (const char *)data + done, bytes - done);
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            return false;
    }
    return true;
}

void disk_cache_store(const char *folder, const struct program_key *key, const void *payload, size_t bytes) {
    char path[PATH_MAX];
    char temporary[PATH_MAX];
    struct header header;
    if (bytes > FOLDER_MAX_BYTES - sizeof header || !path_of(path, folder, key, ENTRY_SUFFIX) ||
        !path_of(temporary, folder, key, TEMPORARY_SUFFIX))
        return;
    make_parent_folders(path);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return;
    header_describe(&header, key, payload, bytes);
    bool written = write_all(descriptor, &header, sizeof header) && write_all(descriptor, payload, bytes);
    if (close(descriptor) != 0 || !written || rename(temporary, path) != 0)
        (void)unlink(temporary);
    prune(folder);
}
