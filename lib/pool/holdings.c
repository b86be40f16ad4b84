#include "lib/pool/holdings.h"

#include "lib/transfer/checkout.h"

static void end_checkout(struct pool *pool, const struct checkout *checkout) {
    if (pool->state == POOL_OPEN) {
        scheduler_adopt_later(&pool->scheduler, checkout->end);
    } else {
        checkout->end->next = pool->late_ends;
        pool->late_ends = checkout->end;
    }
}

void holding_release_handle(void *handle) {
    struct domain *domain = handle_domain(handle);
    enum handle_kind kind = handle_kind_of(handle);
    if (!domain || kind == HANDLE_TOKEN)
        return;
    spin_lock(&domain->lock);
    struct handle_slot *slot = handle_find(domain, handle);
    if (!slot || !slot->value.object) { /* with no object it is reserved, and not the caller's yet */
        spin_unlock(&domain->lock);
        return;
    }
    struct pool *pool = domain->owner;
    void *object = slot->value.object;
    handle_close(domain, slot);
    if (kind == HANDLE_STAGING) {
        pool->pins++;
        spin_unlock(&domain->lock);
        staging_disown(&pool->staging, object);
        pool_unpin(pool);
        return;
    }
    if (kind == HANDLE_MAPPING || kind == HANDLE_LOAN)
        end_checkout(pool, object);
    else
        holding_release(pool, kind, object);
    pool_unlock(pool);
}
