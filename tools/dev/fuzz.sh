#!/usr/bin/env bash
# [calls|cache [SECONDS [LIBFUZZER_OPTION...]]]: fuzzes one target, or both, for three minutes each.
source "$(dirname "$0")/common.sh"
source tests/layer/sanitizer_options.sh

TARGETS=(calls cache)
seconds=${2:-180}
if (($# > 0)); then
    check_choice 'fuzz target' "$1" "${TARGETS[@]}"
    TARGETS=("$1")
fi
[[ $seconds =~ ^[1-9][0-9]*$ ]] || die "'$seconds' is not a number of seconds"
need_packages clang libclang-rt-dev llvm

# The corpus stays in build/fuzz, so that each run goes on from the last.
fuzz() {
    local work=$ROOT/build/fuzz/$1 program kept=()
    program=$(built_program "//tests/fuzz:$1_fuzzer" --config=asan --platform_suffix=fuzz --repo_env=CC=clang \
        --copt=-fsanitize=fuzzer-no-link --copt=-Wno-error)
    mkdir -p "$work/corpus"
    if [[ -d tests/fuzz/findings/$1 ]]; then kept=("tests/fuzz/findings/$1"); fi
    "$program" -max_total_time="$seconds" -max_len=2048 -len_control=0 -timeout=60 -print_final_stats=1 \
        -artifact_prefix="$work/" "${@:2}" "$work/corpus" "${kept[@]}" ||
        die "once the fault is fixed, keep its input from $work in tests/fuzz/findings/$1"
}

for target in "${TARGETS[@]}"; do
    run_step "fuzz $target" fuzz "$target" "${@:3}"
done
report_steps
