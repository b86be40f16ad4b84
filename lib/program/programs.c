#include "lib/program/programs.h"

#include "lib/base/host_alloc.h"
#include "lib/base/settings.h"
#include "lib/device/signal_handlers.h"
#include "lib/program/build.h"
#include "lib/program/disk_cache.h"
#include "lib/program/respelling.h"
#include "lib/program/type_probe.h"

#include <string.h>

/* Beyond this many, programs with no kernel in use are dropped. */
enum { MOST_PROGRAMS = 256 };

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
        if (!program_is_in_use(program_at(link))) {
            unlist(programs, program_at(link));
            list_append(victims, link);
        }
    }
}

static bool load(struct programs *programs, struct program *program, const struct build *build) {
    size_t bytes = 0;
    void *payload = disk_cache_load(programs->folder, &build->key, &bytes);
    bool loaded = payload && program_load(program, programs->device, payload, bytes, build->options);
    host_free(payload);
    if (loaded)
        atomic_fetch_add(&programs->loaded, 1);
    else
        program_clear(program);
    return loaded;
}

static void store(const struct programs *programs, const struct program *program) {
    size_t bytes = 0;
    void *payload = program_save(program, programs->device, &bytes);
    if (payload)
        disk_cache_store(programs->folder, &program->key, payload, bytes);
    host_free(payload);
}

static clpool_status obtain(struct programs *programs, struct build *build, cl_program *built,
                            clpool_error *error) {
    if (build->adopted)
        return compiler_retain_program(*built = build->adopted, error);
    TRY(build_redirect_includes(build, error));
    TRY(compiler_build(programs->device, &build->code, built, error));
    atomic_fetch_add(&programs->compiled, 1);
    return CLPOOL_OK;
}

/* `is_final` becomes false if another try might learn more. */
static clpool_status examine(struct program *program, const struct device *device, cl_program built,
                             const struct code *code, bool *is_final, clpool_error *error) {
    TRY(program_read(program, device, built, error));
    *is_final = code->form != CODE_TEXT || type_probe_learn(program, device, code);
    return CLPOOL_OK;
}

/* If the compiler refuses the new names, the old program stays, and launches that need them are refused. */
static clpool_status respell(struct program *program, const struct device *device, const struct build *build,
                             bool *is_final, clpool_error *error) {
    char *options;
    TRY(respelling_options(program, build->options, &options, error));
    if (!options)
        return CLPOOL_OK;
    struct code code = {.form = CODE_TEXT, .data = build->code.data, .options = options};
    cl_program built;
    clpool_status status = compiler_build(device, &code, &built, NULL);
    if (status == CLPOOL_OK) {
        program_clear(program);
        status = examine(program, device, built, &code, is_final, error);
    } else {
        *is_final &= status == CLPOOL_ERROR_BUILD;
        status = CLPOOL_OK;
    }
    host_free(options);
    return status;
}

static clpool_status fill(struct programs *programs, struct program *program, struct build *build,
                          clpool_error *error) {
    bool uses_disk =
        programs->folder && build->key.complete && !build->adopted && build->code.form != CODE_BINARY;
    if (uses_disk && load(programs, program, build))
        return CLPOOL_OK;
    cl_program built;
    TRY(obtain(programs, build, &built, error));
    bool is_final;
    TRY(examine(program, programs->device, built, &build->code, &is_final, error));
    if (programs->device->traits.knows_objects_by_name && !build->adopted && build->code.form == CODE_TEXT)
        TRY(respell(program, programs->device, build, &is_final, error));
    build_confirm_key(build);
    if (uses_disk && is_final && build->key.complete)
        store(programs, program);
    return CLPOOL_OK;
}

/* The order of the pool includes that of the program, so it suits code that could not be read. */
static enum launch_order order_of(const struct program *program, const struct device *device,
                                  const struct build *build) {
    if (build->key.may_print)
        return ORDER_IN_POOL;
    return compiler_may_have_variables(device, program->built, build->options) ? ORDER_IN_PROGRAM
                                                                               : ORDER_BY_DATA;
}

static clpool_status build_program(struct programs *programs, struct program *program, struct build *build,
                                   clpool_error *error) {
    struct signal_handlers handlers;
    signal_handlers_save(&handlers);
    clpool_status status = fill(programs, program, build, error);
    if (status == CLPOOL_OK) {
        program->order = order_of(program, programs->device, build);
        program->has_source = build->text != NULL;
    }
    signal_handlers_reclaim(&handlers);

    struct link victims;
    list_init(&victims);
    mutex_lock(&programs->lock);
    if (status == CLPOOL_OK) {
        program->state = PROGRAM_BUILT;
        program->key = build->key; /* It may have become incomplete. */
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

static clpool_status take_kernel(struct programs *programs, struct build *build, const char *name,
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
    struct build build = {0};
    clpool_status status = build_begin(&build, programs->device, source, error);
    if (status == CLPOOL_OK)
        status = take_kernel(programs, &build, name, kernel, error);
    build_restore_names(&build, build.code.log, build.code.log_capacity);
    if (status == CLPOOL_ERROR_BUILD && error)
        build_restore_names(&build, error->message, sizeof error->message);
    if (status == CLPOOL_ERROR_BUILD && source->path)
        error_prefix(error, -1, "%s: ", source->path);
    build_end(&build);
    return status;
}

clpool_status programs_adopt_kernel(struct programs *programs, cl_kernel own, struct kernel **kernel,
                                    clpool_error *error) {
    struct build build = {0};
    char *name = NULL;
    clpool_status status = build_begin_adopted(&build, programs->device, own, &name, error);
    if (status == CLPOOL_OK)
        status = take_kernel(programs, &build, name, kernel, error);
    host_free(name);
    build_end(&build);
    return status;
}
