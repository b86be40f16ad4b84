/* The source is compiled once more, with empty kernels appended whose required work-group sizes spell out a
 * constant expression for each type. The driver reports those sizes, so nothing runs, and nothing waits for
 * the device. The caller's own program is untouched, so a probe that fails costs only the knowledge.
 *
 * An answer is a clpool_type: a built-in one, or else a record of the type's size. A kernel carries one byte
 * of it as a group of at most 8 x 8 x 4, since compilers may refuse groups that the device cannot run. */
#include "lib/program/type_probe.h"

#include "lib/base/element_type.h"
#include "lib/base/host_alloc.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <string.h>

/* An image or a sampler has this in place of a scalar, with its kind and its access in the next two bytes. */
enum { OBJECT = CLPOOL_RECORD + 1, KIND_SHIFT = 8, ACCESS_SHIFT = 16, ANSWER_BYTES = 4 };

struct question {
    char type_name[CLPOOL_MAX_NAME]; /* This has no star. */
    uint32_t answer;
};

struct probe {
    struct program *program;
    const struct device *device;
    const struct code *code;
    char *options;
    bool lacked_memory;
};

/* ---- The probe's text ---- */

/* OpenCL C has no way to compare types, but Clang has, on which nearly every driver builds. Any other
 * compiler still tells sizes. An old Clang has one image type for every access, which then counts as both. */
static const char comparisons[] =
    "#if (defined(__clang__) || defined(__GNUC__)) && !defined(__cplusplus)\n"
    "#define CLPOOL_IS(t, u) __builtin_types_compatible_p(t, u)\n"
    "#else\n"
    "#define CLPOOL_IS(t, u) 0\n"
    "#endif\n"
    "#ifdef __IMAGE_SUPPORT__\n"
    "#define CLPOOL_2D(t) (CLPOOL_IS(t, __read_only image2d_t) + 2 * CLPOOL_IS(t, __write_only image2d_t))\n"
    "#ifdef cl_khr_3d_image_writes\n"
    "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable\n"
    "#define CLPOOL_3D(t) (CLPOOL_IS(t, __read_only image3d_t) + 2 * CLPOOL_IS(t, __write_only image3d_t))\n"
    "#else\n"
    "#define CLPOOL_3D(t) CLPOOL_IS(t, __read_only image3d_t)\n"
    "#endif\n"
    "#else\n"
    "#define CLPOOL_2D(t) 0\n"
    "#define CLPOOL_3D(t) 0\n"
    "#endif\n";
_Static_assert(CLPOOL_READ == 1 && CLPOOL_WRITE == 2, "the comparisons add up an access");

static uint32_t list_built_ins(const struct device *device, clpool_type *types) {
    static const uint32_t lanes[] = {0, 2, 3, 4, 8, 16};
    uint32_t count = 0;
    for (uint32_t scalar = CLPOOL_CHAR; scalar < CLPOOL_RECORD; scalar++)
        for (size_t i = 0; i < COUNT_OF(lanes); i++)
            if ((scalar != CLPOOL_DOUBLE || device->info.has_double) &&
                (scalar != CLPOOL_HALF || device->info.has_half || !lanes[i]))
                types[count++] = CLPOOL_VECTOR_OF(scalar, lanes[i]);
    return count;
}

