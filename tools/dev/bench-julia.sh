#!/usr/bin/env bash
# [--quick] [--device cpu|gpu] [--json FILE]: times the Julia package beside the same calls from C.
source "$(dirname "$0")/common.sh"

need_julia
need_local_install
cd "$CALLER_DIR"
CLPOOL_LIBRARY=$PREFIX julia --startup-file=no --project="$ROOT/bindings/julia" \
    "$ROOT/bindings/julia/bench/bench.jl" "$@"
