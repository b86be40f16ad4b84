#!/usr/bin/env bash
# [GTEST_OPTION...]: clpool.hpp, clpool_gtest.hpp and the macros of clpool.h, with g++ and clang++.
source "$(dirname "$0")/common.sh"

# Bazel knows one compiler, so it builds only the library here.
need_packages clang libgtest-dev
build_quietly //:libclpool.a
LIBRARIES=("$(realpath bazel-bin/libclpool.a)" -lgtest -lOpenCL -pthread)
FLAGS=(-Iinclude -DCL_TARGET_OPENCL_VERSION=120 -Wall -Wextra -Wconversion -Wshadow -Wpedantic -Werror)
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
export CLPOOL_CACHE=$SCRATCH/cache

# test_api COMPILER [GTEST_OPTION...]
test_api() {
    "$1" -std=c++17 "${FLAGS[@]}" tests/cpp/api_test.cpp -lgtest_main "${LIBRARIES[@]}" -o "$SCRATCH/api-$1"
    timeout 300 "$SCRATCH/api-$1" --gtest_brief=1 "${@:2}"
}

# expect_leak TEST LABEL COMMAND...: of the two tests that run, that one fails, and its report has the label.
expect_leak() {
    local output status=0
    output=$(timeout 300 "${@:3}" --gtest_color=no --gtest_filter="${1%.*}.*" 2>&1) || status=$?
    [[ $status == 1 && $output == *": $2"*"[  PASSED  ] 1 test."*"[  FAILED  ] $1"*"1 FAILED TEST"* ]] ||
        die "$1 alone should have failed for its $2:"$'\n'"$output"
}

test_leak_check() {
    local program=$SCRATCH/leaky-$1
    "$1" -std=c++17 "${FLAGS[@]}" tests/cpp/leaky_test.cpp "${LIBRARIES[@]}" -o "$program"
    expect_leak scoped.leaks_a_buffer 'forgotten buffer' "$program"
    expect_leak every.leaks_a_c_handle 'forgotten view' "$program" with-listener
}

# One compilation finds every misuse. Its diagnostics must not quote the source, which holds the expected words.
test_misuse() {
    local file=tests/cpp/misuse.cpp options=(-fno-diagnostics-show-caret) complaints line text
    if [[ $1 == clang++ ]]; then options=(-fno-caret-diagnostics -ferror-limit=0); fi
    "$1" -std=c++20 "${FLAGS[@]}" -fsyntax-only "$file"
    complaints=$("$1" -std=c++17 "${FLAGS[@]}" "${options[@]}" -fsyntax-only -DMISUSE "$file" 2>&1) &&
        die "$1 accepts $file"
    while IFS=: read -r line text; do
        [[ $complaints == *"$file:$line:"* ]] || die "$1 accepts $file:$line"
        [[ $complaints == *"${text#*refused: }"* ]] || die "$1 gives the wrong reason for $file:$line"
    done < <(grep -n '// refused: ' "$file")
}

test_compiler() {
    test_api "$@"
    test_leak_check "$1"
    test_misuse "$1"
}

# Side by side, since most of the time goes to compiling.
declare -A runs
for compiler in g++ clang++; do
    test_compiler "$compiler" "$@" >"$SCRATCH/$compiler.log" 2>&1 &
    runs[$compiler]=$!
done

failed=()
for compiler in g++ clang++; do
    wait "${runs[$compiler]}" || failed+=("$compiler")
    echo "==== cpp $compiler"
    cat "$SCRATCH/$compiler.log"
done
((${#failed[@]} == 0)) || die "the C++ tests fail with ${failed[*]}"
