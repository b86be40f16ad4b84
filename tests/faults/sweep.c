/* Fails the Nth call of each OpenCL function, the Nth command and the Nth host allocation, for every N that a
 * scenario reaches, once and for good. Calls are numbered for each function, since the number of polls
 * between two other calls varies from run to run.
 *
 * Usage: sweep staged|direct|nvidia|unknown [SCENARIO...]; CLPOOL_DEVICE chooses the device. */
#include "tests/faults/trial.h"

#include "tests/layer/module.h"
#include "tests/layer/scratch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Polls are as many as the device is slow, and all alike: beyond this many, the sweep takes growing strides.
 */
enum { POLLS_ONE_BY_ONE = 32 };

static const struct setting {
    const char *name;
    unsigned bit;
    uint32_t transfer;
    enum layer_driver driver;
} settings[] = {{"staged", IF_STAGED, CLPOOL_TRANSFER_STAGED, LAYER_REAL_DRIVER},
                {"direct", IF_DIRECT, CLPOOL_TRANSFER_DIRECT, LAYER_REAL_DRIVER},
                {"nvidia", IF_NVIDIA, CLPOOL_TRANSFER_STAGED, LAYER_NVIDIA_DRIVER},
                {"unknown", IF_UNKNOWN, CLPOOL_TRANSFER_DIRECT, LAYER_UNKNOWN_DRIVER}};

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

static void sweep_scenario(const struct scenario *scenario, const struct setting *setting) {
    if (scenario->settings && !(scenario->settings & setting->bit)) {
        printf("%-28s is left to other settings\n", scenario->name);
        return;
    }
    if (setting->driver == LAYER_UNKNOWN_DRIVER)
        layer_pose_as_driver(scenario->is_intel ? LAYER_INTEL_DRIVER : LAYER_UNKNOWN_DRIVER);
    layer_pose_as_gpu(setting->driver == LAYER_NVIDIA_DRIVER || scenario->is_intel);
    if (scenario->is_discrete)
        layer_pose_as_discrete_gpu(true);
    layer_take_spirv_as(MODULE_SOURCE);
    layer_call_kernels_brief(scenario->has_brief_kernels);
    layer_keep_throttle(false);
    uint32_t transfer = setting->transfer;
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

static const struct setting *setting_named(const char *name) {
    for (size_t index = 0; index < sizeof settings / sizeof *settings; index++)
        if (strcmp(settings[index].name, name) == 0)
            return &settings[index];
    fputs("usage: sweep staged|direct|nvidia|unknown [SCENARIO...]\n", stderr);
    exit(2);
}

static bool device_is_nvidia(void) {
    clpool_error error = {0};
    clpool_device_info device = {.size = sizeof device};
    clpool_pool *pool = NULL;
    if (clpool_pool_open(CLPOOL_CONFIG(.cache = scratch_folder()), &pool, &error) != CLPOOL_OK ||
        clpool_pool_describe(pool, NULL, &device, &error) != CLPOOL_OK ||
        clpool_pool_close(pool, &error) != CLPOOL_OK)
        trial_abort("%s", error.message);
    clpool_release(pool);
    return strcmp(device.platform, layer_driver_name(LAYER_NVIDIA_DRIVER)) == 0;
}

/* On NVIDIA's own driver, an injected failure has to spread as a real one does, which takes the pose. Nor can
 * commands be delayed there: the library cannot see the layer's user events, so it would change sub-buffers
 * while the driver's thread submits what waited for them, and that can crash the driver. An unknown
 * driver's pose asks for callbacks, which can hang it. */
static void prepare(const struct setting *setting) {
    bool is_nvidia = device_is_nvidia();
    bool needs_pose = is_nvidia && setting->driver == LAYER_REAL_DRIVER;
    layer_pose_as_driver(needs_pose ? LAYER_NVIDIA_DRIVER : setting->driver);
    layer_pose_as_gpu(setting->driver == LAYER_NVIDIA_DRIVER);
    trial_warm_up(is_nvidia);
}

int main(int count, char **arguments) {
    const struct setting *setting = setting_named(count > 1 ? arguments[1] : "");
    prepare(setting);
    for (int index = 2; index < count; index++)
        sweep_scenario(scenario_named(arguments[index]), setting);
    for (int index = 0; count == 2 && index < scenario_count; index++)
        sweep_scenario(&scenarios[index], setting);
    layer_await_callbacks();
    return EXIT_SUCCESS;
}
