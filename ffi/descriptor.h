/* The caller's structs, which may come from a later header than ours and so be longer. */
#ifndef FFI_DESCRIPTOR_H
#define FFI_DESCRIPTOR_H

#include "lib/base/basics.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

/* `name` is the parameter's, for messages. */

static inline clpool_status require_pointer(const void *pointer, const char *name, clpool_error *error) {
    return pointer ? CLPOOL_OK : FAIL(error, CLPOOL_ERROR_ARGUMENT, "`%s` is null", name);
}

clpool_status require_flags(uint32_t flags, uint32_t known, const char *name, clpool_error *error);
clpool_status require_access(uint32_t access, clpool_error *error);

/* Copies a descriptor of `bytes`, whose unknown tail must be zero. */
clpool_status descriptor_read(void *to, size_t bytes, const void *from, const char *name,
                              clpool_error *error);

/* Checks that a struct to be filled has room for `bytes`; descriptor_write then leaves its size as it is. */
clpool_status descriptor_check_room(const void *to, size_t bytes, const char *name, clpool_error *error);
void descriptor_write(void *to, const void *from, size_t bytes);

static inline clpool_status descriptor_give(void *to, const void *from, size_t bytes, const char *name,
                                            clpool_error *error) {
    TRY(descriptor_check_room(to, bytes, name, error));
    descriptor_write(to, from, bytes);
    return CLPOOL_OK;
}

/* An array of the caller's, whose entries are `stride` apart. */
struct array {
    char *start;
    uint32_t stride;
    size_t entry_bytes; /* that we know of */
};

clpool_status array_open(struct array *array, const void *start, uint32_t count, uint32_t stride,
                         size_t entry_bytes, const char *name, clpool_error *error);

static inline char *array_entry(const struct array *array, uint32_t index) {
    return array->start + (size_t)index * array->stride;
}

clpool_status array_check_tail(const struct array *array, uint32_t index, clpool_error *error);

/* Inline, so that `entry_bytes` is a constant. */
static inline clpool_status array_read(const struct array *array, uint32_t index, void *entry,
                                       size_t entry_bytes, clpool_error *error) {
    __builtin_memcpy(entry, array_entry(array, index), entry_bytes);
    return array->stride == entry_bytes ? CLPOOL_OK : array_check_tail(array, index, error);
}

void array_write(const struct array *array, uint32_t index, const void *entry);

/* For a function that writes text. */
clpool_status text_open(struct text *text, char *buffer, uint64_t capacity, clpool_error *error);

#endif
