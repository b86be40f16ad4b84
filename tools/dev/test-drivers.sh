#!/usr/bin/env bash
# [pocl7|intel|rusticl|oclgrind...]: the API and model tests on other OpenCL drivers.
source "$(dirname "$0")/common.sh"

DRIVERS=(pocl7 intel rusticl oclgrind)
for driver; do
    check_choice driver "$driver" "${DRIVERS[@]}"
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

# on_libraries_of ROOT PROGRAM: prints the path of a copy of the program that takes its loader and libraries from there.
on_libraries_of() {
    local copy=$1/${2##*/} libraries loader
    libraries=$1/usr/lib/$(cc -print-multiarch)
    loader=$(patchelf --print-interpreter "$2")
    install "$2" "$copy"
    patchelf --set-interpreter "$libraries/${loader##*/}" --force-rpath --set-rpath "$libraries" "$copy"
    echo "$copy"
}

# Mesa's driver, on the CPU. Debian 12's Mesa is too old, and Debian 13's needs a newer C library.
use_rusticl() {
    local root=$DEV_CACHE/rusticl
    if [[ $(debian_release) == bookworm ]]; then
        need_packages libclc-15 patchelf
        [[ -d $root ]] || unpack_debian trixie "$(dpkg --print-architecture)" "$root" mesa-opencl-icd
        ln -sfnr "$root"/usr/lib/llvm-*/lib "$root/usr/lib/lib" # Mesa looks for Clang's headers there.
        api_test=$(on_libraries_of "$root" "$api_test")
        model_test=$(on_libraries_of "$root" "$model_test")
    else
        need_packages mesa-opencl-icd
    fi
    OCL_ICD_VENDORS=libRusticlOpenCL.so.1
    export RUSTICL_ENABLE=llvmpipe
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
