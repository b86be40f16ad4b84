#!/usr/bin/env bash
# CMake's find_package, with the shared and the static target.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

need_packages cmake
cp "$ROOT/tests/install/cmake/CMakeLists.txt" "$ROOT/examples/stream.c" .
cmake -S . -B build -DCMAKE_PREFIX_PATH="$PREFIX" >/dev/null
cmake --build build >/dev/null
run_shared build/stream "$PREFIX"
run_static build/stream_static
