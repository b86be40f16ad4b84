#include "lib/base/host_alloc.h"
#include "lib/program/disk_cache.h"
#include "tests/unit/support.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define FOLDER "home/ca ché"

enum { MIB = 1 << 20, HOUR = 3600, RACERS = 4, RACE_ROUNDS = 100, RACE_BYTES = 30000 };

struct path {
    char text[128];
};

static struct program_key key_of(char digit) {
    struct program_key key = {.complete = true};
    memset(key.hex, digit, sizeof key.hex - 1);
    return key;
}

static struct path path_of(char digit, const char *suffix) {
    struct path path;
    (void)snprintf(path.text, sizeof path.text, FOLDER "/%s%s", key_of(digit).hex, suffix);
    return path;
}

static struct path entry_of(char digit) {
    return path_of(digit, ".clpool");
}

static void store(char digit, const char *text) {
    struct program_key key = key_of(digit);
    disk_cache_store(FOLDER, &key, text, strlen(text));
}

/* Whether there is a hit, which must then be `text`. */
static bool loads(char digit, const char *text) {
    struct program_key key = key_of(digit);
    size_t bytes;
    void *payload = disk_cache_load(FOLDER, &key, &bytes);
    if (!payload)
        return false;
    ck_assert_uint_eq(bytes, strlen(text));
    ck_assert_mem_eq(payload, text, bytes);
    host_free(payload);
    return true;
}

static void set_age(const char *path, time_t hours) {
    struct timespec then = {.tv_sec = time(NULL) - hours * HOUR};
    ck_assert_int_eq(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, AT_SYMLINK_NOFOLLOW), 0);
}

static void write_old_file(const char *path, size_t mebibytes, time_t hours) {
    write_sparse(path, mebibytes * MIB);
    set_age(path, hours);
}

static mode_t permissions_of(const char *path) {
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return status.st_mode & 0777;
}

START_TEST(stored_payload_loads_under_its_key_only) {
    ck_assert(!loads('a', "first"));
    store('a', "first");
    ck_assert(loads('a', "first"));
    ck_assert(!loads('b', "first"));
    store('a', "");
    ck_assert(loads('a', ""));
    ck_assert_uint_eq(count_matches(FOLDER "/*"), 1);
    ck_assert_int_eq(rename(entry_of('a').text, entry_of('b').text), 0);
    ck_assert(!loads('b', ""));
}
END_TEST

START_TEST(incomplete_key_is_never_cached) {
    struct program_key key = key_of('a');
    key.complete = false;
    disk_cache_store(FOLDER, &key, BYTES("payload"));
    ck_assert(!file_exists(FOLDER));
    store('a', "payload");
    size_t bytes;
    ck_assert_ptr_null(disk_cache_load(FOLDER, &key, &bytes));
}
END_TEST

START_TEST(any_damage_is_a_miss) {
    store('a', "payload");
    struct path entry = entry_of('a');
    size_t size = file_size(entry.text);
    for (size_t offset = 0; offset < size; offset++) {
        flip_byte(entry.text, offset);
        ck_assert(!loads('a', "payload"));
        flip_byte(entry.text, offset);
    }
    ck_assert(loads('a', "payload"));
    ck_assert_int_eq(truncate(entry.text, (off_t)size + 1), 0);
    ck_assert(!loads('a', "payload"));
    while (size-- > 0) {
        ck_assert_int_eq(truncate(entry.text, (off_t)size), 0);
        ck_assert(!loads('a', "payload"));
    }
    store('a', "payload");
    ck_assert(loads('a', "payload"));
}
END_TEST

START_TEST(cache_is_private) {
    umask(0);
    store('a', "payload");
    ck_assert_uint_eq(permissions_of("home"), 0700);
    ck_assert_uint_eq(permissions_of(FOLDER), 0700);
    ck_assert_uint_eq(permissions_of(entry_of('a').text), 0600);
    ck_assert_int_eq(chmod(entry_of('a').text, 0666), 0);
    ck_assert(!loads('a', "payload"));
}
END_TEST

START_TEST(link_is_neither_read_nor_written_through) {
    store('a', "payload");
    ck_assert_int_eq(rename(entry_of('a').text, "home/target"), 0);
    ck_assert_int_eq(symlink("../target", entry_of('a').text), 0);
    ck_assert(!loads('a', "payload"));
    size_t size = file_size("home/target");
    store('a', "a longer payload");
    ck_assert(loads('a', "a longer payload"));
    ck_assert_uint_eq(file_size("home/target"), size);
}
END_TEST

