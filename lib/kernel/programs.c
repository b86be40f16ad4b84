#include "lib/kernel/programs.h"

#include "lib/base/host_alloc.h"
#include "lib/base/text.h"
#include "lib/device/signal_handlers.h"
#include "lib/kernel/disk_cache.h"
#include "lib/kernel/source_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* Beyond this many, programs with no kernel in use are dropped. */
enum { MOST_PROGRAMS = 256 };

/* Room for all that is added to the caller's options, a folder aside. */
enum { OWN_OPTIONS_BYTES = 192 };

clpool_status programs_init(struct programs *programs, struct scheduler *scheduler,
                            const clpool_config *config, clpool_error *error) {
    programs->scheduler = scheduler;
    mutex_init(&programs->lock, RANK_BUILD);
    list_init(&programs->all);
    return settings_cache_folder(config, &programs->folder, error);
}

static struct program *program_at(struct link *link) {
    return CONTAINER_OF(link, struct program, link);
}

static void discard(struct program *program) {
    program_clear(program);
    host_free(program);
}

void programs_close(struct programs *programs) {
    LIST_EACH(link, &programs->all) {
        program_unload(program_at(link));
    }
}

void programs_destroy(struct programs *programs) {
    for (struct link *link; (link = list_pop(&programs->all));)
        discard(program_at(link));
    mutex_destroy(&programs->lock);
    host_free(programs->folder);
}

static bool is_unused(struct scheduler *scheduler, const struct program *program) {
    spin_lock(&scheduler->domain->lock);
    bool unused = !program->references && program->last_ticket <= scheduler_settled(scheduler, LANE_COMPUTE);
    spin_unlock(&scheduler->domain->lock);
    return unused;
}

static void make_room(struct programs *programs) {
    struct link *next = programs->all.next;
    for (struct link *link; (link = next) != &programs->all && programs->count >= MOST_PROGRAMS;) {
        next = link->next;
        if (is_unused(programs->scheduler, program_at(link))) {
            list_remove(link);
            programs->count--;
            discard(program_at(link));
        }
    }
}

struct build {
    const clpool_source *given;
    char *source;
    struct text options;
    char *folder;   /* searched for includes, or null */
    int descriptor; /* of that folder, or -1 */
    struct program_key key;
};

static clpool_status find_include_folder(struct build *build, clpool_error *error) {
    const char *path = build->given->path;
    if (!path || !strstr(build->source, "include"))
        return CLPOOL_OK;
    const char *slash = strrchr(path, '/');
    if (!(build->folder = text_duplicate(slash ? path : ".")))
        return FAIL_HOST_MEMORY(error, "the source's folder");
    if (slash)
        build->folder[larger(1, (uint64_t)(slash - path))] = '\0';
    return CLPOOL_OK;
}

static clpool_status compose_options(struct build *build, clpool_error *error) {
    const char *own = build->given->options ? build->given->options : "";
    const char *folder = build->folder;
    size_t capacity = strlen(own) + (folder ? strlen(folder) : 0) + OWN_OPTIONS_BYTES;
    char *room = host_alloc(capacity);
    if (!room)
        return FAIL_HOST_MEMORY(error, "the compiler's options");
    build->options = text_into(room, capacity);
    text_add(&build->options, SIGNATURES_OPTION);
    /* Drivers disagree on quoting, so a folder whose name would need it is reached through a descriptor. */
    if (folder && strpbrk(folder, " \t\n\"'\\")) {
        build->descriptor = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
        text_add(&build->options, " -I /proc/self/fd/%d", build->descriptor);
    } else if (folder) {
        text_add(&build->options, " -I %s", folder);
    }
    /* A driver's own cache may overlook included files. This makes it see a change in them. */
    text_add(&build->options, " -DCLPOOL_SOURCE_%.32s", build->key.hex);
    if (!build->key.complete)
        text_add(&build->options, "_%d_%" PRIu64, (int)getpid(), clock_now());
    text_add(&build->options, "%s%s", *own ? " " : "", own);
    return CLPOOL_OK;
}