static void add_answer_macro(struct text *text, const struct device *device) {
    clpool_type types[6 * CLPOOL_RECORD];
    uint32_t count = list_built_ins(device, types);
    /* These names are freed, since sources do such things as define double to be float. */
    for (uint32_t i = 0; i < count; i++)
        text_add(text, "#undef %s\n", type_name(types[i]).text);
    if (device->info.has_double)
        text_add(text, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n");
    if (device->info.has_half)
        text_add(text, "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n");
    text_add(text, "%s#define CLPOOL_ANSWER(t) (", comparisons);
    for (uint32_t i = 0; i < count; i++)
        text_add(text, "CLPOOL_IS(t, %s) ? %u : ", type_name(types[i]).text, types[i]);
    text_add(text, "CLPOOL_IS(t, sampler_t) ? %d : ", OBJECT | CLPOOL_PARAMETER_SAMPLER << KIND_SHIFT);
    for (int is_3d = 0; is_3d < 2; is_3d++)
        text_add(text, "CLPOOL_%dD(t) ? %d | CLPOOL_%dD(t) << %d : ", 2 + is_3d,
                 OBJECT | (CLPOOL_PARAMETER_IMAGE_2D + is_3d) << KIND_SHIFT, 2 + is_3d, ACCESS_SHIFT);
    text_add(text, "sizeof(t) >> 23 ? 0 : %d | (int)sizeof(t) << 8)\n", CLPOOL_RECORD);
}

static void add_question(struct text *text, const char *type, size_t index) {
    const char *blank = strrchr(type, ' ');
    text_add(text, "#undef %s\nenum { clpool_%zu = CLPOOL_ANSWER(%s) };\n", blank ? blank + 1 : type, index,
             type);
    for (int byte = 0; byte < ANSWER_BYTES; byte++)
        text_add(text, "CLPOOL_TELL(clpool_probe_%zu_%d, clpool_%zu >> %d)\n", index, byte, index, 8 * byte);
}

static void add_probe(struct text *text, const struct probe *probe, const struct question *questions,
                      size_t count) {
    /* The source may end in a comment, or in a backslash. */
    text_add(text, "%s\n\n", (const char *)probe->code->data);
    add_answer_macro(text, probe->device);
    text_add(text, "#define CLPOOL_TELL(name, v) __kernel __attribute__((reqd_work_group_size("
                   "1 + (v & 7), 1 + (v >> 3 & 7), 1 + (v >> 6 & 3)))) void name(__global int *clpool) {}\n");
    for (size_t i = 0; i < count; i++)
        add_question(text, questions[i].type_name, i);
}

/* ---- Asking ---- */

static clpool_status read_answer(const struct probe *probe, cl_program built, size_t index,
                                 uint32_t *answer) {
    uint32_t whole = 0;
    for (int byte = 0; byte < ANSWER_BYTES; byte++) {
        char name[64];
        size_t group[3] = {0};
        (void)snprintf(name, sizeof name, "clpool_probe_%zu_%d", index, byte);
        TRY(compiler_required_group(probe->device, built, name, group));
        if (group[0] - 1 >= 8 || group[1] - 1 >= 8 || group[2] - 1 >= 4)
            return CLPOOL_ERROR_UNSUPPORTED;
        whole |= (uint32_t)((group[0] - 1) | (group[1] - 1) << 3 | (group[2] - 1) << 6) << 8 * byte;
    }
    *answer = whole;
    return CLPOOL_OK;
}

static clpool_status compile(const struct probe *probe, const struct question *questions, size_t count,
                             cl_program *built) {
    struct text text = text_into(NULL, 0);
    add_probe(&text, probe, questions, count);
    char *source = host_alloc(text.length + 1);
    if (!source)
        return CLPOOL_ERROR_OUT_OF_MEMORY;
    text = text_into(source, text.length + 1);
    add_probe(&text, probe, questions, count);
    struct code code = {.form = CODE_TEXT, .data = source, .options = probe->options};
    clpool_status status = compiler_build(probe->device, &code, built, NULL);
    host_free(source);
    return status;
}

/* One type with no size, such as a struct that is only declared, fails the whole probe. Halving finds it. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the count. */
static void ask(struct probe *probe, struct question *questions, size_t count) {
    ASSERT(count > 0);
    struct program *program = probe->program;
    cl_program built;
    clpool_status status = compile(probe, questions, count, &built);
    if (status == CLPOOL_OK) {
        ASSERT(program->probe_count < program->parameter_count);
        program->probes[program->probe_count++] = built;
    } else if (status == CLPOOL_ERROR_BUILD && count > 1) {
        ask(probe, questions, count / 2);
        ask(probe, questions + count / 2, count - count / 2);
    }
    for (size_t i = 0; i < count && status == CLPOOL_OK; i++)
        status = read_answer(probe, built, i, &questions[i].answer);
    probe->lacked_memory |= status == CLPOOL_ERROR_OUT_OF_MEMORY;
}

/* ---- Parameters ---- */

/* Returns false if there is nothing to learn, or the driver's name for the type is none that source could
 * use. */
static bool question_for(const clpool_parameter_info *parameter, struct question *question) {
    static const char word[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_ ";
    const char *name = parameter->type_name;
    size_t length = strspn(name, word);
    bool is_pointer = parameter->kind >= CLPOOL_PARAMETER_GLOBAL && parameter->kind <= CLPOOL_PARAMETER_LOCAL;
    if (parameter->type || parameter->kind > CLPOOL_PARAMETER_VALUE ||
        strcmp(name + length, is_pointer ? "*" : "") != 0)
        return false;
    while (length && name[length - 1] == ' ')
        length--;
    *question = (struct question){0};
    memcpy(question->type_name, name, length);
    return length && strcmp(question->type_name, "void") != 0 && !strstr(name, "image1d_") &&
           !strstr(name, "image2d_array_");
}

static const struct question *find(const struct question *questions, size_t count, const char *type_name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(questions[i].type_name, type_name) == 0)
            return &questions[i];
    return NULL;
}

static void apply(clpool_parameter_info *parameter, uint32_t answer) {
    if (type_scalar(answer) == OBJECT) {
        parameter->kind = answer >> KIND_SHIFT & 7;
        parameter->access = answer >> ACCESS_SHIFT & CLPOOL_READ_WRITE;
    } else if (parameter->kind != CLPOOL_PARAMETER_UNKNOWN && type_size(answer)) {
        parameter->type = type_scalar(answer) == CLPOOL_RECORD ? 0 : answer;
        parameter->element_bytes = (uint32_t)type_size(answer);
    }
}

static void learn(struct probe *probe, struct question *questions) {
    clpool_parameter_info *parameters = probe->program->parameters;
    struct question one;
    size_t count = 0;
    for (size_t i = 0; i < probe->program->parameter_count; i++)
        if (question_for(&parameters[i], &one) && !find(questions, count, one.type_name))
            questions[count++] = one;
    ask(probe, questions, count);
    for (size_t i = 0; i < probe->program->parameter_count; i++)
        if (question_for(&parameters[i], &one))
            apply(&parameters[i], find(questions, count, one.type_name)->answer);
}

bool type_probe_learn(struct program *program, const struct device *device, const struct code *code) {
    ASSERT(code->form == CODE_TEXT && !program->probes);
    static const char quiet[] = " -w";
    struct question one;
    size_t most = 0;
    for (size_t i = 0; i < program->parameter_count; i++)
        most += question_for(&program->parameters[i], &one);
    if (!most)
        return true;
    size_t options_bytes = strlen(code->options) + sizeof quiet;
    struct probe probe = {program, device, code, host_alloc(options_bytes), false};
    struct question *questions = host_alloc(most * sizeof *questions);
    program->probes = host_alloc(most * sizeof(cl_program));
    probe.lacked_memory = !probe.options || !questions || !program->probes;
    if (!probe.lacked_memory) {
        (void)snprintf(probe.options, options_bytes, "%s%s", code->options, quiet);
        learn(&probe, questions);
    }
    host_free(questions);
    host_free(probe.options);
    return !probe.lacked_memory;
}