START_TEST(unusable_folder_is_a_miss) {
    write_text("home", "a file");
    store('a', "payload");
    ck_assert(!loads('a', "payload"));
    ck_assert_int_eq(unlink("home"), 0);

    write_text(path_of('a', ".clpool/inside").text, "the entry's name is taken by a folder");
    store('a', "payload");
    ck_assert(!loads('a', "payload"));
    ck_assert_uint_eq(count_matches(FOLDER "/*"), 1);
}
END_TEST

START_TEST(least_recently_used_entries_go_first) {
    store('0', "oldest, but used again");
    set_age(entry_of('0').text, 9);
    write_old_file(entry_of('1').text, 100, 3);
    write_old_file(entry_of('2').text, 100, 5);
    store('a', "still within the bound");
    ck_assert_uint_eq(count_matches(FOLDER "/*"), 4);

    write_old_file(entry_of('3').text, 100, 4);
    ck_assert(loads('0', "oldest, but used again"));
    store('b', "beyond it");
    ck_assert(!file_exists(entry_of('2').text));
    ck_assert_uint_eq(count_matches(FOLDER "/*"), 5);
}
END_TEST

START_TEST(entries_of_the_first_release_leave_as_they_age) {
    struct path old = path_of('1', "11111111111111111111111111111111.clpool");
    write_old_file(old.text, 200, 5);
    store('a', "within the bound");
    ck_assert(file_exists(old.text) && !loads('1', ""));
    write_old_file(entry_of('2').text, 100, 3);
    store('b', "beyond it");
    ck_assert(!file_exists(old.text) && file_exists(entry_of('2').text));
}
END_TEST

START_TEST(only_our_stale_files_are_removed) {
    struct path kept[] = {{FOLDER "/thesis.pdf"}, {FOLDER "/abc.clpool"},         path_of('1', ""),
                          path_of('2', ".bin"),   path_of('3', ".clpool.backup"), path_of('z', ".clpool")};
    for (int i = 0; i < COUNT_OF(kept); i++)
        write_old_file(kept[i].text, 300, 48);
    write_old_file(path_of('4', ".clpool-Stale1").text, 1, 2);
    write_old_file(path_of('5', ".clpool-Fresh1").text, 1, 0);
    store('a', "payload");
    ck_assert(loads('a', "payload"));
    ck_assert(!file_exists(path_of('4', ".clpool-Stale1").text));
    ck_assert_uint_eq(count_matches(FOLDER "/*"), COUNT_OF(kept) + 2);
}
END_TEST

/* Each racer stores a run of its own letter. Every load must then hit, with one racer's whole payload. */
static void *race(void *letter) {
    struct program_key key = key_of('a');
    char mine[RACE_BYTES];
    memset(mine, *(char *)letter, sizeof mine);
    for (int round = 0; round < RACE_ROUNDS; round++) {
        disk_cache_store(FOLDER, &key, mine, sizeof mine);
        size_t bytes;
        char *payload = disk_cache_load(FOLDER, &key, &bytes);
        bool whole = payload && bytes == sizeof mine && memcmp(payload, payload + 1, bytes - 1) == 0;
        host_free(payload);
        if (!whole)
            return NULL;
    }
    return letter;
}

START_TEST(racing_writers_leave_one_whole_entry) {
    char letters[RACERS] = {'w', 'x', 'y', 'z'};
    pthread_t racers[RACERS];
    for (int i = 0; i < RACERS; i++)
        ck_assert_int_eq(pthread_create(&racers[i], NULL, race, &letters[i]), 0);
    for (int i = 0; i < RACERS; i++) {
        void *succeeded = NULL;
        ck_assert_int_eq(pthread_join(racers[i], &succeeded), 0);
        ck_assert_ptr_nonnull(succeeded);
    }
    ck_assert_uint_eq(count_matches(FOLDER "/*"), 1);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, stored_payload_loads_under_its_key_only);
    tcase_add_test(tests, incomplete_key_is_never_cached);
    tcase_add_test(tests, any_damage_is_a_miss);
    tcase_add_test(tests, cache_is_private);
    tcase_add_test(tests, link_is_neither_read_nor_written_through);
    tcase_add_test(tests, unusable_folder_is_a_miss);
    tcase_add_test(tests, least_recently_used_entries_go_first);
    tcase_add_test(tests, entries_of_the_first_release_leave_as_they_age);
    tcase_add_test(tests, only_our_stale_files_are_removed);
    tcase_add_test(tests, racing_writers_leave_one_whole_entry);
}