static clpool_status prepare(struct build *build, const struct device *device, clpool_error *error) {
    const clpool_source *given = build->given;
    if (!given->text == !given->path)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "a source needs exactly one of `text` and `path`");
    if (given->log_capacity && !given->log)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "`log` is null, but its capacity is not 0");
    text_copy(given->log, given->log_capacity, "");
    TRY(given->path ? source_read_file(given->path, &build->source, error)
                    : source_copy_text(given->text, &build->source, error));
    TRY(find_include_folder(build, error));
    char identity[5 * CLPOOL_MAX_NAME];
    struct text text = text_into(identity, sizeof identity);
    text_add(&text, "%s\n%s\n%s\n%s", device->info.platform, device->info.name, device->info.driver,
             device->version);
    TRY(program_key_compute(build->source, build->folder, given->options, identity, &build->key, error));
    return compose_options(build, error);
}

static clpool_status load_or_compile(struct programs *programs, struct program *program,
                                     const struct build *build, clpool_error *error) {
    const struct device *device = programs->scheduler->device;
    bool uses_disk = programs->folder && build->key.complete;
    size_t bytes = 0;
    void *payload = uses_disk ? disk_cache_load(programs->folder, &build->key, &bytes) : NULL;
    bool loaded = payload && program_load(program, device, payload, bytes, build->options.buffer);
    host_free(payload);
    if (loaded) {
        counter_add(&programs->loaded, 1);
        return CLPOOL_OK;
    }
    program_clear(program);
    TRY(program_compile(program, device, build->source, build->options.buffer, build->given, error));
    counter_add(&programs->compiled, 1);
    if (uses_disk && (payload = program_save(program, device, &bytes))) {
        disk_cache_store(programs->folder, &build->key, payload, bytes);
        host_free(payload);
    }
    return CLPOOL_OK;
}

static clpool_status find_or_build(struct programs *programs, const struct build *build,
                                   struct program **found, clpool_error *error) {
    LIST_EACH(link, &programs->all) {
        *found = program_at(link);
        if (build->key.complete && strcmp((*found)->key.hex, build->key.hex) == 0) {
            list_remove(link);
            list_append(&programs->all, link);
            return CLPOOL_OK;
        }
    }
    struct program *program = host_alloc(sizeof *program);
    if (!program)
        return FAIL_HOST_MEMORY(error, "a program");
    program->key = build->key;
    struct signal_handlers handlers;
    signal_handlers_save(&handlers);
    clpool_status status = load_or_compile(programs, program, build, error);
    signal_handlers_reclaim(&handlers);
    if (status != CLPOOL_OK) {
        discard(program);
        return status;
    }
    make_room(programs);
    list_append(&programs->all, &program->link);
    programs->count++;
    *found = program;
    return CLPOOL_OK;
}

static clpool_status take_kernel(struct programs *programs, const struct build *build, const char *name,
                                 struct kernel **kernel, clpool_error *error) {
    struct program *program;
    TRY(find_or_build(programs, build, &program, error));
    TRY(program_find_kernel(program, name, kernel, error));
    spin_lock(&programs->scheduler->domain->lock);
    kernel_retain(*kernel);
    spin_unlock(&programs->scheduler->domain->lock);
    return CLPOOL_OK;
}

clpool_status programs_get_kernel(struct programs *programs, const clpool_source *source, const char *name,
                                  struct kernel **kernel, clpool_error *error) {
    struct build build = {.given = source, .descriptor = -1};
    clpool_status status = prepare(&build, programs->scheduler->device, error);
    if (status == CLPOOL_OK) {
        mutex_lock(&programs->lock);
        status = take_kernel(programs, &build, name, kernel, error);
        mutex_unlock(&programs->lock);
    }
    if (status == CLPOOL_ERROR_BUILD && source->path)
        error_prefix(error, -1, "%s: ", source->path);
    if (build.descriptor >= 0)
        close(build.descriptor);
    host_free(build.folder);
    host_free(build.source);
    host_free(build.options.buffer);
    return status;
}
