/* hsc2hs directives that turn a name in clpool.h into a documented Haskell declaration. Values, sizes,
 * offsets and the types of scalar fields all come from the C compiler. */
#ifndef CLPOOL_HSC_DECLARE_H
#define CLPOOL_HSC_DECLARE_H

#include <clpool.h>
#include <stddef.h>

#define MEMBER(record, field) (((clpool_##record *)0)->field)
#define SCALAR_NAME(value) _Generic((value), int32_t : "Int32", uint32_t : "Word32", uint64_t : "Word64")

/* Haddock sorts comments and declarations by position. Left on the directive's line, the lines that it writes
 * would mingle with those of the next, so each directive gets two lines of a file that exists only in name.
 */
#define DECLARE(about, format, ...)                                                                          \
    hsc_printf("{-# LINE %d \"<declare.h>\" #-}\n-- | @%s@\n" format, 2 * __LINE__, about, __VA_ARGS__)

#define hsc_constant(name, type)                                                                             \
    DECLARE(#name, "pattern %s :: %s; pattern %s = %llu", #name, #type, #name, (unsigned long long)(name))

#define DECLARE_STRUCT(name, record, sized)                                                                  \
    DECLARE("clpool_" #record,                                                                               \
            "data %s; instance Struct %s where {structBytes _ = %zu; beginsWithSize _ = %s}", name, name,    \
            sizeof(clpool_##record), sized)
#define hsc_plain_struct(name, record) DECLARE_STRUCT(#name, record, "False")
#define hsc_sized_struct(name, record) DECLARE_STRUCT(#name, record, "True")

#define DECLARE_FIELD(kind, name, prefix, record, field, type)                                               \
    DECLARE(#record "." #field, "%s_%s :: %s %s (%s); %s_%s = %s %zu", prefix, #field, kind, name, type,     \
            prefix, #field, kind, offsetof(record, field))
#define hsc_scalar(name, record, field)                                                                      \
    DECLARE_FIELD("Field", #name, #record, clpool_##record, field, SCALAR_NAME(MEMBER(record, field)))
#define hsc_pointer(name, record, field, type)                                                               \
    DECLARE_FIELD("Field", #name, #record, clpool_##record, field, #type)
#define hsc_array(name, record, field, type)                                                                 \
    DECLARE_FIELD("ArrayField", #name, #record, clpool_##record, field, #type)

#endif
