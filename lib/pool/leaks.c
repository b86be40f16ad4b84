#include "lib/pool/leaks.h"

#include "lib/base/element_type.h"
#include "lib/base/host_alloc.h"

#include <inttypes.h>
#include <stdio.h>

/* This is all that a report says of a handle. It is copied under the pool's lock and written with none, so
 * that a release waits for one copy at most. */
struct leak {
    enum handle_kind kind;
    struct handle_value value;
    bool has_retired, has_label;
    clpool_image_format format;
    char name[CLPOOL_MAX_NAME];
    char label[CLPOOL_MAX_LABEL + 1];
};

static void copy_leak(struct leak *leak, const struct pool *pool, const struct handle_slot *slot) {
    leak->kind = handle_kind_of(handle_of(slot));
    leak->value = slot->value;
    leak->has_label = slot->has_label;
    if (slot->has_label)
        text_copy(leak->label, sizeof leak->label, slot->label);
    if (leak->kind == HANDLE_POOL)
        text_copy(leak->name, sizeof leak->name, pool->device.info.name);
    else if (leak->kind == HANDLE_KERNEL)
        text_copy(leak->name, sizeof leak->name, ((const struct kernel *)slot->value.object)->name);
    else if (leak->kind == HANDLE_IMAGE)
        leak->format = *view_of(&slot->value).buffer->format;
    else if (leak->kind == HANDLE_OPERATION)
        leak->has_retired = receipt_has_retired(receipt_of(&slot->value));
}

static bool find_leak(struct anchor *anchor, const void *handle, uint64_t since, struct leak *leak) {
    spin_lock(&anchor->lock);
    const struct handle_slot *slot = anchor->pool ? handle_find(&anchor->shard, handle) : NULL;
    bool is_leak =
        slot && slot->checkpoint >= since && (slot->value.object || handle_kind_of(handle) == HANDLE_TOKEN);
    if (is_leak)
        copy_leak(leak, anchor->pool, slot);
    spin_unlock(&anchor->lock);
    return is_leak;
}

static void describe(struct text *line, const struct leak *leak) {
    const struct handle_value *value = &leak->value;
    switch (leak->kind) {
    case HANDLE_POOL:
    case HANDLE_KERNEL:
        text_add(line, leak->kind == HANDLE_POOL ? " on " : " ");
        text_add_printable(line, leak->name);
        break;
    case HANDLE_BUFFER:
    case HANDLE_STAGING:
    case HANDLE_MAPPING:
        text_add(line, " of %" PRIu64 " %s (%" PRIu64 " bytes)", value->bytes / type_size(value->type),
                 type_name(value->type).text, value->bytes);
        break;
    case HANDLE_IMAGE:
        text_add(line, " (%s; %" PRIu64 " bytes)", image_format_name(&leak->format).text, value->bytes);
        break;
    case HANDLE_OPERATION:
        text_add(line, " %" PRIu64 " (%s)", value->sequence, leak->has_retired ? "retired" : "in flight");
        break;
    case HANDLE_LOAN:
        text_add(line, " of %" PRIu64 " bytes", value->bytes);
        break;
    case HANDLE_REGISTRATION:
        text_add(line, " of %" PRIu64 " bytes at %p", value->bytes, (void *)value->offset);
        break;
    case HANDLE_MEM:
        text_add(line, " %p of %" PRIu64 " bytes", value->object, value->bytes);
        break;
    case HANDLE_TOKEN:
        text_add(line, " %p", value->object);
        break;
    default:
        break;
    }
}

static void note(struct leak_survey *survey, const struct leak *leak) {
    survey->counts[leak->kind]++;
    survey->total++;
    text_add(&survey->report, "%s", handle_kind_name(leak->kind));
    describe(&survey->report, leak);
    if (leak->has_label) {
        text_add(&survey->report, ": ");
        text_add_printable(&survey->report, leak->label);
    }
    text_add(&survey->report, "\n");
}

static void survey_anchor(struct anchor *anchor, bool with_pool, struct leak_survey *survey) {
    struct leak leak;
    size_t index = 0;
    for (const void *handle; (handle = handle_next(&anchor->shard, &index));)
        if ((with_pool || handle_kind_of(handle) != HANDLE_POOL) &&
            find_leak(anchor, handle, survey->since, &leak))
            note(survey, &leak);
}

void leaks_survey(const struct pool *pool, struct leak_survey *survey) {
    if (pool)
        survey_anchor(pool->anchor, false, survey);
    for (struct anchor *anchor = NULL; !pool && (anchor = anchor_next(anchor));)
        if (atomic_load(&anchor->is_claimed))
            survey_anchor(anchor, true, survey);
}

void leaks_print(const struct pool *pool, bool with_pool, const char *when) {
    char brief[4096];
    struct leak_survey survey = {.report = text_into(brief, sizeof brief)};
    survey_anchor(pool->anchor, with_pool, &survey);
    size_t capacity = survey.report.length + 1;
    char *whole = capacity > sizeof brief ? host_alloc(capacity) : NULL;
    if (whole) {
        survey = (struct leak_survey){.report = text_into(whole, capacity)};
        survey_anchor(pool->anchor, with_pool, &survey);
    }
    if (survey.total)
        (void)fprintf(stderr, "clpool: %" PRIu64 " live at %s%s%s:\n%s", survey.total, when,
                      pool->label ? " in the pool " : "", pool->label ? pool->label : "",
                      survey.report.buffer);
    host_free(whole);
}
