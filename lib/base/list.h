/* Circular doubly linked lists, threaded through their items. The head is a link too. */
#ifndef LIB_BASE_LIST_H
#define LIB_BASE_LIST_H

#include "lib/base/basics.h"

struct link {
    struct link *next, *previous;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared
#define LIST_EACH(link_name, head)                                                                           \
    for (struct link *link_name = (head)->next; (link_name) != (head); (link_name) = (link_name)->next)
// NOLINTEND(bugprone-macro-parentheses)

static inline void list_init(struct link *head) {
    head->next = head->previous = head;
}

static inline bool list_is_empty(const struct link *head) {
    return head->next == head;
}

static inline size_t list_length(const struct link *head) {
    size_t length = 0;
    for (const struct link *link = head->next; link != head; link = link->next)
        length++;
    return length;
}

static inline void list_append(struct link *head, struct link *item) {
    item->previous = head->previous;
    item->next = head;
    head->previous->next = item;
    head->previous = item;
}

static inline void list_remove(struct link *item) {
    ASSERT(item->previous->next == item && item->next->previous == item);
    item->previous->next = item->next;
    item->next->previous = item->previous;
}

/* An item that is only sometimes in a list links to itself while it is not. It starts with list_init. */
static inline bool list_is_linked(const struct link *item) {
    return item->next != item;
}

static inline void list_unlink(struct link *item) {
    list_remove(item);
    list_init(item);
}

/* Removes and returns the first item, or null. */
static inline struct link *list_pop(struct link *head) {
    struct link *first = head->next;
    if (first == head)
        return NULL;
    head->next = first->next;
    first->next->previous = head;
    return first;
}

#endif
