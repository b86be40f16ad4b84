#!/usr/bin/env bash
# The shared library loads into Python and survives dlclose.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

need_packages python3
python3 "$ROOT/tests/install/dlopen.py" "$PREFIX/lib/libclpool.so.1" "$(cd "$ROOT" && library_version)"
