/* Fails the Nth call of each OpenCL function, the Nth command and the Nth host allocation, for every N that a
 * scenario reaches, once and for good. Calls are numbered for each function, since the number of polls
 * between two other calls varies from run to run.
 *
 * Usage: sweep staged|direct|nvidia|unknown [SCENARIO...] */
#include "tests/faults/trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Polls are as many as the device is slow, and all alike: beyond this many, the sweep takes growing strides.
 */
enum { POLLS_ONE_BY_ONE = 32 };

static uint64_t sweep(const struct scenario *scenario, uint32_t transfer, enum layer_site site,
                      enum layer_function function) {
    uint64_t trials = 0;
    for (int for_good = 0; for_good < 2; for_good++) {
        for (uint64_t nth = 1;; trials++) {
            trial_run(scenario, transfer, (struct layer_fault){site, function, nth, for_good});
            if (layer_failures() == 0)
                break;
            nth += function == LAYER_clGetEventInfo && nth >= POLLS_ONE_BY_ONE ? nth / 2 : 1;
        }
    }
    return trials;
}

static void sweep_scenario(const struct scenario *scenario, uint32_t transfer) {
    bool called[LAYER_FUNCTION_END];
    trial_survey(scenario, transfer, called);
    uint64_t calls = 0;
    for (enum layer_function function = LAYER_ANY_FUNCTION + 1; function < LAYER_FUNCTION_END; function++)
        if (called[function])
            calls += sweep(scenario, transfer, LAYER_CALL, function);
    uint64_t commands = sweep(scenario, transfer, LAYER_COMMAND, LAYER_ANY_FUNCTION);
    uint64_t allocations = sweep(scenario, transfer, LAYER_ALLOCATION, LAYER_ANY_FUNCTION);
    if (calls == 0)
        trial_abort("the scenario met no fault");
    printf("%-28s %5d calls, %3d commands and %3d allocations failed\n", scenario->name, (int)calls,
           (int)commands, (int)allocations);
    fflush(stdout);
}

static const struct scenario *scenario_named(const char *name) {
    for (int index = 0; index < scenario_count; index++)
        if (strcmp(scenarios[index].name, name) == 0)
            return &scenarios[index];
    fprintf(stderr, "there is no scenario '%s'; choose from:\n", name);
    for (int index = 0; index < scenario_count; index++)
        fprintf(stderr, "  %s\n", scenarios[index].name);
    exit(2);
}

static const struct setting {
    const char *name;
    uint32_t transfer;
    enum layer_driver driver;
} settings[] = {{"staged", CLPOOL_TRANSFER_STAGED, LAYER_REAL_DRIVER},
                {"direct", CLPOOL_TRANSFER_DIRECT, LAYER_REAL_DRIVER},
                {"nvidia", CLPOOL_TRANSFER_STAGED, LAYER_NVIDIA_DRIVER},
                {"unknown", CLPOOL_TRANSFER_DIRECT, LAYER_UNKNOWN_DRIVER}};

static const struct setting *setting_named(const char *name) {
    for (size_t index = 0; index < sizeof settings / sizeof *settings; index++)
        if (strcmp(settings[index].name, name) == 0)
            return &settings[index];
    fputs("usage: sweep staged|direct|nvidia|unknown [SCENARIO...]\n", stderr);
    exit(2);
}

int main(int count, char **arguments) {
    const struct setting *setting = setting_named(count > 1 ? arguments[1] : "");
    uint32_t transfer = setting->transfer;
    layer_pose_as_driver(setting->driver);
    trial_warm_up();
    for (int index = 2; index < count; index++)
        sweep_scenario(scenario_named(arguments[index]), transfer);
    for (int index = 0; count == 2 && index < scenario_count; index++)
        sweep_scenario(&scenarios[index], transfer);
    layer_await_callbacks();
    return EXIT_SUCCESS;
}
