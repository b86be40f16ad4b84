/* Fuzzes the reading of a cached program: the file, and the payload behind its checksum. The input's first
 * byte says which of the two, and whether the rest stands in for it or lists damage to a sound one. */
#include "lib/base/host_alloc.h"
#include "lib/program/disk_cache.h"
#include "lib/program/program_payload.h"
#include "tests/fuzz/target.h"
#include "tests/layer/scratch.h"

#include <limits.h>
#include <string.h>

enum { IS_FILE = 1, IS_DAMAGE = 2 };
enum { MOST_BYTES = 4096, EDIT_BYTES = 3, MOST_EDITS = 8 };

struct blob {
    size_t bytes;
    char data[MOST_BYTES];
};

static const struct program_key key = {.hex = "0123456789abcdef0123456789abcdef", .complete = true};
static struct blob sound_payload, sound_file;
static char path[PATH_MAX];

static void payload_write(const struct program_payload *payload, struct blob *blob) {
    size_t prefix_bytes = payload_prefix_bytes(payload);
    blob->bytes = prefix_bytes + payload->binary_bytes;
    REQUIRE(blob->bytes <= MOST_BYTES, "the payload's parts are longer than the whole");
    payload_write_prefix(payload, blob->data);
    memcpy(blob->data + prefix_bytes, payload->binary, payload->binary_bytes);
}

static void sound_ones_make(void) {
    static const char names[] = "first\0second", binary[] = "a driver's binary";
    static const clpool_parameter_info parameters[] = {
        {sizeof *parameters, CLPOOL_PARAMETER_GLOBAL, CLPOOL_READ, CLPOOL_FLOAT, "in", "float*", 4},
        {sizeof *parameters, CLPOOL_PARAMETER_VALUE, 0, 0, "options", "struct options", 24}};
    payload_write(&(struct program_payload){parameters, names, binary, 2, sizeof names, sizeof binary},
                  &sound_payload);
    disk_cache_store(scratch_folder(), &key, sound_payload.data, sound_payload.bytes);
    snprintf(path, sizeof path, "%s/%s.clpool", scratch_folder(), key.hex);
    FILE *file = fopen(path, "rb");
    REQUIRE(file, "the cache did not write %s", path);
    sound_file.bytes = fread(sound_file.data, 1, MOST_BYTES, file);
    fclose(file);
}

static bool blob_is(const struct blob *blob, const void *data, size_t bytes) {
    return blob->bytes == bytes && memcmp(blob->data, data, bytes) == 0;
}

/* An edit is a place and a byte to put there, or with the place's top bit a new length. */
static void blob_damage(struct blob *blob, const uint8_t *edits, size_t bytes) {
    for (int done = 0; done < MOST_EDITS && bytes >= EDIT_BYTES;
         done++, edits += EDIT_BYTES, bytes -= EDIT_BYTES) {
        size_t place = ((size_t)edits[0] % 128 * 256 + edits[1]) % (sound_file.bytes + 16);
        if (edits[0] >= 128)
            blob->bytes = place;
        else
            blob->data[place] = (char)edits[2];
    }
}

static void check_file(const struct blob *blob) {
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(blob->data, 1, blob->bytes, file) == blob->bytes && fclose(file) == 0,
            "cannot write %s", path);
    size_t bytes = 0;
    void *payload = disk_cache_load(scratch_folder(), &key, &bytes);
    if (blob_is(&sound_file, blob->data, blob->bytes))
        REQUIRE(payload && blob_is(&sound_payload, payload, bytes), "a sound file was not read back");
    else
        REQUIRE(!payload, "a damaged file was taken");
    host_free(payload);
}

/* What is accepted must be safe to use as strings and tables, and be just what writing it again gives. */
static void check_accepted(const struct program_payload *payload, const struct blob *blob) {
    static struct blob again;
    payload_write(payload, &again);
    REQUIRE(blob_is(blob, again.data, again.bytes), "the parts do not make up the payload");
    REQUIRE(payload->names[payload->names_bytes - 1] == '\0', "the last name does not end");
    for (size_t index = 0; index < payload->parameter_count; index++) {
        clpool_parameter_info info;
        memcpy(&info, (const char *)payload->parameters + index * sizeof info, sizeof info);
        REQUIRE(memchr(info.name, 0, sizeof info.name) && memchr(info.type_name, 0, sizeof info.type_name),
                "a parameter's name does not end");
        REQUIRE(info.kind <= CLPOOL_PARAMETER_SAMPLER && (!info.type || clpool_type_size(info.type)),
                "a parameter has no known kind or type");
        REQUIRE(!info.type || info.element_bytes == clpool_type_size(info.type),
                "a parameter's size is not its type's");
    }
}

static void check_payload(const struct blob *blob) {
    char *exact = host_alloc(blob->bytes); /* for ASan to guard */
    REQUIRE(exact, "the fuzzer is out of memory");
    memcpy(exact, blob->data, blob->bytes);
    struct program_payload payload;
    if (payload_parse(exact, blob->bytes, &payload))
        check_accepted(&payload, blob);
    else
        REQUIRE(!blob_is(&sound_payload, blob->data, blob->bytes), "a sound payload was refused");
    host_free(exact);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    static struct blob blob;
    if (bytes == 0 || bytes > MOST_BYTES)
        return 0;
    if (!path[0])
        sound_ones_make();
    if (data[0] & IS_DAMAGE) {
        blob = data[0] & IS_FILE ? sound_file : sound_payload;
        blob_damage(&blob, data + 1, bytes - 1);
    } else {
        blob.bytes = bytes - 1;
        memcpy(blob.data, data + 1, blob.bytes);
    }
    (data[0] & IS_FILE ? check_file : check_payload)(&blob);
    return 0;
}
