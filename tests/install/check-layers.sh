#!/usr/bin/env bash
# Includes follow the order of the layers, and only lib/device calls OpenCL.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

LAYERS=(lib/{base,device,program,memory,resource,record,exec,pool,inspect} ffi)
cd "$ROOT" || exit

# includes_of FOLDER...: their includes that reach into the library's internals.
includes_of() {
    grep -rnE --include='*.[ch]' '^\s*#\s*include\s*["<](lib/|ffi/|\.\./)' "$@" || true
}

opencl_calls_of() {
    nm --undefined-only --format=just-symbols "$1" | sed -n '/^cl[A-Z]/p' | sort -u
}

expect_none "folders of lib/ that have no place among the layers" \
    "$(printf '%s\n' lib/*/ | grep -vxFf <(printf '%s/\n' "${LAYERS[@]}"))"
expect_none "these may use only the ABI" "$(includes_of include examples)"
expect_none "the engine's record is private to lib/exec" \
    "$(includes_of ffi lib | grep -v '^lib/exec/' | grep lib/exec/ |
        grep -vE 'lib/exec/(engine|operation|lease|loan|mem|stopwatch|registration|wait|token|reclaim|give_back|progress|timing_log)\.h')"

build_quietly "${LAYERS[@]/#///}"
allowed=
for layer in "${LAYERS[@]}"; do
    allowed+=${allowed:+|}$layer
    expect_none "$layer may include only $allowed" "$(includes_of "$layer" | grep -vE "include\s*\"($allowed)/")"

    archive=bazel-bin/$layer/lib${layer#lib/}.a
    if [[ $layer == ffi ]]; then archive=${archive%.a}.lo; fi
    calls=$(opencl_calls_of "$archive")
    if [[ $layer == lib/device ]]; then
        [[ -n $calls ]] || die "found no OpenCL call in lib/device, so this check is blind"
    else
        expect_none "$layer calls OpenCL, which only lib/device may" "$calls"
    fi
done
