#!/usr/bin/env bash
# Measures how much of lib and ffi the C tests run, and writes build/coverage/index.html.
source "$(dirname "$0")/common.sh"

LEAST_LINES=95
LEAST_BRANCHES=90

need_packages gcovr
tests=(//tests:all //tests/{fuzz,layer,unit}:all //tests/model:{model,delayed}_test
    //tests/faults:{staged,direct,nvidia,unknown}_test)
build_quietly --config=coverage "${tests[@]}"
objects=$(realpath bazel-bin)
execution_root=${objects%/bazel-out/*}
find "$objects" -name '*.gcda' -delete

# Bazel compiles in /proc/self/cwd, so a test would otherwise write its counts below its own folder.
status=0
bazel test --config=coverage --nocache_test_results --test_env=GCOV_PREFIX="$execution_root" \
    --test_env=GCOV_PREFIX_STRIP=3 "${tests[@]}" || status=$?

mkdir -p build/coverage
cd "$execution_root"
gcovr --root . --filter '(.*/)?(lib|ffi)/' --exclude '/usr/lib/' \
    --html-details "$ROOT/build/coverage/index.html" --txt --print-summary \
    --fail-under-line "$LEAST_LINES" --fail-under-branch "$LEAST_BRANCHES" "$objects"/{lib,ffi} ||
    die "the least is $LEAST_LINES% of lines and $LEAST_BRANCHES% of branches"
((status == 0)) || die "some tests failed"
