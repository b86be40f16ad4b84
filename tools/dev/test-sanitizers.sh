#!/usr/bin/env bash
# [asan|tsan [BAZEL_OPTION...]]: the C tests under ASan with UBSan and LSan, and under TSan.
source "$(dirname "$0")/common.sh"

SANITIZERS=(asan tsan)
if (($# > 0)); then
    [[ " ${SANITIZERS[*]} " == *" $1 "* ]] || die "no sanitizer '$1'; choose from: ${SANITIZERS[*]}"
    SANITIZERS=("$1")
fi

# Tests tagged heavy only repeat the others at scale, and would take minutes here.
sanitize() {
    run_bazel test --config="$1" --test_env=CK_EXCLUDE_TAGS=heavy "${@:2}"
}

asan() {
    sanitize asan --test_env=UBSAN_OPTIONS=print_stacktrace=1 \
        //tests:api_test //tests/{fuzz,layer,unit}:all //tests/model:{model,delayed}_test "$@"
}

tsan() {
    sanitize tsan --test_env=TSAN_OPTIONS=halt_on_error=1 \
        //tests:api_test //tests/layer:layer_test //tests/model:{model,delayed}_test "$@"
}

for sanitizer in "${SANITIZERS[@]}"; do
    run_step "$sanitizer" "$sanitizer" "${@:2}"
done
report_steps
