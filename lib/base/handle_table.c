#include "lib/base/handle_table.h"

#include "lib/base/error.h"
#include "lib/base/host_alloc.h"

#include <string.h>

struct handle_page *_Atomic handle_pages[CLPOOL_MAX_HANDLES / HANDLE_PAGE_SLOTS];
_Atomic uint64_t handle_checkpoint;

static atomic_size_t pages_made;
static struct domain *_Atomic domains;

struct domain *domain_first(void) {
    return atomic_load(&domains);
}

struct domain *domain_claim(void) {
    for (struct domain *domain = domain_first(); domain; domain = domain->next)
        if (!atomic_exchange(&domain->claimed, true))
            return domain;
    struct domain *domain = host_alloc(sizeof *domain);
    if (!domain)
        return NULL;
    spin_init(&domain->lock, RANK_DOMAIN);
    atomic_init(&domain->claimed, true);
    domain->next = domain_first();
    while (!atomic_compare_exchange_weak(&domains, &domain->next, domain))
        cpu_relax();
    return domain;
}

void domain_abandon(struct domain *domain) {
    spin_lock(&domain->lock);
    ASSERT(!domain->owner && !domain->held);
    for (struct handle_page *page = domain->pages; page; page = page->next) {
        for (struct handle_slot *slot = page->slots; slot < page->slots + HANDLE_PAGE_SLOTS; slot++) {
            if (slot->label)
                host_free(slot->label);
            slot->label = NULL;
            slot->label_capacity = 0;
        }
    }
    spin_unlock(&domain->lock);
    atomic_store(&domain->claimed, false);
}

const char *handle_kind_name(enum handle_kind kind) {
    static const char *const names[HANDLE_KINDS] = {"pool",           "buffer", "image",     "sampler",
                                                    "staging region", "kernel", "operation", "mapping",
                                                    "loan",           "token"};
    return names[kind];
}

static clpool_status add_page(struct domain *domain, clpool_error *error) {
    struct handle_page *page = host_alloc(sizeof *page);
    if (!page)
        return FAIL_HOST_MEMORY(error, "a handle");
    size_t number = atomic_fetch_add(&pages_made, 1);
    if (number >= COUNT_OF(handle_pages)) {
        host_free(page);
        return FAIL(error, CLPOOL_ERROR_LIMIT, "the process has reached the limit of %d live handles",
                    CLPOOL_MAX_HANDLES);
    }
    page->domain = domain;
    page->next = domain->pages;
    domain->pages = page;
    for (size_t i = HANDLE_PAGE_SLOTS; i-- > 0;) {
        page->slots[i].handle = HANDLE_GENERATION_UNIT | (number * HANDLE_PAGE_SLOTS + i);
        page->slots[i].next_free = domain->free;
        domain->free = &page->slots[i];
    }
    atomic_store_explicit(&handle_pages[number], page, memory_order_release);
    return CLPOOL_OK;
}

clpool_status handle_check_label(const char *label, clpool_error *error) {
    if (label && strnlen(label, CLPOOL_MAX_LABEL + 1) > CLPOOL_MAX_LABEL)
        return FAIL(error, CLPOOL_ERROR_LIMIT, "the label is longer than the limit of %d bytes",
                    CLPOOL_MAX_LABEL);
    return CLPOOL_OK;
}

static clpool_status set_label(struct handle_slot *slot, const char *label, clpool_error *error) {
    TRY(handle_check_label(label, error));
    size_t length = strlen(label);
    if (length >= slot->label_capacity) {
        uint32_t capacity = (uint32_t)round_up(length + 1, 128);
        char *room = host_alloc(capacity);
        if (!room)
            return FAIL_HOST_MEMORY(error, "a label");
        host_free(slot->label);
        slot->label = room;
        slot->label_capacity = capacity;
    }
    memcpy(slot->label, label, length + 1);
    return CLPOOL_OK;
}

clpool_status handle_prepare(struct domain *domain, const char *label, clpool_error *error) {
    if (!domain->free)
        TRY(add_page(domain, error));
    return label ? set_label(domain->free, label, error) : CLPOOL_OK;
}

void handle_each(struct domain *domain, void (*visit)(const struct handle_slot *, void *), void *context) {
    ASSERT_HELD(RANK_DOMAIN);
    for (struct handle_page *page = domain->pages; page; page = page->next)
        for (size_t i = 0; i < HANDLE_PAGE_SLOTS; i++)
            if (page->slots[i].handle & HANDLE_LIVE)
                visit(&page->slots[i], context);
}

void handle_explain(const struct domain *domain, const void *handle, enum handle_kind kind,
                    clpool_error *error) {
    const char *name = handle_kind_name(kind);
    const struct domain *home = handle_domain(handle);
    enum handle_kind actual = handle_kind_of(handle);
    if (!handle)
        error_record(error, CLPOOL_ERROR_HANDLE, "the %s handle is null", name);
    else if (!home || actual >= HANDLE_TOKEN)
        error_record(error, CLPOOL_ERROR_HANDLE, "the value given as the %s is not a clpool handle", name);
    else if (actual != kind)
        error_record(error, CLPOOL_ERROR_HANDLE, "wrong kind of handle: expected %s, got %s", name,
                     handle_kind_name(actual));
    else if (domain && home != domain)
        error_record(error, CLPOOL_ERROR_HANDLE, "the %s belongs to another pool", name);
    else
        error_record(error, CLPOOL_ERROR_HANDLE, "the %s handle is stale: it has been released", name);
}
