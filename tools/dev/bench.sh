#!/usr/bin/env bash
# [CASE... | --trace FILE]: runs the benchmarks, or replays a trace of allocations; --help says more.
source "$(dirname "$0")/common.sh"

if [[ ${1:-} == @(haskell|julia) ]]; then
    cd "$CALLER_DIR"
    exec bash "$ROOT/tools/dev/bench-$1.sh" "${@:2}"
fi
run_program //bench:bench "$@"
