#!/usr/bin/env bash
# [asan|tsan [BAZEL_OPTION...]]: the C tests under ASan with UBSan and LSan, and under TSan.
source "$(dirname "$0")/common.sh"
source tests/layer/sanitizer_options.sh

SANITIZERS=(asan tsan)
if (($# > 0)); then
    check_choice sanitizer "$1" "${SANITIZERS[@]}"
    SANITIZERS=("$1")
fi

# Tests tagged heavy only repeat the others at scale, and would take minutes here.
sanitize() {
    run_bazel test --config="$1" --test_env=CK_EXCLUDE_TAGS=heavy --test_env={A,L,UB,T}SAN_OPTIONS \
        //tests:api_test //tests/layer:layer_test //tests/model:{model,delayed}_test "${@:2}"
}

expect_leaks_to_show() {
    local canary kind
    canary=$(built_program //tests/layer:leak_canary --config=asan)
    "$canary" nothing
    for kind in memory event program; do
        [[ $("$canary" "$kind" 2>&1) == *'detected memory leaks'* ]] || die "LSan misses a leaked OpenCL $kind"
    done
}

asan() {
    sanitize asan //tests/{fuzz,unit}:all "$@"
    expect_leaks_to_show
}

tsan() {
    sanitize tsan "$@"
}

for sanitizer in "${SANITIZERS[@]}"; do
    run_step "$sanitizer" "$sanitizer" "${@:2}"
done
report_steps
