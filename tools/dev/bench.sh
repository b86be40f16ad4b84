#!/usr/bin/env bash
# [ARG...]: runs the benchmarks.
source "$(dirname "$0")/common.sh"

if [[ ${1:-} == haskell ]]; then
    exec bash tools/dev/bench-haskell.sh "${@:2}"
fi
run_program //bench:bench "$@"
