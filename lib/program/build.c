#include "lib/program/build.h"

#include "lib/base/host_alloc.h"
#include "lib/base/text.h"
#include "lib/program/include_scan.h"
#include "lib/program/source_file.h"
#include "lib/program/spirv.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Options ---- */

/* There is room for all that is added to the caller's options, and for each of their folders to become a
 * descriptor's path. */
enum { OWN_OPTIONS_BYTES = 192, FOLDER_OPTION_BYTES = 32 };

/* Drivers disagree on quoting, so a folder whose name would need it is reached through a descriptor. */
static void add_folder(struct build *build, struct text *options, const char *folder) {
    if (*folder && !strpbrk(folder, " \t\n\"'\\")) {
        text_add(options, " -I %s", folder);
        return;
    }
    int descriptor = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    build->descriptors[build->descriptor_count++] = descriptor;
    text_add(options, " -I " DESCRIPTOR_FOLDER "%d", descriptor);
}

static void add_given_options(struct build *build, struct text *options, const char *given) {
    char folder[PATH_MAX];
    text_add(options, "%s", *given ? " " : "");
    for (const char *start = given; *given; start = given) {
        if (include_scan_option(&given, folder) == INCLUDE_FOLDER)
            add_folder(build, options, folder);
        else
            text_add(options, "%.*s", (int)(given - start), start);
    }
}

static clpool_status compose_options(struct build *build, const char *given, clpool_error *error) {
    size_t most_folders = 1;
    for (const char *at = given; (at = strchr(at, 'I')); at++)
        most_folders++;
    size_t capacity = strlen(given) + (build->folder ? strlen(build->folder) : 0) +
                      most_folders * FOLDER_OPTION_BYTES + OWN_OPTIONS_BYTES;
    build->code.options = build->options = host_alloc(capacity);
    build->descriptors = host_alloc(most_folders * sizeof *build->descriptors);
    if (!build->options || !build->descriptors)
        return FAIL_HOST_MEMORY(error, "the compiler's options");
    struct text options = text_into(build->options, capacity);
    text_add(&options, SIGNATURES_OPTION);
    if (build->folder)
        add_folder(build, &options, build->folder);
    /* A driver's own cache may overlook included files. This makes it see a change in them. */
    if (build->text)
        text_add(&options, " -DCLPOOL_SOURCE_%s", build->key.hex);
    if (!build->key.complete)
        text_add(&options, "_%d_%" PRIu64, (int)getpid(), clock_now());
    add_given_options(build, &options, given);
    ASSERT(options.length < capacity && build->descriptor_count <= most_folders);
    return CLPOOL_OK;
}

/* ---- Code ---- */

static clpool_status find_include_folder(struct build *build, clpool_error *error) {
    const char *path = build->source->path;
    if (!path || !strstr(build->text, "include"))
        return CLPOOL_OK;
    const char *slash = strrchr(path, '/');
    if (!(build->folder = text_duplicate(slash ? path : ".")))
        return FAIL_HOST_MEMORY(error, "the source's folder");
    if (slash)
        build->folder[larger(1, (uint64_t)(slash - path))] = '\0';
    return CLPOOL_OK;
}

static clpool_status compute_key(const struct build *build, struct program_key *key, clpool_error *error) {
    return program_key_compute(build->text, build->folder, build->source->options, build->identity, key,
                               error);
}

static clpool_status take_text(struct build *build, clpool_error *error) {
    const clpool_source *source = build->source;
    TRY(source->path ? source_read_file(source->path, &build->text, error)
                     : source_copy_text(source->text, &build->text, error));
    build->code.data = build->text;
    TRY(find_include_folder(build, error));
    return compute_key(build, &build->key, error);
}

static clpool_status take_bytes(struct build *build, const struct device *device, clpool_error *error) {
    const clpool_source *source = build->source;
    struct code *code = &build->code;
    code->form = source->spirv ? CODE_SPIRV : CODE_BINARY;
    code->data = source->spirv ? source->spirv : source->binary;
    code->bytes = source->bytes;
    if (source->spirv)
        TRY(spirv_check(code->data, code->bytes, device->limits.address_bits, error));
    build->key = program_key_of_bytes(source->spirv ? 'v' : 'b', code->data, code->bytes, source->options,
                                      build->identity);
    return CLPOOL_OK;
}

