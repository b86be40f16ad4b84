#include "lib/program/programs.h"

#include "lib/base/clock.h"
#include "lib/base/host_alloc.h"
#include "lib/base/settings.h"
#include "lib/base/text.h"
#include "lib/device/signal_handlers.h"
#include "lib/program/disk_cache.h"
#include "lib/program/source_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* Beyond this many, programs with no kernel in use are dropped. */
enum { MOST_PROGRAMS = 256 };

/* Room for all that is added to the caller's options, a folder aside. */
enum { OWN_OPTIONS_BYTES = 192 };

clpool_status programs_init(struct programs *programs, const struct device *device,
                            const clpool_config *config, clpool_error *error) {
    programs->device = device;
    mutex_init(&programs->lock, RANK_PROGRAMS);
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

static void unlist(struct programs *programs, struct program *program) {
    ASSERT_HELD(RANK_PROGRAMS);
    list_remove(&program->link);
    programs->count--;
}

static void choose_victims(struct programs *programs, struct link *victims) {
    struct link *next = programs->all.next;
    for (struct link *link; (link = next) != &programs->all && programs->count > MOST_PROGRAMS;) {
        next = link->next;
        if (atomic_load_explicit(&program_at(link)->references, memory_order_acquire) == 0) {
            unlist(programs, program_at(link));
            list_append(victims, link);
        }
    }
}

struct build {
    const clpool_source *given;
    char *source;
    struct text options;
    char *folder;   /* This is searched for includes, or is null. */
    int descriptor; /* This is open on that folder, or is -1. */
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
    const struct device *device = programs->device;
    bool uses_disk = programs->folder && build->key.complete;
    size_t bytes = 0;
    void *payload = uses_disk ? disk_cache_load(programs->folder, &build->key, &bytes) : NULL;
    bool loaded = payload && program_load(program, device, payload, bytes, build->options.buffer);
    host_free(payload);
    if (loaded) {
        atomic_fetch_add(&programs->loaded, 1);
        return CLPOOL_OK;
    }
    program_clear(program);
    TRY(program_compile(program, device, build->source, build->options.buffer, build->given, error));
    atomic_fetch_add(&programs->compiled, 1);
    if (uses_disk && (payload = program_save(program, device, &bytes))) {
        disk_cache_store(programs->folder, &build->key, payload, bytes);
        host_free(payload);
    }
    return CLPOOL_OK;
}

static enum launch_order order_of(const struct program *program, const struct device *device,
                                  const struct build *build) {
    if (strstr(build->source, "printf"))
        return ORDER_IN_POOL;
    return compiler_may_have_variables(device, program->built, build->options.buffer) ? ORDER_IN_PROGRAM
                                                                                      : ORDER_BY_DATA;
}

static clpool_status build_program(struct programs *programs, struct program *program,
                                   const struct build *build, clpool_error *error) {
    struct signal_handlers handlers;
    signal_handlers_save(&handlers);
    clpool_status status = load_or_compile(programs, program, build, error);
    if (status == CLPOOL_OK)
        program->order = order_of(program, programs->device, build);
    signal_handlers_reclaim(&handlers);

    struct link victims;
    list_init(&victims);
    mutex_lock(&programs->lock);
    if (status == CLPOOL_OK) {
        program->state = PROGRAM_BUILT;
        choose_victims(programs, &victims);
    } else {
        unlist(programs, program);
        list_append(&victims, &program->link);
    }
    mutex_unlock(&programs->lock);
    event_count_signal(&programs->build_ended);
    for (struct link *link; (link = list_pop(&victims));)
        discard(program_at(link));
    return status;
}

static struct program *find(struct programs *programs, const struct program_key *key) {
    ASSERT_HELD(RANK_PROGRAMS);
    LIST_EACH(link, &programs->all) {
        if (key->complete && strcmp(program_at(link)->key.hex, key->hex) == 0)
            return program_at(link);
    }
    return NULL;
}

/* Returns the program with one reference, or null. If it is new, the caller must build it. */
static struct program *find_or_add(struct programs *programs, const struct program_key *key, bool *is_new) {
    struct program *program;
    mutex_lock(&programs->lock);
    while ((program = find(programs, key)) && program->state == PROGRAM_BUILDING) {
        uint32_t seen = event_count_read(&programs->build_ended);
        mutex_unlock(&programs->lock);
        event_count_sleep(&programs->build_ended, seen, NO_DEADLINE);
        mutex_lock(&programs->lock);
    }
    *is_new = !program;
    if (program)
        unlist(programs, program);
    else if ((program = host_alloc(sizeof *program)))
        program->key = *key;
    if (program) {
        list_append(&programs->all, &program->link);
        programs->count++;
        atomic_fetch_add(&program->references, 1);
    }
    mutex_unlock(&programs->lock);
    return program;
}

static clpool_status take_kernel(struct programs *programs, const struct build *build, const char *name,
                                 struct kernel **kernel, clpool_error *error) {
    bool is_new;
    struct program *program = find_or_add(programs, &build->key, &is_new);
    if (!program)
        return FAIL_HOST_MEMORY(error, "a program");
    if (is_new)
        TRY(build_program(programs, program, build, error));
    clpool_status status = program_find_kernel(program, name, kernel, error);
    if (status != CLPOOL_OK)
        atomic_fetch_sub(&program->references, 1);
    return status;
}

clpool_status programs_get_kernel(struct programs *programs, const clpool_source *source, const char *name,
                                  struct kernel **kernel, clpool_error *error) {
    struct build build = {.given = source, .descriptor = -1};
    clpool_status status = prepare(&build, programs->device, error);
    if (status == CLPOOL_OK)
        status = take_kernel(programs, &build, name, kernel, error);
    if (status == CLPOOL_ERROR_BUILD && source->path)
        error_prefix(error, -1, "%s: ", source->path);
    if (build.descriptor >= 0)
        close(build.descriptor);
    host_free(build.folder);
    host_free(build.source);
    host_free(build.options.buffer);
    return status;
}
