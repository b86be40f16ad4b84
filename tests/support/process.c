#include "tests/support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/expect.h"
#include "tests/support/runner.h"
#include "tests/support/scope.h"

enum { NEW_FILE = O_WRONLY | O_CREAT | O_TRUNC };

typedef struct variable {
    const char *name;
    const char *value;
} variable;

static int real_stderr = -1;

static void assign(void *item) {
    const variable *setting = item;
    if (setting->value)
        setenv(setting->name, setting->value, 1);
    else
        unsetenv(setting->name);
}

void set_variable(const char *name, const char *value) {
    const char *old_value = getenv(name);
    variable *before = scratch(sizeof *before);
    *before = (variable){name, old_value ? text_of("%s", old_value) : NULL};
    scope_defer(SCOPE_RELEASE, assign, before);
    assign(&(variable){name, value});
}

const char *temp_path(const char *name) {
    const char *folder = getenv("TEST_TMPDIR");
    EXPECT(folder);
    return text_of("%s/%s", folder, name);
}

const char *fresh_path(const char *name) {
    char *folder = text_of("%s", temp_path("XXXXXX"));
    EXPECT(mkdtemp(folder));
    return text_of("%s/%s", folder, name);
}

void write_bytes(const char *path, const void *data, size_t bytes) {
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/'))
        (void)mkdir(text_of("%.*s", (int)(slash - path), path), S_IRWXU);
    int file = open(path, NEW_FILE | O_CLOEXEC, 0600);
    EXPECT(file >= 0);
    EXPECT_EQ(write(file, data, bytes), bytes);
    EXPECT_EQ(close(file), 0);
}

void write_file(const char *path, const char *text) {
    write_bytes(path, text, strlen(text));
}

char *read_file(const char *path) {
    struct stat status;
    EXPECT_EQ(stat(path, &status), 0);
    char *text = scratch((size_t)status.st_size + 1);
    FILE *file = fopen(path, "rb");
    EXPECT(file);
    EXPECT_EQ(fread(text, 1, (size_t)status.st_size, file), status.st_size);
    EXPECT_EQ(fclose(file), 0);
    return text;
}

static void restore_stderr(void *unused) {
    (void)unused;
    if (real_stderr < 0)
        return;
    (void)fflush(stderr);
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    real_stderr = -1;
}

void capture_stderr(void) {
    int file = open(temp_path("stderr"), NEW_FILE | O_CLOEXEC, 0600);
    EXPECT(file >= 0);
    real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(file, STDERR_FILENO);
    close(file);
    scope_defer(SCOPE_UNBLOCK, restore_stderr, NULL);
}

char *captured_stderr(void) {
    restore_stderr(NULL);
    return read_file(temp_path("stderr"));
}

/* Some OpenCL loaders cut this list of drivers into pieces where it lies, in the environment. */
static const char drivers_variable[] = "OCL_ICD_FILENAMES";
static char drivers[4096];

__attribute__((constructor)) static void remember_drivers(void) {
    const char *list = getenv(drivers_variable);
    (void)snprintf(drivers, sizeof drivers, "%s", list ? list : "");
}

char *run_program(const char *name) {
    if (getenv("QEMU_LD_PREFIX"))
        skip_test("an emulated process cannot start another");
    if (drivers[0] && getenv(drivers_variable))
        setenv(drivers_variable, drivers, 1);
    char self[4096] = {0};
    EXPECT(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    const char *output_path = temp_path("output");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output_path, NEW_FILE, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child = 0;
    int refusal =
        posix_spawn(&child, self, &actions, NULL, (char *[]){self, text_of("%s", name), NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    EXPECT_EQ(refusal, 0);
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    char *output = read_file(output_path);
    if (status != 0)
        fail_at(name, "ended with wait status 0x%x: %s", (unsigned)status, output);
    return output;
}
