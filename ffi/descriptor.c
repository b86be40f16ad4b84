#include "ffi/descriptor.h"

#include <inttypes.h>
#include <string.h>

/* A larger size is surely a struct that was never initialised. */
enum { LARGEST_DESCRIPTOR = 4096 };

clpool_status require_flags(uint32_t flags, uint32_t known, const char *name, clpool_error *error) {
    if (flags & ~known)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "`%s` has the unknown flags 0x%" PRIx32, name,
                    flags & ~known);
    return CLPOOL_OK;
}

clpool_status require_access(uint32_t access, clpool_error *error) {
    if (access < CLPOOL_READ || access > CLPOOL_READ_WRITE)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "`access` is %" PRIu32 ", not CLPOOL_READ, CLPOOL_WRITE or CLPOOL_READ_WRITE", access);
    return CLPOOL_OK;
}

static uint32_t size_of(const void *descriptor) {
    uint32_t size;
    memcpy(&size, descriptor, sizeof size);
    return size;
}

static bool is_zero(const char *bytes, size_t count) {
    return count == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, count - 1) == 0);
}

clpool_status descriptor_check_room(const void *to, size_t bytes, const char *name, clpool_error *error) {
    TRY(require_pointer(to, name, error));
    uint32_t size = size_of(to);
    if (size < bytes || size > LARGEST_DESCRIPTOR)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "`%s` has a `size` of %" PRIu32 "; set it to the struct's size, which is %zu", name, size,
                    bytes);
    return CLPOOL_OK;
}

clpool_status descriptor_read(void *to, size_t bytes, const void *from, const char *name,
                              clpool_error *error) {
    TRY(descriptor_check_room(from, bytes, name, error));
    if (!is_zero((const char *)from + bytes, size_of(from) - bytes))
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "`%s` has a `size` of %" PRIu32 " and sets fields unknown to this version", name,
                    size_of(from));
    memcpy(to, from, bytes);
    return CLPOOL_OK;
}

void descriptor_write(void *to, const void *from, size_t bytes) {
    memcpy((char *)to + sizeof(uint32_t), (const char *)from + sizeof(uint32_t), bytes - sizeof(uint32_t));
    memset((char *)to + bytes, 0, size_of(to) - bytes);
}

clpool_status array_open(struct array *array, const void *start, uint32_t count, uint32_t stride,
                         size_t entry_bytes, const char *name, clpool_error *error) {
    *array = (struct array){(char *)(uintptr_t)start, stride, entry_bytes};
    if (count == 0)
        return CLPOOL_OK;
    if (stride < entry_bytes || stride > LARGEST_DESCRIPTOR)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "`%s` has a stride of %" PRIu32 "; give the size of one entry, which is %zu", name,
                    stride, entry_bytes);
    return require_pointer(start, name, error);
}

clpool_status array_check_tail(const struct array *array, uint32_t index, clpool_error *error) {
    if (!is_zero(array_entry(array, index) + array->entry_bytes, array->stride - array->entry_bytes))
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the entry sets fields unknown to this version");
    return CLPOOL_OK;
}

void array_write(const struct array *array, uint32_t index, const void *entry) {
    char *to = array_entry(array, index);
    memcpy(to, entry, array->entry_bytes);
    memset(to + array->entry_bytes, 0, array->stride - array->entry_bytes);
}

clpool_status text_open(struct text *text, char *buffer, uint64_t capacity, clpool_error *error) {
    if (capacity)
        TRY(require_pointer(buffer, "text", error));
    *text = text_into(buffer, capacity);
    return CLPOOL_OK;
}
