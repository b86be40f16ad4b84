/* Runs the API tests through the test layer, which poses as the driver that the variable POSE names. A test
 * fails too if the library does what that driver would not stand. */
#include "tests/layer/layer.h"
#include "tests/support/suite.h"

#include <err.h>

static const struct pose {
    const char *name;
    enum layer_driver driver;
    bool is_discrete;
} poses[] = {{"amd", LAYER_AMD_DRIVER, true},
             {"intel_integrated", LAYER_INTEL_DRIVER, false},
             {"intel_discrete", LAYER_INTEL_DRIVER, true},
             {"unknown", LAYER_UNKNOWN_DRIVER, false}};

static const struct pose *chosen;

static void take_pose(void) {
    layer_reset();
    layer_excuse_blocking(true);
    layer_pose_as_driver(chosen->driver);
    layer_pose_as_discrete_gpu(chosen->is_discrete);
}

static void complain_of_violation(void *unused) {
    (void)unused;
    if (layer_violation())
        scope_complain(layer_driver_name(chosen->driver), layer_violation());
}

static void begin_test(void) {
    take_pose();
    scope_defer(SCOPE_FREE, complain_of_violation, NULL);
}

/* The programs that tests start inherit the variable, and so the pose. */
__attribute__((constructor)) static void choose_pose(void) {
    const char *name = getenv("POSE");
    for (size_t i = 0; i < COUNT_OF(poses); i++)
        if (name && strcmp(name, poses[i].name) == 0)
            chosen = &poses[i];
    if (!chosen)
        errx(EXIT_FAILURE, "set POSE to amd, intel_integrated, intel_discrete or unknown");
    take_pose();
    runner_set_prologue(begin_test);
}
