#!/usr/bin/env bash
# [BAZEL_OPTION...]: the C tests, as `bazel test //...`.
source "$(dirname "$0")/common.sh"

run_bazel test //... "$@"
