#include "lib/resource/holders.h"

#include "lib/base/host_alloc.h"

#include <inttypes.h>
#include <search.h>
#include <string.h>

/* Holders of nothing are kept up to this number at least, so that a warm loop allocates none. */
enum { LEAST_KEPT = 1024, MOST_NAMED = 5, LONGEST_NAME = 200 };

#define HOLDER_IN(item) CONTAINER_OF(item, struct holder, link)

static int by_label(const void *one, const void *other) {
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

void holders_init(struct holders *holders) {
    *holders = (struct holders){.sweep_at = LEAST_KEPT};
    list_init(&holders->all);
}

static void forget(struct holders *holders, struct holder *holder) {
    tdelete(holder, &holders->by_label, by_label);
    list_remove(&holder->link);
    holders->count--;
    host_free(holder);
}

void holders_destroy(struct holders *holders) {
    for (struct link *link = holders->all.next, *next; link != &holders->all; link = next) {
        next = link->next;
        forget(holders, HOLDER_IN(link));
    }
}

static void sweep(struct holders *holders) {
    for (struct link *link = holders->all.next, *next; link != &holders->all; link = next) {
        next = link->next;
        if (!HOLDER_IN(link)->count && !holder_share_of_peak(holders, HOLDER_IN(link)))
            forget(holders, HOLDER_IN(link));
    }
    memset((void *)holders->recent, 0, sizeof holders->recent);
    holders->sweep_at = larger(LEAST_KEPT, 2 * holders->count);
}

static struct holder *add_holder(struct holders *holders, const char *label) {
    if (holders->count >= holders->sweep_at && !holders->readers)
        sweep(holders);
    size_t bytes = strlen(label) + 1;
    struct holder *holder = host_alloc(sizeof *holder + bytes);
    if (!holder)
        return NULL;
    holder->label = memcpy(holder + 1, label, bytes);
    if (!tsearch(holder, &holders->by_label, by_label)) {
        host_free(holder);
        return NULL;
    }
    list_append(&holders->all, &holder->link);
    holders->count++;
    return holder;
}

struct holder *holders_find(struct holders *holders, const char *label) {
    struct holder **recent = &holders->recent[(uintptr_t)label % RECENT_HOLDERS];
    if (*recent && strcmp((*recent)->label, label) == 0)
        return *recent;
    struct holder **found = (struct holder **)tfind((const void *)&label, &holders->by_label, by_label);
    struct holder *holder = found ? *found : add_holder(holders, label);
    return *recent = holder;
}

/* ---- Reports ---- */

static struct share share_of(const struct holders *holders, const struct holder *holder) {
    return (struct share){holder->label, holder->bytes, holder_share_of_peak(holders, holder)};
}

static struct share unlabelled_share(const struct holders *holders) {
    struct share rest = {NULL, holders->bytes, holders->peak};
    LIST_EACH(link, &holders->all) {
        rest.bytes -= HOLDER_IN(link)->bytes;
        rest.bytes_at_peak -= holder_share_of_peak(holders, HOLDER_IN(link));
    }
    return rest;
}

size_t holders_list(const struct holders *holders, struct share *shares, size_t capacity) {
    ASSERT(capacity > 0);
    size_t count = 0;
    shares[count++] = unlabelled_share(holders);
    for (const struct link *link = holders->all.next; link != &holders->all && count < capacity;
         link = link->next)
        shares[count++] = share_of(holders, HOLDER_IN(link));
    return count;
}

static void rank(struct share largest[MOST_NAMED], struct share share) {
    for (size_t i = 0; i < MOST_NAMED; i++) {
        if (share.bytes > largest[i].bytes) {
            struct share displaced = largest[i];
            largest[i] = share;
            share = displaced;
        }
    }
}

void holders_describe_largest(const struct holders *holders, struct text *text) {
    struct share largest[MOST_NAMED] = {unlabelled_share(holders)};
    LIST_EACH(link, &holders->all) {
        rank(largest, share_of(holders, HOLDER_IN(link)));
    }
    for (size_t i = 0; i < MOST_NAMED && largest[i].bytes; i++) {
        char name[LONGEST_NAME];
        text_copy(name, sizeof name, largest[i].label ? largest[i].label : "(no label)");
        text_add(text, i ? ", " : ". The largest holders: ");
        text_add_printable(text, name);
        text_add(text, " (%" PRIu64 " bytes)", largest[i].bytes);
    }
}
