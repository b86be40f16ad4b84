/* What a caller asks for, made ready for the driver: the code, the compiler's options and the key. */
#ifndef LIB_PROGRAM_BUILD_H
#define LIB_PROGRAM_BUILD_H

#include "lib/device/compiler.h"
#include "lib/program/include_redirect.h"
#include "lib/program/program_key.h"

/* This starts zeroed. */
struct build {
    struct program_key key;
    struct code code;
    cl_program adopted; /* This is the caller's own, which is built already, or null. */
    char *text;         /* This is the source, or is null if there is none to be had. */
    char *options;
    const clpool_source *source;        /* This is null for an adopted program. */
    char identity[5 * CLPOOL_MAX_NAME]; /* This names the device and its driver, for the key. */
    char *folder;                       /* This is searched for includes, or is null. */
    int *descriptors; /* These are open on the include folders whose names cannot be passed. */
    size_t descriptor_count;
    struct redirection redirection;
};

/* After these two, on failure too, call build_end. `name` is that of `own`, for host_free. */
clpool_status build_begin(struct build *build, const struct device *device, const clpool_source *source,
                          clpool_error *error);
clpool_status build_begin_adopted(struct build *build, const struct device *device, cl_kernel own,
                                  char **name, clpool_error *error);

/* Does the part of the work that is needed only if no cache has the program. */
clpool_status build_redirect_includes(struct build *build, clpool_error *error);

/* The compiler reads included files later than the key did. Call this once it has: if they have changed in
 * between, the key stands for another program, and so becomes incomplete. */
void build_confirm_key(struct build *build);

void build_end(struct build *build);

/* The compiler reaches some files and folders through descriptors, and its log names those. That tells the
 * caller nothing, so this puts the real names back. If host memory is short, the log stays as it is. */
void build_restore_names(const struct build *build, char *log, size_t capacity);

#endif
