#include "lib/program/respelling.h"

#include "lib/base/host_alloc.h"
#include "lib/base/text.h"

#include <string.h>

bool respelling_is_plain(const clpool_parameter_info *parameter) {
    const char *name = parameter->type_name;
    return strcmp(name, "sampler_t") == 0 || strcmp(name, "image2d_t") == 0 || strcmp(name, "image3d_t") == 0;
}

/* To Clang, sampler_t is a typedef, which may be repeated. An image's name is a keyword, but Clang drops an
 * access qualifier and the character after it from the name that it reports. */
static void add_macros(struct text *text, const struct program *program) {
    for (size_t i = 0; i < program->parameter_count; i++) {
        const clpool_parameter_info *parameter = &program->parameters[i];
        if (parameter->kind < CLPOOL_PARAMETER_IMAGE_2D || respelling_is_plain(parameter))
            continue;
        if (parameter->kind == CLPOOL_PARAMETER_SAMPLER)
            text_add(text, " -D%s=sampler_t", parameter->type_name);
        else
            text_add(text, " -D%s=__%s_only_image%dd_t", parameter->type_name,
                     parameter->access == CLPOOL_READ ? "read" : "write",
                     parameter->kind == CLPOOL_PARAMETER_IMAGE_2D ? 2 : 3);
    }
}

clpool_status respelling_options(const struct program *program, const char *options, char **respelt,
                                 clpool_error *error) {
    struct text text = text_into(NULL, 0);
    add_macros(&text, program);
    *respelt = NULL;
    if (!text.length)
        return CLPOOL_OK;
    size_t bytes = strlen(options) + sizeof " -w" + text.length;
    if (!(*respelt = host_alloc(bytes)))
        return FAIL_HOST_MEMORY(error, "the compiler's options");
    text = text_into(*respelt, bytes);
    text_add(&text, "%s -w", options);
    add_macros(&text, program);
    return CLPOOL_OK;
}
