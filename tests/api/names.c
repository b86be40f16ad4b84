/* The functions that need no pool: the version, and the names and sizes of statuses and element types. */
#include "tests/support/suite.h"

TEST(the_library_has_the_headers_version) {
    EXPECT_EQ(clpool_version(),
              CLPOOL_VERSION_MAJOR * 10000 + CLPOOL_VERSION_MINOR * 100 + CLPOOL_VERSION_PATCH);
}

TEST(every_status_has_a_name_of_its_own) {
    for (clpool_status status = CLPOOL_OK; status <= CLPOOL_ERROR_LEAK; status++) {
        EXPECT_CONTAINS(clpool_status_name(status),
                        status < CLPOOL_ERROR_ARGUMENT ? "CLPOOL_" : "CLPOOL_ERROR_");
        for (clpool_status other = CLPOOL_OK; other < status; other++)
            EXPECT(strcmp(clpool_status_name(status), clpool_status_name(other)) != 0);
    }
    EXPECT_TEXT(clpool_status_name(CLPOOL_ERROR_RANGE), "CLPOOL_ERROR_RANGE");
    EXPECT_TEXT(clpool_status_name(CLPOOL_ERROR_LEAK + 1), "unknown status");
    EXPECT_TEXT(clpool_status_name(-1), "unknown status");
}

static void expect_type(clpool_type type, const char *name, uint64_t bytes) {
    char text[32];
    note("%s", name);
    EXPECT_EQ(clpool_type_size(type), bytes);
    EXPECT_EQ(clpool_type_name(type, text, sizeof text), strlen(name));
    EXPECT_TEXT(text, name);
}

TEST(types_have_the_names_and_sizes_of_opencl) {
    const char *names[] = {"char", "uchar", "short", "ushort", "int",   "uint",
                           "long", "ulong", "half",  "float",  "double"};
    const uint64_t sizes[] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8};
    const unsigned lanes[] = {2, 3, 4, 8, 16};
    for (clpool_type i = 0; i < COUNT_OF(names); i++) {
        expect_type(CLPOOL_CHAR + i, names[i], sizes[i]);
        for (size_t j = 0; j < COUNT_OF(lanes); j++)
            expect_type(CLPOOL_VECTOR_OF(CLPOOL_CHAR + i, lanes[j]), text_of("%s%u", names[i], lanes[j]),
                        sizes[i] * (lanes[j] == 3 ? 4 : lanes[j]));
    }
    expect_type(CLPOOL_RECORD_OF(12), "record[12]", 12);
    expect_type(CLPOOL_RECORD_OF(100000), "record[100000]", 100000);
}

TEST(a_type_name_is_cut_to_the_room_given) {
    char text[] = "????????";
    const clpool_type type = CLPOOL_VECTOR_OF(CLPOOL_FLOAT, 16);
    EXPECT_EQ(clpool_type_name(type, NULL, 0), 7);
    EXPECT_EQ(clpool_type_name(type, text, 4), 7);
    EXPECT_BYTES(text, "flo\0????", sizeof text);
}

TEST(what_is_no_type_has_no_size_and_is_refused) {
    const clpool_type invalid[] = {0,
                                   CLPOOL_RECORD,
                                   CLPOOL_RECORD + 1,
                                   CLPOOL_VECTOR_OF(CLPOOL_INT, 1),
                                   CLPOOL_VECTOR_OF(CLPOOL_INT, 5),
                                   CLPOOL_VECTOR_OF(CLPOOL_INT, 32),
                                   UINT32_MAX};
    clpool_pool *pool = open_pool(NULL);
    clpool_buffer *buffer = NULL;
    region pinned;
    for (size_t i = 0; i < COUNT_OF(invalid); i++) {
        note("type %u", invalid[i]);
        EXPECT_EQ(clpool_type_size(invalid[i]), 0);
        GIVES(CLPOOL_ERROR_TYPE, clpool_buffer_acquire(pool, invalid[i], 1, 0, NULL, &buffer, ERR));
        GIVES(CLPOOL_ERROR_TYPE,
              clpool_staging_acquire(pool, invalid[i], 1, 0, NULL, &pinned.handle, &pinned.address, ERR));
    }
}
