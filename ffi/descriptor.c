#include "ffi/descriptor.h"

#include <inttypes.h>
#include <string.h>

/* A larger size is surely a struct that was never initialised. */
enum { LARGEST_DESCRIPTOR = 4096 };

clpool_status require_access(uint32_t access, clpool_error *error) {
    if (access < CLPOOL_READ || access > CLPOOL_READ_WRITE)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "`access` is %" PRIu32 ", not CLPOOL_READ, CLPOOL_WRITE or CLPOOL_READ_WRITE", access);
    return CLPOOL_OK;
}

static bool is_zero(const char *bytes, size_t count) {
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, count - 1) == 0;
}

/* No release has a size that ends in the middle of a field. */
static bool is_valid_size(uint32_t size, struct struct_sizes sizes) {
    if (size >= sizes.current)
        return size <= LARGEST_DESCRIPTOR;
    return size >= sizes.first && size % sizes.alignment == 0;
}

static void copy_resized(void *to, size_t to_bytes, const void *from, size_t from_bytes) {
    size_t shared = smaller(to_bytes, from_bytes);
    memcpy(to, from, shared);
    if (to_bytes > shared)
        memset((char *)to + shared, 0, to_bytes - shared);
}

static bool sets_unknown_fields(const char *given, size_t given_bytes, size_t known_bytes) {
    return given_bytes > known_bytes && !is_zero(given + known_bytes, given_bytes - known_bytes);
}

clpool_status descriptor_check_size(const void *to, struct struct_sizes sizes, const char *name,
                                    clpool_error *error) {
    TRY(require_pointer(to, name, error));
    if (!is_valid_size(descriptor_size(to), sizes))
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "`%s` has a `size` of %" PRIu32 "; set it to the struct's size, which is %u", name,
                    descriptor_size(to), sizes.current);
    return CLPOOL_OK;
}

clpool_status descriptor_read_resized(void *to, struct struct_sizes sizes, const void *from, const char *name,
                                      clpool_error *error) {
    TRY(descriptor_check_size(from, sizes, name, error));
    if (sets_unknown_fields(from, descriptor_size(from), sizes.current))
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "`%s` has a `size` of %" PRIu32 " and sets fields unknown to this version", name,
                    descriptor_size(from));
    copy_resized(to, sizes.current, from, descriptor_size(from));
    return CLPOOL_OK;
}

void descriptor_write(void *to, const void *from, struct struct_sizes sizes) {
    uint32_t size = descriptor_size(to);
    ASSERT(is_valid_size(size, sizes));
    copy_resized(to, size, from, sizes.current);
    memcpy(to, &size, sizeof size);
}

clpool_status array_check(const void *start, uint32_t stride, struct struct_sizes sizes, const char *name,
                          clpool_error *error) {
    if (!is_valid_size(stride, sizes))
        return FAIL(error, CLPOOL_ERROR_ARGUMENT,
                    "`%s` has a stride of %" PRIu32 "; give the size of one entry, which is %u", name, stride,
                    sizes.current);
    return require_pointer(start, name, error);
}

clpool_status array_read_resized(const struct array *array, uint32_t index, void *entry,
                                 clpool_error *error) {
    copy_resized(entry, array->entry_bytes, array_entry(array, index), array->stride);
    if (sets_unknown_fields(array_entry(array, index), array->stride, array->entry_bytes))
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "the entry sets fields unknown to this version");
    return CLPOOL_OK;
}

void array_write(const struct array *array, uint32_t index, const void *entry) {
    copy_resized(array_entry(array, index), array->stride, entry, array->entry_bytes);
}

void array_write_sized(const struct array *array, uint32_t index, const void *entry) {
    uint32_t size = (uint32_t)smaller(array->stride, array->entry_bytes);
    array_write(array, index, entry);
    memcpy(array_entry(array, index), &size, sizeof size);
}

clpool_status text_open(struct text *text, char *buffer, uint64_t capacity, clpool_error *error) {
    if (capacity)
        TRY(require_pointer(buffer, "text", error));
    *text = text_into(buffer, capacity);
    return CLPOOL_OK;
}
