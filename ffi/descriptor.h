/* The caller's structs, which may come from an earlier or a later header than ours. What an earlier one lacks
 * reads as zero and is never written. What a later one adds must be zero when read, and is written as 0. */
#ifndef FFI_DESCRIPTOR_H
#define FFI_DESCRIPTOR_H

#include "lib/base/basics.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <inttypes.h>

/* The size of each struct in the release that introduced it, which is the least that a caller may give. */
enum {
    FIRST_SIZE_clpool_arg = 40,
    FIRST_SIZE_clpool_buffer_info = 32,
    FIRST_SIZE_clpool_class_stats = 48,
    FIRST_SIZE_clpool_config = 104,
    FIRST_SIZE_clpool_device_info = 816,
    FIRST_SIZE_clpool_footprint = 40,
    FIRST_SIZE_clpool_host = 40,
    FIRST_SIZE_clpool_image_format = 40,
    FIRST_SIZE_clpool_kernel_info = 296,
    FIRST_SIZE_clpool_leaks = 88,
    FIRST_SIZE_clpool_loan_item = 32,
    FIRST_SIZE_clpool_parameter_info = 528,
    FIRST_SIZE_clpool_pool_info = 40,
    FIRST_SIZE_clpool_range = 80,
    FIRST_SIZE_clpool_record = 16,
    FIRST_SIZE_clpool_rect = 72,
    FIRST_SIZE_clpool_sampler_mode = 16,
    FIRST_SIZE_clpool_source = 48,
    FIRST_SIZE_clpool_stats = 192,
    FIRST_SIZE_clpool_submit = 48,
    FIRST_SIZE_clpool_times = 56
};

struct struct_sizes {
    uint16_t first, current, alignment;
};
#define SIZES_OF(type) ((struct struct_sizes){FIRST_SIZE_##type, sizeof(type), _Alignof(type)})

/* In all of these, `name` is the parameter's, for messages. */

static inline clpool_status require_pointer(const void *pointer, const char *name, clpool_error *error) {
    return pointer ? CLPOOL_OK : FAIL(error, CLPOOL_ERROR_ARGUMENT, "`%s` is null", name);
}

static inline clpool_status require_flags(uint32_t flags, uint32_t known, const char *name,
                                          clpool_error *error) {
    if (flags & ~known)
        return FAIL(error, CLPOOL_ERROR_ARGUMENT, "`%s` has the unknown flags 0x%" PRIx32, name,
                    flags & ~known);
    return CLPOOL_OK;
}

clpool_status require_access(uint32_t access, clpool_error *error);

static inline uint32_t descriptor_size(const void *descriptor) {
    uint32_t size;
    __builtin_memcpy(&size, descriptor, sizeof size);
    return size;
}

clpool_status descriptor_read_resized(void *to, struct struct_sizes sizes, const void *from, const char *name,
                                      clpool_error *error);

/* Copies the caller's descriptor into one of today's size, which is a constant where this is inline. */
static ALWAYS_INLINE clpool_status descriptor_read(void *to, struct struct_sizes sizes, const void *from,
                                                   const char *name, clpool_error *error) {
    if (RARELY(!from || descriptor_size(from) != sizes.current))
        return descriptor_read_resized(to, sizes, from, name, error);
    __builtin_memcpy(to, from, sizes.current);
    return CLPOOL_OK;
}

/* Checks the size of a struct that is to be filled. descriptor_write then leaves that size as it is. */
clpool_status descriptor_check_size(const void *to, struct struct_sizes sizes, const char *name,
                                    clpool_error *error);
void descriptor_write(void *to, const void *from, struct struct_sizes sizes);

static inline clpool_status descriptor_give(void *to, const void *from, struct struct_sizes sizes,
                                            const char *name, clpool_error *error) {
    TRY(descriptor_check_size(to, sizes, name, error));
    descriptor_write(to, from, sizes);
    return CLPOOL_OK;
}

/* An array of the caller's, whose entries are `stride` apart. */
struct array {
    char *start;
    uint32_t stride;
    uint32_t entry_bytes; /* This is the size of an entry in today's header. */
};

clpool_status array_check(const void *start, uint32_t stride, struct struct_sizes sizes, const char *name,
                          clpool_error *error);

static inline clpool_status array_open(struct array *array, const void *start, uint32_t count,
                                       uint32_t stride, struct struct_sizes sizes, const char *name,
                                       clpool_error *error) {
    *array = (struct array){(char *)(uintptr_t)start, stride, sizes.current};
    if (USUALLY(start && stride == sizes.current) || count == 0)
        return CLPOOL_OK;
    return array_check(start, stride, sizes, name, error);
}

static inline char *array_entry(const struct array *array, uint32_t index) {
    return array->start + (size_t)index * array->stride;
}

clpool_status array_read_resized(const struct array *array, uint32_t index, void *entry, clpool_error *error);

/* This is inline so that `entry_bytes` is a constant in the usual case. */
static inline clpool_status array_read(const struct array *array, uint32_t index, void *entry,
                                       size_t entry_bytes, clpool_error *error) {
    ASSERT(entry_bytes == array->entry_bytes);
    if (RARELY(array->stride != entry_bytes))
        return array_read_resized(array, index, entry, error);
    __builtin_memcpy(entry, array_entry(array, index), entry_bytes);
    return CLPOOL_OK;
}

void array_write(const struct array *array, uint32_t index, const void *entry);

/* Writes an entry that begins with its size, and sets that to the bytes that were filled. */
void array_write_sized(const struct array *array, uint32_t index, const void *entry);

/* Checks the caller's buffer in a function that writes text. */
clpool_status text_open(struct text *text, char *buffer, uint64_t capacity, clpool_error *error);

#endif
