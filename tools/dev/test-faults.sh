#!/usr/bin/env bash
# [SCENARIO...]: fails each OpenCL call, command and host allocation in turn, once and for good, under ASan.
source "$(dirname "$0")/common.sh"
source tests/layer/sanitizer_options.sh

# The sweep names the trial under way when it is aborted.
ASAN_OPTIONS+=:abort_on_error=1
UBSAN_OPTIONS+=:abort_on_error=1
run_bazel test --config=asan --test_env={A,L,UB}SAN_OPTIONS --test_output=all \
    //tests/faults:{staged,direct,nvidia,unknown}_test "${@/#/--test_arg=}"
