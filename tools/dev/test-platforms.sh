#!/usr/bin/env bash
# [musl|aarch64...]: builds the library for other platforms, and runs what can be run of it here.
source "$(dirname "$0")/common.sh"

PLATFORMS=(musl aarch64)
for platform; do
    check_choice platform "$platform" "${PLATFORMS[@]}"
done
if (($# > 0)); then PLATFORMS=("$@"); fi

# These are the suites that depend on pages or on threads. Emulating the compiler for the rest would take long.
EMULATED_SUITES=(buffers staging transfers host_arrays registration registered_ranges spilling races_stress)

need_build_tools
WORK=$ROOT/build/platforms
ARM_ROOT=$DEV_CACHE/arm64
ARM_LIBRARIES=$ARM_ROOT/usr/lib/aarch64-linux-gnu
read -ra C_FLAGS < <(sed -n 's/^LANGUAGE_FLAGS = "\(.*\)"/\1/p' tools/flags.bzl)
C_FLAGS+=(-O1 -iquote . -Iinclude -I"$WORK/headers")

# A foreign compiler must see OpenCL's headers, but none of this system's others.
mkdir -p "$WORK/headers"
ln -sf /usr/include/CL "$WORK/headers"

# build_library PLATFORM CC LDFLAGS: by the plain recipe, with asserts, and with warnings as errors.
build_library() {
    local recipe=(make -s -j"$(nproc)" BUILD_DIR="build/platforms/$1" CLPOOL_ARCHIVES="$ARCHIVES" CC="$2" LDFLAGS="$3"
        CPPFLAGS="-DCLPOOL_CHECKED -I$WORK/headers")
    "${recipe[@]}" CFLAGS=-O1 "build/platforms/$1/jemalloc/libjemalloc_pic.a"
    "${recipe[@]}" CFLAGS='-O2 -Wall -Wextra -Wconversion -Werror'
}

# No driver is packaged for musl here, so the loader is one that finds no platform.
musl() {
    need_packages musl-tools
    local built=$WORK/musl
    mkdir -p "$built/kernel"
    ln -sf /usr/include/{linux,asm-generic,"$(cc -print-multiarch)/asm"} "$built/kernel"
    export C_INCLUDE_PATH=$built/kernel
    sed -nE 's/^ *X\((cl\w+)\).*/int \1(void) { return -1001; }/p' tests/layer/functions.h |
        musl-gcc -fPIC -shared -x c - -o "$built/libOpenCL.so"
    build_library musl musl-gcc -L"$built"
    musl-gcc "${C_FLAGS[@]}" tests/platforms/without_device.c "$built"/objects/lib/*/*.o \
        "$built/jemalloc/libjemalloc_pic.a" -L"$built" -lOpenCL -o "$built/without_device"
    LD_LIBRARY_PATH=$built "$built/without_device" "$built/libclpool.so.1"
}

build_for_aarch64() {
    need_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    [[ -d $ARM_ROOT ]] || unpack_debian "$(debian_release)" arm64 "$ARM_ROOT" \
        check libjansson-dev ocl-icd-opencl-dev pocl-opencl-icd
    local link=(-L/usr/aarch64-linux-gnu/lib -L"$ARM_LIBRARIES" '-Wl,--allow-shlib-undefined')
    build_library aarch64 aarch64-linux-gnu-gcc "${link[*]}"
    aarch64-linux-gnu-gcc "${C_FLAGS[@]}" -idirafter "$ARM_ROOT/usr/include" tests/{api,support}/*.c \
        tests/layer/scratch.c "$WORK/aarch64/libclpool.a" "${link[@]}" -Wl,--wrap=clBuildProgram \
        -l:libjansson.a -l:libcheck_pic.a -l:libsubunit.a -lOpenCL -lm -o "$WORK/aarch64/api_test"
}

# emulate PAGE_BYTES: the API tests on PoCL for aarch64, which links its kernels with the cross linker.
emulate() {
    local suite status=0
    export QEMU_LD_PREFIX=$ARM_ROOT COMPILER_PATH=/usr/aarch64-linux-gnu/bin LIBRARY_PATH
    LIBRARY_PATH=$(dirname "$(aarch64-linux-gnu-gcc -print-libgcc-file-name)"):/usr/aarch64-linux-gnu/lib
    for suite in "${EMULATED_SUITES[@]}"; do
        CK_FORK=no CK_EXCLUDE_TAGS='heavy sparse' CK_RUN_SUITE=$suite CK_TIMEOUT_MULTIPLIER=5 \
            POCL_CACHE_DIR=$DEV_CACHE/pocl-arm64 OCL_ICD_VENDORS=libpocl.so.2 \
            qemu-aarch64 -cpu cortex-a72 -p "$1" -E LD_LIBRARY_PATH="$ARM_LIBRARIES" \
            "$WORK/aarch64/api_test" || status=1
    done
    return "$status"
}

for platform in "${PLATFORMS[@]}"; do
    if [[ $platform == musl ]]; then
        run_step musl musl
        continue
    fi
    run_step "aarch64 build" build_for_aarch64
    for kib in 4 16 64; do
        run_step "aarch64 with pages of $kib KiB" emulate $((kib * 1024))
    done
done
report_steps
