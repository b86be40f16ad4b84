#include "tests/layer/scratch.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[PATH_MAX];
static pid_t owner;

static int entry_remove(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind;
    return place->level > 0 ? remove(path) : 0;
}

void scratch_empty(void) {
    nftw(scratch_folder(), entry_remove, 8, FTW_DEPTH | FTW_PHYS);
}

static void scratch_remove(void) {
    if (getpid() != owner)
        return;
    scratch_empty();
    rmdir(folder);
}

const char *scratch_folder(void) {
    if (folder[0])
        return folder;
    const char *parent = getenv("TEST_TMPDIR");
    snprintf(folder, sizeof folder, "%s/clpool-test-XXXXXX", parent ? parent : P_tmpdir);
    if (!mkdtemp(folder)) {
        perror(folder);
        abort();
    }
    owner = getpid();
    atexit(scratch_remove);
    return folder;
}