static clpool_status check_source(const clpool_source *source, clpool_error *error) {
    if (!!source->text + !!source->path + !!source->spirv + !!source->binary != 1)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "a source needs exactly one of `text`, `path`, `spirv` and `binary`");
    if (!source->bytes == (source->spirv || source->binary))
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "`bytes` is %" PRIu64 ", but it is the size of `spirv` or `binary`, and otherwise 0",
                    source->bytes);
    if (source->bytes > INT32_MAX)
        return FAIL(error, CLPOOL_ERROR_LIMIT, "code of %" PRIu64 " bytes exceeds the limit of 2 GiB",
                    source->bytes);
    if (source->log_capacity && !source->log)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "`log` is null, but its capacity is not 0");
    return CLPOOL_OK;
}

clpool_status build_begin(struct build *build, const struct device *device, const clpool_source *source,
                          clpool_error *error) {
    TRY(check_source(source, error));
    text_copy(source->log, source->log_capacity, "");
    build->code = (struct code){.form = CODE_TEXT, .log = source->log, .log_capacity = source->log_capacity};
    build->source = source;
    struct text text = text_into(build->identity, sizeof build->identity);
    text_add(&text, "%s\n%s\n%s\n%s", device->info.platform, device->info.name, device->info.driver,
             device->version);
    TRY(source->bytes ? take_bytes(build, device, error) : take_text(build, error));
    return compose_options(build, source->options ? source->options : "", error);
}

clpool_status build_begin_adopted(struct build *build, const struct device *device, cl_kernel own,
                                  char **name, clpool_error *error) {
    TRY(compiler_inspect_kernel(device, own, &build->adopted, name, error));
    /* No other program can have this address for as long as the pool retains this one. */
    build->key = program_key_of_bytes('p', (const void *)&build->adopted, sizeof(cl_program), NULL, "");
    TRY(compiler_recall_source(device, build->adopted, &build->text, &build->options, error));
    build->code = (struct code){.form = CODE_BINARY, .options = build->options};
    /* Included files may have changed since, so only a source with none can be compiled to the same types. */
    if (build->text && !strstr(build->text, "include") && !strstr(build->options, "include")) {
        build->code = (struct code){.form = CODE_TEXT, .data = build->text, .options = build->options};
        build->key.may_print = strstr(build->text, "printf") || strstr(build->options, "printf");
    }
    return CLPOOL_OK;
}

clpool_status build_redirect_includes(struct build *build, clpool_error *error) {
    if (!build->folder)
        return CLPOOL_OK;
    TRY(redirection_begin(&build->redirection, build->source->path, build->folder, build->text, error));
    if (*build->redirection.source)
        build->code.data = build->redirection.source;
    return CLPOOL_OK;
}

void build_confirm_key(struct build *build) {
    if (build->adopted || !build->text || !build->key.complete || !strstr(build->text, "include"))
        return;
    struct program_key now;
    if (compute_key(build, &now, NULL) != CLPOOL_OK || strcmp(now.hex, build->key.hex) != 0)
        build->key = (struct program_key){.may_print = true, .alignment = UINT32_MAX};
}

void build_end(struct build *build) {
    redirection_end(&build->redirection);
    for (size_t i = 0; i < build->descriptor_count; i++)
        (void)close(build->descriptors[i]);
    host_free(build->descriptors);
    host_free(build->folder);
    host_free(build->text);
    host_free(build->options);
}

/* ---- The log ---- */

static bool add_real_folder(const struct build *build, struct text *text, int descriptor) {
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

void build_restore_names(const struct build *build, char *log, size_t capacity) {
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
        else if (!add_real_folder(build, &text, descriptor))
            text_add(&text, "%.*s", (int)(rest - name), name);
    }
    text_add(&text, "%s", rest);
    host_free(written);
}
