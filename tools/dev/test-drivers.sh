#!/usr/bin/env bash
# [pocl7|intel|oclgrind...]: the API and model tests on other OpenCL drivers.
source "$(dirname "$0")/common.sh"

DRIVERS=(pocl7 intel oclgrind)
for driver; do
    [[ " ${DRIVERS[*]} " == *" $driver "* ]] || die "no driver '$driver'; choose from: ${DRIVERS[*]}"
done
if (($# > 0)); then DRIVERS=("$@"); fi

api_test=$(built_program //tests:api_test --config=checked)
model_test=$(built_program //tests/model:model_test --config=checked)
operations=20000

# Each of these makes its driver the only one that the loader finds.
use_pocl7() {
    OCL_ICD_VENDORS=$(need_conda pocl7 pocl=7.1)/etc/OpenCL/vendors
    export POCL_CACHE_DIR=$DEV_CACHE/pocl7
}

use_intel() {
    OCL_ICD_VENDORS=$(need_conda intel intel-opencl-rt)/etc/OpenCL/vendors
}

# An interpreter, and so far slower than the others. It is not thread-safe.
use_oclgrind() {
    need_packages oclgrind
    OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so
    OPENCL_LAYERS=$(built_program //tests/layer:libserial.so --config=checked)
    export OPENCL_LAYERS CK_EXCLUDE_TAGS=heavy
    operations=5000
}

on_driver() {
    "use_$1"
    export OCL_ICD_VENDORS
    unset CLPOOL_DEVICE
    "$2"
}

api() {
    CK_FORK=no "$api_test"
}

model() {
    "$model_test" --operations="$operations" | tail -n 1
}

for driver in "${DRIVERS[@]}"; do
    run_step "$driver api" on_driver "$driver" api
    run_step "$driver model" on_driver "$driver" model
done
report_steps
