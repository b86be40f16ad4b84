#!/usr/bin/env bash
# The installed header matches the ABI record, and the tool that says so notices each kind of change.
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

need_packages clang python3
python3 "$ROOT/tests/abi/abi.py" check "$PREFIX/include/clpool.h" "$ROOT/tests/abi/clpool.abi"
python3 -B "$ROOT/tests/abi/abi_test.py"
