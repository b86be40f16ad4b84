#!/usr/bin/env bash
# CMake's find_package in a project whose only language is Fortran, with the shared and the static target.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

need_packages cmake gfortran
cmake -S "$ROOT/tests/install/fortran" -B build -DCMAKE_PREFIX_PATH="$PREFIX" >/dev/null
cmake --build build >/dev/null
run_shared build/staging "$PREFIX"
run_static build/staging_static
