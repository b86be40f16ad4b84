#!/usr/bin/env bash
# [SCENARIO...]: fails each OpenCL call, command and host allocation in turn, once and for good.
source "$(dirname "$0")/common.sh"

run_bazel test --config=checked --test_output=all //tests/faults:{staged,direct}_test "${@/#/--test_arg=}"
