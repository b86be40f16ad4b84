#include "lib/program/program.h"

#include "lib/base/host_alloc.h"
#include "lib/base/text.h"
#include "lib/program/program_payload.h"

#include <string.h>

static const char *name_after(const char *name) {
    return name + strlen(name) + 1;
}

static clpool_status create_kernels(struct program *program, const struct device *device,
                                    clpool_error *error) {
    const char *end = program->names + program->names_bytes;
    size_t count = 0;
    for (const char *name = program->names; name < end; name = name_after(name))
        count++;
    program->kernels = host_alloc((count + 1) * sizeof *program->kernels);
    if (!program->kernels)
        return FAIL_HOST_MEMORY(error, "the kernels");
    for (const char *name = program->names; name < end; name = name_after(name)) {
        if (!*name)
            continue;
        struct kernel *kernel = &program->kernels[program->kernel_count++];
        *kernel = (struct kernel){.program = program, .name = name};
        TRY(compiler_create_kernel(device, program->built, name, &kernel->compiled, error));
        program->parameter_count += kernel->compiled.parameter_count;
    }
    program->parameters = host_alloc((program->parameter_count + 1) * sizeof *program->parameters);
    program->known_sizes = host_alloc((program->parameter_count + 1) * sizeof *program->known_sizes);
    if (!program->parameters || !program->known_sizes)
        return FAIL_HOST_MEMORY(error, "the kernels' signatures");
    for (size_t i = 0, first = 0; i < program->kernel_count;
         first += program->kernels[i++].compiled.parameter_count) {
        program->kernels[i].parameters = program->parameters + first;
        program->kernels[i].known_sizes = program->known_sizes + first;
    }
    return CLPOOL_OK;
}

clpool_status program_read(struct program *program, const struct device *device, cl_program built,
                           clpool_error *error) {
    program->built = built;
    TRY(compiler_kernel_names(program->built, &program->names, error));
    program->names_bytes = strlen(program->names) + 1;
    for (char *separator = program->names; (separator = strchr(separator, ';'));)
        *separator++ = '\0';
    TRY(create_kernels(program, device, error));
    for (struct kernel *kernel = program->kernels; kernel < program->kernels + program->kernel_count;
         kernel++)
        for (cl_uint i = 0; i < kernel->compiled.parameter_count; i++)
            TRY(compiler_describe_parameter(kernel->compiled.kernel, i, &kernel->parameters[i], error));
    return CLPOOL_OK;
}

bool program_load(struct program *program, const struct device *device, const void *stored, size_t bytes,
                  const char *options) {
    struct program_payload payload;
    if (!payload_parse(stored, bytes, &payload) || !(program->names = host_alloc(payload.names_bytes)))
        return false;
    memcpy(program->names, payload.names, payload.names_bytes);
    program->names_bytes = payload.names_bytes;
    struct code code = {
        .form = CODE_BINARY, .data = payload.binary, .bytes = payload.binary_bytes, .options = options};
    if (compiler_build(device, &code, &program->built, NULL) != CLPOOL_OK ||
        create_kernels(program, device, NULL) != CLPOOL_OK ||
        program->parameter_count != payload.parameter_count)
        return false;
    memcpy(program->parameters, payload.parameters, payload.parameter_count * sizeof *program->parameters);
    return true;
}

void *program_save(const struct program *program, const struct device *device, size_t *bytes) {
    struct program_payload payload = {.parameters = program->parameters,
                                      .parameter_count = program->parameter_count,
                                      .names = program->names,
                                      .names_bytes = program->names_bytes};
    size_t prefix_bytes = payload_prefix_bytes(&payload);
    char *stored = compiler_binary(device, program->built, prefix_bytes, &payload.binary_bytes);
    if (stored)
        payload_write_prefix(&payload, stored);
    *bytes = prefix_bytes + payload.binary_bytes;
    return stored;
}

void program_unload(struct program *program) {
    if (!program->built)
        return;
    for (size_t i = 0; i < program->kernel_count; i++)
        compiler_release_kernel(&program->kernels[i].compiled);
    for (size_t i = 0; i < program->probe_count; i++)
        compiler_release_program(program->probes[i]);
    compiler_release_program(program->built);
    program->built = NULL;
}

void program_clear(struct program *program) {
    program_unload(program);
    host_free((void *)program->probes);
    host_free(program->names);
    host_free(program->kernels);
    host_free(program->parameters);
    host_free((void *)program->known_sizes);
    memset(&program->order, 0, sizeof *program - offsetof(struct program, order));
}

clpool_status program_find_kernel(const struct program *program, const char *name, struct kernel **kernel,
                                  clpool_error *error) {
    for (*kernel = program->kernels; *kernel < program->kernels + program->kernel_count; ++*kernel)
        if (strcmp((*kernel)->name, name) == 0)
            return CLPOOL_OK;
    char known[2048];
    struct text list = text_into(known, sizeof known);
    for (size_t i = 0; i < program->kernel_count; i++)
        text_add(&list, "%s%s", i ? ", " : "", program->kernels[i].name);
    return FAIL(error, CLPOOL_ERROR_BUILD, "the program has no kernel \"%.1024s\"; it has %s", name,
                program->kernel_count ? known : "none");
}
