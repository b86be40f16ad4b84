#include "lib/inspect/leaks.h"

#include "lib/base/element_type.h"
#include "lib/base/host_alloc.h"

#include <inttypes.h>
#include <stdio.h>

struct visit {
    struct leak_survey *survey;
    const struct pool *pool;
    bool with_pool;
};

static void describe_elements(struct text *line, const struct handle_value *value) {
    text_add(line, " of %" PRIu64 " %s (%" PRIu64 " bytes)", value->bytes / type_size(value->type),
             type_name(value->type).text, value->bytes);
}

static void describe(struct text *line, const struct pool *pool, enum handle_kind kind,
                     const struct handle_value *value) {
    const struct block *block = value->object;
    switch (kind) {
    case HANDLE_POOL:
        text_add(line, " on ");
        text_add_printable(line, pool->device.info.name);
        break;
    case HANDLE_BUFFER:
    case HANDLE_STAGING:
    case HANDLE_MAPPING:
        describe_elements(line, value);
        break;
    case HANDLE_IMAGE:
        text_add(line, " (%s; %" PRIu64 " bytes)", image_format_name(&block->format).text, value->bytes);
        break;
    case HANDLE_KERNEL:
        text_add(line, " ");
        text_add_printable(line, ((const struct kernel *)value->object)->name);
        break;
    case HANDLE_OPERATION:
        text_add(line, " %" PRIu64 " (%s)", value->sequence,
                 operation_has_retired(&pool->scheduler, receipt_of(value)) ? "retired" : "in flight");
        break;
    case HANDLE_LOAN:
        text_add(line, " of %" PRIu64 " bytes", value->bytes);
        break;
    case HANDLE_TOKEN:
        text_add(line, " %p", value->object);
        break;
    default:
        break;
    }
}

static void note(const struct handle_slot *slot, void *context) {
    const struct visit *visit = context;
    struct leak_survey *survey = visit->survey;
    enum handle_kind kind = handle_kind_of(handle_of(slot));
    bool is_only_reserved = !slot->value.object && kind != HANDLE_TOKEN;
    if (slot->checkpoint < survey->since || is_only_reserved || (kind == HANDLE_POOL && !visit->with_pool))
        return;
    survey->counts[kind]++;
    survey->total++;
    text_add(&survey->report, "%s", handle_kind_name(kind));
    describe(&survey->report, visit->pool, kind, &slot->value);
    if (slot->has_label) {
        text_add(&survey->report, ": ");
        text_add_printable(&survey->report, slot->label);
    }
    text_add(&survey->report, "\n");
}

static void survey_domain(struct domain *domain, bool with_pool, struct leak_survey *survey) {
    spin_lock(&domain->lock);
    if (domain->owner)
        handle_each(domain, note, &(struct visit){survey, domain->owner, with_pool});
    spin_unlock(&domain->lock);
}

void leaks_survey(const struct pool *pool, struct leak_survey *survey) {
    if (pool)
        survey_domain(pool->domain, false, survey);
    else
        for (struct domain *domain = domain_first(); domain; domain = domain->next)
            survey_domain(domain, true, survey);
}

void leaks_print(const struct pool *pool, bool with_pool, const char *when) {
    char brief[4096];
    struct leak_survey survey = {.report = text_into(brief, sizeof brief)};
    survey_domain(pool->domain, with_pool, &survey);
    size_t capacity = survey.report.length + 1;
    char *whole = capacity > sizeof brief ? host_alloc(capacity) : NULL;
    if (whole) {
        survey = (struct leak_survey){.report = text_into(whole, capacity)};
        survey_domain(pool->domain, with_pool, &survey);
    }
    if (survey.total)
        (void)fprintf(stderr, "clpool: %" PRIu64 " live at %s%s%s:\n%s", survey.total, when,
                      pool->label ? " in the pool " : "", pool->label ? pool->label : "",
                      survey.report.buffer);
    host_free(whole);
}
