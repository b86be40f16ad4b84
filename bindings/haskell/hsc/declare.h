/* hsc2hs directives that turn a name in clpool.h into a documented Haskell declaration. Values, sizes,
 * offsets and the types of scalar fields all come from the C compiler. */
#ifndef CLPOOL_HSC_DECLARE_H
#define CLPOOL_HSC_DECLARE_H

#include <clpool.h>
#include <stddef.h>

#define MEMBER(record, field) (((clpool_##record *)0)->field)
#define SCALAR_NAME(value) _Generic((value), int32_t : "Int32", uint32_t : "Word32", uint64_t : "Word64")

#define hsc_constant(name, type)                                                                             \
    hsc_printf("-- | @%s@\npattern %s :: %s\npattern %s = %llu", #name, #name, #type, #name,                 \
               (unsigned long long)(name))

#define DECLARE_STRUCT(name, record, sized)                                                                  \
    hsc_printf("-- | @clpool_%s@\ndata %s\n\ninstance Struct %s where\n  structBytes _ = %zu\n"              \
               "  beginsWithSize _ = %s",                                                                    \
               #record, name, name, sizeof(clpool_##record), sized)
#define hsc_plain_struct(name, record) DECLARE_STRUCT(#name, record, "False")
#define hsc_sized_struct(name, record) DECLARE_STRUCT(#name, record, "True")

#define DECLARE_FIELD(kind, name, prefix, record, field, type)                                               \
    hsc_printf("-- | @clpool_%s.%s@\n%s_%s :: %s %s (%s)\n%s_%s = %s %zu", prefix, #field, prefix, #field,   \
               kind, name, type, prefix, #field, kind, offsetof(record, field))
#define hsc_scalar(name, record, field)                                                                      \
    DECLARE_FIELD("Field", #name, #record, clpool_##record, field, SCALAR_NAME(MEMBER(record, field)))
#define hsc_pointer(name, record, field, type)                                                               \
    DECLARE_FIELD("Field", #name, #record, clpool_##record, field, #type)
#define hsc_array(name, record, field, type)                                                                 \
    DECLARE_FIELD("ArrayField", #name, #record, clpool_##record, field, #type)

#endif
