/* Runs a fuzz target without libFuzzer, as an ordinary test: on each file named, and on seeded random inputs.
 *
 * Usage: TARGET_test RANDOM_INPUTS [FILE...] */
#include "tests/fuzz/target.h"
#include "tests/layer/random.h"

enum { LONGEST_INPUT = 1 << 16, LONGEST_RANDOM_INPUT = 2048 };

static uint8_t input[LONGEST_INPUT];

static void replay_file(const char *path) {
    FILE *file = fopen(path, "rb");
    REQUIRE(file, "cannot read %s", path);
    size_t bytes = fread(input, 1, sizeof input, file);
    REQUIRE(feof(file), "%s is too long", path);
    fclose(file);
    printf("%s\n", path);
    LLVMFuzzerTestOneInput(input, bytes);
}

static void replay_seed(uint64_t seed) {
    size_t bytes = random_up_to(&seed, LONGEST_RANDOM_INPUT);
    for (size_t index = 0; index < bytes; index++)
        input[index] = (uint8_t)random_next(&seed);
    LLVMFuzzerTestOneInput(input, bytes);
}

int main(int count, char **arguments) {
    char *end = NULL;
    uint64_t seeds = count > 1 ? strtoull(arguments[1], &end, 10) : 0;
    if (!end || *end || end == arguments[1]) {
        fprintf(stderr, "usage: %s RANDOM_INPUTS [FILE...]\n", arguments[0]);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int index = 2; index < count; index++)
        replay_file(arguments[index]);
    for (uint64_t seed = 0; seed < seeds; seed++)
        replay_seed(seed);
    return EXIT_SUCCESS;
}
