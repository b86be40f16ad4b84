#include "tests/fuzz/caller.h"

#include <string.h>

enum { SLIP_FROM = 248, LARGEST_ELEMENT = 128 };

static const uint8_t *next, *end;

void input_begin(const uint8_t *data, size_t bytes) {
    next = data;
    end = bytes ? data + bytes : data;
}

bool input_is_spent(void) {
    return next == end;
}

uint32_t draw_below(uint32_t count) {
    return input_is_spent() ? 0 : *next++ % count;
}

bool draw_slip(void) {
    return draw_below(256) >= SLIP_FROM;
}

uint64_t draw_number(uint32_t most) {
    static const int bits[] = {0, 8, 16, 20, 31, 32, 33, 56, 60, 61, 62, 63, 64};
    if (!draw_slip())
        return draw_below(most + 1);
    int shift = DRAW_FROM(bits);
    return (shift < 64 ? (uint64_t)1 << shift : 0) + draw_below(17) - 8;
}

uint32_t draw_enum(uint32_t most) {
    return (uint32_t)draw_number(most);
}

uint64_t draw_timeout(void) {
    static const uint64_t timeouts[] = {0, 1, 100000, CLPOOL_FOREVER - 1, CLPOOL_FOREVER};
    return DRAW_FROM(timeouts);
}

clpool_type draw_type(void) {
    static const clpool_type odd[] = {0,
                                      CLPOOL_UCHAR,
                                      CLPOOL_HALF,
                                      CLPOOL_FLOAT,
                                      CLPOOL_LONG,
                                      CLPOOL_VECTOR_OF(CLPOOL_UINT, 3),
                                      CLPOOL_VECTOR_OF(CLPOOL_UINT, 4),
                                      CLPOOL_VECTOR_OF(CLPOOL_DOUBLE, 16),
                                      CLPOOL_RECORD_OF(3),
                                      CLPOOL_RECORD_OF(12),
                                      CLPOOL_RECORD,
                                      CLPOOL_RECORD + 1,
                                      CLPOOL_VECTOR_OF(CLPOOL_UINT, 5),
                                      CLPOOL_VECTOR_OF(0, 2),
                                      UINT32_MAX};
    return draw_below(8) < 7 ? CLPOOL_UINT : DRAW_FROM(odd);
}

const char *draw_label(void) {
    static const char *const labels[] = {NULL, "", "label", "%s%n \"\\\n\x01\xff"};
    if (!draw_slip())
        return DRAW_FROM(labels);
    size_t length = CLPOOL_MAX_LABEL - 1 + draw_below(3);
    return memset(room(length + 1), 'x', length);
}

struct room {
    struct room *next;
    void *memory;
};

static struct room *rooms;

void *room(uint64_t bytes) {
    struct room *made = malloc(sizeof *made);
    REQUIRE(made && (made->memory = calloc(1, bytes ? bytes : 1)), "the fuzzer is out of memory");
    made->next = rooms;
    rooms = made;
    return made->memory;
}

void rooms_free(void) {
    for (struct room *rest; rooms; rooms = rest) {
        rest = rooms->next;
        free(rooms->memory);
        free(rooms);
    }
}

void *draw_shared_memory(void) {
    enum { STEP = 32, STEPS = 16 };
    static _Alignas(4096) char shared[BUDGET + STEP * STEPS + 1];
    size_t start = (size_t)draw_below(STEPS) * STEP;
    return shared + start + draw_slip();
}

/* With type 0 the library chooses, so there is room for any. */
void *room_for(clpool_type type, uint64_t count) {
    uint64_t size = type ? clpool_type_size(type) : LARGEST_ELEMENT;
    if (count > BUDGET)
        return room(1);
    return room(count * size < BUDGET ? count * size : BUDGET);
}

static uint32_t draw_wrong_size(uint32_t size) {
    const uint32_t sizes[] = {0, 4, 8, size - 8, size - 1, size + 1, size + 8, size + 4096};
    return DRAW_FROM(sizes);
}

/* Half the tails are zero, which the library has to accept. */
static void copy_resized(char *to, uint32_t to_size, const char *from, uint32_t from_size) {
    memcpy(to, from, to_size < from_size ? to_size : from_size);
    if (to_size > from_size)
        to[to_size - 1] = (char)draw_below(2);
}

void *draw_descriptor(const void *sound, uint32_t size) {
    bool slips = draw_slip();
    if (slips && draw_below(4) == 0)
        return NULL;
    uint32_t claimed = slips ? draw_wrong_size(size) : size;
    char *copy = room(claimed < sizeof claimed ? sizeof claimed : claimed);
    copy_resized(copy, claimed, sound, size);
    return memcpy(copy, &claimed, sizeof claimed);
}

struct array draw_array(const void *sound, uint32_t count, uint32_t size) {
    bool slips = draw_slip();
    if (slips && draw_below(4) == 0)
        return (struct array){NULL, count, size};
    uint32_t stride = slips ? draw_wrong_size(size) : size;
    char *items = room((uint64_t)count * stride);
    for (size_t index = 0; sound && index < count; index++)
        copy_resized(items + index * stride, stride, (const char *)sound + index * size, size);
    return (struct array){items, count, stride};
}
