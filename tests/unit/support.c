#include "tests/unit/support.h"

#include "tests/layer/scratch.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void make_folders_for(const char *path) {
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        char folder[PATH_MAX];
        (void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        (void)mkdir(folder, S_IRWXU);
    }
}

void write_bytes(const char *path, const void *data, size_t bytes) {
    make_folders_for(path);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    ck_assert_int_ge(descriptor, 0);
    ck_assert_int_eq(write(descriptor, data, bytes), (ssize_t)bytes);
    ck_assert_int_eq(close(descriptor), 0);
}

void write_text(const char *path, const char *text) {
    write_bytes(path, text, strlen(text));
}

void write_sparse(const char *path, size_t bytes) {
    write_text(path, "");
    ck_assert_int_eq(truncate(path, (off_t)bytes), 0);
}

bool file_exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

size_t file_size(const char *path) {
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return (size_t)status.st_size;
}

size_t count_matches(const char *pattern) {
    glob_t matches = {0};
    size_t count = glob(pattern, 0, NULL, &matches) == 0 ? matches.gl_pathc : 0;
    globfree(&matches);
    return count;
}

void flip_byte(const char *path, size_t offset) {
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    unsigned char byte = 0;
    ck_assert_int_eq(pread(descriptor, &byte, 1, (off_t)offset), 1);
    byte ^= 1;
    ck_assert_int_eq(pwrite(descriptor, &byte, 1, (off_t)offset), 1);
    ck_assert_int_eq(close(descriptor), 0);
}

static void enter_empty_folder(void) {
    char name[] = "test-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(name));
    ck_assert_int_eq(chdir(name), 0);
}

int main(void) {
    if (chdir(scratch_folder()) != 0) {
        perror(scratch_folder());
        return EXIT_FAILURE;
    }
    TCase *tests = tcase_create("tests");
    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, enter_empty_folder, NULL);
    add_tests(tests);
    Suite *suite = suite_create("unit");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
