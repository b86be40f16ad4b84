#!/usr/bin/env bash
# [ARG...]: runs the benchmarks.
source "$(dirname "$0")/common.sh"

run_program //bench:bench "$@"
