#include "lib/record/type_fit.h"

#include "lib/base/element_type.h"
#include "lib/base/text.h"

#include <inttypes.h>

static uint64_t scalar_bytes(clpool_type type) {
    return type_size(type_scalar(type));
}

/* Integers of one width differ only in sign, and hosts keep halves in shorts. */
static bool have_like_scalars(clpool_type a, clpool_type b) {
    return type_scalar(a) == type_scalar(b) ||
           (scalar_bytes(a) == scalar_bytes(b) && type_scalar(a) <= CLPOOL_HALF &&
            type_scalar(b) <= CLPOOL_HALF);
}

static bool is_bytes(clpool_type type) {
    return type_size(type) == 1 || scalar_bytes(type) == 1;
}

static bool value_fits(const clpool_parameter_info *parameter, clpool_type type) {
    clpool_type wanted = parameter->type;
    return type_size(type) == parameter->element_bytes &&
           (!wanted || type_scalar(type) == CLPOOL_RECORD || is_bytes(type) || is_bytes(wanted) ||
            have_like_scalars(type, wanted));
}

/* A record states a layout, so it must be a whole number of the kernel's structs or scalars. */
static bool array_fits(const clpool_parameter_info *parameter, clpool_type type) {
    clpool_type wanted = parameter->type;
    if (is_bytes(type) || is_bytes(wanted))
        return true;
    if (type_scalar(type) == CLPOOL_RECORD)
        return type_size(type) % (wanted ? scalar_bytes(wanted) : parameter->element_bytes) == 0;
    return !wanted || have_like_scalars(type, wanted);
}

static bool fits(const clpool_parameter_info *parameter, uint32_t kind, clpool_type type) {
    if (kind == CLPOOL_ARG_LOCAL) /* It holds no data yet, so its type only counts bytes. */
        return true;
    return kind == CLPOOL_ARG_VALUE ? value_fits(parameter, type) : array_fits(parameter, type);
}

COLD static clpool_status refuse(const clpool_parameter_info *parameter, uint32_t kind, clpool_type type,
                                 clpool_error *error) {
    const char *what = kind == CLPOOL_ARG_VALUE   ? "value"
                       : kind == CLPOOL_ARG_HOST  ? "host array"
                       : kind == CLPOOL_ARG_LOCAL ? "local memory"
                                                  : "buffer";
    struct type_name wanted =
        type_name(parameter->type ? parameter->type : CLPOOL_RECORD_OF(parameter->element_bytes));
    error_record(error, CLPOOL_ERROR_TYPE, "the %s has the type %s, but the parameter has %s", what,
                 type_name(type).text, wanted.text);
    struct text advice = error_continue(error);
    if (type_parse(parameter->type_name) != parameter->type || !parameter->type)
        text_add(&advice, " (declared as %s)", parameter->type_name);
    if (kind == CLPOOL_ARG_LOCAL)
        text_add(&advice, "; count it in %s", wanted.text);
    else if (parameter->type)
        text_add(&advice, "; convert it to %s", wanted.text);
    else
        text_add(&advice, "; lay the host's struct out as the kernel's %" PRIu32 " bytes, padding included",
                 parameter->element_bytes);
    if (kind == CLPOOL_ARG_BUFFER || kind == CLPOOL_ARG_PARENT)
        text_add(&advice, ", or to cast its bytes as they are, pass a clpool_buffer_view of type %s",
                 wanted.text);
    else if (kind == CLPOOL_ARG_HOST ||
             (kind == CLPOOL_ARG_VALUE && type_size(type) == parameter->element_bytes))
        text_add(&advice, ", or to cast its bytes as they are, set the argument's `type` to %s", wanted.text);
    return CLPOOL_ERROR_TYPE;
}

clpool_status type_fit_check(const clpool_parameter_info *parameter, bool is_exact, uint32_t kind,
                             clpool_type type, clpool_error *error) {
    if (!parameter->element_bytes)
        return CLPOOL_OK;
    bool is_strict = is_exact && parameter->type && type_parse(parameter->type_name);
    return (is_strict ? type == parameter->type : fits(parameter, kind, type))
               ? CLPOOL_OK
               : refuse(parameter, kind, type, error);
}
