#!/usr/bin/env bash
# An OpenCL function that the layer does not define would reach the driver uncounted, and never fail.
set -euo pipefail

imports=$(nm --undefined-only "$1")
if grep -E ' cl[A-Z]' <<<"$imports"; then
    echo "add these functions to tests/layer" >&2
    exit 1
fi
