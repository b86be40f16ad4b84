#!/usr/bin/env bash
# [CASE... | --sweep | --trace FILE]: runs the benchmarks, sweeps sizes, or replays a trace; --help says more.
source "$(dirname "$0")/common.sh"

if [[ ${1:-} == @(haskell|julia) ]]; then
    cd "$CALLER_DIR"
    exec bash "$ROOT/tools/dev/bench-$1.sh" "${@:2}"
fi
run_program //bench:bench "$@"
